//! The Cholesky pivots of a uniformly filled ball, against which neighbourhoods are assessed.

use crate::{
    Basis, Kernel, cholesky::Cholesky, kernel::PROFILE_STEPS, lanes::Lanes, space::SpaceBasis,
};

/// A good pivot may be smaller than the ball's by this factor per degree. The corner of a uniformly
/// filled box just passes.
const ALLOWANCE_PER_DEGREE: f64 = 1.0 / 24.0;

#[derive(Debug)]
pub(crate) struct ReferencePivots {
    /// Per basis function: the reciprocal of the minimum good pivot of a neighbourhood of unit
    /// weight.
    pub inverse_pivots: Vec<f64>,
    /// The total weight of a typical neighbourhood. Weight above it does not raise the pivot
    /// threshold.
    pub typical_weight: f64,
}

impl ReferencePivots {
    pub fn new(doubled: &Basis, space: &SpaceBasis, kernel: &Kernel) -> Self {
        let d = doubled.get_dimension();
        let radii = (0..PROFILE_STEPS).map(|step| (step as f64 + 0.5) / PROFILE_STEPS as f64);
        let radial = |degree: usize| -> f64 {
            radii.clone().map(|s| kernel.weight(s) * s.powi((degree + d - 1) as i32)).sum()
        };
        let radial: Vec<f64> = (0..=doubled.get_order()).map(radial).collect();
        // On the unit sphere ξ^α averages Π (αᵢ − 1)!! / d (d + 2) … (d + |α| − 2), or 0 if any αᵢ is odd.
        let moment = |monomial: usize| {
            let (powers, degree) = (doubled.get_exponents(monomial), doubled.get_degree(monomial));
            let double_factorial = |&power: &usize| match power % 2 {
                0 => (1..power).step_by(2).map(|k| k as f64).product(),
                _ => 0.0,
            };
            let rising: f64 = (0..degree / 2).map(|k| (d + 2 * k) as f64).product();
            let angular = powers.iter().map(double_factorial).product::<f64>() / rising;
            Lanes::splat(angular * radial[degree] / radial[0])
        };
        let mut ball = Cholesky::default();
        space.assemble_matrix(
            &(0..doubled.get_size()).map(moment).collect::<Vec<_>>(),
            &mut ball.matrix,
        );
        ball.factorise(space.get_size());
        let inverse_pivot = |function: usize| {
            // Without an allowance the constant would score 1 ± rounding, and fail at random.
            let degree = doubled.get_degree(space.get_leading_monomial(function)).max(1);
            1.0 / (ball.get_pivot(function)[0] * ALLOWANCE_PER_DEGREE.powi(degree as i32))
        };
        Self {
            inverse_pivots: (0..space.get_size()).map(inverse_pivot).collect(),
            typical_weight: kernel.weight(0.0) * space.get_size() as f64 / 2.0,
        }
    }
}
