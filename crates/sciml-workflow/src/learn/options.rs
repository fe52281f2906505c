//! The options of `learn`.

use std::path::PathBuf;

use sciml_base::Progress;

use super::ArrayNames;

/// The map from GMLS coefficients to the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum MapKind {
    /// A sum of derivatives.
    Linear,
    /// A sum of derivatives and their products.
    Quadratic,
    /// Those, and products of three.
    Cubic,
    /// One GMLS layer with an MLP.
    Mlp,
    /// Stacked GMLS layers and pooling.
    Deep,
}

impl MapKind {
    /// Whether it needs a [`NetworkBackend`](super::NetworkBackend).
    pub fn is_network(self) -> bool {
        matches!(self, Self::Mlp | Self::Deep)
    }
}

/// The options of [`learn_model`](super::learn_model).
#[derive(Clone, Debug, Default)]
pub struct LearnOptions {
    /// The arrays, if they do not have the default names.
    pub names: ArrayNames,
    /// If unset, cubic for snapshots of up to three fields, and else quadratic.
    pub map: Option<MapKind>,
    /// The degree of the local polynomials; if unset, selected from the data.
    pub order: Option<usize>,
    /// The period of each axis, 0 if it is open. If empty, the file's box is used.
    pub periodic: Vec<f64>,
    /// The seed of the held-out fifth, and of a network's weights and batches.
    pub seed: u64,
    /// The maximum number of a network's epochs; if unset, selected from the data.
    pub epochs: Option<usize>,
    /// The file in which a network's training keeps its state.
    pub checkpoint: Option<PathBuf>,
    /// Continues from the checkpoint.
    pub resume: bool,
    /// Keeps a network's predictions of the held-out samples, which the plot shows.
    pub keep_predictions: bool,
    /// Receives the progress, and can cancel.
    pub progress: Progress,
}
