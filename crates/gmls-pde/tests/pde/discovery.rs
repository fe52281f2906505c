//! Equations from closed-form solutions, scattered, noisy and coarse in time.

use gmls_core::Cloud;
use gmls_pde::{Fit, Learner, Map};
use ndarray::{Array1, Array2, Array3, Axis, stack};
use sciml_data::fields::{jittered_grid, uniform_cloud};

use crate::learning::assert_equation;

fn sample_solution(
    points: &Array2<f64>,
    times: &Array1<f64>,
    u: impl Fn(&[f64], f64) -> f64,
) -> Array3<f64> {
    Array3::from_shape_fn((times.len(), points.nrows(), 1), |(n, i, _)| {
        u(&points.row(i).to_vec(), times[n])
    })
}

fn add_noise(values: &Array3<f64>, fraction: f64) -> Array3<f64> {
    let noise = uniform_cloud(values.len(), &[12f64.sqrt()], 9).unwrap() - 3f64.sqrt();
    values + &(noise.into_shape_with_order(values.dim()).unwrap() * fraction * values.std(0.0))
}

fn discover_equation(points: &Array2<f64>, times: &Array1<f64>, values: &Array3<f64>) -> Fit {
    Learner::new(Map::Cubic)
        .evolution(&Cloud::new(points.view()).unwrap(), times.view(), values.view())
        .unwrap()
}

/// A sum of waves that solves φ_t = ν φ_xx, and its derivative.
pub fn evaluate_heat_solution(x: f64, t: f64, viscosity: f64) -> [f64; 2] {
    let waves = [(1.0, 0.0, 1.0), (2.0, 1.0, 0.8), (3.0, 2.5, 0.5f64)];
    waves.iter().fold([2.5, 0.0], |[value, derivative], &(k, phase, size)| {
        let (size, angle) = (size * f64::exp(-viscosity * k * k * t), k * x + phase);
        [value + size * angle.sin(), derivative + size * k * angle.cos()]
    })
}

/// Cole and Hopf's solution of u_t = 0.1 u_xx − u u_x.
pub fn evaluate_burgers_solution(x: f64, t: f64) -> f64 {
    let [value, derivative] = evaluate_heat_solution(x, t, 0.1);
    -0.2 * derivative / value
}

/// Two solitons of u_t = −u_xxx − 6 u u_x, by Hirota's u = 2 (ln f)_xx.
fn evaluate_solitons(x: f64, t: f64) -> f64 {
    let [a, b] =
        [(1.0, 12.0), (0.7, 22.0)].map(|(k, at): (f64, f64)| (k * (x - at) - k.powi(3) * t).exp());
    let parts = [(0.0, 1.0), (1.0, a), (0.7, b), (1.7f64, a * b * (0.3f64 / 1.7).powi(2))];
    let f =
        [0, 1, 2].map(|degree| parts.iter().map(|(k, part)| k.powi(degree) * part).sum::<f64>());
    2.0 * (f[2] / f[0] - (f[1] / f[0]).powi(2))
}

#[test]
fn korteweg_de_vries_is_found_from_clean_coarse_and_noisy_snapshots() {
    let points = uniform_cloud(300, &[60.0], 1).unwrap();
    for (count, noise, fraction) in [(101, 0.0, 2e-3), (21, 0.0, 2e-3), (101, 0.05, 0.05)] {
        let times = Array1::linspace(0.0, 30.0, count);
        let fit = discover_equation(
            &points,
            &times,
            &add_noise(&sample_solution(&points, &times, |x, t| evaluate_solitons(x[0], t)), noise),
        );
        assert_equation(&fit, 0, &[("u_xxx", -1.0), ("u*u_x", -6.0)], fraction);
        assert!(fit.is_sparse_law());
    }
}

#[test]
fn non_conservative_term_is_found_in_noise() {
    let (points, times) =
        (jittered_grid(&[200], &[12.0], 0.8, 1).unwrap(), Array1::linspace(0.0, 4.0, 81));
    let height =
        sample_solution(&points, &times, |x, t| evaluate_heat_solution(x[0], t, 0.2)[0].ln());
    assert_equation(
        &discover_equation(&points, &times, &add_noise(&height, 0.02)),
        0,
        &[("u_xx", 0.2), ("u_x*u_x", 0.2)],
        0.05,
    );
}

