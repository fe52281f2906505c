//! What alignment changes, and what prevents it.

use std::fmt;

/// Why two series cannot be aligned, or their points not paired.
///
/// The remedies name the options of the `sciml` command, which [`AlignmentOptions`] mirror.
///
/// [`AlignmentOptions`]: crate::AlignmentOptions
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows its fields")]
pub enum Mismatch {
    #[error(
        "{series} is a trajectory [T, N, d] but {cloud} is a cloud [N, d]; give two of one kind"
    )]
    SeriesAndCloud { series: String, cloud: String },
    #[error(
        "the series have {} and {} frames, and no times to pair them by; give equally many",
        counts[0], counts[1]
    )]
    FrameCounts { counts: [usize; 2] },
    #[error(
        "the series have different times ({} frames from {} to {}, and {} from {} to {}); \
         choose --pair-frames time to score their common times, or --pair-frames index",
        counts[0], ranges[0][0], ranges[0][1], counts[1], ranges[1][0], ranges[1][1]
    )]
    Times { counts: [usize; 2], ranges: [[f64; 2]; 2] },
    #[error("the series have no time in common; choose --pair-frames index")]
    NoCommonTimes,
    #[error(
        "the files have {} and {} in frame {frame}; choose one box with --periodic",
        geometries[0], geometries[1]
    )]
    Geometries { geometries: [String; 2], frame: usize },
    #[error(
        "particle {particle} of {name} turns NaN in frame {frame}, where {other} still has it; if \
         it has left the domain, mark it in an array `valid` [T, N]"
    )]
    NotFinite { name: String, other: String, particle: usize, frame: usize },
    #[error(
        "frame {frame} of {name} is empty, but that of {other} is not; give the prediction first \
         and the reference second, or score only what both have with --allow-missing"
    )]
    EmptyFrame { name: String, other: String, frame: usize },
    #[error(
        "{name} lacks {count} positions that {other} has; give the prediction first and the \
         reference second, or score only what both have with --allow-missing"
    )]
    MissingPoints { name: String, other: String, count: usize },
    #[error(
        "the sets have {} and {} points, but paired metrics need equally many",
        counts[0], counts[1]
    )]
    PointCounts { counts: [usize; 2] },
    #[error("the files have different ids, such as {id}; give corresponding points the same id")]
    Ids { id: f64 },
}

/// A change that alignment made to the data.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows its fields")]
pub enum Adjustment {
    RowsArePoints { dimension: usize },
    ConvertedUnits { unit: String },
    ConvertedToCartesian,
    PairedByTime { frame_count: usize },
    PairedById,
    UsedFileBox { geometry: Option<String> },
    ExcludedAbsentPoints { count: usize, absent_from: String, excluded_from: String },
}

impl fmt::Display for Adjustment {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::RowsArePoints { dimension } => write!(
                formatter,
                "rows are taken as points, so the clouds are in {dimension}D; transpose them if columns are points"
            ),
            Self::ConvertedUnits { unit } => {
                write!(formatter, "all coordinates are converted to {unit}")
            }
            Self::ConvertedToCartesian => write!(
                formatter,
                "longitude and latitude are converted to Earth-centred x, y, z, so distances are chords in metres"
            ),
            Self::PairedByTime { frame_count } => {
                write!(formatter, "the {frame_count} frames at common times are scored")
            }
            Self::PairedById => write!(formatter, "the points are paired by their ids"),
            Self::UsedFileBox { geometry } => {
                let geometry = geometry.as_deref().unwrap_or("each frame's box");
                write!(formatter, "distances are by the minimum image in {geometry} of the file")
            }
            Self::ExcludedAbsentPoints { count, absent_from, excluded_from } => write!(
                formatter,
                "{count} positions are absent from {absent_from}, and are excluded from {excluded_from} too"
            ),
        }
    }
}
