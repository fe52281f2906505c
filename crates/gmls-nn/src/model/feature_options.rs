//! The options of a model's first encoder. Its features are derivatives in the data's units, so
//! they have the same meaning on any cloud.

use gmls_core::{Basis, Gmls, Support};
use serde::{Deserialize, Serialize};

use crate::{Points, Result, points::count_position_channels};

/// A wide support has this many times the default number of neighbours, which reduces noise in the
/// k-th derivative by more than 3^(k/d).
const WIDE_SUPPORT_FACTOR: usize = 3;

/// The spacing of a cloud is the distance to the neighbour of this rank, which has low variance.
const SPACING_RANK: usize = 8;

/// The maximum factor by which a denser cloud increases the number of neighbours, and hence the
/// work per target.
const MAX_NEIGHBOUR_GROWTH: f64 = 32.0;

/// The features that a model reads.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct FeatureOptions {
    pub order: usize,
    pub supports: Supports,
    pub position: bool,
    /// The result of [`compute_spacing`] for the training cloud.
    pub spacing: f64,
}

/// The supports of the fits, each of which yields all derivatives of all channels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Supports {
    Narrow,
    Wide,
    Both,
}

impl Supports {
    /// The number of neighbours of each support, relative to the default.
    fn get_neighbour_factors(self) -> &'static [usize] {
        match self {
            Self::Narrow => &[1],
            Self::Wide => &[WIDE_SUPPORT_FACTOR],
            Self::Both => &[1, WIDE_SUPPORT_FACTOR],
        }
    }
}

/// The median distance from a point to its neighbour of rank [`SPACING_RANK`].
pub(super) fn compute_spacing(points: &Points) -> Result<f64> {
    let (index, rank) = (points.index.get_host()?, SPACING_RANK.min(points.len()));
    let nearest = index.clouds[0].nearest(index.coordinates.view(), rank)?;
    Ok(compute_median(
        (0..points.len()).map(|point| nearest.get_distances(point)[rank - 1]).collect(),
    ))
}

pub(super) fn compute_median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

impl FeatureOptions {
    /// The number of features of a field in a box with these periods.
    pub fn count_features(self, channel_count: usize, periods: &[f64]) -> Result<usize> {
        let derivative_count = Basis::new(periods.len(), self.order)?.get_size()
            * self.supports.get_neighbour_factors().len();
        let position = if self.position { count_position_channels(periods) } else { 0 };
        Ok(channel_count.saturating_mul(derivative_count).saturating_add(position))
    }

    /// On a denser cloud than in training the supports keep their size, and contain more points. If
    /// they shrank, noise in the k-th derivative would grow as the k-th power of the density.
    ///
    /// Returns each support's fit, and its approximate number of weights per target.
    pub fn list_fits(self, sources: &Points) -> Result<Vec<(Gmls, usize)>> {
        let basis_size = Basis::new(sources.get_dimension(), self.order)?.get_size().max(2);
        let density =
            (self.spacing / compute_spacing(sources)?).powi(sources.get_dimension() as i32);
        let growth = if density > 1.0 { density.min(MAX_NEIGHBOUR_GROWTH) } else { 1.0 };
        let configure_fit = |&factor: &usize| {
            let count =
                ((growth * (factor * basis_size) as f64).round() as usize).min(sources.len());
            let nearest = Support::Nearest { count, factor: Support::DEFAULT_RADIUS_FACTOR };
            let support = if count > basis_size { nearest } else { Support::Adaptive };
            let neighbour_count =
                count as f64 * Support::DEFAULT_RADIUS_FACTOR.powi(sources.get_dimension() as i32);
            (Gmls::order(self.order).support(support), basis_size * neighbour_count as usize)
        };
        Ok(self.supports.get_neighbour_factors().iter().map(configure_fit).collect())
    }
}
