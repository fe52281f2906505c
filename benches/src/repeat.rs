//! Times our side of a comparison with a peer.

use std::time::Instant;

use anyhow::Result;
use serde::Deserialize;

/// A call repeats until it has run `runs` times and for `budget` seconds.
#[derive(Deserialize)]
pub struct RepeatOptions {
    runs: usize,
    budget: f64,
}

impl RepeatOptions {
    /// Prints the best `seconds` of `work` as JSON, and returns its last result.
    pub fn time_best_run<T>(&self, work: impl Fn() -> Result<T>) -> Result<T> {
        let (first_start, mut best, mut runs) = (Instant::now(), f64::MAX, 0);
        loop {
            let start = Instant::now();
            let result = work()?;
            (best, runs) = (best.min(start.elapsed().as_secs_f64()), runs + 1);
            if runs >= self.runs && first_start.elapsed().as_secs_f64() >= self.budget {
                println!("{}", serde_json::json!({ "seconds": best }));
                return Ok(result);
            }
        }
    }
}
