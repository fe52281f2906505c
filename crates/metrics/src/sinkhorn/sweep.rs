//! One pass over the Gibbs kernel, which serves both halves of a Sinkhorn iteration.
//!
//! With eᵢⱼ = exp((fᵢ + gⱼ − cᵢⱼ)/ε), a row's sum sᵢ = Σⱼ bⱼeᵢⱼ updates fᵢ, and the same
//! exponentials, divided by sᵢ, add up to the column marginals.

use std::f64::consts::{LN_2, LOG2_E};
use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};
use sciml_base::ProgressStage;

use super::cached_kernel::{CachedKernel, CachedRows};
use super::partial_sweep::{PartialSweep, combine_partials};
use crate::backend::{PairReduction, PairwiseBackend, PointPairs};
use crate::error::Result;
use crate::geometry::{
    Cost, DualBound, LANES, Lanes, Points, Space, Tree, dispatch_simd, exp2, load_lanes,
    pad_to_blocks,
};
use crate::parallel::{MIN_JOB_WORK, try_map_ranges};
use crate::transport::{CostMatrix, MAX_STORED_COSTS};

/// Accurate to 1e-11, a thousand times below the default truncation threshold.
const EXP_DEGREE: usize = 9;

/// Exponents are capped at this value, at which the row sum already forces a retry.
const MAX_EXPONENT: f64 = 400.0;

/// A row sum outside this range means that its old potential was a poor guess: too many terms
/// were dropped, or some overflowed.
const TRUSTED_SUMS: Range<f64> = 0.1..1e60;

/// Sums in this range are unaffected by the cap on exponents and by the floor of the exponential.
const USABLE_SUMS: Range<f64> = 1e-100..1e100;

/// Two retries correct any guess. The third disables truncation, in case rounding invalidates the
/// bounds.
const MAX_RETRIES: usize = 3;

/// Each job keeps its own column sums, so their number bounds the memory.
const MAX_JOBS: usize = 32;

/// The row potentials, the relative column masses and the cached kernel.
type SweepOutput = (Vec<f64>, Vec<f64>, Option<CachedKernel>);

/// The maximum number of cached kernel blocks: 300 MB.
const MAX_CACHED_BLOCKS: usize = 1 << 23;

/// The kernel between two clouds in spatial order.
pub(super) struct GibbsKernel<'a> {
    pub rows: &'a Points,
    pub columns: &'a Points,
    pub context: SweepContext<'a>,
    weights: Vec<Lanes>,
    costs: CostSource<'a>,
}

/// What all kernels of one divergence share.
#[derive(Clone, Copy)]
pub(super) struct SweepContext<'a> {
    pub space: &'a Space,
    /// Counts the rows of all sweeps.
    pub stage: &'a ProgressStage<'a>,
    pub backend: Option<&'a dyn PairwiseBackend>,
}

/// Where a row's costs come from.
enum CostSource<'a> {
    Backend(&'a dyn PairwiseBackend),
    Stored(CostMatrix),
    Searched(Tree),
}

/// The regularisation of a sweep, and how much of the kernel it may drop.
#[derive(Clone, Copy)]
pub(super) struct Accuracy {
    pub epsilon: f64,
    /// Terms with eᵢⱼ below this are dropped; together they hold less than this much mass.
    pub truncation: f64,
}

/// One row of the truncated kernel: its block indices and their entries.
struct Row {
    blocks: Vec<u32>,
    entries: Vec<Lanes>,
}

impl<'a> GibbsKernel<'a> {
    pub fn new(rows: &'a Points, columns: &'a Points, context: SweepContext<'a>) -> Self {
        let (entries, space) = (rows.len() * columns.len(), context.space);
        let costs = match context.backend {
            Some(backend) if entries > MIN_JOB_WORK => CostSource::Backend(backend),
            _ if entries <= MIN_JOB_WORK || entries <= MAX_STORED_COSTS && columns.is_diffuse() => {
                let cost = Cost::SquaredEuclidean;
                CostSource::Stored(CostMatrix::from_points(rows, columns, space, cost))
            }
            _ => CostSource::Searched(Tree::new(columns, space)),
        };
        Self { rows, columns, context, weights: pad_to_blocks(&columns.weights, 0.0), costs }
    }

