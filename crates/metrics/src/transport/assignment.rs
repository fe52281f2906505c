//! Equal sets of equal weights: shortest augmenting paths on a stored matrix.
//!
//! This is the Hungarian method in the form of Dijkstra's search. It is faster than the simplex
//! where a tree cannot prune: for few points, and in high dimensions.

use fearless_simd::{f64x8, prelude::*};

use super::Solution;
use super::costs::Costs;
use super::matrix::CostMatrix;
use crate::geometry::{LANES, Lanes, dispatch_simd, load_lanes, pad_to_blocks};

const UNMATCHED: u32 = u32::MAX;

/// The search aborts after this many row scans per source, which near copies stay below, plus this
/// many matrix entries, which small problems stay below.
const SCANS_PER_SOURCE: usize = 3;
const BASE_ENTRY_BUDGET: usize = 1 << 26;

/// The optimal matching of a square matrix. Any `guess` of the sinks' potentials is valid.
///
/// `None` if the paths become so long that the simplex would be faster.
pub(super) fn solve_assignment(matrix: &CostMatrix, guess: &[f64]) -> Option<Solution> {
    let n = matrix.sources;
    let mut matching = Matching {
        matrix,
        v: pad_to_blocks(guess, 0.0),
        sink_of: vec![UNMATCHED; n],
        source_of: vec![UNMATCHED; n],
        open_v: Vec::new(),
        distances: pad_to_blocks(guess, 0.0),
        reached_from: pad_to_blocks(guess, 0.0),
        settled: Vec::new(),
    };
    let u = dispatch_simd!(simd => matching.match_all_sources(simd))?;
    let v = matching.v.as_flattened()[..n].to_vec();
    let flow = |(source, &sink): (u32, &u32)| (source, sink, (n as f64).recip());
    let flows = (0..).zip(&matching.sink_of).map(flow).collect();
    Some(Solution::new(flows, |i, j| matrix.get_cost(i, j), [u, v]))
}

struct Matching<'a> {
    matrix: &'a CostMatrix,
    v: Vec<Lanes>,
    sink_of: Vec<u32>,
    source_of: Vec<u32>,
    /// During a search: v, but −∞ at settled sinks, so that nothing reaches them again.
    open_v: Vec<Lanes>,
    distances: Vec<Lanes>,
    /// The predecessor of each sink on its shortest path, as a float so that the distances' SIMD
    /// masks apply.
    reached_from: Vec<Lanes>,
    /// The settled sinks, with their distances.
    settled: Vec<(usize, f64)>,
}

impl Matching<'_> {
    /// Matches every source, and returns their potentials.
    #[inline(always)]
    fn match_all_sources<S: Simd>(&mut self, simd: S) -> Option<Vec<f64>> {
        let n = self.matrix.sources;
        // One reduction of the rows and one of the columns give every sink a tight arc.
        let mut column_minima = vec![[f64::MAX; LANES]; self.v.len()];
        for source in 0..n {
            let u = self.matrix.find_min_reduced_cost(simd, source, &self.v);
            for (column_minima, costs) in column_minima.iter_mut().zip(self.matrix.get_row(source))
            {
                *column_minima =
                    load_lanes(simd, column_minima).min(load_lanes(simd, costs) - u).to_array();
            }
        }
        self.v.as_flattened_mut()[..n].copy_from_slice(&column_minima.as_flattened()[..n]);
        self.open_v.clone_from(&self.v);
        let mut budget = SCANS_PER_SOURCE * n + BASE_ENTRY_BUDGET / n;
        for source in 0..n {
            budget = budget.checked_sub(self.augment_path(simd, source))?;
        }
        let mut u = vec![0.0; n];
        for (source, u) in u.iter_mut().enumerate() {
            *u = self.matrix.find_min_reduced_cost(simd, source, &self.v);
        }
        Some(u)
    }

    /// Matches `start` along the shortest path of reduced costs to a free sink. Returns the number
    /// of rows scanned.
    #[inline(always)]
    fn augment_path<S: Simd>(&mut self, simd: S, start: usize) -> usize {
        self.distances.fill([f64::INFINITY; LANES]);
        let (mut source, mut offset) = (start, 0.0);
        let (mut sink, length) = loop {
            let distance = self.relax_arcs(simd, source, offset);
            let sink = self.find_sink_at(simd, distance);
            if self.source_of[sink] == UNMATCHED {
                break (sink, distance);
            }
            self.settled.push((sink, distance));
            self.distances.as_flattened_mut()[sink] = f64::INFINITY;
            self.open_v.as_flattened_mut()[sink] = f64::NEG_INFINITY;
            source = self.source_of[sink] as usize;
            let u = self.matrix.get_cost(source as u32, sink as u32) - self.v.as_flattened()[sink];
            offset = distance - u;
        };
        let scans = self.settled.len() + 1;
        for (sink, distance) in self.settled.drain(..) {
            self.v.as_flattened_mut()[sink] -= length - distance;
            self.open_v.as_flattened_mut()[sink] = self.v.as_flattened()[sink];
        }
        while sink != UNMATCHED as usize {
            let source = self.reached_from.as_flattened()[sink] as usize;
            self.source_of[sink] = source as u32;
            sink = std::mem::replace(&mut self.sink_of[source], sink as u32) as usize;
        }
        scans
    }

    /// Relaxes the arcs from `source`; returns the minimum distance of an unsettled sink.
    #[inline(always)]
    fn relax_arcs<S: Simd>(&mut self, simd: S, source: usize, offset: f64) -> f64 {
        let label = f64x8::splat(simd, source as f64);
        let mut minimum = f64x8::splat(simd, f64::INFINITY);
        let arcs = self.matrix.get_row(source).iter().zip(&self.open_v);
        let paths = self.distances.iter_mut().zip(&mut self.reached_from);
        for ((costs, v), (distances, from)) in arcs.zip(paths) {
            let (old, new) = (
                load_lanes(simd, distances),
                load_lanes(simd, costs) - load_lanes(simd, v) + offset,
            );
            *from = new.simd_lt(old).select(label, load_lanes(simd, from)).to_array();
            *distances = new.min(old).to_array();
            minimum = minimum.min(new.min(old));
        }
        minimum.reduce_min()
    }

    /// A sink at this `distance`. An unmatched one is preferred, which avoids searching through all
    /// tied costs.
    #[inline(always)]
    fn find_sink_at<S: Simd>(&self, simd: S, distance: f64) -> usize {
        let mut sink = 0;
        for (block, distances) in self.distances.iter().enumerate() {
            let mut ties = load_lanes(simd, distances).simd_eq(distance).to_bitmask();
            while ties != 0 {
                sink = block * LANES + ties.trailing_zeros() as usize;
                if self.source_of[sink] == UNMATCHED {
                    return sink;
                }
                ties &= ties - 1;
            }
        }
        sink
    }
}
