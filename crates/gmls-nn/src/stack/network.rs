//! Construction, training and prediction of a stack.

use ndarray::{Array2, ArrayView1, ArrayView2, ArrayView3, Axis, Ix2};
use sciml_train::{
    Batch, Dense, History, Progress, SharedTensors, Training, draw_weights, require_parameter,
    tch::{self, Device, Tensor, nn::VarStore},
    to_array, to_tensor,
};

use super::{StackOutput, Stage, stage::StageOperators};
use crate::{Error, Points, Result};

/// The number of samples that are predicted at a time.
const PREDICTION_BATCH_SIZE: usize = 128;

/// A network of custom stages on fixed points, on the CPU. Unlike a [`Model`](crate::Model) it
/// selects and normalises nothing: inputs and quantities should have a magnitude near 1.
///
/// ```
/// use gmls_nn::{Encoding, Filter, Points, Stack, StackOutput, Stage, sciml_train::Training};
/// use ndarray::{Array1, Array2, Array3};
///
/// // Classify waves of any phase by their wavelength.
/// let x = Array2::from_shape_fn((64, 1), |(i, _)| (i as f32 * 0.618034).fract());
/// let labels = Array1::from_shape_fn(80, |sample| sample as i64 % 2);
/// let fields = Array3::from_shape_fn((80, 64, 1), |(s, i, _)| {
///     (x[[i, 0]] * [6.0, 30.0][s % 2] + s as f32).sin()
/// });
///
/// let points = Points::from_array(x.view(), &[])?;
/// let filter = Filter::Gmls(Encoding::order(2));
/// let stage = Stage { filter, channels: 8, targets: points.farthest(4)?, pool_size: 16 };
/// let mut stack = Stack::new(&points, 1, &[stage], StackOutput::Classes(2), 0)?;
/// let training = Training { epochs: 40, learning_rate: 0.03, ..Training::default() };
/// stack.fit_classes(&training, fields.view(), labels.view())?;
///
/// let logits = stack.predict(fields.view())?;
/// assert!(logits.outer_iter().zip(&labels).all(|(row, &l)| (row[1] > row[0]) == (l == 1)));
/// # Ok::<(), gmls_nn::Error>(())
/// ```
#[derive(Debug)]
pub struct Stack {
    pub(super) store: VarStore,
    pub(super) stages: Vec<(StageOperators, SharedTensors<Dense>)>,
    head: SharedTensors<Dense>,
    pub(super) output: StackOutput,
    /// The numbers of points and channels of a sample.
    pub(super) input_shape: [usize; 2],
    progress: Progress,
}

impl Stack {
    /// A network for fields of `channel_count` channels on `points`, with weights drawn from
    /// `seed`.
    ///
    /// # Errors
    /// If a count is 0, a cloud cannot support its filter, or a convolution has no square grid.
    pub fn new(
        points: &Points,
        channel_count: usize,
        stages: &[Stage],
        output: StackOutput,
        seed: u64,
    ) -> Result<Self> {
        let sources = [points].into_iter().chain(stages.iter().map(|stage| &stage.targets));
        let operators =
            sources.zip(stages).map(|(sources, stage)| StageOperators::new(sources, stage));
        let operators = operators.collect::<Result<_>>()?;
        let stack = Self::from_operators([points.len(), channel_count], operators, output)?;
        draw_weights(&stack.store, seed)?;
        Ok(stack)
    }

    pub(super) fn from_operators(
        input_shape: [usize; 2],
        operators: Vec<StageOperators>,
        output: StackOutput,
    ) -> Result<Self> {
        let (store, mut stages) = (VarStore::new(Device::Cpu), Vec::new());
        let [mut point_count, mut channel_count] = input_shape;
        for (index, stage) in operators.into_iter().enumerate() {
            let feature_count = channel_count.saturating_mul(stage.filter.count_taps());
            let dense = Dense::new(store.root() / index, feature_count, stage.channel_count)?;
            (point_count, channel_count) = (stage.pool.row_count, stage.channel_count);
            stages.push((stage, SharedTensors::new(dense)));
        }
        let (StackOutput::Classes(output_count) | StackOutput::Quantities(output_count)) = output;
        let feature_count = point_count.saturating_mul(channel_count);
        let head =
            SharedTensors::new(Dense::new(store.root() / "head", feature_count, output_count)?);
        Ok(Self { store, stages, head, output, input_shape, progress: Progress::default() })
    }

