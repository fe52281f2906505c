//! Neighbour search for eight targets at a time.
//!
//! A point's *sorted index* is its index in cell order; its *row* is the caller's index.

mod cells;
mod duplicate_points;
mod group;
mod index;
mod kd_tree;
mod knn_candidates;
mod lists;
mod ranking;
pub(crate) mod searcher;
mod sorting;
mod targets;
mod traversal;

pub use self::index::{MAX_IMAGES, compute_squared_limit};
pub(crate) use self::{
    group::TargetGroup,
    index::SpatialIndex,
    lists::NeighbourLists,
    ranking::{Ranking, UNFILLED_DISTANCE},
    targets::Targets,
};
