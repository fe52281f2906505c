//! The two-jet data set as a directory, written run by run so that an interrupted call can resume.

use super::{RunSplit, RunSummary, Scene, run::simulate_scene, schedule::schedule_entries};
use crate::{
    Dataset, Error, LagrangeBench, LagrangeFile, atomic::create_directory,
    checks::require_parameter, read, settings, write,
};
use rayon::prelude::*;
use sciml_base::{Progress, ProgressStage};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// The version of the directory layout, and of the solver's results.
const VERSION: u32 = 1;
const MANIFEST: &str = "manifest.json";

/// Far more than a disk holds; it rejects a mistyped count before any allocation.
const MAX_RUNS: usize = 100_000;

/// The options of the two-jet data set. The default is 100 runs of 15 s.
#[derive(Clone, Debug)]
pub struct TwoJets {
    /// The number of runs. More can be added to a directory later.
    pub runs: usize,
    /// The simulated time of each.
    pub duration: f64,
    /// The time between stored frames.
    pub frame_interval: f64,
    /// The seed of all the scenes.
    pub seed: u64,
    /// Receives the stage `simulating frames`, over all runs, and can cancel the call after any
    /// frame. Finished runs are kept.
    pub progress: Progress,
}

impl Default for TwoJets {
    fn default() -> Self {
        Self {
            runs: 100,
            duration: 15.0,
            frame_interval: 0.05,
            seed: 0,
            progress: Progress::default(),
        }
    }
}

/// A finished run in a directory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    /// Its files are `NAME.npz`, `NAME.toml` and `NAME.json`.
    pub name: String,
    /// The split that it belongs to.
    pub split: RunSplit,
    /// Its cost and error measures.
    pub summary: RunSummary,
    /// Whether it existed before this call of [`TwoJets::generate`].
    #[serde(skip)]
    pub resumed: bool,
}

/// A directory of runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunCollection {
    version: u32,
    seed: u64,
    duration: f64,
    frame_interval: f64,
    /// The runs, in order.
    pub runs: Vec<RunRecord>,
    #[serde(skip)]
    directory: PathBuf,
}

impl TwoJets {
    /// The scene of one run.
    pub fn build_scene(&self, run: usize) -> Scene {
        let frame_interval = Some(self.frame_interval);
        Scene { duration: self.duration, frame_interval, ..Scene::from_two_jets(self.seed, run) }
    }

    /// Simulates the runs that are missing from `directory`, in parallel, and calls `on_run` as
    /// each run is ready.
    pub fn generate(
        &self,
        directory: impl AsRef<Path>,
        on_run: impl Fn(&RunRecord) + Sync,
    ) -> Result<RunCollection, Error> {
        let (directory, &Self { runs, duration, frame_interval, seed, .. }) =
            (directory.as_ref(), self);
        let is_valid = (1..=MAX_RUNS).contains(&runs);
        require_parameter(is_valid, "the number of runs", runs as f64, "from 1 to 100,000")?;
        schedule_entries(&self.build_scene(0))?;
        create_directory(directory)?;
        let (version, manifest) = (VERSION, directory.join(MANIFEST));
        let mut collection = RunCollection {
            version,
            seed,
            duration,
            frame_interval,
            runs: vec![],
            directory: directory.into(),
        };
        let mut listed_count = 0;
        if manifest.exists() {
            let existing = RunCollection::open_directory(directory)?;
            if (existing.version, existing.seed, existing.duration, existing.frame_interval)
                != (version, seed, duration, frame_interval)
            {
                return Err(Error::OtherSettings(directory.into()));
            }
            listed_count = existing.runs.len();
        } else {
            settings::write_json(&manifest, &collection)?;
        }
        let allows_threads = runs < rayon::current_num_threads();
        let frame_count = runs as u64 * self.build_scene(0).get_frame_count() as u64;
        let stage = self.progress.start_stage("simulating frames", Some(frame_count));
        let generate_run = |run| {
            self.load_or_simulate_run(directory, run, allows_threads, &stage).inspect(&on_run)
        };
        let records = (0..runs).into_par_iter().with_max_len(1).map(generate_run);
        collection.runs = records.collect::<Result<_, _>>()?;
        // A request for fewer runs must not remove the others from the manifest.
        if runs >= listed_count {
            settings::write_json(&manifest, &collection)?;
        }
        Ok(collection)
    }

