//! The length and options of a network's training, on sciml-train's loop.

use std::time::Duration;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use sciml_train::{
    History, Progress, Training, record, run_single_threaded,
    tch::{Device, Tensor, nn::VarStore},
    to_array,
};
use serde::{Deserialize, Serialize};

use crate::{Result, error::require};

/// The number of evaluations of the tuning score in a run. Training ends with the best weights.
const VALIDATION_COUNT: usize = 10;

/// A run of Adam, with a warm-up and a cosine decay of the learning rate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrainingBudget {
    /// The number of steps.
    pub steps: usize,
    /// Trains for this many seconds instead of `steps`. The result then depends on the machine.
    #[serde(default)]
    pub seconds: Option<f64>,
    /// The number of samples per step.
    pub batch: usize,
    /// The peak learning rate.
    pub learning_rate: f64,
    /// Seeds the initial weights, the batches and the noise.
    pub seed: u64,
    /// Receives an update after each step, and can cancel the run.
    #[serde(skip)]
    pub progress: Progress,
}

/// A tensor's elements in row-major order.
pub(crate) fn copy_to_vec(tensor: &Tensor) -> Result<Vec<f32>> {
    Ok(to_array::<f32, ndarray::IxDyn>(tensor)?.into_raw_vec_and_offset().0)
}

/// Adds one vector of weights to the store.
pub(crate) fn add_weight_vector(store: &VarStore, weights: &[f32]) -> Result<Tensor> {
    Ok(store.root().f_var_copy("weights", &Tensor::f_from_slice(weights)?)?)
}

impl TrainingBudget {
    /// A budget with seed 0.
    pub fn new(steps: usize, batch: usize, learning_rate: f64) -> Self {
        Self { steps, seconds: None, batch, learning_rate, seed: 0, progress: Progress::default() }
    }

    /// This budget with its steps or time multiplied by `fraction`.
    pub(crate) fn scale_length(&self, fraction: f64) -> Self {
        let steps = (self.steps as f64 * fraction).ceil() as usize;
        Self { steps, seconds: self.seconds.map(|seconds| seconds * fraction), ..self.clone() }
    }

    /// Trains a store. `loss` draws its batch from the generator that it is given.
    pub(crate) fn train_store(
        &self,
        store: &VarStore,
        loss: &mut dyn FnMut(&mut ChaCha8Rng) -> Result<Tensor>,
        score: &mut dyn FnMut() -> Result<Option<f64>>,
    ) -> Result<History> {
        require(self.steps > 0, "the number of training steps", 0, "at least 1")?;
        require((1..=1 << 20).contains(&self.batch), "the batch", self.batch, "from 1 to 2^20")?;
        let seconds = self.seconds.unwrap_or(1.0);
        require(
            seconds > 0.0 && seconds < 1e9,
            "the training time",
            seconds,
            "positive, in seconds",
        )?;
        let Self { learning_rate, seed, .. } = *self;
        let epochs = VALIDATION_COUNT.min(self.steps);
        let training = Training {
            epochs,
            batch_size: 1,
            learning_rate,
            seed,
            progress: self.progress.clone(),
            duration: self.seconds.map(Duration::from_secs_f64),
            ..Training::default()
        };
        let loss = |batch: sciml_train::Batch| loss(&mut ChaCha8Rng::seed_from_u64(batch.seed));
        training.fit(store, self.steps.div_ceil(epochs), loss, score)
    }

    /// Trains one weight vector, which the closures receive as a tensor.
    pub(crate) fn train_weight_vector(
        &self,
        initial_weights: &[f32],
        loss: &mut dyn FnMut(&Tensor, &mut ChaCha8Rng) -> Result<Tensor>,
        score: &mut dyn FnMut(&Tensor) -> Result<Option<f64>>,
    ) -> Result<Vec<f32>> {
        let store = VarStore::new(Device::Cpu);
        let weights = add_weight_vector(&store, initial_weights)?;
        run_single_threaded(|| {
            self.train_store(&store, &mut |rng| loss(&weights, rng), &mut || score(&weights))
        })?;
        copy_to_vec(&weights)
    }

    /// The weights that minimise `loss`, which returns its value and its gradient. `score` returns
    /// the tuning score, or `None`.
    ///
    /// # Errors
    /// If an option is out of range, a closure fails, a loss is not finite, or the run is
    /// cancelled.
    #[allow(clippy::type_complexity, reason = "the closure's signature is the contract")]
    pub fn minimise_loss(
        &self,
        initial_weights: &[f32],
        loss: &mut dyn FnMut(&[f32], &mut ChaCha8Rng) -> Result<(f64, Vec<f32>)>,
        score: &mut dyn FnMut(&[f32]) -> Result<Option<f64>>,
    ) -> Result<Vec<f32>> {
        let mut record_loss = |weights: &Tensor, rng: &mut ChaCha8Rng| {
            let (value, gradient) = loss(&copy_to_vec(weights)?, rng)?;
            Ok(record(&Tensor::from(value as f32), &[weights], move |context| {
                Tensor::f_from_slice(&gradient)?
                    .f_mul(context.output_gradient)
                    .map(|scaled| vec![Some(scaled)])
            })?)
        };
        self.train_weight_vector(initial_weights, &mut record_loss, &mut |weights| {
            score(&copy_to_vec(weights)?)
        })
    }
}
