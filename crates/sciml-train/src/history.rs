//! The record of a training run.

use serde::{Deserialize, Serialize};

/// The losses and validation scores of a training run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// The mean loss of each epoch.
    pub loss: Vec<f64>,
    /// The validation score after each epoch; empty without validation.
    pub validation: Vec<f64>,
    /// The epoch, from 0, with the lowest validation score. Training ends with its weights.
    pub best_epoch: Option<usize>,
    /// The number of optimiser steps.
    #[serde(default)]
    pub steps: usize,
    /// The number of epochs that were restored from a checkpoint.
    #[serde(skip)]
    pub resumed_after: usize,
}

impl History {
    /// The number of completed epochs.
    pub fn get_epoch_count(&self) -> usize {
        self.loss.len()
    }

    /// The lowest validation score.
    pub fn get_best_validation(&self) -> Option<f64> {
        self.validation.iter().copied().reduce(f64::min)
    }
}
