//! Neural ODEs on time series, trained by multiple shooting: on short segments that each start from
//! the data.

use std::path::Path;

use ndarray::{Array2, Array3, ArrayView1, ArrayView2, Axis, s};
use rand::RngExt;
use sciml_train::tch::Device;
use serde::{Deserialize, Serialize};

use super::{NeuralField, TrainingBudget, scaling::Scaling};
use crate::{
    Error, Progress, Result, Saved,
    error::{require, require_finite, require_rising, require_shape},
    ode::{GradientMethod, Scheme, Solver},
};

const NAME: &str = "neural-ode";
/// The maximum number of segments on which the tuning score is computed.
const MAX_SCORED_SEGMENTS: usize = 2048;

/// States [T, c] at increasing times, which may be unevenly spaced.
#[derive(Clone, Copy, Debug)]
pub struct Series<'a> {
    /// The times.
    pub times: &'a [f64],
    /// The state at each time.
    pub states: ArrayView2<'a, f64>,
}

/// The options of a neural ODE y' = f(y).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    /// The widths of the hidden layers; two of 64 by default.
    pub hidden: Vec<usize>,
    /// The number of channels that are appended to the state and start at zero, so that
    /// trajectories may cross; 0 by default.
    pub augmentation: usize,
    /// Whether the state's second half is the velocity of its first, which then is not learned.
    pub second_order: bool,
    /// The solver, whose unit of time is the mean step; RK4 with that step by default.
    pub solver: Solver,
    /// The method that differentiates the solution.
    pub gradient: GradientMethod,
    /// The number of steps in a segment; 8 by default.
    pub horizon: usize,
    /// 2,000 steps of 32 segments by default.
    pub budget: TrainingBudget,
    /// As [`NeuralField::device`]. It is not saved, so a file is the same from any device.
    #[serde(skip)]
    pub device: Option<Device>,
}

impl Default for Node {
    fn default() -> Self {
        Self {
            hidden: vec![64, 64],
            augmentation: 0,
            second_order: false,
            solver: Solver::with_fixed_step(Scheme::Rk4, 1.0),
            gradient: GradientMethod::default(),
            horizon: 8,
            budget: TrainingBudget::new(2000, 32, 1e-2),
            device: None,
        }
    }
}

/// A trained neural ODE.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeModel {
    #[serde(rename = "settings")]
    options: Node,
    states: Scaling,
    /// The scaling of the normalised states' change per mean step.
    rates: Scaling,
    step: f64,
    weights: Vec<f32>,
}

/// Segments of some series. A start is the index of a series and of a row.
struct Segments<'a> {
    series: &'a [Series<'a>],
    starts: Vec<(usize, usize)>,
}

impl<'a> Segments<'a> {
    fn new(series: &'a [Series<'a>], horizon: usize, width: usize) -> Result<Self> {
        let mut starts = Vec::new();
        for (index, Series { times, states }) in series.iter().enumerate() {
            let is_valid = states.dim() == (times.len(), width);
            require_shape(
                is_valid,
                "states",
                states.shape(),
                format_args!("[{}, {width}]", times.len()),
            )?;
            require_rising(times)?;
            require_finite("states", *states)?;
            starts.extend((0..times.len().saturating_sub(horizon)).map(|row| (index, row)));
        }
        Ok(Self { series, starts })
    }
}

impl Node {
    /// Trains on the `training` series. The `tuning` series, if any, select the best weights.
    ///
    /// # Errors
    /// If a value is not finite, the times do not increase, no series has two rows, an option is
    /// out of range, or training diverges or is cancelled.
    pub fn fit<'a>(
        &self,
        training: &'a [Series<'a>],
        tuning: &'a [Series<'a>],
    ) -> Result<NodeModel> {
        let longest = training.iter().map(|series| series.times.len()).max().unwrap_or(0);
        require(longest >= 2, "the length of the longest series", longest, "at least 2")?;
        require(self.horizon > 0, "the horizon", 0, "at least 1")?;
        let (horizon, width) = (self.horizon.min(longest - 1), training[0].states.ncols());
        let is_valid_width = width > 0 && !(self.second_order && width % 2 == 1);
        require(
            is_valid_width,
            "the number of channels",
            width,
            "positive, and even for second order",
        )?;
        let (training_segments, tuning_segments) =
            (Segments::new(training, horizon, width)?, Segments::new(tuning, horizon, width)?);
        let mut model = NodeModel::from_series(Self { horizon, ..self.clone() }, training);
        // The trained model does not keep the callback alive.
        model.options.budget.progress = Progress::default();
        let (mut field, mut tuning_field) = (model.create_field()?, model.create_field()?);
        let scored = Vec::from_iter(
            tuning_segments
                .starts
                .iter()
                .copied()
                .step_by(tuning_segments.starts.len() / MAX_SCORED_SEGMENTS + 1),
        );
        let initial_weights = field.get_weights().to_vec();
        model.weights = self.budget.minimise_loss(
            &initial_weights,
            &mut |weights, rng| {
                let sample_start = |_| {
                    training_segments.starts[rng.random_range(..training_segments.starts.len())]
                };
                field.set_weights(weights)?;
                model.compute_loss(
                    &mut field,
                    training_segments.series,
                    &Vec::from_iter((0..self.budget.batch).map(sample_start)),
                )
            },
            &mut |weights| {
                tuning_field.set_weights(weights)?;
                let score = (!scored.is_empty()).then(|| {
                    model.compute_loss(&mut tuning_field, tuning_segments.series, &scored)
                });
                Ok(score.transpose()?.map(|(loss, _)| loss))
            },
        )?;
        Ok(model)
    }
}

