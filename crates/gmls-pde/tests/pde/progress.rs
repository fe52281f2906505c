//! Progress reports and cancellation.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use gmls_core::Cloud;
use gmls_pde::{Discretisation, Error, Fit, Learner, Map, Progress, Stepper};
use ndarray::{Array1, Array2, Axis};
use sciml_data::fields::jittered_grid;

use crate::discovery::evaluate_burgers_solution;

/// Runs `call` to its end, then cancels it at the start, middle and end of each stage.
#[track_caller]
fn check_progress<T>(expected_stages: &[&str], call: impl Fn(Progress) -> Result<T, Error>) {
    let updates = Arc::new(Mutex::new(Vec::new()));
    let recorded = updates.clone();
    let progress = Progress::new(move |update| {
        recorded.lock().unwrap().push((update.stage.to_owned(), update.completed, update.total));
        ControlFlow::Continue(())
    });
    call(progress).unwrap();
    let updates = updates.lock().unwrap();
    let stages = Vec::from_iter(updates.chunk_by(|a, b| a.0 == b.0));
    assert_eq!(Vec::from_iter(stages.iter().map(|stage| &stage[0].0)), expected_stages);
    for stage in stages {
        let final_count = stage.iter().map(|update| update.1).max().unwrap();
        assert!(stage[0].2.is_none_or(|total| total == final_count), "{stage:?}");
        for threshold in [0, final_count / 2, final_count] {
            let name = stage[0].0.clone();
            let result = call(Progress::new(move |update| {
                match update.stage == name && update.completed >= threshold {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                }
            }));
            assert!(matches!(result, Err(Error::Cancelled)), "{} at {threshold}", stage[0].0);
        }
    }
}

#[test]
fn learning_prediction_and_integration_can_be_cancelled() {
    let points = jittered_grid(&[100], &[6.0], 0.5, 1).unwrap();
    let (cloud, times) = (Cloud::new(points.view()).unwrap(), Array1::linspace(0.0, 4.0, 41));
    let snapshots = Array2::from_shape_fn((41, 100), |(n, i)| {
        evaluate_burgers_solution(points[[i, 0]], times[n])
    });
    // No linear equation fits Burgers' solution, so both forms are tried.
    check_progress(&["fitting the weak form", "fitting the strong form"], |progress| {
        let learner = Learner::new(Map::Linear).with_progress(progress);
        learner.evolution(&cloud, times.view(), snapshots.view())
    });
    let learner = Learner::new(Map::Quadratic);
    let model = learner.evolution(&cloud, times.view(), snapshots.view()).unwrap().model;
    check_progress(&["predicting samples"], |progress| {
        model.predict_with_progress(points.view(), snapshots.view(), None, &progress)
    });
    check_progress(&["integrating in time"], |progress| {
        model.integrate_with_progress(points.view(), snapshots.row(0), &[0.0, 0.3, 1.0], &progress)
    });
}

#[test]
fn learning_and_running_a_scheme_can_be_cancelled() {
    let edges = Array1::linspace(0.0, std::f64::consts::TAU, 31);
    check_progress(&["checking stability", "advancing the state"], |progress| {
        let mesh =
            Discretisation::from_finite_volumes(edges.view(), true, 4)?.with_progress(progress);
        let before = mesh.get_centres().sin().insert_axis(Axis(0));
        mesh.learn_step(before.view(), (&before * 0.9).view(), 0.1)?.advance_state(before.row(0), 9)
    });
}

#[test]
fn options_and_models_are_send_and_sync() {
    fn assert_send_sync<T: Send + Sync>() {}
    assert_send_sync::<(Learner, Fit, Discretisation, Stepper, Error)>();
}
