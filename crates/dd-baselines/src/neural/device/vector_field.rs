//! A [`NeuralField`](crate::NeuralField) whose states stay on a device for the whole integration.
//! Fixed steps never synchronise with the device, and an adaptive step does so once, for its error
//! estimate.
//!
//! Autograd differentiates only with respect to the states. The gradient of a layer's weights is
//! then one product over all stages of all steps, instead of four kernel launches per stage.

use std::rc::Rc;

use ndarray::{Array2, ArrayView2, Ix1};
use sciml_train::{
    Activation, Mlp,
    tch::{self, Device, Tensor},
    to_array,
};

use super::weights::{WeightReader, list_segment_lengths, upload_slice};
use crate::{
    Error, Result,
    error::{require, require_shape},
    neural::{budget::copy_to_vec, field_parameters::FieldParameters},
    ode::{
        GradientMethod, OdeGradients, Recording, Solver,
        gradient::BackwardPass,
        system::{NOT_FINITE_CAUSE, System},
    },
};

/// y' = time_scales · (MLP(y) + y · kinematics), on states [S, c].
struct DeviceField {
    /// Its last layer includes the output scales and the kinematic offsets.
    mlp: Mlp,
    kinematics: Option<Tensor>,
    time_scales: Option<Tensor>,
    saved_states: Vec<Tensor>,
    /// The input and output of each dense layer at each stage, if gradients are required.
    layer_trace: Vec<(Tensor, Tensor)>,
}

/// Multiplies the last layer's weights, or their gradients, by `output_scales`. Returns its bias.
fn scale_last_layer<'a>(
    weights: &'a mut [f32],
    inputs: usize,
    output_scales: &[f64],
) -> &'a mut [f32] {
    let (end, width) = (weights.len(), output_scales.len());
    for (weight, scale) in
        weights[end - (inputs + 1) * width..].iter_mut().zip(output_scales.iter().cycle())
    {
        *weight *= *scale as f32;
    }
    &mut weights[end - width..]
}

fn upload_as_f32<'a>(values: impl IntoIterator<Item = &'a f64>, device: Device) -> Result<Tensor> {
    upload_slice(&Vec::from_iter(values.into_iter().map(|&value| value as f32)), device)
}

impl DeviceField {
    fn new(
        field: &FieldParameters,
        last_input_width: usize,
        state_count: usize,
        device: Device,
    ) -> Result<Self> {
        let (width, position_count) = (field.output_scales.len(), field.kinematics.len());
        let (mut weights, mut slopes) = (field.weights.clone(), Array2::zeros((width, width)));
        let bias = scale_last_layer(&mut weights, last_input_width, &field.output_scales);
        for (channel, &(slope, offset)) in field.kinematics.iter().enumerate() {
            bias[channel] += offset as f32;
            slopes[[position_count + channel, channel]] = slope;
        }
        let upload_kinematics =
            || Ok::<_, Error>(upload_as_f32(&slopes, device)?.f_view([width as i64, -1])?);
        let time_scales = field.time_scales.iter().chain(std::iter::repeat(&1.0)).take(state_count);
        let is_uneven = time_scales.clone().any(|&scale| scale as f32 != 1.0);
        let upload_time_scales =
            || Ok::<_, Error>(upload_as_f32(time_scales, device)?.f_unsqueeze(1)?);
        let mut reader =
            WeightReader::new(&upload_slice(&weights, device)?, &list_segment_lengths(&field.mlp))?;
        Ok(Self {
            mlp: reader.read_mlp(&field.mlp)?,
            kinematics: (position_count > 0).then(upload_kinematics).transpose()?,
            time_scales: is_uneven.then(upload_time_scales).transpose()?,
            saved_states: vec![],
            layer_trace: vec![],
        })
    }

    /// The gradients of `loss` with respect to the initial state and the scaled weights.
    fn compute_gradients(&self, loss: &Tensor) -> Result<(Tensor, Vec<f32>)> {
        let differentiated =
            self.layer_trace.iter().map(|(_, sums)| sums).chain(&self.saved_states[..1]);
        let mut gradients =
            Tensor::f_run_backward(&[loss], &Vec::from_iter(differentiated), true, false)?;
        let (start_gradient, mut segments) = (gradients.pop().unwrap_or_default(), Vec::new());
        for (layer, dense) in self.mlp.get_layers().iter().enumerate() {
            let stages = self
                .layer_trace
                .iter()
                .zip(&gradients)
                .skip(layer)
                .step_by(self.mlp.get_layers().len());
            // The stages of a rejected step have no gradient.
            let used = stages.filter(|(_, output_gradients)| output_gradients.defined());
            let (inputs, output_gradients): (Vec<_>, Vec<_>) =
                used.map(|(pair, gradient)| (&pair.0, gradient)).unzip();
            if inputs.is_empty() {
                segments.extend([
                    dense.weight.f_zeros_like()?.f_reshape([-1])?,
                    dense.bias.f_zeros_like()?,
                ]);
                continue;
            }
            let (inputs, output_gradients) =
                (Tensor::f_cat(&inputs, 0)?, Tensor::f_cat(&output_gradients, 0)?);
            segments.push(inputs.f_transpose(0, 1)?.f_mm(&output_gradients)?.f_view([-1])?);
            segments.push(output_gradients.f_sum_dim_intlist(0, false, None)?);
        }
        Ok((start_gradient, copy_to_vec(&Tensor::f_cat(&segments, 0)?)?))
    }
}

