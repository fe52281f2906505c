//! Seeded tensors, and comparisons. libtorch's own generator is shared by all running tests.

use gmls_nn::{
    Encoder, Layer, Points,
    sciml_train::{draw_weights, to_tensor},
    tch::{Device, Kind, Tensor, nn::VarStore},
};
use sciml_data::fields::{jittered_grid, uniform_cloud};

/// Values from −1 to 1, in `f64`.
pub fn generate_noise(shape: &[i64], seed: u64) -> Tensor {
    let values = uniform_cloud(shape.iter().product::<i64>() as usize, &[2.0], seed).unwrap();
    to_tensor(values.view()).unwrap().view(shape) - 1.0
}

/// A shuffled, jittered grid in the unit box.
pub fn generate_positions(cells: &[usize], seed: u64) -> Tensor {
    to_tensor(jittered_grid(cells, &vec![1.0; cells.len()], 0.7, seed).unwrap().view()).unwrap()
}

pub fn create_points(cells: &[usize], seed: u64) -> Points {
    Points::new(&generate_positions(cells, seed)).unwrap()
}

/// A layer in `f64` with seeded weights; a linear one if there are two widths.
pub fn create_layer(encoder: &Encoder, widths: &[usize]) -> Layer {
    let mut store = VarStore::new(Device::Cpu);
    store.set_kind(Kind::Double);
    let layer = Layer::mlp(store.root(), encoder, widths, Default::default()).unwrap();
    draw_weights(&store, 1).unwrap();
    for dense in layer.get_weights() {
        dense.bias.detach().copy_(&generate_noise(&dense.bias.size(), 2));
    }
    layer
}

#[track_caller]
pub fn assert_close(actual: &Tensor, expected: &Tensor, tolerance: f64) {
    assert_eq!(actual.size(), expected.size());
    let difference = ((actual - expected).abs().max() / expected.abs().max()).double_value(&[]);
    assert!(difference < tolerance, "the relative difference is {difference:e}");
}

#[track_caller]
pub fn assert_rejected<T, E: ToString>(result: Result<T, E>, expected_text: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(expected_text), "{message}");
}
