//! What the solver needs of a field and its states, wherever those are kept.

use super::{Solver, VectorField, add_scaled};
use crate::Result;

pub(crate) const NOT_FINITE_CAUSE: &str = "the state ceased to be finite";

/// A field with the arithmetic of its states. It keeps the rows of the solution.
pub(crate) trait System {
    type State: Clone;

    fn compute_rate(&mut self, time: f64, state: &Self::State) -> Result<Self::State>;

    /// `start`, or zero, + `step` Σᵢ `weights`ᵢ `rates`ᵢ.
    fn combine_rates(
        start: Option<&Self::State>,
        step: f64,
        weights: &[f64],
        rates: &[Self::State],
    ) -> Result<Self::State>;

    /// The root mean square of a change, in units of the tolerance between two states.
    fn norm(solver: &Solver, change: &Self::State, between: [&Self::State; 2]) -> Result<f64>;

    /// A system that cannot tell at once says no, and checks its rows at the end.
    fn is_non_finite(state: &Self::State) -> bool;

    /// Appends a row.
    fn push_row(&mut self, state: &Self::State);
}

/// Any field, on vectors in the host's memory.
pub(super) struct Host<'a> {
    pub field: &'a mut dyn VectorField,
    pub rows: Vec<f64>,
}

impl System for Host<'_> {
    type State = Vec<f64>;

    fn compute_rate(&mut self, time: f64, state: &Vec<f64>) -> Result<Vec<f64>> {
        let mut rate = vec![0.0; state.len()];
        self.field.compute_rate(time, state, &mut rate);
        Ok(rate)
    }

    fn combine_rates(
        start: Option<&Vec<f64>>,
        step: f64,
        weights: &[f64],
        rates: &[Vec<f64>],
    ) -> Result<Vec<f64>> {
        let mut sum = start.map_or_else(|| vec![0.0; rates[0].len()], Vec::clone);
        for (weight, rate) in weights.iter().zip(rates) {
            add_scaled(&mut sum, step * weight, rate);
        }
        Ok(sum)
    }

    fn norm(solver: &Solver, change: &Vec<f64>, [before, after]: [&Vec<f64>; 2]) -> Result<f64> {
        let sizes = before.iter().zip(after).map(|(a, b)| a.abs().max(b.abs()));
        let allowed =
            sizes.map(|size| solver.absolute_tolerance + solver.relative_tolerance * size);
        let squares = change.iter().zip(allowed).map(|(error, allowed)| (error / allowed).powi(2));
        Ok((squares.sum::<f64>() / change.len().max(1) as f64).sqrt())
    }

    fn is_non_finite(state: &Vec<f64>) -> bool {
        !state.iter().all(|value| value.is_finite())
    }

    fn push_row(&mut self, state: &Vec<f64>) {
        self.rows.extend_from_slice(state);
    }
}
