//! The entries that a config asks to be trained and scored.

use std::{fmt, path::PathBuf, rc::Rc};

use sciml_data::liquid::RunSplit;
use serde_json::{Map, Value, json};

use crate::{
    config::{Config, StudiesConfig},
    data::BenchmarkData,
    error::ConfigError,
    models::{ModelFamily, ModelKind},
    notes::NoteLog,
    options::RunOptions,
    settings::ModelSettings,
};

pub const ENSEMBLE: &str = "ensemble";
pub const CHAOS_FLOOR: &str = "chaos floor";
pub const MODES_ONLY: &str = "dmd, modes alone";
pub const PROJECTION_FLOOR: &str = "projection floor";

type Result<T> = std::result::Result<T, ConfigError>;

/// The part of the benchmark that an entry belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum Study {
    Main,
    Floor,
    Rank(usize),
    Neighbours(usize),
    /// The standard deviation, as a fraction of the typical displacement in one frame.
    Noise(f64),
    OneRun,
}

/// A model with its settings, and the view of the data that it is trained on.
#[derive(Clone)]
pub struct TrainingSpec {
    pub kind: Rc<ModelKind>,
    pub settings: ModelSettings,
    pub noise_level: f64,
    pub uses_one_run: bool,
}

/// The source of an entry's predictions.
#[derive(Clone)]
pub enum PredictorSpec {
    Model(TrainingSpec),
    /// DMD without the residual outside the span of its modes.
    ModesOnly(TrainingSpec),
    /// The true frames, projected onto DMD's modes.
    Projection(TrainingSpec),
    Simulator,
    /// A path in which `{run}` is replaced by a run's name.
    PredictionFiles(PathBuf),
    Ensemble,
}

pub struct StudyEntry {
    pub name: String,
    pub study: Study,
    pub predictor: PredictorSpec,
    /// Entries with the same training form one group, which runs on one shard.
    pub group_index: usize,
}

pub struct Plan {
    pub entries: Vec<StudyEntry>,
    pub group_count: usize,
}

impl Study {
    /// Its name in tables.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Main => "",
            Self::Floor => "floor",
            Self::Rank(_) => "rank",
            Self::Neighbours(_) => "neighbours",
            Self::Noise(_) => "noise",
            Self::OneRun => "one-run",
        }
    }

    /// The value of the parameter that it varies.
    pub fn get_parameter(self) -> Option<f64> {
        match self {
            Self::Rank(count) | Self::Neighbours(count) => Some(count as f64),
            Self::Noise(level) => Some(level),
            Self::Main | Self::Floor | Self::OneRun => None,
        }
    }
}

impl fmt::Display for StudyEntry {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (name, study) = (&self.name, self.study.get_name());
        match self.study.get_parameter() {
            Some(value) => write!(formatter, "{name} ({study} {value})"),
            None if self.study == Study::OneRun => write!(formatter, "{name} ({study})"),
            None => formatter.write_str(name),
        }
    }
}

impl TrainingSpec {
    /// Validates the settings by constructing the model.
    fn new(kind: &Rc<ModelKind>, mut settings: ModelSettings) -> Result<Self> {
        if let Some(create) = &kind.create {
            create(&mut settings)?;
            settings.reject_unknown_keys()?;
        }
        Ok(Self { kind: kind.clone(), settings, noise_level: 0.0, uses_one_run: false })
    }

    fn map_settings(self, change: impl FnOnce(ModelSettings) -> ModelSettings) -> Result<Self> {
        Self::new(&self.kind, change(self.settings))
    }

    /// Every input of the training except the runs.
    pub fn to_key_json(&self) -> Value {
        let Self { kind, settings, noise_level, uses_one_run } = self;
        json!({
            "model": kind.name, "revision": kind.revision, "settings": settings.resolved,
            "noise": noise_level, "one_run": uses_one_run,
        })
    }
}

