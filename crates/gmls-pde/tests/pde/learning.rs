//! Known operators and equations, recovered from exact data.

use gmls_core::Cloud;
use gmls_pde::{Error, Fit, Learner, Map, Model, rates};
use ndarray::{Array1, Array2, Array3, Axis, array, s, stack};
use sciml_data::fields::{RandomFields, jittered_grid, uniform_cloud};

pub fn assert_equation(fit: &Fit, output: usize, expected: &[(&str, f64)], fraction: f64) {
    let terms = &fit.model.equations[output].terms;
    let names: Vec<String> =
        terms.iter().map(|(term, _)| term.format_name(&fit.model.axes)).collect();
    assert_eq!(names, expected.iter().map(|term| term.0).collect::<Vec<_>>(), "{}", fit.model);
    assert!(
        terms
            .iter()
            .zip(expected)
            .all(|(actual, exact)| (actual.1 / exact.1 - 1.0).abs() < fraction),
        "{terms:?}"
    );
}

/// Scattered points in 1D, with u, u_x and u_xx of random fields.
fn generate_fields_1d(samples: usize, seed: u64) -> (Array2<f64>, [Array2<f64>; 3]) {
    let (points, fields) = (
        uniform_cloud(150, &[1.0], 1).unwrap(),
        RandomFields::new(samples, &[1.0], 0.2, seed).unwrap(),
    );
    let at = points.view();
    let values = [
        fields.values(at).unwrap(),
        fields.compute_gradient(at).unwrap().remove_axis(Axis(2)),
        fields.compute_laplacian(at).unwrap(),
    ];
    (points, values)
}

fn fit_to_data(
    points: &Array2<f64>,
    inputs: &Array2<f64>,
    outputs: &Array2<f64>,
) -> Result<Fit, Error> {
    Learner::new(Map::Quadratic).operator(
        &Cloud::new(points.view())?,
        inputs.view(),
        outputs.view(),
        None,
    )
}

#[test]
fn burgers_operator_is_found_in_2d_with_and_without_periods() {
    let (points, fields) = (
        jittered_grid(&[30, 30], &[1.0, 1.0], 0.8, 1).unwrap(),
        RandomFields::new(30, &[1.0, 1.0], 0.3, 2).unwrap(),
    );
    let (inputs, outputs) =
        (fields.values(points.view()).unwrap(), fields.burgers(points.view(), 0.05).unwrap());
    for period in [0.0, 1.0] {
        let cloud = Cloud::periodic(points.view(), &[period; 2]).unwrap();
        let fit = Learner::new(Map::Quadratic)
            .operator(&cloud, inputs.view(), outputs.view(), None)
            .unwrap();
        assert_equation(
            &fit,
            0,
            &[("u_xx", 0.05), ("u_yy", 0.05), ("u*u_x", -1.0), ("u*u_y", -1.0)],
            0.01,
        );
    }
}

#[test]
fn large_and_small_terms_are_found_in_any_units() {
    let (points, [u, u_x, u_xx]) = generate_fields_1d(40, 2);
    let outputs = 3.0 + &u_x * &u_xx * 0.01 - &u * &u * 5.0 + &u_xx * 0.005;
    for (length, size) in [(1.0f64, 1.0), (1e-6, 1e9), (1e4, 1e-8)] {
        let fit = fit_to_data(&(&points * length), &(&u * size), &outputs).unwrap();
        let expected = [
            ("1", 3.0),
            ("u_xx", 0.005 * length.powi(2) / size),
            ("u*u", -5.0 / size / size),
            ("u_x*u_xx", 0.01 * length.powi(3) / size / size),
        ];
        assert_equation(&fit, 0, &expected, 0.01);
    }
}

#[test]
fn noise_and_missing_values_add_no_terms() {
    let (points, [mut u, u_x, u_xx]) = generate_fields_1d(60, 2);
    let noise = uniform_cloud(60, &[1.0; 150], 3).unwrap() - 0.5;
    let exact = &u_xx * 0.02 - &u * &u_x;
    let outputs = &exact + &noise * exact.std(0.0) * 0.5;
    u.zip_mut_with(&uniform_cloud(60, &[1.0; 150], 4).unwrap(), |value, &sample| {
        *value = if sample < 0.1 { f64::NAN } else { *value }
    });
    assert_equation(
        &fit_to_data(&points, &u, &outputs).unwrap(),
        0,
        &[("u_xx", 0.02), ("u*u_x", -1.0)],
        0.02,
    );
    assert_eq!(fit_to_data(&points, &u, &noise).unwrap().model.to_string(), "L[u] = 0");
}

#[test]
fn coupled_channels_on_other_targets_get_an_equation_each() {
    let ((points, [u, _, u_xx]), (_, [v, v_x, _])) =
        (generate_fields_1d(40, 2), generate_fields_1d(40, 3));
    let (inputs, outputs) = (stack![Axis(2), u, v], stack![Axis(2), &u * &v_x, &u_xx - &v * 40.0]);
    let (cloud, targets) = (Cloud::new(points.view()).unwrap(), points.slice(s![..70, ..]));
    let fit = Learner::new(Map::Quadratic)
        .operator(&cloud, inputs.view(), outputs.slice(s![.., ..70, ..]), Some(targets))
        .unwrap();
    assert_equation(&fit, 0, &[("u*v_x", 1.0)], 1e-3);
    assert_equation(&fit, 1, &[("v", -40.0), ("u_xx", 1.0)], 1e-3);
}

