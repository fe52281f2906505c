//! Lower bounds on c(x, y) − v(y) over the boxes of a tree, for a potential v on its points.
//!
//! Each box stores two upper bounds on v: a constant, and an affine one, v(y) ≤ intercept + g·(y −
//! low), whose slope g is fitted by least squares. A transport potential is nearly affine on a
//! small box, with a slope as steep as the cost's, so the affine bound prunes where the constant
//! one cannot.

use fearless_simd::{f64x8, prelude::*};

use super::{Cost, LANES, Lanes, Points, Tree, load_lanes, pad_to_blocks};

/// In more dimensions a box has too few points to fit a slope, and prunes little anyway.
pub(crate) const MAX_AFFINE_AXES: usize = 6;

/// An axis whose residual variance is below this fraction of the total gets a slope of zero.
const DEPENDENCE_THRESHOLD: f64 = 1e-12;

struct Level {
    maxima: Vec<Lanes>,
    intercepts: Vec<Lanes>,
    /// `[pack][axis]`; empty above [`MAX_AFFINE_AXES`].
    slopes: Vec<Lanes>,
}

/// A potential on the points of a tree, with its bounds on every box.
pub(crate) struct DualBound<'a> {
    tree: &'a Tree,
    cost: Cost,
    /// The potential in blocks, −∞ past the end.
    pub potential: Vec<Lanes>,
    levels: Vec<Level>,
}

impl<'a> DualBound<'a> {
    pub fn new(tree: &'a Tree, points: &Points, potential: &[f64], cost: Cost) -> Self {
        let axes = points.dimension;
        let is_affine = axes <= MAX_AFFINE_AXES;
        let level = |(depth, boxes): (usize, &super::tree::Level)| {
            let packs = boxes.nodes.div_ceil(LANES);
            let mut level = Level {
                maxima: vec![[0.0; LANES]; packs],
                intercepts: vec![[0.0; LANES]; packs],
                slopes: vec![[0.0; LANES]; if is_affine { packs * axes } else { 0 }],
            };
            let size = LANES.pow(depth as u32 + 1);
            let members = points.coordinates.chunks(size * axes);
            for (node, (members, values)) in members.zip(potential.chunks(size)).enumerate() {
                let (pack, lane) = (node / LANES, node % LANES);
                level.maxima[pack][lane] = values.iter().copied().fold(f64::MIN, f64::max);
                if is_affine {
                    let low = |axis: usize| boxes.boxes[pack * axes + axis][0][lane];
                    let slopes = &mut level.slopes[pack * axes..][..axes];
                    let set_slope = |axis: usize, slope: f64| slopes[axis][lane] = slope;
                    level.intercepts[pack][lane] = match axes {
                        1 => fit_affine_bound::<1>(members, values, low, set_slope),
                        2 => fit_affine_bound::<2>(members, values, low, set_slope),
                        3 => fit_affine_bound::<3>(members, values, low, set_slope),
                        4 => fit_affine_bound::<4>(members, values, low, set_slope),
                        5 => fit_affine_bound::<5>(members, values, low, set_slope),
                        _ => fit_affine_bound::<MAX_AFFINE_AXES>(members, values, low, set_slope),
                    };
                }
            }
            level
        };
        Self {
            tree,
            cost,
            potential: pad_to_blocks(potential, f64::NEG_INFINITY),
            levels: tree.levels.iter().enumerate().map(level).collect(),
        }
    }

    /// c(x, y) − v(y) for the points y of a block.
    #[inline(always)]
    pub fn compute_reduced_costs<S: Simd>(&self, simd: S, x: &[f64], block: usize) -> f64x8<S> {
        let [squared] = self.tree.blocks.compute_squared_distances(simd, [x], block);
        self.cost.evaluate_squared_lanes(simd, squared) - load_lanes(simd, &self.potential[block])
    }

