//! Stored costs: the caller's, or those between points where a tree would not prune.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};
use rayon::prelude::*;
use sciml_base::{Cancelled, ProgressStage};

use super::costs::{BestArcs, Costs, PricedArc};
use crate::geometry::{
    Blocks, Cost, LANES, Lanes, Points, Space, TILE, dispatch_simd, load_lanes, pad_to_blocks,
};
use crate::parallel::{MIN_JOB_WORK, try_map_ranges};

/// Rows of costs in blocks, +∞ past the last sink.
pub(crate) struct CostMatrix {
    lanes: Vec<Lanes>,
    pub sources: usize,
    pub sinks: usize,
}

impl CostMatrix {
    /// A matrix whose rows `fill` writes, given a range of them and their blocks, in parallel.
    fn from_row_jobs(
        (sources, sinks): (usize, usize),
        rows_per_job: usize,
        fill: impl Fn(Range<usize>, &mut [Lanes]) + Sync,
    ) -> Self {
        let width = sinks.div_ceil(LANES);
        let mut lanes = vec![[0.0; LANES]; sources * width];
        let job = |(job_index, rows): (usize, &mut [Lanes])| {
            let first = job_index * rows_per_job;
            fill(first..first + rows.len() / width, rows);
            for row in rows.chunks_exact_mut(width) {
                row.as_flattened_mut()[sinks..].fill(f64::INFINITY);
            }
        };
        if sources <= rows_per_job {
            job((0, &mut lanes));
        } else {
            (lanes.par_chunks_mut(rows_per_job * width).enumerate()).for_each(job);
        }
        Self { lanes, sources, sinks }
    }

    pub fn from_fn(shape: (usize, usize), cost: impl Fn(usize, usize) -> f64 + Sync) -> Self {
        Self::from_row_jobs(shape, MIN_JOB_WORK.div_ceil(shape.1), |rows, lanes| {
            for (i, row) in rows.zip(lanes.chunks_exact_mut(shape.1.div_ceil(LANES))) {
                let row = row.as_flattened_mut()[..shape.1].iter_mut();
                row.enumerate().for_each(|(j, entry)| *entry = cost(i, j));
            }
        })
    }

    /// The costs from each point of `a` to each point of `b`.
    pub fn from_points(a: &Points, b: &Points, space: &Space, cost: Cost) -> Self {
        let blocks = Blocks::new(b, space);
        let width = blocks.len();
        let rows_per_job =
            (16 * MIN_JOB_WORK).div_ceil(b.coordinates.len()).next_multiple_of(4 * TILE);
        // Computing half of a symmetric matrix and mirroring it is faster in high dimensions.
        let is_mirrored = std::ptr::eq(a, b) && a.dimension >= 4 * LANES && a.len() <= rows_per_job;
        let mut matrix = Self::from_row_jobs((a.len(), b.len()), rows_per_job, |rows, lanes| {
            let first = rows.start;
            dispatch_simd!(simd => blocks.scan_rows(simd, a, rows, is_mirrored, #[inline(always)] |row, block, squared| {
                lanes[(row - first) * width + block] = cost.evaluate_squared_lanes(simd, squared).to_array();
            }));
        });
        let (entries, stride) = (matrix.lanes.as_flattened_mut(), width * LANES);
        for row in (0..a.len()).filter(|_| is_mirrored) {
            (0..row)
                .for_each(|column| entries[row * stride + column] = entries[column * stride + row]);
        }
        matrix
    }

    #[inline(always)]
    pub fn get_row(&self, source: usize) -> &[Lanes] {
        let width = self.sinks.div_ceil(LANES);
        &self.lanes[source * width..][..width]
    }

    /// The minimum over the sinks of the cost from `source` minus the potential `v`.
    #[inline(always)]
    pub fn find_min_reduced_cost<S: Simd>(&self, simd: S, source: usize, v: &[Lanes]) -> f64 {
        let mut minimum = f64x8::splat(simd, f64::INFINITY);
        for (costs, v) in self.get_row(source).iter().zip(v) {
            minimum = minimum.min(load_lanes(simd, costs) - load_lanes(simd, v));
        }
        minimum.reduce_min()
    }

    #[inline(always)]
    fn scan_row<S: Simd>(&self, simd: S, source: usize, v: &[Lanes], best_arcs: &mut BestArcs) {
        for (block, (costs, v)) in self.get_row(source).iter().zip(v).enumerate() {
            best_arcs.insert_block(load_lanes(simd, costs) - load_lanes(simd, v), block);
        }
    }
}

impl Costs for CostMatrix {
    fn get_shape(&self) -> (usize, usize) {
        (self.sources, self.sinks)
    }

    fn get_cost(&self, source: u32, sink: u32) -> f64 {
        self.get_row(source as usize).as_flattened()[sink as usize]
    }

    /// Means over tiles; a run is one or two long.
    fn to_coarser(&self, [down, across]: [usize; 2]) -> Self {
        let shape = (self.sources.div_ceil(down), self.sinks.div_ceil(across));
        let ends = |k: usize, run: usize, len: usize| [k * run, len.min((k + 1) * run) - 1];
        Self::from_fn(shape, |i, j| {
            let rows = ends(i, down, self.sources).map(|i| self.get_row(i).as_flattened());
            let [left, right] = ends(j, across, self.sinks);
            0.25 * (rows[0][left] + rows[0][right] + rows[1][left] + rows[1][right])
        })
    }

    fn find_cheapest_arcs(
        &self,
        v: &[f64],
        limits: &[f64],
        count: usize,
        stage: &ProgressStage,
    ) -> Result<Vec<PricedArc>, Cancelled> {
        let v = pad_to_blocks(v, 0.0);
        let job = |sources: Range<usize>| {
            let mut priced_arcs = Vec::new();
            for source in sources {
                let mut best_arcs = BestArcs::new(count, limits[source]);
                dispatch_simd!(simd => self.scan_row(simd, source, &v, &mut best_arcs));
                priced_arcs.extend(best_arcs.iter_arcs(source));
            }
            priced_arcs
        };
        Ok(try_map_ranges(self.sources, 4 * MIN_JOB_WORK / self.sinks, stage, job)?.concat())
    }
}
