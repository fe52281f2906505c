//! Learning equations and time steps, and running them. Throughput counts values.

mod throughput;

use anyhow::Result;
use gmls_core::Cloud;
use gmls_pde::{Discretisation, Learner, Map};
use ndarray::{Array1, Array2, Axis, s};
use sciml_data::fields::{RandomFields, jittered_grid};
use throughput::Benches;

fn add_operator_benches(benches: &mut Benches) -> Result<()> {
    let points = jittered_grid(&[40; 2], &[1.0; 2], 0.5, 0)?;
    let fields = RandomFields::new(200, &[1.0; 2], 0.3, 0)?;
    let (inputs, outputs) = (fields.values(points.view())?, fields.burgers(points.view(), 0.05)?);
    let cloud = Cloud::periodic(points.view(), &[1.0; 2])?;
    let learn = |map| Learner::new(map).operator(&cloud, inputs.view(), outputs.view(), None);
    for map in [Map::Linear, Map::Quadratic] {
        benches.add(&format!("operator/{map:?}"), inputs.len(), || learn(map));
    }
    let model = learn(Map::Quadratic)?.model;
    benches.add("operator/predict", inputs.len(), || {
        model.predict(points.view(), inputs.view(), None)
    });
    Ok(())
}

/// A wave of period 1 that travels at speed 0.1, as [time, point].
fn create_travelling_wave(x: &Array1<f64>, times: &Array1<f64>) -> Array2<f64> {
    let phase = |n: usize, i: usize| std::f64::consts::TAU * (x[i] - 0.1 * times[n]);
    Array2::from_shape_fn((times.len(), x.len()), |(n, i)| phase(n, i).sin().exp())
}

fn add_evolution_benches(benches: &mut Benches) -> Result<()> {
    let times = Array1::linspace(0.0, 5.0, 250);
    for (name, jitter) in [("grid", 0.0), ("scattered", 0.5)] {
        let line = jittered_grid(&[600], &[1.0], jitter, 0)?;
        let snapshots = create_travelling_wave(&line.column(0).to_owned(), &times);
        let cloud = Cloud::periodic(line.view(), &[1.0])?;
        let learn = || Learner::new(Map::Cubic).evolution(&cloud, times.view(), snapshots.view());
        benches.add(&format!("discover/{name}"), snapshots.len(), learn);
        let (model, later) = (learn()?.model, times.slice(s![1..]).to_vec());
        benches.add(&format!("forecast/{name}"), snapshots.len(), || {
            model.integrate(line.view(), snapshots.row(0), &later)
        });
    }
    Ok(())
}

fn add_time_step_benches(benches: &mut Benches) -> Result<()> {
    let (edges, times) = (Array1::linspace(0.0, 1.0, 101), Array1::linspace(0.0, 2.0, 101));
    for (name, mesh) in [
        ("differences", Discretisation::from_finite_differences(edges.slice(s![..-1]), 1.0, 2)?),
        ("volumes", Discretisation::from_finite_volumes(edges.view(), true, 2)?),
    ] {
        let states = create_travelling_wave(mesh.get_centres(), &times);
        let learn =
            || mesh.learn_step(states.slice(s![..-1, ..]), states.slice(s![1.., ..]), times[1]);
        benches.add(&format!("learn a step/{name}"), states.len(), learn);
        let (stepper, start) = (learn()?, states.index_axis(Axis(0), 0));
        benches.add(&format!("advance/{name}"), 100 * start.len(), || {
            stepper.advance_state(start, 100)
        });
    }
    Ok(())
}

fn main() -> Result<()> {
    Benches::run(|benches| {
        [add_operator_benches, add_evolution_benches, add_time_step_benches]
            .iter()
            .try_for_each(|add| add(benches))
    })
}
