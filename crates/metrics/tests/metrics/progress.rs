//! Progress reports, cancellation and thread safety.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use metrics::{
    Cloud, Error, Kernel, Metric, Progress, Trajectory, Transport, compute_score, mmd_test,
    score_frames,
};

use crate::fixtures::generate_uniform;
use crate::hard_inputs::list_unpaired_metrics;

/// The stage, the completed count and the total of each update.
type UpdateLog = Arc<Mutex<Vec<(String, u64, Option<u64>)>>>;

/// A sink that logs its updates, and cancels only at the update with index `cancel_at`.
fn create_logging_progress(cancel_at: usize) -> (Progress, UpdateLog) {
    let log = UpdateLog::default();
    let shared_log = Arc::clone(&log);
    let progress = Progress::new(move |update| {
        let mut log = shared_log.lock().unwrap();
        log.push((update.stage.to_owned(), update.completed, update.total));
        if log.len() - 1 == cancel_at { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    (progress, log)
}

/// Checks that reporting changes no result and reaches the total, and that cancellation at the
/// first, a middle and the last update ends the call there.
fn assert_reports_and_cancels(call: impl Fn(Progress) -> Result<f64, Error> + Sync) -> UpdateLog {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        let (progress, full_log) = create_logging_progress(usize::MAX);
        assert_eq!(call(progress).unwrap(), call(Progress::default()).unwrap());
        let updates = full_log.lock().unwrap().clone();
        let (stage, completed, total) = updates.last().unwrap();
        assert!(*completed > 0 && total.is_none_or(|total| total == *completed), "{stage}");
        for cancel_at in [0, updates.len() / 2, updates.len() - 1] {
            let (progress, log) = create_logging_progress(cancel_at);
            assert_eq!(call(progress), Err(Error::Cancelled), "{stage}");
            assert_eq!(log.lock().unwrap().len(), cancel_at + 1, "{stage}");
        }
        full_log
    })
}

#[test]
fn every_set_metric_reports_and_cancels() {
    let (a, b) = (generate_uniform(900, 2, 1), generate_uniform(700, 2, 2));
    for metric in list_unpaired_metrics(1.0) {
        assert_reports_and_cancels(|progress| {
            compute_score(&a, Cloud::new(&b).with_progress(progress), metric)
        });
    }
}

#[test]
fn cancellation_is_not_masked_by_a_fallback() {
    // A near copy takes the nearest-neighbour path of transport, and the refinement of Sinkhorn.
    let a = generate_uniform(400, 2, 1);
    let b = &a + generate_uniform(400, 2, 2) * 1e-5;
    for metric in [Metric::W2, Metric::Sinkhorn(metrics::Sinkhorn::new(0.01))] {
        assert_reports_and_cancels(|progress| {
            compute_score(Cloud::new(&a).with_progress(progress), &b, metric)
        });
    }
}

#[test]
fn permutation_test_reports_and_cancels() {
    let (a, b) = (generate_uniform(150, 2, 1), generate_uniform(140, 2, 2));
    assert_reports_and_cancels(|progress| {
        Ok(mmd_test(Cloud::new(&a).with_progress(progress), &b, Kernel::Energy, 600, 0)?.p_value)
    });
}

#[test]
fn trajectory_reports_only_frames_and_cancels_within_one() {
    let [a, b] = [1, 2]
        .map(|seed| generate_uniform(1200, 2, seed).into_shape_with_order((3, 400, 2)).unwrap());
    let log = assert_reports_and_cancels(|progress| {
        Ok(score_frames(&a, Trajectory::new(&b).with_progress(progress), Metric::W2)?.mean)
    });
    let updates = log.lock().unwrap();
    assert!(updates.iter().all(|(stage, _, total)| stage == "scoring frames" && *total == Some(3)));
    assert!(updates.len() > 12);
    assert_reports_and_cancels(|progress| {
        Trajectory::new(&a).with_progress(progress).compute_median_bandwidth(&(&b).into())
    });
}

#[test]
fn public_types_are_send_and_sync() {
    fn assert_send_sync<T: Send + Sync>() {}
    assert_send_sync::<(Cloud, Trajectory, Metric, Transport, Error)>();
}