impl PredictorSpec {
    /// Parses the table `[model.NAME]`, which may be absent for a built-in or custom kind.
    fn from_config(
        name: &str,
        config: &Config,
        kinds: &[Rc<ModelKind>],
        options: &RunOptions,
    ) -> Result<Self> {
        if [ENSEMBLE, CHAOS_FLOOR, PROJECTION_FLOOR].contains(&name) {
            return Err(ConfigError::ReservedName);
        }
        if name.is_empty() || name.contains(char::is_control) {
            return Err(ConfigError::InvalidName);
        }
        let create_type_error = |key: &str, value: Value, reason: &str| ConfigError::InvalidValue {
            key: key.into(),
            value: value.to_string(),
            reason: reason.into(),
        };
        let mut table = match config.model.get(name).cloned() {
            None => Map::new(),
            Some(Value::Object(table)) => table,
            Some(value) => {
                return Err(create_type_error(name, value, "it must be a table, [model.NAME]"));
            }
        };
        let mut take_string = |key| match table.remove(key) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(value) => Err(create_type_error(key, value, "it must be in quotes")),
        };
        let (kind, predictions) = (take_string("kind")?, take_string("predictions")?);
        if let Some(path) = predictions {
            return match kind.is_none() && table.is_empty() {
                true => Ok(Self::PredictionFiles(config.get_directory().join(path))),
                false => Err(ConfigError::PredictionsWithSettings),
            };
        }
        let requested = kind.as_deref().unwrap_or(name);
        let Some(kind) = kinds.iter().find(|kind| kind.name.eq_ignore_ascii_case(requested)) else {
            let available = kinds.iter().map(|kind| kind.name).collect();
            return Err(ConfigError::UnknownModel { name: requested.into(), available });
        };
        let settings = ModelSettings::new(table, config.training_seconds, config.seed, options);
        Ok(Self::Model(TrainingSpec::new(kind, settings)?))
    }

    pub fn get_training(&self) -> Option<&TrainingSpec> {
        match self {
            Self::Model(spec) | Self::ModesOnly(spec) | Self::Projection(spec) => Some(spec),
            _ => None,
        }
    }

    /// Whether it needs libtorch, and this build lacks it.
    pub fn needs_torch(&self) -> bool {
        self.get_training().is_some_and(|training| training.kind.create.is_none())
    }
}

impl Plan {
    pub fn new(
        config: &Config,
        kinds: &[Rc<ModelKind>],
        options: &RunOptions,
        log: &mut NoteLog,
    ) -> Result<Self> {
        let parse_model = |name: &str| {
            PredictorSpec::from_config(name, config, kinds, options)
                .map_err(|cause| ConfigError::Model { name: name.into(), cause: cause.into() })
        };
        let mut plan = Self { entries: Vec::new(), group_count: 0 };
        let table_names = config.model.keys().cloned();
        let list_all =
            || kinds.iter().map(|kind| kind.name.into()).chain(table_names.clone()).collect();
        let names: Vec<String> = config.models.clone().unwrap_or_else(list_all);
        for name in &names {
            plan.add_entry(name, Study::Main, parse_model(name)?);
        }
        for name in table_names.filter(|name| !names.contains(name)) {
            parse_model(&name)?;
            log.add_note(format!("the model {name:?} has a table, but `models` leaves it out"));
        }
        let skipped = plan.entries.iter().filter(|entry| entry.predictor.needs_torch());
        let skipped = Vec::from_iter(skipped.map(|entry| entry.name.as_str())).join(", ");
        if !skipped.is_empty() {
            log.add_note(format!(
                "{skipped}: left out, as this build lacks libtorch; `make build` has it"
            ));
        }
        let parse_training = |name: &str| {
            let training = parse_model(name)?.get_training().cloned();
            training.ok_or_else(|| ConfigError::UntrainableModel(name.into()))
        };
        plan.add_studies(&config.studies, &parse_training)?;
        if plan.group_count == 0 { Err(ConfigError::NoRunnableModel) } else { Ok(plan) }
    }

