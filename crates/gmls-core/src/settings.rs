//! The parameters of a fit.

use crate::{Kernel, Progress, Result, Space, error::require_parameter};

/// The neighbours per unknown that the default radius factor gives in 3D; higher dimensions use the
/// factor that keeps this ratio.
const NEIGHBOURS_PER_UNKNOWN: f64 = 4.0;

/// How the support radius ε of each target is chosen.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Support {
    /// 1.6 times the distance to the k-th nearest point, with k the size of the basis but at
    /// least 5, and more where those neighbours do not support the order. Above 3D the factor is
    /// 4^(1/d).
    #[default]
    Adaptive,
    /// As [`Adaptive`](Self::Adaptive), with an explicit k and factor. A larger `count` smooths
    /// noise.
    Nearest {
        /// k, at least 2. Duplicate points count as one.
        count: usize,
        /// At least 1.
        factor: f64,
    },
    /// One radius for all targets.
    Radius(f64),
    /// A radius for each target.
    Radii(Vec<f64>),
}

impl Support {
    /// The default ratio of the radius to the distance of the k-th neighbour. A smaller one is more
    /// accurate on uniform clouds, but gives the outer neighbours too little weight on irregular
    /// ones.
    pub const DEFAULT_RADIUS_FACTOR: f64 = 1.6;

    /// The minimum k of the default support.
    ///
    /// With a smaller k, any large random cloud has targets whose k-th neighbour is very close, and
    /// a very small radius amplifies noise and rounding errors.
    pub const MIN_NEIGHBOUR_COUNT: usize = 5;

    /// The neighbour count k and the radius factor; `None` if the radii are given.
    pub(crate) fn resolve_nearest(
        &self,
        unknowns: usize,
        dimension: usize,
        point_count: usize,
    ) -> Result<Option<(usize, f64)>> {
        Ok(match *self {
            Self::Adaptive => {
                let high = NEIGHBOURS_PER_UNKNOWN.powf(1.0 / dimension as f64);
                let factor = if dimension > 3 { high } else { Self::DEFAULT_RADIUS_FACTOR };
                Some((unknowns.max(Self::MIN_NEIGHBOUR_COUNT), factor))
            }
            Self::Nearest { count, factor } => {
                require_parameter(count >= 2, "the neighbour count", count as f64, "at least 2")?;
                let is_valid = (1.0..=10.0).contains(&factor);
                require_parameter(is_valid, "the radius factor", factor, "from 1 to 10")?;
                Some((count.min(point_count).max(2), factor))
            }
            Self::Radius(_) | Self::Radii(_) => None,
        })
    }
}

/// The order, kernel, support and space of a GMLS fit.
#[derive(Clone, Debug)]
pub struct Gmls {
    pub(crate) order: usize,
    pub(crate) kernel: Kernel,
    pub(crate) support: Support,
    pub(crate) space: Space,
    pub(crate) allow_unsolved: bool,
    pub(crate) progress: Progress,
}

impl Default for Gmls {
    fn default() -> Self {
        Self::order(2)
    }
}

impl Gmls {
    /// Fits polynomials of this total degree. A derivative of degree k converges at order
    /// `order + 1 − k`.
    pub fn order(order: usize) -> Self {
        Self {
            order,
            kernel: Kernel::default(),
            support: Support::default(),
            space: Space::default(),
            allow_unsolved: false,
            progress: Progress::default(),
        }
    }

    /// Sets the kernel; the default is (1 − r/ε)⁴.
    #[must_use]
    pub fn kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// Sets the support; the default adapts to the local spacing.
    #[must_use]
    pub fn support(self, support: Support) -> Self {
        Self { support, ..self }
    }

    /// Sets the polynomial space.
    #[must_use]
    pub fn with_space(self, space: Space) -> Self {
        Self { space, ..self }
    }

    /// Returns results even if targets are unsolved. By default it is an error if a fixed radius is
    /// too small for any target, or if no target is solved.
    #[must_use]
    pub fn allow_unsolved(self) -> Self {
        Self { allow_unsolved: true, ..self }
    }

    /// Reports the count of fitted targets to `progress`, in every call that fits. If its callback
    /// cancels, the call returns [`Error::Cancelled`](crate::Error::Cancelled).
    #[must_use]
    pub fn with_progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }
}
