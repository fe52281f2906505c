//! The options and the result that the strong and the weak form have in common.

use ndarray::Array3;
use sciml_base::Progress;

use crate::{Equation, Map, derivatives::GmlsScheme};

#[derive(Clone, Debug)]
pub(crate) struct RegressionOptions {
    pub map: Map,
    /// `None` selects the order from the data.
    pub order: Option<usize>,
    pub seed: u64,
    pub progress: Progress,
}

/// Fitted equations, with their expected and predicted values on the held-out data.
pub(crate) struct FittedEquations {
    pub equations: Vec<Equation>,
    pub scheme: GmlsScheme,
    pub channel_count: usize,
    pub expected: Array3<f64>,
    pub predicted: Array3<f64>,
}
