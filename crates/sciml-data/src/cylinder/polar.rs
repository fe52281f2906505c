//! The grid of the built-in solver: the upper half plane in ξ = ln r and θ, from the wake's axis.

use std::f64::consts::PI;

/// The numbers of radial and angular intervals. Both are even, since an output cell spans 2 × 2.
pub(super) const RADIAL_INTERVALS: usize = 96;
pub(super) const ANGULAR_INTERVALS: usize = 72;

/// The outer boundary, in radii. The viscous length at the minimum Reynolds number is 20.
const OUTER_RADIUS: f64 = 500.0;

/// The intervals at the wall and on the wake's axis, relative to the mean interval.
const WALL_REFINEMENT: f64 = 0.3;
const WAKE_REFINEMENT: f64 = 0.25;

/// Non-uniform nodes along one axis.
pub(super) struct Nodes(pub Vec<f64>);

impl Nodes {
    pub fn build_radial() -> Self {
        let stretch = |s: f64| s * (WALL_REFINEMENT + (1.0 - WALL_REFINEMENT) * s);
        Self::from_mapping(RADIAL_INTERVALS, |s| OUTER_RADIUS.ln() * stretch(s))
    }

    pub fn build_angular() -> Self {
        Self::from_mapping(ANGULAR_INTERVALS, |s| PI * s - (1.0 - WAKE_REFINEMENT) * (PI * s).sin())
    }

    fn from_mapping(intervals: usize, map: impl Fn(f64) -> f64) -> Self {
        Self((0..=intervals).map(|i| map(i as f64 / intervals as f64)).collect())
    }

    /// The mean of the two intervals beside a node.
    pub fn compute_spacing(&self, middle: usize) -> f64 {
        (self.0[middle + 1] - self.0[middle - 1]) / 2.0
    }

    /// The weights of the nodes around `middle` in the second derivative.
    pub fn compute_second_derivative_weights(&self, middle: usize) -> [f64; 3] {
        let [a, b, c] = [middle - 1, middle, middle + 1].map(|i| self.0[i]);
        [2.0 / ((a - b) * (a - c)), 2.0 / ((b - a) * (b - c)), 2.0 / ((c - a) * (c - b))]
    }

    /// The weights of the nodes around `middle` in the first derivative at the node `at`.
    pub fn compute_first_derivative_weights(&self, middle: usize, at: usize) -> [f64; 3] {
        let [a, b, c] = [middle - 1, middle, middle + 1].map(|i| self.0[at] - self.0[i]);
        let [p, q, r] = self.compute_second_derivative_weights(middle);
        [p * (b + c) / 2.0, q * (a + c) / 2.0, r * (a + b) / 2.0]
    }
}