    /// A sweep as two soft minima over all pairs: of g for the rows, and of f for the columns.
    fn run_on_backend(
        &self,
        backend: &dyn PairwiseBackend,
        accuracy: Accuracy,
        g: &[f64],
    ) -> Result<SweepOutput> {
        let (scale, space) = (std::f64::consts::LOG2_E / accuracy.epsilon, self.context.space);
        let compute_soft_minima = |rows: &Points, columns: &Points, potential: &[f64]| {
            let terms = columns.weights.iter().zip(potential);
            let column_values = &Vec::from_iter(terms.map(|(weight, p)| weight.log2() + p * scale));
            let pairs = rows.pair_with(columns, space, PairReduction::LogSumExp, -scale);
            let sums =
                backend.reduce_rows(&PointPairs { column_values, ..pairs }, self.context.stage);
            sums.map(|sums| Vec::from_iter(sums.into_iter().map(|sum| -sum / scale)))
        };
        let f = compute_soft_minima(self.rows, self.columns, g)?;
        let next_g = compute_soft_minima(self.columns, self.rows, &f)?;
        let ratios = g.iter().zip(next_g).map(|(g, next)| ((g - next) * scale).exp2()).collect();
        Ok((f, ratios, None))
    }

    fn get_rows_per_job(&self) -> usize {
        (self.rows.len().div_ceil(MAX_JOBS)).max(MIN_JOB_WORK / self.columns.len())
    }

    /// Returns fᵢ = −ε ln Σⱼ bⱼ exp((gⱼ − cᵢⱼ)/ε), each column's mass in the resulting plan divided
    /// by its weight, and the cached kernel if `should_cache` is set and it fits in memory.
    ///
    /// The `guess` of f affects only the speed; NaN means no guess.
    pub fn run_sweep(
        &self,
        accuracy: Accuracy,
        guess: &[f64],
        g: &[f64],
        should_cache: bool,
    ) -> Result<SweepOutput> {
        let size = self.get_rows_per_job();
        let costs = match &self.costs {
            CostSource::Backend(backend) => return self.run_on_backend(*backend, accuracy, g),
            CostSource::Stored(matrix) => ReducedCosts::Stored(matrix),
            CostSource::Searched(tree) => ReducedCosts::Searched(
                tree,
                DualBound::new(tree, self.columns, g, Cost::SquaredEuclidean),
            ),
        };
        let pass = SweepPass {
            gibbs_kernel: self,
            costs,
            g: pad_to_blocks(g, f64::NEG_INFINITY),
            accuracy,
            max_cached_blocks: usize::from(should_cache) * MAX_CACHED_BLOCKS
                / guess.len().div_ceil(size),
        };
        let job = |rows| dispatch_simd!(simd => pass.process_rows(simd, rows, guess));
        let (parts, kernel): (_, Vec<_>) =
            try_map_ranges(guess.len(), size, self.context.stage, job)?.into_iter().unzip();
        let (f, ratios) = combine_partials(parts, g.len());
        let cached_kernel = kernel.into_iter().collect::<Option<_>>().map(|parts| CachedKernel {
            rows_per_job: size,
            parts,
            f: f.clone(),
            g: g.to_vec(),
        });
        Ok((f, ratios, cached_kernel))
    }
}

/// A [`CostSource`] prepared for one potential g.
enum ReducedCosts<'a> {
    Stored(&'a CostMatrix),
    Searched(&'a Tree, DualBound<'a>),
}

struct SweepPass<'a> {
    gibbs_kernel: &'a GibbsKernel<'a>,
    costs: ReducedCosts<'a>,
    g: Vec<Lanes>,
    accuracy: Accuracy,
    /// The maximum number of blocks that one job may cache.
    max_cached_blocks: usize,
}

