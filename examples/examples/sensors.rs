//! Moves sensors to where they reconstruct a field best, by the gradient in their positions.

use anyhow::Result;
use gmls_core::{Cloud, Gmls, Operator, Support};
use ndarray::{Array1, Array2, ArrayView2, Axis};
use sciml_data::fields::jittered_grid;

const WIDTH: f64 = 0.15;

/// A narrow bump in the middle of the unit square, and its gradient.
fn evaluate_bump(points: ArrayView2<f64>) -> (Array1<f64>, Array2<f64>) {
    let offsets = (&points - 0.5) / WIDTH;
    let values = offsets.map_axis(Axis(1), |offset| (-offset.dot(&offset)).exp());
    let gradient = offsets * values.view().insert_axis(Axis(1)) * (-2.0 / WIDTH);
    (values, gradient)
}

/// The root-mean-square error of the reconstruction at each step.
fn optimise_sensors(steps: usize) -> Result<(Vec<f64>, Array2<f64>)> {
    let mut sensors = jittered_grid(&[8, 8], &[1.0, 1.0], 0.5, 0)?;
    let evaluation_points = jittered_grid(&[40, 40], &[1.0, 1.0], 0.0, 0)?;
    let (truth, _) = evaluate_bump(evaluation_points.view());
    let gmls = Gmls::order(2).support(Support::Nearest { count: 8, factor: 1.6 });
    let mut errors = Vec::new();
    for step in 0..steps {
        let (readings, slopes) = evaluate_bump(sensors.view());
        let cloud = Cloud::periodic(sensors.view(), &[1.0, 1.0])?;
        let fit = gmls.on(&cloud).at(evaluation_points.view())?;
        let residual = fit.evaluate(readings.view(), Operator::Value)? - &truth;
        errors.push((residual.pow2().sum() / truth.len() as f64).sqrt());

        // A sensor that moves changes the fit, and also what it reads.
        let gradients = fit.backward(readings.view(), Operator::Value, residual.view())?;
        let through_readings = slopes * gradients.samples.to_shape((sensors.nrows(), 1))?;
        let gradient = gradients.sources + through_readings;
        let max_slope = gradient.fold(0.0, |max, slope| slope.abs().max(max));
        sensors.scaled_add(-0.01 * (1.0 - step as f64 / steps as f64) / max_slope, &gradient);
    }
    Ok((errors, sensors))
}

fn main() -> Result<()> {
    let (errors, sensors) = optimise_sensors(200)?;
    for (step, error) in errors.iter().enumerate().step_by(20) {
        println!("step {step:3}  error {error:.5}");
    }
    let on_bump = evaluate_bump(sensors.view()).0.iter().filter(|&&value| value > 0.05).count();
    println!("{on_bump} of {} sensors end on the bump", sensors.nrows());
    Ok(())
}

#[test]
fn moving_the_sensors_halves_the_error() -> Result<()> {
    let (errors, _) = optimise_sensors(100)?;
    assert!(errors[99] < 0.5 * errors[0], "from {} to {}", errors[0], errors[99]);
    Ok(())
}
