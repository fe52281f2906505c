//! A fast path for sets of equal size that are so close that all sources have distinct nearest
//! sinks.
//!
//! That matching is optimal, with v = 0 and u the cost to the nearest sink. Distances along a few
//! axes are lower bounds on the full ones, so in high dimensions a projection suffices to prove it.

use sciml_base::ProgressStage;

use super::Solution;
use super::costs::{Costs, PricedArc, TIE_TOLERANCE};
use super::geometric::GeometricCosts;
use crate::geometry::{CloudPair, Cost};

/// Clouds that are not near copies almost always fail within this many sources.
const PROBED_SOURCES: usize = 32;

/// The optimal matching between equally many points of equal weight, if the fast path applies.
/// Cancellation of `stage` also gives `None`.
pub(super) fn solve_near_copy(
    pair: &CloudPair,
    cost: Cost,
    stage: &ProgressStage,
) -> Option<Solution> {
    if !has_distinct_nearest(pair) {
        return None;
    }
    let (n, projection) = (pair.a.len(), pair.to_projection());
    let first = |sources| find_nearest_sinks(pair, &projection, cost, sources, stage);
    let (sinks, u): (Vec<u32>, Vec<f64>) =
        first(n.min(PROBED_SOURCES)).and_then(|_| first(n))?.into_iter().unzip();
    let mass = (n as f64).recip();
    let flows = (0..).zip(sinks).map(|(i, j)| (i, j, mass)).collect();
    Some(Solution::new(flows, |i, _| u[i as usize], [u.clone(), vec![0.0; n]]))
}

/// Whether the first source is much nearer to one sink than to any other. This test needs no tree,
/// and rejects most clouds that are not near copies.
fn has_distinct_nearest(pair: &CloudPair) -> bool {
    let squares =
        pair.b.iter().map(|y| pair.space.compute_squared_distance(pair.a.get_point(0), y));
    let [minimum, next] = squares.fold([f64::INFINITY; 2], |[minimum, next], square| {
        [minimum.min(square), next.min(minimum.max(square))]
    });
    2.0 * minimum <= next
}

/// The nearest sink and its cost for each of the first `sources`, if all are provably nearest and
/// distinct.
fn find_nearest_sinks(
    pair: &CloudPair,
    projection: &CloudPair,
    cost: Cost,
    sources: usize,
    stage: &ProgressStage,
) -> Option<Vec<(u32, f64)>> {
    let (n, first) = (pair.b.len(), projection.a.select_points(&projection.a.rows[..sources]));
    let projected_costs = GeometricCosts::new(first, projection.b.clone(), &projection.space, cost);
    let priced_arcs = projected_costs
        .find_cheapest_arcs(&vec![0.0; n], &vec![f64::MAX; sources], 2, stage)
        .ok()?;
    let mut is_taken = vec![false; n];
    let prove = |[best, second_best]: &[PricedArc; 2]| {
        let (x, y) = (pair.a.get_point(best.source as usize), pair.b.get_point(best.sink as usize));
        let full = cost.evaluate_squared(pair.space.compute_squared_distance(x, y));
        let is_unmatched = !std::mem::replace(&mut is_taken[best.sink as usize], true);
        (is_unmatched && full <= (1.0 - 2.0 * TIE_TOLERANCE) * second_best.value)
            .then_some((best.sink, full))
    };
    let found: Vec<_> = priced_arcs.as_chunks().0.iter().map(prove).collect::<Option<_>>()?;
    (found.len() == sources).then_some(found)
}
