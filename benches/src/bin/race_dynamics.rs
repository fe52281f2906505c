//! Our side of `benches/peers/race_networks.py`.
//!
//! It reads `DIRECTORY/in.npz`, writes its initial weights, loss and gradient to `DIRECTORY/out.npz`
//! for the peer to check, and prints its best seconds as JSON.

#[path = "../device.rs"]
mod device;

use std::{path::Path, time::Instant};

use anyhow::{Result, bail};
use dd_baselines::{
    ActivationCache, Connection, Device, Graph, GraphNetwork, NeuralField, TrainingBudget,
    ode::{GradientMethod, Scheme, Solver},
};
use gmls_nn::{
    sciml_train::{Training, run_single_threaded, to_array},
    tch::{self, Reduction, Tensor, nn::VarStore},
};
use ndarray::{Array1, ArrayD, Ix2, arr0};
use sciml_data::Dataset;
use serde_json::{Value, json};

const USAGE: &str = "usage: race_dynamics node DIRECTORY rk4|dopri5 STEPS [WIDTH] | gnn DIRECTORY WIDTH LAYERS STEPS; the arguments may end with --device NAME";

const LEARNING_RATE: f64 = 1e-5;

type Loss<'a> = &'a mut dyn FnMut(&[f32]) -> dd_baselines::Result<(f64, Vec<f32>)>;

fn convert_to_f32(values: &ArrayD<f64>) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}

fn convert_to_f64(values: &[f32]) -> Array1<f64> {
    values.iter().map(|&value| f64::from(value)).collect()
}

/// The shortest time between two successive calls of `record_timestamp` by `work`.
fn measure_min_interval(work: impl FnOnce(&mut dyn FnMut()) -> Result<()>) -> Result<f64> {
    let mut timestamps = Vec::new();
    work(&mut || timestamps.push(Instant::now()))?;
    Ok(timestamps.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64()).fold(f64::MAX, f64::min))
}

/// The shortest time of `count` calls.
fn time_best_call(count: usize, work: &dyn Fn() -> dd_baselines::Result<()>) -> Result<f64> {
    measure_min_interval(|record_timestamp| {
        Ok((0..=count).try_for_each(|_| work().map(|()| record_timestamp()))?)
    })
}

fn write_results(
    directory: &Path,
    mut results: Dataset,
    start: &[f32],
    (value, gradient): (f64, Vec<f32>),
) -> Result<()> {
    results.insert("weights", convert_to_f64(start));
    results.insert("gradient", convert_to_f64(&gradient));
    results.insert("loss", arr0(value));
    Ok(sciml_data::write(directory.join("out.npz"), &results)?)
}

/// The best time of a whole training step, Adam's included.
fn time_training_step(
    directory: &Path,
    results: Dataset,
    start: &[f32],
    steps: usize,
    loss: Loss,
) -> Result<f64> {
    write_results(directory, results, start, loss(start)?)?;
    measure_min_interval(|record_timestamp| {
        let mut timed_loss = |weights: &[f32], _: &mut _| {
            record_timestamp();
            loss(weights)
        };
        Ok(TrainingBudget::new(steps + 1, 1, LEARNING_RATE)
            .minimise_loss(start, &mut timed_loss, &mut |_| Ok(None))
            .map(drop)?)
    })
}

fn time_node(
    directory: &Path,
    scheme: &str,
    steps: usize,
    width: usize,
    device: Option<Device>,
) -> Result<Value> {
    let data = sciml_data::read(directory.join("in.npz"))?;
    let (truth, times) =
        (data.array("truth")?, Vec::from_iter(data.array("times")?.iter().copied()));
    let mut field = NeuralField::new(truth.shape()[2], &[width; 2], 0)?;
    field.device = device;
    let truth = truth.to_shape((times.len(), truth.len() / times.len()))?;
    let solver = match scheme {
        "rk4" => Solver { scheme: Scheme::Rk4, ..Solver::default() },
        _ => Solver::with_tolerances(1e-5, 1e-7),
    };
    let start = field.get_weights().to_vec();
    let seconds = time_training_step(directory, Dataset::new(), &start, steps, &mut |weights| {
        field.set_weights(weights)?;
        let solved =
            solver.record(&mut field, &truth.row(0).to_vec(), &times, GradientMethod::default())?;
        let (error, count) = (&solved.states - &truth, truth.len() as f64);
        let gradient =
            solved.compute_gradients(&mut field, (&error * (2.0 / count)).view())?.parameters;
        Ok((error.pow2().sum() / count, gradient.iter().map(|&value| value as f32).collect()))
    })?;
    Ok(json!({ "train": seconds }))
}

