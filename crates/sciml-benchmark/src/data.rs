//! The runs of a benchmark, and the start frames from which they are scored.

use std::ops::Range;

use dd_baselines::{HISTORY, Motion};
use rayon::prelude::*;
use sciml_data::liquid::RunSplit;
use sciml_report::Table;

use crate::{
    config::Config,
    error::{Error, RunError},
    notes::NoteLog,
    runs::{MIN_FRAME_COUNT, RunInfo, get_split_name},
    splits::read_split_runs,
    store::compute_motion_digest,
};

pub const SCORED_SPLITS: [RunSplit; 2] = [RunSplit::Test, RunSplit::Validation];
/// By default this many start frames are divided among the scored runs,
const DEFAULT_TOTAL_STARTS: usize = 60;
/// but each run gets at least this many.
const MIN_STARTS_PER_RUN: usize = 5;

pub struct BenchmarkData {
    /// In the order train, tuning, test, validation.
    pub motions: Vec<Motion>,
    pub runs: Vec<RunInfo>,
    /// The indices of the files' axes that are kept.
    pub axes: Vec<usize>,
    pub horizon: usize,
    starts_per_run: Option<usize>,
}

impl BenchmarkData {
    pub fn read(config: &Config, log: &mut NoteLog) -> Result<Self, Error> {
        let (mut runs, axes) = read_split_runs(config, log)?;
        runs.par_iter_mut().for_each(|(info, motion)| info.digest = compute_motion_digest(motion));
        let mut horizon = config.scoring.horizon;
        for (index, (info, motion)) in runs.iter().enumerate() {
            let frame_count = motion.get_frame_count();
            if frame_count < MIN_FRAME_COUNT {
                let cause =
                    RunError::TooFewFrames { found: frame_count, required: MIN_FRAME_COUNT };
                return Err(info.create_error(cause));
            }
            if SCORED_SPLITS.contains(&info.split) {
                horizon = horizon.min(frame_count - 1 - get_first_start_frame(motion));
                let duplicate = runs[..index].iter().find(|(other, _)| other.digest == info.digest);
                if let Some((other, _)) = duplicate
                    && other.split == RunSplit::Train
                {
                    return Err(info.create_error(RunError::EqualsTrainingRun(other.name.clone())));
                }
            }
        }
        if horizon < config.scoring.horizon {
            log.add_note(format!("the shortest scored run allows a horizon of only {horizon}"));
        }
        let (runs, motions) = runs.into_iter().unzip();
        Ok(Self { motions, runs, axes, horizon, starts_per_run: config.scoring.starts })
    }

    /// The indices of the runs in `split`.
    pub fn get_split_range(&self, split: RunSplit) -> Range<usize> {
        let count_before = |limit| self.runs.partition_point(|run| (run.split as usize) < limit);
        count_before(split as usize)..count_before(split as usize + 1)
    }

    /// The indices of the test and validation runs.
    pub fn get_scored_range(&self) -> Range<usize> {
        self.get_split_range(RunSplit::Test).start..self.motions.len()
    }

    /// The scored splits that have runs.
    pub fn list_scored_splits(&self) -> Vec<RunSplit> {
        SCORED_SPLITS.into_iter().filter(|&split| !self.get_split_range(split).is_empty()).collect()
    }

    /// The split by which models are ranked: validation if it has runs, and otherwise test.
    pub fn get_ranking_split(&self) -> RunSplit {
        self.runs[self.runs.len() - 1].split
    }

    /// The index of the run that the report plots.
    pub fn get_plotted_run(&self) -> usize {
        self.get_split_range(self.get_ranking_split()).start
    }

    /// The start frame of the plotted rollout: an early one, since motion tends to decay.
    pub fn get_plotted_start_frame(&self) -> usize {
        let starts = self.list_start_frames(self.get_plotted_run());
        starts[starts.len() / 4]
    }

    /// The frames from which a run is scored: the midpoints of equal intervals.
    pub fn list_start_frames(&self, run: usize) -> Vec<usize> {
        let motion = &self.motions[run];
        let first = get_first_start_frame(motion);
        let available = motion.get_frame_count().saturating_sub(self.horizon.max(2) + first).max(1);
        let default_count =
            MIN_STARTS_PER_RUN.max(DEFAULT_TOTAL_STARTS / self.get_scored_range().len());
        let count = self.starts_per_run.unwrap_or(default_count).min(available);
        (0..count).map(|index| first + (2 * index + 1) * available / (2 * count)).collect()
    }

    pub fn list_digests(&self, runs: Range<usize>) -> Vec<(&str, RunSplit)> {
        self.runs[runs].iter().map(|info| (info.digest.as_str(), info.split)).collect()
    }

    /// The runs and start frames that a file of predictions must cover.
    pub fn build_starts_table(&self) -> Table {
        let mut table = Table::new(["run", "split", "start", "horizon"]);
        for run in self.get_scored_range() {
            let RunInfo { name, split, frame_offset, .. } = &self.runs[run];
            for start in self.list_start_frames(run) {
                let labels = [name.as_str().into(), get_split_name(*split).into()];
                let numbers =
                    [frame_offset + start, self.horizon].map(|number| number.to_string().into());
                table.add_row(labels.into_iter().chain(numbers));
            }
        }
        table
    }
}

/// The first frame with a full history, or with a partial one in a short run.
pub fn get_first_start_frame(motion: &Motion) -> usize {
    HISTORY.min(motion.get_frame_count() / 3)
}
