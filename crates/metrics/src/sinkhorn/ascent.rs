//! L-BFGS on a concave dual, with Sinkhorn's own step as the preconditioner and the fallback.

use std::collections::VecDeque;

use super::cached_kernel::CachedKernel;
use super::sweep::{Accuracy, GibbsKernel};
use crate::error::Result;
use crate::statistics::sum_compensated;

/// The number of (step, gradient change) pairs in the L-BFGS history.
const HISTORY_SIZE: usize = 32;

/// The maximum change of a potential per step, in units of ε; beyond it the quadratic model fails.
const MAX_STEP: f64 = 20.0;

/// (factor, count): a rejected step is shortened up to `count` times before Sinkhorn's step is
/// used.
const BACKTRACK: (f64, usize) = (0.3, 3);

/// Below this truncation threshold, a kernel rounded to `f32` is too inaccurate.
const MIN_CACHED_TRUNCATION: f64 = 5e-9;

/// The dual of one entropic problem, as a function of the columns' potential g.
///
/// Between two clouds it is ⟨a, f⟩ + ⟨b, g⟩ with f the soft minimum of g. For a cloud against
/// itself it is ⟨b, g⟩ − ε/2 (Σπ − 1) with g on both sides, which is half of OTε and far better
/// conditioned. In both cases its gradient is b minus the plan's column sums.
pub(super) struct DualProblem<'a> {
    gibbs_kernel: &'a GibbsKernel<'a>,
    is_symmetric: bool,
    accuracy: Accuracy,
    /// The soft minimum of the g last evaluated.
    pub f: Vec<f64>,
    pub sweeps: usize,
    cached_kernel: Option<CachedKernel>,
    may_cache: bool,
}

/// The dual at one potential.
pub(super) struct Iterate {
    pub g: Vec<f64>,
    pub value: f64,
    /// The L1 distance between the plan's column sums and the weights.
    pub error: f64,
    /// Each column's sum divided by its weight.
    ratios: Vec<f64>,
    gradient: Vec<f64>,
    /// A bound on the rounding and truncation error of `value`.
    noise: f64,
    /// The marginal error caused by rounding of the exponents alone, below which iteration cannot
    /// converge.
    pub resolution: f64,
}

struct Secant {
    step: Vec<f64>,
    /// The decrease of the gradient over the step.
    gradient_decrease: Vec<f64>,
    curvature: f64,
}

impl<'a> DualProblem<'a> {
    /// `f` is an initial guess, as for [`GibbsKernel::run_sweep`].
    pub fn new(
        gibbs_kernel: &'a GibbsKernel<'a>,
        is_symmetric: bool,
        accuracy: Accuracy,
        f: Vec<f64>,
    ) -> Self {
        Self {
            gibbs_kernel,
            is_symmetric,
            accuracy,
            f,
            sweeps: 0,
            cached_kernel: None,
            may_cache: accuracy.truncation > MIN_CACHED_TRUNCATION,
        }
    }

    /// Updates f, and returns the columns' ratios.
    fn run_sweep(&mut self, g: &[f64]) -> Result<Vec<f64>> {
        self.sweeps += 1;
        let weights = [&self.gibbs_kernel.rows.weights[..], &self.gibbs_kernel.columns.weights];
        let reuse = |cached_kernel: &CachedKernel| {
            cached_kernel.run_sweep(weights, self.accuracy.epsilon, g)
        };
        let ratios;
        if let Some(result) = self.cached_kernel.as_ref().and_then(reuse) {
            (self.f, ratios) = result;
            self.gibbs_kernel.context.stage.advance_by(self.f.len() as u64)?;
        } else {
            self.cached_kernel = None;
            (self.f, ratios, self.cached_kernel) =
                self.gibbs_kernel.run_sweep(self.accuracy, &self.f, g, self.may_cache)?;
            self.may_cache = self.cached_kernel.is_some();
        }
        Ok(ratios)
    }

