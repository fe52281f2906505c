//! Signals with known modes, and error measures.

use std::f64::consts::TAU;

use ndarray::{Array1, Array2, ArrayView, Dimension};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sciml_dmd::{Complex64, DmdMethod, DmdModel};

pub const METHODS: [DmdMethod; 6] = [
    DmdMethod::Auto,
    DmdMethod::Exact,
    DmdMethod::ForwardBackward,
    DmdMethod::Randomised,
    DmdMethod::Hankel,
    DmdMethod::Optimised,
];

/// Growth rates and angular frequencies.
pub const RATES: [Complex64; 3] =
    [Complex64::new(-0.01, 0.3), Complex64::new(0.002, 1.1), Complex64::new(-0.02, 2.4)];

pub fn create_normal_sampler(seed: u64) -> impl FnMut() -> f64 {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    move || rng.sample(rand_distr::StandardNormal)
}

pub fn generate_times(count: usize) -> Vec<f64> {
    Array1::range(0.0, count as f64, 1.0).to_vec()
}

/// Random modes with these rates.
pub fn generate_waves(
    rates: &[Complex64],
    times: &[f64],
    channel_count: usize,
) -> Array2<Complex64> {
    let mut sample_normal = create_normal_sampler(1);
    let modes = Array2::from_shape_simple_fn((rates.len(), channel_count), || {
        Complex64::new(sample_normal(), sample_normal())
    });
    Array2::from_shape_fn((times.len(), rates.len()), |(t, j)| (rates[j] * times[t]).exp())
        .dot(&modes)
}

/// The real part of waves with the [`RATES`], plus white noise.
pub fn generate_real_waves(times: &[f64], channel_count: usize, noise: f64) -> Array2<f64> {
    let mut sample_normal = create_normal_sampler(2);
    generate_waves(&RATES, times, channel_count).mapv(|z| z.re + noise * sample_normal())
}

/// The largest distance from an expected rate to the nearest fitted rate.
pub fn compute_rate_error(model: &DmdModel, expected: &[Complex64]) -> f64 {
    let (growth_rates, frequencies) = (model.get_growth_rates(), model.frequencies() * TAU);
    let distances = expected.iter().map(|rate| {
        let fitted = growth_rates.iter().zip(&frequencies);
        fitted.map(|(re, im)| (re - rate.re).hypot(im - rate.im)).fold(f64::MAX, f64::min)
    });
    distances.fold(0.0, f64::max)
}

pub fn compute_relative_error<D: Dimension>(
    actual: ArrayView<f64, D>,
    expected: ArrayView<f64, D>,
) -> f64 {
    ((&actual - &expected).pow2().sum() / expected.pow2().sum()).sqrt()
}

#[track_caller]
pub fn assert_error_contains<T>(result: sciml_dmd::Result<T>, expected: &str) {
    let message = result.err().expect("the call must fail").to_string();
    assert!(message.contains(expected), "{message}");
}