fn time_gnn(
    directory: &Path,
    width: usize,
    layers: usize,
    steps: usize,
    device: Option<Device>,
) -> Result<Value> {
    let data = sciml_data::read(directory.join("in.npz"))?;
    let points = data.array("points")?.view().into_dimensionality::<Ix2>()?;
    let (features, truth) =
        (convert_to_f32(data.array("features")?), convert_to_f32(data.array("truth")?));
    let connect = || Graph::new(points, &[0.0; 2], Connection::Nearest(12));
    let (graph, network) =
        (connect()?, GraphNetwork::new(features.len() / points.nrows(), 2, width, layers)?);
    let (start, mut results) = (network.initialise_weights(0), Dataset::new());
    let ends = (0..graph.get_node_count()).flat_map(|to| {
        graph.get_senders(to).iter().flat_map(move |&from| [f64::from(from), to as f64])
    });
    results.insert("ends", Array1::from_iter(ends));
    results.insert("edges", convert_to_f64(graph.get_edge_features()));
    let graph_seconds = time_best_call(20, &|| connect().map(drop))?;
    if let Some(device) = device {
        let [first, features, truth] =
            [&start, &features, &truth].map(|values| Tensor::from_slice(values).to(device));
        let (store, graph) = (VarStore::new(device), graph.to_device(device)?);
        let weights = store.root().var_copy("weights", &first);
        let forward = || network.on_device(&weights, &graph, &features);
        let loss = || anyhow::Ok(forward()?.f_mse_loss(&truth.view([-1, 2]), Reduction::Mean)?);
        let value = loss()?;
        value.f_backward()?;
        let gradient = to_array::<f32, ndarray::Ix1>(&weights.grad())?.to_vec();
        write_results(directory, results, &start, (value.f_double_value(&[])?, gradient))?;
        let inference = time_best_call(steps, &|| {
            tch::no_grad(forward).map(|_| device::synchronise_device(device))
        })?;
        let training = measure_min_interval(|record_timestamp| {
            let run = Training {
                epochs: 1,
                batch_size: 1,
                learning_rate: LEARNING_RATE,
                ..Training::default()
            };
            let timed_loss = |_: gmls_nn::sciml_train::Batch| {
                device::synchronise_device(device);
                record_timestamp();
                loss()
            };
            run_single_threaded(|| run.fit(&store, steps + 1, timed_loss, || Ok(None))).map(drop)
        })?;
        return Ok(json!({ "train": training, "infer": inference, "graph": graph_seconds }));
    }
    let inference =
        time_best_call(steps, &|| network.forward(&start, &graph, &features, None).map(drop))?;
    let training = time_training_step(directory, results, &start, steps, &mut |weights| {
        let (mut cache, count) = (ActivationCache::default(), truth.len() as f32);
        let predicted = network.forward(weights, &graph, &features, Some(&mut cache))?;
        let errors = Vec::from_iter(
            predicted.iter().zip(&truth).map(|(predicted, truth)| predicted - truth),
        );
        let output_gradient = Vec::from_iter(errors.iter().map(|error| 2.0 * error / count));
        let gradient = network.backward(weights, &graph, &features, &cache, &output_gradient)?;
        Ok((convert_to_f64(&errors).pow2().sum() / f64::from(count), gradient))
    })?;
    Ok(json!({ "train": training, "infer": inference, "graph": graph_seconds }))
}

fn main() -> Result<()> {
    let (arguments, device) = device::parse_arguments()?;
    let result = match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["node", directory, scheme, steps] => {
            time_node(directory.as_ref(), scheme, steps.parse()?, 64, device)
        }
        ["node", directory, scheme, steps, width] => {
            time_node(directory.as_ref(), scheme, steps.parse()?, width.parse()?, device)
        }
        ["gnn", directory, width, layers, steps] => {
            time_gnn(directory.as_ref(), width.parse()?, layers.parse()?, steps.parse()?, device)
        }
        _ => bail!(USAGE),
    }?;
    println!("{result}");
    Ok(())
}
