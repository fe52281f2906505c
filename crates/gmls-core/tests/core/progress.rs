//! Progress reports, cancellation and thread safety.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use gmls_core::{
    Cloud, DampedStencils, Error, Gmls, Neighbours, Operator, Progress, Reconstruction, Stencils,
    Support, Surface,
};

use crate::fixtures::*;

const POINT_COUNT: u64 = 3000;

/// Runs each call that fits, with a callback that cancels once `cancel_at` targets are complete.
/// Returns each call's result, and the counts that it reported.
fn run_all_calls(cancel_at: u64) -> Vec<(Result<(), Error>, Vec<u64>)> {
    let counts = Arc::new(Mutex::new(Vec::new()));
    let recorded_counts = Arc::clone(&counts);
    let progress = Progress::new(move |update| {
        assert_eq!((update.stage, update.total), ("fitting targets", Some(POINT_COUNT)));
        recorded_counts.lock().unwrap().push(update.completed);
        match update.completed >= cancel_at {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    });
    let points = generate_random_points(POINT_COUNT as usize, 2, 1);
    let (cloud, field) = (Cloud::new(points.view()).unwrap(), points.column(0));
    let fit = Gmls::order(2).support(Support::Radius(0.1)).with_progress(progress).on(&cloud);
    let calls: [&dyn Fn() -> Result<(), Error>; 5] = [
        &|| fit.evaluate_all(field, &[Operator::Gradient]).map(drop),
        &|| fit.stencils(Operator::Laplacian).map(drop),
        &|| fit.backward(field, Operator::Laplacian, field).map(drop),
        &|| fit.compute_diagnostics().map(drop),
        &|| fit.clone().damped::<f32>(0.1).map(drop),
    ];
    calls.iter().map(|call| (call(), std::mem::take(&mut *counts.lock().unwrap()))).collect()
}

#[test]
fn progress_counts_from_zero_to_the_target_count() {
    for (result, counts) in run_all_calls(u64::MAX) {
        assert_eq!(result, Ok(()));
        assert_eq!((counts[0], counts.iter().max()), (0, Some(&POINT_COUNT)));
        assert!(counts.len() > 10);
    }
}

#[test]
fn cancellation_stops_before_the_last_target() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    for cancel_at in [0, 500] {
        for (result, counts) in pool.install(|| run_all_calls(cancel_at)) {
            assert_eq!(result, Err(Error::Cancelled));
            assert!(counts.iter().all(|&count| count < POINT_COUNT), "{counts:?}");
        }
    }
}

#[test]
fn surface_fit_can_be_cancelled() {
    let cloud = Cloud::new(generate_random_points(100, 3, 1).view()).unwrap();
    let gmls = Gmls::order(2).with_progress(Progress::new(|_| ControlFlow::Break(())));
    assert_eq!(Surface::new(&cloud, &gmls).unwrap_err(), Error::Cancelled);
}

#[test]
fn public_types_are_send_and_sync() {
    fn assert_send_sync<T: Send + Sync>() {}
    assert_send_sync::<(Gmls, Cloud, Neighbours, Reconstruction, Surface, Error)>();
    assert_send_sync::<(Stencils, DampedStencils<f32>)>();
}
