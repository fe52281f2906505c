//! Noise that neighbouring samples share, as those of overlapping PIV windows do.
//!
//! The residuals of ever wider fits approach such noise. They then stop growing, and are correlated
//! between adjacent samples but not at a distance. Truncation errors keep growing, and are smooth.

use ndarray::{Axis, s};

use super::{FitChoice, FitFamily, NoiseEstimate, Smoother};
use crate::{Basis, Operator, Result};

const PROBE_COUNT: usize = 600;

/// The rank of a neighbour that is beyond the correlation, by dimension: four spacings away.
const DISTANT_RANKS: [usize; 3] = [8, 48, 256];

/// Adjacent residuals of independent noise have a lower correlation than this.
const MIN_CORRELATION: f64 = 0.15;

/// Windows overlap by at most this fraction.
const MAX_CORRELATION: f64 = 0.85;

/// Distant residuals of noise have a correlation in this range. The fit makes it negative.
const DISTANT_CORRELATIONS: std::ops::Range<f64> = -0.4..0.25;

/// Twice the neighbours raise the variance of residuals that are noise by less than this factor.
const MAX_VARIANCE_GROWTH: f64 = 2.0;

/// The narrowest fit sees at least this fraction of the variance of correlated noise.
const MIN_VISIBLE_FRACTION: f64 = 0.02;

/// The correction for the noise that a fit removes is at most this fraction of the variance.
const MAX_REMOVED_FRACTION: f64 = 0.5;

/// Exact for windows of uniform weight, whose overlap equals the `correlation`.
fn count_correlated(correlation: f64, dimension: usize) -> f64 {
    (1.0 - correlation.min(MAX_CORRELATION)).powi(-(dimension as i32))
}

impl Smoother<'_> {
    /// Corrects an estimate of independent `noise`, if the noise is correlated.
    ///
    /// # Errors
    /// If a fit fails.
    pub fn estimate_correlation(&self, noise: NoiseEstimate) -> Result<NoiseEstimate> {
        let (cloud, dimension, limits) =
            (self.get_valid_cloud(), self.get_dimension(), self.get_limits());
        if noise.is_clean || limits.neighbours < 16 * DISTANT_RANKS[dimension - 1] {
            return Ok(noise);
        }
        let (mut probes, rank) = (self.select_probes(PROBE_COUNT), DISTANT_RANKS[dimension - 1]);
        let (count, nearest) =
            (probes.len(), cloud.nearest(cloud.gather_sorted_points(&probes).view(), rank + 1)?);
        for rank in [1, rank] {
            probes.extend((0..count).map(|probe| self.get_index(nearest.get_indices(probe)[rank])));
        }
        let max_deviation = noise.deviations.iter().copied().fold(0.0, f64::max);
        let scales = Vec::from_iter(noise.deviations.iter().map(|it| it.max(0.3 * max_deviation)));

        let order = limits.order;
        let mut neighbours = 2 * Basis::new(dimension, order)?.get_size();
        let (mut previous_variance, mut accepted) = (0.0, None);
        while 2 * neighbours <= limits.neighbours {
            let trial =
                self.run_trial(FitChoice { order, neighbours }, &probes, &Operator::Value)?;
            let residuals = (&trial.results.index_axis(Axis(2), 0) / &ndarray::aview1(&scales))
                .mapv(|residual| if residual.is_nan() { 0.0 } else { residual });
            let get_group =
                |group: usize| residuals.slice(s![group * count..(group + 1) * count, ..]);
            let [variance, adjacent, distant] =
                [0, 1, 2].map(|group| (&get_group(0) * &get_group(group)).mean().unwrap_or(0.0));
            // The fit removes the same smooth part of the noise at both distances.
            let (total, correlation) =
                (variance - distant, (adjacent - distant) / (variance - distant));
            let is_noise = variance < MAX_VARIANCE_GROWTH * previous_variance
                && DISTANT_CORRELATIONS.contains(&(distant / variance));
            if is_noise && correlation < MIN_CORRELATION {
                return Ok(noise);
            } else if MIN_VISIBLE_FRACTION * total > 1.0 || accepted.is_some() && !is_noise {
                break;
            } else if is_noise && accepted.is_none_or(|_| distant < 0.0) {
                let leverages =
                    (0..count).filter_map(|probe| trial.compute_leverage(probe, probes[probe]));
                let removed =
                    leverages.map(|(own, squares)| 2.0 * own - squares).sum::<f64>() / count as f64;
                // The fit removes about this fraction of the variance, which is shared by neighbours.
                let fraction =
                    (removed * count_correlated(correlation, dimension)).min(MAX_REMOVED_FRACTION);
                let restored = total.max(variance / (1.0 - fraction));
                accepted = Some((restored, 1.0 - (variance - adjacent) / restored));
            } else if accepted.is_some() {
                break;
            }
            (previous_variance, neighbours) = (variance, 2 * neighbours);
        }
        let Some((total, correlation)) = accepted else { return Ok(noise) };
        let correlated_count = count_correlated(correlation, dimension);
        let deviations = noise.deviations.iter().map(|it| it * total.max(1.0).sqrt()).collect();
        Ok(NoiseEstimate { deviations, correlated_count, ..noise })
    }
}
