//! Throughput of layers, in (point, sample) pairs per second, and the memory use of training.

mod throughput;

use std::fs;

use anyhow::Result;
use gmls_nn::{
    Activation, Architecture, Backend, Dataset, Encoding, Layer, Learning, Outputs, Points, Pool,
    gmls_core::{Cloud, Gmls, Operator},
    sciml_train::{Training, to_array},
    tch::{Device, Kind, Tensor, manual_seed, nn::VarStore},
};
use ndarray::{Array3, Ix2};
use sciml_data::fields::{RandomFields, uniform_cloud};
use throughput::Benches;

const FLOAT: (Kind, Device) = (Kind::Float, Device::Cpu);

/// The point count, batch size, and input and output channel counts.
const CASES: [[i64; 4]; 4] =
    [[400, 100, 1, 1], [2500, 32, 8, 16], [100_000, 4, 8, 16], [10_000, 1, 32, 32]];

/// A random field in the memory order of a layer's output.
fn create_field(batch_size: i64, points: i64, channels: i64) -> Tensor {
    Tensor::randn([points, batch_size, channels], FLOAT).transpose(0, 1)
}

fn add_layer_passes(benches: &mut Benches) -> Result<()> {
    for [point_count, batch_size, inputs, outputs] in CASES {
        let encoder =
            Encoding::order(2).on(&Points::new(&Tensor::rand([point_count, 2], FLOAT))?)?;
        let (store, widths) =
            (VarStore::new(Device::Cpu), [inputs, 16, outputs].map(|n| n as usize));
        let u = create_field(batch_size, point_count, inputs).set_requires_grad(true);
        for (kind, layer) in [
            ("linear", Layer::linear(store.root() / "linear", &encoder, widths[0], widths[2])?),
            ("mlp", Layer::mlp(store.root() / "mlp", &encoder, &widths, Activation::Relu)?),
        ] {
            let name = format!(
                "{kind}, forward and backward/{point_count} x {batch_size}, {inputs} to {outputs}"
            );
            benches.add(&name, (point_count * batch_size) as usize, || {
                let loss = layer.forward(&encoder, &u)?.transpose(0, 1).sum(None);
                let leaves = [&u, &layer.get_weights()[0].weight];
                anyhow::Ok(Tensor::f_run_backward(&[loss], &leaves, false, false)?)
            });
        }
    }
    Ok(())
}

/// The encoder and its adjoint in each stencil layout: the reason why gmls-nn converts the stencils
/// of gmls-core to block CSR on the CPU, and to libtorch's CSR only for a GPU.
fn add_stencil_layouts(benches: &mut Benches) -> Result<()> {
    for [point_count, batch_size, channel_count, _] in CASES {
        let size = format!("{point_count} x {batch_size} x {channel_count}");
        let pair_count = (point_count * batch_size) as usize;
        let positions = Tensor::rand([point_count, 2], FLOAT);
        let u = create_field(batch_size, point_count, channel_count).set_requires_grad(true);

        let cloud = Cloud::new(to_array::<f32, Ix2>(&positions)?.view())?;
        let stencils = Gmls::order(2).stencils(&cloud, Operator::Coefficients)?;
        let values: Array3<f32> = to_array(&u.transpose(0, 1))?;
        benches.add(&format!("stencil layout/{size}, gmls-core"), pair_count, || {
            stencils.apply_transposed(stencils.apply(values.view())?.view())
        });
        for (layout, backend) in [("block CSR", Backend::Auto), ("libtorch CSR", Backend::Libtorch)]
        {
            let encoder = Encoding::order(2).with_backend(backend).on(&Points::new(&positions)?)?;
            benches.add(&format!("stencil layout/{size}, {layout}"), pair_count, || {
                let loss = encoder.encode_field(&u)?.sum(None);
                anyhow::Ok(Tensor::f_run_backward(&[loss], &[&u], false, false)?)
            });
        }
    }
    Ok(())
}

fn add_geometry(benches: &mut Benches) -> Result<()> {
    const POINT_COUNT: usize = 100_000;
    let points = Points::new(&Tensor::rand([POINT_COUNT as i64, 2], FLOAT))?;
    let (subsample, u) = (points.random(25_000, 0)?, create_field(1, POINT_COUNT as i64, 16));
    let pool = Pool::nearest(&points, &subsample, 8)?;
    benches.add("encoder/on the points", POINT_COUNT, || Encoding::order(2).on(&points));
    benches.add("encoder/strided", POINT_COUNT, || Encoding::order(2).between(&points, &subsample));
    benches.add("pool/farthest quarter", POINT_COUNT, || points.farthest(25_000));
    benches.add("pool/build", POINT_COUNT, || Pool::nearest(&points, &subsample, 8));
    benches.add("pool/max", POINT_COUNT, || pool.max(&u));
    benches.add("pool/mean", POINT_COUNT, || pool.mean(&u));
    Ok(())
}

fn add_models(benches: &mut Benches) -> Result<()> {
    let (points, fields) = (uniform_cloud(200, &[1.0], 0)?, RandomFields::new(64, &[1.0], 0.3, 0)?);
    let [inputs, values] = [fields.values(points.view())?, fields.burgers(points.view(), 0.05)?]
        .map(|table| table.insert_axis(ndarray::Axis(2)));
    let outputs = Outputs::Field { values: values.view(), targets: None };
    let data = Dataset { points: points.view(), inputs: inputs.view(), outputs };
    let samples = Vec::from_iter(0..64);
    for map in [Architecture::Mlp, Architecture::Deep] {
        let learning = Learning { map, epochs: Some(1), ..Learning::default() };
        benches
            .add(&format!("fit one epoch/{map:?}"), inputs.len(), || learning.fit(&data, &samples));
        let model = learning.fit(&data, &samples)?.model;
        benches.add(&format!("predict/{map:?}"), inputs.len(), || {
            model.predict(points.view(), inputs.view(), None)
        });
    }
    Ok(())
}

/// A memory statistic of this process in MB, on Linux.
fn read_memory_megabytes(key: &str) -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(key))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024e-6)
}

/// Trains two layers on 100,000 points. It runs first, since a process's peak memory never falls.
fn report_training_memory() -> Result<()> {
    let before = read_memory_megabytes("VmRSS:");
    let encoder = Encoding::order(2).on(&Points::new(&Tensor::rand([100_000, 2], FLOAT))?)?;
    let store = VarStore::new(Device::Cpu);
    let first = Layer::linear(store.root() / "first", &encoder, 8, 16)?;
    let second = Layer::linear(store.root() / "second", &encoder, 16, 16)?;
    let (u, expected) = (create_field(4, 100_000, 8), create_field(4, 100_000, 16));
    let loss = |_: gmls_nn::sciml_train::Batch| -> gmls_nn::Result<Tensor> {
        let hidden = Activation::Relu.apply_elementwise(&first.forward(&encoder, &u)?)?;
        Ok((second.forward(&encoder, &hidden)? - &expected).square().mean(None))
    };
    Training { epochs: 5, ..Training::default() }.fit(&store, 1, loss, || Ok(None))?;
    if let Some((before, peak)) = before.zip(read_memory_megabytes("VmHWM:")) {
        println!(
            "training on 100,000 points: {:.0} MB beyond libtorch's {before:.0} MB",
            peak - before
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    manual_seed(0);
    report_training_memory()?;
    Benches::run(|benches| {
        [add_layer_passes, add_stencil_layouts, add_geometry, add_models]
            .iter()
            .try_for_each(|add| add(benches))
    })
}
