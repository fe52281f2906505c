//! Seeded clouds, and polynomials with their exact derivatives.

use gmls_core::{Basis, Cloud, Gmls, Operator};
use ndarray::{Array1, Array2, ArrayD, ArrayRef, Axis, Dimension, IxDyn};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub fn generate_noise(shape: &[usize], seed: u64) -> ArrayD<f64> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    ArrayD::from_shape_simple_fn(IxDyn(shape), || rng.random())
}

pub fn generate_random_points(count: usize, dimension: usize, seed: u64) -> Array2<f64> {
    generate_noise(&[count, dimension], seed).into_dimensionality().unwrap()
}

/// Cell centres of the unit box, each moved by up to half of `jitter` cells.
pub fn generate_grid(cells: &[usize], jitter: f64) -> Array2<f64> {
    let mut points = generate_random_points(cells.iter().product(), cells.len(), 7);
    for ((row, axis), x) in points.indexed_iter_mut() {
        let cell = row / cells[..axis].iter().product::<usize>() % cells[axis];
        *x = (cell as f64 + 0.5 + jitter * (*x - 0.5)) / cells[axis] as f64;
    }
    points
}

pub fn sample_field(points: &Array2<f64>, field: impl Fn(&[f64]) -> f64) -> Array1<f64> {
    points.map_axis(Axis(1), |point| field(&point.to_vec()))
}

/// The maximum absolute value; NaN if any entry is NaN.
pub fn compute_max_abs<D: Dimension>(values: &ArrayRef<f64, D>) -> f64 {
    values.iter().map(|value| value.abs()).max_by(f64::total_cmp).unwrap()
}

/// The largest error divided by the largest exact value.
pub fn compute_relative_error<D: Dimension, E: Dimension>(
    actual: &ArrayRef<f64, D>,
    exact: &ArrayRef<f64, E>,
) -> f64 {
    assert_eq!(actual.shape(), exact.shape());
    compute_max_abs(&(&actual.view().into_dyn() - &exact.view().into_dyn()))
        / compute_max_abs(exact)
}

/// A polynomial with a random coefficient on every monomial.
pub struct Polynomial(Basis, Vec<f64>);

impl Polynomial {
    pub fn new(dimension: usize, order: usize, seed: u64) -> Self {
        let basis = Basis::new(dimension, order).unwrap();
        let coefficients =
            generate_noise(&[basis.get_size()], seed).iter().map(|c| c + 0.5).collect();
        Self(basis, coefficients)
    }

    /// The derivative along each of `axes` in turn.
    pub fn evaluate_derivative(&self, axes: &[usize], point: &[f64]) -> f64 {
        let term = |(monomial, &coefficient): (usize, &f64)| {
            let (mut powers, mut factor) = (self.0.get_exponents(monomial).to_vec(), coefficient);
            for &axis in axes {
                factor *= powers[axis] as f64;
                powers[axis] = powers[axis].saturating_sub(1);
            }
            factor
                * point.iter().zip(powers).map(|(x, power)| x.powi(power as i32)).product::<f64>()
        };
        self.1.iter().enumerate().map(term).sum()
    }

    pub fn sample_derivative(&self, points: &Array2<f64>, axes: &[usize]) -> Array1<f64> {
        sample_field(points, |point| self.evaluate_derivative(axes, point))
    }

    pub fn sample_laplacian(&self, points: &Array2<f64>) -> Array1<f64> {
        (0..points.ncols())
            .map(|axis| self.sample_derivative(points, &[axis, axis]))
            .reduce(|a, b| a + b)
            .unwrap()
    }
}

pub fn estimate_laplacian(
    points: &Array2<f64>,
    field: &Array1<f64>,
    order: usize,
) -> gmls_core::Result<ArrayD<f64>> {
    Gmls::order(order).evaluate(&Cloud::new(points.view())?, field.view(), Operator::Laplacian)
}

/// The error of the default fit in the Laplacian of a polynomial of its own order.
pub fn compute_reproduction_error(points: &Array2<f64>, order: usize) -> f64 {
    let polynomial = Polynomial::new(points.ncols(), order, 1);
    compute_relative_error(
        &estimate_laplacian(points, &polynomial.sample_derivative(points, &[]), order).unwrap(),
        &polynomial.sample_laplacian(points),
    )
}
