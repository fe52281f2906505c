//! The kernels against the CPU and against brute force. Each test runs on the emulator, and with
//! `--ignored cuda` on a GPU.

/// Declares the tests `emulator::NAME` and `cuda::NAME` for each function of a `Gpu`.
macro_rules! test_on_devices {
    ($($name:ident),* $(,)?) => {
        mod emulator {
            $(#[test]
            fn $name() {
                super::$name(&gmls_gpu::Gpu::open_emulator().unwrap());
            })*
        }
        mod cuda {
            $(#[test]
            #[ignore = "needs a GPU"]
            fn $name() {
                super::$name(&gmls_gpu::Gpu::open(0).unwrap());
            })*
        }
    };
}

mod fits;
mod pairwise;
mod search;
mod stencils;

use ndarray::{Array2, ArrayRef, Dimension};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn create_uniform(count: usize, dimension: usize, seed: u64) -> Array2<f64> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    Array2::from_shape_simple_fn((count, dimension), || rng.random())
}

/// A spacing that varies by a factor of several hundred, and one distant outlier.
fn create_graded(count: usize, seed: u64) -> Array2<f64> {
    let mut points = create_uniform(count, 2, seed);
    for mut point in points.rows_mut() {
        let (radius, angle) = (f64::exp(-9.0 * point[0]), std::f64::consts::TAU * point[1]);
        point.assign(&ndarray::array![radius * angle.cos(), radius * angle.sin()]);
    }
    points.row_mut(7).fill(1e6);
    points
}

/// Equal NaN patterns, and elsewhere a difference within `tolerance` of the typical magnitude or of
/// the value itself.
#[track_caller]
fn assert_close<D: Dimension>(
    actual: &ArrayRef<f64, D>,
    expected: &ArrayRef<f64, D>,
    tolerance: f64,
) {
    assert_eq!(actual.shape(), expected.shape());
    let mut magnitudes = Vec::from_iter(expected.iter().map(|x| x.abs()).filter(|x| *x > 0.0));
    magnitudes.sort_by(f64::total_cmp);
    let typical = magnitudes.get(magnitudes.len() / 2).copied().unwrap_or(0.0);
    for (index, (a, b)) in actual.iter().zip(expected).enumerate() {
        let is_close = (a - b).abs() <= tolerance * typical.max(b.abs());
        assert!(is_close || a.is_nan() && b.is_nan(), "element {index}: {a} is not {b}");
    }
}

#[test]
fn missing_device_is_an_error_with_a_remedy() {
    let error = gmls_gpu::Gpu::open(4096).unwrap_err();
    assert!(matches!(error, gmls_gpu::Error::Unavailable { .. }));
    assert!(error.to_string().contains("use the CPU"), "{error}");
}