    /// A lower bound on c(x, y) − v(y) over each box of a pack.
    #[inline(always)]
    pub fn compute_bounds<S: Simd>(
        &self,
        simd: S,
        x: &[f64],
        depth: usize,
        pack: usize,
    ) -> f64x8<S> {
        let level = &self.levels[depth];
        let gaps = self.tree.compute_box_distances(simd, x, depth, pack);
        let constant_bound =
            self.cost.evaluate_squared_lanes(simd, gaps) - load_lanes(simd, &level.maxima[pack]);
        if level.slopes.is_empty() {
            return constant_bound;
        }
        let slopes = &level.slopes[pack * x.len()..][..x.len()];
        let mut affine_bound = -load_lanes(simd, &level.intercepts[pack]);
        if self.cost == Cost::SquaredEuclidean {
            // t² − g (t − low) separates by axis, and is minimal at the t nearest to g/2.
            for (axis, slope) in slopes.iter().enumerate() {
                let (low, high) =
                    self.compute_box_edges(simd, x, depth, pack, axis, &mut affine_bound);
                let slope = load_lanes(simd, slope);
                let t = (slope * 0.5).max(low).min(high);
                affine_bound += t.mul_add(t, slope * (low - t));
            }
        } else {
            // A convex cost lies above its tangent plane at the centre of the box.
            let mut squared = f64x8::splat(simd, f64::MIN_POSITIVE);
            for axis in 0..x.len() {
                let (low, high) =
                    self.compute_box_edges(simd, x, depth, pack, axis, &mut affine_bound);
                let centre = (low + high) * 0.5;
                squared = centre.mul_add(centre, squared);
            }
            let cost = self.cost.evaluate_squared_lanes(simd, squared);
            let gradient_factor = cost * self.cost.get_exponent() / squared;
            affine_bound += cost;
            for (axis, slope) in slopes.iter().enumerate() {
                let (low, high) =
                    self.compute_box_edges(simd, x, depth, pack, axis, &mut affine_bound);
                let slope = load_lanes(simd, slope);
                let mismatch = ((low + high) * 0.5).mul_sub(gradient_factor, slope).abs();
                affine_bound -= (mismatch + slope) * (high - low) * 0.5;
            }
        }
        affine_bound.simd_gt(constant_bound).select(affine_bound, constant_bound)
    }

    /// The edges of the nearest images of a pack's boxes along `axis`, relative to `x`.
    ///
    /// Half a period from `x` the cost has a ridge and is not convex. Boxes that straddle it get
    /// a `bound` of −∞.
    #[inline(always)]
    fn compute_box_edges<S: Simd>(
        &self,
        simd: S,
        x: &[f64],
        depth: usize,
        pack: usize,
        axis: usize,
        bound: &mut f64x8<S>,
    ) -> (f64x8<S>, f64x8<S>) {
        let [low, high] = &self.tree.levels[depth].boxes[pack * x.len() + axis];
        let (low, high) = (load_lanes(simd, low) - x[axis], load_lanes(simd, high) - x[axis]);
        let period = self.tree.blocks.space.periods[axis];
        if period == f64::INFINITY {
            return (low, high);
        }
        let shift = ((low + high) * (0.5 / period)).round_ties_even() * period;
        let (low, high) = (low - shift, high - shift);
        let straddles = high.max(-low).simd_gt(0.5 * period);
        *bound = straddles.select(f64x8::splat(simd, f64::NEG_INFINITY), *bound);
        (low, high)
    }
}

/// Fits a slope to `values` at `members` and passes it to `set_slope`. Returns the intercept, at
/// the corner `low`, of the lowest plane with that slope that bounds all values.
fn fit_affine_bound<const D: usize>(
    members: &[f64],
    values: &[f64],
    low: impl Fn(usize) -> f64,
    mut set_slope: impl FnMut(usize, f64),
) -> f64 {
    let members = members.as_chunks::<D>().0;
    let low: [f64; D] = std::array::from_fn(low);
    let relative = |y: &[f64; D]| -> [f64; D] { std::array::from_fn(|k| y[k] - low[k]) };
    let mut mean = [0.0; D];
    for y in members.iter().map(relative) {
        (0..D).for_each(|k| mean[k] += y[k]);
    }
    let mean = mean.map(|sum| sum / values.len() as f64);
    let (mut moments, mut slope) = ([[0.0; D]; D], [0.0; D]);
    for (y, value) in members.iter().map(relative).zip(values) {
        for k in 0..D {
            slope[k] += (y[k] - mean[k]) * (value - values[0]);
            (0..D).for_each(|l| moments[k][l] += (y[k] - mean[k]) * (y[l] - mean[l]));
        }
    }
    // Gauss–Jordan on the normal equations, which need no pivoting.
    let min_pivot = DEPENDENCE_THRESHOLD * (0..D).map(|k| moments[k][k]).sum::<f64>();
    for k in 0..D {
        if moments[k][k] <= min_pivot {
            (moments[k], slope[k]) = ([0.0; D], 0.0);
            moments[k][k] = 1.0;
        }
        let pivot = moments[k];
        for row in (0..D).filter(|&row| row != k) {
            let factor = moments[row][k] / pivot[k];
            (0..D).for_each(|l| moments[row][l] -= factor * pivot[l]);
            slope[row] -= factor * slope[k];
        }
    }
    for k in 0..D {
        slope[k] /= moments[k][k];
        slope[k] = if slope[k].is_finite() { slope[k] } else { 0.0 };
        set_slope(k, slope[k]);
    }
    let height = |(y, value): ([f64; D], &f64)| (0..D).fold(*value, |h, k| h - slope[k] * y[k]);
    let heights = members.iter().map(relative).zip(values).map(height);
    heights.fold(f64::MIN, f64::max)
}