    fn load_or_simulate_run(
        &self,
        directory: &Path,
        run: usize,
        allows_threads: bool,
        stage: &ProgressStage,
    ) -> Result<RunRecord, Error> {
        let name = format!("run_{run:03}");
        let file = |extension| directory.join(&name).with_extension(extension);
        let scene = self.build_scene(run);
        // The record is written last, so it marks the other files as complete.
        if file("npz").is_file()
            && let Ok(record) = settings::read_json(&file("json"), VERSION)
        {
            stage.advance_by(scene.get_frame_count() as u64)?;
            return Ok(RunRecord { resumed: true, ..record });
        }
        let result = simulate_scene(&scene, None, allows_threads, stage)?;
        scene.write_toml(file("toml"))?;
        write(file("npz"), &result.data)?;
        let (split, summary) = (RunSplit::from_run_index(run), result.summary);
        let record = RunRecord { name: name.clone(), split, summary, resumed: false };
        settings::write_json(&file("json"), &record)?;
        Ok(record)
    }
}

impl RunCollection {
    /// The runs that [`TwoJets::generate`] has finished in `directory`; none if it was interrupted.
    pub fn open_directory(directory: impl AsRef<Path>) -> Result<Self, Error> {
        let directory = directory.as_ref();
        Ok(Self {
            directory: directory.into(),
            ..settings::read_json(&directory.join(MANIFEST), VERSION)?
        })
    }

    /// The runs of one split.
    pub fn select_split(&self, split: RunSplit) -> impl Iterator<Item = &RunRecord> {
        self.runs.iter().filter(move |record| record.split == split)
    }

    /// A run's arrays, as [`LiquidRun::data`](super::LiquidRun::data) lists them.
    pub fn read_run(&self, record: &RunRecord) -> Result<Dataset, Error> {
        read(self.directory.join(format!("{}.npz", record.name)))
    }

    /// The maximum errors and particle count over all runs, and the cost of the runs that were not
    /// resumed.
    pub fn compute_summary(&self) -> RunSummary {
        let mut total = RunSummary::default();
        for RunRecord { summary, resumed, .. } in &self.runs {
            total.particles = total.particles.max(summary.particles);
            total.escapes += summary.escapes;
            total.density_error = total.density_error.max(summary.density_error);
            total.splash_density_error =
                total.splash_density_error.max(summary.splash_density_error);
            if !resumed {
                total.steps += summary.steps;
                total.particle_steps += summary.particle_steps;
                total.seconds += summary.seconds;
            }
        }
        total
    }

    /// Writes the runs in LagrangeBench's layout. Its `valid.h5` serves for tuning, and its
    /// `test.h5` gets the test runs and then the validation runs.
    pub fn write_lagrangebench(&self, directory: impl AsRef<Path>) -> Result<(), Error> {
        let mut layout = LagrangeBench::default();
        for (split, file) in [
            (RunSplit::Train, LagrangeFile::Train),
            (RunSplit::Tuning, LagrangeFile::Valid),
            (RunSplit::Test, LagrangeFile::Test),
            (RunSplit::Validation, LagrangeFile::Test),
        ] {
            self.select_split(split)
                .try_for_each(|record| layout.add(file, &self.read_run(record)?))?;
        }
        layout.write(directory)
    }

    /// A run's scene.
    pub fn read_scene(&self, record: &RunRecord) -> Result<Scene, Error> {
        Scene::read_toml(self.directory.join(format!("{}.toml", record.name)))
    }
}
