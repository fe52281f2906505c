//! The state of a training run, and its checkpoint file.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use sciml_base::atomic_write::{check_destination, write_atomically};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tch::{Tensor, nn::VarStore};

use crate::{Error, Format, History, Result, Tensors, Training, adam::Adam, collect_variables};

const FORMAT: Format = Format { name: "training checkpoint", version: 1 };

#[derive(Serialize, Deserialize)]
struct Description {
    #[serde(rename = "run")]
    options: Value,
    history: History,
}

/// Everything that later epochs depend on. The sample order is derived from the seed and the epoch.
pub(crate) struct TrainingState {
    pub adam: Adam,
    pub history: History,
    weights: Tensors,
    /// The weights of the epoch with the lowest validation score.
    best_weights: Tensors,
    /// The options that affect the result.
    options: Value,
}

impl TrainingState {
    pub fn new(training: &Training, store: &VarStore, sample_count: usize) -> Result<Self> {
        let mut options =
            serde_json::to_value(training).map_err(|error| FORMAT.create_damaged_error(error))?;
        options["samples"] = sample_count.into();
        let weights = collect_variables(store);
        let create_zeros =
            |(name, weight): (&String, &Tensor)| Ok((name.clone(), weight.f_zeros_like()?));
        let best_weights = weights.iter().map(create_zeros).collect::<Result<_>>()?;
        let (adam, history) = (Adam::new(store)?, History::default());
        Ok(Self { adam, history, weights, best_weights, options })
    }

    pub fn store_best_weights(&self) -> Result<()> {
        FORMAT.restore_tensors(&self.weights, "", &self.best_weights)
    }

    pub fn restore_best_weights(&self) -> Result<()> {
        FORMAT.restore_tensors(&self.best_weights, "", &self.weights)
    }

    /// Each group of tensors with the prefix of its names in the file.
    fn list_groups<'a>(&'a self, moments: &'a Tensors) -> [(&'static str, &'a Tensors); 3] {
        [("weights.", &self.weights), ("best.", &self.best_weights), ("adam.", moments)]
    }

    pub fn save_checkpoint(&self, path: &Path) -> Result<()> {
        let mut tensors = Tensors::new();
        for (prefix, group) in self.list_groups(&self.adam.get_moments()) {
            for (name, tensor) in group {
                tensors.insert(format!("{prefix}{name}"), tensor.shallow_clone());
            }
        }
        let description =
            Description { options: self.options.clone(), history: self.history.clone() };
        let bytes = FORMAT.serialize_tensors(&description, &tensors)?;
        write_atomically(path, |file| file.write_all(&bytes))
            .map_err(|cause| Error::from_io("write", path, cause))
    }

    /// Restores the state from `path`, if that file exists.
    pub fn load_checkpoint(&mut self, path: &Path) -> Result<()> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            result => result.map_err(|cause| Error::from_io("read", path, cause))?,
        };
        let add_path = |cause| Error::Resume { path: path.into(), cause: Box::new(cause) };
        let (stored, tensors): (Description, _) =
            FORMAT.deserialize_tensors(&bytes).map_err(add_path)?;
        let mut options = self.options.as_object().into_iter().flatten();
        if let Some((key, expected)) = options.find(|&(key, value)| stored.options[key] != *value) {
            return Err(Error::CheckpointMismatch {
                path: path.into(),
                name: match key.as_str() {
                    "fingerprint" => "fingerprint of data and model".into(),
                    "patience" => "number of early stopping epochs".into(),
                    _ => key.replace('_', " "),
                },
                found: stored.options[key].to_string(),
                expected: expected.to_string(),
            });
        }
        for (prefix, group) in self.list_groups(&self.adam.get_moments()) {
            FORMAT.restore_tensors(&tensors, prefix, group).map_err(add_path)?;
        }
        self.history =
            History { resumed_after: stored.history.get_epoch_count(), ..stored.history };
        Ok(())
    }
}

/// Fails before the first epoch if no checkpoint can be written to `path`.
pub(crate) fn check_writable(path: &Path) -> Result<()> {
    check_destination(path).map_err(|cause| Error::from_io("write", path, cause))
}
