//! The constants for which the kernels of a fit are compiled, and the kernel functions.

use cubecl::prelude::*;
use gmls_core::{Basis, Gmls, Kernel, rules::FitRules};

use crate::{Error, Result, search::DeviceCloud};

/// Order 4 in 3D. A larger moment matrix is too much memory for one thread.
const MAX_BASIS_SIZE: usize = 35;

/// Larger matrices do not fit in registers, so unrolling their loops only slows the compilation.
const MAX_UNROLLED_SIZE: usize = 15;

/// A [`Kernel`] that is not custom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Profile {
    Power(u32),
    /// The bits of the number of standard deviations.
    Gaussian(u64),
    CubicSpline,
    CubicHermite,
    Wendland,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct FitConfig {
    pub dimension: usize,
    pub order: usize,
    /// The number of monomials.
    pub size: usize,
    pub profile: Profile,
}

impl FitConfig {
    /// The rules of `gmls` on `sources`, if the kernels cover them.
    pub fn resolve(gmls: &Gmls, sources: &DeviceCloud) -> Result<(Self, FitRules)> {
        let rules = gmls.resolve_rules(sources.get_dimension(), sources.len())?;
        let rules = rules.ok_or(Error::Unsupported("spaces of vectors"))?;
        let profile = match rules.kernel {
            Kernel::Power(power @ 0..=64) => Profile::Power(power),
            Kernel::Gaussian(widths) => Profile::Gaussian(widths.to_bits()),
            Kernel::CubicSpline => Profile::CubicSpline,
            Kernel::CubicHermite => Profile::CubicHermite,
            Kernel::Wendland => Profile::Wendland,
            _ => return Err(Error::Unsupported("custom kernels")),
        };
        let (dimension, order, size) =
            (sources.get_dimension(), rules.basis.get_order(), rules.basis.get_size());
        if size > MAX_BASIS_SIZE || 2 * order > gmls_core::MAX_ORDER {
            return Err(Error::Unsupported("orders above 5, or above 4 in 3D"));
        }
        Ok((Self { dimension, order, size, profile }, rules))
    }

    /// The monomials up to `multiple` times the order. Those of the fit come first.
    pub fn get_basis(&self, multiple: usize) -> Basis {
        Basis::new(self.dimension, multiple * self.order).expect("`resolve` checked the order")
    }

    /// The index among the doubled monomials of the product of two of the fit's.
    pub fn find_product(doubled: &Basis, first: usize, second: usize) -> usize {
        let pairs = doubled.get_exponents(first).iter().zip(doubled.get_exponents(second));
        doubled
            .find_index(&Vec::from_iter(pairs.map(|(a, b)| a + b)))
            .expect("the degree is in range")
    }

    pub fn is_unrolled(&self) -> bool {
        self.size <= MAX_UNROLLED_SIZE
    }
}

impl Profile {
    /// The exponent of 1 − s, for the kernels that are such a power times a line 1 + slope · s.
    fn get_power_and_slope(self) -> Option<(usize, f64)> {
        match self {
            Self::Power(power) => Some((power as usize, 0.0)),
            Self::CubicHermite => Some((2, 2.0)),
            Self::Wendland => Some((4, 4.0)),
            Self::Gaussian(_) | Self::CubicSpline => None,
        }
    }

    /// c in exp(c s²).
    fn get_gaussian_factor(self) -> f64 {
        if let Self::Gaussian(bits) = self { -0.5 * f64::from_bits(bits).powi(2) } else { 0.0 }
    }
}

#[cube]
pub(super) fn raise_to_power(base: f64, #[comptime] exponent: usize) -> f64 {
    let mut product = 1.0f64;
    #[unroll]
    for _ in 0..exponent {
        product *= base;
    }
    product
}

/// [`Kernel::weight`], for s in [0, 1].
#[cube]
pub(super) fn compute_weight(s: f64, #[comptime] profile: Profile) -> f64 {
    if comptime!(profile == Profile::CubicSpline) {
        2.0 * raise_to_power(1.0 - s, 3usize) - 8.0 * raise_to_power(max(0.5 - s, 0.0), 3usize)
    } else if comptime!(profile.get_power_and_slope().is_none()) {
        (s * s * comptime!(profile.get_gaussian_factor())).exp()
    } else {
        let terms = comptime!(profile.get_power_and_slope().unwrap_or_default());
        raise_to_power(1.0 - s, comptime!(terms.0)) * (1.0 + s * comptime!(terms.1))
    }
}

/// [`Kernel::slope`], for s in [0, 1].
#[cube]
pub(super) fn compute_slope(s: f64, #[comptime] profile: Profile) -> f64 {
    if comptime!(profile == Profile::CubicSpline) {
        24.0 * raise_to_power(max(0.5 - s, 0.0), 2usize) - 6.0 * raise_to_power(1.0 - s, 2usize)
    } else if comptime!(profile.get_power_and_slope().is_none()) {
        s * comptime!(2.0 * profile.get_gaussian_factor()) * compute_weight(s, profile)
    } else {
        let terms = comptime!(profile.get_power_and_slope().unwrap_or_default());
        let line = 1.0 + s * comptime!(terms.1);
        raise_to_power(1.0 - s, comptime!(terms.0)) * comptime!(terms.1)
            - raise_to_power(1.0 - s, comptime!(terms.0.max(1) - 1))
                * line
                * comptime!(terms.0 as f64)
    }
}
