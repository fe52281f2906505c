//! The inputs on which the stored models were fitted, and on which they are evaluated.

use dd_baselines::{Boundary, Motion};
use ndarray::{Array2, Array3};

/// The uneven points [20, 1] of all models of fields.
pub fn create_points() -> Array2<f64> {
    Array2::from_shape_fn((20, 1), |(i, _)| (i as f64 + 0.3 * (i as f64).sin()) / 20.0)
}

/// Fields [samples, 20, 1] on the points of [`create_points`].
pub fn create_wave_fields(sample_count: usize) -> Array3<f64> {
    let x = create_points();
    Array3::from_shape_fn((sample_count, x.nrows(), 1), |(sample, i, _)| {
        let rate = 2.0 + (sample % 3) as f64;
        (rate * x[[i, 0]] + sample as f64).sin()
    })
}

/// Five particles that oscillate in a box.
pub fn create_oscillating_motion(phase: f64) -> Motion {
    let compute_position = |(t, n, axis)| (0.3 * t as f64 + phase + (n + 5 * axis) as f64).sin();
    let points = Array3::from_shape_fn((16, 5, 2), compute_position);
    Motion::new(points.view(), &[Boundary::Walls(-2.0, 2.0); 2]).expect("the box holds them")
}
