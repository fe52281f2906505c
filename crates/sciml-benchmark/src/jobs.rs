//! Runs the training and scoring jobs whose results are not in the store.
//!
//! A job's error is only ever shown as text, so the code that runs inside jobs uses `anyhow`.

use std::{
    borrow::Cow,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    time::Instant,
};

use anyhow::{Context, Result, anyhow, ensure};
use dd_baselines::{Ensemble, Forecaster, Linear, Motion, Reduced};
use sciml_base::Cancelled;
use sciml_data::liquid::RunSplit;
use serde_json::{Value, json};

use crate::{
    config::Config,
    data::BenchmarkData,
    error::Error,
    notes::NoteLog,
    options::RunOptions,
    plan::{Plan, PredictorSpec, Study, StudyEntry, TrainingSpec},
    predictors::{ForecastSource, ObservationNoise, resolve_prediction_path},
    results::{EntryState, FinishedEntry, ResultRow, TrainingRecord},
    scores::Scores,
    scoring::Protocol,
    store::{JobKey, JobStore, compute_file_digest},
};

pub struct JobRunner<'a> {
    data: &'a BenchmarkData,
    store: &'a JobStore,
    config: &'a Config,
    options: &'a RunOptions,
    pub trained_count: usize,
    pub scored_count: usize,
    pub elapsed_seconds: f64,
}

/// Turns a panic in a model into the failure of its job.
fn catch_panic<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<&str>().copied();
        let message = message.or(panic.downcast_ref::<String>().map(String::as_str));
        Err(anyhow!("it panicked: {}", message.unwrap_or("no message")))
    })
}

/// The message of a job's error, or the error itself if it must stop the whole run: a cancellation
/// or a failed write, after which later jobs would be lost and their report replace a better one.
fn format_recoverable_error(error: anyhow::Error) -> Result<String, Error> {
    let message = format!("{error:#}");
    let data_error = match error.downcast() {
        Ok(dd_baselines::Error::Data(cause)) => Some(cause),
        Ok(dd_baselines::Error::Cancelled) => return Err(Cancelled.into()),
        #[cfg(feature = "torch")]
        Ok(dd_baselines::Error::Training(sciml_train::Error::Cancelled)) => {
            return Err(Cancelled.into());
        }
        Ok(_) => None,
        Err(error) if error.is::<Cancelled>() => return Err(Cancelled.into()),
        Err(error) => error.downcast().ok(),
    };
    match data_error {
        Some(cause @ sciml_data::Error::Write { .. }) => Err(cause.into()),
        _ => Ok(message),
    }
}

impl<'a> JobRunner<'a> {
    pub fn new(
        data: &'a BenchmarkData,
        store: &'a JobStore,
        config: &'a Config,
        options: &'a RunOptions,
    ) -> Self {
        Self {
            data,
            store,
            config,
            options,
            trained_count: 0,
            scored_count: 0,
            elapsed_seconds: 0.0,
        }
    }

