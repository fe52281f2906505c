//! The entry point: a config gives a plan, whose jobs give scores and a report.

use std::{
    collections::BTreeSet,
    io::Write,
    path::{Path, PathBuf},
    rc::Rc,
};

use dd_baselines::Forecaster;
use sciml_data::write_atomically;
use sciml_report::Page;

use crate::{
    config::Config,
    data::BenchmarkData,
    error::Error,
    jobs::JobRunner,
    models::{self, ModelFamily, ModelKind},
    notes::NoteLog,
    options::RunOptions,
    plan::Plan,
    report,
    results::Results,
    slurm,
    store::JobStore,
};

const OUTPUT_FILES: [&str; 5] =
    ["report.html", "starts.csv", "results.csv", "studies.csv", "costs.csv"];

/// A benchmark that is ready to run.
pub struct Bench {
    config: Config,
    kinds: Vec<Rc<ModelKind>>,
}

/// The results of a benchmark, whose report and tables have been written.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// Every finite result by name, such as `dmd/rollout/test/mse`.
    pub results: Vec<(String, f64)>,
    /// The name of the result by which each model is ranked, from the best model to the worst.
    pub ranking: Vec<String>,
    /// Each job that failed, with its cause. The next run retries it.
    pub failures: Vec<String>,
    /// Assumptions about the data, and work that was skipped or failed.
    pub notes: Vec<String>,
    /// The number of models that this run trained.
    pub trained: usize,
    /// The number of entries that this run scored.
    pub scored: usize,
    /// The number of entries left to other shards, or to the run that merges them.
    pub pending: usize,
    /// The wall-clock time of this run's jobs.
    pub seconds: f64,
    /// The path of the HTML report.
    pub report: PathBuf,
    /// The report's content.
    pub page: Page,
}

/// The scripts that run a benchmark on a Slurm cluster.
#[derive(Debug)]
#[non_exhaustive]
pub struct SlurmScripts {
    /// The script that submits the job array and its merge step.
    pub submit_script: PathBuf,
    /// Assumptions about the data, and work that will be skipped.
    pub notes: Vec<String>,
}

impl Bench {
    /// The benchmark of this config, with the built-in models.
    pub fn new(config: Config) -> Self {
        Self { config, kinds: models::list_built_in_kinds().into_iter().map(Rc::new).collect() }
    }

    /// Adds a custom model, which `create` returns unfitted. A config can list it by its name.
    ///
    /// Its results are stored under `revision`: change that whenever the model's code changes.
    pub fn with_model<F: Forecaster + 'static>(
        mut self,
        revision: &str,
        create: impl Fn() -> F + 'static,
    ) -> Self {
        let kind = ModelKind::new(create().name(), ModelFamily::Custom, move |_| Ok(create()));
        self.kinds.retain(|other| other.name != kind.name);
        self.kinds.push(Rc::new(ModelKind { revision: revision.into(), ..kind }));
        self
    }

    /// [`run_with_options`](Self::run_with_options) with the default options, for programs that
    /// use `anyhow`. The error downcasts to [`Error`].
    pub fn run(&self, output_directory: impl AsRef<Path>) -> anyhow::Result<Outcome> {
        Ok(self.run_with_options(output_directory, &RunOptions::default())?)
    }

    /// Runs the jobs that `output_directory` does not hold yet, and writes the report there.
    ///
    /// # Errors
    /// If the config or the data is invalid, a result cannot be written, or the run is cancelled.
    /// A model that fails is listed in [`Outcome::failures`] instead.
    pub fn run_with_options(
        &self,
        output_directory: impl AsRef<Path>,
        options: &RunOptions,
    ) -> Result<Outcome, Error> {
        let (directory, mut log) = (output_directory.as_ref(), NoteLog::new(&options.on_note));
        let (plan, data) = self.prepare_run(directory, options, &mut log)?;
        let outputs @ [report_file, starts_file, table_files @ ..] =
            &OUTPUT_FILES.map(|name| directory.join(name));
        self.check_outputs(&data, outputs)?;
        write_atomically(starts_file, |file| file.write_all(&data.build_starts_table().to_csv()))?;
        let store = JobStore::open(directory.join("jobs"))?;
        let mut runner = JobRunner::new(&data, &store, &self.config, options);
        let rows = runner.run_plan(&plan, &mut log)?;
        let results = Results { rows, data: &data, config: &self.config };
        for (path, table) in table_files.iter().zip(results.build_tables()) {
            write_atomically(path, |file| file.write_all(&table.to_csv()))?;
        }
        let page = report::build_page(&results, options.check_paper_claims)?;
        let html = page.render_html(&self.config.title)?;
        write_atomically(report_file, |file| file.write_all(html.as_bytes()))?;
        Ok(Outcome {
            results: results.list_named_values(),
            ranking: results.list_ranking_keys(),
            failures: results.list_failures(),
            notes: log.notes,
            trained: runner.trained_count,
            scored: runner.scored_count,
            pending: results.count_pending(),
            seconds: runner.elapsed_seconds,
            report: report_file.clone(),
            page,
        })
    }

    /// Writes a Slurm job array and its merge step into `output_directory/slurm`.
    ///
    /// They run `command`, a program with its arguments, with `--shard I/N` and `--threads N` added.
    ///
    /// # Errors
    /// If the config or the data is invalid, or the scripts cannot be written.
    pub fn write_slurm_scripts(
        &self,
        output_directory: impl AsRef<Path>,
        command: &[String],
        needs_gpu: bool,
    ) -> Result<SlurmScripts, Error> {
        let (directory, options) = (output_directory.as_ref(), RunOptions::default());
        let mut log = NoteLog::new(&options.on_note);
        let (plan, _) = self.prepare_run(directory, &options, &mut log)?;
        let submit_script =
            slurm::write_scripts(&directory.join("slurm"), command, plan.group_count, needs_gpu)?;
        Ok(SlurmScripts { submit_script, notes: log.notes })
    }

    /// The number of shards that would have work. It does not read the data.
    ///
    /// # Errors
    /// If a model or its settings are invalid.
    pub fn count_shards(&self) -> Result<usize, Error> {
        let options = RunOptions::default();
        Ok(self.build_plan(&options, &mut NoteLog::new(&options.on_note))?.group_count)
    }

    fn build_plan(&self, options: &RunOptions, log: &mut NoteLog) -> Result<Plan, Error> {
        Plan::new(&self.config, &self.kinds, options, log)
            .map_err(|cause| Error::Config { path: self.config.file.clone(), cause })
    }

    /// Validates the config and the data before any job starts.
    fn prepare_run(
        &self,
        output_directory: &Path,
        options: &RunOptions,
        log: &mut NoteLog,
    ) -> Result<(Plan, BenchmarkData), Error> {
        let mut plan = self.build_plan(options, log)?;
        let data = BenchmarkData::read(&self.config, log)?;
        sciml_data::create_directory(output_directory)?;
        plan.adapt_to_data(&data, log);
        Ok((plan, data))
    }

    /// Rejects outputs that cannot be written, or that would replace an input.
    fn check_outputs(&self, data: &BenchmarkData, outputs: &[PathBuf]) -> Result<(), Error> {
        let inputs = data.runs.iter().map(|run| &run.path).chain([&self.config.file]);
        let inputs = BTreeSet::from_iter(inputs).into_iter();
        let input_files = BTreeSet::from_iter(inputs.flat_map(sciml_data::list_source_files));
        for output in outputs {
            sciml_data::check_destination(output)?;
            for input in input_files.iter().filter(|_| output.exists()) {
                sciml_data::check_input_preserved(input, output)?;
            }
        }
        Ok(())
    }
}
