//! Selection and evaluation of the metrics.

use std::{sync::Arc, time::Instant};

use metrics::{Cost, Kernel, Metric, Sinkhorn, Sliced};
use sciml_data::{AlignmentOptions, FrameSeries, Mismatch, PeriodicBox, align_series};

use super::{
    CompareOptions, Comparison, MetricName, MetricScore, ScoreDetail, metric_inputs::MetricInputs,
};
use crate::{Diagnostic, Error, Result};

/// Aligns a prediction with a reference by [`align_series`], and scores it.
///
/// # Errors
/// If the series cannot be aligned, or a requested metric does not apply. A default metric that
/// does not apply is omitted with a diagnostic, unless none applies.
pub fn compare_series(
    prediction: &FrameSeries,
    reference: &FrameSeries,
    options: &CompareOptions,
) -> Result<Comparison> {
    let periodic_box = PeriodicBox::new(&options.periodic).map_err(|invalid| Error::Parameter {
        option: "a period of --periodic",
        value: invalid.period.to_string(),
        expected: "a length, or 0 for an open axis",
    })?;
    let alignment = AlignmentOptions {
        periodic_box: (!options.periodic.is_empty()).then_some(periodic_box),
        frame_pairing: options.pair_frames,
        allow_missing: options.allow_missing,
    };
    let aligned = align_series(prediction, reference, &alignment)?;
    let mut diagnostics = Vec::from_iter(aligned.notes.iter().cloned().map(Diagnostic::Reader));
    diagnostics.extend(aligned.adjustments.iter().cloned().map(Diagnostic::Alignment));
    let has_equal_counts = !matches!(aligned.pairing_mismatch, Some(Mismatch::PointCounts { .. }));
    let names = match &options.metrics[..] {
        [] => Vec::from_iter(
            MetricName::DEFAULTS.into_iter().filter(|it| has_equal_counts || !it.is_paired()),
        ),
        requested => requested.to_vec(),
    };

    // A GPU that was requested and is missing must not pass for one inapplicable metric.
    options.device.select_gpu()?;
    let start = Instant::now();
    let inputs = MetricInputs::new(aligned, options.progress.clone())?;
    let mut scorer =
        Scorer { inputs: &inputs, options, median_distance: None, epsilon: None, bandwidth: None };
    let (mut scores, mut first_error) = (Vec::<MetricScore>::new(), None);
    for name in names {
        if scores.iter().any(|score| score.metric == name) {
            continue;
        }
        match scorer.compute_score(name) {
            Ok(score) => scores.push(score),
            Err(error) if scorer.is_optional(name, &error) => {
                let (metric, cause) = (name.as_str(), error.to_string());
                diagnostics.push(Diagnostic::OmittedMetric { metric, cause });
                first_error.get_or_insert(error.with_context(metric));
            }
            Err(error) => return Err(error.with_context(name.as_str())),
        }
    }
    if let Some(error) = first_error.filter(|_| scores.is_empty()) {
        return Err(error);
    }
    let (Scorer { epsilon, bandwidth, .. }, seconds) = (scorer, start.elapsed().as_secs_f64());
    Ok(Comparison { scores, epsilon, bandwidth, seconds, diagnostics, inputs })
}

struct Scorer<'a> {
    inputs: &'a MetricInputs,
    options: &'a CompareOptions,
    median_distance: Option<f64>,
    epsilon: Option<f64>,
    bandwidth: Option<f64>,
}

