//! The errors that stop a benchmark. A failed job is not one: the outcome lists it.

use std::path::PathBuf;

/// Why a benchmark did not run to its end.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The config is invalid.
    #[error("in {}: {cause}", path.display())]
    Config {
        /// The config file.
        path: PathBuf,
        /// What is invalid.
        cause: ConfigError,
    },
    /// One run cannot be used.
    #[error("cannot use {path:?}: {cause}")]
    Run {
        /// The run's file, pattern or directory.
        path: PathBuf,
        /// Why.
        cause: RunError,
    },
    /// A path of the config is not a valid glob pattern.
    #[error("{pattern:?} is not a valid pattern: {reason}")]
    InvalidPattern {
        /// The pattern.
        pattern: String,
        /// The parser's message.
        reason: &'static str,
    },
    /// A pattern matches no file.
    #[error("nothing matches {0:?}; paths are relative to the config's directory")]
    NoMatch(PathBuf),
    /// The manifest in this directory of simulated runs is empty.
    #[error("{0:?} lists no runs; repeat `sciml simulate liquid` to finish them")]
    EmptyManifest(PathBuf),
    /// A path cannot be listed or resolved.
    #[error("cannot read {path:?}: {cause}")]
    Io {
        /// The path.
        path: PathBuf,
        /// The operating system's error.
        cause: std::io::Error,
    },
    /// No run is in the training split.
    #[error("no run is left to train on; give some under `train`")]
    NoTrainingRuns,
    /// No coordinate varies in any run.
    #[error("all positions are the same, so there is nothing to forecast")]
    ConstantPositions,
    /// The text is not a shard.
    #[error("the shard is {0:?}, but must be I/N with I from 1 to N")]
    InvalidShard(String),
    /// Slurm would misread the path of this directory.
    #[error(
        "Slurm rewrites % and \\ in the paths of its logs, so it cannot use {0:?}; choose another output directory"
    )]
    SlurmDirectory(PathBuf),
    /// The command for Slurm cannot be quoted for a shell.
    #[error("the command {0:?} contains a NUL character; remove it")]
    SlurmCommand(Vec<String>),
    /// The progress callback cancelled the run. Finished jobs are stored.
    #[error(transparent)]
    Cancelled(#[from] sciml_base::Cancelled),
    /// A file could not be read or written.
    #[error(transparent)]
    Data(#[from] sciml_data::Error),
    /// An operation on the runs' trajectories failed.
    #[error(transparent)]
    Motion(#[from] dd_baselines::Error),
    /// A metric for a plot failed.
    #[error(transparent)]
    Metric(#[from] metrics::Error),
    /// The report could not be rendered.
    #[error(transparent)]
    Report(#[from] sciml_report::Error),
}

/// What is invalid in a config.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// The table `[data]` has too few paths, or conflicting ones.
    #[error("[data] needs either `path`, or `train` with `test` or `validation`")]
    DataPaths,
    /// A number is out of range.
    #[error("`{key}` has {value}; it must be {expected}")]
    OutOfRange {
        /// The key.
        key: &'static str,
        /// Its value.
        value: f64,
        /// The valid range.
        expected: String,
    },
    /// A value has the wrong type.
    #[error("`{key}` is {value}: {reason}")]
    InvalidValue {
        /// The key.
        key: String,
        /// Its value.
        value: String,
        /// What was expected.
        reason: String,
    },
    /// A model has no setting of this name.
    #[error("there is no key {key:?}; the keys are {}", available.join(", "))]
    UnknownKey {
        /// The key.
        key: String,
        /// The model's keys.
        available: Vec<String>,
    },
    /// There is no model kind of this name.
    #[error(
        "there is no model {name:?}; the models are {}, and any table [model.NAME] with `kind` or `predictions`",
        available.join(", ")
    )]
    UnknownModel {
        /// The requested kind.
        name: String,
        /// The built-in and custom kinds.
        available: Vec<&'static str>,
    },
    /// One model's name or table is invalid.
    #[error("model {name:?}: {cause}")]
    Model {
        /// The model's name.
        name: String,
        /// What is invalid.
        cause: Box<ConfigError>,
    },
    /// A model has the name of a study's entry.
    #[error("the name is reserved for a study; choose another")]
    ReservedName,
    /// A model's name is empty or has a control character.
    #[error("a name must be one line of text")]
    InvalidName,
    /// A table has both `predictions` and settings.
    #[error("`predictions` takes no other key in its table")]
    PredictionsWithSettings,
    /// A study needs to train this model, which is a file of predictions.
    #[error("the studies must train {0:?}, but it is a file of predictions")]
    UntrainableModel(String),
    /// No listed model is available in this build.
    #[error("no model can run; list one under `models`")]
    NoRunnableModel,
}

/// Why one run cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The file holds a single cloud.
    #[error("it is one cloud, but a run needs `points` [T, N, d]")]
    SingleCloud,
    /// Particles jump across an axis by no single length.
    #[error(
        "particles jump across the whole of axis {axis} (from 0) by unequal lengths; give `periodic` under [data], with 0 for an open axis"
    )]
    UndeclaredPeriod {
        /// The axis.
        axis: usize,
    },
    /// The config's box has another dimension than the run, which has this one.
    #[error("`bounds` and `periodic` need an entry for each of its {0} axes")]
    BoxDimension(usize),
    /// The frame times are not evenly spaced.
    #[error("its frames are from {min_interval} to {max_interval} apart; resample it evenly")]
    UnevenTimes {
        /// The shortest time between consecutive frames.
        min_interval: f64,
        /// The longest.
        max_interval: f64,
    },
    /// Its frame interval differs from that of another run.
    #[error("its frames are {found} apart, but those of {reference:?} {expected}; resample it")]
    IntervalMismatch {
        /// Its interval.
        found: f64,
        /// The other run's interval.
        expected: f64,
        /// The other run's name.
        reference: String,
    },
    /// Its dimension differs from that of another run.
    #[error("it has {found} axes, but {reference:?} has {expected}; remove one of the runs")]
    DimensionMismatch {
        /// Its dimension.
        found: usize,
        /// The other run's dimension.
        expected: usize,
        /// The other run's name.
        reference: String,
    },
    /// It has too few frames.
    #[error("it has {found} frames; a run needs {required}")]
    TooFewFrames {
        /// Its frame count.
        found: usize,
        /// The minimum.
        required: usize,
    },
    /// It must be split in time, but has too few frames.
    #[error("it is too short to be split in time; give more runs, or one of 16 frames or more")]
    TooShortToSplit,
    /// It is scored, but equals the training run of this name.
    #[error("it is scored, but equals the training run {0:?}; remove one of them")]
    EqualsTrainingRun(String),
    /// Its arrays are not a trajectory.
    #[error(transparent)]
    Data(#[from] sciml_data::Error),
    /// Its positions or box are invalid.
    #[error(transparent)]
    Motion(#[from] dd_baselines::Error),
}
