//! The ground cost of transport, a power of the distance.

use fearless_simd::{f64x8, prelude::*};

use crate::error::{Result, require_parameter};

/// The cost ‖x − y‖^p of moving a unit of mass from x to y.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cost {
    /// p = 1, which gives W1, the earth mover's distance.
    Euclidean,
    /// p = 2, which gives W2.
    SquaredEuclidean,
    /// Any finite p ≥ 1.
    Power(f64),
}

impl Cost {
    /// The exponent p.
    pub fn get_exponent(self) -> f64 {
        match self {
            Self::Euclidean => 1.0,
            Self::SquaredEuclidean => 2.0,
            Self::Power(p) => p,
        }
    }

    /// Validates the exponent, and maps `Power(1.0)` and `Power(2.0)` to the variants that have a
    /// fast path.
    pub(crate) fn validate_exponent(self) -> Result<Self> {
        let p = self.get_exponent();
        let is_valid = (1.0..f64::INFINITY).contains(&p);
        require_parameter(is_valid, "the exponent p", p, "finite and at least 1")?;
        Ok(match p {
            1.0 => Self::Euclidean,
            2.0 => Self::SquaredEuclidean,
            _ => self,
        })
    }

    /// The cost of a `squared` distance.
    #[inline(always)]
    pub(crate) fn evaluate_squared(self, squared: f64) -> f64 {
        match self {
            Self::Euclidean => squared.sqrt(),
            Self::SquaredEuclidean => squared,
            Self::Power(p) => squared.powf(0.5 * p),
        }
    }

    #[inline(always)]
    pub(crate) fn evaluate_squared_lanes<S: Simd>(self, simd: S, squared: f64x8<S>) -> f64x8<S> {
        match self {
            Self::Euclidean => squared.sqrt(),
            Self::SquaredEuclidean => squared,
            Self::Power(_) => {
                f64x8::load_array(simd, squared.to_array().map(|r2| self.evaluate_squared(r2)))
            }
        }
    }

    /// The distance whose cost is `cost`.
    pub(crate) fn to_distance(self, cost: f64) -> f64 {
        match self {
            Self::Euclidean => cost,
            Self::SquaredEuclidean => cost.sqrt(),
            Self::Power(p) => cost.powf(p.recip()),
        }
    }
}