impl Scorer<'_> {
    /// Whether a failure of this metric leaves the others: the user chose neither it nor its scale.
    fn is_optional(&self, name: MetricName, error: &Error) -> bool {
        let has_scale = match name {
            MetricName::Sinkhorn => self.options.epsilon.is_some(),
            MetricName::Mmd => self.options.bandwidth.is_some(),
            _ => false,
        };
        let is_cancelled = matches!(error, Error::Metric(metrics::Error::Cancelled));
        self.options.metrics.is_empty() && !has_scale && !is_cancelled
    }

    fn compute_score(&mut self, name: MetricName) -> Result<MetricScore> {
        if let Some(mismatch) =
            self.inputs.aligned.pairing_mismatch.as_ref().filter(|_| name.is_paired())
        {
            return Err(mismatch.clone().into());
        }
        let metric = self.configure_metric(name)?;
        if let Some(frames) = self.inputs.score_triclinic_frames(metric)? {
            let value =
                frames.iter().flatten().sum::<f64>() / frames.iter().flatten().count() as f64;
            let detail = if self.inputs.aligned.is_series {
                ScoreDetail::PerFrame(frames)
            } else {
                ScoreDetail::None
            };
            return Ok(MetricScore { metric: name, value, detail });
        }
        let [mut a, b] = self.inputs.to_trajectories(!name.is_paired());
        if let Some(gpu) = self.select_gpu(metric)? {
            a = a.with_backend(Arc::new(gpu));
        }
        let (value, detail) = if self.inputs.aligned.is_series {
            let scores = metrics::score_frames(a, b, metric)?;
            (scores.mean, ScoreDetail::PerFrame(scores.per_frame))
        } else if let (Metric::Wasserstein(cost), [a, b]) = (metric, self.inputs.to_clouds(0)) {
            let transport = metrics::optimal_transport(a, b, cost)?;
            (transport.distance, ScoreDetail::Transport(transport))
        } else {
            let [a, b] = [&a, &b].map(|side| side.get_frame(0).expect("a cloud is one frame"));
            (metrics::compute_score(a, b, metric)?, ScoreDetail::None)
        };
        Ok(MetricScore { metric: name, value, detail })
    }

    /// The requested GPU, if `metric` is a reduction over all pairs.
    fn select_gpu(&self, metric: Metric) -> Result<Option<gmls_gpu::Gpu>> {
        let dimension = self.inputs.aligned.sides[0].coordinates.dim().2;
        let is_pairwise = matches!(
            metric,
            Metric::Mmd(_)
                | Metric::Sinkhorn(_)
                | Metric::Chamfer(_)
                | Metric::HausdorffPercentile(_)
        );
        match is_pairwise && dimension <= gmls_gpu::MAX_PAIRWISE_DIMENSION {
            true => self.options.device.select_gpu(),
            false => Ok(None),
        }
    }

    fn get_median_distance(&mut self) -> Result<f64> {
        let [a, b] = self.inputs.to_trajectories(true);
        let distance = self.median_distance.map_or_else(|| a.compute_median_bandwidth(&b), Ok)?;
        Ok(*self.median_distance.insert(distance))
    }

    fn configure_metric(&mut self, name: MetricName) -> Result<Metric> {
        let CompareOptions { epsilon, bandwidth, seed, .. } = *self.options;
        Ok(match name {
            MetricName::Mse => Metric::Mse,
            MetricName::Supremum => Metric::Supremum,
            MetricName::RelativeL2 => Metric::RelativeL2,
            MetricName::W1 => Metric::W1,
            MetricName::W2 => Metric::W2,
            MetricName::Sinkhorn => {
                let default = || self.get_median_distance().map(metrics::derive_epsilon);
                let epsilon = epsilon.map_or_else(default, Ok)?;
                Metric::Sinkhorn(Sinkhorn::new(*self.epsilon.insert(epsilon)))
            }
            MetricName::Mmd => {
                let bandwidth = bandwidth.map_or_else(|| self.get_median_distance(), Ok)?;
                Metric::Mmd(Kernel::Gaussian(*self.bandwidth.insert(bandwidth)))
            }
            MetricName::Energy => Metric::Mmd(Kernel::Energy),
            MetricName::Hausdorff => Metric::Hausdorff,
            MetricName::Hausdorff95 => Metric::HausdorffPercentile(95.0),
            MetricName::Chamfer => Metric::Chamfer(Cost::Euclidean),
            MetricName::Sliced => Metric::Sliced(Sliced { seed, ..Sliced::default() }),
        })
    }
}
