//! Kernels in a periodic box.
//!
//! A kernel of the minimum-image distance is not positive definite, so different clouds could score
//! zero. Each periodic axis is instead bent into a circle of its length, and distances are chords.

use std::f64::consts::TAU;

use super::kernel::Kernel;
use crate::geometry::{CloudPair, Points, Space};

/// Over a period of this many bandwidths, a Gaussian of the minimum image is definite to rounding.
const MIN_FLAT_BANDWIDTHS: f64 = 17.0;

/// Replaces each periodic axis that `kernel` needs bent by two open axes.
pub(super) fn bend_periodic_axes(mut pair: CloudPair, kernel: Kernel) -> CloudPair {
    let max_period = match kernel {
        Kernel::Gaussian(bandwidth) => MIN_FLAT_BANDWIDTHS * bandwidth / pair.unit,
        Kernel::Laplacian(_) | Kernel::Energy => f64::INFINITY,
    };
    let periods = std::mem::take(&mut pair.space.periods);
    let bend_period =
        |&period: &f64| if period < max_period { vec![f64::INFINITY; 2] } else { vec![period] };
    let bent_periods = Vec::from_iter(periods.iter().flat_map(bend_period));
    let bend_points = |points: &mut Points| {
        let mut coordinates = Vec::with_capacity(points.len() * bent_periods.len());
        for (&x, &period) in points.coordinates.iter().zip(periods.iter().cycle()) {
            // Relative to the angle 0, so that a long period does not cancel small offsets.
            let (radius, angle) = (period / TAU, TAU * x / period);
            match period < max_period {
                true => coordinates
                    .extend([radius * angle.sin(), 2.0 * radius * (0.5 * angle).sin().powi(2)]),
                false => coordinates.push(x),
            }
        }
        (points.coordinates, points.dimension) = (coordinates, bent_periods.len());
    };
    if bent_periods.len() > periods.len() {
        [&mut pair.a, &mut pair.b].into_iter().for_each(bend_points);
    }
    let is_periodic = bent_periods.iter().any(|period| period.is_finite());
    CloudPair { space: Space { periods: bent_periods, is_periodic }, ..pair }
}
