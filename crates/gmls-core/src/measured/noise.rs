//! The noise level, from the residuals of fits of rising order at a few samples.

use super::{
    FitChoice, FitFamily,
    probes::{DEVIATION_PER_MEDIAN, compute_median},
};
use crate::{Basis, Operator, Result};

/// The median of this many residuals is accurate to 4%.
const PROBE_COUNT: usize = 800;

/// So many suffice to recognise clean data, which is the case that must be fast.
const SCREENING_PROBE_COUNT: usize = 48;

/// Noise leaves the residuals of orders 2 and 4 equal. Below this ratio they are truncation errors.
const CLEAN_RESIDUAL_RATIO: f64 = 0.1;

/// Likewise in local frames, where the support of order 4 is much the wider.
const FRAMED_CLEAN_RESIDUAL_RATIO: f64 = 0.4;

/// Down to this ratio they may still be noise, if order 6 leaves over `FLOOR_DECAY` of them.
const FLOOR_RESIDUAL_RATIO: f64 = 0.01;
const FLOOR_DECAY: f64 = 0.4;

/// Noise below this fraction of a component's magnitude is the rounding of double precision.
const NEGLIGIBLE_NOISE: f64 = 1e-11;

/// Noise that changes the narrowest fit's derivatives by less than this fraction needs no wider one.
const NEGLIGIBLE_ERROR: f64 = 2e-4;

/// The noise in samples.
#[derive(Clone, Debug, PartialEq)]
pub struct NoiseEstimate {
    /// The standard deviation of each component. In clean data it is a bound.
    pub deviations: Vec<f64>,
    /// Whether no component's noise is measurable beside the truncation error of order 2.
    pub is_clean: bool,
    /// The number of neighbouring samples that share one noise value; 1 for independent noise.
    pub correlated_count: f64,
}

/// Per component, the robust scale of the standardised residuals at `probe_count` samples.
fn measure_residuals(family: &dyn FitFamily, order: usize, probe_count: usize) -> Result<Vec<f64>> {
    let probes = family.select_probes(probe_count);
    let neighbours = Basis::new(family.get_dimension(), order)?.get_size() + 3;
    let trial = family.run_trial(FitChoice { order, neighbours }, &probes, &Operator::Value)?;
    let compute_spread = |(probe, &index): (usize, &usize)| {
        let variance = trial.compute_leverage(probe, index).map(|(own, sum)| 1.0 - 2.0 * own + sum);
        variance.filter(|&variance| variance > 1e-6).map_or(f64::NAN, f64::sqrt)
    };
    let spreads = Vec::from_iter(probes.iter().enumerate().map(compute_spread));
    let measure_component = |residuals: ndarray::ArrayView2<f64>| {
        DEVIATION_PER_MEDIAN
            * compute_median(residuals.iter().zip(&spreads).map(|(r, s)| r.abs() / s))
    };
    Ok(trial.results.axis_iter(ndarray::Axis(1)).map(measure_component).collect())
}

/// The error that noise of these `deviations` causes in derivatives of `degree`, over their size,
/// for the worst component.
fn estimate_relative_error(
    family: &dyn FitFamily,
    deviations: &[f64],
    degree: usize,
) -> Result<f64> {
    let operator = if degree < 2 { Operator::Gradient } else { Operator::Hessian };
    let choice = FitChoice::from_order(family.get_dimension(), 2)?;
    let trial =
        family.run_trial(choice, &family.select_probes(SCREENING_PROBE_COUNT), &operator)?;
    let gain: f64 = trial.stencils.iter().flatten().map(|stencil| stencil.1.pow2().sum()).sum();
    let compute_error = |(results, deviation): (ndarray::ArrayView2<f64>, &f64)| {
        deviation
            * (gain / results.iter().filter(|x| !x.is_nan()).map(|x| x * x).sum::<f64>()).sqrt()
    };
    Ok(trial
        .results
        .axis_iter(ndarray::Axis(1))
        .zip(deviations)
        .map(compute_error)
        .fold(0.0, f64::max))
}

impl NoiseEstimate {
    /// No noise in any of `component_count` components.
    pub fn create_clean(component_count: usize) -> Self {
        Self { deviations: vec![0.0; component_count], is_clean: true, correlated_count: 1.0 }
    }

    /// Estimates independent noise. A cloud that is too small or has more than three dimensions
    /// counts as clean.
    ///
    /// `aspect_ratio` is that of the supports in space. Their short axis amplifies noise by it, so
    /// that smaller noise matters. Noise that hardly changes derivatives of `degree` counts as none.
    ///
    /// # Errors
    /// If a fit fails.
    pub fn new(family: &dyn FitFamily, aspect_ratio: f64, degree: usize) -> Result<Self> {
        let (dimension, samples, limits) =
            (family.get_dimension(), family.get_samples(), family.get_limits());
        let clean = Self::create_clean(samples.ncols());
        if dimension > 3 || limits.neighbours < 4 * Basis::new(dimension, 4)?.get_size() {
            return Ok(clean);
        }
        let low = measure_residuals(family, 2, SCREENING_PROBE_COUNT)?;
        let high = measure_residuals(family, 4, SCREENING_PROBE_COUNT)?;
        let probes = family.select_probes(SCREENING_PROBE_COUNT);
        let exceeds_ratio = |c: usize, ratio: f64| {
            let magnitude =
                compute_median(probes.iter().map(|&it| samples[[family.get_row(it), c]].abs()));
            high[c] > (ratio * low[c]).max(NEGLIGIBLE_NOISE * magnitude)
        };
        let clean_ratio =
            if limits.order > 4 { CLEAN_RESIDUAL_RATIO } else { FRAMED_CLEAN_RESIDUAL_RATIO };
        let mut components = 0..samples.ncols();
        let is_dominant = components.clone().any(|c| exceeds_ratio(c, clean_ratio));
        let floor_ratio = FLOOR_RESIDUAL_RATIO.min(CLEAN_RESIDUAL_RATIO / aspect_ratio);
        let may_be_floor = |c: usize| exceeds_ratio(c, floor_ratio);
        let can_test_floor = limits.order >= 6 || aspect_ratio > 1.0;
        let mut is_noisy = (is_dominant
            || (can_test_floor && components.clone().any(may_be_floor)))
            && aspect_ratio * estimate_relative_error(family, &high, degree)? >= NEGLIGIBLE_ERROR;
        if is_noisy && !is_dominant {
            let higher = measure_residuals(family, 6, SCREENING_PROBE_COUNT)?;
            is_noisy = components.any(|c| may_be_floor(c) && higher[c] > FLOOR_DECAY * high[c]);
        }
        if !is_noisy {
            return Ok(Self { deviations: high, ..clean });
        }
        let mut deviations = measure_residuals(family, 4, PROBE_COUNT)?;
        if limits.order >= 6 {
            // Truncation errors inflate the estimate less at a higher order.
            for (low, high) in deviations.iter_mut().zip(measure_residuals(family, 6, PROBE_COUNT)?)
            {
                *low = if high < 0.8 * *low { high } else { 0.5 * (*low + high) };
            }
        }
        Ok(Self { deviations, is_clean: false, ..clean })
    }
}
