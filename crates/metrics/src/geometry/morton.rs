//! Morton (Z-curve) order on a grid, by one counting sort.
//!
//! It is several times faster to build than k-d order and gives looser boxes, but locates the
//! points near a position in constant time, which suits searches with early exit.

use super::order::group_by_key;
use super::{CloudPair, LANES, Points};

/// In more dimensions a grid has too few cells per axis.
const MAX_AXES: usize = 4;

/// A cell with more points than this is put in k-d order, so that clustered clouds stay fast.
const MAX_UNSORTED_CELL_SIZE: usize = 64;

/// A grid of about as many cubic cells as there are points.
pub(crate) struct MortonGrid {
    corner: Vec<f64>,
    cells_per_length: f64,
    /// Each cell coordinate, with its bits spread to a stride of the dimension.
    spread_bits: Vec<u32>,
}

impl MortonGrid {
    /// One grid for both clouds, unless they are too small or have too many dimensions.
    pub fn from_pair(pair: &CloudPair) -> Option<Self> {
        let (axes, len) = (pair.a.dimension, pair.a.len().max(pair.b.len()));
        if axes > MAX_AXES || len <= MAX_UNSORTED_CELL_SIZE {
            return None;
        }
        let bits = len.ilog2() as usize / axes;
        let space_out = |k: u32| (0..bits).map(|bit| (k >> bit & 1) << (bit * axes)).sum();
        // Points outside the bounding box of a sample go into the border cells, so outliers do not
        // stretch the grid.
        let edge = |axis: usize, pick: fn(f64, f64) -> f64| {
            let sample = [&pair.a, &pair.b].map(|set| set.iter().step_by(set.get_sample_step()));
            sample.into_iter().flatten().map(|x| x[axis]).fold(f64::NAN, pick)
        };
        let corner: Vec<f64> = (0..axes).map(|axis| edge(axis, f64::min)).collect();
        let widths = (0..axes).map(|axis| edge(axis, f64::max) - corner[axis]);
        Some(Self {
            cells_per_length: f64::from(1 << bits) / widths.fold(f64::MIN_POSITIVE, f64::max),
            spread_bits: (0..1 << bits).map(space_out).collect(),
            corner,
        })
    }

    /// The Morton code of the cell that contains `x`.
    #[inline(always)]
    pub fn compute_code(&self, x: &[f64]) -> u32 {
        let mut cell = 0;
        for (x, corner) in x.iter().zip(&self.corner) {
            let along = ((x - corner) * self.cells_per_length) as u32 as usize;
            cell = cell << 1 | self.spread_bits[along.min(self.spread_bits.len() - 1)];
        }
        cell
    }

    /// The points sorted by cell, and the start offset of each cell followed by the point count.
    pub fn sort_points(&self, points: &Points) -> (Points, Vec<usize>) {
        let cells: Vec<u32> = points.iter().map(|x| self.compute_code(x)).collect();
        let count = self.spread_bits.len().pow(points.dimension as u32);
        let (mut order, starts) = group_by_key(cells.iter().copied().zip(0..), count);
        for cell in starts.windows(2).filter(|cell| cell[1] - cell[0] > MAX_UNSORTED_CELL_SIZE) {
            points.sort_indices(&mut order[cell[0]..cell[1]], LANES);
        }
        (points.select_points(&order), starts)
    }
}
