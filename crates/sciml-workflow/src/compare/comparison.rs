//! The result of `compare`.

use metrics::Transport;

use super::{MetricName, metric_inputs::MetricInputs};
use crate::Diagnostic;

/// What a metric gives beyond its value.
#[derive(Clone, Debug)]
pub enum ScoreDetail {
    /// Nothing.
    None,
    /// The optimal plan between two clouds, with its certificate.
    Transport(Transport),
    /// The value in each frame of two series; `None` where the reference is empty.
    PerFrame(Vec<Option<f64>>),
}

/// One metric's result.
#[derive(Clone, Debug)]
pub struct MetricScore {
    /// The metric.
    pub metric: MetricName,
    /// Its value; for series, the mean over the frames.
    pub value: f64,
    /// The plan or the values per frame.
    pub detail: ScoreDetail,
}

/// The scores of a prediction against a reference.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// The scores, in the order of the metrics.
    pub scores: Vec<MetricScore>,
    /// Sinkhorn's regularisation, if it was used.
    pub epsilon: Option<f64>,
    /// MMD's bandwidth, if it was used.
    pub bandwidth: Option<f64>,
    /// The time of the metrics, without reading and alignment.
    pub seconds: f64,
    /// What was assumed or could not be done.
    pub diagnostics: Vec<Diagnostic>,
    pub(super) inputs: MetricInputs,
}

impl Comparison {
    /// The value of a metric, if it was computed.
    pub fn get_value(&self, metric: MetricName) -> Option<f64> {
        self.scores.iter().find(|score| score.metric == metric).map(|score| score.value)
    }
}
