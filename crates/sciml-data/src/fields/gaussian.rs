//! Gaussian random fields on a periodic box.

use crate::{
    Error,
    checks::{check_box, check_size, require_parameter},
};
use ndarray::{
    Array2, Array3, ArrayView1, ArrayView2, Axis, Dimension, Zip, linalg::general_mat_mul, s,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use std::f64::consts::TAU;

/// Weaker modes have no measurable effect. Derivatives are exact for the modes that are kept.
const MIN_AMPLITUDE: f64 = 1e-8;

/// Points evaluated at a time. It is fixed, so results do not depend on the number of threads.
const TILE_POINTS: usize = 128;

/// A batch of `S` smooth periodic functions, after §2.1 of Trask et al., *GMLS-Nets* (2019):
///
/// u(x) = Σₖ exp(−α |k|²) (aₖ cos θₖ + bₖ sin θₖ),  θₖ = 2π Σᵢ kᵢ xᵢ / Lᵢ,
///
/// where k runs over the integer vectors, one of each pair ±k, and aₖ, bₖ are standard normal.
#[derive(Clone, Debug)]
pub struct RandomFields {
    /// 2π kᵢ / Lᵢ, as `[K, d]`.
    wave_vectors: Array2<f64>,
    /// The coefficients of cos θₖ and sin θₖ, interleaved, as `[S, 2K]`.
    coefficients: Array2<f64>,
}

impl RandomFields {
    /// Draws `count` fields on a box with 1 to 3 sides `lengths`. A larger `alpha` is smoother; the
    /// paper has 0.1. A larger batch with the same seed starts with the same fields.
    pub fn new(count: usize, lengths: &[f64], alpha: f64, seed: u64) -> Result<Self, Error> {
        let dimension = lengths.len();
        check_box(lengths)?;
        require_parameter(dimension <= 3, "the dimension", dimension as f64, "1, 2 or 3")?;
        require_parameter(alpha > 0.0 && alpha.is_finite(), "alpha", alpha, "positive and finite")?;
        let max_squared_norm = -MIN_AMPLITUDE.ln() / alpha;
        let max_wave_number = max_squared_norm.sqrt().floor();
        let cube = vec![(2.0 * max_wave_number + 1.0) as usize; dimension];
        check_size(cube.iter().copied().chain([count.max(dimension)]))?;

        let (mut wave_vectors, mut amplitudes) = (Vec::new(), Vec::new());
        // The second half of the cube holds k = 0 and one of each pair ±k.
        let half = cube.iter().product::<usize>() / 2;
        for index in ndarray::indices(cube).into_iter().skip(half) {
            let k = index.slice().iter().map(|&i| i as f64 - max_wave_number);
            let square: f64 = k.clone().map(|k| k * k).sum();
            if square <= max_squared_norm {
                wave_vectors.extend(k.zip(lengths).map(|(k, length)| TAU * k / length));
                amplitudes.push((-alpha * square).exp());
            }
        }
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let sample_coefficient =
            |(_, term): (usize, usize)| amplitudes[term / 2] * rng.sample::<f64, _>(StandardNormal);
        Ok(Self {
            coefficients: Array2::from_shape_fn((count, 2 * amplitudes.len()), sample_coefficient),
            wave_vectors: Array2::from_shape_vec((amplitudes.len(), dimension), wave_vectors)
                .expect("a row for each mode"),
        })
    }

    /// The values `[S, N]` at points `[N, d]`.
    pub fn values(&self, points: ArrayView2<f64>) -> Result<Array2<f64>, Error> {
        self.apply_symbol(points, |_| (1.0, 0.0))
    }

    /// The gradients `[S, N, d]`.
    pub fn compute_gradient(&self, points: ArrayView2<f64>) -> Result<Array3<f64>, Error> {
        let shape = [self.coefficients.nrows(), points.nrows(), self.wave_vectors.ncols()];
        check_size(shape)?;
        let mut gradient = Array3::zeros(shape);
        for (axis, mut derivative) in gradient.axis_iter_mut(Axis(2)).enumerate() {
            derivative.assign(&self.apply_symbol(points, |wave| (0.0, wave[axis]))?);
        }
        Ok(gradient)
    }

    /// The Laplacians `[S, N]`.
    pub fn compute_laplacian(&self, points: ArrayView2<f64>) -> Result<Array2<f64>, Error> {
        self.apply_symbol(points, |wave| (-wave.dot(&wave), 0.0))
    }

    /// Burgers' operator ν ∇²u − u Σᵢ ∂u/∂xᵢ with `viscosity` ν, as `[S, N]`.
    pub fn burgers(&self, points: ArrayView2<f64>, viscosity: f64) -> Result<Array2<f64>, Error> {
        let derivative = self.apply_symbol(points, |wave| (0.0, wave.sum()))?;
        let mut result = self.compute_laplacian(points)?;
        Zip::from(&mut result)
            .and(&self.values(points)?)
            .and(&derivative)
            .for_each(|result, u, derivative| *result = viscosity * *result - u * derivative);
        Ok(result)
    }

    /// Applies the linear operator that multiplies exp(iθ) by `symbol(wave)`, given as (re, im).
    fn apply_symbol(
        &self,
        points: ArrayView2<f64>,
        symbol: impl Fn(ArrayView1<f64>) -> (f64, f64),
    ) -> Result<Array2<f64>, Error> {
        let dimension = points.ncols();
        require_parameter(
            dimension == self.wave_vectors.ncols(),
            "the points' dimension",
            dimension as f64,
            "that of the box",
        )?;
        let shape = [self.coefficients.nrows(), points.nrows()];
        check_size(shape)?;
        let symbols: Vec<_> = self.wave_vectors.rows().into_iter().map(symbol).collect();
        let mut result = Array2::zeros(shape);
        let tiles = points.axis_chunks_iter(Axis(0), TILE_POINTS);
        let tiles: Vec<_> = tiles.zip(result.axis_chunks_iter_mut(Axis(1), TILE_POINTS)).collect();
        tiles.into_par_iter().for_each(|(points, mut result)| {
            let phases = self.wave_vectors.dot(&points.t());
            let mut basis = Array2::zeros((2 * symbols.len(), points.nrows()));
            for (mode, &(re, im)) in symbols.iter().enumerate() {
                let (real, imaginary) =
                    basis.multi_slice_mut((s![2 * mode, ..], s![2 * mode + 1, ..]));
                Zip::from(real).and(imaginary).and(phases.row(mode)).for_each(
                    |real, imaginary, phase| {
                        let (sin, cos) = phase.sin_cos();
                        (*real, *imaginary) = (re * cos - im * sin, re * sin + im * cos);
                    },
                );
            }
            general_mat_mul(1.0, &self.coefficients, &basis, 0.0, &mut result);
        });
        Ok(result)
    }
}
