//! What a workflow assumed, changed or could not do.

use std::path::PathBuf;

/// A fact about a successful run that its user should know. `Display` gives the command's note.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows its fields")]
pub enum Diagnostic {
    /// A note of the reader of a numbered file.
    #[error("{0}")]
    Reader(String),
    #[error("{0}")]
    Alignment(sciml_data::Adjustment),
    #[error("all points have {axis} = {coordinate}, so that axis is dropped for fitting")]
    ConstantAxis { axis: String, coordinate: f64 },
    #[error(
        "{axis} spans {extent:.4}, but its period is {period}; --periodic takes lengths, and the points are wrapped into them"
    )]
    ExtentExceedsPeriod { axis: String, extent: f64, period: f64 },
    #[error("the fits use the file's periods {periods:?}; --periodic gives others")]
    FilePeriods { periods: Vec<f64> },
    #[error("the fits treat {geometry} as open space")]
    UnusedGeometry { geometry: String },
    #[error("the targets are converted to the samples' units of length")]
    ConvertedTargets,
    #[error("the coordinates are converted to the unit of length in {unit}")]
    ConvertedLengths { unit: String },
    #[error(
        "the derivatives of this scalar are in {unit} per {length}; for a vector the lengths are converted"
    )]
    ScalarPerFileUnit { unit: String, length: String },
    #[error("the times are converted to seconds")]
    ConvertedTimes,
    #[error("the fits use {geometry} of the file; --periodic gives another")]
    FileBox { geometry: String },
    #[error(
        "{axis} varies by only {extent:.2e}, so that axis is dropped for a field of two components"
    )]
    ThinAxis { axis: String, extent: f64 },
    #[error(
        "lines or sheets are far denser than the rest, so {site_count} sites stand for the {count} samples; --neighbours fits them all"
    )]
    Oversampled { count: usize, site_count: usize },
    #[error(
        "the coordinates are longitude and latitude, so derivatives are per metre on the Earth; --periodic 0,0 keeps degrees"
    )]
    Spherical,
    #[error("the points lie on a surface, so the derivatives are those along it")]
    Surface,
    #[error(
        "the {count} points are repeated readings at {site_count} sites, whose means are fitted"
    )]
    MergedRepeats { count: usize, site_count: usize },
    #[error("{count} samples are outliers and take no part; --keep-outliers fits them")]
    Outliers { count: usize },
    #[error(
        "the noise is about {deviation:.2e}, for which order {order} and {neighbours} neighbours are selected"
    )]
    SelectedFit { order: usize, neighbours: usize, deviation: f64 },
    #[error(
        "the curl turns from the first axis to the third, so it is minus the component along the second"
    )]
    CurlInXzPlane,
    #[error(
        "{count} targets are NaN because they lie outside the samples, or in a masked area or hole"
    )]
    TargetsOutside { count: usize },
    #[error("{count} results are NaN because no neighbourhood of their targets supports the order")]
    DeficientNeighbourhoods { count: usize },
    #[error("this ran on the CPU instead of the GPU: {cause}")]
    CpuFallback { cause: String },
    #[error("{metric} is omitted: {cause}")]
    OmittedMetric { metric: &'static str, cause: String },
    #[error("`{name}` has as many samples as points; its first axis is taken to be the samples")]
    SquareBatch { name: String },
    #[error("only the second axis as the time gives a law, so that is taken")]
    TransposedSnapshots,
    #[error(
        "no sparse equation fits well: the held-out error is {:.0}%; the data may be noisy or coarse, or its law may need another --map",
        100.0 * relative_error
    )]
    NoSparseLaw { relative_error: f64 },
    #[error(
        "the held-out error is {:.0}%; the data may be noisy or coarse, or may need {remedy}",
        100.0 * relative_error
    )]
    PoorNetworkFit { relative_error: f64, remedy: &'static str },
    #[error("--epochs and --resume apply only to --map mlp and --map deep")]
    UnusedTrainingOptions,
    #[error("there is no {}, so training started afresh", path.display())]
    MissingCheckpoint { path: PathBuf },
    #[error("the labels are floats, so they are quantities; save them as integers to classify")]
    IntegralFloatLabels,
    #[error("most classes have one sample; if the labels are quantities, save them as floats")]
    SingletonClasses,
    #[error("the labels are one-hot, so a sample's class is the column of its 1")]
    OneHotLabels,
    #[error("each sample has several integer labels, so they are learned as quantities")]
    MultipleIntegerLabels,
    #[error("a network keeps the periods of its training")]
    NetworkPeriods,
    #[error(
        "open edges keep their first values, unless the equation only carries the field out; --periodic joins them"
    )]
    FixedOpenEdges,
    #[error("{name} rises evenly, so it is the time; --times none undoes that")]
    DetectedTimeColumn { name: String },
    #[error("{name} only counts the rows, and is omitted")]
    RowIndexColumn { name: String },
    #[error("the snapshots are {name}; --field names others")]
    DetectedSnapshots { name: String },
    #[error("axis {axis} of {name} is as long as the times, so it is the time")]
    DetectedTimeAxis { axis: usize, name: String },
    #[error("the {count} channels that are mostly masked or missing are 0 in the modes")]
    MaskedChannels { count: usize },
    #[error("{count} missing values are filled in")]
    FilledGaps { count: usize },
    #[error(
        "the fields differ in their units or sizes, so each is scaled by its fluctuation for the fit"
    )]
    ScaledFields,
    #[error("the times come from {}, in {unit}; --dt gives another unit", names.join(", "))]
    CalendarTimes { names: Vec<String>, unit: &'static str },
    #[error("--dt replaces the file's time step, and its gaps stay")]
    ReplacedTimeStep,
    #[error("--dt replaces the file's times")]
    ReplacedTimes,
    /// A note of the decomposition.
    #[error("{0}")]
    Decomposition(String),
    #[error(
        "the modes explain little of the data; check --time-axis, or try --method hankel, another rank or a shorter span"
    )]
    PoorReconstruction,
    #[error("{count} of the {total} runs were there already, and are kept")]
    ResumedRuns { count: usize, total: usize },
}
