//! The result of every entry of a plan, as estimates, tables and named values.

use std::{fmt, path::PathBuf};

use metrics::Estimate;
use sciml_data::liquid::RunSplit;
use sciml_report::{Cell, Table};
use serde::{Deserialize, Serialize};

use crate::{
    config::Config,
    data::{BenchmarkData, SCORED_SPLITS},
    models::ModelFamily,
    plan::{Study, StudyEntry},
    runs::get_split_name,
    scores::{ForecastTask, METRICS, Scores},
};

const COST_NAMES: [&str; 3] = ["training_seconds", "seconds_per_step", "share_outside"];

/// The record of a training job. Scores depend on the model file through its digest.
#[derive(Serialize, Deserialize)]
pub struct TrainingRecord {
    pub seconds: f64,
    pub digest: String,
    #[serde(skip)]
    pub model_file: PathBuf,
}

pub struct FinishedEntry {
    pub scores: Scores,
    pub training: Option<TrainingRecord>,
    /// The predicted frames that the report plots.
    pub frames_file: PathBuf,
}

pub enum EntryState {
    Finished(Box<FinishedEntry>),
    Failed(String),
    /// Left to another shard, or to the merge.
    Pending,
    NeedsTorch,
}

pub struct ResultRow<'a> {
    pub entry: &'a StudyEntry,
    pub state: EntryState,
}

pub struct Results<'a> {
    pub rows: Vec<ResultRow<'a>>,
    pub data: &'a BenchmarkData,
    pub config: &'a Config,
}

impl fmt::Display for EntryState {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Finished(_) => formatter.write_str("finished"),
            Self::Failed(cause) => write!(formatter, "failed: {cause}"),
            Self::Pending => {
                formatter.write_str("pending: run the other shards, then run without --shard")
            }
            Self::NeedsTorch => {
                formatter.write_str("needs libtorch: build the command with `make build`")
            }
        }
    }
}

impl ResultRow<'_> {
    pub fn get_name(&self) -> &str {
        &self.entry.name
    }

    pub fn get_family(&self) -> Option<ModelFamily> {
        self.entry.predictor.get_training().map(|training| training.kind.family)
    }

    pub fn as_finished(&self) -> Option<&FinishedEntry> {
        if let EntryState::Finished(finished) = &self.state { Some(finished) } else { None }
    }

    pub fn get_scores(&self) -> Option<&Scores> {
        self.as_finished().map(|finished| &finished.scores)
    }

    pub fn get_training_seconds(&self) -> Option<f64> {
        Some(self.as_finished()?.training.as_ref()?.seconds)
    }

    pub fn get_seconds_per_step(&self) -> Option<f64> {
        self.get_scores()?.seconds_per_step
    }

    /// A metric on each run, infinite where the forecast diverged.
    pub fn list_samples(&self, task: ForecastTask, split: RunSplit, metric: &str) -> Vec<f64> {
        (self.get_scores().into_iter())
            .flat_map(|scores| &scores.samples)
            .filter(|sample| sample.task == task && sample.split == split)
            .filter_map(|sample| match sample.values.is_empty() {
                true => Some(f64::INFINITY),
                false => sample.values.get(metric).copied(),
            })
            .collect()
    }

    pub fn estimate_metric(
        &self,
        task: ForecastTask,
        split: RunSplit,
        metric: &str,
    ) -> Option<Estimate> {
        Estimate::from_samples(self.list_samples(task, split, metric))
    }

    pub fn compute_mse(&self, task: ForecastTask, split: RunSplit) -> Option<f64> {
        self.estimate_metric(task, split, "mse").map(|estimate| estimate.mean)
    }

    /// The fraction of particles outside the box in the whole-run rollouts.
    pub fn compute_fraction_outside(&self) -> Option<f64> {
        let fractions = self.get_scores()?.whole_runs.iter().filter_map(|run| run.fraction_outside);
        Estimate::from_samples(fractions).map(|estimate| estimate.mean)
    }

    /// The values of [`COST_NAMES`].
    fn list_costs(&self) -> [Option<f64>; 3] {
        [self.get_training_seconds(), self.get_seconds_per_step(), self.compute_fraction_outside()]
    }

    /// Every estimate that it has, with the names of its task, split and metric.
    fn list_estimates(&self) -> Vec<([&'static str; 3], Estimate)> {
        let mut estimates = Vec::new();
        for task in ForecastTask::ALL {
            for split in SCORED_SPLITS {
                estimates.extend(METRICS.into_iter().filter_map(|metric| {
                    let keys = [task.get_name(), get_split_name(split), metric];
                    Some((keys, self.estimate_metric(task, split, metric)?))
                }));
            }
        }
        estimates
    }

    /// The prefix of its results' names.
    fn format_key_prefix(&self) -> String {
        let (name, study) = (self.get_name(), self.entry.study);
        match study.get_parameter() {
            Some(value) => format!("{}={value}/{name}", study.get_name()),
            None if study == Study::Main => name.into(),
            None => format!("{}/{name}", study.get_name()),
        }
    }
}

