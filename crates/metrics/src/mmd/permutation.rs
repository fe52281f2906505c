//! A two-sample test on the maximum mean discrepancy.

use std::ops::Range;

use fearless_simd::prelude::*;
use ndarray::{Array1, Array2, Axis, linalg::general_mat_mul, s};
use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;

use super::direct::ScaledKernel;
use super::estimates::{Mmd, RELATIVE_ROUNDING, compute_mmd};
use super::kernel::Kernel;
use super::torus::bend_periodic_axes;
use crate::cloud::Cloud;
use crate::error::{Result, require_parameter};
use crate::geometry::{Blocks, CloudPair, LANES, Points, dispatch_simd};
use crate::parallel::try_map_ranges;
use crate::progress::begin_stage;

/// Permutations per evaluation of the kernel matrix. Memory is this many floats per point.
const BATCH_SIZE: usize = 256;

/// The side of a square tile of the kernel matrix, which stays in L2 cache.
const TILE_SIDE: usize = 128;

/// The outcome of [`mmd_test`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PermutationTest {
    /// The discrepancy between the clouds as given.
    pub mmd: Mmd,
    /// (1 + the number of permutations whose statistic is at least the observed one) / (1 + the
    /// number of permutations).
    pub p_value: f64,
}

/// Tests whether two samples come from the same distribution, by randomly repartitioning the pooled
/// points `permutations` times and comparing the biased MMD². A point keeps its weight relative to
/// the mean weight of its cloud.
pub fn mmd_test<'a, 'b>(
    a: impl Into<Cloud<'a>>,
    b: impl Into<Cloud<'b>>,
    kernel: Kernel,
    permutations: usize,
    seed: u64,
) -> Result<PermutationTest> {
    let pair = bend_periodic_axes(CloudPair::new(&a.into(), &b.into())?, kernel);
    run_permutation_test(&pair, kernel, permutations, seed)
}

fn run_permutation_test(
    pair: &CloudPair,
    kernel: Kernel,
    permutations: usize,
    seed: u64,
) -> Result<PermutationTest> {
    require_parameter(permutations > 0, "the number of permutations", 0.0, "at least 1")?;
    let mmd = compute_mmd(pair, kernel)?;
    let mut pool = pair.a.concatenate_with(&pair.b);
    let (n, m) = (pair.a.len(), pair.b.len());
    for (k, weight) in pool.weights.iter_mut().enumerate() {
        *weight *= if k < n { n } else { m } as f64;
    }
    let forms = QuadraticForms {
        profile: ScaledKernel::new(kernel, pair.unit)?,
        blocks: Blocks::new(&pool, &pair.space),
        pool: &pool,
    };
    // A permutation that reproduces the observed partition must count, regardless of rounding.
    let peak = if kernel == Kernel::Energy { pair.unit } else { 1.0 };
    let threshold = mmd.biased_squared - RELATIVE_ROUNDING * peak * (n + m) as f64;

    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut order: Vec<usize> = (0..n + m).collect();
    let mut extreme_count = 0;
    let row_count = permutations.div_ceil(BATCH_SIZE).checked_mul(n + m);
    let stage = begin_stage(&pair.progress, "testing permutations", row_count)?;
    for done in (0..permutations).step_by(BATCH_SIZE) {
        let shape = ((n + m).next_multiple_of(LANES), BATCH_SIZE.min(permutations - done));
        let mut signed = Array2::zeros(shape);
        for mut column in signed.columns_mut() {
            order.shuffle(&mut random);
            for (group, sign) in [(&order[..n], 1.0), (&order[n..], -1.0)] {
                let scale = sign / group.iter().map(|&k| pool.weights[k]).sum::<f64>();
                group.iter().for_each(|&k| column[k] = scale * pool.weights[k]);
            }
        }
        let job = |rows| forms.compute_contribution(rows, &signed);
        let parts = try_map_ranges(n + m, TILE_SIDE, &stage, job)?.into_iter();
        let statistics = parts.fold(Array1::<f64>::zeros(shape.1), |sum, part| sum + part);
        extreme_count += statistics.iter().filter(|&&s| s >= threshold).count();
    }
    let p_value = (1 + extreme_count) as f64 / (1.0 + permutations as f64);
    Ok(PermutationTest { mmd, p_value })
}

/// The quadratic forms sᵀKs of the pooled kernel matrix K, for many signed weights s at once.
struct QuadraticForms<'a> {
    profile: ScaledKernel,
    pool: &'a Points,
    blocks: Blocks,
}

impl QuadraticForms<'_> {
    /// The contribution of these `rows` of K, up to the diagonal, to the form of each column of
    /// `signed`.
    fn compute_contribution(&self, rows: Range<usize>, signed: &Array2<f64>) -> Array1<f64> {
        let mut products = Array2::zeros((rows.len(), signed.ncols()));
        for start in (0..rows.end).step_by(TILE_SIDE) {
            let columns = start..signed.nrows().min(start + TILE_SIDE);
            let mut tile = Array2::zeros((rows.len(), columns.len()));
            dispatch_simd!(simd => self.fill_tile(simd, rows.start, start, &mut tile));
            let mirrored = if start == rows.start { 1.0 } else { 2.0 };
            general_mat_mul(mirrored, &tile, &signed.slice(s![columns, ..]), 1.0, &mut products);
        }
        (products * signed.slice(s![rows, ..])).sum_axis(Axis(0))
    }

    #[inline(always)]
    fn fill_tile<S: Simd>(
        &self,
        simd: S,
        first_row: usize,
        first_column: usize,
        tile: &mut Array2<f64>,
    ) {
        let width = tile.ncols() / LANES;
        let entries = tile.as_slice_mut().unwrap_or_default().as_chunks_mut().0;
        for (i, row) in (first_row..).zip(entries.chunks_exact_mut(width)) {
            for (block, entry) in (first_column / LANES..).zip(row) {
                let [squared] =
                    self.blocks.compute_squared_distances(simd, [self.pool.get_point(i)], block);
                *entry = self.profile.evaluate_squared(simd, squared).to_array();
            }
        }
    }
}
