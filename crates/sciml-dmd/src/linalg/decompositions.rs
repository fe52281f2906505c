//! Checked decompositions, and least-squares solutions from them.

use ndarray::{Array1, Array2, ArrayView2, s};
use num_complex::Complex64;

use super::{
    Eigenpairs, LinalgBackend, Number, Svd, backend::copy_to_ndarray, compute_adjoint,
    compute_adjoint_product, compute_product, product::view_as_faer, scale_rows,
};
use crate::{Error, Result};

/// In a least-squares problem, singular values below this fraction of the largest are rounding
/// error.
pub(crate) const RANK_TOLERANCE: f64 = 1e-14;

/// LAPACK may not terminate on a matrix that is not finite.
fn is_finite<A: Number>(matrix: &ArrayView2<A>) -> bool {
    matrix.fold(true, |all, value| all & value.to_complex().is_finite())
}

impl<A: Number> Svd<A> {
    /// Decomposes `matrix`, which may be empty.
    ///
    /// # Errors
    /// If `matrix` is not finite or the decomposition does not converge.
    pub fn new(backend: &dyn LinalgBackend, matrix: ArrayView2<A>) -> Result<Self> {
        if matrix.is_empty() {
            let left = Array2::zeros((matrix.nrows(), 0));
            let right = Array2::zeros((0, matrix.ncols()));
            return Ok(Self { left, values: Array1::zeros(0), right });
        }
        let svd = is_finite(&matrix).then(|| A::select_decompositions(backend).compute_svd(matrix));
        svd.flatten().ok_or(Error::Decomposition("singular value decomposition"))
    }

    pub(crate) fn convert_to_complex(self) -> Svd<Complex64> {
        let [left, right] = [self.left, self.right].map(|factor| factor.mapv(A::to_complex));
        Svd { left, values: self.values, right }
    }

    /// The number of singular values above `tolerance` times the largest.
    pub fn compute_rank(&self, tolerance: f64) -> usize {
        self.values.iter().take_while(|&&value| value > tolerance * self.values[0]).count()
    }

    /// Σ⁻¹ Uᴴ `targets`, over the first `rank` singular values.
    pub fn whiten_targets(&self, rank: usize, targets: ArrayView2<A>) -> Array2<A> {
        let projection = compute_adjoint_product(self.left.slice(s![.., ..rank]), targets);
        scale_rows(projection, |row| self.values[row].recip())
    }

    /// The minimum-norm least-squares solution, truncated at `tolerance` times the largest singular
    /// value.
    pub(crate) fn solve_least_squares(&self, tolerance: f64, targets: ArrayView2<A>) -> Array2<A> {
        let rank = self.compute_rank(tolerance);
        let right_vectors = compute_adjoint(self.right.slice(s![..rank, ..]));
        compute_product(right_vectors.view(), self.whiten_targets(rank, targets).view())
    }
}

/// The pseudo-inverse of a small, symmetric, positive semi-definite matrix. It calls no native
/// library, so rayon's tasks may use it.
///
/// # Errors
/// If the eigendecomposition does not converge.
pub fn compute_symmetric_pseudoinverse(matrix: ArrayView2<f64>) -> Result<Array2<f64>> {
    let eigen = view_as_faer(matrix).self_adjoint_eigen(faer::Side::Lower);
    let eigen = eigen.map_err(|_| Error::Decomposition("eigendecomposition"))?;
    let values = Array1::from_iter(eigen.S().column_vector().iter().copied());
    let cutoff = RANK_TOLERANCE * values.iter().copied().fold(0.0, f64::max);
    let vectors = copy_to_ndarray(eigen.U());
    let scaled = &vectors * &values.mapv(|value| if value > cutoff { value.recip() } else { 0.0 });
    Ok(compute_product(scaled.view(), vectors.t()))
}

/// A wide matrix as a square L times a Q with orthonormal rows, from the QR of its transpose.
pub(crate) fn compute_lq<A: Number>(matrix: ArrayView2<A>) -> [Array2<A>; 2] {
    let qr = view_as_faer(matrix.t()).qr();
    [qr.thin_R(), qr.compute_thin_Q().as_ref()].map(|factor| copy_to_ndarray(factor.transpose()))
}

/// The eigenvalues λ, and as rows the vectors w with w A = λ w.
pub(crate) fn compute_left_eigenpairs<A: Number>(
    backend: &dyn LinalgBackend,
    matrix: ArrayView2<A>,
) -> Result<Eigenpairs> {
    if matrix.is_empty() {
        return Ok((Array1::zeros(0), Array2::zeros((0, 0))));
    }
    let decompositions = A::select_decompositions(backend);
    let eigenpairs = is_finite(&matrix).then(|| decompositions.compute_eigenpairs(matrix.t()));
    let (values, vectors) =
        eigenpairs.flatten().ok_or(Error::Decomposition("eigendecomposition"))?;
    Ok((values, vectors.reversed_axes()))
}
