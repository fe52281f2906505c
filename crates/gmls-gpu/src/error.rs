//! The error type.

/// Why a computation on the GPU failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The driver, the compiler or the device is missing.
    #[error("no GPU can be used: {cause}; install what is missing, or use the CPU")]
    Unavailable {
        /// What is missing.
        cause: String,
    },
    /// An allocation exceeds the free memory, the memory limit or the range of 32-bit indices.
    #[error(
        "the GPU has no memory for {bytes} more bytes in one array; free its memory, reduce the \
         problem, or use the CPU"
    )]
    OutOfMemory {
        /// The size of the allocation.
        bytes: usize,
    },
    /// The kernels do not cover these settings.
    #[error("the GPU kernels do not support {0}; use the CPU")]
    Unsupported(&'static str),
    /// An array has the wrong number of elements.
    #[error("`{name}` has {found} elements, but must have {expected}")]
    Length {
        /// The array.
        name: &'static str,
        /// Its length.
        found: usize,
        /// The required length.
        expected: usize,
    },
    /// An argument is invalid.
    #[error("`{name}` must be {expected}")]
    Argument {
        /// The argument.
        name: &'static str,
        /// The requirement.
        expected: &'static str,
    },
    /// A kernel could not be compiled.
    #[error("the kernel {kernel} did not compile: {log}")]
    Compilation {
        /// The kernel's name.
        kernel: &'static str,
        /// The compiler's output.
        log: String,
    },
    /// The driver reported an error.
    #[error("the GPU's driver failed with {0}")]
    Driver(String),
    /// The input is invalid for a fit, or the call was cancelled.
    #[error(transparent)]
    Fit(#[from] gmls_core::Error),
}

/// The result of a fallible call of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<sciml_base::Cancelled> for Error {
    fn from(cancelled: sciml_base::Cancelled) -> Self {
        Self::Fit(cancelled.into())
    }
}

pub(crate) fn require_length(name: &'static str, found: usize, expected: usize) -> Result<()> {
    if found == expected { Ok(()) } else { Err(Error::Length { name, found, expected }) }
}

pub(crate) fn require_argument(
    is_valid: bool,
    name: &'static str,
    expected: &'static str,
) -> Result<()> {
    if is_valid { Ok(()) } else { Err(Error::Argument { name, expected }) }
}
