//! An MLP as the right-hand side of an ODE.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use sciml_train::tch::Device;

use super::{
    device::integrate_on_device,
    field_parameters::FieldParameters,
    tile_mlp::{MlpKind, MlpScratch, TileMlp},
};
use crate::{
    Result,
    error::{require, require_shape},
    ode::{Differentiable, GradientMethod, Recording, Solver, VectorField},
};

/// y' = MLP(y), with tanh and in `f32`, for a batch of concatenated states.
pub struct NeuralField {
    /// The device on which a solver evaluates it with libtorch's operations, with states in `f32`
    /// and gradients by backpropagation. By default Rust kernels evaluate it on the CPU.
    pub device: Option<Device>,
    pub(super) parameters: FieldParameters,
    scratch: MlpScratch,
}

impl NeuralField {
    /// A field on states of `width` channels, with weights drawn from `seed`.
    ///
    /// # Errors
    /// If a width is 0 or too large.
    pub fn new(width: usize, hidden_widths: &[usize], seed: u64) -> Result<Self> {
        let mlp = TileMlp::new([&[width], hidden_widths, &[width]].concat(), MlpKind::Tanh)?;
        let (mut weights, weight_count) = (Vec::new(), mlp.count_parameters());
        require(weight_count < 1 << 28, "the number of weights", weight_count, "below 2^28")?;
        mlp.append_initial_weights(&mut weights, &mut ChaCha8Rng::seed_from_u64(seed));
        let (output_scales, kinematics, time_scales) = (vec![1.0; width], vec![], vec![]);
        let parameters = FieldParameters { mlp, weights, output_scales, kinematics, time_scales };
        Ok(Self { device: None, parameters, scratch: MlpScratch::default() })
    }

    /// Each layer's matrix [inputs, outputs], followed by its bias.
    pub fn get_weights(&self) -> &[f32] {
        &self.parameters.weights
    }

    /// Replaces the weights.
    ///
    /// # Errors
    /// If the number of `weights` differs.
    pub fn set_weights(&mut self, weights: &[f32]) -> Result<()> {
        let (found, expected) = (weights.len(), self.parameters.weights.len());
        require_shape(found == expected, "weights", &[found], format_args!("[{expected}]"))?;
        self.parameters.weights.copy_from_slice(weights);
        Ok(())
    }
}

/// The complete states of `width` channels in `states`, in single precision.
fn convert_to_f32(states: &[f64], width: usize) -> Vec<f32> {
    states[..states.len() - states.len() % width].iter().map(|&value| value as f32).collect()
}

impl VectorField for NeuralField {
    fn compute_rate(&mut self, _: f64, states: &[f64], rates: &mut [f64]) {
        let FieldParameters { mlp, weights, output_scales, kinematics, .. } = &self.parameters;
        let (width, position_count) = (output_scales.len(), kinematics.len());
        let outputs =
            mlp.forward(weights, &convert_to_f32(states, width), &|_| (), &mut self.scratch);
        let rows = rates.chunks_exact_mut(width).zip(outputs.chunks_exact(width));
        for (row, (rate, output)) in rows.enumerate() {
            let time_scale = self.parameters.get_time_scale(row);
            for ((rate, &output), scale) in rate.iter_mut().zip(output).zip(output_scales) {
                *rate = time_scale * scale * f64::from(output);
            }
            for (channel, (slope, offset)) in kinematics.iter().enumerate() {
                let velocity = states[row * width + position_count + channel];
                rate[channel] += time_scale * (slope * velocity + offset);
            }
        }
    }

    fn solve_on_device(
        &self,
        solver: &Solver,
        start: &[f64],
        times: &[f64],
        gradient: Option<GradientMethod>,
    ) -> Option<Result<Recording>> {
        Some(integrate_on_device(&self.parameters, self.device?, solver, start, times, gradient))
    }
}

impl Differentiable for NeuralField {
    fn get_parameter_count(&self) -> usize {
        self.parameters.weights.len()
    }

    fn pull_back(
        &mut self,
        _: f64,
        states: &[f64],
        rate_gradient: &[f64],
        state_gradient: &mut [f64],
        parameter_gradient: &mut [f64],
    ) {
        let FieldParameters { mlp, weights, output_scales, kinematics, .. } = &self.parameters;
        let (width, position_count) = (output_scales.len(), kinematics.len());
        let input = convert_to_f32(states, width);
        let mut output_gradient = Vec::with_capacity(input.len());
        for (row, gradients) in rate_gradient.chunks_exact(width).enumerate() {
            let (time_scale, pairs) =
                (self.parameters.get_time_scale(row), gradients.iter().zip(output_scales));
            output_gradient
                .extend(pairs.map(|(gradient, scale)| (gradient * scale * time_scale) as f32));
        }
        let (mut weight_gradient, mut input_gradient) =
            (vec![0.0; weights.len()], vec![0.0; input.len()]);
        mlp.forward(weights, &input, &|_| (), &mut self.scratch);
        let gradients = (&mut weight_gradient[..], Some(&mut input_gradient[..]));
        mlp.backward(weights, (&input, &output_gradient), gradients, &mut self.scratch);
        parameter_gradient
            .iter_mut()
            .zip(weight_gradient)
            .for_each(|(sum, term)| *sum += f64::from(term));
        state_gradient
            .iter_mut()
            .zip(input_gradient)
            .for_each(|(slot, value)| *slot = value.into());
        for (row, gradient) in state_gradient.chunks_exact_mut(width).enumerate() {
            for (channel, (slope, _)) in kinematics.iter().enumerate() {
                gradient[position_count + channel] += self.parameters.get_time_scale(row)
                    * slope
                    * rate_gradient[row * width + channel];
            }
        }
    }
}
