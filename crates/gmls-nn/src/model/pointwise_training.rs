//! Training of a single field-to-field layer, which maps each target's features independently.
//!
//! The features are encoded once, and a batch mixes targets of all samples, so the cost of a step
//! does not depend on the size of the cloud.

use gmls_core::Real;
use ndarray::{Array2, ArrayView3};
use sciml_train::{
    Batch, History, Training, run_single_threaded,
    tch::{Device, Reduction, Tensor, nn::VarStore},
};

use super::{
    Scaling,
    dataset::TrainingSplit,
    features::{FeatureEncoder, FeatureTable},
    network::Head,
};
use crate::Result;

pub(super) const POINTWISE_BATCH_SIZE: usize = 512;
pub(super) const POINTWISE_LEARNING_RATE: f64 = 1e-2;

/// With this many rows the validation score is accurate to about 1%.
const MAX_VALIDATION_ROWS: usize = 20_000;

/// The outputs [row, K] at these (sample, target) indices.
pub(super) fn gather_outputs<T: Real>(
    values: ArrayView3<T>,
    indices: &[(usize, usize)],
) -> Array2<f64> {
    Array2::from_shape_fn((indices.len(), values.dim().2), |(row, channel)| {
        values[[indices[row].0, indices[row].1, channel]].to_double()
    })
}

pub(super) fn upload_indices(
    indices: impl Iterator<Item = usize>,
    device: Device,
) -> Result<Tensor> {
    let indices: Vec<i64> = indices.map(|index| index as i64).collect();
    Ok(Tensor::f_from_slice(&indices)?.f_to_device(device)?)
}

/// Standardised pairs of features and outputs, one row per (sample, target).
pub(super) struct PointwiseData {
    pub feature_scaling: Scaling,
    pub output_scaling: Scaling,
    fitted: [Tensor; 2],
    validation: Option<[Tensor; 2]>,
}

impl PointwiseData {
    pub fn new<T: Real>(
        encoder: &FeatureEncoder,
        [inputs, outputs]: [ArrayView3<T>; 2],
        split: &TrainingSplit,
        max_rows: usize,
        device: Device,
    ) -> Result<Self> {
        let table = encoder.build_table(inputs, split.fitted, max_rows, split.seed)?;
        let feature_scaling = encoder.compute_scaling(inputs, &table)?;
        let output_scaling = Scaling::from_table(gather_outputs(outputs, &table.indices).view());
        let to_tensors = |table: FeatureTable| -> Result<_> {
            let expected = gather_outputs(outputs, &table.indices);
            let expected = output_scaling.to_standardised_tensor(expected.view(), device)?;
            Ok([feature_scaling.to_standardised_tensor(table.features.view(), device)?, expected])
        };
        let build_validation = || {
            to_tensors(encoder.build_table(
                inputs,
                split.validation,
                MAX_VALIDATION_ROWS,
                split.seed,
            )?)
        };
        let validation = (!split.validation.is_empty()).then(build_validation).transpose()?;
        Ok(Self { fitted: to_tensors(table)?, validation, feature_scaling, output_scaling })
    }

    pub fn len(&self) -> usize {
        self.fitted[0].size()[0] as usize
    }

    pub fn train_head(
        &self,
        training: &Training,
        store: &VarStore,
        head: &Head,
    ) -> Result<History> {
        let compute_loss = |[features, expected]: &[Tensor; 2]| -> Result<Tensor> {
            Ok(head.forward(features)?.f_mse_loss(expected, Reduction::Mean)?)
        };
        let loss = |batch: Batch| {
            let rows = upload_indices(batch.samples.iter().copied(), store.device())?;
            let [features, expected] =
                self.fitted.each_ref().map(|table| table.f_index_select(0, &rows));
            compute_loss(&[features?, expected?])
        };
        let compute_score = |pairs| Ok(compute_loss(pairs)?.f_double_value(&[])?);
        let validate = || self.validation.as_ref().map(compute_score).transpose();
        run_single_threaded(|| training.fit(store, self.len(), loss, validate))
    }
}
