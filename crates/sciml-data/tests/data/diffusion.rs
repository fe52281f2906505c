//! Brownian particles and the advected pulse, against the equations that they obey.

use crate::{assert_error_contains, run_on_threads, values};
use ndarray::{Array1, arr1, s};
use sciml_data::{
    AdvectionDiffusion,
    brownian::{Brownian, apply_gaussian_filter},
};
use std::f64::consts::{PI, TAU};

fn build_options() -> Brownian {
    Brownian {
        particles: 100_000,
        diffusivity: 0.7,
        time_step: 2e-3,
        steps: 10,
        ..Brownian::default()
    }
}

#[test]
fn mean_squared_displacement_is_4dt_within_sampling_error() {
    let data = build_options().simulate_particles().unwrap().density;
    let measured = data.array("mean_squared_displacement").unwrap();
    for (time, measured) in data.array("times").unwrap().iter().zip(measured) {
        // In 2D the squared displacement is exponential, so its deviation equals its mean.
        let exact = 4.0 * 0.7 * time;
        assert!((measured - exact).abs() <= 4.0 * exact / 1e5_f64.sqrt(), "{measured} at {time}");
    }
}

#[test]
fn histogram_follows_the_fourier_series_of_a_diffusing_step() {
    let run = build_options().simulate_particles().unwrap();
    let histogram = run.density.array("histogram").unwrap().slice(s![10, ..]);
    assert!((histogram.sum() * 0.02 - 1e5).abs() < 1e-6);
    for (x, density) in run.density.array("points").unwrap().iter().zip(histogram) {
        let mode =
            |k: f64| 4.0 / (PI * k) * (TAU * k * x).sin() * (-0.7 * (TAU * k).powi(2) * 0.02).exp();
        let count = 2000.0 * (1.0 + mode(1.0) + mode(3.0) + mode(5.0));
        assert!((density * 0.02 - count).abs() < 4.5 * count.sqrt(), "{density} at {x}");
    }
    let paths = run.particles.to_trajectory().unwrap();
    assert_eq!(paths.periods, Some(vec![1.0, 0.1]));
    assert!(paths.points.slice(s![.., .., 1]).iter().all(|y| (0.0..=0.1).contains(y)));
}

#[test]
fn brownian_particles_depend_on_the_seed_and_not_on_threads() {
    let run = |threads, seed| {
        let settings = Brownian { particles: 20_000, steps: 2, seed, ..build_options() };
        values(
            &run_on_threads(threads, || settings.simulate_particles().unwrap().density),
            "mean_squared_displacement",
        )
    };
    assert_eq!(run(1, 0), run(3, 0));
    assert_ne!(run(1, 0), run(1, 1));
    assert_error_contains(
        Brownian { particles: usize::MAX, ..build_options() }.simulate_particles(),
        "at most",
    );
    assert_error_contains(Brownian { bins: 0, ..build_options() }.simulate_particles(), "bins");
}

#[test]
fn filter_damps_a_wave_by_the_gaussians_transform() {
    let wave = Array1::from_shape_fn(40, |bin| (TAU * 3.0 * bin as f64 / 40.0).cos());
    let damping = (-(TAU * 3.0 / 40.0 * 2.0).powi(2) / 2.0).exp();
    let filtered = apply_gaussian_filter((&wave + 1.0).view(), 2.0).unwrap();
    assert!((filtered - 1.0 - &wave * damping).abs().sum() < 1e-10);
    assert_eq!(apply_gaussian_filter(wave.view(), 0.0).unwrap(), wave);
}

#[test]
fn pulse_solves_its_equation_across_the_periodic_boundary() {
    let pulse =
        AdvectionDiffusion { speed: -1.5, diffusivity: 0.3, origin: 1.0, period: Some(4.0) };
    let (x, h) = (Array1::linspace(-4.0, 8.0, 50), 1e-4);
    let u = |dx: f64, dt: f64| pulse.evaluate_at((&x + dx).view(), 2.0 + dt).unwrap();
    let (u_t, u_x) = ((u(0.0, h) - u(0.0, -h)) / (2.0 * h), (u(h, 0.0) - u(-h, 0.0)) / (2.0 * h));
    let u_xx = (u(h, 0.0) - 2.0 * u(0.0, 0.0) + u(-h, 0.0)) / (h * h);
    assert!(u_t.abs().sum() > 1.0);
    assert!((u_t - 1.5 * u_x - 0.3 * u_xx).iter().all(|residual| residual.abs() < 1e-6));
    assert!((u(4.0, 0.0) - u(0.0, 0.0)).abs().sum() < 1e-13);
}

#[test]
fn cell_averages_are_the_integrals_of_the_values_and_hold_unit_mass() {
    let (pulse, edges) = (AdvectionDiffusion::default(), arr1(&[0.0, 0.5, 3.0, 20.0, 28.0, 30.0]));
    for time in [4.0, 24.5, 1e3, 1e9] {
        let averages = pulse.compute_cell_averages(edges.view(), time).unwrap();
        let lengths = &edges.slice(s![1..]) - &edges.slice(s![..-1]);
        assert!((averages.dot(&lengths) - 1.0).abs() < 1e-14);
        for cell in 0..5 {
            let x = Array1::from_shape_fn(20_000, |i| {
                edges[cell] + lengths[cell] * (i as f64 + 0.5) / 2e4
            });
            let mean = pulse.evaluate_at(x.view(), time).unwrap().mean().unwrap();
            assert!((mean / averages[cell] - 1.0).abs() < 1e-5, "{mean} {}", averages[cell]);
        }
    }
    assert_error_contains(pulse.evaluate_at(edges.view(), 0.0), "the time");
    assert_error_contains(
        pulse.compute_cell_averages(arr1(&[1.0, 0.0]).view(), 1.0),
        "a cell's length",
    );
}
