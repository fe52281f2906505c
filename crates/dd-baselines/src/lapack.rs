//! Matrix decompositions by LAPACK, through ndarray-linalg.

use ndarray::{Array2, ArrayView2};
use ndarray_linalg::{Eig, JobSvd, SVDDCInto, Scalar};
use sciml_dmd::{
    Complex64,
    linalg::{Decompositions, Eigenpairs, LinalgBackend, Svd},
};

/// The decompositions of the linked LAPACK.
///
/// With the feature `torch` that is libtorch's, on the calling thread. Otherwise it is OpenBLAS,
/// whose thread count is process-wide and so left to the program; `OPENBLAS_NUM_THREADS=1` suits DMD.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lapack;

impl LinalgBackend for Lapack {}

/// The matrices are small, and LAPACK's idle threads would spin on cores that the products need.
fn call_lapack<R>(routine: impl FnOnce() -> R) -> R {
    #[cfg(feature = "torch")]
    let routine = || sciml_train::run_single_threaded(routine);
    routine()
}

/// A copy in standard layout: ndarray-linalg misreads the strides of a single row or column.
fn copy_row_major<A: Copy>(matrix: ArrayView2<A>) -> Array2<A> {
    Array2::from_shape_fn(matrix.dim(), |index| matrix[index])
}

impl<A> Decompositions<A> for Lapack
where
    A: ndarray_linalg::Lapack + Scalar<Real = f64, Complex = Complex64>,
{
    fn compute_svd(&self, matrix: ArrayView2<A>) -> Option<Svd<A>> {
        // LAPACK sees the transpose of a row-major matrix, and is faster on a tall matrix than on a
        // wide one.
        if matrix.nrows() > matrix.ncols() {
            let Svd { left, values, right } = self.compute_svd(matrix.t())?;
            return Some(Svd { left: right.reversed_axes(), values, right: left.reversed_axes() });
        }
        let (left, values, right) =
            call_lapack(|| copy_row_major(matrix).svddc_into(JobSvd::Some)).ok()?;
        Some(Svd { left: left?, values, right: right? })
    }

    fn compute_eigenpairs(&self, matrix: ArrayView2<A>) -> Option<Eigenpairs> {
        call_lapack(|| copy_row_major(matrix).eig()).ok()
    }
}