#[test]
fn burgers_equation_is_found_from_uneven_snapshots() {
    // Cole–Hopf: u = −2ν φ_x / φ, where φ solves the heat equation.
    let (x, times) = (
        uniform_cloud(160, &[6.0], 1).unwrap(),
        jittered_grid(&[50], &[3.0], 0.8, 2).unwrap().remove_axis(Axis(1)),
    );
    let u = Array2::from_shape_fn((50, 160), |(n, i)| {
        let wave =
            |k: f64, phase: f64| (-0.2 * k * k * times[n]).exp() * (k * x[[i, 0]] + phase).sin();
        let quarter = std::f64::consts::FRAC_PI_2;
        -0.4 * (wave(1.0, quarter) + 2.0 * wave(2.0, 1.0 + quarter))
            / (2.3 + wave(1.0, 0.0) + wave(2.0, 1.0))
    });
    let fit = Learner::new(Map::Quadratic)
        .evolution(&Cloud::new(x.view()).unwrap(), times.view(), u.view())
        .unwrap();
    assert_equation(&fit, 0, &[("u_xx", 0.2), ("u*u_x", -1.0)], 0.01);
    assert_eq!(Model::from_json(fit.model.to_json().as_bytes()).unwrap(), fit.model);
}

const STORED_V1: &str = r#"{"format": "sciml-equation", "version": 1, "model": {"task": "evolution", "order": 2,
    "axes": ["x"], "periods": [0.0], "channels": 1, "equations": [{"terms": [
    [[{"channel": 0, "derivative": [2]}], 0.1],
    [[{"channel": 0, "derivative": [0]}, {"channel": 0, "derivative": [1]}], -1.0]]}]}}"#;

#[test]
fn stored_model_loads_predicts_and_saves() {
    let model = Model::from_json(STORED_V1.as_bytes()).unwrap();
    assert_eq!(model.to_string(), "u_t = 0.1 u_xx − u·u_x");
    let actual = model
        .predict(array![[0.0f32], [1.0], [2.0]].view(), array![[0.0, 1.0, 4.0]].view(), None)
        .unwrap();
    assert!((actual - array![[[0.2], [-1.8], [-15.8]]]).iter().all(|error| error.abs() < 1e-5));
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model.json");
    assert!(matches!(Model::load(&path), Err(Error::Read { .. })));
    model.save(&path).unwrap();
    assert_eq!(Model::load(&path).unwrap(), model);
    assert!(matches!(model.save(directory.path()), Err(Error::Write { .. })));
    let parse_modified =
        |from, to| Model::from_json(STORED_V1.replace(from, to).as_bytes()).unwrap_err();
    assert!(matches!(
        parse_modified("\"version\": 1", "\"version\": 2"),
        Error::NewerFormat { found: 2, supported: 1 }
    ));
    assert!(matches!(parse_modified("[2]", "[2, 1]"), Error::Damaged(_)));
    assert!(matches!(parse_modified("}}", ""), Error::Damaged(_)));
}

#[test]
fn invalid_training_data_is_rejected() {
    let (points, [mut u, ..]) = generate_fields_1d(4, 2);
    let cloud = Cloud::new(points.view()).unwrap();
    let evolve = |times: Array1<f64>| {
        Learner::new(Map::Linear).evolution(&cloud, times.view(), u.view()).unwrap_err()
    };
    assert!(matches!(evolve(array![0.0, 1.0, 1.0, 2.0]), Error::InvalidTime { row: 2, .. }));
    assert!(matches!(evolve(array![0.0, 1.0]), Error::Shape { name: "times", .. }));
    let one = u.slice(s![..1, ..]).to_owned();
    assert!(matches!(fit_to_data(&points, &one, &one), Err(Error::TooFewSamples { found: 1, .. })));
    assert!(matches!(
        fit_to_data(&points, &u, &(&u * f64::NAN)),
        Err(Error::TooFewValues { found: 0, .. })
    ));
    u[[2, 9]] = f64::INFINITY;
    assert!(matches!(
        fit_to_data(&points, &u, &u),
        Err(Error::Infinite { sample: 2, point: 9, .. })
    ));
}

#[test]
fn rates_are_exact_for_polynomials_at_uneven_times() {
    let times = array![0.3, 0.0, 0.5, 1.1, 1.2, 2.0];
    let snapshots =
        Array3::from_shape_fn((6, 2, 2), |(t, n, c)| f64::powi(times[t], (2 * n + c) as i32 + 1));
    for ((t, n, c), rate) in rates(times.view(), snapshots.view()).unwrap().indexed_iter() {
        let power = (2 * n + c) as i32;
        assert!((rate - f64::from(power + 1) * times[t].powi(power)).abs() < 1e-8);
    }
    let repeated = rates(array![0.0, 1.0, 2.0, 1.0, 3.0, 4.0].view(), snapshots.view());
    assert!(matches!(repeated, Err(Error::InvalidTime { row: 3, .. })));
}
