//! The experiments as a library.

use std::{fs, ops::ControlFlow};

use sciml_experiments::{
    Error, Experiment, ExperimentOptions, Progress, Reproduction, reproduce_experiments,
};

fn create_options_cancelled_at(stage: &'static str) -> ExperimentOptions {
    let progress = Progress::new(move |update| match update.stage == stage {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    });
    ExperimentOptions { is_quick: true, progress, ..ExperimentOptions::default() }
}

#[test]
fn options_results_and_errors_are_send_and_sync() {
    fn assert_send_sync<T: Send + Sync>() {}
    assert_send_sync::<(ExperimentOptions, Reproduction, Error)>();
}

#[test]
fn cancellation_keeps_the_results_of_finished_experiments() {
    let directory = tempfile::tempdir().unwrap();
    let experiments = [Experiment::Brownian, Experiment::Operators];
    let options = create_options_cancelled_at("running operators");
    let result = reproduce_experiments(&experiments, &directory, &options);
    assert!(matches!(result, Err(Error::Cancelled(_))));
    let table = fs::read_to_string(directory.path().join("results.csv")).unwrap();
    assert!(table.contains("brownian,diffusivity,") && !table.contains("operators"));
}

#[test]
fn cancellation_within_an_experiment_is_not_listed_as_a_failure() {
    let directory = tempfile::tempdir().unwrap();
    let options = create_options_cancelled_at("simulating frames");
    let result = reproduce_experiments(&[Experiment::Brownian], &directory, &options);
    assert!(matches!(result, Err(Error::Cancelled(_))));
}

#[test]
fn failed_experiment_is_listed_with_its_cause() {
    let directory = tempfile::tempdir().unwrap();
    let flows_file = Some(directory.path().join("missing.npz"));
    let options = ExperimentOptions { flows_file, ..ExperimentOptions::default() };
    let reproduction = reproduce_experiments(&[Experiment::Drag], &directory, &options).unwrap();
    let [(Experiment::Drag, error)] = &reproduction.failures[..] else {
        panic!("{:?}", reproduction.failures);
    };
    assert_eq!(matches!(error, Error::Data(_)), cfg!(feature = "torch"), "{error}");
    assert_eq!(matches!(error, Error::NeedsTorch), cfg!(not(feature = "torch")), "{error}");
    assert!(reproduction.results.is_empty() && !reproduction.report.exists());
}
