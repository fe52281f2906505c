//! Solver selection for a stored cost matrix, and the limits on storing one.

use sciml_base::{Cancelled, ProgressStage};

use super::masses::are_equal;
use super::{CostMatrix, Solution, assignment, multiscale};

/// Up to this many points a stored matrix is faster than a tree in any dimension.
pub(super) const MAX_SMALL_ASSIGNMENT: usize = 320;

/// The maximum number of stored costs: 256 MB.
pub(crate) const MAX_STORED_COSTS: usize = 1 << 25;

/// Potentials are sums of costs along paths of up to 2^27 arcs, which must stay finite.
pub(super) const MAX_COST: f64 = 1e290;

/// Tries augmenting paths where they apply, from a `guess` of the sinks' potential, and then
/// the simplex.
pub(super) fn solve_stored(
    costs: &CostMatrix,
    weights: [&[f64]; 2],
    is_diffuse: bool,
    guess: impl FnOnce() -> Vec<f64>,
    stage: &ProgressStage,
) -> Result<Solution, Cancelled> {
    let applies = is_diffuse && is_assignment(weights[0], weights[1]);
    let matched = applies.then(|| assignment::solve_assignment(costs, &guess())).flatten();
    matched.map_or_else(|| multiscale::solve_multiscale(costs, weights, is_diffuse, stage), Ok)
}

pub(super) fn is_assignment(a: &[f64], b: &[f64]) -> bool {
    a.len() == b.len() && are_equal(a) && are_equal(b)
}
