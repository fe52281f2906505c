//! libtorch's operations and the GPU kernels against the Rust kernels, on the CPU and on a GPU.

use gmls_nn::{
    Backend, DeviceChoice, Encoding, Layer, Points, Pool,
    gmls_core::{Gmls, Space},
    sciml_train::draw_weights,
    tch::{Device, Kind, Tensor, nn::VarStore},
};

use crate::fixtures::{assert_close, generate_noise, generate_positions};

/// The output of a network with every kind of operation, and its gradients.
fn compute_output_and_gradients(
    backend: Backend,
    device: Device,
    kind: Kind,
    needs_position_gradient: bool,
) -> Vec<Tensor> {
    let cloud =
        generate_positions(&[12, 11], 1).to(device).set_requires_grad(needs_position_gradient);
    let field = generate_noise(&[3, 132, 4], 2).to_kind(kind).to(device).set_requires_grad(true);
    let fine = Points::periodic(&cloud, &[1.0, 0.0]).unwrap();
    let coarse = fine.farthest(40).unwrap();
    let encoder = Encoding::order(2).with_backend(backend).on(&fine).unwrap();
    let vectors = Encoding::new(Gmls::order(1).with_space(Space::Vector)).with_backend(backend);
    let strided = vectors.between(&fine, &coarse).unwrap();
    let pool = Pool::within(&fine, &coarse, 0.2).unwrap().with_backend(backend);
    let mut store = VarStore::new(device);
    store.set_kind(kind);
    let first = Layer::mlp(store.root() / 0, &encoder, &[7, 9, 6], Default::default()).unwrap();
    let second = Layer::linear(store.root() / 1, &strided, 6, 6).unwrap();
    draw_weights(&store, 3).unwrap();
    let hidden = first.forward(&encoder, &fine.with_position(&field).unwrap()).unwrap();
    let parts = [second.forward(&strided, &hidden), pool.max(&hidden), pool.mean(&hidden)];
    let output = Tensor::cat(&parts.map(Result::unwrap), 2);
    let loss = output.square().mean(None) - coarse.global_max(&output).unwrap().mean(None);
    let mut leaves = store.trainable_variables();
    leaves.extend([field].into_iter().chain(needs_position_gradient.then_some(cloud)));
    let gradients = Tensor::run_backward(&[loss], &leaves, false, false);
    gradients.iter().chain([&output]).map(|tensor| tensor.to(Device::Cpu)).collect()
}

fn assert_matches_rust_kernels(backend: Backend, device: Device) {
    for (kind, tolerance) in [(Kind::Double, 1e-10), (Kind::Float, 1e-4)] {
        for needs_position_gradient in [false, true] {
            let expected = compute_output_and_gradients(
                Backend::Auto,
                Device::Cpu,
                kind,
                needs_position_gradient,
            );
            let actual =
                compute_output_and_gradients(backend, device, kind, needs_position_gradient);
            actual.iter().zip(&expected).for_each(|(a, b)| assert_close(a, b, tolerance));
        }
    }
}

#[test]
fn layers_and_pools_on_libtorch_cpu_match_rust_kernels() {
    assert_matches_rust_kernels(Backend::Libtorch, Device::Cpu);
}

#[test]
fn layers_and_pools_on_the_emulator_match_rust_kernels() {
    assert_matches_rust_kernels(Backend::Emulator, Device::Cpu);
}

#[test]
#[ignore = "needs a CUDA device"]
fn layers_and_pools_on_cuda_match_rust_kernels() {
    for backend in [Backend::Auto, Backend::Libtorch] {
        assert_matches_rust_kernels(backend, DeviceChoice::Cuda.resolve_device().unwrap());
    }
}
