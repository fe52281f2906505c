//! Finds an equation in noisy snapshots on scattered points, and forecasts with it.

use std::f64::consts::TAU;

use anyhow::Result;
use gmls_core::Cloud;
use gmls_pde::{Learner, Map};
use ndarray::{Array1, Array2, s};
use sciml_data::fields::uniform_cloud;

/// Solutions of u_t = 0.1 u_xx − u u_x, by the transform of Cole and Hopf.
fn evaluate_burgers(phase: f64, x: f64, t: f64) -> f64 {
    let (first, second) = ((-0.1 * t).exp(), (-0.4 * t).exp());
    let slope = first * x.cos() + 2.0 * second * (2.0 * x + phase).cos();
    -0.2 * slope / (2.2 + first * x.sin() + second * (2.0 * x + phase).sin())
}

fn main() -> Result<()> {
    let (points, times) = (uniform_cloud(300, &[TAU], 1)?, Array1::linspace(0.0, 5.0, 101));
    let clean =
        Array2::from_shape_fn((101, 300), |(n, i)| evaluate_burgers(1.0, points[[i, 0]], times[n]));
    let noise = (uniform_cloud(101, &[1.0; 300], 2)? - 0.5) * 12f64.sqrt() * clean.std(0.0);
    let snapshots = clean + 0.05 * noise;

    let cloud = Cloud::periodic(points.view(), &[TAU])?;
    let fit = Learner::new(Map::Cubic).evolution(&cloud, times.view(), snapshots.view())?;
    println!("From snapshots with 5% noise: {}", fit.model);

    let evaluate_test_solution = |t: f64| points.column(0).mapv(|x| evaluate_burgers(3.0, x, t));
    let forecast =
        fit.model.integrate(points.view(), evaluate_test_solution(0.0).view(), &[4.0])?;
    let error = (&forecast.slice(s![0, .., 0]) - evaluate_test_solution(4.0)).pow2().sum()
        / evaluate_test_solution(4.0).pow2().sum();
    println!("From another initial state, the error at t = 4 is {:.2}%", 100.0 * error.sqrt());
    Ok(())
}
