//! Sums and quantiles of lists of numbers.

/// Scales positive weights to sum to 1, with a result that does not depend on their order.
pub(crate) fn normalise_weights(weights: &mut [f64]) {
    /// Fixed point with 100 fractional bits, so that the sum over the maximum point count fits in
    /// an `i128`.
    const ONE: f64 = (1_u128 << 100) as f64;
    if weights.iter().all(|&weight| weight == weights[0]) {
        return weights.fill((weights.len() as f64).recip());
    }
    let largest = weights.iter().copied().fold(0.0, f64::max);
    let units: i128 = weights.iter().map(|w| (w / largest * ONE) as i128).sum();
    let total = units as f64 / ONE;
    for weight in weights {
        *weight = (*weight / largest / total).max(f64::MIN_POSITIVE);
    }
}

/// Compensated summation with Knuth's two-sum.
pub(crate) fn sum_compensated(terms: impl IntoIterator<Item = f64>) -> f64 {
    let (mut sum, mut compensation) = (0.0_f64, 0.0);
    for term in terms {
        let next = sum + term;
        let added = next - sum;
        compensation += (sum - (next - added)) + (term - added);
        sum = next;
    }
    if sum.is_finite() { sum + compensation } else { sum }
}

/// The quantile `fraction` of `map(value)` for an increasing `map`, interpolated linearly between
/// ranks as in NumPy. `values` must not be empty, and is reordered.
pub(crate) fn compute_quantile(values: &mut [f64], fraction: f64, map: impl Fn(f64) -> f64) -> f64 {
    let rank = fraction * (values.len() - 1) as f64;
    let (_, &mut below, higher) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let above = higher.iter().copied().reduce(f64::min).unwrap_or(below);
    map(below) + rank.fract() * (map(above) - map(below))
}
