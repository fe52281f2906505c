//! Radius search: the sorted indices within a radius of each lane's target.

use fearless_simd::{prelude::*, u32x8};

use super::traversal::{Visitor, compute_squared_distances};
use crate::lanes::{LANES, LaneMask, Lanes, iter_lanes};

/// For each lane mask, the indices of its set bits, packed to the front.
static PACKED_LANE_INDICES: [[u32; LANES]; 256] = {
    let mut table = [[0; LANES]; 256];
    let mut set = 0;
    while set < 256 {
        let (mut rest, mut count) = (set, 0);
        while rest != 0 {
            table[set][count] = rest.trailing_zeros();
            (rest, count) = (rest & (rest - 1), count + 1);
        }
        set += 1;
    }
    table
};

#[derive(Default)]
pub(crate) struct NeighbourLists {
    pub counts: [usize; LANES],
    /// Lanes that exceeded the limit; their lists are empty.
    pub overflowed: LaneMask,
    /// One buffer per lane, whose first `counts[lane]` entries are valid.
    buffers: [Vec<u32>; LANES],
    /// Per periodic image: the end offset of each lane's list, and the shifted targets
    /// [image, axis].
    image_ends: Vec<[usize; LANES]>,
    image_centres: Vec<Lanes>,
    pub(super) bound: Lanes,
    limit: usize,
}

impl NeighbourLists {
    pub(super) fn reset_lists(&mut self, bound: Lanes, limit: usize) {
        (self.bound, self.limit, self.counts, self.overflowed) = (bound, limit, [0; LANES], 0);
        self.image_ends.clear();
        self.image_centres.clear();
    }

    pub(super) fn end_image(&mut self, centre: &[Lanes]) {
        for lane in 0..LANES {
            if self.counts[lane] > self.limit {
                self.mark_overflowed(lane);
            }
        }
        self.image_ends.push(self.counts);
        self.image_centres.extend_from_slice(centre);
    }

    fn mark_overflowed(&mut self, lane: usize) {
        self.overflowed |= 1 << lane;
        (self.bound[lane], self.counts[lane]) = (-1.0, 0);
        self.image_ends.iter_mut().for_each(|ends| ends[lane] = 0);
    }

    pub(super) fn push(&mut self, lane: usize, sorted_index: u32) {
        self.buffers[lane].truncate(self.counts[lane]);
        self.buffers[lane].push(sorted_index);
        self.counts[lane] += 1;
    }

    #[cold]
    fn grow_buffer(&mut self, lane: usize) {
        self.buffers[lane].resize(2 * (self.counts[lane] + LANES), 0);
    }

    #[inline(always)]
    pub fn get_sorted_indices(&self, lane: usize) -> &[u32] {
        &self.buffers[lane][..self.counts[lane]]
    }

    /// A lane's list split by periodic image, each part with the targets shifted for that image.
    #[inline(always)]
    pub fn iter_images(&self, lane: usize) -> impl Iterator<Item = (&[u32], &[Lanes])> {
        let mut start = 0;
        let centres =
            self.image_centres.chunks_exact(self.image_centres.len() / self.image_ends.len());
        self.image_ends.iter().zip(centres).map(move |(ends, centre)| {
            (&self.buffers[lane][std::mem::replace(&mut start, ends[lane])..ends[lane]], centre)
        })
    }
}

impl Visitor for NeighbourLists {
    const TAKES_TIES: bool = true;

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
        lanes: LaneMask,
    ) {
        for lane in iter_lanes(lanes) {
            let count = self.counts[lane];
            if count > self.limit {
                self.mark_overflowed(lane);
                continue;
            }
            if self.buffers[lane].len() < count + LANES {
                self.grow_buffer(lane);
            }
            let squares = compute_squared_distances(simd, centre, lane, points);
            let inside = squares.simd_le(self.bound[lane]).to_bitmask() as LaneMask;
            let sorted_indices = u32x8::load_array_ref(simd, &PACKED_LANE_INDICES[inside as usize])
                + (cell * LANES) as u32;
            sorted_indices.store_slice(&mut self.buffers[lane][count..count + LANES]);
            self.counts[lane] = count + inside.count_ones() as usize;
        }
    }
}
