//! The errors of an experiment.

use std::path::PathBuf;

use sciml_base::Cancelled;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why an experiment did not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The experiment needs the feature `torch`.
    #[error("it needs libtorch, which this build lacks; build the command with `make build`")]
    NeedsTorch,
    /// The data set of `drag` is too small, or its arrays disagree in shape.
    #[error(
        "there must be at least {min_count} flows, as `sciml simulate cylinder --samples N` writes them"
    )]
    InvalidFlows {
        /// The minimum number of flows.
        min_count: usize,
    },
    /// The data directory has no absolute UTF-8 path, which the benchmark's config needs.
    #[error("the data directory {0:?} has no absolute UTF-8 path; rename it")]
    DataDirectory(PathBuf),
    /// Jobs of the liquid benchmark failed, with these messages.
    #[error("{}", .0.join("\n"))]
    FailedJobs(Vec<String>),
    /// The progress callback cancelled the run.
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
    /// The liquid benchmark could not run.
    #[error(transparent)]
    Benchmark(sciml_benchmark::Error),
    /// A file or a simulation failed.
    #[error(transparent)]
    Data(sciml_data::Error),
    /// An array has the wrong number of axes.
    #[error(transparent)]
    Shape(#[from] ndarray::ShapeError),
    /// A GMLS fit failed.
    #[error(transparent)]
    Gmls(#[from] gmls_core::Error),
    /// Learning or integrating an equation failed.
    #[error(transparent)]
    Equation(gmls_pde::Error),
    /// Training or evaluating a network failed.
    #[cfg(feature = "torch")]
    #[error(transparent)]
    Network(gmls_nn::Error),
    /// The report could not be rendered.
    #[error(transparent)]
    Report(#[from] sciml_report::Error),
}

/// Wraps a library's error in a variant, except that every cancellation becomes `Cancelled`.
macro_rules! impl_from_cancellable {
    ($library:ident, $variant:ident) => {
        impl From<$library::Error> for Error {
            fn from(error: $library::Error) -> Self {
                match error {
                    $library::Error::Cancelled { .. } => Self::Cancelled(Cancelled),
                    other => Self::$variant(other),
                }
            }
        }
    };
}

impl_from_cancellable!(sciml_benchmark, Benchmark);
impl_from_cancellable!(sciml_data, Data);
impl_from_cancellable!(gmls_pde, Equation);
#[cfg(feature = "torch")]
impl_from_cancellable!(gmls_nn, Network);
