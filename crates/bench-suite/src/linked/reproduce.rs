//! `sciml reproduce`.

use anyhow::{Result, ensure};
use sciml_experiments::{
    Experiment, ExperimentOptions, NoteCallback, Reproduction, TrainingDevice,
    reproduce_experiments, run_liquid_benchmark,
};

use super::bench::summarise_outcome;
use crate::cli::{
    Device, ExperimentName, ReproduceArguments, Summary, create_progress, print_note,
};

pub fn run_reproduce(arguments: ReproduceArguments) -> Result<Summary> {
    let experiments: &[Experiment] = match arguments.name {
        ExperimentName::Operators => &[Experiment::Operators],
        ExperimentName::TimeStepping => &[Experiment::TimeStepping],
        ExperimentName::Brownian => &[Experiment::Brownian],
        ExperimentName::Mnist => &[Experiment::Mnist],
        ExperimentName::Drag => &[Experiment::Drag],
        ExperimentName::Liquid => &[Experiment::Liquid],
        ExperimentName::All => &Experiment::ALL,
    };
    #[cfg(feature = "torch")]
    super::libtorch::start_libtorch(
        match experiments.iter().any(|experiment| experiment.supports_gpu()) {
            true => arguments.device,
            false => Device::Cpu,
        },
    )?;
    let options = ExperimentOptions {
        is_quick: arguments.quick,
        seed: arguments.seed,
        mnist_directory: arguments.mnist,
        data_directory: arguments.data,
        flow_solver: arguments.solver.into(),
        flows_file: arguments.flows,
        device: match arguments.device {
            Device::Auto => TrainingDevice::Auto,
            Device::Cpu => TrainingDevice::Cpu,
            Device::Cuda => TrainingDevice::Cuda,
        },
        progress: create_progress(|stage| print_note(stage)),
        on_note: NoteCallback::new(|text| print_note(text)),
    };
    if experiments == [Experiment::Liquid] {
        let outcome = run_liquid_benchmark(&arguments.out, &options)?;
        return Ok(summarise_outcome(outcome)?.with_value("quick", arguments.quick));
    }
    summarise_reproduction(
        reproduce_experiments(experiments, &arguments.out, &options)?,
        arguments.quick,
    )
}

fn summarise_reproduction(reproduction: Reproduction, is_quick: bool) -> Result<Summary> {
    let Reproduction { results, failures, report, .. } = reproduction;
    let report = report.display().to_string();
    let mut lines = Vec::from_iter(
        failures.iter().map(|(experiment, error)| format!("{}: {error}", experiment.get_name())),
    );
    lines.extend((!results.is_empty()).then(|| format!("the other results are in {report}")));
    ensure!(failures.is_empty(), "{}", lines.join("\n"));
    let (mut summary, mut values) = (Summary::default(), serde_json::Map::new());
    for measurement in results.iter().flat_map(|result| &result.measurements) {
        summary = summary.with_table_value(&measurement.name, measurement.value);
        values.insert(measurement.name.clone(), measurement.value.into());
    }
    Ok(summary
        .with_json_value("results", values)
        .with_value("quick", is_quick)
        .with_value("seconds", results.iter().map(|result| result.seconds).sum::<f64>())
        .with_value("report", report))
}
