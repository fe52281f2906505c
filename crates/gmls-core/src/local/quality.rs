//! How well a neighbourhood supports the order, measured by the Cholesky pivots.
//!
//! Pivot k is the weighted squared norm, on the samples, of the part of basis function k that is
//! orthogonal to the earlier ones. Quality compares it with the pivot of a uniformly filled ball.

use crate::{
    cholesky::Cholesky,
    lanes::{LANES, Lanes},
    plan::Plan,
};

/// Quality at which a neighbourhood stops growing.
pub const GOOD_QUALITY: f64 = 1.0;

/// Below this quality, errors are amplified over 100 times more than in a good fit, and an adaptive
/// fit is rejected.
pub const MIN_ADAPTIVE_QUALITY: f64 = 1e-4;

/// The minimum quality accepted with a fixed radius.
pub const MIN_FIXED_RADIUS_QUALITY: f64 = 1e-8;

/// Over a whole cloud, a pivot below this fraction of its diagonal entry means that the points lie
/// on one curve, to the roughly six digits of a text file.
pub(crate) const DEPENDENCE_THRESHOLD: f64 = 1e-9;

/// A pivot below this fraction of its diagonal entry is rounding noise.
pub const SINGULARITY_THRESHOLD: f64 = 1e-12;

#[derive(Clone, Copy, Default)]
pub(crate) struct FitQuality {
    /// The minimum ratio of a pivot to its threshold; 0 if the matrix is singular.
    pub quality: Lanes,
    /// The minimum ratio of a pivot to its diagonal entry.
    pub independence: Lanes,
}

/// Calls `report` with the index, quality and independence of each basis function.
#[inline(always)]
pub(crate) fn assess_pivots(
    plan: &Plan,
    factors: &Cholesky,
    total_weight: Lanes,
    radius: Lanes,
    mut report: impl FnMut(usize, Lanes, Lanes),
) {
    let reference = &plan.reference_pivots;
    let constants = plan.space.components;
    let mass = factors.diagonal[..constants].iter().fold(Lanes::ZERO, |sum, &entry| sum + entry);
    let excess = Lanes::from_fn(|lane| (total_weight[lane] / reference.typical_weight).max(1.0));
    let inverse_mass = excess * constants as f64 / mass;
    let is_thin = (0..LANES).any(|lane| radius[lane] > plan.min_extent);
    for (function, &inverse_pivot) in reference.inverse_pivots.iter().enumerate() {
        let pivot = factors.get_pivot(function);
        let mut quality = pivot * inverse_mass * inverse_pivot;
        if is_thin {
            quality = quality / compute_thin_cloud_factor(plan, function, radius);
        }
        let independence = pivot / factors.diagonal[function];
        let is_good =
            |lane: usize| (independence[lane] > SINGULARITY_THRESHOLD) & (quality[lane] > 0.0);
        report(
            function,
            Lanes::from_fn(|lane| if is_good(lane) { quality[lane] } else { 0.0 }),
            independence,
        );
    }
}

/// The factor by which a pivot shrinks because the whole cloud is thinner than the radius.
fn compute_thin_cloud_factor(plan: &Plan, function: usize, radius: Lanes) -> Lanes {
    let powers = plan.basis.get_exponents(plan.space.get_leading_monomial(function));
    Lanes::from_fn(|lane| {
        let fractions = plan.extents.iter().map(|extent| (extent / radius[lane]).min(1.0));
        fractions.zip(powers).map(|(fraction, &power)| fraction.powi(2 * power as i32)).product()
    })
}

impl FitQuality {
    #[inline(always)]
    pub fn from_factors(
        plan: &Plan,
        factors: &Cholesky,
        total_weight: Lanes,
        radius: Lanes,
    ) -> Self {
        let elementwise_min = |a: Lanes, b: Lanes| {
            Lanes::from_fn(|lane| if b[lane] < a[lane] { b[lane] } else { a[lane] })
        };
        let mut fit_quality =
            Self { quality: Lanes::splat(f64::MAX), independence: Lanes::splat(1.0) };
        assess_pivots(
            plan,
            factors,
            total_weight,
            radius,
            #[inline(always)]
            |_, quality, independence| {
                fit_quality.quality = elementwise_min(fit_quality.quality, quality);
                fit_quality.independence = elementwise_min(fit_quality.independence, independence);
            },
        );
        fit_quality
    }
}
