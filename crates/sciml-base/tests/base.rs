//! Periodic arithmetic against brute force, and progress across threads.

use std::{
    ops::ControlFlow,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use rayon::prelude::*;
use sciml_base::{
    Cancelled, PeriodicBox, Progress,
    periodic::{compute_minimum_image, wrap_coordinate},
    round_to_significant_digits,
};

#[test]
fn minimum_image_is_the_shortest_image() {
    for step in -500..500 {
        let (offset, period) = (0.0173 * f64::from(step), 1.3);
        let lengths = (-9..=9).map(|shift| (offset + f64::from(shift) * period).abs());
        let expected = lengths.fold(f64::MAX, f64::min);
        assert!((compute_minimum_image(offset, period).abs() - expected).abs() < 1e-14);
        assert_eq!(compute_minimum_image(offset, 0.0), offset);
    }
}

#[test]
fn wrapped_coordinates_exclude_the_period() {
    for (coordinate, expected) in [(-1e-17, 0.0), (2.0, 0.0), (-6.5, 1.5), (7.0, 1.0), (0.3, 0.3)] {
        assert_eq!(wrap_coordinate(coordinate, 2.0), expected);
    }
    assert_eq!(wrap_coordinate(-6.5, 0.0), -6.5);
}

#[test]
fn invalid_period_is_reported_with_its_axis() {
    for period in [-1.0, f64::NAN, f64::INFINITY] {
        assert_eq!(PeriodicBox::new(&[0.0, period]).unwrap_err().axis, 1);
    }
    assert!(!PeriodicBox::new(&[0.0, 0.0]).unwrap().is_periodic());
}

#[test]
fn rounding_keeps_significant_digits() {
    assert_eq!(round_to_significant_digits(0.099_996, 4), 0.1);
    assert_eq!(round_to_significant_digits(-123_456.0, 2), -120_000.0);
}

#[test]
fn parallel_updates_reach_the_total() {
    let maximum = Arc::new(AtomicU64::new(0));
    let recorded = maximum.clone();
    let progress = Progress::new(move |update| {
        recorded.fetch_max(update.completed, Relaxed);
        ControlFlow::Continue(())
    });
    let stage = progress.start_stage("test", Some(3000));
    (0..1000).into_par_iter().try_for_each(|_| stage.advance_by(3)).unwrap();
    assert_eq!(maximum.load(Relaxed), 3000);
}

#[test]
fn cancellation_persists_within_a_stage() {
    let progress = Progress::new(|update| match update.completed {
        1 => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    let stage = progress.start_stage("test", None);
    assert_eq!([stage.advance_by(1), stage.advance_by(1)], [Err(Cancelled); 2]);
}
