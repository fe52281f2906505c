//! Stacks two GMLS layers as one would convolutions, and trains them on Burgers' operator.

use anyhow::Result;
use gmls_nn::{
    Activation, Encoding, Layer, Points,
    sciml_train::{draw_weights, to_tensor},
    tch::{
        Device, Kind, Tensor,
        nn::{self, OptimizerConfig, VarStore},
    },
};
use sciml_data::fields::{RandomFields, jittered_grid};

const STEPS: usize = 600;
const BATCH: usize = 8;

fn main() -> Result<()> {
    let cloud = jittered_grid(&[100], &[1.0], 0.8, 0)?;
    let points = Points::from_array(cloud.view(), &[1.0])?;
    // Fields [sample, point, channel], and the operator's values for them.
    let generate_batch = |count, seed| -> Result<[Tensor; 2]> {
        let fields = RandomFields::new(count, &[1.0], 0.3, seed)?;
        let arrays = [fields.values(cloud.view())?, fields.burgers(cloud.view(), 0.02)? / 10.0];
        let [u, f] = arrays.map(|array| to_tensor(array.view()));
        Ok([u?, f?].map(|tensor| tensor.to_kind(Kind::Float).unsqueeze(2)))
    };

    let derivatives = Encoding::order(4).derivatives(2, 0.1).on(&points)?;
    let coefficients = Encoding::order(1).on(&points)?;
    let store = VarStore::new(Device::Cpu);
    let first = Layer::mlp(store.root() / 0, &derivatives, &[1, 32, 8], Activation::Silu)?;
    let second = Layer::linear(store.root() / 1, &coefficients, 8, 1)?;
    let network =
        |u: &Tensor| second.forward(&coefficients, &first.forward(&derivatives, u)?.silu());
    draw_weights(&store, 0)?;

    let mut adam = nn::Adam::default().build(&store, 0.0)?;
    let [test, truth] = generate_batch(200, 0)?;
    for step in 1..=STEPS {
        let [u, f] = generate_batch(BATCH, step as u64)?;
        adam.set_lr(0.03 * (1.0 - step as f64 / STEPS as f64));
        adam.backward_step(&(network(&u)? - f).square().mean(None));
        if step % 100 == 0 {
            let error = (network(&test)? - &truth).norm() / truth.norm();
            println!("step {step}  error on unseen fields {:.1}%", 100.0 * error.double_value(&[]));
        }
    }
    Ok(())
}