impl System for DeviceField {
    type State = Rc<Tensor>;

    fn compute_rate(&mut self, _: f64, state: &Rc<Tensor>) -> Result<Rc<Tensor>> {
        let mut values = Tensor::shallow_clone(state);
        for (layer, dense) in self.mlp.get_layers().iter().enumerate() {
            let input =
                if layer == 0 { values } else { Activation::Tanh.apply_elementwise(&values)? };
            values = dense.forward(&input)?;
            if values.requires_grad() {
                self.layer_trace.push((input, values.shallow_clone()));
            }
        }
        if let Some(kinematics) = &self.kinematics {
            values = values.f_addmm(state, kinematics)?;
        }
        if let Some(time_scales) = &self.time_scales {
            values = values.f_mul(time_scales)?;
        }
        Ok(Rc::new(values))
    }

    fn combine_rates(
        start: Option<&Rc<Tensor>>,
        step: f64,
        weights: &[f64],
        rates: &[Rc<Tensor>],
    ) -> Result<Rc<Tensor>> {
        let mut sum = start.cloned();
        for (weight, rate) in weights.iter().zip(rates).filter(|(weight, _)| **weight != 0.0) {
            // A scalar on the host is passed as a kernel argument, without a transfer.
            let factor = Tensor::from((step * weight) as f32);
            let next = sum.map_or_else(|| rate.f_mul(&factor), |sum| sum.f_addcmul(rate, &factor));
            sum = Some(Rc::new(next?));
        }
        Ok(sum.unwrap_or_default())
    }

    fn norm(
        solver: &Solver,
        change: &Rc<Tensor>,
        [before, after]: [&Rc<Tensor>; 2],
    ) -> Result<f64> {
        tch::no_grad(|| {
            let mut sizes = before.f_abs()?.f_maximum(&after.f_abs()?)?;
            let tolerances = sizes
                .f_mul_scalar_(solver.relative_tolerance)?
                .f_add_scalar_(solver.absolute_tolerance)?;
            let length = change.f_div(&tolerances)?.f_norm()?.f_double_value(&[])?;
            Ok(length / (change.numel().max(1) as f64).sqrt())
        })
    }

    fn is_non_finite(_: &Rc<Tensor>) -> bool {
        false
    }

    fn push_row(&mut self, state: &Rc<Tensor>) {
        self.saved_states.push(Tensor::shallow_clone(state));
    }
}

/// As [`Solver::record`], or without a `gradient` as [`Solver::solve`].
pub(in crate::neural) fn integrate_on_device(
    field: &FieldParameters,
    device: Device,
    solver: &Solver,
    start: &[f64],
    times: &[f64],
    gradient: Option<GradientMethod>,
) -> Result<Recording> {
    let (is_supported, widths) =
        (gradient != Some(GradientMethod::Adjoint), field.mlp.get_widths());
    require(is_supported, "the gradient", "the adjoint", "backpropagation, if a device is set")?;
    let (output_scales, last_input_width, state_count) =
        (field.output_scales.clone(), widths[widths.len() - 2], start.len() / widths[0]);
    let expected = format_args!("a multiple of the field's width, {}", widths[0]);
    require_shape(state_count * widths[0] == start.len(), "start", &[start.len()], expected)?;
    let mut system = DeviceField::new(field, last_input_width, state_count, device)?;
    let initial_state =
        upload_as_f32(start, device)?.f_view([state_count as i64, widths[0] as i64])?;
    // The caller may have disabled gradients, as a training loop does for its tuning score.
    let solution = tch::with_grad(|| -> Result<_> {
        solver.step_through_times(
            &mut system,
            Rc::new(initial_state.set_requires_grad(gradient.is_some())),
            times,
            None,
        )?;
        Ok(Tensor::f_stack(&system.saved_states, 0)?.f_flatten(1, 2)?)
    })?;
    let states: Array2<f64> = to_array(&solution)?;
    let has_diverged = |row: ndarray::ArrayView1<f64>| !row.iter().all(|value| value.is_finite());
    if let Some(steps) = states.rows().into_iter().skip(1).position(has_diverged) {
        return Err(Error::Integration { time: times[steps], steps, cause: NOT_FINITE_CAUSE });
    }
    let pull_back = move |state_gradients: ArrayView2<f64>| {
        let state_gradients = upload_as_f32(state_gradients, device)?;
        let loss = tch::with_grad(|| solution.f_view([-1])?.f_dot(&state_gradients))?;
        let (start_gradient, mut weight_gradient) =
            tch::no_grad(|| system.compute_gradients(&loss))?;
        scale_last_layer(&mut weight_gradient, last_input_width, &output_scales);
        Ok(OdeGradients {
            start: to_array::<f64, Ix1>(&start_gradient.f_view([-1])?)?.to_vec(),
            parameters: weight_gradient.into_iter().map(f64::from).collect(),
        })
    };
    let backward_pass = BackwardPass::OnDevice(Box::new(pull_back));
    Ok(Recording { states, solver: *solver, times: times.to_vec(), backward_pass })
}
