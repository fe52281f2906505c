//! The training loop.

use std::time::Instant;

use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use sciml_base::ProgressStage;
use tch::{Tensor, nn::VarStore};

use crate::{
    Error, History, Result, Training,
    checkpoint::{TrainingState, check_writable},
};

/// The mini-batch of one step.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// Sample indices, each below the `sample_count` of [`Training::fit`].
    pub samples: &'a [usize],
    /// The epoch, from 0.
    pub epoch: usize,
    /// A seed for this step's own randomness, such as noise. A resumed run gets the same seed.
    pub seed: u64,
}

/// Reports the position in a run: in steps, or in microseconds if the run has a duration.
struct RunProgress<'a> {
    stage: ProgressStage<'a>,
    epoch_length: usize,
    position: usize,
}

impl<'a> RunProgress<'a> {
    fn new(training: &'a Training, sample_count: usize) -> Self {
        let (name, epoch_length) = match training.duration {
            None => ("training steps", sample_count.div_ceil(training.batch_size)),
            Some(duration) => {
                ("training microseconds", duration.as_micros() as usize / training.epochs + 1)
            }
        };
        let total = training.epochs.saturating_mul(epoch_length) as u64;
        Self { stage: training.progress.start_stage(name, Some(total)), epoch_length, position: 0 }
    }

    /// The position in the run of a position in an epoch.
    fn compute_position(&self, epoch: usize, epoch_position: usize) -> usize {
        epoch * self.epoch_length + epoch_position.min(self.epoch_length)
    }

    fn report_position(&mut self, epoch: usize, epoch_position: usize) -> Result<()> {
        let position = self.compute_position(epoch, epoch_position);
        let increment = position - std::mem::replace(&mut self.position, position);
        Ok(self.stage.advance_by(increment as u64)?)
    }
}

impl Training {
    /// Trains the variables of `store` on `sample_count` samples.
    ///
    /// `loss` returns the mean loss of a batch. `validate` runs after each epoch with gradients
    /// disabled, and returns a score for which lower is better, or always `None`. If both depend
    /// only on their arguments, the variables and libtorch's generator, then a run that is
    /// interrupted and resumed on the same machine is bitwise identical to an uninterrupted one.
    ///
    /// # Errors
    /// If an option is out of range; the checkpoint is not writable or belongs to another run; a
    /// closure fails; a loss, gradient or score is not finite; or `progress` cancels the run. The
    /// incomplete epoch is not saved, and the last checkpoint is kept.
    pub fn fit<E: From<Error>>(
        &self,
        store: &VarStore,
        sample_count: usize,
        mut loss: impl FnMut(Batch) -> Result<Tensor, E>,
        mut validate: impl FnMut() -> Result<Option<f64>, E>,
    ) -> Result<History, E> {
        self.validate_options(sample_count)?;
        let mut state = TrainingState::new(self, store, sample_count)?;
        state.adam.clear_gradients()?;
        if let Some(path) = &self.checkpoint {
            check_writable(path)?;
            if self.resume {
                state.load_checkpoint(path)?;
            }
        }
        let mut progress = RunProgress::new(self, sample_count);
        progress.report_position(state.history.get_epoch_count(), 0)?;
        let mut last_save_time: Option<Instant> = None;
        while !self.is_finished(&state.history) {
            let epoch = state.history.get_epoch_count();
            let mean_loss = self.run_epoch(&mut state, sample_count, &mut loss, &mut progress)?;
            if let Some(score) = tch::no_grad(&mut validate)? {
                self.require_finite("validation score", score, &state)?;
                if state.history.get_best_validation().is_none_or(|best| score < best) {
                    state.history.best_epoch = Some(epoch);
                    state.store_best_weights()?;
                }
                state.history.validation.push(score);
            }
            state.history.loss.push(mean_loss);
            let is_save_due =
                last_save_time.is_none_or(|time| time.elapsed() >= self.checkpoint_interval);
            if let Some(path) = &self.checkpoint
                && (is_save_due || self.is_finished(&state.history))
            {
                state.save_checkpoint(path)?;
                last_save_time = Some(Instant::now());
            }
        }
        if state.history.best_epoch.is_some() {
            state.restore_best_weights()?;
        }
        Ok(state.history)
    }

