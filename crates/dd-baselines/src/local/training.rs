//! Training and scoring of a local network.

use std::{cell::Cell, collections::VecDeque};

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use sciml_train::{
    tch::{Kind, Reduction, Tensor},
    to_tensor,
};

use super::{LocalNetwork, fitted::FittedNetwork, pushforward::RolloutState};
use crate::{Examples, Result, TrainingBudget};

/// The number of interleaved rollouts, so that successive steps learn from unrelated frames.
const ROLLOUT_QUEUE_LEN: usize = 16;
/// The number of validations before rollouts begin. Until then the forecasts are too poor to train
/// on.
const SINGLE_STEP_VALIDATIONS: usize = 3;

/// The options of [`Local`](crate::Local) that training reads.
pub(super) struct PushforwardOptions {
    pub budget: TrainingBudget,
    pub noise: f64,
    pub max_rollout_steps: usize,
}

impl<N: LocalNetwork> FittedNetwork<N> {
    /// The loss summed over the particles, and the predicted accelerations.
    fn compute_loss(&self, state: &RolloutState) -> Result<(Tensor, Tensor)> {
        let example = &state.example;
        let predicted = self.compute_accelerations(&example.recent)?;
        let rows =
            Tensor::f_from_slice(&Vec::from_iter(example.scored.iter().map(|&row| row as i64)))?;
        let expected =
            self.units.accelerations.normalise_rows(example.compute_accelerations().view());
        let expected = to_tensor(expected.view())?.f_to_kind(Kind::Float)?;
        let (rows, expected) =
            (rows.f_to_device(predicted.device())?, expected.f_to_device(predicted.device())?);
        let loss = predicted.f_index_select(0, &rows)?.f_mse_loss(&expected, Reduction::Sum)?;
        Ok((loss, predicted))
    }

    /// The mean squared error of rollouts of at most `max_steps` from the examples `starts`.
    fn score_rollouts(
        &self,
        examples: &Examples,
        starts: &[usize],
        max_steps: usize,
    ) -> Result<Option<f64>> {
        let (mut error_sum, mut term_count) = (0.0, 0.0);
        for &start in starts {
            let mut next_state = Some(RolloutState::new(examples, start, max_steps));
            while let Some(state) = next_state {
                let displacements = self.predict_displacements(&state.example.recent)?;
                let [error, count] = state.compute_squared_error(&displacements);
                (error_sum, term_count) = (error_sum + error, term_count + count);
                next_state = state.advance_frame(examples, &displacements);
            }
        }
        Ok((term_count > 0.0).then(|| error_sum / term_count))
    }

    /// Returns the best tuning score.
    pub fn train_weights(
        &mut self,
        options: &PushforwardOptions,
        training: &Examples,
        tuning: &Examples,
    ) -> Result<Option<f64>> {
        let &PushforwardOptions { ref budget, noise, max_rollout_steps } = options;
        let (validation_count, mut queue) = (Cell::new(0), VecDeque::new());
        let mut loss = |rng: &mut ChaCha8Rng| {
            let (mut loss_sum, mut particle_count) = (Tensor::from(0.0f32), 0);
            for _ in 0..budget.batch {
                let resumed =
                    if queue.len() >= ROLLOUT_QUEUE_LEN { queue.pop_front() } else { None };
                let state = resumed.unwrap_or_else(|| {
                    let is_single_step = validation_count.get() < SINGLE_STEP_VALIDATIONS;
                    let max_steps = if is_single_step { 1 } else { max_rollout_steps };
                    let index = rng.random_range(..training.len());
                    let mut state =
                        RolloutState::new(training, index, rng.random_range(1..=max_steps));
                    self.units.add_training_noise(&mut state.example.recent, noise, rng);
                    state
                });
                let (loss, predicted) = self.compute_loss(&state)?;
                loss_sum = loss_sum.f_add(&loss)?;
                particle_count += state.example.scored.len();
                if state.remaining_steps > 0 {
                    let displacements = self.integrate_step(&state.example.recent, &predicted)?;
                    queue.extend(state.advance_frame(training, &displacements));
                }
            }
            Ok(loss_sum.f_div_scalar(particle_count as f64)?)
        };
        // With this many frames, scoring takes a few percent of the training time.
        let frame_count = budget
            .seconds
            .map_or(budget.steps / 100, |seconds| seconds as usize / 2)
            .clamp(24, 400);
        let starts =
            Vec::from_iter(tuning.sample_indices_evenly(frame_count.div_ceil(max_rollout_steps)));
        let mut score = || {
            validation_count.set(validation_count.get() + 1);
            self.score_rollouts(tuning, &starts, max_rollout_steps)
        };
        Ok(budget.train_store(&self.store, &mut loss, &mut score)?.get_best_validation())
    }
}
