//! The k smallest squared distances of each lane.

use fearless_simd::{f64x8, prelude::*};

use super::traversal::{Visitor, compute_squared_distances};
use crate::lanes::{LANES, LaneMask, Lanes};

/// The squared distance of an unfilled rank. It is finite, and so smaller than that of padding.
pub(crate) const UNFILLED_DISTANCE: f64 = f64::MAX;

/// Insertion costs k per candidate; above this k, sorting is cheaper.
const MAX_INSERTION_RANKS: usize = 256;

/// The number of candidates inserted together, to amortise loads and stores.
pub(super) const BATCH_SIZE: usize = 4;

#[derive(Default)]
pub(crate) struct Ranking {
    /// Ascending in each lane.
    pub smallest: Vec<Lanes>,
    /// Lanes that found a point at or below the floor; such points are not ranked.
    pub coincident: LaneMask,
    pub(super) floor: Lanes,
    pending: Vec<Lanes>,
    pending_count: usize,
}

impl Ranking {
    pub(super) fn reset_ranks(&mut self, count: usize, floor: Lanes, max_distance: f64) {
        self.smallest.clear();
        self.smallest.resize(count, Lanes::splat(max_distance));
        self.pending.resize(count + 2 * LANES, Lanes::ZERO);
        (self.floor, self.coincident, self.pending_count) = (floor, 0, 0);
    }

    #[inline(always)]
    pub fn get_bound(&self) -> Lanes {
        self.smallest[self.smallest.len() - 1]
    }

    /// Ranks candidates of one lane.
    pub(super) fn merge_candidates(&mut self, lane: usize, mut candidates: Vec<f64>) {
        candidates.extend(self.smallest.iter().map(|rank| rank[lane]));
        // Non-negative numbers are ordered as their bits are, which sort faster.
        let bits: &mut [u64] = bytemuck::cast_slice_mut(&mut candidates);
        bits.select_nth_unstable(self.smallest.len() - 1).0.sort_unstable();
        self.smallest.iter_mut().zip(candidates).for_each(|(rank, square)| rank[lane] = square);
    }

    #[cold]
    fn merge_pending(&mut self) {
        for lane in 0..LANES {
            self.merge_candidates(
                lane,
                self.pending[..self.pending_count].iter().map(|row| row[lane]).collect(),
            );
        }
        self.pending_count = 0;
    }

    /// Inserts complete batches, and leaves the remainder pending.
    #[inline(always)]
    fn insert_pending<S: Simd>(&mut self, simd: S) {
        while self.pending_count >= BATCH_SIZE {
            self.pending_count -= BATCH_SIZE;
            let batch = &self.pending[self.pending_count..][..BATCH_SIZE];
            let mut candidates = [f64x8::splat(simd, 0.0); BATCH_SIZE];
            for (candidates, candidate) in candidates.iter_mut().zip(batch) {
                *candidates = candidate.load(simd);
            }
            insert_sorted(simd, bytemuck::cast_slice_mut(&mut self.smallest), candidates);
        }
    }
}

/// Inserts `candidates` into `ranks`, which are ascending in each lane and keep the smallest
/// values.
#[inline(always)]
pub(super) fn insert_sorted<S: Simd, V: SimdBase<S>>(
    simd: S,
    ranks: &mut [V::Array],
    mut candidates: [V; BATCH_SIZE],
) {
    for rank in ranks {
        let mut current = V::load_array_ref(simd, rank);
        for candidate in &mut candidates {
            (current, *candidate) = (current.min(*candidate), current.max(*candidate));
        }
        current.store_array(rank);
    }
}

impl Visitor for Ranking {
    const TAKES_TIES: bool = false;

    #[inline(always)]
    fn get_bound(&self) -> Lanes {
        Ranking::get_bound(self)
    }

    #[inline(always)]
    fn visit_cell<S: Simd>(
        &mut self,
        simd: S,
        centre: &[Lanes],
        _cell: usize,
        points: &[Lanes],
        _lanes: LaneMask,
    ) {
        let (bound, floor) = (self.get_bound().load(simd), self.floor.load(simd));
        let mut closest = f64x8::splat(simd, UNFILLED_DISTANCE);
        let pending = &mut self.pending[self.pending_count..][..LANES];
        let mut added = 0;
        for point in 0..LANES {
            let squares = compute_squared_distances(simd, points, point, centre);
            closest = closest.min(squares);
            let squares = squares.simd_le(floor).select(bound, squares);
            pending[added % LANES] = squares.into();
            added += usize::from(squares.simd_lt(bound).any_true());
        }
        self.pending_count += added;
        self.coincident |= closest.simd_le(floor).to_bitmask() as LaneMask;
        if self.smallest.len() <= MAX_INSERTION_RANKS {
            self.insert_pending(simd);
        } else if self.pending_count >= self.smallest.len() {
            self.merge_pending();
        }
    }

    #[inline(always)]
    fn finish_search<S: Simd>(&mut self, simd: S) {
        if self.smallest.len() > MAX_INSERTION_RANKS {
            self.merge_pending();
        } else if self.pending_count > 0 {
            self.pending[self.pending_count..BATCH_SIZE].fill(Lanes::splat(UNFILLED_DISTANCE));
            self.pending_count = BATCH_SIZE;
            self.insert_pending(simd);
        }
    }
}
