//! Points sorted into cells of eight, under a tree of bounding boxes with eight children a node.
//!
//! Cells are split by rank, not by length, so graded clouds, walls and outliers cost the same as
//! uniform clouds.

use fearless_simd::{f64x8, prelude::*};
use rayon::prelude::*;
use sciml_base::spatial_order::{MIN_PARALLEL_POINTS, sort_spatially};

use crate::lanes::{LANES, Lanes, dispatch_simd};

/// Above this dimension cells have no tree, whose traversal keeps per-axis bounds on the stack.
pub(super) const MAX_CELL_DIMENSION: usize = 16;

#[derive(Debug)]
pub(crate) struct Cells {
    pub dimension: usize,
    /// The caller's row at each sorted index.
    pub rows: Vec<u32>,
    /// [cell, axis], padded with infinity.
    pub points: Vec<Lanes>,
    /// [level][node, lower or upper corner, axis], one child per lane. The children of level 0
    /// are cells; the last level is the root.
    pub levels: Vec<Vec<Lanes>>,
}

impl Cells {
    pub fn new(
        len: usize,
        dimension: usize,
        kept: impl Fn(usize) -> bool,
        coordinate: impl Fn(usize, usize) -> f64 + Sync + Copy,
    ) -> Self {
        let mut rows = Vec::with_capacity(len);
        rows.extend((0..len as u32).filter(|&row| kept(row as usize)));
        let sorted =
            sort_spatially(&mut rows, dimension.min(MAX_CELL_DIMENSION), LANES, coordinate);
        let mut points = vec![Lanes::splat(f64::INFINITY); rows.len().div_ceil(LANES) * dimension];
        let cells = points.par_chunks_mut(dimension).zip(rows.par_chunks(LANES));
        cells.enumerate().with_min_len(MIN_PARALLEL_POINTS).for_each(
            |(cell_index, (cell, rows))| {
                for (axis, lanes) in cell.iter_mut().enumerate() {
                    for (lane, (x, &row)) in lanes.0.iter_mut().zip(rows).enumerate() {
                        let moved = sorted.get((cell_index * LANES + lane) * dimension + axis);
                        *x = moved.copied().unwrap_or_else(|| coordinate(row as usize, axis));
                    }
                }
            },
        );
        let mut cells = Self { dimension, rows, points, levels: Vec::new() };
        if dimension <= MAX_CELL_DIMENSION {
            cells.build_levels();
        }
        cells
    }

    fn build_levels(&mut self) {
        let d = self.dimension;
        let mut children = self.points.len() / d;
        loop {
            // A cell's points are boxes whose corners coincide.
            let (below, stride, upper) = match self.levels.last() {
                Some(level) => (level, 2 * d, d),
                None => (&self.points, d, 0),
            };
            let nodes = children.div_ceil(LANES).max(1);
            let empty = [f64::INFINITY, f64::NEG_INFINITY].map(|end| vec![Lanes::splat(end); d]);
            let mut level = empty.concat().repeat(nodes);
            for child in 0..children {
                let (node, lane) = (child / LANES * 2 * d, child % LANES);
                for axis in 0..d {
                    let lows = below[child * stride + axis].0.into_iter();
                    let highs = below[child * stride + upper + axis].0.into_iter();
                    level[node + axis][lane] = lows.fold(f64::INFINITY, f64::min);
                    level[node + d + axis][lane] =
                        highs.filter(|high| high.is_finite()).fold(f64::NEG_INFINITY, f64::max);
                }
            }
            self.levels.push(level);
            if nodes == 1 {
                return;
            }
            children = nodes;
        }
    }

    #[inline(always)]
    pub fn get_coordinate(&self, sorted_index: usize, axis: usize) -> f64 {
        self.points[sorted_index / LANES * self.dimension + axis][sorted_index % LANES]
    }

    /// The squared distance to a point, with the same rounding as in every search.
    #[inline(always)]
    pub fn compute_squared_distance(
        &self,
        sorted_index: usize,
        centre: &[Lanes],
        lane: usize,
    ) -> f64 {
        let point = &self.points[sorted_index / LANES * centre.len()..][..centre.len()];
        let square =
            |axis: usize| (point[axis][sorted_index % LANES] - centre[axis][lane % LANES]).powi(2);
        match centre.len() {
            2 => square(0) + square(1),
            3 => square(0) + square(1) + square(2),
            dimension => (0..dimension).map(square).sum(),
        }
    }

    /// A cell at or near a position, from which a search for its neighbours starts.
    pub fn find_start_cell(&self, position: &[f64]) -> u32 {
        dispatch_simd!(simd => self.descend_tree(simd, position))
    }

    #[inline(always)]
    fn descend_tree<S: Simd>(&self, simd: S, position: &[f64]) -> u32 {
        let (d, mut node) = (self.dimension, 0);
        for level in self.levels.iter().rev() {
            let (lows, highs) = level[node * 2 * d..][..2 * d].split_at(d);
            let mut squares = f64x8::splat(simd, 0.0);
            for ((low, high), &x) in lows.iter().zip(highs).zip(position) {
                let gap = (low.load(simd) - x).max(-(high.load(simd) - x)).max(0.0);
                squares += gap * gap;
            }
            let nearest = squares.simd_eq(squares.reduce_min()).to_bitmask();
            node = node * LANES + nearest.trailing_zeros() as usize % LANES;
        }
        node as u32
    }
}
