//! The LU factorisation of the matrix I − hA of an implicit Euler step.

use faer::{
    ColMut,
    prelude::Solve,
    sparse::{SparseColMat, Triplet, linalg::solvers::Lu},
};
use ndarray::Array1;

/// Row, column and value; repeated entries are summed.
pub(crate) type MatrixEntry = (usize, usize, f64);

#[derive(Debug)]
pub(crate) struct ImplicitEulerLu(Lu<usize, f64>);

impl ImplicitEulerLu {
    /// `None` if the matrix is structurally singular, or too large to factor.
    pub fn new(size: usize, entries: &[MatrixEntry], step: f64) -> Option<Self> {
        let scaled =
            entries.iter().map(|&(row, column, value)| Triplet::new(row, column, -step * value));
        let triplets: Vec<_> =
            scaled.chain((0..size).map(|row| Triplet::new(row, row, 1.0))).collect();
        SparseColMat::try_new_from_triplets(size, size, &triplets).ok()?.sp_lu().ok().map(Self)
    }

    pub fn solve_system(&self, mut right_side: Array1<f64>) -> Array1<f64> {
        self.0
            .solve_in_place(ColMut::from_slice_mut(right_side.as_slice_mut().unwrap_or_default()));
        right_side
    }
}
