//! Progress reports and cancellation of the simulators.

use sciml_data::{
    Error, Progress,
    brownian::Brownian,
    cylinder::{Flows, Solver},
    liquid::{DamBreak, Scene, TwoJets},
};
use std::{
    ops::ControlFlow,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

fn create_cancelling_progress(threshold: u64) -> Progress {
    Progress::new(move |update| match update.completed >= threshold {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    })
}

/// Checks that `call` can be cancelled, and that it otherwise reports all of `expected_total`.
#[track_caller]
fn check_progress<T>(expected_total: u64, call: impl Fn(Progress) -> Result<T, Error>) {
    assert!(matches!(call(create_cancelling_progress(1)), Err(Error::Cancelled)));
    let completed = Arc::new(AtomicU64::new(0));
    let recorded = completed.clone();
    let progress = Progress::new(move |update| {
        assert_eq!(update.total, Some(expected_total));
        recorded.fetch_max(update.completed, Relaxed);
        ControlFlow::Continue(())
    });
    call(progress).unwrap();
    assert_eq!(completed.load(Relaxed), expected_total);
}

#[test]
fn simulators_report_progress_and_can_be_cancelled() {
    check_progress(4, |progress| {
        Brownian { particles: 100, steps: 3, progress, ..Brownian::default() }.simulate_particles()
    });
    let flows = Flows { samples: 2, reynolds: [0.5, 1.0], ..Flows::new(Solver::BuiltIn) };
    check_progress(2, |progress| Flows { progress, ..flows }.generate_dataset());
    let scene = Scene { duration: 0.01, ..DamBreak::new(4).unwrap().scene };
    check_progress(5, |progress| scene.run_with_progress(&progress));
    let run = scene.run_simulation().unwrap().data;
    check_progress(3, |progress| scene.run_on_with_progress(&run, 1, 2, 0.0, 0, &progress));
}

#[test]
fn cancelled_generation_resumes_and_counts_finished_runs() {
    let directory = tempfile::tempdir().unwrap();
    let generate_runs = |runs, progress| {
        TwoJets { runs, duration: 0.2, progress, ..TwoJets::default() }.generate(&directory, |_| ())
    };
    generate_runs(1, Progress::default()).unwrap();
    assert!(matches!(generate_runs(2, create_cancelling_progress(7)), Err(Error::Cancelled)));
    check_progress(10, |progress| generate_runs(2, progress));
}
