//! Small weighted least-squares problems on one list of neighbours.

use ndarray::{Array2, ArrayView2, Axis, aview1, linalg::general_mat_mul};

use crate::Basis;

/// A monomial whose pivot is below this fraction of its diagonal entry depends on the earlier ones.
const DEPENDENCE_THRESHOLD: f64 = 1e-8;

/// A polynomial fit that omits the monomials that its points do not determine.
pub(crate) struct PolynomialFit {
    size: usize,
    /// [point, monomial].
    monomials: Vec<f64>,
    /// [point, monomial]: the weight of each point's value in each coefficient.
    pub responses: Vec<f64>,
    /// The lowest degree of an omitted monomial, or 1 + the order.
    pub deficient_degree: usize,
}

impl PolynomialFit {
    /// `coordinates` is [point, axis], with a magnitude near 1.
    pub fn new(basis: &Basis, coordinates: &[f64], weights: &[f64]) -> Self {
        let (size, dimension) = (basis.get_size(), basis.get_dimension());
        let parents = basis.list_parents();
        let mut monomials = vec![1.0; weights.len() * size];
        for (row, point) in monomials.chunks_mut(size).zip(coordinates.chunks(dimension)) {
            for (&(parent, axis), monomial) in parents.iter().zip(1..) {
                row[monomial] = row[parent] * point[axis];
            }
        }
        let table =
            ArrayView2::from_shape((weights.len(), size), &monomials).expect("the lengths agree");
        let weighted = &table * &aview1(weights).insert_axis(Axis(1));
        let mut factor = multiply_matrices(weighted.t(), table);
        // Cholesky, with the reciprocal of the diagonal; it is 0 for an omitted monomial.
        let mut deficient_degree = basis.get_order() + 1;
        for row in 0..size {
            for column in 0..=row {
                let entry = factor[row * size + column];
                let rest = entry
                    - dot(&factor[row * size..][..column], &factor[column * size..][..column]);
                factor[row * size + column] = if column < row {
                    rest * factor[column * size + column]
                } else if rest > DEPENDENCE_THRESHOLD * entry && entry > 0.0 {
                    rest.sqrt().recip()
                } else {
                    deficient_degree = deficient_degree.min(basis.get_degree(row));
                    0.0
                };
            }
        }
        let mut inverse = Array2::<f64>::eye(size).into_raw_vec_and_offset().0;
        for vector in inverse.chunks_mut(size) {
            for row in 0..size {
                let sum = dot(&factor[row * size..][..row], &vector[..row]);
                vector[row] = (vector[row] - sum) * factor[row * size + row];
            }
            for row in (0..size).rev() {
                let value = vector[row] * factor[row * size + row];
                vector[row] = value;
                vector[..row]
                    .iter_mut()
                    .zip(&factor[row * size..])
                    .for_each(|(entry, term)| *entry -= term * value);
            }
        }
        let inverse = ArrayView2::from_shape((size, size), &inverse).expect("the lengths agree");
        let responses = multiply_matrices(weighted.view(), inverse);
        Self { size, monomials, responses, deficient_degree }
    }

    pub fn fit_coefficients(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut coefficients = vec![0.0; self.size];
        for (response, value) in self.responses.chunks(self.size).zip(values) {
            coefficients.iter_mut().zip(response).for_each(|(sum, weight)| *sum += weight * value);
        }
        coefficients
    }

    /// The constant coefficient, and the residual at each point.
    pub fn compute_residuals(&self, values: &[f64]) -> (f64, Vec<f64>) {
        let coefficients = self.fit_coefficients(values.iter().copied());
        let rows = self.monomials.chunks(self.size).zip(values);
        (coefficients[0], rows.map(|(row, value)| value - dot(row, &coefficients)).collect())
    }

    /// The variance of the constant coefficient, for values of unit variance.
    pub fn compute_leverage(&self) -> f64 {
        self.responses.chunks(self.size).map(|response| response[0] * response[0]).sum()
    }
}

/// The product, row-major.
fn multiply_matrices(left: ArrayView2<f64>, right: ArrayView2<f64>) -> Vec<f64> {
    let mut product = Array2::zeros((left.nrows(), right.ncols()));
    general_mat_mul(1.0, &left, &right, 0.0, &mut product);
    product.into_raw_vec_and_offset().0
}

pub(crate) fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}
