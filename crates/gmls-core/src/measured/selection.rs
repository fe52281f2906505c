//! The order and the neighbour count of least estimated error.
//!
//! A reference fit of high order gets a support at which its residuals still look like noise, so it
//! is nearly unbiased. For any other fit D, ‖D − D_ref‖² + 2 cov(D, D_ref) is then an unbiased
//! estimate of the squared error, up to a constant.

use ndarray::{Array1, Array2, Axis};
use sciml_base::ProgressStage;

use super::{FitChoice, FitFamily, NoiseEstimate, Trial};
use crate::{Basis, Operator, Progress, Result};

const PROBE_COUNT: usize = 800;

/// The reference's support is this many steps below the first biased one.
const REFERENCE_MARGIN: usize = 3;

/// The ratio of successive neighbour counts.
const COUNT_RATIO: f64 = 1.4;

/// A support is too wide once the squared bias of its values exceeds two standard errors, within
/// these fractions of the noise's variance.
const BIAS_FRACTION_RANGE: [f64; 2] = [0.02, 0.3];

/// A squared residual counts at most this much, so that a missed outlier does not decide.
const MAX_SQUARED_RESIDUAL: f64 = 25.0;

/// The error of a component counts in units of its noise, but at least of this fraction of the
/// largest noise.
const MIN_RELATIVE_SCALE: f64 = 0.3;

/// The result of [`select_fit`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SelectedFit {
    /// The order and the support.
    pub choice: FitChoice,
    /// The least prediction error of the values over the noise's variance, which compares families.
    pub value_risk: f64,
}

struct Selector<'a> {
    family: &'a dyn FitFamily,
    probes: Vec<usize>,
    /// The unit of each component's error.
    scales: Array1<f64>,
    /// Over all components, the noise's variance in those units times the correlated count.
    noise_power: f64,
    /// The minimum neighbour count per unknown.
    redundancy: f64,
    counts: Vec<usize>,
    stage: ProgressStage<'a>,
}

impl Selector<'_> {
    fn run_trial(&self, order: usize, step: usize, operator: &Operator) -> Result<Trial> {
        self.stage.advance_by(1)?;
        let choice = FitChoice { order, neighbours: self.counts[step] };
        let mut trial = self.family.run_trial(choice, &self.probes, operator)?;
        trial.results /= &self.scales.view().insert_axis(Axis(1));
        Ok(trial)
    }

    fn find_first_step(&self, order: usize) -> Result<usize> {
        let minimum =
            self.redundancy * Basis::new(self.family.get_dimension(), order)?.get_size() as f64;
        Ok(self
            .counts
            .partition_point(|&count| (count as f64) < 0.9 * minimum)
            .min(self.counts.len() - 1))
    }

    /// Mallows' Cp of each probe's value, per component.
    fn compute_value_risks(&self, order: usize, step: usize) -> Result<Array1<f64>> {
        let trial = self.run_trial(order, step, &Operator::Value)?;
        let compute_risk = |(probe, &index): (usize, &usize)| {
            let leverage = trial.compute_leverage(probe, index).map_or(f64::NAN, |it| it.0);
            let squares = trial.results.index_axis(Axis(0), probe).pow2().sum();
            (squares / self.scales.len() as f64).min(MAX_SQUARED_RESIDUAL)
                + 2.0 * self.noise_power * leverage / self.scales.len() as f64
        };
        Ok(self.probes.iter().enumerate().map(compute_risk).collect())
    }

    /// The first step at which the values of `order` are biased, or else the number of steps; and
    /// their least risk.
    fn find_biased_step(&self, order: usize) -> Result<(usize, f64)> {
        let first = self.find_first_step(order)?;
        let mut best = self.compute_value_risks(order, first)?;
        let mut is_biased = |step: usize| -> Result<bool> {
            let risks = self.compute_value_risks(order, step)?;
            let changes = Array1::from_iter((&risks - &best).into_iter().filter(|x| x.is_finite()));
            let mean = changes.mean().unwrap_or(0.0);
            let standard_error =
                (changes.pow2().mean().unwrap_or(0.0) / changes.len().max(1) as f64).sqrt();
            if mean < 0.0 {
                best = risks;
            }
            Ok(mean > (2.0 * standard_error).clamp(BIAS_FRACTION_RANGE[0], BIAS_FRACTION_RANGE[1]))
        };
        // Strides of three steps, and then the steps within the last stride.
        let (mut step, mut stride, mut end) = (first, 3, self.counts.len());
        while step + 1 < end {
            let next = (step + stride).min(end - 1);
            if is_biased(next)? {
                (end, stride) = (next, 1);
            } else {
                step = next;
            }
        }
        let finite = Array1::from_iter(best.into_iter().filter(|risk| risk.is_finite()));
        Ok((end, finite.mean().unwrap_or(f64::INFINITY)))
    }

    /// The mean of ‖D − D_ref‖² + 2 cov(D, D_ref).
    fn estimate_risk(&self, trial: &Trial, reference: &Trial) -> f64 {
        let [fine, coarse] =
            if trial.level <= reference.level { [trial, reference] } else { [reference, trial] };
        let source_count = (self.family.get_cloud().len() >> coarse.level) + 1;
        let mut scattered = Array2::<f64>::zeros((source_count, trial.results.dim().2));
        let (mut sum, mut count) = (0.0, 0.0);
        for (probe, stencils) in fine.stencils.iter().zip(&coarse.stencils).enumerate() {
            let (Some((fine_sources, fine_weights)), Some((coarse_sources, coarse_weights))) =
                stencils
            else {
                continue;
            };
            for ((output, entry), weight) in coarse_weights.indexed_iter() {
                scattered[[coarse_sources[entry] as usize, output]] += weight;
            }
            let products = fine_weights.indexed_iter().map(|((output, entry), weight)| {
                let source = fine_sources[entry] >> (coarse.level - fine.level);
                weight * scattered[[source as usize, output]]
            });
            sum += 2.0 * self.noise_power * products.sum::<f64>() / f64::from(1u32 << coarse.level);
            coarse_sources.iter().for_each(|&source| scattered.row_mut(source as usize).fill(0.0));
            let [own, other] = [trial, reference].map(|it| it.results.index_axis(Axis(0), probe));
            sum += (&own - &other).pow2().sum();
            count += 1.0;
        }
        if count > 0.0 { sum / count } else { f64::INFINITY }
    }
}

