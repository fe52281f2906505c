//! The parameters of a fit.

use sciml_base::Progress;
use serde::{Deserialize, Serialize};

use crate::{
    Result,
    error::{require_parameter, require_shape},
    time_grid::Times,
};

/// The algorithm that estimates the eigenvalues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DmdMethod {
    /// Exact, but Hankel where one snapshot does not determine the next, and optimised where the
    /// data is exponentials plus white noise or the times are uneven.
    #[default]
    Auto,
    /// The least-squares map from each snapshot to the next.
    Exact,
    /// The geometric mean of the forward and backward maps, which cancels the bias from noise.
    ForwardBackward,
    /// Exact, on a random sketch from at most three passes over the data.
    Randomised,
    /// Exact, on a delay embedding of the snapshots.
    Hankel,
    /// The least-squares fit of exponentials to all snapshots, at any times.
    Optimised,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub method: DmdMethod,
    pub rank: Option<usize>,
    pub delay_count: Option<usize>,
    pub times: Times,
    pub precision: f64,
    pub seed: u64,
    pub progress: Progress,
}

impl Options {
    /// Checks all but the times, for snapshots of this shape.
    pub fn validate_for_shape(&self, (time_count, channel_count): (usize, usize)) -> Result<()> {
        require_shape(
            time_count >= 2 && channel_count >= 1,
            "snapshots",
            &[time_count, channel_count],
            "[T, N], with at least two times and one channel",
        )?;
        require_parameter(self.rank != Some(0), "the rank", 0, "at least 1, or left unset")?;
        let delay_count = self.delay_count.unwrap_or(1);
        require_parameter(
            (1..time_count).contains(&delay_count),
            "the number of delays",
            delay_count,
            format_args!("from 1 to {}, below the number of snapshots", time_count - 1),
        )?;
        let is_valid = (0.0..1.0).contains(&self.precision);
        require_parameter(is_valid, "the precision", self.precision, "in [0, 1)")
    }
}
