//! The options for learning a model.

use std::path::PathBuf;

use sciml_train::{DeviceChoice, Progress};

/// The network architecture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Architecture {
    /// One GMLS layer with an MLP: a local operator, or a function of the mean of one.
    #[default]
    Mlp,
    /// GMLS layers on successively coarser clouds, for long-range operators and for shapes.
    Deep,
}

/// The options for learning a [`Model`](crate::Model). Those left unset are selected from the
/// training samples.
#[derive(Clone, Debug, Default)]
pub struct Learning {
    /// The network architecture.
    pub map: Architecture,
    /// The period of each axis, 0 for an open axis; empty if all axes are open.
    pub periods: Vec<f64>,
    /// The order of the first layer's polynomials.
    pub order: Option<usize>,
    /// Whether the position is among the features.
    pub position: Option<bool>,
    /// The maximum number of passes over the training samples.
    pub epochs: Option<usize>,
    /// Seeds the initial weights, the batches and the validation split.
    pub seed: u64,
    /// The device on which the network is trained.
    pub device: DeviceChoice,
    /// The file to which the training state is saved. It is kept when training ends.
    pub checkpoint: Option<PathBuf>,
    /// Resumes from the checkpoint, if that file exists. The result is that of an uninterrupted
    /// run.
    pub resume: bool,
    /// Receives the stages `feature selection trials` and `training steps`, and can cancel them.
    pub progress: Progress,
}
