//! Writes the stored samples that are missing.

use std::{fs, path::Path};

use anyhow::Result;
use dd_baselines::{
    Cnn, Connection, Dmd, Forecaster, Gnn, Linear, Local, Node, NodePredictor, ParticleNode,
    Reduced, Series, TrainingBudget,
};
use gmls_core::{Cloud, Gmls, Operator};
use gmls_nn::{Dataset, DeviceChoice, Learning, Outputs};
use ndarray::{Array1, Array2};
use sciml_data::{
    fields::{self, OperatorSamples},
    liquid::TwoJets,
};
use sciml_formats::{
    create_oscillating_motion, create_points, create_wave_fields, list_samples, networks,
    open_sample,
};

use crate::{ANSWERS_PATH, read_answers};

#[test]
#[ignore = "adds files to the repository: make samples"]
fn missing_samples_are_written() -> Result<()> {
    let (scratch, mut answers) = (tempfile::tempdir()?, read_answers());
    let directory = scratch.path().join("new");
    fs::create_dir(&directory)?;
    write_simulations(scratch.path(), &directory)?;
    write_field_models(&directory)?;
    write_dynamics_models(&directory)?;
    for (name, path) in list_samples(&directory.to_string_lossy())? {
        let stored_path = Path::new(ANSWERS_PATH).with_file_name(&name);
        if !stored_path.exists() {
            fs::copy(&path, stored_path)?;
            answers.insert(name, open_sample(&path)?);
        }
    }
    Ok(fs::write(ANSWERS_PATH, serde_json::to_string(&answers)?.replace("],", "],\n") + "\n")?)
}

fn write_simulations(scratch: &Path, directory: &Path) -> Result<()> {
    let jets = TwoJets { runs: 1, duration: 0.1, ..TwoJets::default() };
    jets.generate(scratch, |_| ())?.write_lagrangebench(scratch)?;
    for name in ["manifest.json", "metadata.json", "train.h5", "run_000.npz"] {
        fs::copy(scratch.join(name), directory.join(name.replace("_000", "")))?;
    }
    let mut scene = sciml_data::liquid::DamBreak::new(4)?.scene;
    let position = scene.size.map(|side| 0.7 * side);
    let width = 2.0 * scene.spacing;
    let jet = sciml_data::liquid::Emitter { position, width, ..jets.build_scene(0).emitters[0] };
    scene.emitters.push(jet);
    scene.write_toml(directory.join("scene.toml"))?;
    let defaults = OperatorSamples::new(fields::FieldOperator::Laplacian, 1);
    let data = OperatorSamples { resolution: 8, samples: 2, ..defaults }.generate_dataset()?;
    Ok(sciml_data::write(directory.join("fields.npz"), &data)?)
}

fn write_field_models(directory: &Path) -> Result<()> {
    let (points, inputs) = (create_points(), create_wave_fields(30));
    let (cloud, squares) = (Cloud::new(points.view())?, inputs.pow2());
    let stencils = Gmls::order(2).stencils(&cloud, Operator::Laplacian)?;
    fs::write(directory.join("stencils.json"), serde_json::to_vec(&stencils)?)?;
    let outputs = &squares
        + &stencils
            .apply(inputs.view().permuted_axes([1, 0, 2]))?
            .into_dimensionality::<ndarray::Ix3>()?
            .permuted_axes([1, 0, 2])
            * 0.1;
    let learner = gmls_pde::Learner::new(gmls_pde::Map::Quadratic).with_order(2);
    let fit = learner.operator(&cloud, inputs.view(), outputs.view(), None)?;
    fs::write(directory.join("equation.json"), fit.model.to_json())?;

    let classes = Array1::from_shape_fn(30, |sample| sample as i64 % 3);
    for (name, map, outputs) in [
        (
            "mlp",
            gmls_nn::Architecture::Mlp,
            Outputs::Field { values: squares.view(), targets: None },
        ),
        ("deep", gmls_nn::Architecture::Deep, Outputs::Class(classes.view())),
    ] {
        let (order, epochs, device) = (Some(2), Some(10), DeviceChoice::Cpu);
        let learning = Learning { map, order, epochs, device, ..Learning::default() };
        let data = Dataset { points: points.view(), inputs: inputs.view(), outputs };
        let model = learning.fit(&data, &Vec::from_iter(0..30))?.model;
        fs::write(directory.join(format!("network-{name}.safetensors")), model.to_bytes()?)?;
    }
    networks::train_from_checkpoint(&directory.join("checkpoint.safetensors"), Some(3))
        .expect_err("the loss is NaN in epoch 3");
    Ok(())
}

fn write_dynamics_models(directory: &Path) -> Result<()> {
    let times = Vec::from_iter((0..20).map(|step| 0.2 * f64::from(step)));
    let circle = Array2::from_shape_fn((20, 2), |(t, axis)| (times[t] + axis as f64).cos());
    Dmd::default()
        .with_times(&times)
        .fit(circle.view())?
        .save(directory.join("modes.safetensors"))?;
    let budget = TrainingBudget::new(20, 4, 0.02);
    let node = Node { hidden: vec![3], budget: budget.clone(), ..Node::default() };
    let series = Series { times: &times, states: circle.view() };
    node.fit(&[series], &[])?.save(directory.join("neural-ode.safetensors"))?;

    let (mut predictor, mut cnn) = (NodePredictor::default(), Cnn::default());
    (predictor.node.hidden, predictor.node.budget) = (vec![3], budget.clone());
    (cnn.width, cnn.budget) = (3, budget.clone());
    let (mut particle, mut gnn) = (ParticleNode::default(), Local::<Gnn>::default());
    (particle.predictor.node.hidden, particle.predictor.node.budget) = (vec![3], budget.clone());
    gnn.network.connections = vec![Connection::Nearest(3)];
    (gnn.network.width, gnn.network.layers, gnn.budget) = (4, 1, budget.clone());
    let mut gmls = Local::<dd_baselines::Gmls>::default();
    gmls.network.layers.truncate(1);
    (gmls.network.width, gmls.budget) = (4, budget);
    let models: [Box<dyn Forecaster>; _] = [
        Box::new(Reduced::new(2, Linear::default())),
        Box::new(Reduced::new(2, predictor)),
        Box::new(Reduced::new(2, cnn)),
        Box::new(particle),
        Box::new(gnn),
        Box::new(gmls),
    ];
    for mut model in models {
        model.fit(&[create_oscillating_motion(0.0), create_oscillating_motion(1.0)], &[])?;
        model.save(&directory.join(format!("particles-{}.safetensors", model.name())))?;
    }
    Ok(())
}
