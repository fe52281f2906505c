//! Stored equations, integrated against closed forms.

use std::f64::consts::TAU;

use gmls_pde::{Equation, EquationKind, Error, Factor, Model, Term};
use ndarray::{Array1, Array2, ArrayView1, Axis, s};
use sciml_data::fields::{jittered_grid, uniform_cloud};

use crate::discovery::evaluate_burgers_solution;

/// One channel, with each term as its factors' derivatives.
fn build_model(periods: &[f64], terms: &[(f64, &[&[usize]])]) -> Model {
    let term = |factors: &[&[usize]]| {
        Term(
            factors
                .iter()
                .map(|counts| Factor { channel: 0, derivative: counts.to_vec() })
                .collect(),
        )
    };
    Model {
        task: EquationKind::Evolution,
        order: 4,
        radius_factor: None,
        axes: ["x", "y"][..periods.len()].iter().map(|axis| axis.to_string()).collect(),
        periods: periods.to_vec(),
        channels: 1,
        equations: vec![Equation {
            terms: terms.iter().map(|&(value, factors)| (term(factors), value)).collect(),
        }],
    }
}

/// The largest error at two later times.
fn compute_max_error(
    model: &Model,
    points: &Array2<f64>,
    exact: impl Fn(ArrayView1<f64>, f64) -> f64,
) -> f64 {
    let at = |t: f64| points.map_axis(Axis(1), |x| exact(x, t));
    let frames = model.integrate(points.view(), at(0.0).view(), &[0.0, 0.7, 2.0]).unwrap();
    let errors = [(1, 0.7), (2, 2.0)]
        .into_iter()
        .flat_map(|(frame, t)| &frames.slice(s![frame, .., 0]) - &at(t));
    errors.map(f64::abs).max_by(f64::total_cmp).unwrap()
}

#[test]
fn burgers_matches_cole_hopf_on_uniform_and_scattered_points() {
    let model = build_model(&[TAU], &[(0.1, &[&[2]]), (-1.0, &[&[0], &[1]])]);
    for jitter in [0.0, 0.9] {
        let points = jittered_grid(&[200], &[TAU], jitter, 1).unwrap();
        assert!(
            compute_max_error(&model, &points, |x, t| evaluate_burgers_solution(x[0], t)) < 1e-5
        );
    }
}

#[test]
fn stiff_dispersive_equation_keeps_its_phase() {
    let model = build_model(&[TAU], &[(-1.0, &[&[3]]), (-0.02, &[&[4]])]);
    let exact = |x: ArrayView1<f64>, t: f64| (-0.32 * t).exp() * (2.0 * x[0] + 8.0 * t).sin();
    assert!(compute_max_error(&model, &uniform_cloud(300, &[TAU], 1).unwrap(), exact) < 1e-4);
}

#[test]
fn heat_spreads_in_an_open_square() {
    let model = build_model(&[0.0, 0.0], &[(0.1, &[&[2, 0]]), (0.1, &[&[0, 2]])]);
    let exact = |x: ArrayView1<f64>, t: f64| {
        (-(&x - 4.0).pow2().sum() / (0.4 * (t + 2.0))).exp() / (t + 2.0)
    };
    assert!(
        compute_max_error(&model, &jittered_grid(&[36, 36], &[8.0, 8.0], 0.5, 1).unwrap(), exact)
            < 5e-3
    );
}

#[test]
fn pulse_leaves_an_open_cloud_without_reflection() {
    for speed in [3.0, -3.0] {
        let line = build_model(&[0.0], &[(-speed, &[&[1]])]);
        let exact = |x: ArrayView1<f64>, t: f64| (-(x[0] - 4.0 - speed * t).powi(2)).exp();
        let actual =
            compute_max_error(&line, &jittered_grid(&[200], &[8.0], 0.0, 1).unwrap(), exact);
        assert!(actual < 5e-3, "{actual}");
    }
    let plane = build_model(&[0.0, 0.0], &[(-3.0, &[&[1, 0]]), (2.0, &[&[0, 1]])]);
    let exact = |x: ArrayView1<f64>, t: f64| {
        (-(x[0] - 4.0 - 3.0 * t).powi(2) - (x[1] - 4.0 + 2.0 * t).powi(2)).exp()
    };
    let actual =
        compute_max_error(&plane, &jittered_grid(&[50, 50], &[8.0, 8.0], 0.5, 1).unwrap(), exact);
    assert!(actual < 0.05, "{actual}");
}

#[test]
fn blow_up_error_holds_its_time() {
    let (model, points) = (
        build_model(&[0.0], &[(1.0, &[&[0], &[0]])]),
        jittered_grid(&[20], &[1.0], 0.0, 1).unwrap(),
    );
    let run = |times: &[f64]| {
        model.integrate(points.view(), Array1::from_elem(20, 2.0).view(), times).unwrap_err()
    };
    assert!(matches!(run(&[3.0]), Error::BlowUp { time } if (time - 0.5).abs() < 1e-3));
    assert!(matches!(run(&[0.2, 0.1]), Error::TimesNotAscending { row: 1, .. }));
}
