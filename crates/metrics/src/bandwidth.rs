//! Length scales estimated from the data.

use crate::cloud::Cloud;
use crate::error::Result;
use crate::geometry::CloudPair;
use crate::statistics::compute_quantile;

/// Half a million distances determine the median to well under 1%, in a few milliseconds.
const MAX_SAMPLE: usize = 1024;

/// The default blur √ε as a fraction of the median distance: small enough that the divergence
/// approximates W2², large enough to converge in tens of iterations.
const BLUR_FRACTION: f64 = 0.1;

/// The median heuristic: the median of the non-zero distances among the pooled points.
///
/// Above 1,024 points it uses a stratified sample of 1,024. Non-zero weights are ignored. If all
/// points coincide it is 1, since then any bandwidth gives the same MMD.
pub fn median_bandwidth<'a, 'b>(a: impl Into<Cloud<'a>>, b: impl Into<Cloud<'b>>) -> Result<f64> {
    Ok(compute_median_distance(&CloudPair::new(&a.into(), &b.into())?))
}

/// A regularisation for Sinkhorn: the square of a tenth of the [`median_bandwidth`].
pub fn default_epsilon<'a, 'b>(a: impl Into<Cloud<'a>>, b: impl Into<Cloud<'b>>) -> Result<f64> {
    median_bandwidth(a, b).map(derive_epsilon)
}

/// The [`default_epsilon`] for a given [`median_bandwidth`].
pub fn derive_epsilon(median: f64) -> f64 {
    (BLUR_FRACTION * median).powi(2)
}

fn compute_median_distance(pair: &CloudPair) -> f64 {
    let mut pool = pair.a.concatenate_with(&pair.b);
    if pool.len() > MAX_SAMPLE {
        // A stride through the spatial order is a stratified sample, whatever the rows' order.
        let pick = |k| ((2 * k + 1) * pool.len() / (2 * MAX_SAMPLE)) as u32;
        let picks: Vec<u32> = (0..MAX_SAMPLE).map(pick).collect();
        pool = pool.to_sorted().select_points(&picks);
    }
    let mut squares = Vec::with_capacity(pool.len() * pool.len() / 2);
    for (k, x) in pool.iter().enumerate() {
        squares.extend(pool.iter().take(k).map(|y| pair.space.compute_squared_distance(x, y)));
    }
    squares.retain(|&square| square > 0.0);
    if squares.is_empty() {
        // The sample may have missed the few distinct points.
        let from_first = |x| pair.space.compute_squared_distance(x, pool.get_point(0));
        let farthest = pair.a.iter().chain(pair.b.iter()).map(from_first).fold(0.0, f64::max);
        return if farthest > 0.0 { farthest.sqrt() * pair.unit } else { 1.0 };
    }
    compute_quantile(&mut squares, 0.5, f64::sqrt) * pair.unit
}
