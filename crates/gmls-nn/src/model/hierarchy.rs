//! The hierarchy of coarse clouds of a deep model. They are selected once and saved with the model,
//! so that the hidden layers run on the same clouds at any input density.

use gmls_core::{Basis, Gmls, Support};
use ndarray::Axis;
use serde::{Deserialize, Serialize};

use crate::{
    Encoder, Encoding, Error, Points, Pool, Result, fits::try_descending_orders,
    subsample::sample_farthest_points,
};

/// Each level has this many times fewer points than the one before.
const COARSENING_FACTOR: usize = 4;

/// The maximum size of the first level. Finer detail is handled by the first layer.
const MAX_LEVEL_POINTS: usize = 256;

/// A level with at most this many points is the coarsest, and a dense layer reads all of it.
const MAX_COARSEST_POINTS: usize = 16;

/// The order of the hidden layers and of the interpolation, where the clouds support it.
const ORDER: usize = 2;

/// The ratio of the pooling radius to the minimum that covers every finer point. The margin keeps
/// grid points off the boundary, where rounding would decide membership.
const OVERLAP_FACTOR: f64 = 1.23;

/// The support of the fit from the input onto the first level, in pooling radii. Its kernel is
/// then about as wide as a pool.
const RESTRICTION_SUPPORT: f64 = 2.5;

/// The input must have a point within this many pooling radii of each point of the first level.
const MAX_COVERAGE_DISTANCE: f64 = 4.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct LevelOptions {
    radius: f64,
    order: usize,
}

#[derive(Debug)]
pub(super) struct Level {
    pub options: LevelOptions,
    pub encoder: Encoder,
}

/// The operators that transfer fields between the input cloud, the levels and the targets.
#[derive(Debug)]
pub(super) struct TransferOperators {
    /// From the input to the first level. Unlike a pool, a fit gives the same result on any cloud
    /// that resolves the field.
    pub restriction: Encoder,
    /// From each level to the next.
    pub pools: Vec<Pool>,
    /// From the first level to the targets, and from each other level to the next finer one. Empty
    /// unless the output is a field.
    pub interpolations: Vec<Encoder>,
}

impl Level {
    pub fn new(options: LevelOptions, points: &Points) -> Result<Self> {
        Ok(Self { options, encoder: Encoding::order(options.order).on(points)? })
    }

    pub fn get_points(&self) -> &Points {
        self.encoder.get_sources()
    }
}

/// Successively coarser farthest-point samples of a cloud.
pub(super) fn build_levels(points: &Points) -> Result<Vec<Level>> {
    let mut levels: Vec<Level> = Vec::new();
    while levels.last().is_none_or(|last| last.get_points().len() > MAX_COARSEST_POINTS) {
        let finer = &levels.last().map_or(points, Level::get_points).index.get_host()?.coordinates;
        let count = (finer.nrows() / COARSENING_FACTOR)
            .clamp(COARSENING_FACTOR, MAX_LEVEL_POINTS)
            .min(finer.nrows());
        let (rows, distance) = sample_farthest_points(finer.view(), points.get_periods(), count);
        let coarse = Points::from_array(finer.select(Axis(0), &rows).view(), points.get_periods())?;
        let radius = OVERLAP_FACTOR * distance;
        levels.push(try_descending_orders(ORDER, |order| {
            Level::new(LevelOptions { radius, order }, &coarse)
        })?);
    }
    Ok(levels)
}

impl TransferOperators {
    /// Returns `None` if there are no levels.
    pub fn new(
        levels: &[Level],
        sources: &Points,
        targets: Option<&Points>,
    ) -> Result<Option<Self>> {
        let Some(first) = levels.first() else { return Ok(None) };
        let to_region_error = |error| Error::RegionMismatch { cause: Box::new(error) };
        let build_pool = |pair: &[Level]| {
            Pool::within(pair[0].get_points(), pair[1].get_points(), pair[1].options.radius)
        };
        let build_interpolation = |(level, targets): (&Level, &Points)| {
            let try_order = |order| {
                create_value_encoding(Gmls::order(order)).between(level.get_points(), targets)
            };
            try_descending_orders(level.options.order, try_order).map_err(to_region_error)
        };
        let finer = targets
            .into_iter()
            .flat_map(|targets| [targets].into_iter().chain(levels.iter().map(Level::get_points)));
        Ok(Some(Self {
            restriction: build_restriction(sources, first).map_err(to_region_error)?,
            pools: levels.windows(2).map(build_pool).collect::<Result<_>>()?,
            interpolations: levels
                .iter()
                .zip(finer)
                .map(build_interpolation)
                .collect::<Result<_>>()?,
        }))
    }
}

/// The encoding whose one feature is the fit's value.
fn create_value_encoding(gmls: Gmls) -> Encoding {
    Encoding::new(gmls).derivatives(0, 1.0)
}

fn build_restriction(sources: &Points, level: &Level) -> Result<Encoder> {
    let (cloud, radius) = (&sources.index.get_host()?.clouds[0], level.options.radius);
    let neighbour_count =
        (2 * Basis::new(sources.get_dimension(), ORDER)?.get_size()).min(sources.len());
    let nearest =
        cloud.nearest(level.get_points().index.get_host()?.coordinates.view(), neighbour_count)?;
    let compute_radius = |target| match nearest.get_distances(target) {
        [distance, ..] if radius > 0.0 && *distance > MAX_COVERAGE_DISTANCE * radius => {
            Err(Error::Uncovered {
                distance: *distance,
                position: level.get_points().index.get_host()?.coordinates.row(target).to_vec(),
            })
        }
        distances => {
            Ok(distances.iter().fold(RESTRICTION_SUPPORT * radius, |support, distance| {
                support.max(OVERLAP_FACTOR * distance)
            }))
        }
    };
    let support = Support::Radii((0..nearest.len()).map(compute_radius).collect::<Result<_>>()?);
    let try_order = |order| {
        create_value_encoding(Gmls::order(order).support(support.clone()))
            .between(sources, level.get_points())
    };
    try_descending_orders(ORDER, try_order)
}
