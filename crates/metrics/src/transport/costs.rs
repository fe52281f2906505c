//! The solvers' interface to a cost matrix, which need not be stored.

use fearless_simd::{f64x8, prelude::*};
use sciml_base::{Cancelled, ProgressStage};

use crate::geometry::LANES;

/// The maximum number of arcs that one search returns for a source.
const MAX_ARCS_PER_SOURCE: usize = 16;

/// Values this close, relative to their terms, count as tied.
pub(super) const TIE_TOLERANCE: f64 = 1e-9;

/// An arc that a search found.
#[derive(Clone, Copy, Debug)]
pub(super) struct PricedArc {
    pub source: u32,
    pub sink: u32,
    /// The cost minus the sink's potential.
    pub value: f64,
}

/// Non-negative costs from sources to sinks.
pub(super) trait Costs: Sized + Sync {
    /// The numbers of sources and of sinks.
    fn get_shape(&self) -> (usize, usize);

    fn get_cost(&self, source: u32, sink: u32) -> f64;

    /// The costs between runs of this many consecutive sources and sinks.
    fn to_coarser(&self, runs: [usize; 2]) -> Self;

    /// For each source i, the up to `count` sinks of least c(i, j) − v(j) below `limits[i]`.
    fn find_cheapest_arcs(
        &self,
        v: &[f64],
        limits: &[f64],
        count: usize,
        stage: &ProgressStage,
    ) -> Result<Vec<PricedArc>, Cancelled>;

    /// The c-transform of `v`: the largest potentials, up to `u`, that are feasible with it.
    fn compute_c_transform(
        &self,
        v: &[f64],
        mut u: Vec<f64>,
        stage: &ProgressStage,
    ) -> Result<Vec<f64>, Cancelled> {
        for priced_arc in self.find_cheapest_arcs(v, &u, 1, stage)? {
            u[priced_arc.source as usize] = priced_arc.value;
        }
        Ok(u)
    }
}

/// The smallest reduced costs found for one source, ascending.
pub(super) struct BestArcs {
    entries: [(f64, u32); MAX_ARCS_PER_SOURCE],
    len: usize,
    count: usize,
    /// Only values below this can still enter.
    limit: f64,
}

impl BestArcs {
    pub fn new(count: usize, limit: f64) -> Self {
        Self {
            entries: [(0.0, 0); MAX_ARCS_PER_SOURCE],
            len: 0,
            count: count.min(MAX_ARCS_PER_SOURCE),
            limit,
        }
    }

    /// Considers the `values` of the sinks of `block`.
    #[inline(always)]
    pub fn insert_block<S: Simd>(&mut self, values: f64x8<S>, block: usize) {
        let mut below = values.simd_lt(self.limit).to_bitmask();
        while below != 0 {
            let lane = below.trailing_zeros() as usize;
            below &= below - 1;
            self.insert_arc(values[lane], (block * LANES + lane) as u32);
        }
    }

    #[inline(always)]
    fn insert_arc(&mut self, value: f64, sink: u32) {
        if value >= self.limit {
            return;
        }
        self.len = (self.len + 1).min(self.count);
        let mut position = self.len - 1;
        while position > 0 && self.entries[position - 1].0 > value {
            self.entries[position] = self.entries[position - 1];
            position -= 1;
        }
        self.entries[position] = (value, sink);
        if self.len == self.count {
            self.limit = self.entries[self.len - 1].0;
        }
    }

    /// The bound below which a box must be searched, given the sinks' potential `v`.
    ///
    /// A full list of several arcs only ranks candidates, so the search can skip the thousands of
    /// sinks that may tie with its last entry up to rounding.
    #[inline(always)]
    pub fn get_pruning_bound(&self, v: &[f64]) -> f64 {
        if self.len < self.count.max(2) {
            return self.limit;
        }
        let last = self.entries[self.len - 1].1 as usize;
        self.limit - TIE_TOLERANCE * (self.limit.abs() + v[last].abs())
    }

    pub fn iter_arcs(&self, source: usize) -> impl Iterator<Item = PricedArc> {
        let source = source as u32;
        (self.entries[..self.len].iter()).map(move |&(value, sink)| PricedArc {
            source,
            sink,
            value,
        })
    }
}
