use dd_baselines::{
    Error,
    ode::{Differentiable, GradientMethod, Scheme, Solver, VectorField},
};
use ndarray::Array2;

use crate::assert_refused;

/// y' = θ y cos t, whose solution is y₀ exp(θ sin t).
struct Growth(f64);

impl VectorField for Growth {
    fn compute_rate(&mut self, time: f64, state: &[f64], rate: &mut [f64]) {
        rate[0] = self.0 * state[0] * time.cos();
    }
}

impl Differentiable for Growth {
    fn get_parameter_count(&self) -> usize {
        1
    }

    fn pull_back(
        &mut self,
        time: f64,
        y: &[f64],
        incoming: &[f64],
        by_y: &mut [f64],
        by_theta: &mut [f64],
    ) {
        by_y[0] = incoming[0] * self.0 * time.cos();
        by_theta[0] += incoming[0] * y[0] * time.cos();
    }
}

#[test]
fn each_scheme_shows_its_order() {
    for (scheme, order) in [(Scheme::Euler, 1.0), (Scheme::Rk4, 4.0), (Scheme::Dopri5, 5.0)] {
        let error = |step| {
            let states =
                Solver::with_fixed_step(scheme, step).solve(&mut Growth(1.0), &[1.0], &[0.0, 2.0]);
            (states.unwrap()[[1, 0]] - f64::exp(f64::sin(2.0))).abs()
        };
        let found = (error(0.04) / error(0.02)).log2();
        assert!((found - order).abs() < 0.2, "{scheme:?}: {found}");
    }
}

#[test]
fn dense_output_keeps_the_tolerance_without_more_steps() {
    let run = |count: usize| {
        let (times, mut calls) = (ndarray::Array1::linspace(0.0, 9.0, count).to_vec(), 0);
        let mut field = |t: f64, y: &[f64], rate: &mut [f64]| {
            calls += 1;
            Growth(1.0).compute_rate(t, y, rate);
        };
        let states = Solver::with_tolerances(1e-9, 1e-9).solve(&mut field, &[1.0], &times).unwrap();
        assert!(states.iter().zip(times).all(|(y, t)| (y - t.sin().exp()).abs() < 1e-7));
        calls
    };
    assert_eq!(run(2), run(1025));
}

#[test]
fn integration_runs_backwards_and_over_zero_length() {
    for solver in [Solver::default(), Solver::with_fixed_step(Scheme::Rk4, 0.01)] {
        let states = solver.solve(&mut Growth(1.0), &[1.0], &[0.0, 0.0, -1.0, -1.0, -2.0]).unwrap();
        let truth = [0.0, 0.0, -1.0, -1.0, -2.0].map(|t: f64| t.sin().exp());
        assert!(states.iter().zip(truth).all(|(y, truth)| (y - truth).abs() < 1e-5));
        assert_eq!(solver.solve(&mut Growth(1.0), &[2.0], &[3.0, 3.0]).unwrap()[[1, 0]], 2.0);
        assert_refused(solver.solve(&mut Growth(1.0), &[2.0], &[0.0, 2.0, 1.0]), "one order");
    }
}

#[test]
fn a_stiff_or_exploding_equation_ends_with_the_time_reached() {
    let mut exploding = |_: f64, y: &[f64], rate: &mut [f64]| rate[0] = y[0] * y[0];
    for solver in [Solver::default(), Solver::with_fixed_step(Scheme::Rk4, 1e-3)] {
        let result = solver.solve(&mut exploding, &[1.0], &[0.0, 2.0]);
        assert!(
            matches!(result, Err(Error::Integration { time, .. }) if (time - 1.0).abs() < 0.01)
        );
    }
    let mut stiff = |t: f64, y: &[f64], rate: &mut [f64]| rate[0] = -1e9 * (y[0] - t.cos());
    let result = Solver::default().solve(&mut stiff, &[0.0], &[0.0, 1.0]);
    assert!(
        matches!(result, Err(Error::Integration { time, steps: ..100_010, .. }) if time < 1e-3)
    );
}

#[test]
fn adjoint_and_direct_gradients_are_the_closed_forms() {
    let times = [0.0, 0.4, 1.3, 3.0];
    let by_start: f64 = times.iter().map(|t: &f64| (0.7 * t.sin()).exp()).sum();
    let by_theta: f64 = times.iter().map(|t: &f64| 2.0 * t.sin() * (0.7 * t.sin()).exp()).sum();
    for solver in
        [Solver::with_tolerances(1e-10, 1e-10), Solver::with_fixed_step(Scheme::Rk4, 0.01)]
    {
        for gradient in [GradientMethod::Backpropagation, GradientMethod::Adjoint] {
            let recording = solver.record(&mut Growth(0.7), &[2.0], &times, gradient).unwrap();
            let found =
                recording.compute_gradients(&mut Growth(0.7), Array2::ones((4, 1)).view()).unwrap();
            assert!((found.start[0] - by_start).abs() < 1e-7, "{gradient:?}");
            assert!((found.parameters[0] - by_theta).abs() < 1e-7, "{gradient:?}");
        }
    }
}
