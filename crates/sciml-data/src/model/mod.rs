//! The data model: what a file states about its points and fields, resolved once.

pub(crate) mod alignment;
pub(crate) mod frame;
mod layouts;
pub(crate) mod long_table;
pub(crate) mod mismatch;
mod point_arrays;
pub(crate) mod point_set;
pub(crate) mod resolution;
pub(crate) mod series;
mod snapshots;
pub(crate) mod stacked_points;
