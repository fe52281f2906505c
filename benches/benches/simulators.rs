//! The simulators and data sources. Throughput counts particle-steps, flows or values.

mod throughput;

use anyhow::Result;
use ndarray::Array1;
use sciml_data::{
    AdvectionDiffusion,
    brownian::Brownian,
    cylinder::{Flows, Solver},
    fields::{FieldOperator, OperatorSamples, jittered_grid},
    liquid::{DamBreak, Scene},
};
use throughput::Benches;

fn main() -> Result<()> {
    Benches::run(|benches| {
        let jets = Scene { duration: 4.0, ..Scene::from_two_jets(0, 0) };
        for (name, scene) in [("dam break", DamBreak::new(44)?.scene), ("two jets", jets)] {
            let steps = scene.run_simulation()?.summary.particle_steps as usize;
            benches.add(&format!("liquid/{name}"), steps, || scene.run_simulation());
        }
        let walkers = Brownian { steps: 10, ..Brownian::default() };
        benches.add("sources/brownian", 10 * walkers.particles, || walkers.simulate_particles());
        let flows = Flows { samples: 16, ..Flows::new(Solver::BuiltIn) };
        benches.add("sources/cylinder", 16, || flows.generate_dataset());
        let fields = OperatorSamples::new(FieldOperator::Laplacian, 2);
        benches.add("sources/fields", 400 * fields.samples, || fields.generate_dataset());
        benches.add("sources/jittered grid", 1_000_000, || {
            jittered_grid(&[1000; 2], &[1.0; 2], 0.5, 0)
        });
        let (pulse, x) = (AdvectionDiffusion::default(), Array1::linspace(0.0, 30.0, 100_000));
        benches.add("sources/advected values", x.len(), || pulse.evaluate_at(x.view(), 1.0));
        benches.add("sources/advected averages", x.len(), || {
            pulse.compute_cell_averages(x.view(), 1.0)
        });
        Ok(())
    })
}
