//! The kernel's sums over all pairs, in cache-sized tiles.

use std::f64::consts::LOG2_E;
use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};
use sciml_base::ProgressStage;

use super::kernel::{EXP_DEGREE, Kernel, KernelSums};
use crate::backend::{PairReduction, PointPairs};
use crate::error::{Result, require_positive};
use crate::geometry::{
    Blocks, CloudPair, LANES, Lanes, Points, Space, TILE, dispatch_simd, exp2, load_lanes,
    pad_to_blocks,
};
use crate::parallel::{MIN_JOB_WORK, try_map_ranges};
use crate::progress::begin_stage;
use crate::statistics::sum_compensated;

/// Enough rows per job to reuse a panel, and few enough to balance the triangular sums.
const MIN_ROWS_PER_JOB: usize = 64;

/// A kernel in the units of a [`CloudPair`].
#[derive(Clone, Copy)]
pub(super) struct ScaledKernel {
    kernel: Kernel,
    factor: f64,
}

impl ScaledKernel {
    pub fn new(kernel: Kernel, unit: f64) -> Result<Self> {
        if let Kernel::Gaussian(bandwidth) | Kernel::Laplacian(bandwidth) = kernel {
            require_positive("the bandwidth", bandwidth)?;
        }
        let factor = match kernel {
            Kernel::Gaussian(bandwidth) => -0.5 * LOG2_E * (unit / bandwidth).powi(2),
            Kernel::Laplacian(bandwidth) => -LOG2_E * unit / bandwidth,
            Kernel::Energy => -unit,
        };
        // An infinite factor times a distance of zero would be NaN.
        let factor = factor.max(f64::MIN);
        Ok(Self { kernel, factor })
    }

    pub fn compute_sums(self, pair: &CloudPair) -> Result<KernelSums> {
        let CloudPair { a, b, space, progress, backend, .. } = pair;
        let stage = begin_stage(progress, "summing kernel rows", Some(2 * a.len() + b.len()))?;
        let sum_pairs = |rows: &Points, columns: &Points, is_triangular| {
            let Some(backend) = backend else {
                return self.sum_pairs(rows, columns, space, is_triangular, &stage);
            };
            let reduction = match self.kernel {
                Kernel::Gaussian(_) => PairReduction::GaussianSum,
                Kernel::Laplacian(_) => PairReduction::LaplacianSum,
                Kernel::Energy => PairReduction::DistanceSum,
            };
            let pairs = rows.pair_with(columns, space, reduction, self.factor);
            let sums = backend.reduce_rows(&PointPairs { is_triangular, ..pairs }, &stage)?;
            Ok(sum_compensated(sums.iter().zip(&rows.weights).map(|(sum, weight)| sum * weight)))
        };
        let sum_within = |points| sum_pairs(points, points, true);
        Ok(KernelSums {
            cross: sum_pairs(a, b, false)?,
            distinct: [2.0 * sum_within(a)?, 2.0 * sum_within(b)?],
            biased: None,
        })
    }

    #[inline(always)]
    pub fn evaluate_squared<S: Simd>(self, simd: S, squared: f64x8<S>) -> f64x8<S> {
        match self.kernel {
            Kernel::Gaussian(_) => exp2::<S, EXP_DEGREE>(simd, squared * self.factor),
            Kernel::Laplacian(_) => exp2::<S, EXP_DEGREE>(simd, squared.sqrt() * self.factor),
            Kernel::Energy => squared.sqrt() * self.factor,
        }
    }

    /// Σ aᵢbⱼ k(xᵢ, yⱼ): over all pairs, or over j < i if `is_symmetric`, where both clouds are the
    /// same.
    fn sum_pairs(
        self,
        rows: &Points,
        columns: &Points,
        space: &Space,
        is_symmetric: bool,
        stage: &ProgressStage,
    ) -> Result<f64> {
        let sum = DirectSum {
            profile: self,
            rows,
            blocks: Blocks::new(columns, space),
            weights: pad_to_blocks(&columns.weights, 0.0),
            is_symmetric,
        };
        let size = (MIN_JOB_WORK / columns.len()).max(MIN_ROWS_PER_JOB);
        let job = |range| dispatch_simd!(simd => sum.sum_rows(simd, range));
        Ok(sum_compensated(try_map_ranges(rows.len(), size.next_multiple_of(LANES), stage, job)?))
    }
}

struct DirectSum<'a> {
    profile: ScaledKernel,
    rows: &'a Points,
    blocks: Blocks,
    weights: Vec<Lanes>,
    is_symmetric: bool,
}

impl DirectSum<'_> {
    #[inline(always)]
    fn sum_rows<S: Simd>(&self, simd: S, rows: Range<usize>) -> f64 {
        let panel = self.blocks.get_panel_size();
        let end = if self.is_symmetric { rows.end.div_ceil(LANES) } else { self.weights.len() };
        let mut totals = vec![0.0; rows.len().next_multiple_of(TILE)];
        let mut lines = [(); TILE].map(|()| vec![[0.0; LANES]; panel.min(end)]);
        for start in (0..end).step_by(panel) {
            for (tile, totals) in totals.chunks_exact_mut(TILE).enumerate() {
                let first = rows.start + tile * TILE;
                let last = if self.is_symmetric { first / LANES + 1 } else { end };
                let blocks = start..last.clamp(start, start + panel);
                let from = self.rows.get_tile(first);
                // Distances first and the kernel after: together they would not fit in registers.
                for block in blocks.clone() {
                    let squared = self.blocks.compute_squared_distances(simd, from, block);
                    for row in 0..TILE {
                        lines[row][block - start] = squared[row].to_array();
                    }
                }
                for row in 0..TILE {
                    let (line, weights) = (&lines[row], &self.weights[blocks.clone()]);
                    totals[row] += match weights.split_last() {
                        Some((&(mut diagonal), below))
                            if self.is_symmetric && blocks.end == last =>
                        {
                            diagonal[(first + row) % LANES..].fill(0.0);
                            self.sum_line(simd, line, below)
                                + self.sum_line(simd, &line[below.len()..], &[diagonal])
                        }
                        _ => self.sum_line(simd, line, weights),
                    };
                }
            }
        }
        sum_compensated(
            (totals.iter().zip(&self.rows.weights[rows])).map(|(sum, weight)| sum * weight),
        )
    }

    /// Σ weight · k over a line of `squared` distances.
    #[inline(always)]
    fn sum_line<S: Simd>(&self, simd: S, squared: &[Lanes], weights: &[Lanes]) -> f64 {
        let mut sum = f64x8::splat(simd, 0.0);
        for (squared, weights) in squared.iter().zip(weights) {
            sum = (self.profile.evaluate_squared(simd, load_lanes(simd, squared)))
                .mul_add(load_lanes(simd, weights), sum);
        }
        sum.reduce_sum()
    }
}
