//! The crate's error type.

/// An error in the data, the settings, a file or a computation.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range.
    #[error("{name} is {value}, but it must be {expected}")]
    Parameter {
        /// The parameter or array.
        name: &'static str,
        /// The value found.
        value: String,
        /// What it must be.
        expected: String,
    },

    /// An array has the wrong shape.
    #[error("the shape of the {name} is {found:?}, but it must be {expected}")]
    Shape {
        /// The parameter or array.
        name: &'static str,
        /// What was found.
        found: Vec<usize>,
        /// What it must be.
        expected: String,
    },

    /// A value is NaN or infinite.
    #[error(
        "the {name} are not finite at time {row}, channel {column} (from 0); fill in or drop that \
         time or channel"
    )]
    NotFinite {
        /// The parameter or array.
        name: &'static str,
        /// Its row, from 0.
        row: usize,
        /// The channel, from 0.
        column: usize,
    },

    /// The times are out of order.
    #[error(
        "time {row} (from 0) is {time}, which is not finite or not after the one before; sort the \
         times and drop repeats"
    )]
    TimeOrder {
        /// Its row, from 0.
        row: usize,
        /// The time.
        time: f64,
    },

    /// An ODE is too stiff, or diverges.
    #[error(
        "the ODE was followed to t = {time} in {steps} steps, where {cause}; shorten the span, or \
         loosen the tolerances or raise the step limit if it is only stiff"
    )]
    Integration {
        /// The time.
        time: f64,
        /// The steps taken.
        steps: usize,
        /// The cause.
        cause: &'static str,
    },

    /// A rollout is no longer finite.
    #[error("the forecast of {model} is not finite in step {step}; roll out fewer steps")]
    Diverged {
        /// The model's name.
        model: &'static str,
        /// The step, from 1.
        step: usize,
    },

    /// A model was used before it was fitted.
    #[error("the model {0} has not been fitted; call `fit`, or load a saved one")]
    NotFitted(&'static str),

    /// The progress callback cancelled the call.
    #[error("{}", sciml_base::Cancelled)]
    Cancelled,

    /// A model file cannot be read.
    #[error(transparent)]
    ModelFile(#[from] sciml_dmd::ModelFileError),

    /// A DMD or a matrix decomposition failed.
    #[error(transparent)]
    Dmd(sciml_dmd::Error),

    /// Data cannot be read or written.
    #[error(transparent)]
    Data(#[from] sciml_data::Error),

    /// A neighbour search or a fit has failed.
    #[error(transparent)]
    Search(#[from] gmls_core::Error),

    /// Training or libtorch has failed.
    #[cfg(feature = "torch")]
    #[error(transparent)]
    Training(sciml_train::Error),

    /// A GPU kernel has failed.
    #[cfg(feature = "torch")]
    #[error(transparent)]
    Gpu(Box<gmls_nn::Error>),
}

/// The result of a fallible call of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<sciml_base::Cancelled> for Error {
    fn from(_: sciml_base::Cancelled) -> Self {
        Self::Cancelled
    }
}

impl From<sciml_dmd::Error> for Error {
    fn from(error: sciml_dmd::Error) -> Self {
        match error {
            sciml_dmd::Error::Cancelled => Self::Cancelled,
            sciml_dmd::Error::ModelFile(cause) => Self::ModelFile(cause),
            other => Self::Dmd(other),
        }
    }
}

#[cfg(feature = "torch")]
impl From<sciml_train::Error> for Error {
    fn from(error: sciml_train::Error) -> Self {
        match error {
            sciml_train::Error::Cancelled => Self::Cancelled,
            other => Self::Training(other),
        }
    }
}

#[cfg(feature = "torch")]
impl From<sciml_train::tch::TchError> for Error {
    fn from(error: sciml_train::tch::TchError) -> Self {
        Self::Training(error.into())
    }
}

#[cfg(feature = "torch")]
impl From<gmls_nn::gmls_gpu::Error> for Error {
    fn from(error: gmls_nn::gmls_gpu::Error) -> Self {
        gmls_nn::Error::from(error).into()
    }
}

#[cfg(feature = "torch")]
impl From<gmls_nn::Error> for Error {
    fn from(error: gmls_nn::Error) -> Self {
        Self::Gpu(error.into())
    }
}

pub(crate) fn require(
    condition: bool,
    name: &'static str,
    value: impl ToString,
    expected: impl ToString,
) -> Result<()> {
    match condition {
        true => Ok(()),
        false => {
            Err(Error::Parameter { name, value: value.to_string(), expected: expected.to_string() })
        }
    }
}

pub(crate) fn require_shape(
    condition: bool,
    name: &'static str,
    found: &[usize],
    expected: impl ToString,
) -> Result<()> {
    let create_error =
        || Error::Shape { name, found: found.to_vec(), expected: expected.to_string() };
    condition.then_some(()).ok_or_else(create_error)
}

#[cfg(feature = "torch")]
pub(crate) fn require_finite(name: &'static str, values: ndarray::ArrayView2<f64>) -> Result<()> {
    let invalid = values.indexed_iter().find(|(_, value)| !value.is_finite());
    invalid.map_or(Ok(()), |((row, column), _)| Err(Error::NotFinite { name, row, column }))
}

#[cfg(feature = "torch")]
pub(crate) fn require_rising(times: &[f64]) -> Result<()> {
    let is_invalid =
        |&row: &usize| !times[row].is_finite() || row > 0 && times[row] <= times[row - 1];
    (0..times.len())
        .find(is_invalid)
        .map_or(Ok(()), |row| Err(Error::TimeOrder { row, time: times[row] }))
}