impl NodeModel {
    fn from_series(options: Node, series: &[Series]) -> Self {
        let width = series[0].states.ncols();
        let to_table = |values: Vec<f64>| {
            Array2::from_shape_vec((values.len() / width, width), values)
                .expect("the length is a multiple of the width")
        };
        let states = Scaling::from_rows(
            to_table(series.iter().flat_map(|series| series.states).copied().collect()).view(),
        );
        let spans =
            series.iter().flat_map(|series| series.times.windows(2)).map(|pair| pair[1] - pair[0]);
        let step = spans.clone().sum::<f64>() / spans.count() as f64;
        let mut changes = Vec::new();
        for series in series.iter().filter(|series| series.times.len() > 1) {
            let normalised = states.normalise_rows(series.states);
            changes.extend(&normalised.slice(s![1.., ..]) - &normalised.slice(s![..-1, ..]));
        }
        Self {
            options,
            states,
            rates: Scaling::from_root_mean_square(to_table(changes).view()),
            step,
            weights: vec![],
        }
    }

    fn create_field(&self) -> Result<NeuralField> {
        let (Node { hidden, augmentation, budget, .. }, columns) =
            (&self.options, &self.states.columns);
        let mut field =
            NeuralField::new(columns.len().saturating_add(*augmentation), hidden, budget.seed)?;
        field.device = self.options.device;
        let rates = self.rates.columns.iter().map(|column| column.1);
        let max_rate = rates.clone().fold(0.0, f64::max);
        field
            .parameters
            .output_scales
            .iter_mut()
            .zip(rates.chain(std::iter::repeat(max_rate)))
            .for_each(|(scale, rate)| *scale = rate);
        let (positions, velocities) = columns.split_at(columns.len() / 2);
        for (channel, (position, velocity)) in positions.iter().zip(velocities).enumerate() {
            if self.options.second_order {
                field.parameters.output_scales[channel] = 0.0;
                field.parameters.kinematics.push((
                    self.step * velocity.1 / position.1,
                    self.step * velocity.0 / position.1,
                ));
            }
        }
        Ok(field)
    }

    /// Normalises states [S, c], appends the augmented channels, and flattens the result.
    fn normalise_and_augment(&self, states: ArrayView2<f64>) -> Vec<f64> {
        let mut augmented =
            Array2::zeros((states.nrows(), states.ncols() + self.options.augmentation));
        augmented.slice_mut(s![.., ..states.ncols()]).assign(&self.states.normalise_rows(states));
        augmented.into_raw_vec_and_offset().0
    }

