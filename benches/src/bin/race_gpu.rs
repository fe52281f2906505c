//! Our side of `benches/peers/race_gpu.py`: `race_gpu JOB DIRECTORY PARAMETER --device cuda`.
//!
//! It reads `DIRECTORY/in.npz`, writes its result to `DIRECTORY/out.npz`, and prints seconds as JSON.

#[path = "../device.rs"]
mod device;

use std::{path::Path, sync::Arc, time::Instant};

use anyhow::{Context, Result, bail};
use dd_baselines::{
    Boundary, Forecaster, Gnn, Local, LocalNetwork, Motion, TensorGpu, TrainingBudget,
};
use gmls_core::{Cloud, Gmls, Operator};
use gmls_nn::{
    Encoding, Layer, Points,
    gmls_gpu::{DeviceCloud, DeviceFit, Gpu, HostPoints},
    sciml_train::to_tensor,
    tch::{Device, Kind, Tensor, nn::VarStore},
};
use ndarray::{Array1, ArrayD, Ix2, arr0};
use sciml_data::Dataset;
use serde_json::{Value, json};

const USAGE: &str =
    "usage: race_gpu laplacian|mmd|gmls|gnn|moving DIRECTORY PARAMETER --device cuda";

/// The last result, and the median seconds of `count` calls after one that compiles the kernels.
fn time_median_call<T>(count: usize, mut work: impl FnMut() -> Result<T>) -> Result<(T, f64)> {
    let (mut result, mut seconds) = (work()?, Vec::new());
    for _ in 0..count {
        let start = Instant::now();
        result = work()?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    Ok((result, seconds[count / 2]))
}

fn compute_difference(actual: &ArrayD<f64>, expected: &ArrayD<f64>) -> f64 {
    ((actual - expected).pow2().sum() / expected.pow2().sum()).sqrt()
}

/// Search and Laplacian: on the device, from host to host, and on the CPU.
fn time_laplacian(data: &Dataset, order: usize) -> Result<(ArrayD<f64>, Value)> {
    let (points, field) =
        (data.array("points")?.view().into_dimensionality::<Ix2>()?, data.array("field")?);
    let (gpu, gmls, operators) = (Gpu::open(0)?, Gmls::order(order), [Operator::Laplacian]);
    let host_points = HostPoints::new(points);
    let coordinates =
        gpu.upload_slice(points.as_slice().context("the points are not contiguous")?)?;
    let samples = gpu.upload_slice(field.as_slice().context("the field is not contiguous")?)?;
    let (estimates, on_device) = time_median_call(9, || {
        let cloud = DeviceCloud::new(coordinates.to_converted()?, &host_points.periods)?;
        let estimates =
            DeviceFit::new(&gmls, &cloud, None)?.evaluate_operators(&samples, &[], &operators)?;
        Ok(gpu.wait_until_idle().map(|()| estimates)?)
    })?;
    let (from_host, with_transfers) = time_median_call(3, || {
        Ok(gpu.evaluate_operators(&gmls, &host_points, field.view(), &operators)?)
    })?;
    let (expected, on_cpu) = time_median_call(1, || {
        Ok(gmls.evaluate(&Cloud::new(points)?, field.view(), Operator::Laplacian)?)
    })?;
    let values = Array1::from(estimates.values.download_all()?).into_dyn();
    let report = json!({
        "seconds": on_device, "with_transfers": with_transfers, "cpu": on_cpu,
        "fallback_count": from_host.fallback_count, "cpu_difference": compute_difference(&values, &expected),
    });
    Ok((values, report))
}

/// From host arrays, so the transfers are included.
fn time_mmd(data: &Dataset, bandwidth: f64) -> Result<(ArrayD<f64>, Value)> {
    let get_points = |name| anyhow::Ok(data.array(name)?.view().into_dimensionality::<Ix2>()?);
    let (a, b, kernel) =
        (get_points("points")?, get_points("other")?, metrics::Kernel::Gaussian(bandwidth));
    let on_gpu = metrics::Cloud::new(a).with_backend(Arc::new(Gpu::open(0)?));
    let (actual, seconds) =
        time_median_call(9, || Ok(metrics::mmd(&on_gpu, b, kernel)?.biased_squared))?;
    let (expected, on_cpu) =
        time_median_call(1, || Ok(metrics::mmd(a, b, kernel)?.biased_squared))?;
    let report = json!({ "seconds": seconds, "cpu": on_cpu, "cpu_difference": (actual / expected - 1.0).abs() });
    Ok((arr0(actual).into_dyn(), report))
}

/// The time per step of a rollout, from host arrays to host arrays.
fn time_rollout<N: LocalNetwork>(
    network: N,
    data: &Dataset,
    steps: usize,
    device: Device,
) -> Result<Value> {
    const TRAINING_STEPS: usize = 20;
    let runs =
        [Motion::new(data.array("points")?.view().into_dimensionality()?, &[Boundary::Open; 2])?];
    let (mut model, last_frame) = (Local::new(network), runs[0].get_frame_count() - 1);
    model.budget = TrainingBudget::new(TRAINING_STEPS, 1, 1e-3);
    model.set_gpu(Some(TensorGpu::open(device)?))?;
    model.fit(&runs, &[])?;
    let (_, seconds) = time_median_call(5, || Ok(model.roll_out(&runs[0], last_frame, steps)?))?;
    let rest = dd_baselines::Trivial::ConstantVelocity.predict_next_frame(&runs[0], last_frame)?;
    let actual = model.predict_next_frame(&runs[0], last_frame)? - &rest;
    model.set_gpu(None)?;
    let (expected, on_cpu) =
        time_median_call(1, || Ok(model.predict_next_frame(&runs[0], last_frame)? - &rest))?;
    let difference = compute_difference(&actual.into_dyn(), &expected.into_dyn());
    Ok(json!({ "seconds": seconds / steps as f64, "cpu": on_cpu, "cpu_difference": difference }))
}

/// A step of an 8→16 layer on points that have moved: search, stencils, and all gradients.
fn time_moving_layer(data: &Dataset, batch_size: usize, gpu: Device) -> Result<Value> {
    let points = to_tensor(data.array("points")?.view())?.f_to_kind(Kind::Float)?;
    let field =
        Tensor::f_randn([batch_size as i64, points.size2()?.0, 8], (Kind::Float, Device::Cpu))?;
    let time_on = |device: Device| {
        let (points, field) =
            (points.to(device).detach().set_requires_grad(true), field.to(device));
        let (store, build_encoder) =
            (VarStore::new(device), || Encoding::order(2).on(&Points::new(&points)?));
        let layer = Layer::linear(store.root(), &build_encoder()?, 8, 16)?;
        gmls_nn::sciml_train::draw_weights(&store, 0)?;
        let (gradient, seconds) = time_median_call(9, || {
            let loss = layer.forward(&build_encoder()?, &field)?.f_square()?.f_mean(None)?;
            let leaves = [&points, &layer.get_weights()[0].weight];
            let gradient = Tensor::f_run_backward(&[loss], &leaves, false, false)?.swap_remove(0);
            device::synchronise_device(device);
            Ok(gradient)
        })?;
        anyhow::Ok((gmls_nn::sciml_train::to_array(&gradient)?, seconds))
    };
    let ((actual, seconds), (expected, on_cpu)) = (time_on(gpu)?, time_on(Device::Cpu)?);
    Ok(
        json!({ "seconds": seconds, "cpu": on_cpu, "cpu_difference": compute_difference(&actual, &expected) }),
    )
}

fn main() -> Result<()> {
    let (arguments, device) = device::parse_arguments()?;
    let ([job, directory, parameter], Some(device)) = (&arguments[..], device) else {
        bail!(USAGE)
    };
    let data = sciml_data::read(Path::new(directory).join("in.npz"))?;
    let no_result = || arr0(0.0).into_dyn();
    let (result, report) = match job.as_str() {
        "laplacian" => time_laplacian(&data, parameter.parse()?)?,
        "mmd" => time_mmd(&data, parameter.parse()?)?,
        "gmls" => (
            no_result(),
            time_rollout(dd_baselines::Gmls::default(), &data, parameter.parse()?, device)?,
        ),
        "gnn" => (no_result(), time_rollout(Gnn::default(), &data, parameter.parse()?, device)?),
        "moving" => (no_result(), time_moving_layer(&data, parameter.parse()?, device)?),
        _ => bail!(USAGE),
    };
    let mut results = Dataset::new();
    results.insert("result", result);
    sciml_data::write(Path::new(directory).join("out.npz"), &results)?;
    println!("{report}");
    Ok(())
}
