//! Standardisation of data in `f64`, before any rounding to `f32`.

use ndarray::{ArrayView, ArrayView1, ArrayView2, Dimension};
use sciml_train::{
    create_tensor_with, fill_uninitialised,
    tch::{Device, Tensor},
};
use serde::{Deserialize, Serialize};

use crate::Result;

/// The mean and standard deviation of each column of a table. A constant column is standardised to
/// 0, and restored as its mean.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scaling {
    pub(super) means: Vec<f64>,
    #[serde(rename = "spreads")]
    pub(super) standard_deviations: Vec<f64>,
}

impl Scaling {
    /// Computes the mean and standard deviation of each column.
    pub fn from_table(table: ArrayView2<f64>) -> Self {
        let compute_moments = |column: ArrayView1<f64>| {
            // Offsets from the first value make the deviation of a constant column exactly zero.
            let first = column.first().copied().unwrap_or(0.0);
            let offsets = &column - first;
            let unit = offsets.fold(f64::MIN_POSITIVE, |maximum, offset| offset.abs().max(maximum));
            let offsets = offsets / unit;
            (first + unit * offsets.mean().unwrap_or(0.0), unit * offsets.std(0.0))
        };
        let (means, standard_deviations) = table.columns().into_iter().map(compute_moments).unzip();
        Self { means, standard_deviations }
    }

    pub(super) fn len(&self) -> usize {
        self.means.len()
    }

    pub(super) fn is_consistent(&self) -> bool {
        self.means.len() == self.standard_deviations.len()
    }

    /// Standardises an array […, columns] into a tensor of `f32`.
    pub(super) fn to_standardised_tensor<D: Dimension>(
        &self,
        array: ArrayView<f64, D>,
        device: Device,
    ) -> Result<Tensor> {
        let shape: Vec<i64> = array.shape().iter().map(|&len| len as i64).collect();
        let array = array.as_standard_layout();
        let rows = array.as_slice().unwrap_or_default().chunks(self.len());
        let (tensor, ()) = create_tensor_with(&shape, |slots| {
            let output = fill_uninitialised(slots, 0f32);
            for (output_row, row) in output.chunks_mut(self.len()).zip(rows) {
                for (column, value) in output_row.iter_mut().enumerate() {
                    *value = self.standardise_value(column, row[column]) as f32;
                }
            }
            (output, ())
        })?;
        Ok(tensor.f_to_device(device)?)
    }

    /// The distance of `value` from the mean of `column`, in standard deviations.
    #[inline]
    pub fn standardise_value(&self, column: usize, value: f64) -> f64 {
        let deviation = self.standard_deviations[column];
        if deviation > 0.0 { (value - self.means[column]) / deviation } else { 0.0 }
    }

    /// The inverse of [`standardise_value`](Self::standardise_value).
    pub fn restore_value(&self, column: usize, standardised: f64) -> f64 {
        self.means[column] + self.standard_deviations[column] * standardised
    }
}
