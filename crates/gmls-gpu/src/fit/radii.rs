//! The support radius of each target, by the rules of the CPU: a multiple of the distance to the
//! k-th nearest point, which grows until the neighbourhood supports the order.

use cubecl::prelude::*;
use gmls_core::rules::{
    GOOD_QUALITY, GROWTH_FACTOR, MIN_ADAPTIVE_QUALITY, MIN_FIXED_RADIUS_QUALITY,
    SINGULARITY_THRESHOLD, VOID_DISTANCE_FRACTION,
};

use super::{
    config::{FitConfig, raise_to_power},
    local::LocalFit,
};
use crate::search::{Cursor, Failure, Grid, Outcomes, SEARCH_GROWTH, get_candidate_limit};

/// Below this independence the normal equations lose over half the digits, so the target goes to
/// the CPU, which refines its stencils.
const MIN_INDEPENDENCE: f64 = 1e-7;

/// Up to this k, a thread ranks the distances in registers.
const MAX_UNROLLED_RANK: usize = 40;

/// The indices in the `parameters` of [`select_radii`]. The extent of each axis follows them, and then the relative rounding error.
const RESOLUTION: usize = 0;
const TYPICAL_WEIGHT: usize = 1;
/// The factor on the k-th distance, or the fixed radius.
const RADIUS: usize = 2;
const FIXED_SQUARED_LIMIT: usize = 3;
const FIRST_EXTENT: usize = 4;

/// Flags each point that has another within `resolution` at a lower row.
#[cube]
pub(super) fn mark_duplicates(
    sources: &Grid,
    resolution: f64,
    is_duplicate: &mut Array<u32>,
    #[comptime] rank: usize,
) {
    if ABSOLUTE_POS < sources.len {
        // A wider search would visit slots twice; `select_radii` rejects its targets.
        let radius = min(resolution, sources.lattice.cell_width);
        let centre = sources.load_point(ABSOLUTE_POS);
        let mut cursor =
            Cursor::new(sources, &centre, radius * radius, comptime!(get_candidate_limit(rank)));
        let mut flag = 0u32;
        while cursor.advance(sources) {
            if sources.rows[cursor.get_index()] < sources.rows[ABSOLUTE_POS] {
                flag = 1;
                break;
            }
        }
        is_duplicate[ABSOLUTE_POS] = flag;
    }
}

/// Fills `smallest` with the `rank` least squared distances of distinct points, and returns the
/// failure or 0.
#[cube]
fn rank_distances(
    sources: &Grid,
    is_duplicate: &Array<u32>,
    centre: &Array<f64>,
    smallest: &mut Array<f64>,
    #[comptime] rank: usize,
) -> u32 {
    let is_unrolled = comptime!(rank <= MAX_UNROLLED_RANK);
    let mut radius = sources.lattice.cell_width * SEARCH_GROWTH;
    let mut failure = Failure::TOO_SPARSE.runtime();
    while failure == Failure::TOO_SPARSE && radius <= sources.lattice.get_max_radius() {
        #[unroll(is_unrolled)]
        for slot in 0..rank {
            smallest[slot] = f64::MAX;
        }
        let mut cursor =
            Cursor::new(sources, centre, radius * radius, comptime!(get_candidate_limit(rank)));
        while cursor.advance(sources) {
            let mut square = cursor.get_squared_distance();
            if square < smallest[rank - 1] && is_duplicate[cursor.get_index()] == 0 {
                #[unroll(is_unrolled)]
                for slot in 0..rank {
                    let stored = smallest[slot];
                    smallest[slot] = select(square < stored, square, stored);
                    square = select(square < stored, stored, square);
                }
            }
        }
        if cursor.is_truncated() {
            failure = Failure::TOO_DENSE;
        } else if smallest[rank - 1] < f64::MAX {
            failure = 0;
        }
        radius *= SEARCH_GROWTH;
    }
    failure
}

/// The minimum ratio of a pivot to that of a good neighbourhood.
#[cube]
fn assess_quality(
    fit: &LocalFit,
    parameters: &Sequence<f64>,
    good_pivots: &Sequence<f64>,
    #[comptime] config: FitConfig,
) -> f64 {
    let basis = comptime!(config.get_basis(1));
    let mut worst = 0.0f64;
    #[unroll]
    for monomial in 0..config.size {
        // Pivots shrink where the whole cloud is thinner than the radius.
        let mut deficit = fit.get_inverse_pivot(monomial) * *good_pivots.index(monomial);
        #[unroll]
        for axis in 0..config.dimension {
            let fraction =
                min(*parameters.index(comptime!(FIRST_EXTENT + axis)) * fit.inverse_radius, 1.0);
            deficit *=
                raise_to_power(fraction * fraction, comptime!(basis.get_exponents(monomial)[axis]));
        }
        worst = max(worst, deficit);
    }
    1.0 / (worst * min(fit.moments[0], *parameters.index(TYPICAL_WEIGHT)))
}

