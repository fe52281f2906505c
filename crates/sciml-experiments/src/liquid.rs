//! The liquid paper: the particle benchmark on the two-jet data set.

use std::{
    io::Write,
    path::{Path, absolute},
};

use sciml_benchmark::{Bench, Config, Outcome, RunOptions};
use sciml_data::liquid::TwoJets;

use crate::{
    error::{Error, Result},
    measurement::ExperimentOutput,
    options::{ExperimentOptions, TrainingDevice},
};

/// The smallest number of runs that gives each scored split two.
const QUICK_RUN_COUNT: usize = 11;
/// The jets have collided and hit the floor by this time.
const QUICK_DURATION: f64 = 4.0;

/// Runs the benchmark on the two jets, with a check of the paper's claims in its report.
///
/// It leaves its config as `liquid.toml` in `output_directory`, which `sciml bench` can shard. A
/// cancelled run resumes from its simulated runs and finished jobs.
///
/// # Errors
/// If the simulation or the benchmark cannot run, or is cancelled. A model that fails is listed in
/// [`Outcome::failures`] instead.
pub fn run_liquid_benchmark(
    output_directory: impl AsRef<Path>,
    options: &ExperimentOptions,
) -> Result<Outcome> {
    let directory = output_directory.as_ref();
    #[cfg(feature = "torch")]
    gmls_nn::DeviceChoice::from(options.device).resolve_device().map_err(gmls_nn::Error::from)?;
    let full =
        TwoJets { seed: options.seed, progress: options.progress.clone(), ..TwoJets::default() };
    let quick = TwoJets { runs: QUICK_RUN_COUNT, duration: QUICK_DURATION, ..full.clone() };
    let jets = options.select_size(full, quick);
    let data_path = match &options.data_directory {
        Some(path) => (absolute(path).ok())
            .and_then(|path| path.into_os_string().into_string().ok())
            .ok_or_else(|| Error::DataDirectory(path.clone()))?,
        None => {
            let name = options.select_size("data", "quick-data");
            jets.generate(directory.join(name), |_| ())?;
            name.into()
        }
    };
    let recipe =
        options.select_size(include_str!("liquid.toml"), include_str!("liquid_quick.toml"));
    // A JSON string is also a TOML string.
    let (seed, runs, path) = (options.seed, jets.runs, serde_json::Value::from(data_path));
    let config_file = directory.join("liquid.toml");
    sciml_data::create_directory(directory)?;
    sciml_data::write_atomically(&config_file, |file| {
        write!(file, "seed = {seed}\n{recipe}\n[data]\npath = {path}\nruns = {runs}\n")
    })?;
    let run_options = RunOptions {
        shard: None,
        train_on_gpu: options.device == TrainingDevice::Cuda,
        check_paper_claims: true,
        progress: options.progress.clone(),
        on_note: options.on_note.clone(),
    };
    Ok(Bench::new(Config::read(config_file)?).run_with_options(directory, &run_options)?)
}

/// Runs it as one experiment of several, with the benchmark's files in the subdirectory `liquid`.
pub fn run_experiment(
    output_directory: &Path,
    options: &ExperimentOptions,
) -> Result<ExperimentOutput> {
    let Outcome { results, ranking, failures, notes, page, .. } =
        run_liquid_benchmark(output_directory.join("liquid"), options)?;
    if !failures.is_empty() {
        return Err(Error::FailedJobs(failures));
    }
    let mut output = ExperimentOutput { page, notes, measurements: Vec::new() };
    let description =
        "The mean squared error of rollouts; liquid/results.csv has the other metrics";
    for (name, value) in results.iter().filter(|(name, _)| ranking.contains(name)) {
        output.add_measurement(name, *value, None, description);
    }
    Ok(output)
}
