//! Periodic boundary conditions on axis-aligned boxes. A period of 0 marks an open axis.

use fearless_simd::{f64x8, prelude::*};

/// The periodic image of the displacement `offset` that is nearest to zero, in [−L/2, L/2].
#[inline(always)]
pub fn compute_minimum_image(offset: f64, period: f64) -> f64 {
    if period > 0.0 { offset - period * (offset / period).round() } else { offset }
}

/// The periodic image of `coordinate` in [0, L).
#[inline(always)]
pub fn wrap_coordinate(coordinate: f64, period: f64) -> f64 {
    if period == 0.0 || (0.0..period).contains(&coordinate) {
        return coordinate;
    }
    // A tiny negative coordinate rounds up to the period itself.
    let wrapped = coordinate.rem_euclid(period);
    if wrapped == period { 0.0 } else { wrapped }
}

/// The periodic image of `coordinate` in [−L/2, L/2]. Unlike [`wrap_coordinate`] and
/// [`compute_minimum_image`] it has no rounding error, at the cost of a floating-point remainder.
/// An infinite period also marks an open axis.
#[inline]
pub fn wrap_coordinate_centred(coordinate: f64, period: f64) -> f64 {
    if period == 0.0 {
        return coordinate;
    }
    let remainder = coordinate % period;
    if remainder.abs() > 0.5 * period { remainder - period.copysign(remainder) } else { remainder }
}

/// The length of the minimum image of an `offset` between two wrapped coordinates, so that
/// |`offset`| ≤ L. It needs no division and no branch: here an open axis has an *infinite* period.
#[inline(always)]
pub fn compute_wrapped_distance(offset: f64, period: f64) -> f64 {
    offset.abs().min(period - offset.abs())
}

/// [`compute_wrapped_distance`] for eight offsets along one axis.
#[inline(always)]
pub fn compute_wrapped_distances<S: Simd>(simd: S, offsets: f64x8<S>, period: f64) -> f64x8<S> {
    offsets.abs().min(f64x8::splat(simd, period) - offsets.abs())
}

/// The period of each axis of a box, with 0 for an open axis.
#[derive(Clone, Debug, PartialEq)]
pub struct PeriodicBox {
    periods: Vec<f64>,
}

/// A period that is negative or not finite.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("the period of axis {axis} is {period}, but must be a length, or 0 for an open axis")]
pub struct InvalidPeriod {
    /// The axis, from 0.
    pub axis: usize,
    /// The rejected value.
    pub period: f64,
}

impl PeriodicBox {
    /// Validates one period per axis.
    ///
    /// # Errors
    /// If a period is negative or not finite.
    pub fn new(periods: &[f64]) -> Result<Self, InvalidPeriod> {
        match periods.iter().position(|period| !(0.0..f64::INFINITY).contains(period)) {
            Some(axis) => Err(InvalidPeriod { axis, period: periods[axis] }),
            None => Ok(Self { periods: periods.to_vec() }),
        }
    }

    /// The period of each axis.
    pub fn get_periods(&self) -> &[f64] {
        &self.periods
    }

    /// Whether any axis is periodic.
    pub fn is_periodic(&self) -> bool {
        self.periods.iter().any(|&period| period > 0.0)
    }
}