#[test]
fn coupled_fields_in_2d_get_an_equation_each() {
    // z = u + iv solves z_t = 0.1 ∇²z − 0.5 z_x + 2iz.
    let (points, times) =
        (uniform_cloud(1500, &[6.0, 6.0], 1).unwrap(), Array1::linspace(0.0, 2.0, 31));
    let part = |phase_shift: f64| {
        sample_solution(&points, &times, |x, t| {
            let waves = [
                [1.0, 0.0],
                [0.0, 2.0],
                [-2.0, 1.0],
                [1.0, -1.0],
                [2.5, 1.5],
                [-0.5, -2.5],
                [-1.5, -0.7f64],
            ];
            let wave = |(index, [a, b]): (usize, &[f64; 2])| {
                (-0.1 * (a * a + b * b) * t).exp()
                    * (a * (x[0] - 0.5 * t) + b * x[1] + 2.0 * t + index as f64 - phase_shift).cos()
            };
            waves.iter().enumerate().map(wave).sum()
        })
        .remove_axis(Axis(2))
    };
    let fit = discover_equation(
        &points,
        &times,
        &add_noise(&stack![Axis(2), part(0.0), part(std::f64::consts::FRAC_PI_2)], 0.02),
    );
    assert_equation(&fit, 0, &[("v", -2.0), ("u_x", -0.5), ("u_xx", 0.1), ("u_yy", 0.1)], 0.03);
    assert_equation(&fit, 1, &[("u", 2.0), ("v_x", -0.5), ("v_xx", 0.1), ("v_yy", 0.1)], 0.03);
}

#[test]
fn missing_values_and_units_do_not_change_the_terms() {
    let (points, times) =
        (jittered_grid(&[200], &[12.0], 0.0, 1).unwrap(), Array1::linspace(0.0, 6.0, 61));
    let mut values =
        sample_solution(&points, &times, |x, t| 1e5 * evaluate_burgers_solution(x[0], t));
    values.iter_mut().step_by(7).for_each(|value| *value = f64::NAN);
    let fit = discover_equation(&(points * 1e-3 + 40.0), &(times * 1e4), &values);
    assert_equation(&fit, 0, &[("u_xx", 1e-11), ("u*u_x", -1e-12)], 5e-3);
}

#[test]
fn noise_and_forced_fields_have_no_sparse_law() {
    let (points, times) = (uniform_cloud(150, &[12.0], 1).unwrap(), Array1::linspace(0.0, 6.0, 61));
    let forced = sample_solution(&points, &times, |x, t| {
        (0.2 * x[0] * x[0] + t).sin() * (0.3 * t * t - x[0]).cos()
            + (3.0 * t).sin() * (x[0] * 0.7).cos()
    });
    for values in [add_noise(&forced, 100.0), forced] {
        let fit = discover_equation(&points, &times, &values);
        assert!(!fit.is_sparse_law(), "{}: {}", fit.model, fit.test_relative_l2);
    }
}

#[test]
fn three_snapshots_of_a_few_points_still_give_the_equation() {
    let (points, times) =
        (jittered_grid(&[60], &[6.0], 0.5, 1).unwrap(), Array1::linspace(0.0, 0.1, 3));
    let fit = discover_equation(
        &points,
        &times,
        &sample_solution(&points, &times, |x, t| evaluate_heat_solution(x[0], t, 0.3)[0]),
    );
    assert_equation(&fit, 0, &[("u_xx", 0.3)], 0.01);
}

#[test]
fn steady_field_has_no_terms_and_invalid_order_is_rejected() {
    let (points, times) =
        (jittered_grid(&[100], &[6.0], 0.0, 1).unwrap(), Array1::linspace(0.0, 1.0, 40));
    let steady = sample_solution(&points, &times, |x, _| 1.0 + x[0].sin());
    assert_eq!(discover_equation(&points, &times, &steady).model.to_string(), "u_t = 0");
    let (cloud, learner) =
        (Cloud::new(points.view()).unwrap(), Learner::new(Map::Linear).with_order(99));
    assert!(learner.evolution(&cloud, times.view(), steady.view()).is_err());
}

#[test]
fn large_offset_does_not_turn_a_linear_term_into_a_product() {
    use ndarray::{Array1, Array3, Axis};
    let (x, t) = (Array1::<f64>::linspace(0.0, 1.0, 101), Array1::<f64>::linspace(0.0, 1.0, 60));
    let cloud = gmls_core::Cloud::new(x.view().insert_axis(Axis(1))).unwrap();
    for seed in 0..5 {
        let noise = sciml_data::fields::uniform_cloud(60 * 101, &[0.03], seed).unwrap();
        let u = Array3::from_shape_fn((60, 101, 1), |(n, i, _)| {
            let mode = |k: f64| (k * x[i]).sin() * (-0.02 * k * k * t[n]).exp();
            300.0 + mode(3.0) + 0.5 * mode(9.0) + noise[[n * 101 + i, 0]]
        });
        let learner = gmls_pde::Learner::new(gmls_pde::Map::Cubic);
        let equation = learner.evolution(&cloud, t.view(), u.view()).unwrap().model.to_string();
        assert!(equation.ends_with(" u_xx") && equation.matches('u').count() == 2, "{equation}");
    }
}
