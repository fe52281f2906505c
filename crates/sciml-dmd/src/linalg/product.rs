//! Matrix products of `ndarray` views.

use faer::{
    Accum, Conj, MatMut, MatRef, Par, linalg::matmul::matmul_with_conj, traits::ComplexField,
};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, LinalgScalar};

// faer's safe constructors take one contiguous slice, which a view of some columns does not have.
pub(super) fn view_as_faer<'a, A>(view: ArrayView2<'a, A>) -> MatRef<'a, A> {
    let ((row_count, column_count), strides) = (view.dim(), view.strides());
    // SAFETY: the view's pointer is non-null and aligned. Its shape and strides address initialised
    // elements of one allocation, which nothing mutates during 'a.
    unsafe {
        MatRef::from_raw_parts(view.as_ptr(), row_count, column_count, strides[0], strides[1])
    }
}

fn view_as_faer_mut<'a, A>(mut view: ArrayViewMut2<'a, A>) -> MatMut<'a, A> {
    let (pointer, (row_count, column_count)) = (view.as_mut_ptr(), view.dim());
    let strides = view.strides();
    // SAFETY: as in `view_as_faer`. A mutable view also addresses each element once, and is
    // consumed here, so the access is exclusive during 'a.
    unsafe { MatMut::from_raw_parts_mut(pointer, row_count, column_count, strides[0], strides[1]) }
}

fn multiply_with_conjugation<A: LinalgScalar + ComplexField>(
    output: ArrayViewMut2<A>,
    accumulate: bool,
    (left, left_conjugation): (ArrayView2<A>, Conj),
    (right, right_conjugation): (ArrayView2<A>, Conj),
) {
    matmul_with_conj(
        view_as_faer_mut(output),
        if accumulate { Accum::Add } else { Accum::Replace },
        view_as_faer(left),
        left_conjugation,
        view_as_faer(right),
        right_conjugation,
        A::one(),
        Par::Seq,
    );
}

/// Sets `output` to `left` · `right`, or with `accumulate` adds that product to it.
///
/// # Panics
/// If the shapes do not match.
pub fn multiply_into<A: LinalgScalar + ComplexField>(
    output: ArrayViewMut2<A>,
    accumulate: bool,
    left: ArrayView2<A>,
    right: ArrayView2<A>,
) {
    multiply_with_conjugation(output, accumulate, (left, Conj::No), (right, Conj::No));
}

/// Adds `left` · `right`ᴴ to `output`.
pub(crate) fn add_product_with_adjoint<A: LinalgScalar + ComplexField>(
    output: ArrayViewMut2<A>,
    left: ArrayView2<A>,
    right: ArrayView2<A>,
) {
    multiply_with_conjugation(output, true, (left, Conj::No), (right.t(), Conj::Yes));
}

/// `left`ᴴ · `right`.
pub(crate) fn compute_adjoint_product<A: LinalgScalar + ComplexField>(
    left: ArrayView2<A>,
    right: ArrayView2<A>,
) -> Array2<A> {
    let mut output = Array2::zeros((left.ncols(), right.ncols()));
    multiply_with_conjugation(output.view_mut(), false, (left.t(), Conj::Yes), (right, Conj::No));
    output
}

/// `left` · `right`.
///
/// # Panics
/// If the inner dimensions differ.
pub fn compute_product<A: LinalgScalar + ComplexField>(
    left: ArrayView2<A>,
    right: ArrayView2<A>,
) -> Array2<A> {
    let mut output = Array2::zeros((left.nrows(), right.ncols()));
    multiply_into(output.view_mut(), false, left, right);
    output
}