    /// The mean squared error of some segments, in units of the change per step, and its gradient.
    fn compute_loss(
        &self,
        field: &mut NeuralField,
        series: &[Series],
        starts: &[(usize, usize)],
    ) -> Result<(f64, Vec<f32>)> {
        let (Node { horizon, solver, gradient, .. }, width) =
            (&self.options, self.states.columns.len());
        let gather_states = |step: usize| {
            let get_value = |(sample, channel): (usize, usize)| {
                series[starts[sample].0].states[[starts[sample].1 + step, channel]]
            };
            self.normalise_and_augment(
                Array2::from_shape_fn((starts.len(), width), get_value).view(),
            )
        };
        let compute_time_scales = |step: usize| -> Vec<f64> {
            let get_times = |&(index, row): &(usize, usize)| &series[index].times[row + step..];
            starts.iter().map(get_times).map(|times| (times[1] - times[0]) / self.step).collect()
        };
        // Segments with uneven times are integrated one step at a time on a common grid, each with
        // its own time scale.
        let is_even =
            (0..*horizon).flat_map(compute_time_scales).all(|scale| (scale - 1.0).abs() < 1e-6);
        let interval_steps = if is_even { *horizon } else { 1 };
        let times = Vec::from_iter((0..=interval_steps).map(|step| step as f64));
        let (mut state, mut intervals) = (gather_states(0), Vec::new());
        for first in (0..*horizon).step_by(interval_steps) {
            field.parameters.time_scales = compute_time_scales(first);
            let recording = solver.record(field, &state, &times, *gradient)?;
            state = recording.states.row(interval_steps).to_vec();
            intervals.push((first, recording));
        }
        let (augmented_width, count) =
            (field.parameters.output_scales.len(), (starts.len() * width * horizon) as f64);
        let (mut loss, mut weight_gradient) = (0.0, vec![0.0; field.get_weights().len()]);
        let mut end_gradient = vec![0.0; state.len()];
        for (first, recording) in intervals.iter().rev() {
            let mut state_gradients = Array2::zeros(recording.states.dim());
            state_gradients.row_mut(interval_steps).assign(&ArrayView1::from(&end_gradient));
            for step in 1..=interval_steps {
                for (index, expected) in gather_states(first + step).into_iter().enumerate() {
                    if let Some((_, unit)) = self.rates.columns.get(index % augmented_width) {
                        let error = (recording.states[[step, index]] - expected) / unit;
                        loss += error * error / count;
                        state_gradients[[step, index]] += 2.0 * error / unit / count;
                    }
                }
            }
            field.parameters.time_scales = compute_time_scales(*first);
            let gradients = recording.compute_gradients(field, state_gradients.view())?;
            weight_gradient
                .iter_mut()
                .zip(gradients.parameters)
                .for_each(|(sum, term)| *sum += term as f32);
            end_gradient = gradients.start;
        }
        Ok((loss, weight_gradient))
    }

    /// The states [times, S, c] of S systems that are at `starts` [S, c] at the first time. Times
    /// may decrease. Augmented channels are reset to zero after each horizon, as in training.
    ///
    /// # Errors
    /// If the width differs from training, or the solver fails.
    pub fn forecast(&self, starts: ArrayView2<f64>, times: &[f64]) -> Result<Array3<f64>> {
        let (Node { horizon, solver, augmentation, .. }, width) =
            (&self.options, self.states.columns.len());
        require_shape(
            starts.ncols() == width,
            "starts",
            starts.shape(),
            format_args!("[S, {width}]"),
        )?;
        require_finite("starts", starts)?;
        let mut field = self.create_field()?;
        field.set_weights(&self.weights)?;
        let steps = Vec::from_iter(times.iter().map(|time| (time - times[0]) / self.step));
        let end = steps.last().copied().unwrap_or(0.0);
        let max_span = if *augmentation == 0 { end.abs() } else { (*horizon).max(1) as f64 };
        let is_valid_span =
            steps.iter().all(|step| (0.0..=end.abs()).contains(&(step * end.signum())))
                && end.abs() <= max_span * solver.max_steps as f64;
        require(
            is_valid_span,
            "the span in steps",
            end,
            "finite, within the step limit, and monotonic",
        )?;
        let mut forecast = Array3::zeros((times.len(), starts.nrows(), width));
        let (mut state, mut from, mut completed) = (starts.to_owned(), 0.0, 0);
        while completed < steps.len() {
            let to = (f64::abs(from) + max_span).min(end.abs()).copysign(end);
            let count = steps[completed..].iter().take_while(|step| step.abs() <= to.abs()).count();
            let stops = [&[from], &steps[completed..completed + count], &[to]].concat();
            let solved = solver
                .solve(&mut field, &self.normalise_and_augment(state.view()), &stops)
                .map_err(|error| match error {
                    Error::Integration { time, steps, cause } => {
                        Error::Integration { time: times[0] + time * self.step, steps, cause }
                    }
                    other => other,
                })?;
            let shape = (stops.len(), starts.nrows(), width + augmentation);
            let solved = solved.into_shape_with_order(shape).expect("a value for each channel");
            for (stop, augmented) in solved.outer_iter().enumerate().skip(1) {
                state = self.states.restore_rows(augmented.slice(s![.., ..width]));
                if stop <= count {
                    forecast.index_axis_mut(Axis(0), completed + stop - 1).assign(&state);
                }
            }
            (from, completed) = (to, completed + count);
        }
        Ok(forecast)
    }

    /// Sets the device for forecasts, as [`Node::device`] does. A loaded model has `None`.
    pub fn set_device(&mut self, device: Option<Device>) {
        self.options.device = device;
    }

    /// Writes the model atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Saved::new(NAME, self)?.write(path.as_ref())
    }

    /// Reads a file that [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Saved::read(path.as_ref())?.description(NAME)
    }
}
