//! Rank selection from singular values.

use ndarray::ArrayView1;

/// The noise in a delay embedding is correlated, and exceeds the threshold for white noise.
const THRESHOLD_SAFETY_FACTOR: f64 = 1.25;

/// A ratio of adjacent singular values above this ends the signal, whatever the threshold.
const MIN_GAP_RATIO: f64 = 100.0;

/// The leading singular values of a matrix.
#[derive(Clone, Copy)]
pub(crate) struct Spectrum<'a> {
    pub values: ArrayView1<'a, f64>,
    /// The sum of the squares of the other singular values.
    pub discarded_energy: f64,
    pub shape: (usize, usize),
    /// The relative rounding error of the entries.
    pub precision: f64,
}

/// The fraction of the largest singular value below which the others are rounding error.
pub(crate) fn compute_rounding_level(shape: (usize, usize), precision: f64) -> f64 {
    // Computed data has accumulated hundreds of rounding errors.
    precision.max(f64::EPSILON * shape.0.max(shape.1).max(500) as f64)
}

impl Spectrum<'_> {
    /// The number of singular values above rounding error.
    pub fn compute_numerical_rank(&self) -> usize {
        let level = compute_rounding_level(self.shape, self.precision);
        self.values.iter().take_while(|&&value| value > level * self.values[0]).count()
    }

    /// The number of singular values above the noise, or `None` if there are none.
    ///
    /// The threshold is Gavish and Donoho's λ(β) √n σ for an m × n matrix with β = m/n ≤ 1, where
    /// the noise level σ is estimated from the singular values after the one under test.
    pub fn estimate_signal_rank(&self) -> Option<usize> {
        let (values, numerical_rank) = (self.values, self.compute_numerical_rank());
        let (m, n) = (self.shape.0.min(self.shape.1), self.shape.0.max(self.shape.1));
        let beta = m as f64 / n as f64;
        let root = (beta * beta + 14.0 * beta + 1.0).sqrt();
        let lambda_squared = (2.0 * (beta + 1.0) + 8.0 * beta / (beta + 1.0 + root))
            * THRESHOLD_SAFETY_FACTOR
            * THRESHOLD_SAFETY_FACTOR;
        let exceeds_threshold = |&rank: &usize| {
            let tail = self.discarded_energy + values.iter().skip(rank).map(|v| v * v).sum::<f64>();
            let variance = tail / ((m - rank) * (n - rank)) as f64;
            values[rank - 1].powi(2) > lambda_squared * n as f64 * variance
        };
        // The last singular value of a square noise matrix is often far below the others.
        let allows_gap = |rank: usize| rank + 1 < m || beta < 0.5 || rank == numerical_rank;
        let precedes_gap =
            |&rank: &usize| allows_gap(rank) && values[rank - 1] > MIN_GAP_RATIO * values[rank];
        let gap_rank = (1..=numerical_rank.min(values.len().saturating_sub(1))).rfind(precedes_gap);
        (1..=numerical_rank.min(m / 2)).rfind(exceeds_threshold).max(gap_rank)
    }
}
