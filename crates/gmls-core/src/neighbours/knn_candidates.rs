//! The k nearest points of each lane, in one traversal.
//!
//! Each point that is a candidate for any lane gets a slot, which stores its squared distances. The
//! ranks store keys: a distance truncated in `f32`, with the slot index in the low bits. A key is
//! half as wide as a distance and identifies its point. Ties between keys are resolved by the exact
//! distances in the slots.

use fearless_simd::{f64x8, prelude::*, u32x8};

use super::{
    ranking::{BATCH_SIZE, insert_sorted},
    traversal::{Visitor, compute_squared_distances},
};
use crate::lanes::{LANES, LaneMask, Lanes, select_lanes};

/// Leaves 11 mantissa bits of the distance in a key.
const MAX_SLOTS: usize = 4096;

/// Above this k the slots overflow.
const MAX_NEIGHBOUR_COUNT: usize = 128;

/// The key of an unfilled rank. The next `f32` is infinity.
const EMPTY_KEY: u32 = f32::MAX.to_bits();

type Keys = [u32; LANES];

#[derive(Default)]
pub(super) struct KnnCandidates {
    /// k + 1 keys, ascending in each lane; the extra one detects a tie for the last rank.
    smallest: Vec<Keys>,
    /// Per slot.
    squares: Vec<Lanes>,
    /// Sorted indices, until [`convert_to_rows`](Self::convert_to_rows) is called.
    points: Vec<u32>,
    /// The number of filled slots, and of those that are ranked.
    filled: usize,
    ranked: usize,
    /// The bits of a key that hold its slot.
    slot_bits: u32,
    /// A strict upper bound on every distance whose key ties with the k-th; negative after an
    /// overflow.
    bound: Lanes,
}

impl KnnCandidates {
    /// The squared periods must be within the range of `f32`, or the bound would span many boxes.
    pub fn is_applicable(count: usize, periods: &[f64]) -> bool {
        let is_in_f32_range = |&period: &f64| period == 0.0 || (1e-15..1e15).contains(&period);
        count <= MAX_NEIGHBOUR_COUNT && periods.iter().all(is_in_f32_range)
    }

    pub fn reset_slots(&mut self, count: usize, dimension: usize) {
        let slots = (LANES * count * dimension).next_power_of_two().clamp(512, MAX_SLOTS);
        self.smallest.clear();
        self.smallest.resize(count + 1, [EMPTY_KEY; LANES]);
        (self.filled, self.ranked, self.slot_bits) = (0, 0, slots as u32 - 1);
        self.bound = Lanes::splat(f64::INFINITY);
    }

    /// Ends the search, given the row at each sorted index.
    pub fn convert_to_rows(&mut self, rows: &[u32]) {
        self.points[..self.filled].iter_mut().for_each(|point| *point = rows[*point as usize]);
    }

    /// Whether there were enough slots, which fails only with many duplicate points.
    pub fn is_complete(&self) -> bool {
        self.bound[0] >= 0.0
    }

    /// The lanes whose keys may not give the true order.
    #[inline(always)]
    pub fn find_tied_lanes(&self) -> LaneMask {
        let mut closest = [u32::MAX; LANES];
        for pair in self.smallest.windows(2) {
            for lane in 0..LANES {
                closest[lane] = closest[lane].min(pair[0][lane] ^ pair[1][lane]);
            }
        }
        select_lanes(|lane| closest[lane] <= self.slot_bits)
    }

    /// The k nearest points of a lane without [ties](Self::find_tied_lanes), as (squared distance,
    /// row).
    #[inline(always)]
    pub fn iter_nearest(&self, lane: usize) -> impl Iterator<Item = (f64, u32)> + Clone {
        let (squares, rows) = (&self.squares[..self.filled], &self.points[..self.filled]);
        let slot_bits = self.slot_bits;
        self.smallest[..self.smallest.len() - 1].iter().map(move |keys| {
            let slot = (keys[lane % LANES] & slot_bits) as usize;
            (squares[slot][lane % LANES], rows[slot])
        })
    }

    /// The k nearest points of any lane and all that tie with them, unsorted.
    #[inline(always)]
    pub fn collect_with_ties(&self, lane: usize, into: &mut Vec<(f64, u32)>) {
        into.resize(self.filled + 1, (0.0, 0));
        let mut len = 0;
        for (squares, &row) in self.squares[..self.filled].iter().zip(&self.points) {
            into[len] = (squares[lane % LANES], row);
            len += usize::from(squares[lane % LANES] < self.bound[lane % LANES]);
        }
        into.truncate(len);
    }

    /// Ranks the next `BATCH_SIZE` slots, or as many as are filled.
    #[inline(always)]
    fn rank_batch<S: Simd>(&mut self, simd: S) {
        let mut keys = [u32x8::splat(simd, EMPTY_KEY); BATCH_SIZE];
        for (slot, key) in (self.ranked..self.filled).zip(&mut keys) {
            let bits = self.squares[slot].0.map(|square| (square as f32).to_bits());
            *key = u32x8::load_array(simd, bits).min(EMPTY_KEY) & !self.slot_bits | slot as u32;
        }
        self.ranked = self.filled.min(self.ranked + BATCH_SIZE);
        insert_sorted(simd, &mut self.smallest, keys);
    }

    #[inline(always)]
    fn tighten_bound(&mut self) {
        let last = self.smallest[self.smallest.len() - 2];
        self.bound =
            Lanes::from_fn(|lane| f32::from_bits((last[lane] | self.slot_bits) + 1).into());
    }

    #[cold]
    fn grow_slots(&mut self) {
        self.squares.resize(self.filled + 16 * LANES, Lanes::ZERO);
        self.points.resize(self.squares.len(), 0);
    }
}

impl Visitor for KnnCandidates {
    const TAKES_TIES: bool = false;

    #[inline(always)]
    fn get_bound(&self) -> Lanes {
        self.bound
    }

    #[inline(always)]
    fn visit_cell<S: Simd>(
        &mut self,
        simd: S,
        centre: &[Lanes],
        cell: usize,
        points: &[Lanes],
        _lanes: LaneMask,
    ) {
        if self.filled + LANES > self.slot_bits as usize {
            self.bound = Lanes::splat(-1.0);
            return;
        }
        if self.squares.len() < self.filled + LANES {
            self.grow_slots();
        }
        let bound: f64x8<S> = self.bound.load(simd);
        let squares = &mut self.squares[self.filled..][..LANES];
        let sorted_indices = &mut self.points[self.filled..][..LANES];
        let mut added = 0;
        for point in 0..LANES {
            let found = compute_squared_distances(simd, points, point, centre);
            squares[added % LANES] = found.into();
            sorted_indices[added % LANES] = (cell * LANES + point) as u32;
            added += usize::from(found.simd_lt(bound).any_true());
        }
        self.filled += added;
        while self.filled - self.ranked >= BATCH_SIZE {
            self.rank_batch(simd);
            self.tighten_bound();
        }
    }

    #[inline(always)]
    fn finish_search<S: Simd>(&mut self, simd: S) {
        if self.ranked < self.filled && self.is_complete() {
            self.rank_batch(simd);
            self.tighten_bound();
        }
    }
}