/// Writes each pending target's radius, squared k-th distance and neighbour count, by row. `rank`
/// is k, or 0 for a fixed radius. `good_pivots` are the minimum good pivots at unit weight.
#[cube]
#[allow(clippy::too_many_arguments, reason = "a kernel has no other inputs")]
pub(super) fn select_radii(
    sources: &Grid,
    targets: &Grid,
    is_duplicate: &Array<u32>,
    parameters: &Sequence<f64>,
    good_pivots: &Sequence<f64>,
    outcomes: &mut Outcomes,
    supports: &mut Array<f64>,
    counts: &mut Array<u32>,
    #[comptime] rank: usize,
    #[comptime] config: FitConfig,
) {
    if ABSOLUTE_POS >= targets.len {
        terminate!();
    }
    let row = targets.rows[ABSOLUTE_POS] as usize;
    if !outcomes.is_pending(row) {
        terminate!();
    }
    let centre = targets.load_point(ABSOLUTE_POS);
    let mut radius = *parameters.index(RADIUS);
    let mut anchor = 0.0f64;
    let mut failure = 0u32;
    if comptime!(rank > 0) {
        let mut smallest = Array::<f64>::new(rank);
        failure = rank_distances(sources, is_duplicate, &centre, &mut smallest, rank);
        anchor = smallest[rank - 1];
        radius *= anchor.sqrt();
        // The CPU decides on voids, and on points so close that their offsets are rounding errors.
        let is_in_void = smallest[0] > VOID_DISTANCE_FRACTION * anchor;
        let mut resolution = *parameters.index(RESOLUTION);
        #[unroll]
        for axis in 0..config.dimension {
            resolution = max(
                resolution,
                *parameters.index(comptime!(FIRST_EXTENT + config.dimension)) * centre[axis].abs(),
            );
        }
        if failure == 0
            && (is_in_void
                || smallest[1] <= resolution * resolution
                || resolution > sources.lattice.cell_width)
        {
            failure = Failure::REJECTED;
        }
    }

    let threshold =
        comptime!(if rank > 0 { MIN_ADAPTIVE_QUALITY } else { MIN_FIXED_RADIUS_QUALITY });
    let candidate_limit =
        comptime!(if rank > 0 { 4 * get_candidate_limit(rank) } else { u32::MAX });
    let mut best_error = f64::MAX.runtime();
    let mut is_conditioned = false;
    while failure == 0 && radius < best_error {
        if radius > sources.lattice.get_max_radius() {
            failure = Failure::TOO_SPARSE;
            break;
        }
        let squared_limit = if comptime!(rank > 0) {
            radius * radius
        } else {
            *parameters.index(FIXED_SQUARED_LIMIT)
        };
        let mut fit = LocalFit::new(targets, ABSOLUTE_POS, radius, squared_limit, config);
        let mut cursor = Cursor::new(sources, &centre, squared_limit, candidate_limit);
        let count = fit.sum_moments(sources, &mut cursor);
        if cursor.is_truncated() || !sources.lattice.covers_ball(&centre, radius) {
            failure = Failure::REJECTED;
            break;
        }
        fit.factorise_moments(&Sequence::<f64>::new());
        let independence = fit.compute_independence();
        let quality = assess_quality(&fit, parameters, good_pivots, config);
        let error = radius / min(quality, GOOD_QUALITY);
        if count as usize >= config.size
            && independence > SINGULARITY_THRESHOLD
            && quality >= threshold
            && error < best_error
        {
            best_error = error;
            is_conditioned = independence >= MIN_INDEPENDENCE;
            supports[3 * row] = radius;
            supports[3 * row + 1] = squared_limit;
            supports[3 * row + 2] = anchor;
            counts[row] = count;
        }
        if comptime!(rank > 0) {
            radius *= GROWTH_FACTOR;
        } else {
            radius = f64::MAX;
        }
    }
    outcomes
        .record_outcome(row, select(failure == 0 && !is_conditioned, Failure::REJECTED, failure));
}
