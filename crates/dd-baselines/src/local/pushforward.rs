//! Pushforward training: a network continues from its own forecasts, and learns the true velocity
//! at the forecast state. Each forecast is a by-product of a training step.

use ndarray::{Array2, Axis};

use crate::{Example, Examples, HISTORY};

/// The state of a rollout along the true frames of a run.
pub(super) struct RolloutState<'a> {
    index: usize,
    /// The maximum number of further steps.
    pub remaining_steps: usize,
    /// The frame that the network reads, with the true next displacements.
    pub example: Example<'a>,
    /// The true positions minus those that the network reads.
    pub drift: Array2<f64>,
}

impl<'a> RolloutState<'a> {
    pub fn new(examples: &Examples<'a>, index: usize, steps: usize) -> Self {
        let example = examples.get_example(index);
        Self {
            index,
            remaining_steps: steps - 1,
            drift: Array2::zeros(example.next.dim()),
            example,
        }
    }

    /// The state at the next frame, if there is one, after the scored particles move by
    /// `displacements`.
    pub fn advance_frame(
        &self,
        examples: &Examples<'a>,
        displacements: &Array2<f64>,
    ) -> Option<Self> {
        let index = examples.find_next_index(self.index).filter(|_| self.remaining_steps > 0)?;
        let mut next = Self::new(examples, index, self.remaining_steps);
        let (previous, current) = (&self.example.recent, &mut next.example.recent);
        let mut row = 0;
        for &previous_row in &self.example.scored {
            // Both lists of ids are sorted, and a scored particle is present in the next frame.
            while current.ids[row] != previous.ids[previous_row] {
                row += 1;
            }
            for axis in 0..displacements.ncols() {
                let position =
                    previous.positions[[previous_row, axis]] + displacements[[previous_row, axis]];
                next.drift[[row, axis]] = current.positions[[row, axis]] - position;
                current.positions[[row, axis]] = position;
                current.velocities[[0, row, axis]] = displacements[[previous_row, axis]];
                for lag in 1..HISTORY {
                    current.velocities[[lag, row, axis]] =
                        previous.velocities[[lag - 1, previous_row, axis]];
                }
            }
        }
        Some(next)
    }

    /// The squared position error after these `displacements`, and its number of terms.
    pub fn compute_squared_error(&self, displacements: &Array2<f64>) -> [f64; 2] {
        let errors = (&self.drift + &self.example.next - displacements)
            .select(Axis(0), &self.example.scored);
        [errors.pow2().sum(), errors.len() as f64]
    }
}
