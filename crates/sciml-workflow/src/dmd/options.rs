//! The options of `dmd`.

use sciml_base::Progress;
use sciml_data::TimeSelection;
use sciml_dmd::DmdMethod;

/// The options of [`decompose_snapshots`](super::decompose_snapshots).
#[derive(Clone, Debug, Default)]
pub struct DmdOptions {
    /// The arrays or columns to decompose; if empty, `snapshots`, the largest array or all columns.
    pub fields: Vec<String>,
    /// The array or column of times.
    pub times: TimeSelection,
    /// The axis of the array that is time; if unset, the one as long as the times, or 0.
    pub time_axis: Option<usize>,
    /// The time between snapshots; if unset, from the times, or 1.
    pub dt: Option<f64>,
    /// The number of modes; if unset, those above the noise.
    pub rank: Option<usize>,
    /// How the eigenvalues are computed.
    pub method: DmdMethod,
    /// The number of successive snapshots in one state; if unset, as needed.
    pub delays: Option<usize>,
    /// Fits every valid value. Only [`DmdMethod::Auto`] replaces outliers otherwise.
    pub keep_outliers: bool,
    /// The seed of the subspace iteration on large data.
    pub seed: u64,
    /// Receives the progress, and can cancel.
    pub progress: Progress,
}
