//! Exact nearest-neighbour searches from one cloud into another.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fearless_simd::{f64x8, prelude::*};

use crate::geometry::{LANES, MortonGrid, Points, Space, Tree};

/// Searches per parallel job: a few tenths of a millisecond in low dimension.
const SEARCHES_PER_JOB: usize = 2048;

/// Rounding can make a projected distance exceed the full one, but by less than this factor.
const ROUNDING_FACTOR: f64 = 1.0 + 1e-12;

pub(crate) struct NearestSearch<'a> {
    pub from: &'a Points,
    tree: Tree,
    /// The Morton grid by which the other cloud is sorted, if any, and the start offset of each
    /// cell.
    cells: Option<(&'a MortonGrid, Vec<usize>)>,
    /// The full-dimensional clouds, if the search runs on their projections.
    pub full: Option<FullClouds<'a>>,
}

pub(crate) struct FullClouds<'a> {
    pub clouds: [&'a Points; 2],
    pub space: &'a Space,
    /// The index in the second cloud of each point of the tree.
    pub indices: &'a [u32],
}

impl<'a> NearestSearch<'a> {
    pub fn new(
        from: &'a Points,
        to: &Points,
        space: &Space,
        cells: Option<(&'a MortonGrid, Vec<usize>)>,
    ) -> Self {
        let tree = Tree::new(to, space);
        Self { from, tree, cells, full: None }
    }

    pub fn get_job_size(&self) -> usize {
        let from = self.full.as_ref().map_or(self.from, |full| full.clouds[0]);
        (4 * SEARCHES_PER_JOB).div_ceil(from.dimension.max(4))
    }

    /// The squared distances from `point` to a block. Those above `limit` may be underestimated,
    /// but remain above it.
    #[inline(always)]
    fn compute_block_distances<S: Simd>(
        &self,
        simd: S,
        point: usize,
        block: usize,
        limit: f64,
    ) -> f64x8<S> {
        let [squared] =
            self.tree.blocks.compute_squared_distances(simd, [self.from.get_point(point)], block);
        let Some(FullClouds { clouds: [from, to], space, indices }) = self.full else {
            return squared;
        };
        let (x, mut full) = (from.get_point(self.from.rows[point] as usize), squared.to_array());
        for (square, &index) in full.iter_mut().zip(&indices[block * LANES..]) {
            if *square <= limit * ROUNDING_FACTOR {
                *square = space.compute_squared_distance(x, to.get_point(index as usize));
            }
        }
        full[LANES.min(indices.len() - block * LANES)..].fill(f64::INFINITY);
        f64x8::load_array(simd, full)
    }

    /// The squared distance from `point` to its nearest neighbour, or the first one found below
    /// `exit_threshold`.
    ///
    /// `block` is searched first, and is set to the block of the result, which in spatial order is
    /// a good guess for the next point. The point's own grid cell is searched next.
    #[inline(always)]
    fn find_nearest<S: Simd>(
        &self,
        simd: S,
        point: usize,
        exit_threshold: f64,
        block: &mut usize,
    ) -> f64 {
        let x = self.from.get_point(point);
        let (mut best, last) = (f64::INFINITY, *block);
        let slack = if self.full.is_some() { ROUNDING_FACTOR } else { 1.0 };
        let mut visit = force_inline(
            #[inline(always)]
            |candidate| {
                let squared = self.compute_block_distances(simd, point, candidate, best);
                if squared.reduce_min() < best {
                    (best, *block) = (squared.reduce_min(), candidate);
                }
                if best < exit_threshold { 0.0 } else { best * slack }
            },
        );
        let mut limit = visit(last);
        if let Some((grid, starts)) = self.cells.as_ref().filter(|_| limit > 0.0) {
            let cell = grid.compute_code(x) as usize;
            visit(starts[cell].min(starts[cell + 1].saturating_sub(1)) / LANES);
            limit = visit(starts[cell + 1].saturating_sub(1) / LANES);
        }
        // Search within `exit_threshold` first: in high dimensions a wider search that enters the
        // wrong subtree traverses all of it.
        for reach in [exit_threshold, f64::INFINITY] {
            if limit.min(reach) > 0.0 {
                self.tree.search_blocks::<S, true>(
                    simd,
                    limit.min(reach),
                    #[inline(always)]
                    |level, pack| self.tree.compute_box_distances(simd, x, level, pack),
                    #[inline(always)]
                    |candidate| {
                        limit = visit(candidate);
                        limit.min(reach)
                    },
                );
            }
        }
        best
    }

    /// The squared distance from each of `points` to its neighbour.
    #[inline(always)]
    pub fn find_all_nearest<S: Simd>(
        &self,
        simd: S,
        points: Range<usize>,
        is_diffuse: bool,
    ) -> Vec<f64> {
        if is_diffuse {
            let mut minimum = vec![f64x8::splat(simd, f64::MAX); points.len()];
            self.tree.blocks.scan_rows(
                simd,
                self.from,
                points.clone(),
                false,
                #[inline(always)]
                |point, _, squared| {
                    minimum[point - points.start] = minimum[point - points.start].min(squared)
                },
            );
            return minimum.iter().map(|lanes| lanes.reduce_min()).collect();
        }
        let (mut squares, mut block) = (Vec::with_capacity(points.len()), 0);
        for point in points {
            squares.push(self.find_nearest(simd, point, 0.0, &mut block));
        }
        squares
    }

    /// The squared distance and index of the farthest of every `step`-th of `points`, if it is at
    /// least `shared_max`, which it then updates. Points that tie with `shared_max` are searched
    /// exhaustively, so the result does not depend on when other threads update it.
    #[inline(always)]
    pub fn find_farthest<S: Simd>(
        &self,
        simd: S,
        points: Range<usize>,
        step: usize,
        shared_max: &AtomicU64,
    ) -> (f64, usize) {
        let (mut best, mut block) = ((-1.0, 0), 0);
        for point in points.step_by(step) {
            let exit_threshold = f64::from_bits(shared_max.load(Relaxed));
            let squared = self.find_nearest(simd, point, exit_threshold, &mut block);
            if squared > exit_threshold {
                shared_max.fetch_max(squared.to_bits(), Relaxed);
            }
            let is_earlier = || self.from.rows[point] < self.from.rows[best.1];
            if squared >= exit_threshold && (squared > best.0 || is_earlier()) {
                best = (squared, point);
            }
        }
        best
    }

    /// The index of the neighbour of `point`.
    #[inline(always)]
    pub fn find_nearest_index<S: Simd>(&self, simd: S, point: usize) -> usize {
        let mut block = 0;
        let best = self.find_nearest(simd, point, 0.0, &mut block);
        let squared = self.compute_block_distances(simd, point, block, best);
        block * LANES + squared.simd_eq(best).to_bitmask().trailing_zeros() as usize
    }
}

/// Stable Rust allows `#[inline]` on a closure only where it is an argument.
fn force_inline<F: FnMut(usize) -> f64>(visit: F) -> F {
    visit
}