    pub fn evaluate_at(&mut self, g: Vec<f64>) -> Result<Iterate> {
        let (a, b) = (&self.gibbs_kernel.rows.weights, &self.gibbs_kernel.columns.weights);
        let epsilon = self.accuracy.epsilon;
        let mut ratios = self.run_sweep(&g)?;
        if self.is_symmetric {
            for ((ratio, g), f) in ratios.iter_mut().zip(&g).zip(&self.f) {
                *ratio = ((g - f) / epsilon).exp();
            }
        }
        let gradient: Vec<f64> = b.iter().zip(&ratios).map(|(b, r)| b - b * r).collect();
        let mean =
            |weights: &[f64], p: &[f64]| sum_compensated(weights.iter().zip(p).map(|(w, p)| w * p));
        let remainder = match self.is_symmetric {
            true => 0.5 * epsilon * gradient.iter().sum::<f64>(),
            false => mean(a, &self.f),
        };
        let size: f64 = b.iter().zip(&g).map(|(b, g)| b * g.abs()).sum();
        Ok(Iterate {
            value: mean(b, &g) + remainder,
            error: gradient.iter().map(|excess| excess.abs()).sum(),
            noise: 4.0 * f64::EPSILON * (size + remainder.abs())
                + epsilon * self.accuracy.truncation,
            resolution: 0.1 * f64::EPSILON * (size + remainder.abs()) / epsilon,
            g,
            ratios,
            gradient,
        })
    }

    /// Iterates from `current` until the error is within `tolerance`, or for up to `max_sweeps`
    /// sweeps.
    pub fn run_ascent(
        &mut self,
        mut current: Iterate,
        tolerance: f64,
        max_sweeps: usize,
    ) -> Result<Iterate> {
        let mut history = VecDeque::new();
        let (mut length, mut failures) = (1.0, 0);
        while current.error > tolerance
            && current.resolution <= tolerance
            && self.sweeps < max_sweeps
        {
            let mut step = compute_direction(
                &current.gradient,
                &self.compute_preconditioner(&current),
                &history,
            );
            let longest = step.iter().fold(0.0, |longest, s| s.abs().max(longest));
            if !history.is_empty() {
                let factor = length * (MAX_STEP * self.accuracy.epsilon / longest).min(1.0);
                step.iter_mut().for_each(|s| *s *= factor);
            }
            let trial =
                self.evaluate_at(current.g.iter().zip(&step).map(|(g, s)| g + s).collect())?;
            if history.is_empty() || trial.value >= current.value - current.noise {
                let gradient_decrease =
                    current.gradient.iter().zip(&trial.gradient).map(|(h, t)| h - t);
                let gradient_decrease: Vec<f64> = gradient_decrease.collect();
                let curvature = dot(&step, &gradient_decrease);
                if curvature > 0.0 {
                    history.truncate(HISTORY_SIZE - 1);
                    history.push_front(Secant { step, gradient_decrease, curvature });
                }
                (current, length, failures) = (trial, 1.0, 0);
            } else if failures < BACKTRACK.1 {
                (length, failures) = (length * BACKTRACK.0, failures + 1);
            } else {
                history.clear();
            }
        }
        Ok(current)
    }

    /// The diagonal that turns the gradient into Sinkhorn's step, −ε ln(ratio). The symmetric
    /// problem moves both sides at once, so it takes half of that.
    fn compute_preconditioner(&self, at: &Iterate) -> Vec<f64> {
        let step = self.accuracy.epsilon * if self.is_symmetric { 0.5 } else { 1.0 };
        let entry = |(&ratio, weight): (&f64, &f64)| {
            let ratio = ratio.max(self.accuracy.truncation);
            // Near 1, where most ratios are, ln(r)/(r − 1) is 2/(r + 1) to second order.
            let slope = if (ratio - 1.0).abs() < 0.1 {
                2.0 / (ratio + 1.0)
            } else {
                ratio.ln() / (ratio - 1.0)
            };
            step * slope / weight
        };
        let weights = &self.gibbs_kernel.columns.weights;
        at.ratios.iter().zip(weights).map(entry).collect()
    }
}

/// The two-loop recursion over a `history` that has the newest pair first.
fn compute_direction(gradient: &[f64], scaling: &[f64], history: &VecDeque<Secant>) -> Vec<f64> {
    let add = |to: &mut [f64], factor: f64, from: &[f64]| {
        to.iter_mut().zip(from).for_each(|(t, f)| *t += factor * f);
    };
    let mut step = gradient.to_vec();
    let mut parts = Vec::with_capacity(history.len());
    for secant in history {
        let part = dot(&secant.step, &step) / secant.curvature;
        add(&mut step, -part, &secant.gradient_decrease);
        parts.push(part);
    }
    let gain = history.front().map_or(1.0, |newest| {
        let scaled = newest.gradient_decrease.iter().zip(scaling).map(|(y, h)| y * y * h);
        newest.curvature / scaled.sum::<f64>()
    });
    (step.iter_mut().zip(scaling)).for_each(|(s, h)| *s *= gain * h);
    for (secant, part) in history.iter().zip(parts).rev() {
        let correction = part - dot(&secant.gradient_decrease, &step) / secant.curvature;
        add(&mut step, correction, &secant.step);
    }
    step
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    ndarray::aview1(x).dot(&ndarray::aview1(y))
}
