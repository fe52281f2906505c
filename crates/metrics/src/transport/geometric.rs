//! Costs between points, computed when needed and searched over a tree.

use std::ops::Range;

use fearless_simd::prelude::*;
use sciml_base::{Cancelled, ProgressStage};

use super::costs::{BestArcs, Costs, PricedArc};
use crate::geometry::{Cost, DualBound, Points, Space, Tree, dispatch_simd, load_lanes};
use crate::parallel::try_map_ranges;

/// Searches per parallel job: about a tenth of a millisecond in low dimension.
const SEARCHES_PER_JOB: usize = 256;

pub(super) struct GeometricCosts {
    sources: Points,
    sinks: Points,
    tree: Tree,
    cost: Cost,
    /// Whether to scan all pairs, because the tree would prune too little.
    is_diffuse: bool,
}

impl GeometricCosts {
    /// Both sets should be in spatial order.
    pub fn new(sources: Points, sinks: Points, space: &Space, cost: Cost) -> Self {
        Self {
            tree: Tree::new(&sinks, space),
            is_diffuse: sinks.is_diffuse(),
            sources,
            sinks,
            cost,
        }
    }

    #[inline(always)]
    fn search_sources<S: Simd>(
        &self,
        simd: S,
        dual_bound: &DualBound<'_>,
        sources: Range<usize>,
        limits: &[f64],
        count: usize,
    ) -> Vec<PricedArc> {
        if self.is_diffuse {
            let best_arcs = |&limit| BestArcs::new(count, limit);
            let mut best_arc_lists: Vec<_> =
                limits[sources.clone()].iter().map(best_arcs).collect();
            self.tree.blocks.scan_rows(
                simd,
                &self.sources,
                sources.clone(),
                false,
                #[inline(always)]
                |source, block, squared| {
                    let values = self.cost.evaluate_squared_lanes(simd, squared)
                        - load_lanes(simd, &dual_bound.potential[block]);
                    best_arc_lists[source - sources.start].insert_block(values, block);
                },
            );
            return sources.zip(&best_arc_lists).flat_map(|(i, list)| list.iter_arcs(i)).collect();
        }
        let mut priced_arcs = Vec::new();
        for source in sources {
            let x = self.sources.get_point(source);
            let mut best_arcs = BestArcs::new(count, limits[source]);
            self.tree.search_blocks::<S, true>(
                simd,
                limits[source],
                #[inline(always)]
                |level, pack| dual_bound.compute_bounds(simd, x, level, pack),
                #[inline(always)]
                |block| {
                    best_arcs.insert_block(dual_bound.compute_reduced_costs(simd, x, block), block);
                    best_arcs.get_pruning_bound(dual_bound.potential.as_flattened())
                },
            );
            priced_arcs.extend(best_arcs.iter_arcs(source));
        }
        priced_arcs
    }
}

impl Costs for GeometricCosts {
    fn get_shape(&self) -> (usize, usize) {
        (self.sources.len(), self.sinks.len())
    }

    #[inline]
    fn get_cost(&self, source: u32, sink: u32) -> f64 {
        let x = self.sources.get_point(source as usize);
        let y = self.sinks.get_point(sink as usize);
        self.cost.evaluate_squared(self.tree.blocks.space.compute_squared_distance(x, y))
    }

    fn to_coarser(&self, runs: [usize; 2]) -> Self {
        let sources = self.sources.to_coarser(runs[0]);
        let sinks = self.sinks.to_coarser(runs[1]);
        Self::new(sources, sinks, &self.tree.blocks.space, self.cost)
    }

    fn find_cheapest_arcs(
        &self,
        v: &[f64],
        limits: &[f64],
        count: usize,
        stage: &ProgressStage,
    ) -> Result<Vec<PricedArc>, Cancelled> {
        let dual_bound = DualBound::new(&self.tree, &self.sinks, v, self.cost);
        let job = |rows| dispatch_simd!(simd => self.search_sources(simd, &dual_bound, rows, limits, count));
        Ok(try_map_ranges(self.sources.len(), SEARCHES_PER_JOB, stage, job)?.concat())
    }
}
