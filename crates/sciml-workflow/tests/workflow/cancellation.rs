use std::ops::ControlFlow;

use sciml_workflow::{
    Progress,
    compare::CompareOptions,
    derive::{DeriveOperator, DeriveOptions},
    dmd::{DmdOptions, decompose_snapshots},
    learn::{LearnOptions, LearnedModel, learn_model},
    predict::{PredictOptions, predict_outputs},
    sciml_data::brownian::Brownian,
    simulate::{SimulationOptions, simulate_brownian},
};

use crate::fixtures::*;

#[test]
fn every_workflow_can_be_cancelled() {
    let cancel = || Progress::new(|_| ControlFlow::Break(()));
    let points = create_cloud(30);
    let shifted = create_dataset([("points", points.pow2().into_dyn())]);
    let cloud =
        create_dataset([("u", evaluate_wave(&points).into_dyn()), ("points", points.into_dyn())]);
    let options =
        DeriveOptions { progress: cancel(), ..DeriveOptions::new([DeriveOperator::Value]) };
    assert_error(derive_field(&cloud, &options), "cancelled");
    let options = CompareOptions { progress: cancel(), ..CompareOptions::default() };
    assert_error(compare_datasets(&cloud, &shifted, &options), "cancelled");

    let heat = create_heat_data();
    assert_error(
        decompose_snapshots(&heat, &DmdOptions { progress: cancel(), ..DmdOptions::default() }),
        "cancelled",
    );
    assert_error(
        learn_model(&heat, &LearnOptions { progress: cancel(), ..LearnOptions::default() }, None),
        "cancelled",
    );
    let mut options =
        PredictOptions { until: Some(1.0), progress: cancel(), ..PredictOptions::default() };
    options.names.inputs = Some("snapshots".into());
    assert_error(
        predict_outputs(&LearnedModel::Equation(learn_equation(&heat)), &heat, &options),
        "cancelled",
    );

    let directory = tempfile::tempdir().unwrap();
    let options = SimulationOptions {
        directory: directory.path().into(),
        no_plots: true,
        progress: cancel(),
    };
    assert_error(
        simulate_brownian(&Brownian { particles: 100, ..Brownian::default() }, &options),
        "cancelled",
    );
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}

#[test]
fn models_can_be_shared_between_threads() {
    fn assert_send_sync<T: Send + Sync + 'static>() {}
    assert_send_sync::<LearnedModel>();
    assert_send_sync::<sciml_workflow::dmd::Decomposition>();
}
