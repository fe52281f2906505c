//! The mean of independent samples, with its standard error.

use crate::statistics::sum_compensated;

/// A sample mean and its standard error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// The sample standard deviation divided by √n. `None` for a single sample, or if a sample is
    /// not finite.
    pub standard_error: Option<f64>,
}

impl Estimate {
    /// The estimate from these samples; `None` if there are none.
    pub fn from_samples(samples: impl IntoIterator<Item = f64>) -> Option<Self> {
        let samples = Vec::from_iter(samples);
        let count = samples.len() as f64;
        let mean = sum_compensated(samples.iter().copied()) / count;
        let squares = sum_compensated(samples.iter().map(|sample| (sample - mean).powi(2)));
        let error = (squares / (count - 1.0) / count).sqrt();
        (count > 0.0).then_some(Self { mean, standard_error: error.is_finite().then_some(error) })
    }

    /// ln(mean a / mean b) of paired samples (a, b), with its error to first order.
    pub fn from_log_ratio(pairs: impl IntoIterator<Item = (f64, f64)>) -> Option<Self> {
        let pairs = Vec::from_iter(pairs);
        let a = Self::from_samples(pairs.iter().map(|pair| pair.0))?.mean;
        let b = Self::from_samples(pairs.iter().map(|pair| pair.1))?.mean;
        let relative_differences =
            Self::from_samples(pairs.iter().map(|pair| pair.0 / a - pair.1 / b))?;
        Some(Self { mean: (a / b).ln(), ..relative_differences })
    }

    /// The difference from an independent estimate.
    #[must_use]
    pub fn subtract_estimate(self, other: Self) -> Self {
        let errors = self.standard_error.zip(other.standard_error);
        Self { mean: self.mean - other.mean, standard_error: errors.map(|(a, b)| a.hypot(b)) }
    }
}
