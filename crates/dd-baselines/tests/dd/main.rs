//! The crate, against closed forms and independent computations.

#[cfg(feature = "torch")]
mod devices;
#[cfg(feature = "lapack")]
mod dmd;
mod forecasts;
#[cfg(feature = "torch")]
mod gmls;
#[cfg(feature = "torch")]
mod gpu_models;
#[cfg(feature = "torch")]
mod networks;
mod ode;

use ndarray::{ArrayView, Dimension};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// A stream of standard normal numbers.
fn normal(seed: u64) -> impl FnMut() -> f64 {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    move || random.sample(rand_distr::StandardNormal)
}

#[cfg(feature = "torch")]
fn relative_error<D: Dimension>(found: ArrayView<f64, D>, truth: ArrayView<f64, D>) -> f64 {
    ((&found - &truth).pow2().sum() / truth.pow2().sum()).sqrt()
}

#[track_caller]
fn assert_refused<T>(result: Result<T, impl ToString>, words: &str) {
    let message = result.err().expect("it must fail").to_string();
    assert!(message.contains(words), "{message}");
}
