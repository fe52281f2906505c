//! The interface to networks, which need libtorch.

use ndarray::{Array1, Array2, Array3, ArrayView1, ArrayView2, ArrayView3};

use super::LearnOptions;
use crate::Result;

/// Trains and loads networks.
pub trait NetworkBackend {
    /// Trains a network on the training samples, and scores it on the test samples.
    ///
    /// # Errors
    /// If the data or the options do not suit a network, or training fails.
    fn train_network(&self, request: &NetworkRequest) -> Result<TrainedNetwork>;

    /// Loads a network from the bytes of its file.
    ///
    /// # Errors
    /// If the file is damaged or of a newer version.
    fn load_network(&self, bytes: &[u8]) -> Result<Box<dyn Network>>;
}

/// A trained network.
pub trait Network: Send + Sync {
    /// The outputs for `inputs` `[S, N, C]` on `points` `[N, d]`. Only a field has `targets`.
    ///
    /// # Errors
    /// If the inputs do not suit the network.
    fn predict(
        &self,
        points: ArrayView2<f64>,
        inputs: ArrayView3<f64>,
        targets: Option<ArrayView2<f64>>,
    ) -> Result<NetworkOutputs>;

    /// The bytes of its file.
    ///
    /// # Errors
    /// If the weights cannot be serialized.
    fn to_bytes(&self) -> Result<Vec<u8>>;
}

/// The data and options of one training.
#[derive(Clone, Debug)]
pub struct NetworkRequest<'a> {
    /// `[N, d]`.
    pub points: ArrayView2<'a, f64>,
    /// The period of each of the `d` axes.
    pub periods: Vec<f64>,
    /// `[S, N, C]`.
    pub inputs: ArrayView3<'a, f64>,
    /// What to learn.
    pub outputs: NetworkTargets<'a>,
    /// The training and test samples.
    pub split: &'a gmls_pde::HoldoutSplit,
    /// The architecture and the settings of the training.
    pub options: &'a LearnOptions,
}

/// The expected output of each sample.
#[derive(Clone, Copy, Debug)]
pub enum NetworkTargets<'a> {
    /// A field.
    Field {
        /// `[S, M, K]`.
        values: ArrayView3<'a, f64>,
        /// `[M, d]`, if they are not the points.
        targets: Option<ArrayView2<'a, f64>>,
    },
    /// Quantities `[S, K]`.
    Quantity(ArrayView2<'a, f64>),
    /// Classes `[S]`.
    Class(ArrayView1<'a, i64>),
}

/// A network's output for each sample.
#[derive(Clone, Debug)]
pub enum NetworkOutputs {
    /// A field `[S, M, K]`.
    Field(Array3<f64>),
    /// Quantities `[S, K]`.
    Quantity(Array2<f64>),
    /// A class.
    Class {
        /// The most probable class, `[S]`.
        labels: Array1<i64>,
        /// The probability of each class by ascending label, `[S, classes]`.
        probabilities: Array2<f64>,
    },
}

/// The outcome of [`NetworkBackend::train_network`].
pub struct TrainedNetwork {
    /// The network.
    pub network: Box<dyn Network>,
    /// The accuracy for classes, and else the relative L2 error, on the test samples.
    pub test_score: f64,
    /// The order of the first layer's polynomials.
    pub order: usize,
    /// The history of the training.
    pub report: NetworkReport,
}

/// The history of a network's training.
#[derive(Clone, Debug, Default)]
pub struct NetworkReport {
    /// Whether the network sees the position.
    pub uses_position: bool,
    /// The training loss of each epoch.
    pub training_losses: Vec<f64>,
    /// The validation loss of each epoch.
    pub validation_losses: Vec<f64>,
    /// The number of epochs in the checkpoint from which it resumed, or 0.
    pub resumed_after: usize,
}
