//! `derive` on noisy samples and outliers.

use sciml_workflow::{
    derive::{Derivatives, DeriveOperator, DeriveOptions},
    ndarray::{Array1, Array2, Axis, concatenate, s},
};

use crate::fixtures::*;

fn derive_gradient(
    points: &Array2<f64>,
    values: &Array1<f64>,
    options: DeriveOptions,
) -> Derivatives {
    derive_field(
        &create_samples(points, values),
        &DeriveOptions { operators: vec![DeriveOperator::Gradient], ..options },
    )
    .unwrap()
}

/// The least error of any fixed order and neighbour count.
fn find_best_error(points: &Array2<f64>, values: &Array1<f64>, expected: &Array2<f64>) -> f64 {
    let settings = (2..=5).flat_map(|order| [60, 120, 240, 480].map(|count| (order, count)));
    let compute_error = |(order, count)| {
        let options = DeriveOptions {
            order: Some(order),
            neighbours: Some(count),
            keep_outliers: true,
            ..Default::default()
        };
        compute_relative_error(
            &derive_gradient(points, values, options).outputs[0].values,
            expected,
        )
    };
    settings.map(compute_error).fold(f64::MAX, f64::min)
}

#[test]
fn noise_selects_a_fit_near_the_best_and_outliers_are_listed() {
    for (seed, dimension, deviation) in [(1, 2, 0.003), (2, 2, 0.05), (3, 3, 0.02)] {
        let points = create_random_points(1500, dimension, seed);
        let (exact, expected) = evaluate_smooth_field(&points);
        let mut values = exact + create_normal_noise(1500, seed) * deviation;
        let best_error = find_best_error(&points, &values, &expected);
        let outliers = Vec::from_iter((7..1500).step_by(33));
        outliers.iter().for_each(|&row| values[row] += if row % 2 == 0 { 1.0 } else { -1.5 });
        let result = derive_gradient(&points, &values, DeriveOptions::default());
        let error = compute_relative_error(&result.outputs[0].values, &expected);
        assert!(error < 2.0 * best_error, "{error} against {best_error}");
        assert!((result.fit.noise[0] / deviation - 1.0).abs() < 0.2, "{:?}", result.fit);
        assert!(outliers.iter().all(|row| result.fit.outliers.contains(row)));
        assert!(result.fit.outliers.len() <= outliers.len() + 3);
    }
}

#[test]
fn outliers_below_the_truncation_error_of_order_2_are_found() {
    for seed in 0..12 {
        let points = create_random_points(600, 2, seed);
        let (exact, expected) = evaluate_smooth_field(&points);
        let mut values = exact + create_normal_noise(600, seed) * 5e-4;
        let measure_error = |values: &Array1<f64>| {
            let result = derive_gradient(&points, values, DeriveOptions::default());
            compute_relative_error(&result.outputs[0].values, &expected)
        };
        let clean_error = measure_error(&values);
        (3..600).step_by(30).for_each(|row| values[row] += 0.05 * f64::from(1 << (row % 7)));
        assert!(measure_error(&values) < 2.0 * clean_error, "seed {seed}");
    }
}

#[test]
fn standard_errors_cover_the_true_values() {
    let cover_values = |seed: u64| {
        let points = create_random_points(2000, 2, seed);
        let (exact, expected) = evaluate_smooth_field(&points);
        let options = DeriveOptions { uncertainty: true, ..Default::default() };
        let output =
            &derive_gradient(&points, &(exact + create_normal_noise(2000, seed) * 0.005), options)
                .outputs[0];
        let scores = (&output.values - &expected) / output.standard_errors.as_ref().unwrap();
        scores.mapv(|score| f64::from(score.abs() < 1.96)).mean().unwrap()
    };
    let coverage = (1..=4).map(cover_values).sum::<f64>() / 4.0;
    assert!((0.85..0.99).contains(&coverage), "{coverage}");
}

