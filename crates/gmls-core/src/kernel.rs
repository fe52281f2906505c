//! Weights as a function of distance.

use std::{fmt::Debug, sync::Arc};

use crate::error::{Result, require_parameter};

/// A custom kernel, as a function of s = r/ε on [0, 1].
pub trait Profile: Debug + Send + Sync {
    /// The weight W(s): finite, not negative, and positive at 0.
    fn weight(&self, s: f64) -> f64;
    /// dW/ds, which the gradients in positions and radius need.
    fn slope(&self, s: f64) -> f64;
}

/// The weight of a sample at distance r from a target with support radius ε, in terms of s = r/ε.
/// Every kernel is zero for s > 1.
#[derive(Clone, Debug)]
pub enum Kernel {
    /// (1 − s)^p. The default, with p = 4.
    Power(u32),
    /// exp(−(ns)²/2), cut off at n standard deviations.
    Gaussian(f64),
    /// The cubic B-spline: (1 − s)³ − 4 (½ − s)₊³, doubled.
    CubicSpline,
    /// The cubic Hermite spline 1 − 3s² + 2s³, which Compadre calls its cubic spline.
    CubicHermite,
    /// Wendland's C² function (1 − s)⁴ (1 + 4s).
    Wendland,
    /// A user-defined profile.
    Custom(Arc<dyn Profile>),
}

impl Default for Kernel {
    fn default() -> Self {
        Self::Power(4)
    }
}

/// Kernels are checked, and their moments integrated, at this many radii.
pub(crate) const PROFILE_STEPS: usize = 64;

/// Padding entries lie beyond this scaled distance; real neighbours exceed 1 only by rounding.
const PADDING_DISTANCE: f64 = 1.5;

impl Kernel {
    /// W(s) for s in [0, 1].
    #[inline(always)]
    pub fn weight(&self, s: f64) -> f64 {
        let complement = 1.0 - s;
        match self {
            Self::Power(power) => complement.powi(*power as i32),
            Self::Gaussian(widths) => (-0.5 * (widths * s).powi(2)).exp(),
            Self::CubicSpline => 2.0 * complement.powi(3) - 8.0 * (0.5 - s).max(0.0).powi(3),
            Self::CubicHermite => complement * complement * (1.0 + 2.0 * s),
            Self::Wendland => complement.powi(4) * (1.0 + 4.0 * s),
            Self::Custom(profile) => profile.weight(s),
        }
    }

    /// dW/ds for s in [0, 1].
    #[inline(always)]
    pub fn slope(&self, s: f64) -> f64 {
        let complement = 1.0 - s;
        match self {
            Self::Power(0) => 0.0,
            Self::Power(power) => -f64::from(*power) * complement.powi(*power as i32 - 1),
            Self::Gaussian(widths) => -widths * widths * s * self.weight(s),
            Self::CubicSpline => 24.0 * (0.5 - s).max(0.0).powi(2) - 6.0 * complement * complement,
            Self::CubicHermite => -6.0 * s * complement,
            Self::Wendland => -20.0 * s * complement.powi(3),
            Self::Custom(profile) => profile.slope(s),
        }
    }

    /// Replaces squared scaled distances by weights.
    #[inline(always)]
    pub(crate) fn compute_weights(&self, squares: &mut [f64]) {
        self.map_distances(squares, Self::weight);
    }

    /// Replaces squared scaled distances by W′(s)/s, defined as zero at the cusp s = 0.
    #[inline(always)]
    pub(crate) fn compute_radial_slopes(&self, squares: &mut [f64]) {
        self.map_distances(
            squares,
            #[inline(always)]
            |kernel, s| if s > 0.0 { kernel.slope(s) / s } else { 0.0 },
        );
    }

    #[inline(always)]
    fn map_distances(&self, squares: &mut [f64], function: impl Fn(&Self, f64) -> f64 + Copy) {
        #[inline(always)]
        fn apply_elementwise(
            kernel: &Kernel,
            squares: &mut [f64],
            function: impl Fn(&Kernel, f64) -> f64,
        ) {
            for entry in squares {
                let s = entry.sqrt();
                let value = function(kernel, if s < 1.0 { s } else { 1.0 });
                *entry = if s < PADDING_DISTANCE { value } else { 0.0 };
            }
        }
        // A constant kernel lets the compiler vectorise the loop.
        match self {
            Self::Power(4) => apply_elementwise(&Self::Power(4), squares, function),
            Self::Power(2) => apply_elementwise(&Self::Power(2), squares, function),
            Self::CubicSpline => apply_elementwise(&Self::CubicSpline, squares, function),
            Self::Wendland => apply_elementwise(&Self::Wendland, squares, function),
            other => apply_elementwise(other, squares, function),
        }
    }

    pub(crate) fn validate_profile(&self) -> Result<()> {
        for step in 0..=PROFILE_STEPS {
            let weight = self.weight(step as f64 / PROFILE_STEPS as f64);
            let is_valid = weight.is_finite() && (weight > 0.0 || (weight == 0.0 && step > 1));
            let expected = "finite, not negative, and positive near the target";
            require_parameter(is_valid, "a weight of the kernel", weight, expected)?;
        }
        Ok(())
    }
}