    fn is_finished(&self, history: &History) -> bool {
        let epoch_count = history.get_epoch_count();
        let has_stalled = |(limit, best_epoch)| epoch_count.saturating_sub(best_epoch) > limit;
        epoch_count >= self.epochs
            || self.early_stopping_epochs.zip(history.best_epoch).is_some_and(has_stalled)
    }

    /// Returns the epoch's mean loss.
    fn run_epoch<E: From<Error>>(
        &self,
        state: &mut TrainingState,
        sample_count: usize,
        loss: &mut impl FnMut(Batch) -> Result<Tensor, E>,
        progress: &mut RunProgress,
    ) -> Result<f64, E> {
        let epoch = state.history.get_epoch_count();
        let batch_count = sample_count.div_ceil(self.batch_size);
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        rng.set_stream(epoch as u64);
        tch::manual_seed(i64::from(rng.random::<u32>()));
        let mut permutation: Vec<usize> = (0..sample_count).collect();
        permutation.shuffle(&mut rng);
        let first_step =
            if self.duration.is_some() { state.history.steps } else { epoch * batch_count };
        let run_length = self.epochs.saturating_mul(progress.epoch_length);
        let start_time = Instant::now();
        let (mut loss_sum, mut processed_count, mut step, mut epoch_position) = (0.0, 0, 0, 0);
        // An epoch's length is at least 1, so even the shortest duration allows one step.
        while epoch_position < progress.epoch_length {
            let batch = step % batch_count;
            let samples = &permutation
                [batch * sample_count / batch_count..(batch + 1) * sample_count / batch_count];
            let batch_loss = loss(Batch { samples, epoch, seed: rng.random() })?;
            let position = progress.compute_position(epoch, epoch_position);
            let rate = self.learning_rate * self.schedule.compute_factor(position, run_length);
            let loss_value = self.take_step(state, &batch_loss, first_step + step, rate)?;
            loss_sum += loss_value * samples.len() as f64;
            (processed_count, step) = (processed_count + samples.len(), step + 1);
            epoch_position = self.duration.map_or(step, |_| start_time.elapsed().as_micros() as _);
            progress.report_position(epoch, epoch_position)?;
        }
        state.history.steps = first_step + step;
        Ok(loss_sum / processed_count as f64)
    }

    /// Takes one optimiser step, and returns the value of `loss`.
    fn take_step(
        &self,
        state: &mut TrainingState,
        loss: &Tensor,
        step: usize,
        learning_rate: f64,
    ) -> Result<f64> {
        let scalar = loss.f_reshape([]).map_err(|_| {
            let shape = if loss.defined() { loss.size() } else { vec![0] };
            Error::from_shape("loss", &shape, "a scalar; take its mean")
        })?;
        let value = scalar.f_double_value(&[])?;
        self.require_finite("loss", value, state)?;
        let (mut gradient, norm) = state.adam.compute_gradient(loss)?;
        self.require_finite("gradient's norm", norm, state)?;
        if let Some(limit) = self.clip_norm.filter(|&limit| norm > limit) {
            gradient = gradient.f_mul_scalar(limit / norm)?;
        }
        state.adam.update_weights(&gradient, step, learning_rate, self.weight_decay)?;
        Ok(value)
    }

    fn require_finite(&self, name: &'static str, value: f64, state: &TrainingState) -> Result<()> {
        if value.is_finite() {
            return Ok(());
        }
        let epoch_count = state.history.get_epoch_count();
        let checkpoint = self.checkpoint.clone().filter(|_| epoch_count > 0);
        Err(Error::NotFinite { name, value, epoch: epoch_count + 1, checkpoint })
    }
}
