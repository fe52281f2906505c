//! The interface to a library of matrix decompositions, and its implementation by faer.

use faer::{
    MatRef,
    traits::{
        ComplexField,
        math_utils::{conj, real},
    },
};
use ndarray::{Array1, Array2, ArrayView2};
use num_complex::Complex64;

use super::product::view_as_faer;

/// The thin singular value decomposition `left` · diag(`values`) · `right`.
#[derive(Clone, Debug)]
pub struct Svd<A> {
    /// U, with orthonormal columns.
    pub left: Array2<A>,
    /// The singular values, in decreasing order.
    pub values: Array1<f64>,
    /// Vᴴ, with orthonormal rows.
    pub right: Array2<A>,
}

/// Eigenvalues, and a matrix of their vectors.
pub type Eigenpairs = (Array1<Complex64>, Array2<Complex64>);

/// Decompositions of finite, non-empty matrices of `A`, with any strides. Each returns `None` if
/// it does not converge.
pub trait Decompositions<A> {
    /// The thin singular value decomposition.
    fn compute_svd(&self, matrix: ArrayView2<A>) -> Option<Svd<A>>;

    /// The eigenvalues of a square matrix, and its right eigenvectors as columns.
    fn compute_eigenpairs(&self, matrix: ArrayView2<A>) -> Option<Eigenpairs>;
}

/// A library that decomposes real and complex matrices. A fit calls it from the calling thread only.
pub trait LinalgBackend: Decompositions<f64> + Decompositions<Complex64> + Sync {}

/// The decompositions of faer, in pure Rust.
///
/// Its SVD first reduces a matrix with a long side m by QR, which drops components below 16 m ε of a
/// column's norm. DMD treats those below m ε as rounding error with any backend.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faer;

impl LinalgBackend for Faer {}

// Two concrete implementations, so that faer's routines are compiled once, in this crate.
impl Decompositions<f64> for Faer {
    fn compute_svd(&self, matrix: ArrayView2<f64>) -> Option<Svd<f64>> {
        compute_svd(matrix)
    }

    fn compute_eigenpairs(&self, matrix: ArrayView2<f64>) -> Option<Eigenpairs> {
        compute_eigenpairs(matrix)
    }
}

impl Decompositions<Complex64> for Faer {
    fn compute_svd(&self, matrix: ArrayView2<Complex64>) -> Option<Svd<Complex64>> {
        compute_svd(matrix)
    }

    fn compute_eigenpairs(&self, matrix: ArrayView2<Complex64>) -> Option<Eigenpairs> {
        compute_eigenpairs(matrix)
    }
}

pub(super) fn copy_to_ndarray<A: Copy>(matrix: MatRef<A>) -> Array2<A> {
    Array2::from_shape_fn(matrix.shape(), |index| matrix[index])
}

fn compute_svd<A: ComplexField<Real = f64> + Copy>(matrix: ArrayView2<A>) -> Option<Svd<A>> {
    let svd = view_as_faer(matrix).thin_svd().ok()?;
    Some(Svd {
        left: copy_to_ndarray(svd.U()),
        values: svd.S().column_vector().iter().map(real).collect(),
        right: copy_to_ndarray(svd.V().transpose()).mapv_into(|value| conj(&value)),
    })
}

fn compute_eigenpairs<A: ComplexField<Real = f64>>(matrix: ArrayView2<A>) -> Option<Eigenpairs> {
    let eigen = view_as_faer(matrix).eigen().ok()?;
    Some((eigen.S().column_vector().iter().copied().collect(), copy_to_ndarray(eigen.U())))
}
