//! The gradient of a loss on a solution, in the start and the field's parameters.

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::{Solver, VectorField, add_scaled, solver::Step};
use crate::{Result, error::require_shape};

/// A field f(t, y; θ) with its vector–Jacobian products.
pub trait Differentiable: VectorField {
    /// The length of θ.
    fn get_parameter_count(&self) -> usize;

    /// Sets `by_state` to `incoming` · ∂f/∂y, and adds `incoming` · ∂f/∂θ to `by_parameters`.
    fn pull_back(
        &mut self,
        time: f64,
        state: &[f64],
        incoming: &[f64],
        by_state: &mut [f64],
        by_parameters: &mut [f64],
    );
}

/// How a gradient passes through the solver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GradientMethod {
    /// Through the steps that were taken: exact for them, with memory for each.
    #[default]
    Backpropagation,
    /// By solving a' = −a ∂f/∂y backwards (Chen and others): no memory for steps, more work.
    Adjoint,
}

/// The gradients of a loss.
#[derive(Clone, Debug)]
pub struct OdeGradients {
    /// In the state at the first time.
    pub start: Vec<f64>,
    /// In θ.
    pub parameters: Vec<f64>,
}

/// A solution that can be differentiated, from [`Solver::record`].
pub struct Recording {
    /// The states [times, n].
    pub states: Array2<f64>,
    pub(crate) solver: Solver,
    pub(crate) times: Vec<f64>,
    pub(crate) backward_pass: BackwardPass,
}

/// From the gradient in the states to those in the start and θ.
pub(crate) type PullBack = Box<dyn Fn(ArrayView2<f64>) -> Result<OdeGradients> + Send>;

pub(crate) enum BackwardPass {
    Steps(Vec<Step>),
    Adjoint,
    #[cfg_attr(not(feature = "torch"), expect(dead_code, reason = "devices are libtorch's"))]
    OnDevice(PullBack),
}

impl Solver {
    /// As [`solve`](Self::solve), keeping what this kind of gradient needs.
    pub fn record(
        &self,
        field: &mut dyn VectorField,
        start: &[f64],
        times: &[f64],
        gradient: GradientMethod,
    ) -> Result<Recording> {
        if let Some(recording) = field.solve_on_device(self, start, times, Some(gradient)) {
            return recording;
        }
        let mut tape = (gradient == GradientMethod::Backpropagation).then(Vec::new);
        let states = self.integrate(field, start, times, tape.as_mut())?;
        let backward_pass = tape.map_or(BackwardPass::Adjoint, BackwardPass::Steps);
        Ok(Recording { states, solver: *self, times: times.to_vec(), backward_pass })
    }
}

impl Recording {
    /// The gradients of a loss whose gradient in the [`states`](Self::states) is `incoming`.
    ///
    /// # Errors
    /// If the shapes differ, or the adjoint equation cannot be solved.
    pub fn compute_gradients(
        &self,
        field: &mut dyn Differentiable,
        incoming: ArrayView2<f64>,
    ) -> Result<OdeGradients> {
        let expected = format_args!("{:?}, as the states", self.states.shape());
        require_shape(incoming.dim() == self.states.dim(), "gradient", incoming.shape(), expected)?;
        let rows = || Vec::from_iter(incoming.rows().into_iter().map(|row| row.to_vec()));
        match &self.backward_pass {
            BackwardPass::Steps(tape) => Ok(self.backpropagate(field, tape, &rows())),
            BackwardPass::Adjoint => self.solve_adjoint(field, &rows()),
            BackwardPass::OnDevice(pull_back) => pull_back(incoming),
        }
    }

    fn backpropagate(
        &self,
        field: &mut dyn Differentiable,
        tape: &[Step],
        incoming: &[Vec<f64>],
    ) -> OdeGradients {
        let (tableau, width) = (self.solver.scheme.get_tableau(), self.states.ncols());
        let (mut start, mut by_input) = (vec![0.0; width], vec![0.0; width]);
        let mut parameters = vec![0.0; field.get_parameter_count()];
        let mut by_rate = vec![vec![0.0; width]; tableau.b.len()];
        for step in tape.iter().rev() {
            // What came from the step's start plus weighted rates passes its gradient to both.
            let distribute_gradient =
                |by_rate: &mut [Vec<f64>], weights: &[f64], gradient: &[f64]| {
                    for (sum, weight) in by_rate.iter_mut().zip(weights) {
                        add_scaled(sum, step.length * weight, gradient);
                    }
                };
            by_rate.iter_mut().for_each(|sum| sum.fill(0.0));
            distribute_gradient(&mut by_rate, tableau.b, &start);
            for &(row, fraction) in &step.outputs {
                distribute_gradient(
                    &mut by_rate,
                    &tableau.compute_dense_weights(fraction),
                    &incoming[row],
                );
                add_scaled(&mut start, 1.0, &incoming[row]);
            }
            for (stage, input) in step.inputs.iter().enumerate().rev() {
                if by_rate[stage].iter().any(|&value| value != 0.0) {
                    let time = step.time + tableau.get_stage_time(stage) * step.length;
                    field.pull_back(time, input, &by_rate[stage], &mut by_input, &mut parameters);
                    distribute_gradient(&mut by_rate, tableau.a[stage], &by_input);
                    add_scaled(&mut start, 1.0, &by_input);
                }
            }
        }
        let at_start = self.times.iter().take_while(|&&time| time == self.times[0]);
        at_start.zip(incoming).for_each(|(_, gradient)| add_scaled(&mut start, 1.0, gradient));
        OdeGradients { start, parameters }
    }

    /// Solves for (y, a, ∂L/∂θ) backwards. y restarts at each stored state, since a damped system
    /// is unstable backwards.
    fn solve_adjoint(
        &self,
        field: &mut dyn Differentiable,
        incoming: &[Vec<f64>],
    ) -> Result<OdeGradients> {
        let width = self.states.ncols();
        let mut joint = vec![0.0; 2 * width + field.get_parameter_count()];
        let mut system = |time: f64, joint: &[f64], rate: &mut [f64]| {
            let (state_rate, rest) = rate.split_at_mut(width);
            field.compute_rate(time, &joint[..width], state_rate);
            rest.fill(0.0);
            let (by_state, by_parameters) = rest.split_at_mut(width);
            field.pull_back(
                time,
                &joint[..width],
                &joint[width..2 * width],
                by_state,
                by_parameters,
            );
            rest.iter_mut().for_each(|value| *value = -*value);
        };
        for row in (0..self.times.len()).rev() {
            add_scaled(&mut joint[width..2 * width], 1.0, &incoming[row]);
            if row > 0 {
                joint.iter_mut().zip(self.states.row(row)).for_each(|(slot, &value)| *slot = value);
                let span = [self.times[row], self.times[row - 1]];
                joint = self.solver.solve(&mut system, &joint, &span)?.row(1).to_vec();
            }
        }
        Ok(OdeGradients { parameters: joint.split_off(2 * width), start: joint.split_off(width) })
    }
}