/// The fit of least estimated error for derivatives of this `degree`, in up to three dimensions.
/// `order` restricts it to one order. A cloud of lines that are `aspect_ratio` spacings apart gets
/// supports that span enough of them. `None` if there is no noise, if the samples are too few, or if
/// the best fit interpolates them.
///
/// # Errors
/// If a fit fails or is cancelled.
pub fn select_fit(
    family: &dyn FitFamily,
    noise: &NoiseEstimate,
    aspect_ratio: f64,
    (degree, order): (usize, Option<usize>),
    progress: &Progress,
) -> Result<Option<SelectedFit>> {
    let (limits, deviations) = (family.get_limits(), Array1::from(noise.deviations.clone()));
    crate::error::require_shape("deviations", deviations.shape(), &[family.get_samples().ncols()])?;
    let max_deviation = deviations.fold(0.0, |max, &deviation| deviation.max(max));
    let reference_order = limits.order.max(order.unwrap_or(0));
    let redundancy = aspect_ratio * noise.correlated_count;
    if max_deviation == 0.0
        || family.get_dimension() > 3
        || (limits.neighbours as f64)
            < 2.0
                * aspect_ratio
                * Basis::new(family.get_dimension(), reference_order)?.get_size() as f64
    {
        return Ok(None);
    }
    let counts = (0..).map(|step| (5.0 * COUNT_RATIO.powi(step)).round() as usize);
    let scales = deviations.mapv(|deviation| deviation.max(MIN_RELATIVE_SCALE * max_deviation));
    let selector = Selector {
        family,
        probes: family.select_probes(PROBE_COUNT),
        noise_power: noise.correlated_count * (&deviations / &scales).pow2().sum(),
        scales,
        redundancy,
        counts: counts.take_while(|&count| count <= limits.neighbours).collect(),
        stage: progress.start_stage("selecting order and support", None),
    };
    let last_step = selector.counts.len() - 1;
    let operator =
        [Operator::Value, Operator::Gradient, Operator::Laplacian][degree.min(2)].clone();
    let (biased_step, value_risk) = selector.find_biased_step(reference_order)?;
    let reference_step = biased_step
        .saturating_sub(REFERENCE_MARGIN)
        .max(selector.find_first_step(reference_order)?);
    let reference = selector.run_trial(reference_order, reference_step, &operator)?;
    let (mut best, mut start) = ((f64::INFINITY, None), biased_step.min(last_step));
    let mut worse_order_count = 0;
    for order in order.map_or(2..=limits.order, |order| order..=order).rev() {
        // A lower order prefers a smaller support, so the descent continues where the last one ended.
        let (mut least, first) = ((f64::INFINITY, start), selector.find_first_step(order)?);
        for step in (first..=start.max(first)).rev() {
            let risk =
                selector.estimate_risk(&selector.run_trial(order, step, &operator)?, &reference);
            if risk < least.0 {
                least = (risk, step);
            } else if least.1 >= step + 2 {
                break;
            }
        }
        if least.0 <= best.0 {
            best = (least.0, Some(FitChoice { order, neighbours: selector.counts[least.1] }));
            worse_order_count = 0;
        } else if worse_order_count == 1 {
            break;
        } else {
            worse_order_count += 1;
        }
        start = (least.1 + 1).min(last_step);
    }
    let Some(choice) = best.1 else { return Ok(None) };
    // Without redundancy a fit averages no noise, and at a high order it oscillates near boundaries.
    let is_redundant =
        choice.neighbours > Basis::new(family.get_dimension(), choice.order)?.get_size();
    Ok(is_redundant.then_some(SelectedFit { choice, value_risk }))
}