impl SweepPass<'_> {
    /// The new potentials of `rows` with their part of the column sums, and their kernel if it fits.
    #[inline(always)]
    fn process_rows<S: Simd>(
        &self,
        simd: S,
        rows: Range<usize>,
        f: &[f64],
    ) -> (PartialSweep, Option<CachedRows>) {
        let Accuracy { epsilon, truncation } = self.accuracy;
        let reach = -epsilon * truncation.ln();
        let mut sums = vec![[0.0; LANES]; self.g.len()];
        let mut row = Row { blocks: vec![0; self.g.len()], entries: sums.clone() };
        let mut potentials = Vec::with_capacity(rows.len());
        let mut cached_kernel = Some(CachedRows::default());
        for i in rows {
            let (mut shift, mut count, mut sum) = (f[i], 0, 0.0);
            for attempt in 0..=MAX_RETRIES {
                if attempt > 0 || shift.is_nan() {
                    // A usable sum gives the required shift; the minimum reduced cost is always a
                    // safe one.
                    shift = match attempt < MAX_RETRIES && USABLE_SUMS.contains(&sum) {
                        true => shift - epsilon * sum.ln(),
                        false => self.find_min_reduced_cost(simd, i),
                    };
                }
                let limit = if attempt < MAX_RETRIES { shift + reach } else { f64::MAX };
                count = self.gather_row(simd, i, limit, &mut row);
                sum = self.exponentiate_row(simd, shift, count, &mut row);
                if TRUSTED_SUMS.contains(&sum) {
                    break;
                }
            }
            potentials.push(shift - epsilon * LN_2 * sum.log2());
            cached_kernel.take_if(|cached_kernel| {
                cached_kernel.get_block_count() + count > self.max_cached_blocks
            });
            if let Some(cached_kernel) = &mut cached_kernel {
                cached_kernel.push_row(simd, &row.blocks[..count], &row.entries, sum.recip());
            }
            let fraction = self.gibbs_kernel.rows.weights[i] / sum;
            for (&block, entries) in row.blocks[..count].iter().zip(&row.entries) {
                let sum = load_lanes(simd, entries)
                    .mul_add(fraction, load_lanes(simd, &sums[block as usize]));
                sums[block as usize] = sum.to_array();
            }
        }
        (PartialSweep { rows: potentials, columns: sums }, cached_kernel)
    }

    /// The minimum cᵢⱼ − gⱼ of row i.
    #[inline(always)]
    fn find_min_reduced_cost<S: Simd>(&self, simd: S, i: usize) -> f64 {
        let (tree, dual_bound) = match &self.costs {
            ReducedCosts::Stored(matrix) => return matrix.find_min_reduced_cost(simd, i, &self.g),
            ReducedCosts::Searched(tree, dual_bound) => (tree, dual_bound),
        };
        let (x, mut minimum) = (self.gibbs_kernel.rows.get_point(i), f64::MAX);
        tree.search_blocks::<S, true>(
            simd,
            minimum,
            #[inline(always)]
            |level, pack| dual_bound.compute_bounds(simd, x, level, pack),
            #[inline(always)]
            |block| {
                minimum =
                    minimum.min(dual_bound.compute_reduced_costs(simd, x, block).reduce_min());
                minimum
            },
        );
        minimum
    }

    /// Fills `row` with cᵢⱼ − gⱼ for every block with a value below `limit`; returns their count.
    #[inline(always)]
    fn gather_row<S: Simd>(&self, simd: S, i: usize, limit: f64, row: &mut Row) -> usize {
        let (blocks, entries) = (&mut row.blocks[..], &mut row.entries[..]);
        let mut count = 0;
        match &self.costs {
            ReducedCosts::Stored(matrix) => {
                for (block, (costs, g)) in matrix.get_row(i).iter().zip(&self.g).enumerate() {
                    let values = load_lanes(simd, costs) - load_lanes(simd, g);
                    (blocks[count], entries[count]) = (block as u32, values.to_array());
                    count += usize::from(values.simd_lt(limit).any_true());
                }
            }
            ReducedCosts::Searched(tree, dual_bound) => {
                let x = self.gibbs_kernel.rows.get_point(i);
                tree.search_blocks::<S, false>(
                    simd,
                    limit,
                    #[inline(always)]
                    |level, pack| dual_bound.compute_bounds(simd, x, level, pack),
                    #[inline(always)]
                    |block| {
                        blocks[count] = block as u32;
                        count += 1;
                        limit
                    },
                );
                for (&block, entries) in blocks[..count].iter().zip(entries) {
                    *entries = dual_bound.compute_reduced_costs(simd, x, block as usize).to_array();
                }
            }
        }
        count
    }

    /// Turns the first `count` entries of `row` into eᵢⱼ with fᵢ = `shift`; returns Σ bⱼeᵢⱼ.
    #[inline(always)]
    fn exponentiate_row<S: Simd>(&self, simd: S, shift: f64, count: usize, row: &mut Row) -> f64 {
        let scale = -LOG2_E / self.accuracy.epsilon;
        let weights = &self.gibbs_kernel.weights[..];
        let mut sum = f64x8::splat(simd, 0.0);
        for (&block, entries) in row.blocks[..count].iter().zip(&mut row.entries) {
            let exponent = ((load_lanes(simd, entries) - shift) * scale).min(MAX_EXPONENT);
            let kernel = exp2::<S, EXP_DEGREE>(simd, exponent);
            sum = kernel.mul_add(load_lanes(simd, &weights[block as usize]), sum);
            *entries = kernel.to_array();
        }
        sum.reduce_sum()
    }
}
