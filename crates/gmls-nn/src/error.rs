//! The error type.

use gmls_core::UnsolvedCause;
use sciml_base::Cancelled;
use sciml_train::tch::TchError;

/// An invalid cloud, field, data set or model. Rows are numbered from 0.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A fit has failed.
    #[error(transparent)]
    Fit(#[from] gmls_core::Error),

    /// An invalid shape, type, device, option or file, or a failed training run.
    #[error(transparent)]
    Train(sciml_train::Error),

    /// A GPU kernel failed.
    #[error(transparent)]
    Gpu(gmls_gpu::Error),

    /// The progress callback cancelled the call.
    #[error("{}", Cancelled)]
    Cancelled,

    /// One cloud of a batch is invalid.
    #[error("in cloud {cloud} of the batch: {cause}")]
    InCloud {
        /// Its index in the batch.
        cloud: usize,
        /// The cause.
        cause: Box<Error>,
    },

    /// A target has no fit.
    #[error(
        "no polynomial fits at target {target}{}: {}",
        format_other_targets(*count),
        describe_cause(*cause)
    )]
    Unsolved {
        /// The target's row, from 0.
        target: usize,
        /// The number of such targets.
        count: usize,
        /// The cause.
        cause: UnsolvedCause,
    },

    /// A pooling target has no points.
    #[error(
        "no point lies within {radius} of pooling target {target}; raise the radius, or pool over \
         the nearest points"
    )]
    EmptyPool {
        /// The target's row, from 0.
        target: usize,
        /// The radius.
        radius: f64,
    },

    /// No point is near a position that requires one.
    #[error("the point nearest to {position:?} is {distance} away")]
    Uncovered {
        /// The coordinates.
        position: Vec<f64>,
        /// The distance.
        distance: f64,
    },

    /// An encoder was used after its points moved.
    #[error(
        "the points have moved since they were indexed; rebuild `Points` and the encoder after \
         each step that moves them"
    )]
    Moved,

    /// A value is NaN or infinite.
    #[error(
        "the {name} have {value} at index {index:?}; correct it, or leave out that sample or point"
    )]
    NotFinite {
        /// The name of the array.
        name: &'static str,
        /// The index in the array.
        index: Vec<usize>,
        /// The value found.
        value: f64,
    },

    /// A deep model was given points of another region.
    #[error(
        "a deep model is restricted to the region of its training points, and these points do not \
         match it; check their units and origin ({cause})"
    )]
    RegionMismatch {
        /// The cause.
        cause: Box<Error>,
    },
}

/// The result of a fallible call of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<sciml_train::Error> for Error {
    fn from(error: sciml_train::Error) -> Self {
        match error {
            sciml_train::Error::Cancelled => Self::Cancelled,
            other => Self::Train(other),
        }
    }
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

impl From<TchError> for Error {
    fn from(error: TchError) -> Self {
        Self::Train(error.into())
    }
}

impl Error {
    pub(crate) fn from_shape<N: TryInto<i64> + Copy>(
        name: &'static str,
        found: &[N],
        expected: impl ToString,
    ) -> Self {
        let found: Vec<_> = found.iter().map(|&len| len.try_into().unwrap_or(i64::MAX)).collect();
        sciml_train::Error::from_shape(name, &found, expected).into()
    }

    /// Adds the cloud's index to the error, if there are several clouds.
    pub(crate) fn with_cloud(self, cloud: usize, cloud_count: usize) -> Self {
        if cloud_count > 1 { Self::InCloud { cloud, cause: Box::new(self) } } else { self }
    }
}

fn format_other_targets(count: usize) -> String {
    if count > 1 { format!(" nor at {} others", count - 1) } else { String::new() }
}

fn describe_cause(cause: UnsolvedCause) -> &'static str {
    match cause {
        UnsolvedCause::TooFewNeighbours => {
            "it has too few neighbours; add points or lower the order"
        }
        UnsolvedCause::Degenerate => {
            "its neighbours lie on a line, curve or surface; lower the order"
        }
        UnsolvedCause::Outside => {
            "it lies outside the samples; remove it, or check units and origin"
        }
    }
}

impl From<gmls_gpu::Error> for Error {
    fn from(error: gmls_gpu::Error) -> Self {
        match error {
            gmls_gpu::Error::Fit(cause) => Self::Fit(cause),
            other => Self::Gpu(other),
        }
    }
}
