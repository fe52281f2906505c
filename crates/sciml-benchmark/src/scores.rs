//! The tasks and metrics, and the record of a scoring job.

use std::{collections::BTreeMap, ops::Range};

use sciml_data::liquid::RunSplit;
use serde::{Deserialize, Serialize};

pub const METRICS: [&str; 7] =
    ["mse", "row_wise_mse", "uniform_mse", "supremum", "w1", "mmd", "hausdorff"];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ForecastTask {
    OneStep,
    Rollout,
    Inverse,
}

impl ForecastTask {
    pub const ALL: [Self; 3] = [Self::OneStep, Self::Rollout, Self::Inverse];

    pub fn get_name(self) -> &'static str {
        ["one-step", "rollout", "inverse"][self as usize]
    }

    /// The frames to predict. The inverse task sees those after `start`.
    pub fn get_target_frames(self, start: usize, steps: usize) -> Range<usize> {
        if self == Self::Inverse { start..start + 1 } else { start + 1..start + 1 + steps }
    }
}

/// The metrics of one run, or of one start if its split has no other run.
#[derive(Serialize, Deserialize)]
pub struct MetricSample {
    pub task: ForecastTask,
    pub split: RunSplit,
    /// Empty if the forecast diverged.
    pub values: BTreeMap<String, f64>,
}

/// A rollout from a run's first frames to its last.
#[derive(Serialize, Deserialize)]
pub struct WholeRunScore {
    pub steps: usize,
    pub fraction_outside: Option<f64>,
    /// In the last frame; `None` if it diverged.
    pub w1: Option<f64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Scores {
    pub samples: Vec<MetricSample>,
    pub seconds_per_step: Option<f64>,
    /// The MSE in each step of the rollouts on the ranking split. Empty if one diverged.
    pub mse_by_step: Vec<f64>,
    /// One-step errors on the ranking split: a sample of the particles' squared errors, each
    /// frame's MSE, and each frame's supremum.
    pub error_distributions: [Vec<f64>; 3],
    pub whole_runs: Vec<WholeRunScore>,
    /// The name and weight of each member of an ensemble.
    pub ensemble_weights: Vec<(String, f64)>,
}
