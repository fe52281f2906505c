//! Exact optimal transport.

mod assignment;
mod basis;
mod candidates;
mod clouds;
mod costs;
mod explicit_costs;
mod geometric;
mod line;
mod masses;
mod matrix;
mod multiscale;
mod near_copy;
mod refine;
mod segments;
mod solution;
mod stored_costs;
mod tour;

pub use clouds::optimal_transport;
pub use explicit_costs::optimal_transport_with_costs;
pub(crate) use matrix::CostMatrix;
use solution::Solution;
pub use solution::{PlanEntry, Transport};
pub(crate) use stored_costs::MAX_STORED_COSTS;
