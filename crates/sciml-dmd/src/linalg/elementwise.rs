//! Conversions, scalings and norms.

use ndarray::{Array2, ArrayView1, ArrayView2, Axis, aview1};
use num_complex::Complex64;

use super::Number;

/// The conjugate transpose.
pub(crate) fn compute_adjoint<A: Number>(matrix: ArrayView2<A>) -> Array2<A> {
    matrix.t().mapv(|value| A::from_complex(value.to_complex().conj()))
}

pub(crate) fn convert_to_complex<A: Number>(matrix: ArrayView2<A>) -> Array2<Complex64> {
    matrix.mapv(A::to_complex)
}

/// The squared Frobenius norm.
pub fn compute_squared_norm<A: Number>(matrix: ArrayView2<A>) -> f64 {
    let square = |value: &A| match A::IS_REAL {
        true => value.to_complex().re.powi(2),
        false => value.to_complex().norm_sqr(),
    };
    // A contiguous matrix is summed as one row, since its own rows may be short.
    let matrix =
        matrix.to_slice_memory_order().map_or(matrix, |all| aview1(all).insert_axis(Axis(0)));
    let is_column_major = matrix.stride_of(Axis(0)) == 1 && matrix.nrows() > 1;
    let matrix = if is_column_major { matrix.reversed_axes() } else { matrix };
    // Independent accumulators let the compiler vectorise the loop.
    let (mut lane_sums, mut scalar_sum) = ([0.0; 8], 0.0);
    for row in matrix.rows() {
        let Some(values) = row.as_slice() else {
            scalar_sum += row.iter().map(square).sum::<f64>();
            continue;
        };
        let (chunks, remainder) = values.as_chunks::<8>();
        for chunk in chunks {
            lane_sums.iter_mut().zip(chunk).for_each(|(sum, value)| *sum += square(value));
        }
        scalar_sum += remainder.iter().map(square).sum::<f64>();
    }
    scalar_sum + lane_sums.iter().sum::<f64>()
}

/// The Euclidean norm.
pub(crate) fn compute_vector_norm<A: Number>(vector: ArrayView1<A>) -> f64 {
    compute_squared_norm(vector.insert_axis(Axis(0))).sqrt()
}

/// Multiplies row i by `get_factor(i)`.
pub fn scale_rows<A: Number>(
    mut matrix: Array2<A>,
    get_factor: impl Fn(usize) -> f64,
) -> Array2<A> {
    for (index, mut row) in matrix.rows_mut().into_iter().enumerate() {
        let factor = <A as From<f64>>::from(get_factor(index));
        row.mapv_inplace(|value| value * factor);
    }
    matrix
}
