//! The error type.

use std::{io, path::PathBuf};

use sciml_base::Cancelled;

/// An invalid input or model, or a failed computation.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A neighbour search or GMLS fit failed.
    #[error(transparent)]
    Gmls(#[from] gmls_core::Error),

    /// An array has the wrong shape.
    #[error("the shape of the {name} is {found:?}, but it must be {expected}")]
    Shape {
        /// The array or quantity.
        name: &'static str,
        /// The actual value.
        found: Vec<usize>,
        /// The valid shapes.
        expected: String,
    },

    /// There are too few samples.
    #[error("found {found} {name}, but learning needs at least {required}; add more")]
    TooFewSamples {
        /// The array or quantity.
        name: &'static str,
        /// The actual value.
        found: usize,
        /// The minimum.
        required: usize,
    },

    /// A value is infinite.
    #[error(
        "sample {sample} of the {name} is infinite at point {point}; correct it, or set it to NaN to exclude it"
    )]
    Infinite {
        /// The array or quantity.
        name: &'static str,
        /// The sample, from 0.
        sample: usize,
        /// The point or cell, from 0.
        point: usize,
    },

    /// A time is repeated or not finite.
    #[error("time {row} is {value}; each time must be finite and unique")]
    InvalidTime {
        /// The index, from 0.
        row: usize,
        /// The invalid value.
        value: f64,
    },

    /// There are fewer usable values than terms.
    #[error(
        "only {found} values are neither NaN nor at an unsolved target, too few to fit {terms} terms; add data"
    )]
    TooFewValues {
        /// The actual value.
        found: usize,
        /// The number of terms.
        terms: usize,
    },

    /// The squares of the values overflow.
    #[error("the values are too large to square; rescale them")]
    Overflow,

    /// The equation would have too many candidate terms.
    #[error(
        "{channels} channels in {dimension}D give over {limit} candidate terms; use fewer channels, a lower order or the linear map"
    )]
    TooManyTerms {
        /// The number of channels.
        channels: usize,
        /// The number of axes.
        dimension: usize,
        /// The maximum number of terms.
        limit: usize,
    },

    /// The points have another dimension than in training.
    #[error("the model was learned in {learned}D, but the points are in {found}D")]
    Dimension {
        /// The dimension in training.
        learned: usize,
        /// The actual value.
        found: usize,
    },

    /// The model is an operator, and not an equation in time.
    #[error("only an equation that was learned from snapshots can be integrated in time")]
    NotAnEvolution,

    /// The points do not fill a box.
    #[error("integration needs points that fill a box in 1D to 3D")]
    NoGrid,

    /// The times of a forecast are out of order.
    #[error("time {row} is {value}; times must be finite and ascend from 0")]
    TimesNotAscending {
        /// The index, from 0.
        row: usize,
        /// The invalid value.
        value: f64,
    },

    /// The solution diverged.
    #[error(
        "the solution blows up near t = {time:.4e}; the equation may be ill-posed, or the points too few or not periodic"
    )]
    BlowUp {
        /// The time.
        time: f64,
    },

    /// A value is NaN or infinite.
    #[error(
        "sample {sample} of the {name} is not finite at cell {point}; a scheme needs every value"
    )]
    NotFinite {
        /// The array or quantity.
        name: &'static str,
        /// The sample, from 0.
        sample: usize,
        /// The point or cell, from 0.
        point: usize,
    },

    /// The time step is not positive.
    #[error("the time step is {0}, but it must be positive and finite")]
    InvalidStep(f64),

    /// The mesh coordinates do not increase.
    #[error(
        "coordinate {row} of the mesh is not above the one before it; sort them, within one period"
    )]
    MeshNotAscending {
        /// The index, from 0.
        row: usize,
    },

    /// A mesh is too uneven for the order.
    #[error("the mesh is too uneven at cell {row} for order {order}; smooth it or lower the order")]
    IrregularMesh {
        /// The index, from 0.
        row: usize,
        /// The order of the fit.
        order: usize,
    },

    /// No learned scheme is stable.
    #[error("no stable scheme was found on this mesh; take a shorter step or a lower order")]
    Unstable,

    /// A file was written by a later release.
    #[error(
        "the model has format version {found}, but this release reads up to {supported}; upgrade"
    )]
    NewerFormat {
        /// The actual value.
        found: u64,
        /// The newest version that is read.
        supported: u64,
    },

    /// A file is truncated, or of another kind.
    #[error("this is not a valid equation model ({0}); learn it again")]
    Damaged(String),

    /// A model file cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// The I/O error.
        cause: io::Error,
    },

    /// A model file cannot be written. An existing file is unchanged.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The I/O error.
        cause: io::Error,
    },

    /// The progress callback cancelled the call.
    #[error("{}", Cancelled)]
    Cancelled,
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

/// The result of a fallible call of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;
