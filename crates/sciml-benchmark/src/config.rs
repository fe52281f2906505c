//! The TOML file that describes a benchmark.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::{ConfigError, Error};

const VERSION: u32 = 1;
/// A larger count of starts, steps, runs, modes or neighbours is taken to be a typing error.
const MAX_COUNT: usize = 100_000;

/// The data, models and studies of a benchmark. `docs/benchmark.md` lists the keys.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(rename = "version")]
    _version: u32,
    pub(crate) title: String,
    /// The seed of the weights, the batches and the noise.
    pub seed: u64,
    pub(crate) models: Option<Vec<String>>,
    pub(crate) training_seconds: Option<f64>,
    pub(crate) data: DataConfig,
    pub(crate) scoring: ScoringConfig,
    pub(crate) studies: StudiesConfig,
    /// From a model's name to its table.
    pub(crate) model: Map<String, Value>,
    #[serde(skip)]
    pub(crate) file: PathBuf,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DataConfig {
    pub path: Paths,
    pub train: Paths,
    pub tuning: Paths,
    pub test: Paths,
    pub validation: Paths,
    pub runs: Option<usize>,
    pub bounds: Option<Vec<[f64; 2]>>,
    pub periodic: Option<Vec<f64>>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "it must be a path in quotes, or a list of them")]
pub enum Paths {
    One(String),
    Many(Vec<String>),
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScoringConfig {
    pub horizon: usize,
    pub starts: Option<usize>,
    pub whole_runs: usize,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StudiesConfig {
    pub training_seconds: Option<f64>,
    pub ranks: Vec<usize>,
    pub neighbours: Vec<usize>,
    pub noise: Vec<f64>,
    pub noise_models: Option<Vec<String>>,
    pub one_run: bool,
    pub ensemble: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            _version: VERSION,
            title: "Particle models, compared".into(),
            seed: 0,
            models: None,
            training_seconds: None,
            data: DataConfig::default(),
            scoring: ScoringConfig::default(),
            studies: StudiesConfig::default(),
            model: Map::new(),
            file: PathBuf::new(),
        }
    }
}

impl Default for ScoringConfig {
    fn default() -> Self {
        Self { horizon: 20, starts: None, whole_runs: 1 }
    }
}

impl Default for Paths {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl Paths {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(path) => std::slice::from_ref(path),
            Self::Many(paths) => paths,
        }
    }
}

impl Config {
    /// Reads and validates a TOML file. The paths in it are relative to its directory.
    ///
    /// # Errors
    /// If the file cannot be parsed, or a value is out of range.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let config = Self { file: path.into(), ..sciml_data::read_toml(path, VERSION)? };
        config.validate_values().map_err(|cause| Error::Config { path: path.into(), cause })?;
        Ok(config)
    }

    /// The directory to which its paths are relative.
    pub(crate) fn get_directory(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }

    fn validate_values(&self) -> Result<(), ConfigError> {
        let Self { data, scoring, studies, .. } = self;
        let is_given = |paths: &Paths| !paths.as_slice().is_empty();
        let has_scored_runs = is_given(&data.test) || is_given(&data.validation);
        let are_paths_valid = match is_given(&data.path) {
            true => !(is_given(&data.train) || is_given(&data.tuning) || has_scored_runs),
            false => is_given(&data.train) && has_scored_runs,
        };
        if !are_paths_valid {
            return Err(ConfigError::DataPaths);
        }
        let require_range = |is_valid, key, value, expected: &str| match is_valid {
            true => Ok(()),
            false => Err(ConfigError::OutOfRange { key, value, expected: expected.into() }),
        };
        let counts = [("horizon", scoring.horizon)]
            .into_iter()
            .chain(scoring.starts.map(|starts| ("starts", starts)))
            .chain(data.runs.map(|runs| ("runs", runs)))
            .chain(studies.ranks.iter().map(|&rank| ("ranks", rank)))
            .chain(studies.neighbours.iter().map(|&count| ("neighbours", count)));
        for (key, count) in counts {
            let expected = format!("from 1 to {MAX_COUNT}");
            require_range((1..=MAX_COUNT).contains(&count), key, count as f64, &expected)?;
        }
        for seconds in self.training_seconds.into_iter().chain(studies.training_seconds) {
            let is_valid = seconds > 0.0 && seconds < 1e9;
            require_range(is_valid, "training_seconds", seconds, "positive and below 1e9")?;
        }
        let noise = studies.noise.iter().map(|&level| ("noise", level));
        let periods = data.periodic.iter().flatten().map(|&period| ("periodic", period));
        for (key, value) in noise.chain(periods) {
            require_range(value >= 0.0 && value.is_finite(), key, value, "0 or more")?;
        }
        Ok(())
    }
}
