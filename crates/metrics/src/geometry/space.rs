//! Open or periodic space.

use sciml_base::PeriodicBox;
use sciml_base::periodic::{compute_wrapped_distance, wrap_coordinate_centred};

use super::LANES;
use crate::cloud::Cloud;
use crate::error::{Error, Result};

/// The space that two clouds share.
#[derive(Clone, Debug)]
pub(crate) struct Space {
    /// The period of each axis; infinite where it is open.
    pub periods: Vec<f64>,
    pub is_periodic: bool,
}

impl Space {
    pub fn from_clouds(a: &Cloud<'_>, b: &Cloud<'_>) -> Result<Self> {
        let (dimension, second) = (a.get_dimension(), b.get_dimension());
        if dimension != second || dimension == 0 {
            let first = dimension;
            return Err(Error::Dimension { first, second });
        }
        let periods = a.periods.as_ref().or(b.periods.as_ref());
        let periods = periods.cloned().unwrap_or_else(|| vec![0.0; dimension]);
        let Some(periodic_box) =
            PeriodicBox::new(&periods).ok().filter(|_| periods.len() == dimension)
        else {
            return Err(Error::Periods { periods, dimension });
        };
        if let Some(second) = b.periods.clone().filter(|second| *second != periods) {
            let first = periods;
            return Err(Error::DifferentBoxes { first, second });
        }
        let length = |&period: &f64| if period > 0.0 { period } else { f64::INFINITY };
        Ok(Self {
            is_periodic: periodic_box.is_periodic(),
            periods: periods.iter().map(length).collect(),
        })
    }

    pub fn get_dimension(&self) -> usize {
        self.periods.len()
    }

    /// Wraps row-major points into [−L/2, L/2], which is exact, unlike a wrap into [0, L).
    pub fn wrap_points(&self, coordinates: &mut [f64]) {
        if !self.is_periodic {
            return;
        }
        for (x, &period) in coordinates.iter_mut().zip(self.periods.iter().cycle()) {
            *x = wrap_coordinate_centred(*x, period);
        }
    }

    /// The squared distance between the nearest images of two wrapped points.
    #[inline(always)]
    pub fn compute_squared_distance(&self, x: &[f64], y: &[f64]) -> f64 {
        if !self.is_periodic {
            return sum_terms(x, y, |x, y| (x - y) * (x - y));
        }
        let offsets = x.iter().zip(y).map(|(x, y)| x - y).zip(&self.periods);
        offsets.map(|(offset, &period)| compute_wrapped_distance(offset, period).powi(2)).sum()
    }
}

/// Σ term(xᵢ, yᵢ), in separate sums that the compiler can keep in a vector.
#[inline(always)]
pub(crate) fn sum_terms(x: &[f64], y: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
    let remainder: f64 = x_rest.iter().zip(y_rest).map(|(&x, &y)| term(x, y)).sum();
    if x.is_empty() {
        return remainder;
    }
    let mut sums = [0.0; LANES];
    for (x, y) in x.iter().zip(y) {
        for lane in 0..LANES {
            sums[lane] += term(x[lane], y[lane]);
        }
    }
    let halves: [f64; 4] = std::array::from_fn(|lane| sums[lane] + sums[lane + 4]);
    (halves[0] + halves[2]) + (halves[1] + halves[3]) + remainder
}
