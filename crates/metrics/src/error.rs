//! The error type, whose variants carry the offending values.

use std::fmt;

/// The result of every fallible function of this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Which of the two arguments an error is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CloudSide {
    /// The first set: the rows of a cost matrix.
    First,
    /// The second set: the columns of a cost matrix.
    Second,
}

impl fmt::Display for CloudSide {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::First => "first",
            Self::Second => "second",
        })
    }
}

/// Why a distance could not be computed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A [`PairwiseBackend`](crate::PairwiseBackend) failed, with this message.
    #[error("{0}")]
    Backend(String),
    /// A set has no unmasked point of positive weight.
    #[error("the {side} set is empty; give at least one unmasked point of positive weight")]
    Empty {
        /// The empty set.
        side: CloudSide,
    },
    /// The dimensions of the sets differ, or are zero.
    #[error(
        "the first set has {first} coordinates per point and the second {second}; \
         give both as [points, coordinates] with the same, positive number of coordinates"
    )]
    Dimension {
        /// Coordinates per point of the first set.
        first: usize,
        /// Coordinates per point of the second set.
        second: usize,
    },
    /// A paired comparison has unequal counts.
    #[error(
        "the first set has {first} {name} and the second {second}; \
         this comparison pairs them one to one, so give equally many"
    )]
    Unpaired {
        /// `"points"` or `"frames"`.
        name: &'static str,
        /// The count in the first set.
        first: usize,
        /// The count in the second set.
        second: usize,
    },
    /// The shape of the weights or the mask does not match the points.
    #[error("the {side} set needs {name} of shape {required:?}, but was given shape {found:?}")]
    Shape {
        /// The set concerned.
        side: CloudSide,
        /// `"weights"` or `"a mask"`.
        name: &'static str,
        /// The shape given.
        found: Vec<usize>,
        /// The required shape.
        required: Vec<usize>,
    },
    /// A coordinate is NaN or infinite.
    #[error("row {row} of the {side} set has the coordinate {value}; remove or mask that row")]
    Coordinate {
        /// The set concerned.
        side: CloudSide,
        /// The row, from zero.
        row: usize,
        /// The offending coordinate.
        value: f64,
    },
    /// A weight is negative, NaN or infinite.
    #[error("row {row} of the {side} set has the weight {value}; weights must be finite and ≥ 0")]
    Weight {
        /// The set concerned.
        side: CloudSide,
        /// The row, from zero.
        row: usize,
        /// The offending weight.
        value: f64,
    },
    /// An entry of a cost matrix is NaN, infinite or large enough to overflow a sum.
    #[error(
        "cost [{row}, {column}] is {value:e}; costs must lie within ±1e290, \
         so forbid a pair with a large finite cost such as 1e30"
    )]
    CostEntry {
        /// The row, from zero.
        row: usize,
        /// The column, from zero.
        column: usize,
        /// The offending cost.
        value: f64,
    },
    /// The periods are invalid, or their count differs from the dimension.
    #[error(
        "the periods {periods:?} do not describe a box in {dimension}D; \
         give one finite length per axis, or 0 for an open axis"
    )]
    Periods {
        /// The periods given.
        periods: Vec<f64>,
        /// The number of axes.
        dimension: usize,
    },
    /// The sets lie in different periodic boxes.
    #[error("the first set has the periods {first:?} and the second {second:?}; give one box")]
    DifferentBoxes {
        /// The periods of the first set.
        first: Vec<f64>,
        /// The periods of the second set.
        second: Vec<f64>,
    },
    /// The metric is undefined in a periodic box.
    #[error("sliced Wasserstein is undefined in a periodic box; use exact transport or Sinkhorn")]
    PeriodicSlices,
    /// A setting is out of its range.
    #[error("{name} is {value}, but must be {required}")]
    Parameter {
        /// The setting.
        name: &'static str,
        /// The value given.
        value: f64,
        /// The range allowed.
        required: &'static str,
    },
    /// A set has more points than the 32-bit indices allow.
    #[error("the {side} set has {found} points, but the limit is {limit}; split or subsample it")]
    TooManyPoints {
        /// The set concerned.
        side: CloudSide,
        /// The count given.
        found: usize,
        /// The largest count allowed.
        limit: usize,
    },
    /// The costs for this exponent overflow or underflow `f64`.
    #[error("distances to the power {exponent} overflow or underflow f64; use a smaller exponent")]
    CostRange {
        /// The exponent p.
        exponent: f64,
    },
    /// A relative error was requested against a reference of zero norm.
    #[error("the reference (second) set is zero everywhere; use the MSE, not a relative error")]
    ZeroReference,
    /// Sinkhorn's iteration did not meet its tolerance.
    #[error(
        "Sinkhorn with ε = {epsilon:e} still has a marginal error of {marginal_error:.1e} after \
         {iterations} iterations, above the tolerance {tolerance:e}; increase ε, the tolerance or \
         the iteration limit, or use exact transport"
    )]
    NotConverged {
        /// The requested regularisation.
        epsilon: f64,
        /// The number of iterations performed.
        iterations: usize,
        /// The L1 error of the marginals that was reached.
        marginal_error: f64,
        /// The requested tolerance.
        tolerance: f64,
    },
    /// ε is below the rounding error of the costs.
    #[error(
        "ε = {epsilon:e} is below the rounding error of the costs; increase it to {required:.1e}, \
         remove far outliers, or use exact transport"
    )]
    EpsilonTooSmall {
        /// The requested regularisation.
        epsilon: f64,
        /// An ε that is large enough to converge.
        required: f64,
    },
    /// One frame of a trajectory could not be scored.
    #[error("frame {frame}: {cause}")]
    Frame {
        /// The frame, from zero.
        frame: usize,
        /// The error in that frame.
        cause: Box<Error>,
    },
    /// The progress callback cancelled the call.
    #[error("{}", sciml_base::Cancelled)]
    Cancelled,
}

impl From<sciml_base::Cancelled> for Error {
    fn from(_: sciml_base::Cancelled) -> Self {
        Self::Cancelled
    }
}

impl Error {
    pub(crate) fn with_frame(self, frame: usize) -> Self {
        match self {
            Self::Cancelled => self,
            _ => Self::Frame { frame, cause: Box::new(self) },
        }
    }
}

/// Rejects the parameter `name` unless `is_valid`.
pub(crate) fn require_parameter(
    is_valid: bool,
    name: &'static str,
    value: f64,
    required: &'static str,
) -> Result<()> {
    is_valid.then_some(()).ok_or(Error::Parameter { name, value, required })
}

pub(crate) fn require_positive(name: &'static str, value: f64) -> Result<()> {
    let is_valid = value > 0.0 && value.is_finite();
    require_parameter(is_valid, name, value, "positive and finite")
}

pub(crate) fn require_shape(
    side: CloudSide,
    name: &'static str,
    found: &[usize],
    required: &[usize],
) -> Result<()> {
    if found == required {
        return Ok(());
    }
    Err(Error::Shape { side, name, found: found.to_vec(), required: required.to_vec() })
}

pub(crate) fn require_paired(name: &'static str, first: usize, second: usize) -> Result<()> {
    (first == second).then_some(()).ok_or(Error::Unpaired { name, first, second })
}
