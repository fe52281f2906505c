//! The error type, and the input checks that return it.

use sciml_base::Cancelled;

use crate::ModelFileError;

/// An invalid input, an unreadable model file or a failed computation.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter is out of range.
    #[error("{name} is {value}, but it must be {expected}")]
    Parameter {
        /// The parameter.
        name: &'static str,
        /// Its value.
        value: String,
        /// The valid values.
        expected: String,
    },

    /// An array has the wrong shape.
    #[error("the shape of the {name} is {found:?}, but it must be {expected}")]
    Shape {
        /// The array.
        name: &'static str,
        /// Its shape.
        found: Vec<usize>,
        /// The valid shapes.
        expected: String,
    },

    /// A value is NaN or infinite.
    #[error(
        "the {name} are not finite at time {row}, channel {column} (from 0); fill in or drop that \
         time or channel"
    )]
    NotFinite {
        /// The array.
        name: &'static str,
        /// The time index, from 0.
        row: usize,
        /// The channel index, from 0.
        column: usize,
    },

    /// The times are not strictly increasing.
    #[error(
        "time {row} (from 0) is {time}, which is not finite or not after the previous time; sort \
         the times and remove duplicates"
    )]
    TimeOrder {
        /// The time index, from 0.
        row: usize,
        /// The time.
        time: f64,
    },

    /// The method requires evenly spaced times.
    #[error(
        "the times are uneven (time {row} is {time}, not {expected}), which this method does not \
         allow; choose the method optimised or auto, or resample"
    )]
    UnevenTimes {
        /// The time index, from 0.
        row: usize,
        /// The time.
        time: f64,
        /// The time at that index on a uniform grid.
        expected: f64,
    },

    /// A matrix decomposition failed.
    #[error("the {0} did not converge; rescale the data, or lower the rank")]
    Decomposition(&'static str),

    /// A model file cannot be read or written.
    #[error(transparent)]
    ModelFile(#[from] ModelFileError),

    /// The progress callback cancelled the call.
    #[error("{}", Cancelled)]
    Cancelled,
}

/// The result of a fallible call of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

pub(crate) fn require_parameter(
    is_valid: bool,
    name: &'static str,
    value: impl ToString,
    expected: impl ToString,
) -> Result<()> {
    is_valid.then_some(()).ok_or_else(|| Error::Parameter {
        name,
        value: value.to_string(),
        expected: expected.to_string(),
    })
}

pub(crate) fn require_shape(
    is_valid: bool,
    name: &'static str,
    found: &[usize],
    expected: impl ToString,
) -> Result<()> {
    let create_error =
        || Error::Shape { name, found: found.to_vec(), expected: expected.to_string() };
    is_valid.then_some(()).ok_or_else(create_error)
}

pub(crate) fn require_finite<A: crate::Number>(
    name: &'static str,
    values: ndarray::ArrayView2<A>,
) -> Result<()> {
    let invalid = values.indexed_iter().find(|(_, value)| !value.to_complex().is_finite());
    invalid.map_or(Ok(()), |((row, column), _)| Err(Error::NotFinite { name, row, column }))
}
