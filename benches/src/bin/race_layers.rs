//! Our side of the layer comparison, which `benches/peers/race_layers.py` runs.
//!
//! `race_layers IN.npz OUT.npz [--device NAME]` reads `points`, `field` [N, B, C], `weight`, `bias`
//! and `incoming` [M, B, K]. It writes the encoder's matrix and the layer's results, and prints
//! `ready`. Then each line of standard input, a count, gets the median seconds of that many passes
//! forward and backward.

#[path = "../device.rs"]
mod device;

use std::{collections::HashMap, error::Error, io, time::Instant};

use gmls_nn::{
    Backend, Encoding, Layer, Points,
    gmls_core::{Cloud, Gmls, Operator},
    sciml_train::{record, to_array},
    tch::{Device, Tensor, nn::VarStore},
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ORDER: usize = 2;

fn main() -> Result<()> {
    let (arguments, libtorch_device) = device::parse_arguments()?;
    let [input, output] = &arguments[..] else {
        return Err("usage: race_layers IN.npz OUT.npz [--device NAME]".into());
    };
    let arrays: HashMap<_, _> = Tensor::read_npz(input)?.into_iter().collect();
    let get_array = |name: &str| arrays.get(name).ok_or(format!("{input} has no array {name}"));
    let backend =
        if libtorch_device == Some(Device::Cpu) { Backend::Libtorch } else { Backend::Auto };
    let device = libtorch_device.unwrap_or(Device::Cpu);
    let field = get_array("field")?.f_to_device(device)?.set_requires_grad(true);
    let output_gradient = get_array("incoming")?.f_to_device(device)?;

    let encoder =
        Encoding::order(ORDER).with_backend(backend).on(&Points::new(get_array("points")?)?)?;
    let store = VarStore::new(device);
    let (inputs, outputs) = (field.size3()?.2 as usize, output_gradient.size3()?.2 as usize);
    let layer = Layer::linear(store.root(), &encoder, inputs, outputs)?;
    let dense = &layer.get_weights()[0];
    dense.weight.detach().f_copy_(get_array("weight")?)?;
    dense.bias.detach().f_copy_(get_array("bias")?)?;

    // tch cannot start a backward pass from a given gradient, so a scalar node supplies it.
    let run_pass = || -> Result<Vec<Tensor>> {
        let y = layer.forward(&encoder, &field.transpose(0, 1))?.transpose(0, 1);
        let seed = std::sync::Mutex::new(Some(output_gradient.shallow_clone()));
        let supply_gradient = move |_: gmls_nn::sciml_train::BackwardContext| {
            seed.lock().map(|mut seed| vec![seed.take()]).map_err(|error| error.to_string())
        };
        let loss = record(&Tensor::from(0f32), &[&y], supply_gradient)?;
        let leaves = [&field, &dense.weight, &dense.bias];
        let gradients = Tensor::f_run_backward(&[loss], &leaves, false, false)?;
        device::synchronise_device(device);
        Ok([y.detach()].into_iter().chain(gradients).collect())
    };
    let names = ["output", "field", "weight", "bias", "rows", "columns", "values"];
    let results = run_pass()?.into_iter().map(|result| result.to(Device::Cpu));
    let results = results.chain(build_encoder_matrix(get_array("points")?)?);
    Tensor::write_npz(&names.into_iter().zip(results).collect::<Vec<_>>(), output)?;
    println!("ready");

    for line in io::stdin().lines() {
        let time_pass = |_| {
            let start = Instant::now();
            run_pass().map(|_| start.elapsed().as_secs_f64())
        };
        let mut seconds = (0..line?.trim().parse()?).map(time_pass).collect::<Result<Vec<_>>>()?;
        seconds.sort_by(f64::total_cmp);
        println!("{}", seconds.get(seconds.len() / 2).ok_or("the count must be at least 1")?);
    }
    Ok(())
}

/// The target and source of each entry of the encoder, and its weights [entry, Q].
fn build_encoder_matrix(points: &Tensor) -> Result<[Tensor; 3]> {
    let cloud = Cloud::new::<f32>(to_array(points)?.view())?;
    let stencils = Gmls::order(ORDER).stencils(&cloud, Operator::Coefficients)?;
    let (mut rows, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for target in 0..cloud.len() {
        let (neighbours, weights) =
            stencils.get_stencil(target).ok_or("a target has no stencil")?;
        columns.extend(neighbours.iter().map(|&source| i64::from(source)));
        rows.resize(columns.len(), target as i64);
        values.extend(weights.t().iter().map(|&weight| weight as f32));
    }
    let values = Tensor::from_slice(&values).view([-1, stencils.get_output_count() as i64]);
    Ok([Tensor::from_slice(&rows), Tensor::from_slice(&columns), values])
}
