//! Geometry common to all metrics: validated points, their spatial order, and vectorised searches.

mod blocks;
mod cost;
mod dual_bound;
mod lanes;
mod morton;
mod order;
mod points;
mod projection_bound;
mod space;
mod tree;

pub(crate) use blocks::{Blocks, TILE};
pub use cost::Cost;
pub(crate) use dual_bound::{DualBound, MAX_AFFINE_AXES};
pub(crate) use lanes::{LANES, Lanes, exp2, load_lanes, pad_to_blocks};
pub(crate) use morton::MortonGrid;
pub(crate) use order::group_by_key;
pub(crate) use points::{CloudPair, Points};
pub(crate) use sciml_base::dispatch_simd;
pub(crate) use space::{Space, sum_terms};
pub(crate) use tree::Tree;
