//! Derivatives of fields on the grid, and the values of terms.

use ndarray::ArrayD;

use super::{Band, Grid};
use crate::{Factor, Term};

/// The stencil radius of a central difference in 1D, and above 1D, where wide stencils cause
/// fill-in in the sparse LU.
const STENCIL_RADII: [usize; 2] = [4, 3];

/// The finite differences that a set of terms needs.
pub(crate) struct Differences {
    /// Each distinct factor, with its band along each axis.
    factors: Vec<(Factor, Vec<Band>)>,
}

impl Differences {
    pub fn new<'t>(grid: &Grid, terms: impl IntoIterator<Item = &'t Term>) -> Self {
        let radius = STENCIL_RADII[usize::from(grid.axes.len() > 1)];
        let mut factors: Vec<(Factor, Vec<Band>)> = Vec::new();
        for factor in terms.into_iter().flat_map(|term| &term.0) {
            if factors.iter().all(|(known, _)| known != factor) {
                let degrees = grid.axes.iter().zip(&factor.derivative);
                let bands = degrees.map(|(grid_axis, &degree)| {
                    Band::from_central_differences(grid_axis, degree, radius)
                });
                factors.push((factor.clone(), bands.collect()));
            }
        }
        Self { factors }
    }

    fn find_factor(&self, factor: &Factor) -> usize {
        self.factors.iter().position(|(known, _)| known == factor).expect("`new` saw every factor")
    }

    pub fn get_bands(&self, factor: &Factor) -> &[Band] {
        &self.factors[self.find_factor(factor)].1
    }

    /// The values of every factor, from those of each channel. The leading axes are the grid's.
    pub fn evaluate_factors(&self, channels: &[ArrayD<f64>]) -> Vec<ArrayD<f64>> {
        let differentiate = |(factor, bands): &(Factor, Vec<Band>)| {
            let axes = (0..bands.len()).filter(|&axis| factor.derivative[axis] > 0);
            axes.fold(channels[factor.channel].clone(), |values, axis| {
                bands[axis].apply_along_axis(&values, axis)
            })
        };
        self.factors.iter().map(differentiate).collect()
    }

    /// `scale` times a term, from the result of [`evaluate_factors`](Self::evaluate_factors).
    pub fn evaluate_term(
        &self,
        scale: f64,
        term: &Term,
        factors: &[ArrayD<f64>],
        shape: &[usize],
    ) -> ArrayD<f64> {
        let start = ArrayD::from_elem(shape, scale);
        term.0.iter().fold(start, |product, factor| product * &factors[self.find_factor(factor)])
    }
}
