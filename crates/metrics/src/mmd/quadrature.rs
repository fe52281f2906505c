//! The Gaussian kernel's sums in linear time, to rounding, in up to three dimensions.
//!
//! Along one axis, exp(−(x − y)²/2S²) = √(2/π)/S · ∫ φ(x − t) φ(y − t) dt with φ(r) = exp(−r²/S²).
//! The trapezoid rule gives this integral to every digit, so each cloud is spread onto a grid as
//! Σ wᵢ φ(xᵢ − t), and every double sum over points becomes one inner product of two grids.

use std::f64::consts::{FRAC_2_PI, LOG2_E};
use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};
use sciml_base::ProgressStage;

use super::kernel::{EXP_DEGREE, KernelSums};
use crate::error::Result;
use crate::geometry::{CloudPair, LANES, Lanes, Points, dispatch_simd, exp2, load_lanes};
use crate::parallel::{join_if_large, try_map_ranges};
use crate::progress::begin_stage;
use crate::statistics::sum_compensated;

const MAX_AXES: usize = 3;

/// The grid's step h over S. The rule's relative error is 2 exp(−π²S²/2h²) = 6e-17.
const STEP: f64 = 0.36;

/// The number of steps from a point beyond which φ is below 1e-16.
const CUTOFF_STEPS: usize = 17;

/// Steps beyond the outermost points after which a product of two φ is below 1e-16.
const MARGIN: f64 = 12.0;

/// The maximum total node count of the grids of one cloud: 64 MB.
const MAX_NODES: usize = 1 << 23;

/// The minimum point count that amortises zeroing and summing a separate grid.
const MIN_POINTS_PER_JOB: usize = 4096;

/// A pair summed directly takes about as long as this many updates of a node.
const UPDATES_PER_PAIR: f64 = 6.0;

/// Nodes in row-major order. The clouds use the trailing axes, and the last axis is padded to whole
/// blocks.
pub(super) struct Grid {
    corner: [f64; MAX_AXES],
    nodes: [usize; MAX_AXES],
    step: f64,
}

impl Grid {
    /// The grid for this `bandwidth`, if it is estimated to be faster than the direct sum.
    pub fn new_if_faster(pair: &CloudPair, bandwidth: f64) -> Option<Self> {
        let unused = MAX_AXES.checked_sub(pair.a.dimension)?;
        let step = STEP * bandwidth / pair.unit;
        let (mut corner, mut nodes) = ([0.0; MAX_AXES], [1.0; MAX_AXES]);
        for axis in unused..MAX_AXES {
            let along = pair.a.iter().chain(pair.b.iter()).map(|x| x[axis - unused]);
            let widen = |(low, high): (f64, f64), x: f64| (low.min(x), high.max(x));
            let (low, high) = along.fold((f64::MAX, f64::MIN), widen);
            (corner[axis], nodes[axis]) = (low, ((high - low) / step + 2.0 * MARGIN + 2.0).floor());
        }
        let window = |nodes: &f64| nodes.min((2 * CUTOFF_STEPS + LANES / 2) as f64);
        let (points, total) = ((pair.a.len() + pair.b.len()) as f64, nodes.iter().product::<f64>());
        let per_point = nodes.iter().map(window).product::<f64>()
            + UPDATES_PER_PAIR * nodes.iter().map(window).sum::<f64>();
        let work = points * per_point + 4.0 * UPDATES_PER_PAIR * total;
        let is_faster = work < 0.5 * points * points * UPDATES_PER_PAIR;
        (is_faster && total <= MAX_NODES as f64 && !pair.space.is_periodic).then(|| {
            let mut nodes = nodes.map(|nodes| nodes as usize);
            nodes[MAX_AXES - 1] = nodes[MAX_AXES - 1].next_multiple_of(LANES);
            Self { corner, nodes, step }
        })
    }

    pub fn compute_sums(&self, pair: &CloudPair) -> Result<KernelSums> {
        let point_count = pair.a.len() + pair.b.len();
        let stage = begin_stage(&pair.progress, "spreading points on a grid", Some(point_count))?;
        let work = 256 * pair.a.len().min(pair.b.len());
        let (a, b) = join_if_large(
            work,
            || self.compute_field(&pair.a, &stage),
            || self.compute_field(&pair.b, &stage),
        );
        let (a, b) = (a?, b?);
        let weight = (STEP * FRAC_2_PI.sqrt()).powi(pair.a.dimension as i32);
        let integral = |integrand: fn(f64, f64) -> f64| {
            weight * sum_compensated(a.iter().zip(&b).map(|(&a, &b)| integrand(a, b)))
        };
        Ok(KernelSums {
            cross: integral(|a, b| a * b),
            distinct: [
                integral(|a, _| a * a) - pair.a.sum_squared_weights(),
                integral(|_, b| b * b) - pair.b.sum_squared_weights(),
            ],
            biased: Some(integral(|a, b| (a - b) * (a - b))),
        })
    }

    fn compute_field(&self, points: &Points, stage: &ProgressStage) -> Result<Vec<f64>> {
        let jobs = (MAX_NODES / self.nodes.iter().product::<usize>()).max(1);
        let size = points.len().div_ceil(jobs).max(MIN_POINTS_PER_JOB);
        let job = |range| {
            dispatch_simd!(simd => self.spread_points(simd, points, range)).into_flattened()
        };
        let add = |mut sum: Vec<f64>, part: Vec<f64>| {
            sum.iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
            sum
        };
        let parts = try_map_ranges(points.len(), size, stage, job)?;
        Ok(parts.into_iter().reduce(add).unwrap_or_default())
    }

    #[inline(always)]
    fn spread_points<S: Simd>(&self, simd: S, points: &Points, range: Range<usize>) -> Vec<Lanes> {
        let width = self.nodes[2] / LANES;
        let mut field = vec![[0.0; LANES]; self.nodes[0] * self.nodes[1] * width];
        let mut factors = [[[1.0; LANES]; (2 * CUTOFF_STEPS).div_ceil(LANES) + 1]; MAX_AXES];
        let mut windows = [0..1, 0..1, 0..1];
        let lanes = f64x8::from_fn(simd, |lane| lane as f64);
        for index in range {
            for (axis, x) in (MAX_AXES - points.dimension..).zip(points.get_point(index)) {
                let position = (x - self.corner[axis]) / self.step + MARGIN;
                let mut first = (position as usize + 1).saturating_sub(CUTOFF_STEPS);
                if axis == MAX_AXES - 1 {
                    first -= first % LANES;
                }
                windows[axis] = first..self.nodes[axis].min(position as usize + 1 + CUTOFF_STEPS);
                for (factors, node) in
                    factors[axis].iter_mut().zip(windows[axis].clone().step_by(LANES))
                {
                    let steps = lanes + (node as f64 - position);
                    let exponent = steps * steps * (-STEP * STEP * LOG2_E);
                    *factors = exp2::<S, EXP_DEGREE>(simd, exponent).to_array();
                }
            }
            let blocks = windows[2].start / LANES..windows[2].end.div_ceil(LANES);
            for (i, outer) in windows[0].clone().zip(factors[0].as_flattened()) {
                for (j, middle) in windows[1].clone().zip(factors[1].as_flattened()) {
                    let scale = points.weights[index] * outer * middle;
                    let line = &mut field[(i * self.nodes[1] + j) * width..][blocks.clone()];
                    for (nodes, inner) in line.iter_mut().zip(&factors[2]) {
                        *nodes = load_lanes(simd, inner)
                            .mul_add(scale, load_lanes(simd, nodes))
                            .to_array();
                    }
                }
            }
        }
        field
    }
}
