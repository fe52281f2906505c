//! The options of `compare`.

use sciml_base::Progress;
use sciml_data::FramePairing;

use crate::ComputeDevice;

/// A metric, as `docs/command.md` defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum), value(rename_all = "snake_case"))]
#[allow(missing_docs, reason = "documentation would turn the command's list into a table")]
pub enum MetricName {
    Mse,
    Supremum,
    W1,
    W2,
    Sinkhorn,
    Mmd,
    Hausdorff,
    Hausdorff95,
    Chamfer,
    Energy,
    Sliced,
    #[cfg_attr(feature = "clap", value(alias = "relative-l2"))]
    RelativeL2,
}

impl MetricName {
    /// The metrics that are computed if none is requested, as far as they apply.
    pub const DEFAULTS: [Self; 7] =
        [Self::Mse, Self::Supremum, Self::W1, Self::W2, Self::Sinkhorn, Self::Mmd, Self::Hausdorff];

    /// Its name in the command and its JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Mse => "mse",
            Self::Supremum => "supremum",
            Self::W1 => "w1",
            Self::W2 => "w2",
            Self::Sinkhorn => "sinkhorn",
            Self::Mmd => "mmd",
            Self::Hausdorff => "hausdorff",
            Self::Hausdorff95 => "hausdorff95",
            Self::Chamfer => "chamfer",
            Self::Energy => "energy",
            Self::Sliced => "sliced",
            Self::RelativeL2 => "relative_l2",
        }
    }

    /// Whether it compares each point with its counterpart.
    pub fn is_paired(self) -> bool {
        matches!(self, Self::Mse | Self::Supremum | Self::RelativeL2)
    }
}

/// The options of [`compare_series`](super::compare_series).
#[derive(Clone, Debug, Default)]
pub struct CompareOptions {
    /// The metrics; if empty, those of [`MetricName::DEFAULTS`] that apply.
    pub metrics: Vec<MetricName>,
    /// Sinkhorn's regularisation, a squared length; if unset, (median distance / 10)².
    pub epsilon: Option<f64>,
    /// The width of MMD's Gaussian kernel; if unset, the median distance.
    pub bandwidth: Option<f64>,
    /// The period of each axis, 0 if it is open. If empty, the files' box is used.
    pub periodic: Vec<f64>,
    /// How the frames are paired where their times differ.
    pub pair_frames: Option<FramePairing>,
    /// Scores only the positions that both series have.
    pub allow_missing: bool,
    /// The seed of the directions of the sliced distance.
    pub seed: u64,
    /// Where MMD, the energy distance, Sinkhorn, Chamfer and `hausdorff95` are computed.
    pub device: ComputeDevice,
    /// Receives the progress, and can cancel.
    pub progress: Progress,
}
