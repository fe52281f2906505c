//! The split into training and held-out samples.

use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;

use crate::{Error, Result};

/// A seeded fifth of the samples for testing, and the others for training. Both are in random
/// order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HoldoutSplit {
    /// The samples to fit.
    pub train: Vec<usize>,
    /// The samples to score.
    pub test: Vec<usize>,
}

impl HoldoutSplit {
    /// Splits `0..samples`.
    ///
    /// # Errors
    /// If there are fewer than two samples.
    pub fn new(sample_count: usize, seed: u64) -> Result<Self> {
        if sample_count < 2 {
            return Err(Error::TooFewSamples { name: "samples", found: sample_count, required: 2 });
        }
        let mut test: Vec<usize> = (0..sample_count).collect();
        test.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
        let train = test.split_off((sample_count / 5).max(1));
        Ok(Self { train, test })
    }
}
