//! Points in a SIMD layout, and the squared-distance kernel on them.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};
use sciml_base::periodic::compute_wrapped_distances;

use super::{LANES, Lanes, Points, Space, load_lanes};

/// Rows processed together against one block. Four fill AVX2's registers without spilling.
pub(crate) const TILE: usize = 4;

/// Half of the smallest common L1 cache.
const PANEL_BYTES: usize = 16 << 10;

/// Coordinates as `[block][axis][lane]`. Lanes past the end repeat the last point.
pub(crate) struct Blocks {
    lanes: Vec<Lanes>,
    pub space: Space,
}

impl Blocks {
    pub fn new(points: &Points, space: &Space) -> Self {
        let count = points.len().div_ceil(LANES);
        let mut lanes = vec![[0.0; LANES]; count * points.dimension];
        for (block, axes) in lanes.chunks_exact_mut(points.dimension).enumerate() {
            for lane in 0..LANES {
                let point = points.get_point((block * LANES + lane).min(points.len() - 1));
                for (axis, &x) in axes.iter_mut().zip(point) {
                    axis[lane] = x;
                }
            }
        }
        let space = space.clone();
        Self { lanes, space }
    }

    pub fn len(&self) -> usize {
        self.lanes.len() / self.space.get_dimension()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[Lanes]> {
        self.lanes.chunks_exact(self.space.get_dimension())
    }

    /// The squared distances from each of `R` points to the points of `block`.
    ///
    /// They are computed from differences, because |x|² − 2x·y + |y|² suffers cancellation.
    #[inline(always)]
    pub fn compute_squared_distances<S: Simd, const R: usize>(
        &self,
        simd: S,
        from: [&[f64]; R],
        block: usize,
    ) -> [f64x8<S>; R] {
        // Constant lengths unroll the loop over the axes in the most common cases.
        match (self.space.is_periodic, from[0].len()) {
            (false, 2) => self.sum_over_axes(simd, from, block, 2, false),
            (false, 3) => self.sum_over_axes(simd, from, block, 3, false),
            (false, axes) => self.sum_over_axes(simd, from, block, axes, false),
            (true, axes) => self.sum_over_axes(simd, from, block, axes, true),
        }
    }

    /// Calls `visit(row, block, squared distances)` for these `rows` of `points` and every block,
    /// or with `is_upper` only for the blocks on and above the diagonal.
    #[inline(always)]
    pub fn scan_rows<S: Simd>(
        &self,
        simd: S,
        points: &Points,
        rows: Range<usize>,
        is_upper: bool,
        mut visit: impl FnMut(usize, usize, f64x8<S>),
    ) {
        let panel = self.get_panel_size();
        for start in (0..self.len()).step_by(panel) {
            for first in rows.clone().step_by(TILE) {
                let from = points.get_tile(first);
                let minimum = if is_upper { first / LANES } else { 0 };
                for block in start.max(minimum)..self.len().min(start + panel) {
                    let squared = self.compute_squared_distances(simd, from, block);
                    for (row, &squared) in (first..rows.end).zip(&squared) {
                        visit(row, block, squared);
                    }
                }
            }
        }
    }

    /// The number of blocks that stay in the L1 cache while several row tiles are processed against
    /// them.
    pub fn get_panel_size(&self) -> usize {
        (PANEL_BYTES / size_of::<Lanes>()).div_ceil(self.space.get_dimension()).max(LANES)
    }

    #[inline(always)]
    fn sum_over_axes<S: Simd, const R: usize>(
        &self,
        simd: S,
        mut from: [&[f64]; R],
        block: usize,
        axes: usize,
        is_periodic: bool,
    ) -> [f64x8<S>; R] {
        for point in &mut from {
            *point = &point[..axes];
        }
        let mut sums = [f64x8::splat(simd, 0.0); R];
        for (axis, lanes) in self.lanes[block * axes..][..axes].iter().enumerate() {
            let y = load_lanes(simd, lanes);
            for row in 0..R {
                let mut gap = y - from[row][axis];
                if is_periodic {
                    gap = compute_wrapped_distances(simd, gap, self.space.periods[axis]);
                }
                sums[row] = gap.mul_add(gap, sums[row]);
            }
        }
        sums
    }
}

impl Points {
    /// The [`TILE`] points from `first` on. The last point is repeated past the end.
    #[inline(always)]
    pub fn get_tile(&self, first: usize) -> [&[f64]; TILE] {
        std::array::from_fn(|row| self.get_point((first + row).min(self.len() - 1)))
    }
}
