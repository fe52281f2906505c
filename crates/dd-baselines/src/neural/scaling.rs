//! Normalisation by the training data.

use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

/// A column whose deviation is below this fraction of the largest one holds only rounding error.
const MIN_RELATIVE_DEVIATION: f64 = 1e-9;

/// The mean and standard deviation of each column.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Scaling {
    pub columns: Vec<(f64, f64)>,
}

impl Scaling {
    pub fn from_rows(rows: ArrayView2<f64>) -> Self {
        let compute_moments =
            |column: ndarray::ArrayView1<f64>| (column.mean().unwrap_or(0.0), column.std(0.0));
        Self::from_clamped_moments(rows.columns().into_iter().map(compute_moments).collect())
    }

    /// Takes the mean to be zero.
    pub fn from_root_mean_square(rows: ArrayView2<f64>) -> Self {
        let squares = rows.map_axis(Axis(0), |column| column.dot(&column) / column.len() as f64);
        Self::from_clamped_moments(squares.iter().map(|square| (0.0, square.sqrt())).collect())
    }

    fn from_clamped_moments(mut columns: Vec<(f64, f64)>) -> Self {
        let max_deviation = columns.iter().fold(0.0, |maximum, column| column.1.max(maximum));
        let floor = if max_deviation > 0.0 { MIN_RELATIVE_DEVIATION * max_deviation } else { 1.0 };
        columns.iter_mut().for_each(|column| {
            column.1 = column.1.max(floor).max(MIN_RELATIVE_DEVIATION * column.0.abs())
        });
        Self { columns }
    }

    pub fn normalise_rows(&self, rows: ArrayView2<f64>) -> Array2<f64> {
        Array2::from_shape_fn(rows.dim(), |index| {
            (rows[index] - self.columns[index.1].0) / self.columns[index.1].1
        })
    }

    pub fn restore_rows(&self, rows: ArrayView2<f64>) -> Array2<f64> {
        Array2::from_shape_fn(rows.dim(), |index| {
            rows[index] * self.columns[index.1].1 + self.columns[index.1].0
        })
    }
}