impl<'a> Results<'a> {
    /// The finished rows of one study.
    pub fn iter_finished(&self, study: Study) -> impl Iterator<Item = &ResultRow<'a>> + Clone {
        self.rows.iter().filter(move |row| row.entry.study == study && row.as_finished().is_some())
    }

    pub fn find_finished(&self, study: Study, name: &str) -> Option<&ResultRow<'a>> {
        self.iter_finished(study).find(|row| row.get_name() == name)
    }

    /// The finished models, by rollout MSE on the ranking split. Those without one come last.
    pub fn rank_models(&self) -> Vec<&ResultRow<'a>> {
        let (mut rows, split) =
            (Vec::from_iter(self.iter_finished(Study::Main)), self.data.get_ranking_split());
        let compute_error =
            |row: &ResultRow| row.compute_mse(ForecastTask::Rollout, split).unwrap_or(f64::NAN);
        rows.sort_by(|a, b| compute_error(a).total_cmp(&compute_error(b)));
        rows
    }

    /// The name of the result by which each model is ranked.
    pub fn list_ranking_keys(&self) -> Vec<String> {
        let split = get_split_name(self.data.get_ranking_split());
        self.rank_models()
            .iter()
            .map(|row| format!("{}/rollout/{split}/mse", row.get_name()))
            .collect()
    }

    pub fn list_failures(&self) -> Vec<String> {
        let failed = self.rows.iter().filter(|row| matches!(row.state, EntryState::Failed(_)));
        failed.map(|row| format!("{} {}", row.entry, row.state)).collect()
    }

    pub fn count_pending(&self) -> usize {
        self.rows.iter().filter(|row| matches!(row.state, EntryState::Pending)).count()
    }

    /// Every finite error and cost, by name.
    pub fn list_named_values(&self) -> Vec<(String, f64)> {
        let mut values = Vec::new();
        for row in &self.rows {
            let errors = row
                .list_estimates()
                .into_iter()
                .map(|(keys, estimate)| (keys.join("/"), estimate.mean));
            let costs = COST_NAMES.into_iter().zip(row.list_costs());
            let costs = costs.filter_map(|(key, value)| Some((key.into(), value?)));
            let finite = errors.chain(costs).filter(|(_, value)| value.is_finite());
            let prefix = row.format_key_prefix();
            values.extend(finite.map(|(key, value)| (format!("{prefix}/{key}"), value)));
        }
        values
    }

    /// The tables of results, of studies and of costs.
    pub fn build_tables(&self) -> [Table; 3] {
        let columns = ["model", "task", "split", "metric", "value", "stderr"];
        let mut results = Table::new(columns);
        let mut studies = Table::new(["study", "setting"].into_iter().chain(columns));
        let mut costs = Table::new(
            ["study", "setting", "model"].into_iter().chain(COST_NAMES).chain(["status"]),
        );
        let to_cell = |value: Option<f64>| value.map_or("".into(), Cell::from);
        for row in &self.rows {
            let study = row.entry.study;
            let labels =
                [study.get_name().into(), to_cell(study.get_parameter()), row.get_name().into()];
            for (keys, Estimate { mean, standard_error }) in row.list_estimates() {
                let cells = labels.iter().cloned().chain(keys.map(Cell::from));
                let cells = cells.chain([mean.into(), to_cell(standard_error)]);
                match study {
                    Study::Main => results.add_row(cells.skip(2)),
                    _ => studies.add_row(cells),
                }
            }
            let status = row.state.to_string().into();
            costs.add_row(labels.into_iter().chain(row.list_costs().map(to_cell)).chain([status]));
        }
        [results, studies, costs]
    }
}
