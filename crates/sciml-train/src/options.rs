//! The options of a training run.

use std::{f64::consts::PI, path::PathBuf, time::Duration};

use sciml_base::Progress;
use serde::Serialize;

use crate::{Result, require_parameter};

/// The fraction of the steps over which the learning rate rises, while Adam's moment estimates are
/// inaccurate.
const WARM_UP_FRACTION: f64 = 0.03;

/// How the learning rate changes over a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub enum Schedule {
    /// Rises over the first 3% of the steps, then falls to zero along half a cosine.
    #[default]
    Cosine,
    /// Stays constant.
    Constant,
    /// Decays geometrically, to this fraction of its initial value.
    Exponential(f64),
}

impl Schedule {
    /// The factor on the learning rate at `step`, counted from 0, in a run of `step_count` steps.
    pub fn compute_factor(self, step: usize, step_count: usize) -> f64 {
        let completed_fraction = step as f64 / step_count as f64;
        match self {
            Self::Cosine => {
                let warm_up_factor = (step + 1) as f64 / (WARM_UP_FRACTION * step_count as f64);
                warm_up_factor.min(1.0) * (1.0 + (PI * completed_fraction).cos()) / 2.0
            }
            Self::Constant => 1.0,
            Self::Exponential(final_factor) => final_factor.powf(completed_fraction),
        }
    }
}

/// A run of Adam over shuffled mini-batches; see [`fit`](Self::fit).
///
/// The fields that affect the result are stored in a checkpoint, and must match on resuming.
#[derive(Clone, Debug, Serialize)]
pub struct Training {
    /// The maximum number of passes over the samples; 100 by default.
    pub epochs: usize,
    /// The maximum number of samples in a step; 32 by default. The batches of an epoch differ in
    /// size by at most 1.
    pub batch_size: usize,
    /// The peak learning rate; 0.003 by default.
    pub learning_rate: f64,
    /// The learning rate schedule.
    pub schedule: Schedule,
    /// Decoupled weight decay of the matrices; 0 by default.
    pub weight_decay: f64,
    /// The gradient is clipped to this norm; 1 by default.
    pub clip_norm: Option<f64>,
    /// Stops after this many epochs without a better validation score; never by default.
    #[serde(rename = "patience")]
    pub early_stopping_epochs: Option<usize>,
    /// Trains for this wall-clock time: each epoch gets an equal part, in which it cycles through
    /// the samples. The result then depends on the machine. `None` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Duration>,
    /// Seeds the sample order and libtorch's generator.
    pub seed: u64,
    /// An identifier of the data and model, such as a hash, which prevents resuming another run.
    pub fingerprint: String,
    /// The file to which the state is saved after complete epochs.
    #[serde(skip)]
    pub checkpoint: Option<PathBuf>,
    /// The minimum time between checkpoints, one second by default. The first and last epochs are
    /// always saved.
    #[serde(skip)]
    pub checkpoint_interval: Duration,
    /// Resumes from the checkpoint, if that file exists.
    #[serde(skip)]
    pub resume: bool,
    /// Receives an update after each step, and can cancel the run. The stage is `training steps`,
    /// or `training microseconds` if `duration` is set. Early stopping ends it below its total.
    #[serde(skip)]
    pub progress: Progress,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            epochs: 100,
            batch_size: 32,
            learning_rate: 3e-3,
            schedule: Schedule::default(),
            weight_decay: 0.0,
            clip_norm: Some(1.0),
            early_stopping_epochs: None,
            duration: None,
            seed: 0,
            fingerprint: String::new(),
            checkpoint: None,
            checkpoint_interval: Duration::from_secs(1),
            resume: false,
            progress: Progress::default(),
        }
    }
}

impl Training {
    pub(crate) fn validate_options(&self, sample_count: usize) -> Result<()> {
        let counts = [
            ("the number of samples", sample_count),
            ("the number of epochs", self.epochs),
            ("the batch size", self.batch_size),
            ("the number of early stopping epochs", self.early_stopping_epochs.unwrap_or(1)),
        ];
        for (name, count) in counts {
            require_parameter(count > 0, name, count, "at least 1")?;
        }
        let final_factor = if let Schedule::Exponential(final_factor) = self.schedule {
            final_factor
        } else {
            1.0
        };
        let magnitudes = [
            ("the learning rate", self.learning_rate),
            ("the clipping norm", self.clip_norm.unwrap_or(1.0)),
            ("the schedule's final factor", final_factor),
        ];
        for (name, magnitude) in magnitudes {
            require_parameter(
                magnitude > 0.0 && magnitude.is_finite(),
                name,
                magnitude,
                "positive and finite",
            )?;
        }
        let decay = self.weight_decay;
        require_parameter(
            decay >= 0.0 && decay.is_finite(),
            "the weight decay",
            decay,
            "0 or more",
        )?;
        let is_checkpoint_missing = self.resume && self.checkpoint.is_none();
        require_parameter(
            !is_checkpoint_missing,
            "the checkpoint",
            "not set",
            "a path, to resume from it",
        )
    }
}
