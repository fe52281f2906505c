//! The error type, whose variants carry the offending values.

/// An input that cannot be fitted. Rows are numbered from zero.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A coordinate is too large or not finite.
    #[error(
        "row {row} of the {name} has {value:e} on axis {axis}; each must be finite and below \
         1e150 in magnitude, so correct or remove that row"
    )]
    BadCoordinate {
        /// The name of the offending input.
        name: &'static str,
        /// The row index, from 0.
        row: usize,
        /// The axis, from 0.
        axis: usize,
        /// The value found.
        value: f64,
    },

    /// The cloud has fewer points than the basis has functions.
    #[error(
        "found {found} usable points, but order {order} in {dimension}D needs at least {required}; \
         add points or lower the order"
    )]
    TooFewPoints {
        /// The actual value.
        found: usize,
        /// The required minimum.
        required: usize,
        /// The order of the fit.
        order: usize,
        /// The number of axes.
        dimension: usize,
    },

    /// A fixed radius contains too few points.
    #[error(
        "point {target} has {found} neighbours within radius {radius}, but order {order} in \
         {dimension}D needs {required}; increase the radius or leave it unset"
    )]
    TooFewNeighbours {
        /// The target's row, from 0.
        target: usize,
        /// The actual value.
        found: usize,
        /// The required minimum.
        required: usize,
        /// The radius.
        radius: f64,
        /// The order of the fit.
        order: usize,
        /// The number of axes.
        dimension: usize,
    },

    /// A fixed radius contains points that do not determine the polynomial.
    #[error(
        "the {found} neighbours of point {target} within radius {radius} are too close to a line, \
         curve or surface to support order {order}; increase the radius or leave it unset"
    )]
    DegenerateNeighbours {
        /// The target's row, from 0.
        target: usize,
        /// The actual value.
        found: usize,
        /// The radius.
        radius: f64,
        /// The order of the fit.
        order: usize,
    },

    /// All points lie on one curve or surface.
    #[error(
        "all points lie on {}, so they cannot determine a polynomial of order {order} in \
         {dimension}D; add points off it, lower the order, or give coordinates along it",
        describe_locus(*degree, *dimension)
    )]
    DegenerateCloud {
        /// The degree of the curve or surface.
        degree: usize,
        /// The order of the fit.
        order: usize,
        /// The number of axes.
        dimension: usize,
    },

    /// No target is near the samples.
    #[error(
        "all {targets} targets lie far outside the samples; check that both use the same units \
         and origin"
    )]
    TargetsOutside {
        /// The number of targets.
        targets: usize,
    },

    /// No target has a neighbourhood that supports the order.
    #[error(
        "no neighbourhood of any of the {targets} targets supports order {order}: near each, the \
         samples are too few or lie on a line, curve or surface; add samples or lower the order"
    )]
    NothingSolved {
        /// The number of targets.
        targets: usize,
        /// The order of the fit.
        order: usize,
    },

    /// The degree of an operator exceeds the order of the fit.
    #[error("{operator} needs order {required} or more, but the order is {order}; raise the order")]
    OrderTooLow {
        /// The operator's name.
        operator: &'static str,
        /// The required minimum.
        required: usize,
        /// The order of the fit.
        order: usize,
    },

    /// An array has the wrong shape.
    #[error("the shape of the {name} is {found:?}, but it must be {expected}")]
    Shape {
        /// The name of the offending input.
        name: &'static str,
        /// The actual value.
        found: Vec<usize>,
        /// The requirement.
        expected: String,
    },

    /// A setting is out of range.
    #[error("{name} is {value}, but it must be {expected}")]
    Parameter {
        /// The name of the offending input.
        name: &'static str,
        /// The value found.
        value: f64,
        /// The requirement.
        expected: String,
    },

    /// A sample is infinite.
    #[error("row {row} of the samples is infinite; correct it, or set it to NaN to exclude it")]
    InfiniteSample {
        /// The row index, from 0.
        row: usize,
    },

    /// A point differs from the site of its functional.
    #[error(
        "row {row} of the {name} is not at the centre of its cell, face or edge; build the \
         {name} from the functional's `centres()`"
    )]
    SiteMismatch {
        /// The name of the offending input.
        name: &'static str,
        /// The row index, from 0.
        row: usize,
    },

    /// A cell, face or edge has zero measure.
    #[error(
        "cell, face or edge {row} has zero length, area or volume; remove it or correct its vertices"
    )]
    EmptyElement {
        /// The row index, from 0.
        row: usize,
    },

    /// Settings are incompatible.
    #[error("{0}")]
    Unsupported(&'static str),

    /// A file was written by a later release.
    #[error(
        "stencils have format version {found}, but this release supports up to {known}; upgrade"
    )]
    NewerFormat {
        /// The actual value.
        found: u32,
        /// The newest supported version.
        known: u32,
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

/// The result of a fallible call of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

fn describe_locus(degree: usize, dimension: usize) -> String {
    match (degree, dimension) {
        (0 | 1, 1) => "one position".into(),
        (_, 1) => format!("only {degree} distinct positions"),
        (0 | 1, 2) => "one line (they are collinear)".into(),
        (0 | 1, _) => "one plane or line".into(),
        (2, 2) => "one circle or other conic, such as two lines".into(),
        (2, 3) => "one sphere or other quadric, such as two planes".into(),
        (_, 2) => format!("one curve of degree {degree}, such as {degree} lines"),
        _ => format!("one surface of degree {degree}, such as {degree} planes"),
    }
}

impl Error {
    pub(crate) fn from_shape(name: &'static str, found: &[usize], expected: impl ToString) -> Self {
        Self::Shape { name, found: found.to_vec(), expected: expected.to_string() }
    }
}

pub(crate) fn require_shape(name: &'static str, found: &[usize], expected: &[usize]) -> Result<()> {
    if found == expected {
        Ok(())
    } else {
        Err(Error::from_shape(name, found, format!("{expected:?}")))
    }
}

pub(crate) fn require_parameter(
    predicate: bool,
    name: &'static str,
    value: f64,
    expected: impl ToString,
) -> Result<()> {
    if predicate {
        Ok(())
    } else {
        Err(Error::Parameter { name, value, expected: expected.to_string() })
    }
}
