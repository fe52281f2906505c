//! The result of `learn`.

use std::path::Path;

use ndarray::Array3;
use sciml_base::model_container::is_container;

use super::{Domain, Network, NetworkBackend, NetworkReport};
use crate::{Diagnostic, Error, Result, output::write_bytes};

/// A model of `learn`, which [`predict_outputs`](crate::predict::predict_outputs) applies.
pub enum LearnedModel {
    /// A readable equation.
    Equation(gmls_pde::Model),
    /// A network.
    Network(Box<dyn Network>),
}

impl LearnedModel {
    /// Whether the bytes of a model's file hold a network, and so need a [`NetworkBackend`].
    pub fn is_network_file(bytes: &[u8]) -> bool {
        is_container(bytes)
    }

    /// Loads a model from the bytes of its file.
    ///
    /// # Errors
    /// If the file is damaged or of a newer version, or holds a network and there is no `backend`.
    pub fn from_bytes(bytes: &[u8], backend: Option<&dyn NetworkBackend>) -> Result<Self> {
        Ok(match Self::is_network_file(bytes) {
            true => Self::Network(backend.ok_or(Error::NoNetworkBackend)?.load_network(bytes)?),
            false => Self::Equation(gmls_pde::Model::from_json(bytes)?),
        })
    }

    /// Reads a model's file.
    ///
    /// # Errors
    /// As [`from_bytes`](Self::from_bytes), and if the file cannot be read.
    pub fn load(path: impl AsRef<Path>, backend: Option<&dyn NetworkBackend>) -> Result<Self> {
        let path = path.as_ref();
        let attach_path = |cause: std::io::Error| sciml_data::Error::Read {
            path: path.into(),
            cause: cause.into(),
        };
        Self::from_bytes(&std::fs::read(path).map_err(attach_path)?, backend)
    }

    /// Writes the model atomically: an equation as JSON, a network as safetensors.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        match self {
            Self::Equation(equation) => Ok(equation.save(path.as_ref())?),
            Self::Network(network) => write_bytes(path.as_ref(), &network.to_bytes()?),
        }
    }
}

/// A model's score on the held-out fifth of the data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HeldOutScore {
    /// The relative L2 error of fields or quantities.
    RelativeL2(f64),
    /// The fraction of correct classes.
    Accuracy(f64),
}

/// The held-out data beside the model's predictions.
pub(super) enum HeldOutPredictions {
    /// `[sample, target, output]`, with the name of the first output.
    Values { expected: Array3<f64>, predicted: Array3<f64>, label: String },
    /// The expected and the predicted class of each sample.
    Classes(Vec<(i64, i64)>),
}

/// A model, with its score on data that it was not fitted to.
pub struct LearnReport {
    /// The model.
    pub model: LearnedModel,
    /// Its held-out score.
    pub score: HeldOutScore,
    /// The degree of the local polynomials.
    pub order: usize,
    /// For an equation, whether it is short and fits well.
    pub is_sparse_law: Option<bool>,
    /// For a network, the history of its training.
    pub network: Option<NetworkReport>,
    /// What was assumed or could not be done.
    pub diagnostics: Vec<Diagnostic>,
    pub(super) domain: Domain,
    pub(super) held_out: Option<HeldOutPredictions>,
}
