//! Everything about a model except its tensors. It is stored in the file's metadata.

use serde::{Deserialize, Serialize};

use super::{OutputKind, Scaling, feature_options::FeatureOptions, hierarchy::LevelOptions};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Description {
    #[serde(rename = "task")]
    pub output_kind: OutputKind,
    pub periods: Vec<f64>,
    #[serde(rename = "channels")]
    pub channel_count: usize,
    #[serde(rename = "stem")]
    pub feature_options: FeatureOptions,
    #[serde(rename = "features")]
    pub feature_scaling: Scaling,
    /// Empty for a classifier.
    #[serde(rename = "outputs")]
    pub output_scaling: Scaling,
    /// In ascending order; empty except for a classifier.
    pub labels: Vec<i64>,
    /// Empty for a single-layer model.
    pub levels: Vec<LevelOptions>,
    /// Whether the training outputs were on other points than the inputs.
    #[serde(rename = "own_targets")]
    pub has_separate_targets: bool,
}

impl Description {
    pub fn get_output_width(&self) -> usize {
        match self.output_kind {
            OutputKind::Class => self.labels.len(),
            _ => self.output_scaling.len(),
        }
    }
}