#[test]
fn noise_of_overlapping_windows_is_not_taken_for_signal() {
    let points = create_lattice(&[Array1::linspace(0.0, 1.0, 64), Array1::linspace(0.0, 1.0, 64)]);
    let white = create_normal_noise(65 * 65, 5).into_shape_with_order((65, 65)).unwrap();
    let noise =
        Array1::from_iter(white.windows((2, 2)).into_iter().map(|window| 0.01 * window.sum()));
    let (exact, expected) = evaluate_smooth_field(&points);
    let values = exact + noise;
    let result = derive_gradient(&points, &values, DeriveOptions::default());
    assert!((result.fit.noise[0] / 0.02 - 1.0).abs() < 0.25, "{:?}", result.fit);
    let error = compute_relative_error(&result.outputs[0].values, &expected);
    assert!(error < 2.0 * find_best_error(&points, &values, &expected), "{error}");
}

#[test]
fn clean_data_keeps_the_narrow_fit_and_shocks_are_not_outliers() {
    let points = create_random_points(2500, 2, 4);
    let (smooth, x) = (evaluate_smooth_field(&points).0, points.column(0));
    let shock = &smooth + &points.map_axis(Axis(1), |p| f64::from(p[0] + 0.3 * p[1] > 0.6));
    for values in [smooth.clone(), shock, x.mapv(|x| (x - 0.5).abs())] {
        let fit = derive_gradient(&points, &values, DeriveOptions::default()).fit;
        assert_eq!((fit.order, fit.neighbours, fit.outliers), (2, 6, vec![]));
    }
    let mut spiked = smooth;
    spiked[100] += 0.5;
    assert_eq!(derive_gradient(&points, &spiked, DeriveOptions::default()).fit.outliers, [100]);
    let options = DeriveOptions { keep_outliers: true, ..Default::default() };
    assert!(derive_gradient(&points, &spiked, options).fit.outliers.is_empty());
}

#[test]
fn targets_of_a_large_noisy_cloud_share_fits_without_loss() {
    let points = create_random_points(30_000, 2, 6);
    let (exact, expected) = evaluate_smooth_field(&points);
    let values = exact + create_normal_noise(30_000, 6) * 0.01;
    let all = derive_gradient(&points, &values, DeriveOptions::default());
    let targets =
        Some(sciml_workflow::sciml_data::PointSet::new(points.slice(s![..500, ..]).to_owned()));
    let few = derive_gradient(&points, &values, DeriveOptions { targets, ..Default::default() });
    let errors = [all, few].map(|it| {
        compute_relative_error(
            it.outputs[0].values.slice(s![..500, ..]),
            expected.slice(s![..500, ..]),
        )
    });
    assert!(errors[0] < 1.2 * errors[1] && errors[0] < 0.01, "{errors:?}");
}

#[test]
fn repeated_readings_are_averaged() {
    let sites = create_random_points(800, 2, 7);
    let points =
        concatenate(Axis(0), &[sites.view(); 4]).unwrap() + create_random_points(3200, 2, 8) * 1e-6;
    let (values, expected) = evaluate_smooth_field(&points);
    let result = derive_gradient(
        &points,
        &values.mapv(|it| (it * 1e5).round() / 1e5),
        DeriveOptions::default(),
    );
    assert!(compute_relative_error(&result.outputs[0].values, &expected) < 0.01);
}

#[test]
fn a_nan_in_one_component_leaves_the_others() {
    let points = create_random_points(1500, 2, 9);
    let (values, expected) = evaluate_smooth_field(&points);
    let field = Array2::from_shape_fn((1500, 2), |(row, c)| {
        if c == 0 && points[[row, 0]] > 0.6 { f64::NAN } else { values[row] }
    });
    let data = create_dataset([("points", points.into_dyn()), ("u", field.into_dyn())]);
    let result = derive_field(&data, &DeriveOptions::new([DeriveOperator::Gradient])).unwrap();
    assert!(
        compute_relative_error(result.outputs[0].values.slice(s![.., 1, ..]), &expected) < 0.01
    );
}