    /// Reports the samples that [`predict`](Self::predict) completes to `progress`, which can
    /// cancel it. Training reports to [`Training::progress`].
    #[must_use]
    pub fn with_progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Learns the class, from 0, of each field [S, N, C], by cross entropy.
    ///
    /// # Errors
    /// If the shapes or labels do not match the network, or as for [`Training::fit`].
    pub fn fit_classes(
        &mut self,
        training: &Training,
        fields: ArrayView3<f32>,
        labels: ArrayView1<i64>,
    ) -> Result<History> {
        let class_count =
            if let StackOutput::Classes(count) = self.output { count as i64 } else { 0 };
        let invalid_label = labels.iter().find(|label| !(0..class_count).contains(label));
        require_parameter(
            invalid_label.is_none(),
            "a label",
            invalid_label.unwrap_or(&0),
            format_args!("one of {class_count} classes, from 0"),
        )?;
        self.minimise_loss(training, fields, labels.len(), |logits, samples| {
            let labels = to_tensor(labels.select(Axis(0), samples).view())?.f_unsqueeze(1)?;
            Ok(logits.f_log_softmax(1, None)?.f_gather(1, &labels, false)?.f_mean(None)?.f_neg()?)
        })
    }

    /// Learns the quantities [S, K] of each field [S, N, C], by least squares.
    ///
    /// # Errors
    /// As for [`fit_classes`](Self::fit_classes).
    pub fn fit_quantities(
        &mut self,
        training: &Training,
        fields: ArrayView3<f32>,
        values: ArrayView2<f32>,
    ) -> Result<History> {
        require_parameter(
            self.output == StackOutput::Quantities(values.ncols()),
            "the number of quantities",
            values.ncols(),
            format_args!("that of the network's output, {:?}", self.output),
        )?;
        self.minimise_loss(training, fields, values.nrows(), |output, samples| {
            let expected = to_tensor(values.select(Axis(0), samples).view())?;
            Ok(output.f_sub(&expected)?.f_square()?.f_mean(None)?)
        })
    }

    /// The logits or quantities [S, K] of fields [S, N, C].
    ///
    /// # Errors
    /// If the fields do not match the network, or the call is cancelled.
    pub fn predict(&self, fields: ArrayView3<f32>) -> Result<Array2<f32>> {
        let (StackOutput::Classes(width) | StackOutput::Quantities(width)) = self.output;
        let mut outputs = Array2::zeros((fields.dim().0, width));
        let stage = self.progress.start_stage("predicting samples", Some(fields.dim().0 as u64));
        let batches = fields.axis_chunks_iter(Axis(0), PREDICTION_BATCH_SIZE);
        for (mut rows, batch) in
            outputs.axis_chunks_iter_mut(Axis(0), PREDICTION_BATCH_SIZE).zip(batches)
        {
            rows.assign(&to_array::<f32, Ix2>(&tch::no_grad(|| self.forward(batch))?)?);
            stage.advance_by(rows.nrows() as u64)?;
        }
        Ok(outputs)
    }

    /// Takes `&mut self` because it writes the weights, which no prediction may read meanwhile.
    fn minimise_loss(
        &mut self,
        training: &Training,
        fields: ArrayView3<f32>,
        label_count: usize,
        loss: impl Fn(&Tensor, &[usize]) -> Result<Tensor>,
    ) -> Result<History> {
        let sample_count = fields.dim().0;
        let expected = format_args!("{sample_count}, the number of fields");
        require_parameter(
            label_count == sample_count,
            "the number of labels",
            label_count,
            expected,
        )?;
        let compute_batch_loss = |batch: Batch| {
            loss(&self.forward(fields.select(Axis(0), batch.samples).view())?, batch.samples)
        };
        training.fit(&self.store, sample_count, compute_batch_loss, || Ok(None))
    }

    fn forward(&self, fields: ArrayView3<f32>) -> Result<Tensor> {
        if fields.shape()[1..] != self.input_shape {
            let [point_count, channel_count] = self.input_shape;
            let expected = format!("[S, {point_count}, {channel_count}]");
            return Err(Error::from_shape("fields", fields.shape(), expected));
        }
        let mut field = to_tensor(fields)?;
        for (stage, dense) in &self.stages {
            field = stage.forward(dense.clone_handles(), &field, self.output)?;
        }
        Ok(self.head.clone_handles().forward(&field.f_flatten(1, 2)?)?)
    }
}
