//! The times of the snapshots.

use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    error::{require_parameter, require_shape},
};

/// Times within this fraction of a step of a uniform grid are uniform times rounded in a text file.
const UNIFORM_TOLERANCE: f64 = 2e-3;

/// The affine map from the user's times to mean steps since the first snapshot.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct TimeGrid {
    pub start: f64,
    pub step: f64,
}

impl TimeGrid {
    pub fn convert_to_steps(self, times: &[f64]) -> Vec<f64> {
        times.iter().map(|time| (time - self.start) / self.step).collect()
    }

    fn check_parameters(self) -> Result<()> {
        let Self { start, step } = self;
        let is_valid = step.is_normal() && step > 0.0;
        require_parameter(is_valid, "the time step", step, "positive and finite")?;
        require_parameter(start.is_finite(), "the first time", start, "finite")
    }
}

/// The times as the user gave them.
#[derive(Clone, Debug)]
pub(crate) enum Times {
    Uniform(TimeGrid),
    Explicit(Vec<f64>),
}

impl Default for Times {
    fn default() -> Self {
        Self::Uniform(TimeGrid { start: 0.0, step: 1.0 })
    }
}

pub(crate) struct ResolvedTimes {
    pub grid: TimeGrid,
    /// The time of each snapshot, in steps of the grid.
    pub steps: Vec<f64>,
    /// If the times are uneven, the error for methods that require uniform ones.
    pub uneven_error: Option<Error>,
}

impl Times {
    /// Validates the times of `count` snapshots and converts them to steps.
    pub fn resolve_steps(&self, count: usize) -> Result<ResolvedTimes> {
        let indices = (0..count).map(|index| index as f64).collect();
        let times = match *self {
            Self::Uniform(grid) => {
                grid.check_parameters()?;
                return Ok(ResolvedTimes { grid, steps: indices, uneven_error: None });
            }
            Self::Explicit(ref times) => times,
        };
        let expected = format_args!("[{count}], one for each snapshot");
        require_shape(times.len() == count, "times", &[times.len()], expected)?;
        require_parameter(count >= 2, "the number of times", count, "at least 2")?;
        let is_out_of_order =
            |&row: &usize| !times[row].is_finite() || row > 0 && times[row] <= times[row - 1];
        if let Some(row) = (0..count).find(is_out_of_order) {
            return Err(Error::TimeOrder { row, time: times[row] });
        }
        let (start, step) = (times[0], (times[count - 1] - times[0]) / (count - 1) as f64);
        let grid = TimeGrid { start, step };
        grid.check_parameters()?;
        let steps = grid.convert_to_steps(times);
        let uneven_error = (0..count)
            .find(|&row| (steps[row] - row as f64).abs() > UNIFORM_TOLERANCE)
            .map(|row| Error::UnevenTimes {
                row,
                time: times[row],
                expected: start + row as f64 * step,
            });
        let steps = if uneven_error.is_some() { steps } else { indices };
        Ok(ResolvedTimes { grid, steps, uneven_error })
    }
}
