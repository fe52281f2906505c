//! The formats that need libtorch.

use std::{fs, path::Path, time::Duration};

use anyhow::Result;
use dd_baselines::NodeModel;
use gmls_nn::{
    DeviceChoice, Model, Prediction,
    sciml_train::{self, Activation, Batch, History, Mlp, Training, draw_weights},
    tch::{Device, Kind, Tensor, nn::VarStore},
};
use ndarray::array;

use crate::inputs::{create_points, create_wave_fields};

pub(crate) fn open_sample(name: &str, path: &Path) -> Result<Vec<f64>> {
    Ok(match name {
        "checkpoint.safetensors" => {
            let copy = tempfile::NamedTempFile::new()?;
            fs::copy(path, &copy)?;
            let history = train_from_checkpoint(copy.path(), None)?;
            [vec![history.resumed_after as f64], history.loss].concat()
        }
        "neural-ode.safetensors" => {
            let model = NodeModel::load(path)?;
            model.forecast(array![[1.0, 0.0]].view(), &[0.0, 0.5])?.into_iter().collect()
        }
        _ => {
            let model = Model::from_bytes(&fs::read(path)?, DeviceChoice::Cpu)?;
            match model.predict(create_points().view(), create_wave_fields(1).view(), None)? {
                Prediction::Field(values) => values.into_iter().collect(),
                Prediction::Quantity(values) | Prediction::Class { probabilities: values, .. } => {
                    values.into_iter().collect()
                }
            }
        }
    })
}

/// Fits a parabola, resuming from `checkpoint`. The loss is NaN in `failing_epoch`.
pub fn train_from_checkpoint(
    checkpoint: &Path,
    failing_epoch: Option<usize>,
) -> Result<History, sciml_train::Error> {
    let store = VarStore::new(Device::Cpu);
    let mlp = Mlp::new(store.root(), &[1, 3, 1], Activation::Tanh)?;
    draw_weights(&store, 1)?;
    let x = Tensor::linspace(-1.0, 1.0, 8, (Kind::Float, Device::Cpu)).unsqueeze(1);
    let training = Training {
        epochs: 5,
        learning_rate: 0.1,
        checkpoint: Some(checkpoint.into()),
        checkpoint_interval: Duration::ZERO,
        resume: true,
        ..Training::default()
    };
    let loss = |batch: Batch| {
        let factor = if failing_epoch == Some(batch.epoch) { f64::NAN } else { 1.0 };
        Ok((mlp.forward(&x)? - x.square()).square().mean(None) * factor)
    };
    training.fit(&store, 1, loss, || Ok(None))
}
