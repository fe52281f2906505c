//! What the channels of a snapshot stand for.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

/// One field's successive channels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChannelGroup {
    /// The field's name.
    pub name: String,
    /// Its shape at one time.
    pub shape: Vec<usize>,
}

/// The fields that a snapshot concatenates, and their points.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SnapshotLayout {
    /// Their sizes add up to the number of channels.
    pub fields: Vec<ChannelGroup>,
    /// [N, d], if they are known.
    pub points: Option<Array2<f64>>,
}

impl SnapshotLayout {
    /// Whether the fields have `channel_count` channels in all.
    pub(crate) fn has_channel_count(&self, channel_count: usize) -> bool {
        let sizes = self
            .fields
            .iter()
            .map(|field| field.shape.iter().map(|&length| length as f64).product::<f64>());
        sizes.sum::<f64>() == channel_count as f64
    }
}
