//! Ordinary differential equations y' = f(t, y), and gradients through their solution.

pub(crate) mod gradient;
mod solver;
pub(crate) mod system;
mod tableau;

pub use self::{
    gradient::{Differentiable, GradientMethod, OdeGradients, Recording},
    solver::Solver,
    tableau::Scheme,
};
use crate::Result;

/// The right-hand side f. Closures `|t, y, rate|` are fields.
pub trait VectorField {
    /// Sets `rate` to f(`time`, `state`).
    fn compute_rate(&mut self, time: f64, state: &[f64], rate: &mut [f64]);

    /// Lets a field of this crate keep a whole solution on its device.
    #[doc(hidden)]
    fn solve_on_device(
        &self,
        _solver: &Solver,
        _start: &[f64],
        _times: &[f64],
        _gradient: Option<GradientMethod>,
    ) -> Option<Result<Recording>> {
        None
    }
}

impl<F: FnMut(f64, &[f64], &mut [f64])> VectorField for F {
    fn compute_rate(&mut self, time: f64, state: &[f64], rate: &mut [f64]) {
        self(time, state, rate);
    }
}

/// Adds `factor` times `term` to `sum`.
fn add_scaled(sum: &mut [f64], factor: f64, term: &[f64]) {
    if factor != 0.0 {
        sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += factor * term);
    }
}
