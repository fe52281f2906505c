//! A convolution in time over a window of coefficients.

use ndarray::{Array2, Array3, ArrayView3, Axis, s};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sciml_train::{
    tch::{Kind, Reduction, Tensor},
    to_array, to_tensor,
};
use serde::{Deserialize, Serialize};

use super::{TrainingBudget, scaling::Scaling, tile_mlp::append_uniform_weights};
use crate::{
    Error, HISTORY, Predictor, Result, Windows,
    error::{require, require_shape},
};

/// Without padding, these kernels reduce the history to one time step.
const KERNEL_LENGTHS: [usize; 3] = [3, HISTORY - 2, 1];

/// A 1D CNN over the values and changes of the last frames, which predicts the next acceleration.
/// There is one for each direction of time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cnn {
    /// The channels of the hidden layers; 64 by default.
    pub width: usize,
    /// For each direction; 1,500 steps of 128 windows by default.
    pub budget: TrainingBudget,
    directions: Vec<TrainedDirection>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct TrainedDirection {
    values: Scaling,
    changes: Scaling,
    accelerations: Scaling,
    weights: Vec<f32>,
}

impl Default for Cnn {
    fn default() -> Self {
        Self { width: 64, budget: TrainingBudget::new(1500, 128, 3e-3), directions: vec![] }
    }
}

impl TrainedDirection {
    /// [S, 2c, `HISTORY`]: at each time, the value and the change that led to it.
    fn build_signals(&self, recent: ArrayView3<f64>) -> Result<Tensor> {
        let (samples, rows, width) = recent.dim();
        let scalings = [&self.values, &self.changes, &self.accelerations];
        let is_valid =
            rows == HISTORY + 1 && scalings.iter().all(|scaling| scaling.columns.len() == width);
        require_shape(is_valid, "windows", recent.shape(), "that of the training windows")?;
        let mut signals = Array3::zeros((samples, 2 * width, HISTORY));
        let mut value = recent.index_axis(Axis(1), 0).to_owned();
        for lag in 0..HISTORY {
            let change = recent.index_axis(Axis(1), lag + 1);
            signals
                .slice_mut(s![.., ..width, lag])
                .assign(&self.values.normalise_rows(value.view()));
            signals.slice_mut(s![.., width.., lag]).assign(&self.changes.normalise_rows(change));
            value -= &change;
        }
        Ok(to_tensor(signals.view())?.f_to_kind(Kind::Float)?)
    }

    fn build_pairs(&self, windows: &Windows) -> Result<[Tensor; 2]> {
        let targets = self.accelerations.normalise_rows(windows.compute_accelerations().view());
        Ok([
            self.build_signals(windows.recent.view())?,
            to_tensor(targets.view())?.f_to_kind(Kind::Float)?,
        ])
    }
}

impl Cnn {
    /// Each kernel's [outputs, inputs, length], for `channels` coefficients.
    fn get_kernel_shapes(&self, channels: usize) -> Result<[[usize; 3]; 3]> {
        require((1..=4096).contains(&self.width), "the CNN's width", self.width, "from 1 to 4096")?;
        let widths = [2 * channels, self.width, self.width, channels];
        Ok([0, 1, 2].map(|layer| [widths[layer + 1], widths[layer], KERNEL_LENGTHS[layer]]))
    }

    fn forward(&self, weights: &Tensor, signals: &Tensor) -> Result<Tensor> {
        let (mut signal, mut offset) = (signals.shallow_clone(), 0);
        for shape in self.get_kernel_shapes(signals.size3()?.1 as usize / 2)? {
            let shape = shape.map(|length| length as i64);
            let size: i64 = shape.iter().product();
            let kernel = weights.f_narrow(0, offset, size)?.f_view(shape)?;
            let bias = weights.f_narrow(0, offset + size, shape[0])?;
            let input = if offset == 0 { signal } else { signal.f_silu()? };
            signal = input.f_conv1d(&kernel, Some(&bias), [1], [0], [1], 1)?;
            offset += size + shape[0];
        }
        Ok(signal.f_squeeze_dim(2)?)
    }

    fn train_direction(&self, training: &Windows, tuning: &Windows) -> Result<TrainedDirection> {
        let (samples, channels) = training.next.dim();
        require(samples > 0, "the number of windows", 0, "at least 1")?;
        let [values, changes] =
            [0, 1].map(|row| Scaling::from_rows(training.recent.index_axis(Axis(1), row)));
        let accelerations = Scaling::from_rows(training.compute_accelerations().view());
        let mut trained = TrainedDirection { values, changes, accelerations, weights: vec![] };
        let (mut initial_weights, mut rng) =
            (Vec::new(), ChaCha8Rng::seed_from_u64(self.budget.seed));
        for [outputs, inputs, length] in self.get_kernel_shapes(channels)? {
            append_uniform_weights(
                &mut initial_weights,
                outputs * inputs * length,
                inputs * length,
                &mut rng,
            );
            initial_weights.resize(initial_weights.len() + outputs, 0.0);
        }
        // A zero last layer makes the initial prediction the mean acceleration.
        initial_weights
            .iter_mut()
            .rev()
            .take(channels * (self.width + 1))
            .for_each(|weight| *weight = 0.0);
        let training_pairs = trained.build_pairs(training)?;
        let held_out =
            (!tuning.next.is_empty()).then(|| trained.build_pairs(tuning)).transpose()?;
        let compute_loss = |weights: &Tensor, [signals, targets]: &[Tensor; 2]| -> Result<Tensor> {
            Ok(self.forward(weights, signals)?.f_mse_loss(targets, Reduction::Mean)?)
        };
        trained.weights = self.budget.train_weight_vector(
            &initial_weights,
            &mut |weights, rng| {
                let rows = (0..self.budget.batch).map(|_| rng.random_range(0..samples as i64));
                let rows = Tensor::f_from_slice(&Vec::from_iter(rows))?;
                compute_loss(
                    weights,
                    &[
                        training_pairs[0].f_index_select(0, &rows)?,
                        training_pairs[1].f_index_select(0, &rows)?,
                    ],
                )
            },
            &mut |weights| {
                held_out
                    .as_ref()
                    .map(|pairs| Ok(compute_loss(weights, pairs)?.f_double_value(&[])?))
                    .transpose()
            },
        )?;
        Ok(trained)
    }
}

impl Predictor for Cnn {
    const NAME: &'static str = "cnn-dmd";

    fn fit(&mut self, training: &[Windows; 2], tuning: &[Windows; 2]) -> Result<()> {
        self.directions = vec![
            self.train_direction(&training[0], &tuning[0])?,
            self.train_direction(&training[1], &tuning[1])?,
        ];
        Ok(())
    }

    fn predict(&self, recent: ArrayView3<f64>, backwards: bool) -> Result<Array2<f64>> {
        let trained =
            self.directions.get(usize::from(backwards)).ok_or(Error::NotFitted(Self::NAME))?;
        let output = self
            .forward(&Tensor::f_from_slice(&trained.weights)?, &trained.build_signals(recent)?)?;
        Ok(trained.accelerations.restore_rows(to_array(&output)?.view())
            + recent.index_axis(Axis(1), 1))
    }
}