    fn add_studies(
        &mut self,
        studies: &StudiesConfig,
        parse_training: &dyn Fn(&str) -> Result<TrainingSpec>,
    ) -> Result<()> {
        let create_study_training = |name: &str| {
            parse_training(name)?
                .map_settings(|settings| settings.with_study_seconds(studies.training_seconds))
        };
        let create_dmd_training = |rank: Value| {
            parse_training("dmd")?.map_settings(|settings| settings.with_override("rank", rank))
        };
        let (mut trained_names, mut reduced_ranks) = (Vec::new(), Vec::new());
        for entry in &self.entries {
            let Some(training) = entry.predictor.get_training() else { continue };
            trained_names.push(entry.name.clone());
            if training.kind.family == ModelFamily::Reduced {
                reduced_ranks.extend(training.settings.resolved.get("rank").cloned());
            }
        }
        for rank in reduced_ranks {
            let name = format!("{PROJECTION_FLOOR}, rank {rank}");
            self.add_entry(
                &name,
                Study::Floor,
                PredictorSpec::Projection(create_dmd_training(rank)?),
            );
        }
        for &rank in &studies.ranks {
            let (study, training) = (Study::Rank(rank), create_dmd_training(rank.into())?);
            self.add_entry("dmd", study, PredictorSpec::Model(training.clone()));
            self.add_entry(MODES_ONLY, study, PredictorSpec::ModesOnly(training.clone()));
            self.add_entry(PROJECTION_FLOOR, study, PredictorSpec::Projection(training));
        }
        for &count in &studies.neighbours {
            let connections = json!([{ "nearest": count }]);
            let training = create_study_training("gnn")?
                .map_settings(|settings| settings.with_override("connections", connections))?;
            self.add_entry("gnn", Study::Neighbours(count), PredictorSpec::Model(training));
        }
        for name in studies.noise_models.as_ref().unwrap_or(&trained_names) {
            let training = create_study_training(name)?;
            for &noise_level in &studies.noise {
                let training = TrainingSpec { noise_level, ..training.clone() };
                self.add_entry(name, Study::Noise(noise_level), PredictorSpec::Model(training));
            }
        }
        for name in trained_names.iter().filter(|_| studies.one_run) {
            let training = TrainingSpec { uses_one_run: true, ..create_study_training(name)? };
            self.add_entry(name, Study::OneRun, PredictorSpec::Model(training));
        }
        if studies.ensemble {
            self.add_entry(ENSEMBLE, Study::Main, PredictorSpec::Ensemble);
        }
        Ok(())
    }

    /// Adds the chaos floor for simulated runs, and removes a study that the runs do not allow.
    pub fn adapt_to_data(&mut self, data: &BenchmarkData, log: &mut NoteLog) {
        let can_restart = |run: usize| data.runs[run].is_simulated && data.axes.len() == 2;
        if data.get_scored_range().all(can_restart) {
            self.add_entry(CHAOS_FLOOR, Study::Floor, PredictorSpec::Simulator);
        }
        if data.get_split_range(RunSplit::Train).len() < 2
            && self.entries.iter().any(|entry| entry.study == Study::OneRun)
        {
            log.add_note("there is only one training run, so the study `one_run` is left out");
            self.entries.retain(|entry| entry.study != Study::OneRun);
        }
    }

    fn add_entry(&mut self, name: &str, study: Study, predictor: PredictorSpec) {
        if self.entries.iter().any(|entry| entry.name == name && entry.study == study) {
            return;
        }
        let get_key = |spec: &PredictorSpec| spec.get_training().map(TrainingSpec::to_key_json);
        let key = get_key(&predictor);
        let existing_group = (self.entries.iter())
            .find(|entry| key.is_some() && get_key(&entry.predictor) == key)
            .map(|entry| entry.group_index);
        let group_index = existing_group.unwrap_or(self.group_count);
        let has_shard_work =
            !predictor.needs_torch() && !matches!(predictor, PredictorSpec::Ensemble);
        self.group_count += usize::from(existing_group.is_none() && has_shard_work);
        self.entries.push(StudyEntry { name: name.into(), study, predictor, group_index });
    }
}
