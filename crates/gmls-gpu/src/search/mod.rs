//! Neighbour search on uniform grids, with one thread per target.

mod cloud;
mod cursor;
mod grid;
mod lattice;
mod levels;
mod lists;

pub use self::cloud::DeviceCloud;
pub(crate) use self::{
    cursor::Cursor,
    grid::Grid,
    levels::{Failure, Levels, Outcomes, SearchLevel},
    lists::{MAX_RANK, SEARCH_GROWTH, count_within, get_candidate_limit},
};
