//! The errors of all workflows.

use std::path::PathBuf;

/// The result of a workflow.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a workflow failed. Remedies name the options of the `sciml` command, which the options
/// structs mirror.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows its fields")]
pub enum Error {
    #[error(transparent)]
    Data(#[from] sciml_data::Error),
    #[error(transparent)]
    Gmls(#[from] gmls_core::Error),
    #[error(transparent)]
    Gpu(gmls_gpu::Error),
    #[error(transparent)]
    Equation(#[from] gmls_pde::Error),
    #[error(transparent)]
    Metric(#[from] metrics::Error),
    #[error(transparent)]
    Dmd(#[from] sciml_dmd::Error),
    #[error(transparent)]
    Plot(#[from] sciml_report::Error),
    #[error(transparent)]
    Shape(#[from] ndarray::ShapeError),
    #[error(transparent)]
    Cancelled(#[from] sciml_base::Cancelled),
    /// An error of the [`NetworkBackend`](crate::learn::NetworkBackend).
    #[error(transparent)]
    Network(Box<dyn std::error::Error + Send + Sync>),
    /// An error in one frame or one metric.
    #[error("{context}: {cause}")]
    Context { context: String, cause: Box<Error> },
    #[error("{option} is {value}, but it must be {expected}")]
    Parameter { option: &'static str, value: String, expected: &'static str },
    #[error("--out and --plot name the same file, {}; give each its own", path.display())]
    DuplicateOutput { path: PathBuf },
    #[error("an .npy file cannot hold both points and results; use .npz, .csv or .vtu")]
    SingleArrayOutput,
    #[error(
        "--periodic has {count} periods, but the points have the axes {}; give one for each, 0 if it is open",
        axis_names.join(", ")
    )]
    PeriodCount { count: usize, axis_names: Vec<String> },
    #[error(
        "row {row} of the targets has {axis} = {found}, but all samples have {axis} = {expected}; move it into their plane"
    )]
    TargetOffPlane { row: usize, axis: String, found: f64, expected: f64 },
    #[error(
        "the {operator} in {dimension}D needs a field of {dimension} components, but --field gives {found}; name one column per axis"
    )]
    ComponentCount { operator: &'static str, dimension: usize, found: usize },
    #[error("the {operator} would add a component in {} to one in {}; give all components one unit", units[0], units[1])]
    MixedComponentUnits { operator: &'static str, units: [String; 2] },
    #[error(
        "the material derivative in {dimension}D needs a velocity of {dimension} components, but got {found}; name them with --velocity"
    )]
    VelocityComponents { dimension: usize, found: usize },
    #[error(
        "the {operator} needs a series of two or more frames; name the times of one file with --times"
    )]
    NeedsSeries { operator: &'static str },
    #[error("the frames have no times; give the time between them with --dt")]
    NoTimes,
    #[error(
        "the edges of the triclinic box are not independent; correct them, or give a box with --periodic"
    )]
    DegenerateBox,
    #[error(
        "{axis} spans {extent:.4}, but its period of {period:e} is below the points' spacing; --periodic takes the length of the box"
    )]
    TinyPeriod { axis: String, extent: f64, period: f64 },
    #[error("no field is selected; name one with --field")]
    NoField,
    #[error(
        "mass moves far across a triclinic box, which needs all {entry_count} costs at once; compare fewer points, or use another --metric"
    )]
    TriclinicTransport { entry_count: usize },
    #[error(
        "the data has no `outputs`, `labels` or `snapshots`, only {}; name the arrays with --inputs and \
         --outputs, --inputs and --labels, or --snapshots and --times",
        available.join(", ")
    )]
    NoLearningTask { available: Vec<String> },
    #[error(
        "the data has more than one of `outputs`, `labels` and `snapshots`; choose with --outputs, --labels or --snapshots"
    )]
    AmbiguousLearningTask,
    #[error("labels need a network, since an equation gives a field; use --map mlp or --map deep")]
    LabelsNeedNetwork,
    #[error(
        "networks need libtorch, and this program was built without it; in a clone of its source run \
         `make build`, which installs libtorch and leaves the whole command at target/release/sciml; \
         --map linear, quadratic and cubic work without"
    )]
    NoNetworkBackend,
    #[error("--until needs an equation; learn one with --map linear, quadratic or cubic")]
    IntegrationNeedsEquation,
    #[error(
        "{axis} spans {extent:.4}, but its period is {period} in the model; give this cloud's own with --periodic, or 0"
    )]
    ExtentExceedsPeriod { axis: String, extent: f64, period: f64 },
    #[error("`T` rises unevenly, as a time or a temperature may; give --times T, or --dt")]
    AmbiguousTimeColumn,
    #[error("it holds nothing but times; add the snapshots")]
    NoSnapshots,
    #[error("any of {} could be the snapshots; name one or several with --field", names.join(", "))]
    AmbiguousSnapshots { names: Vec<String> },
    #[error("--time-axis is {axis}, but {name} has only {axis_count} axes, from 0")]
    TimeAxis { axis: usize, name: String, axis_count: usize },
    #[error("the fields differ in their number of times; name others with --field")]
    SnapshotCounts,
    #[error(
        "the points of frame {frame} are not those of the previous frame in any order; save an `id` with each, or interpolate onto one grid with `sciml derive --op value --grid`"
    )]
    UnmatchedPoints { frame: usize },
    #[error("{} names another format; write the modes as .vtu, .vti, .npz, .csv or .tsv, or the model as .safetensors", path.display())]
    ModesFormat { path: PathBuf },
    #[error(
        "the snapshots have no points to put the modes on; add an array `points`, or write .npz or .csv"
    )]
    ModesWithoutPoints,
}

impl Error {
    pub(crate) fn with_context(self, context: impl ToString) -> Self {
        Self::Context { context: context.to_string(), cause: Box::new(self) }
    }
}

impl From<gmls_gpu::Error> for Error {
    fn from(error: gmls_gpu::Error) -> Self {
        match error {
            gmls_gpu::Error::Fit(cause) => Self::Gmls(cause),
            other => Self::Gpu(other),
        }
    }
}

impl From<sciml_data::Mismatch> for Error {
    fn from(mismatch: sciml_data::Mismatch) -> Self {
        Self::Data(mismatch.into())
    }
}

/// Returns [`Error::Parameter`] unless `is_valid`.
pub(crate) fn check_parameter(
    is_valid: bool,
    option: &'static str,
    value: impl ToString,
    expected: &'static str,
) -> Result<()> {
    if is_valid {
        Ok(())
    } else {
        Err(Error::Parameter { option, value: value.to_string(), expected })
    }
}