    /// Runs this shard's entries, and reads the others from the store.
    pub fn run_plan<'p>(
        &mut self,
        plan: &'p Plan,
        log: &mut NoteLog,
    ) -> Result<Vec<ResultRow<'p>>, Error> {
        let mut rows: Vec<ResultRow> = Vec::new();
        for entry in &plan.entries {
            let is_merge_job = matches!(entry.predictor, PredictorSpec::Ensemble);
            let is_assigned = (self.options.shard)
                .is_none_or(|shard| !is_merge_job && shard.contains_group(entry.group_index));
            let state = self.resolve_state(entry, &rows, is_assigned)?;
            if let EntryState::Failed(cause) = &state {
                log.add_note(format!("{entry} failed: {cause}"));
            }
            rows.push(ResultRow { entry, state });
        }
        // Other shards may have finished more entries in the meantime.
        for index in 0..rows.len() {
            if matches!(rows[index].state, EntryState::Pending) {
                rows[index].state = self.resolve_state(rows[index].entry, &rows[..index], false)?;
            }
        }
        Ok(rows)
    }

    /// Runs the entry's jobs if it `is_assigned` to this shard, and otherwise only reads the store.
    fn resolve_state(
        &mut self,
        entry: &StudyEntry,
        previous_rows: &[ResultRow],
        is_assigned: bool,
    ) -> Result<EntryState, Error> {
        if entry.predictor.needs_torch() {
            return Ok(EntryState::NeedsTorch);
        }
        Ok(match catch_panic(|| self.load_or_score(entry, previous_rows, is_assigned)) {
            Ok(Some(finished)) => EntryState::Finished(Box::new(finished)),
            Ok(None) => EntryState::Pending,
            Err(error) => match format_recoverable_error(error)? {
                message if is_assigned => EntryState::Failed(message),
                _ => EntryState::Pending,
            },
        })
    }

    fn report_job_start(&self, stage_name: &str) -> Result<(), Cancelled> {
        self.options.progress.start_stage(stage_name, None).advance_by(0)
    }

    fn compute_noise(&self, training: &TrainingSpec) -> ObservationNoise {
        match training.noise_level > 0.0 {
            true => ObservationNoise {
                deviation: training.noise_level
                    * self.data.motions[0].compute_typical_displacement(),
                seed: self.config.seed,
            },
            false => ObservationNoise::default(),
        }
    }

    /// `None` if the model is neither stored nor assigned to this shard.
    fn load_or_train(
        &mut self,
        entry: &StudyEntry,
        training: &TrainingSpec,
        is_assigned: bool,
    ) -> Result<Option<TrainingRecord>> {
        let (data, noise) = (self.data, self.compute_noise(training));
        let run_ranges = match training.uses_one_run {
            true => [0..1, 0..0],
            false => [RunSplit::Train, RunSplit::Tuning].map(|split| data.get_split_range(split)),
        };
        let digests = run_ranges.clone().map(|runs| data.list_digests(runs));
        let key = JobKey::from_inputs(json!({
            "train": training.to_key_json(), "runs": digests, "noise": noise.to_key_json(),
        }));
        let model_file = self.store.get_file_path(&key, "safetensors");
        let is_intact = |record: &TrainingRecord| {
            compute_file_digest(&model_file).is_ok_and(|digest| digest == record.digest)
        };
        let stored = self.store.read_record(&key).filter(is_intact);
        if stored.is_some() || !is_assigned {
            return Ok(stored.map(|record| TrainingRecord { model_file, ..record }));
        }
        self.report_job_start(&format!("training {entry}"))?;
        let observe_runs = |runs: Range<usize>| -> Result<Cow<[Motion]>> {
            if noise.deviation == 0.0 {
                return Ok(data.motions[runs].into());
            }
            runs.map(|run| Ok(noise.apply_to_run(data, run)?.into_owned())).collect()
        };
        let [training_runs, tuning_runs] = run_ranges.map(observe_runs);
        let (training_runs, tuning_runs) = (training_runs?, tuning_runs?);
        let create = training.kind.create.as_ref().context("it needs libtorch")?;
        let mut model = create(&mut training.settings.clone())?;
        let start_time = Instant::now();
        model.fit(&training_runs, &tuning_runs)?;
        let seconds = start_time.elapsed().as_secs_f64();
        model.save(&model_file)?;
        let record =
            TrainingRecord { seconds, digest: compute_file_digest(&model_file)?, model_file };
        self.store.write_record(&key, &record)?;
        self.trained_count += 1;
        self.elapsed_seconds += seconds;
        Ok(Some(record))
    }

    /// `None` if the scores are neither stored nor assigned to this shard.
    fn load_or_score(
        &mut self,
        entry: &StudyEntry,
        previous_rows: &[ResultRow],
        is_assigned: bool,
    ) -> Result<Option<FinishedEntry>> {
        let (data, predictor) = (self.data, &entry.predictor);
        let training = match predictor.get_training() {
            Some(spec) => match self.load_or_train(entry, spec, is_assigned)? {
                None => return Ok(None),
                record => record,
            },
            None => None,
        };
        let run_count = data.motions.len();
        let protocol = Protocol {
            runs: if entry.study == Study::OneRun { 1..run_count } else { data.get_scored_range() },
            is_complete: matches!(entry.study, Study::Main | Study::Floor),
            whole_run_count: match (entry.study, predictor) {
                (Study::Main, PredictorSpec::Model(_)) => {
                    self.config.scoring.whole_runs.min(run_count)
                }
                _ => 0,
            },
        };
        let starts = Vec::from_iter(protocol.runs.clone().map(|run| data.list_start_frames(run)));
        let key = JobKey::from_inputs(json!({
            "score": self.build_predictor_key(predictor, previous_rows)?,
            "model": training.as_ref().map(|record| &record.digest),
            "protocol": protocol, "runs": data.list_digests(protocol.runs.clone()),
            "starts": starts, "horizon": data.horizon,
        }));
        let frames_file = self.store.get_file_path(&key, "npz");
        let scores = match self.store.read_record(&key) {
            Some(scores) => scores,
            None if !is_assigned => return Ok(None),
            None => {
                self.report_job_start(&format!("scoring {entry}"))?;
                let model_file =
                    training.as_ref().map_or(Path::new(""), |record| &record.model_file);
                let start_time = Instant::now();
                let (scores, plotted_frames) =
                    self.compute_scores(predictor, model_file, previous_rows, &protocol)?;
                let seconds = start_time.elapsed().as_secs_f64();
                if !plotted_frames.get_variables().is_empty() {
                    sciml_data::write(&frames_file, &plotted_frames)?;
                }
                self.store.write_record(&key, &scores)?;
                self.scored_count += 1;
                self.elapsed_seconds += seconds;
                scores
            }
        };
        Ok(Some(FinishedEntry { scores, training, frames_file }))
    }

    /// Every input of a predictor's forecasts, except its own model file.
    fn build_predictor_key(
        &self,
        predictor: &PredictorSpec,
        previous_rows: &[ResultRow],
    ) -> Result<Value> {
        let data = self.data;
        Ok(match predictor {
            PredictorSpec::Model(spec) => {
                json!({ "model": spec.to_key_json(), "noise": self.compute_noise(spec).to_key_json() })
            }
            PredictorSpec::ModesOnly(_) => json!("modes alone"),
            PredictorSpec::Projection(_) => json!("projection"),
            PredictorSpec::Simulator => json!({ "simulator": self.config.seed }),
            PredictorSpec::PredictionFiles(pattern) => {
                let digest_run =
                    |run| compute_file_digest(&resolve_prediction_path(pattern, data, run)?);
                let digests: Vec<_> =
                    data.get_scored_range().map(digest_run).collect::<Result<_>>()?;
                json!({ "predictions": digests })
            }
            PredictorSpec::Ensemble => {
                let members = iter_ensemble_members(previous_rows)
                    .map(|(name, spec, record)| json!([name, spec.to_key_json(), record.digest]));
                let tuning = data.list_digests(data.get_split_range(RunSplit::Tuning));
                json!({ "ensemble": Vec::from_iter(members), "tuning": tuning })
            }
        })
    }

    fn compute_scores(
        &self,
        predictor: &PredictorSpec,
        model_file: &Path,
        previous_rows: &[ResultRow],
        protocol: &Protocol,
    ) -> Result<(Scores, sciml_data::Dataset)> {
        let data = self.data;
        let score = |predictor: ForecastSource| protocol.score_predictor(&predictor, data);
        match predictor {
            PredictorSpec::Model(spec) => score(ForecastSource::Model(
                &*(spec.kind.load)(model_file)?,
                self.compute_noise(spec),
            )),
            PredictorSpec::ModesOnly(_) => {
                let mut model = Reduced::<Linear>::load(model_file)?;
                model.keep_residual = false;
                score(ForecastSource::Model(&model, ObservationNoise::default()))
            }
            PredictorSpec::Projection(_) => {
                score(ForecastSource::Projection(&Reduced::load(model_file)?))
            }
            PredictorSpec::Simulator => score(ForecastSource::Simulator { seed: self.config.seed }),
            PredictorSpec::PredictionFiles(pattern) => {
                score(ForecastSource::PredictionFiles(pattern))
            }
            PredictorSpec::Ensemble => {
                let models = iter_ensemble_members(previous_rows)
                    .map(|(_, spec, record)| (spec.kind.load)(&record.model_file))
                    .collect::<Result<Vec<_>, _>>()?;
                ensure!(!models.is_empty(), "no model has finished that could be a member");
                let mut ensemble = Ensemble::new(models);
                ensemble.fit(&[], &data.motions[data.get_split_range(RunSplit::Tuning)])?;
                let (mut scores, plotted_frames) =
                    score(ForecastSource::Model(&ensemble, ObservationNoise::default()))?;
                let names = iter_ensemble_members(previous_rows).map(|(name, ..)| name.into());
                scores.ensemble_weights =
                    names.zip(ensemble.get_weights().iter().copied()).collect();
                Ok((scores, plotted_frames))
            }
        }
    }
}

/// The finished models of the leaderboard.
fn iter_ensemble_members<'r>(
    rows: &'r [ResultRow],
) -> impl Iterator<Item = (&'r str, &'r TrainingSpec, &'r TrainingRecord)> {
    rows.iter().filter(|row| row.entry.study == Study::Main).filter_map(|row| {
        let record = row.as_finished()?.training.as_ref()?;
        Some((row.get_name(), row.entry.predictor.get_training()?, record))
    })
}
