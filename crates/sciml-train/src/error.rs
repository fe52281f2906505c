//! The error type.

use std::path::{Path, PathBuf};

use sciml_base::Cancelled;
use tch::{Device, Kind, TchError};

/// An invalid tensor, option or file, or a failed training run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A tensor or array has the wrong shape.
    #[error("the shape of the {name} is {found:?}, but it must be {expected}")]
    Shape {
        /// The name of the invalid item.
        name: &'static str,
        /// The actual value.
        found: Vec<i64>,
        /// The expected value.
        expected: String,
    },

    /// A tensor has the wrong type.
    #[error(
        "the type of the {name} is {found:?}, but it must be {expected}; convert with `to_kind`"
    )]
    Kind {
        /// The name of the invalid item.
        name: &'static str,
        /// The actual value.
        found: Kind,
        /// The expected value.
        expected: String,
    },

    /// A tensor is on the wrong device.
    #[error(
        "the device of the {name} is {found:?}, but it must be {expected:?}; move with `to_device`"
    )]
    Device {
        /// The name of the invalid item.
        name: &'static str,
        /// The actual value.
        found: Device,
        /// The expected value.
        expected: Device,
    },

    /// A tensor is sparse or undefined.
    #[error("the {name} must be a dense tensor, not a sparse or undefined one")]
    NotDense {
        /// The name of the invalid item.
        name: &'static str,
    },

    /// A parameter is out of range.
    #[error("{name} is {value}, but it must be {expected}")]
    Parameter {
        /// The name of the invalid item.
        name: &'static str,
        /// The actual value.
        value: String,
        /// The expected value.
        expected: String,
    },

    /// A GPU was requested, and there is none.
    #[error(
        "CUDA was requested, but libtorch finds no GPU; choose the device cpu or auto, or check \
         the driver and that libtorch is a CUDA build"
    )]
    NoCuda,

    /// Training has diverged.
    #[error(
        "the {name} is {value} in epoch {epoch}; check the data for NaN, or lower the learning \
         rate{}",
        checkpoint.as_ref().map_or(String::new(), |path| {
            format!(". The last good checkpoint is {}", path.display())
        })
    )]
    NotFinite {
        /// The name of the invalid item.
        name: &'static str,
        /// The actual value.
        value: f64,
        /// The epoch, from 1.
        epoch: usize,
        /// The last good checkpoint.
        checkpoint: Option<PathBuf>,
    },

    /// A checkpoint was written with other options or data than those of this run.
    #[error(
        "the checkpoint {} is of another run: its {name} is {found}, not {expected}; restore \
         that, or restart without resuming",
        path.display()
    )]
    CheckpointMismatch {
        /// The file.
        path: PathBuf,
        /// The name of the invalid item.
        name: String,
        /// The actual value.
        found: String,
        /// The expected value.
        expected: String,
    },

    /// A checkpoint cannot be used.
    #[error("cannot resume from {}: {cause}", path.display())]
    Resume {
        /// The file.
        path: PathBuf,
        /// The cause.
        cause: Box<Error>,
    },

    /// A file was written by a later release.
    #[error(
        "the {format} has format version {found}, but this release reads up to {supported}; upgrade"
    )]
    NewerFormat {
        /// The name of the format.
        format: &'static str,
        /// The actual value.
        found: u64,
        /// The newest version that is read.
        supported: u64,
    },

    /// A file is truncated, malformed or of another format.
    #[error("this is not a whole {format}: {reason}; check the file, or train again")]
    Damaged {
        /// The name of the format.
        format: &'static str,
        /// The defect.
        reason: String,
    },

    /// A file cannot be read or written.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// The operation: `read` or `write`.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// The cause.
        cause: std::io::Error,
    },

    /// The progress callback cancelled the call.
    #[error("{}", Cancelled)]
    Cancelled,

    /// libtorch has failed.
    #[error("libtorch: {0}")]
    Torch(String),
}

/// The result of a fallible call of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Creates an [`Error::Shape`].
    pub fn from_shape(name: &'static str, found: &[i64], expected: impl ToString) -> Self {
        Self::Shape { name, found: found.to_vec(), expected: expected.to_string() }
    }

    /// Creates an [`Error::Io`].
    pub fn from_io(action: &'static str, path: &Path, cause: std::io::Error) -> Self {
        Self::Io { action, path: path.into(), cause }
    }

    /// Keeps the first line of a libtorch message; the remaining lines are a C++ stack trace.
    pub(crate) fn from_torch_message(message: &str) -> Self {
        Self::Torch(message.lines().next().unwrap_or_default().into())
    }
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

impl From<TchError> for Error {
    fn from(error: TchError) -> Self {
        match error {
            TchError::Torch(message) => Self::from_torch_message(&message),
            other => Self::from_torch_message(&other.to_string()),
        }
    }
}

/// Validates a parameter.
///
/// # Errors
/// [`Error::Parameter`], unless `is_valid`.
pub fn require_parameter(
    is_valid: bool,
    name: &'static str,
    value: impl ToString,
    expected: impl ToString,
) -> Result<()> {
    let create_error =
        || Error::Parameter { name, value: value.to_string(), expected: expected.to_string() };
    is_valid.then_some(()).ok_or_else(create_error)
}
