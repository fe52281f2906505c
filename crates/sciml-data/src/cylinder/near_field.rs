//! The part of a flow that plots show.

use ndarray::{Array1, Array2, ArrayView2, Axis};

/// The near field extends to this many cylinder radii.
const NEAR_FIELD_RADIUS: f64 = 6.0;

/// The `points` `[N, 2]` near the cylinder, and the magnitude of `velocity` `[N, 2]` there.
pub fn select_near_field(
    points: ArrayView2<f64>,
    velocity: ArrayView2<f64>,
) -> (Array2<f64>, Array1<f64>) {
    let compute_norms = |vectors: ArrayView2<f64>| vectors.map_axis(Axis(1), |v| v[0].hypot(v[1]));
    let radii = compute_norms(points);
    let rows = Vec::from_iter((0..radii.len()).filter(|&row| radii[row] < NEAR_FIELD_RADIUS));
    (points.select(Axis(0), &rows), compute_norms(velocity).select(Axis(0), &rows))
}
