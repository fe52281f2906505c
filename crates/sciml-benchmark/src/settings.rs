//! A model's table in the config, applied over the model's defaults.

use sciml_base::Progress;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::{error::ConfigError, options::RunOptions};

#[derive(Clone)]
#[cfg_attr(not(feature = "torch"), allow(dead_code, reason = "only networks have a budget"))]
pub struct ModelSettings {
    /// The keys of the model's table.
    overrides: Map<String, Value>,
    /// Every setting that the model's constructor read, defaults included. Job keys hash it.
    pub resolved: Map<String, Value>,
    /// The training time of a network whose table gives neither `steps` nor `seconds`.
    default_seconds: Option<f64>,
    seed: u64,
    train_on_gpu: bool,
    progress: Progress,
}

fn create_value_error(key: &str, value: &Value, cause: serde_json::Error) -> ConfigError {
    ConfigError::InvalidValue {
        key: key.into(),
        value: value.to_string(),
        reason: cause.to_string(),
    }
}

impl ModelSettings {
    pub fn new(
        overrides: Map<String, Value>,
        default_seconds: Option<f64>,
        seed: u64,
        options: &RunOptions,
    ) -> Self {
        let (train_on_gpu, progress) = (options.train_on_gpu, options.progress.clone());
        Self { overrides, resolved: Map::new(), default_seconds, seed, train_on_gpu, progress }
    }

    /// Sets `key`, in place of any value in the model's table.
    pub fn with_override(mut self, key: &str, value: Value) -> Self {
        self.overrides.insert(key.into(), value);
        self
    }

    /// Applies the training time of the studies, if there is one. It overrides any other.
    pub fn with_study_seconds(mut self, seconds: Option<f64>) -> Self {
        if seconds.is_some() {
            self.overrides.remove("seconds");
            self.default_seconds = seconds;
            // A short training has no time to select among connection rules.
            if let Some(first) = self.resolved.get("connections").and_then(|rules| rules.get(0)) {
                self.overrides.insert("connections".into(), vec![first.clone()].into());
            }
        }
        self
    }

    /// Sets `field` from `key` if the table has it, and records the resulting value.
    pub fn resolve_field<T: Serialize + DeserializeOwned>(
        &mut self,
        key: &str,
        field: &mut T,
    ) -> Result<(), ConfigError> {
        if let Some(value) = self.overrides.get(key) {
            *field =
                T::deserialize(value).map_err(|cause| create_value_error(key, value, cause))?;
        }
        self.resolved.insert(key.into(), json!(field));
        Ok(())
    }

    /// Resolves each serialised field of a struct from the key of its name.
    #[cfg(feature = "torch")]
    pub fn resolve_fields<T: Serialize + DeserializeOwned>(
        &mut self,
        target: &mut T,
    ) -> Result<(), ConfigError> {
        let mut fields = json!(target).as_object().cloned().unwrap_or_default();
        for key in Vec::from_iter(fields.keys().cloned()) {
            self.resolve_field(&key, &mut fields[&key])?;
            *target = T::deserialize(&fields)
                .map_err(|cause| create_value_error(&key, &fields[&key], cause))?;
        }
        Ok(())
    }

    /// Resolves the budget of each of a model's `network_count` networks, which divide its time.
    #[cfg(feature = "torch")]
    pub fn resolve_budget(
        &mut self,
        budget: &mut dd_baselines::TrainingBudget,
        network_count: f64,
    ) -> Result<(), ConfigError> {
        budget.seconds = self.default_seconds.filter(|_| !self.overrides.contains_key("steps"));
        budget.seed = self.seed;
        self.resolve_fields(budget)?;
        budget.seconds = budget.seconds.map(|seconds| seconds / network_count);
        budget.progress = self.progress.clone();
        Ok(())
    }

    #[cfg(feature = "torch")]
    pub fn get_device(&self) -> Option<dd_baselines::Device> {
        self.train_on_gpu.then_some(dd_baselines::Device::Cuda(0))
    }

    /// Fails if the table has a key that the model's constructor did not read.
    pub fn reject_unknown_keys(&self) -> Result<(), ConfigError> {
        let Some(key) = self.overrides.keys().find(|key| !self.resolved.contains_key(*key)) else {
            return Ok(());
        };
        let common_keys = ["kind", "predictions"].map(String::from);
        let available = common_keys.into_iter().chain(self.resolved.keys().cloned()).collect();
        Err(ConfigError::UnknownKey { key: key.clone(), available })
    }
}
