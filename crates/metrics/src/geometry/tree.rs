//! Bounding boxes over points in spatial order, eight children to a node and one per SIMD lane.

use fearless_simd::{f64x8, prelude::*};

use super::{Blocks, LANES, Lanes, Points, Space, load_lanes};

/// Eight to this power exceeds every allowed number of blocks.
const MAX_DEPTH: usize = 10;

/// The boxes of one level, as `[pack][axis]`: the lower and upper edges of eight siblings.
pub(super) struct Level {
    pub boxes: Vec<[Lanes; 2]>,
    pub nodes: usize,
}

impl Level {
    /// One box per `[axis]` group of `extents`.
    fn from_extents(extents: &[[f64; 2]], dimension: usize) -> Self {
        let nodes = extents.len() / dimension;
        let mut boxes = vec![[[0.0; LANES]; 2]; nodes.div_ceil(LANES) * dimension];
        for (pack, axes) in boxes.chunks_exact_mut(dimension).enumerate() {
            for lane in 0..LANES {
                let node = (pack * LANES + lane).min(nodes - 1);
                for ([low, high], extent) in axes.iter_mut().zip(&extents[node * dimension..]) {
                    [low[lane], high[lane]] = *extent;
                }
            }
        }
        Self { boxes, nodes }
    }
}

fn compute_extent(low: &Lanes, high: &Lanes) -> [f64; 2] {
    let minimum = |a: f64, &b: &f64| if b < a { b } else { a };
    let maximum = |a: f64, &b: &f64| if b > a { b } else { a };
    [low.iter().fold(low[0], minimum), high.iter().fold(high[0], maximum)]
}

/// A node of level 0 is a block; node k of a higher level holds pack k of the level below.
pub(crate) struct Tree {
    pub blocks: Blocks,
    pub(super) levels: Vec<Level>,
}

impl Tree {
    /// Any order of `points` gives correct results; spatial order makes searches fast.
    pub fn new(points: &Points, space: &Space) -> Self {
        let blocks = Blocks::new(points, space);
        let mut extents: Vec<_> = blocks.iter().flatten().map(|x| compute_extent(x, x)).collect();
        let mut levels = Vec::new();
        while levels.is_empty() || extents.len() > points.dimension {
            let level = Level::from_extents(&extents, points.dimension);
            extents = level.boxes.iter().map(|[lo, hi]| compute_extent(lo, hi)).collect();
            levels.push(level);
        }
        Self { blocks, levels }
    }

    /// The squared distance from `x` to each box of a pack.
    #[inline(always)]
    pub fn compute_box_distances<S: Simd>(
        &self,
        simd: S,
        x: &[f64],
        level: usize,
        pack: usize,
    ) -> f64x8<S> {
        let space = &self.blocks.space;
        let boxes = &self.levels[level].boxes[pack * x.len()..][..x.len()];
        let mut sum = f64x8::splat(simd, 0.0);
        for (axis, ([low, high], &x)) in boxes.iter().zip(x).enumerate() {
            let (low, high) = (load_lanes(simd, low) - x, load_lanes(simd, high) - x);
            let mut gap = low.max(-high).max(0.0);
            if space.is_periodic {
                gap = gap.min(low.min(-high) + space.periods[axis]);
            }
            sum = gap.mul_add(gap, sum);
        }
        sum
    }

    /// Visits every block whose boxes all have a bound below the limit.
    ///
    /// `bounds(level, pack)` gives lower bounds on the objective. `visit(block)` returns the new
    /// limit. With `BEST_FIRST` children are visited by ascending bound, and otherwise by index.
    #[inline(always)]
    pub fn search_blocks<S: Simd, const BEST_FIRST: bool>(
        &self,
        simd: S,
        mut limit: f64,
        bounds: impl Fn(usize, usize) -> f64x8<S>,
        mut visit: impl FnMut(usize) -> f64,
    ) {
        let mut kept = [[0.0; LANES]; MAX_DEPTH];
        let mut pending = [0_u64; MAX_DEPTH];
        let (mut level, mut pack) = (self.levels.len() - 1, 0);
        'descend: loop {
            kept[level] = bounds(level, pack).to_array();
            pending[level] = (1 << (self.levels[level].nodes - pack * LANES).min(LANES)) - 1;
            loop {
                let bounds = load_lanes(simd, &kept[level]);
                let open = pending[level] & bounds.simd_lt(limit).to_bitmask();
                if open == 0 {
                    (level, pack) = (level + 1, pack / LANES);
                    if level == self.levels.len() {
                        return;
                    }
                    continue;
                }
                let mut choice = open;
                if BEST_FIRST {
                    let is_open = fearless_simd::mask64x8::from_bitmask(simd, open);
                    let bounds = is_open.select(bounds, f64x8::splat(simd, f64::INFINITY));
                    choice = bounds.simd_eq(bounds.reduce_min()).to_bitmask();
                }
                let lane = choice.trailing_zeros() as usize;
                pending[level] = open & !(1 << lane);
                if level > 0 {
                    (level, pack) = (level - 1, pack * LANES + lane);
                    continue 'descend;
                }
                limit = visit(pack * LANES + lane);
            }
        }
    }
}
