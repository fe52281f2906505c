//! Sorting of one target's neighbours by distance, and then by row.

use fearless_simd::{f64x8, prelude::*};

use super::{NeighbourLists, SpatialIndex, knn_candidates::KnnCandidates};
use crate::lanes::{LANES, Lanes, as_flat, as_flat_mut, dispatch_simd};

/// Up to this many neighbours, a branch-free rank sort is faster than a comparison sort.
const MAX_RANK_SORT_LEN: usize = 64;

pub(super) struct Sorter {
    /// Squared distance and row.
    sorted: Vec<(f64, u32)>,
    squares: [Lanes; MAX_RANK_SORT_LEN / LANES],
    rows: [u32; MAX_RANK_SORT_LEN],
}

impl Default for Sorter {
    fn default() -> Self {
        Self { sorted: Vec::new(), squares: Default::default(), rows: [0; MAX_RANK_SORT_LEN] }
    }
}

impl Sorter {
    /// The squared distance and row of a lane's `max_count` nearest points.
    pub fn sort_list(
        &mut self,
        index: &SpatialIndex,
        lists: &NeighbourLists,
        lane: usize,
        max_count: usize,
    ) -> &[(f64, u32)] {
        let (count, rows) = (lists.counts[lane], &index.cells.rows);
        if count > MAX_RANK_SORT_LEN {
            self.sorted.clear();
            self.sorted.extend(
                index.iter_squared_distances(lists, lane).map(|(square, at)| (square, rows[at])),
            );
            self.sort_by_comparison();
        } else {
            // A constant dimension unrolls the distance.
            match index.periods.len() {
                1 => self.compute_distances(index, lists, lane, 1),
                2 => self.compute_distances(index, lists, lane, 2),
                3 => self.compute_distances(index, lists, lane, 3),
                dimension => self.compute_distances(index, lists, lane, dimension),
            }
            self.sorted.resize(count, (0.0, 0));
            dispatch_simd!(simd => self.sort_by_rank(simd));
        }
        &self.sorted[..count.min(max_count)]
    }

    /// As [`sort_list`](Self::sort_list), for a lane of k-nearest candidates.
    pub fn break_ties(
        &mut self,
        candidates: &KnnCandidates,
        lane: usize,
        max_count: usize,
    ) -> &[(f64, u32)] {
        candidates.collect_with_ties(lane, &mut self.sorted);
        for (member, &entry) in self.sorted.iter().enumerate().take(MAX_RANK_SORT_LEN) {
            (as_flat_mut(&mut self.squares)[member], self.rows[member]) = entry;
        }
        match self.sorted.len() {
            ..=MAX_RANK_SORT_LEN => dispatch_simd!(simd => self.sort_by_rank(simd)),
            _ => self.sort_by_comparison(),
        }
        &self.sorted[..max_count]
    }

    fn sort_by_comparison(&mut self) {
        // The bits of non-negative floats sort in the same order as the floats.
        self.sorted.sort_unstable_by_key(|&(square, row)| {
            u128::from(square.to_bits()) << 64 | u128::from(row)
        });
    }

    #[inline(always)]
    fn compute_distances(
        &mut self,
        index: &SpatialIndex,
        lists: &NeighbourLists,
        lane: usize,
        dimension: usize,
    ) {
        let (squares, mut member) = (as_flat_mut(&mut self.squares), 0);
        for (sorted_indices, centre) in lists.iter_images(lane) {
            let centre = &centre[..dimension];
            for &sorted_index in sorted_indices {
                squares[member % MAX_RANK_SORT_LEN] =
                    index.cells.compute_squared_distance(sorted_index as usize, centre, lane);
                self.rows[member % MAX_RANK_SORT_LEN] = index.cells.rows[sorted_index as usize];
                member += 1;
            }
        }
    }

    /// Rank sort: the position of an entry is the number of smaller entries.
    #[inline(always)]
    fn sort_by_rank<S: Simd>(&mut self, simd: S) {
        let count = self.sorted.len();
        let squares = &as_flat(&self.squares)[..count];
        let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let mut occupied = 0u64;
        for (block, block_squares) in self.squares.iter().enumerate().take(count.div_ceil(LANES)) {
            let (block_squares, mut ranks) = (block_squares.load(simd), [zero; 2]);
            let (pairs, remainder) = squares.as_chunks::<2>();
            for pair in pairs {
                ranks[0] += block_squares.simd_gt(pair[0]).select(one, zero);
                ranks[1] += block_squares.simd_gt(pair[1]).select(one, zero);
            }
            if let [last] = remainder {
                ranks[0] += block_squares.simd_gt(*last).select(one, zero);
            }
            for (member, rank) in (block * LANES..count).zip((ranks[0] + ranks[1]).to_array()) {
                let (first, entry) = (
                    rank as i32 as usize % MAX_RANK_SORT_LEN,
                    (squares[member], self.rows[member]),
                );
                // Tied entries follow the first of them, sorted by row.
                let mut position = first;
                while occupied >> (position % MAX_RANK_SORT_LEN) & 1 == 1 {
                    position += 1;
                }
                occupied |= 1 << (position % MAX_RANK_SORT_LEN);
                while position > first && self.sorted[position - 1].1 > entry.1 {
                    self.sorted[position] = self.sorted[position - 1];
                    position -= 1;
                }
                self.sorted[position] = entry;
            }
        }
    }
}
