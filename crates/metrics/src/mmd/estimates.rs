//! The biased and unbiased estimates.

use super::direct::ScaledKernel;
use super::kernel::Kernel;
use super::quadrature::Grid;
use super::torus::bend_periodic_axes;
use crate::cloud::Cloud;
use crate::error::Result;
use crate::geometry::CloudPair;
use crate::statistics::sum_compensated;

/// The relative rounding error of a sum. An MMD² within that error is reported as zero.
pub(super) const RELATIVE_ROUNDING: f64 = 4.0 * f64::EPSILON;

/// The estimates of one maximum mean discrepancy.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mmd {
    /// The square root of `biased_squared`.
    pub distance: f64,
    /// MMD² between the empirical measures.
    pub biased_squared: f64,
    /// MMD² without the terms k(xᵢ, xᵢ): the unbiased estimate for the underlying distributions. It
    /// may be negative. `None` if a cloud has only one point.
    pub unbiased_squared: Option<f64>,
}

/// Σ aᵢaⱼ k(xᵢ, xⱼ) + Σ bᵢbⱼ k(yᵢ, yⱼ) − 2 Σ aᵢbⱼ k(xᵢ, yⱼ), over all pairs, in linear memory.
///
/// In a periodic box the distance along each axis is the chord (L/π) sin(π Δ/L), which keeps the
/// kernel positive definite.
pub fn mmd<'a, 'b>(
    a: impl Into<Cloud<'a>>,
    b: impl Into<Cloud<'b>>,
    kernel: Kernel,
) -> Result<Mmd> {
    compute_mmd(&bend_periodic_axes(CloudPair::new(&a.into(), &b.into())?, kernel), kernel)
}

pub(super) fn compute_mmd(pair: &CloudPair, kernel: Kernel) -> Result<Mmd> {
    let profile = ScaledKernel::new(kernel, pair.unit)?;
    let grid = match kernel {
        Kernel::Gaussian(bandwidth) if pair.backend.is_none() => {
            Grid::new_if_faster(pair, bandwidth)
        }
        _ => None,
    };
    let sums = grid.map_or_else(|| profile.compute_sums(pair), |grid| grid.compute_sums(pair))?;
    let peak = f64::from(kernel != Kernel::Energy);
    let (mut own, mut unbiased) = (0.0, -2.0 * sums.cross);
    for (points, distinct) in [&pair.a, &pair.b].into_iter().zip(sums.distinct) {
        own += distinct + peak * points.sum_squared_weights();
        // Σ wᵢwⱼ over i ≠ j, summed as such: 1 − Σ wᵢ² cancels when one weight dominates.
        let earlier =
            |sum: &mut f64, weight: &f64| Some(weight * std::mem::replace(sum, *sum + weight));
        unbiased += distinct / (2.0 * sum_compensated(points.weights.iter().scan(0.0, earlier)));
    }
    let (biased, noise) = match sums.biased {
        Some(biased) => {
            (biased, RELATIVE_ROUNDING * RELATIVE_ROUNDING * (pair.a.len() + pair.b.len()) as f64)
        }
        None => (own - 2.0 * sums.cross, 2.0 * RELATIVE_ROUNDING),
    };
    let biased = if biased.abs() <= noise * own.abs() { 0.0 } else { biased };
    Ok(Mmd {
        distance: biased.max(0.0).sqrt(),
        biased_squared: biased,
        unbiased_squared: unbiased.is_finite().then_some(unbiased),
    })
}
