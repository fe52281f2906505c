//! DMD on LAPACK: the fitting tests of sciml-dmd, and a comparison with its faer backend.

#[path = "../../../sciml-dmd/tests/dmd/fitting.rs"]
mod fitting;
#[path = "../../../sciml-dmd/tests/dmd/signals.rs"]
mod signals;

use dd_baselines::{Complex64, Dmd, Lapack, Number};
use ndarray::Array2;
use sciml_dmd::linalg::{
    Faer, LinalgBackend, Svd, compute_product, compute_squared_norm, scale_rows,
};

use self::signals::*;

#[test]
fn faer_and_lapack_give_the_same_model() {
    for (time_count, channel_count) in [(60, 400), (300, 9), (200, 3000)] {
        let times = generate_times(time_count);
        let data = generate_real_waves(&times, channel_count, 0.01);
        for method in METHODS {
            let lapack = Dmd::default().with_method(method).fit(data.view()).unwrap();
            let faer = sciml_dmd::Dmd::default().with_method(method).fit(data.view()).unwrap();
            let case = format!("{method:?}, {time_count} × {channel_count}");
            assert_eq!(faer.get_method(), lapack.get_method(), "{case}");
            let difference = faer.get_eigenvalues() - lapack.get_eigenvalues();
            assert!(difference.iter().all(|value| value.norm() < 1e-10), "{case}");
            let [faer, lapack] = [faer, lapack].map(|model| model.forecast(&times).unwrap());
            assert!(compute_relative_error(faer.view(), lapack.view()) < 1e-9, "{case}");
        }
    }
}

/// The relative residual of the SVD, plus the loss of orthogonality of its vectors per dimension.
fn compute_backward_error<A: Number>(backend: &dyn LinalgBackend, matrix: &Array2<A>) -> f64 {
    let compute_norm = |matrix: Array2<A>| compute_squared_norm(matrix.view()).sqrt();
    let Svd { left, values, right } = Svd::new(backend, matrix.view()).unwrap();
    let orthogonality_errors = [left.t(), right.view()].map(|rows| {
        let adjoint = rows.t().mapv(|value| A::from_complex(value.to_complex().conj()));
        compute_norm(compute_product(rows, adjoint.view()) - Array2::<A>::eye(values.len()))
    });
    let product = compute_product(left.view(), scale_rows(right, |row| values[row]).view());
    compute_norm(product - matrix) / compute_norm(matrix.clone())
        + orthogonality_errors.iter().sum::<f64>() / (values.len() as f64).sqrt()
}

#[test]
fn faer_svd_is_as_accurate_as_lapack() {
    // faer changes from QR iteration to divide and conquer above 128 columns.
    for (row_count, column_count) in [(59, 60), (900, 32), (300, 200), (240, 500)] {
        let times = generate_times(row_count);
        for noise in [0.0, 1e-12, 1e-6, 1.0] {
            let real = generate_real_waves(&times, column_count, noise);
            let complex = generate_waves(&RATES, &times, column_count) + real.mapv(Complex64::from);
            let [faer, lapack] = [&Faer as &dyn LinalgBackend, &Lapack].map(|backend| {
                compute_backward_error(backend, &real) + compute_backward_error(backend, &complex)
            });
            let case = format!("{row_count} × {column_count}, noise {noise}");
            // faer reduces a tall matrix by a QR that drops a column's remainder below 16 m ε.
            let may_truncate =
                noise == 1e-12 && row_count.max(column_count) > 2 * row_count.min(column_count);
            let truncation = 16.0 * row_count.max(column_count) as f64 * f64::EPSILON;
            let tolerance = 10.0 * lapack + f64::from(may_truncate) * truncation;
            assert!(faer < tolerance, "{case}: {faer:e}, {lapack:e}");
        }
    }
}
