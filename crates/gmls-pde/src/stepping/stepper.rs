//! A scheme with given coefficients.

use ndarray::{Array1, ArrayView1, Axis};

use super::Discretisation;
use crate::{Error, Result, implicit_euler::ImplicitEulerLu};

/// An implicit Euler scheme with a fixed step, ready to run.
#[derive(Debug)]
pub struct Stepper<'a> {
    pub(super) discretisation: &'a Discretisation,
    coefficients: Vec<f64>,
    step: f64,
    factorisation: ImplicitEulerLu,
}

impl Discretisation {
    /// The scheme with these coefficients of u, u_x, u_xx, …: those of the operator for finite
    /// differences, and of the flux F in u_t = F_x for finite volumes.
    ///
    /// # Errors
    /// If the step is not positive, or there are more coefficients than the order allows.
    pub fn build_stepper(&self, coefficients: &[f64], step: f64) -> Result<Stepper<'_>> {
        check_step(step)?;
        if coefficients.len() > self.get_term_count()
            || coefficients.iter().any(|value| !value.is_finite())
        {
            let expected = format!("at most [{}], all finite", self.get_term_count());
            return Err(Error::Shape {
                name: "coefficients",
                found: vec![coefficients.len()],
                expected,
            });
        }
        let factors =
            ImplicitEulerLu::new(self.len(), &self.compute_matrix_entries(coefficients), step)
                .ok_or(Error::Unstable)?;
        Ok(Stepper {
            discretisation: self,
            coefficients: coefficients.to_vec(),
            step,
            factorisation: factors,
        })
    }
}

pub(super) fn check_step(step: f64) -> Result<()> {
    if step > 0.0 && step.is_finite() { Ok(()) } else { Err(Error::InvalidStep(step)) }
}

impl Stepper<'_> {
    /// The coefficients of u, u_x, u_xx, …, in the operator or in the flux.
    pub fn get_coefficients(&self) -> &[f64] {
        &self.coefficients
    }

    /// The state \[N\] after a number of steps.
    ///
    /// # Errors
    /// If the state does not have a finite value for each cell or point.
    pub fn advance_state(&self, state: ArrayView1<f64>, steps: usize) -> Result<Array1<f64>> {
        self.discretisation.check_states("state", state.insert_axis(Axis(0)), 1)?;
        let progress = &self.discretisation.progress;
        let stage = progress.start_stage("advancing the state", Some(steps as u64));
        (0..steps).try_fold(state.to_owned(), |state, _| {
            let next = self.take_step(state);
            Ok(stage.advance_by(1).map(|()| next)?)
        })
    }

    pub(super) fn take_step(&self, state: Array1<f64>) -> Array1<f64> {
        let next = self.factorisation.solve_system(state.clone());
        if !self.discretisation.is_conservative() {
            return next;
        }
        // The flux form conserves mass regardless of rounding errors in the solve.
        state + self.discretisation.compute_rate(&self.coefficients, next.view()) * self.step
    }
}
