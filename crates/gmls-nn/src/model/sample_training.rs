//! Training on batches of complete samples.

use gmls_core::Real;
use ndarray::Axis;
use sciml_train::{
    Batch, History, Training,
    tch::{Reduction, Tensor},
};

use super::{
    Dataset, Outputs,
    dataset::TrainingSplit,
    inference::{BoundModel, MAX_SERIAL_POINTS, run_serial_if_small},
    pointwise_training::upload_indices,
};
use crate::Result;

/// Bounds a classifier's confidence, so that its validation loss tracks its accuracy.
const LABEL_SMOOTHING: f64 = 0.02;

impl BoundModel<'_> {
    /// Writes the model's weights, so it is called only before the model is returned to the user.
    pub fn train_on_samples<T: Real>(
        &self,
        training: &Training,
        data: &Dataset<T>,
        split: &TrainingSplit,
    ) -> Result<History> {
        let loss = |batch: Batch| {
            let samples = Vec::from_iter(batch.samples.iter().map(|&index| split.fitted[index]));
            self.compute_loss(data, &samples)
        };
        let validate = || {
            let batch_size =
                training.batch_size.max(MAX_SERIAL_POINTS / self.count_sample_points());
            let mut score = None;
            for batch in split.validation.chunks(batch_size) {
                let fraction = batch.len() as f64 / split.validation.len() as f64;
                *score.get_or_insert(0.0) +=
                    fraction * self.compute_loss(data, batch)?.f_double_value(&[])?;
            }
            Ok(score)
        };
        run_serial_if_small(training.batch_size * self.count_sample_points(), || {
            training.fit(&self.model.store, split.fitted.len(), loss, validate)
        })
    }

    fn compute_loss<T: Real>(&self, data: &Dataset<T>, samples: &[usize]) -> Result<Tensor> {
        let (description, device) = (&self.model.description, self.model.store.device());
        let output = self.forward(data.inputs, samples)?;
        let values = match data.outputs {
            Outputs::Field { values, .. } => values,
            Outputs::Quantity(values) => values.insert_axis(Axis(1)),
            Outputs::Class(labels) => {
                let find_class = |&sample: &usize| {
                    description.labels.partition_point(|&label| label < labels[sample])
                };
                let classes = upload_indices(samples.iter().map(find_class), device)?;
                let (class_weights, ignored_class) = (None::<Tensor>, -1);
                return Ok(output.f_squeeze_dim(1)?.f_cross_entropy_loss(
                    &classes,
                    class_weights,
                    Reduction::Mean,
                    ignored_class,
                    LABEL_SMOOTHING,
                )?);
            }
        };
        let expected = values.select(Axis(0), samples).mapv(T::to_double);
        let expected =
            description.output_scaling.to_standardised_tensor(expected.view(), device)?;
        Ok(output.f_mse_loss(&expected, Reduction::Mean)?)
    }
}
