//! The one-step map c' = c A of rows of coordinates: its eigenvalues, and its modes as rows.

use ndarray::{Array1, Array2, ArrayView2, s};
use num_complex::Complex64;

use crate::{
    Result,
    context::Context,
    linalg::{
        Eigenpairs, Number, Svd, compute_adjoint, compute_adjoint_product, compute_product,
        convert_to_complex, scale_rows,
    },
};

/// Smaller eigenvalue magnitudes are raised to this, so that the logarithm is finite.
const MIN_EIGENVALUE: f64 = 1e-300;

/// The rates ln λ, per step.
pub(crate) fn compute_rates(eigenvalues: &Array1<Complex64>) -> Array1<Complex64> {
    // Adding 0 turns −0 into 0, so that a negative eigenvalue has the angle +π.
    eigenvalues.mapv(|value| {
        Complex64::new(value.norm().max(MIN_EIGENVALUE).ln(), (value.im + 0.0).atan2(value.re))
    })
}

/// Exact DMD (Tu et al.): with X ≈ U Σ Vᴴ and successors Y, Ã = Σ⁻¹ Uᴴ Y V, and the mode of
/// w Ã = λ w is w Σ⁻¹ Uᴴ Y.
pub(crate) fn solve_exact_dmd<A: Number>(
    context: &Context,
    svd: &Svd<A>,
    rank: usize,
    successors: ArrayView2<A>,
) -> Result<Eigenpairs> {
    let image = svd.whiten_targets(rank, successors);
    let operator =
        compute_product(image.view(), compute_adjoint(svd.right.slice(s![..rank, ..])).view());
    let (values, vectors) = context.compute_left_eigenpairs(operator.view())?;
    Ok((values, compute_product(vectors.view(), convert_to_complex(image.view()).view())))
}

/// Forward–backward DMD (Dawson et al.): the square root of A_f A_b⁻¹, in which the damping that
/// noise adds to both maps cancels.
///
/// With Y V = U_y Σ_y V_yᴴ, the root on the branch of A_f is Σ⁻¹ polar(Uᴴ U_y) Σ_y V_yᴴ. Unlike the
/// principal root, it determines the sign of each eigenvalue.
pub(crate) fn solve_forward_backward_dmd<A: Number>(
    context: &Context,
    svd: &Svd<A>,
    rank: usize,
    successors: ArrayView2<A>,
) -> Result<Eigenpairs> {
    let basis = svd.right.slice(s![..rank, ..]);
    let projected = compute_product(successors, compute_adjoint(basis).view());
    let successor_svd = context.compute_svd(projected.view())?;
    let overlap =
        compute_adjoint_product(svd.left.slice(s![.., ..rank]), successor_svd.left.view());
    let overlap = context.compute_svd(overlap.view())?;
    let polar = compute_product(overlap.left.view(), overlap.right.view());
    let scaled = scale_rows(successor_svd.right, |row| successor_svd.values[row]);
    let operator =
        scale_rows(compute_product(polar.view(), scaled.view()), |row| svd.values[row].recip());
    let (values, vectors) = context.compute_left_eigenpairs(operator.view())?;
    Ok((values, compute_product(vectors.view(), convert_to_complex(basis).view())))
}

/// The delay embedding: row t concatenates the rows t + lag of `series`, for increasing `lags`.
pub(crate) fn embed_delays<A: Number>(series: ArrayView2<A>, lags: &[usize]) -> Array2<A> {
    let (width, max_lag) = (series.ncols(), lags.last().copied().unwrap_or(0));
    Array2::from_shape_fn((series.nrows() - max_lag, width * lags.len()), |(time, column)| {
        series[[time + lags[column / width], column % width]]
    })
}
