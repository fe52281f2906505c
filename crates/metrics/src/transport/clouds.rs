//! Transport between clouds: solver selection, and conversion of the solution to the caller's rows
//! and units.

use sciml_base::ProgressStage;

use super::costs::Costs;
use super::geometric::GeometricCosts;
use super::stored_costs::{
    MAX_COST, MAX_SMALL_ASSIGNMENT, MAX_STORED_COSTS, is_assignment, solve_stored,
};
use super::{CostMatrix, Solution, Transport, line, multiscale, near_copy};
use crate::cloud::Cloud;
use crate::error::{Error, Result};
use crate::geometry::{CloudPair, Cost, MAX_AFFINE_AXES, Points};
use crate::progress::begin_stage;

/// Solves min Σ πᵢⱼ ‖xᵢ − yⱼ‖^p over the plans π whose marginals are the clouds' weights.
///
/// The clouds may have any sizes and weights. There is no iteration limit to tune: the solver
/// ends when no pair of points violates the dual constraints.
///
/// ```
/// use metrics::{Cost, ndarray::array, optimal_transport};
///
/// let a = array![[0.0, 0.0], [1.0, 0.0]];
/// let b = array![[1.0, 2.0], [0.0, 2.0]];
/// let transport = optimal_transport(&a, &b, Cost::Euclidean)?;
/// assert_eq!(transport.distance, 2.0);
/// assert_eq!((transport.plan[0].from, transport.plan[0].to), (0, 1));
/// # Ok::<(), metrics::Error>(())
/// ```
pub fn optimal_transport<'a, 'b>(
    a: impl Into<Cloud<'a>>,
    b: impl Into<Cloud<'b>>,
    cost: Cost,
) -> Result<Transport> {
    solve_between_clouds(&a.into(), &b.into(), cost)
}

fn solve_between_clouds(a: &Cloud<'_>, b: &Cloud<'_>, cost: Cost) -> Result<Transport> {
    let cost = cost.validate_exponent()?;
    let mut pair = CloudPair::new(a, b)?;
    let exponent = cost.get_exponent();
    if cost.evaluate_squared(16.0 * pair.a.dimension as f64) > MAX_COST {
        return Err(Error::CostRange { exponent });
    }
    let progress = pair.progress.clone();
    let stage = begin_stage(&progress, "solving transport", None)?;
    let solution = select_and_solve(&mut pair, cost, &stage)?;
    let moves = |&(i, j, _): &(u32, u32, f64)| {
        let (x, y) = (pair.a.get_point(i as usize), pair.b.get_point(j as usize));
        pair.space.compute_squared_distance(x, y) > 0.0
    };
    if solution.cost < MAX_COST.recip() && solution.flows.iter().any(moves) {
        return Err(Error::CostRange { exponent });
    }

    let mut transport = solution.into_transport(
        [&pair.a.rows, &pair.b.rows],
        [&pair.a.weights, &pair.b.weights],
        [a.get_row_count(), b.get_row_count()],
    );
    // Points without weight still get potentials that satisfy every dual constraint.
    let extend = |zero_weight: &Points,
                  others: Points,
                  other_potentials: &[f64],
                  own: &mut [f64]|
     -> Result<()> {
        let others = others.to_sorted_by_block();
        let v: Vec<f64> = others.rows.iter().map(|&j| other_potentials[j as usize]).collect();
        let u = GeometricCosts::new(zero_weight.clone(), others, &pair.space, cost)
            .compute_c_transform(&v, vec![f64::MAX; zero_weight.len()], &stage)?;
        (zero_weight.rows.iter().zip(u)).for_each(|(&i, u)| own[i as usize] = u);
        Ok(())
    };
    let ([zero_weight_a, zero_weight_b], [u, v]) = (&pair.zero_weight, &mut transport.potentials);
    if zero_weight_a.len() > 0 {
        extend(zero_weight_a, pair.b.clone(), v, u)?;
    }
    if zero_weight_b.len() > 0 {
        extend(zero_weight_b, pair.a.concatenate_with(zero_weight_a), u, v)?;
    }
    transport.distance = cost.to_distance(transport.cost) * pair.unit;
    Ok(transport.scale_costs(pair.unit.powf(exponent)))
}

/// The optimum by the fastest solver for this `pair`, which may be reordered.
fn select_and_solve(pair: &mut CloudPair, cost: Cost, stage: &ProgressStage) -> Result<Solution> {
    let (n, m, dimension) = (pair.a.len(), pair.b.len(), pair.a.dimension);
    if dimension == 1 && !pair.space.is_periodic {
        return Ok(line::solve_on_line(pair, cost));
    }
    let is_matching = is_assignment(&pair.a.weights, &pair.b.weights);
    let is_small = is_matching && n <= MAX_SMALL_ASSIGNMENT;
    if !is_small {
        pair.sort_spatially();
    }
    let may_save_time = is_matching && (!is_small || pair.has_many_axes());
    if may_save_time && let Some(solution) = near_copy::solve_near_copy(pair, cost, stage) {
        return Ok(solution);
    }
    stage.check_cancelled()?;
    let is_diffuse = is_small || (pair.a.is_diffuse() && pair.b.is_diffuse());
    let is_stored = (is_diffuse || dimension > MAX_AFFINE_AXES) && n * m <= MAX_STORED_COSTS;
    let (a, b) = if n >= m { (&pair.a, &pair.b) } else { (&pair.b, &pair.a) };
    let solution = if is_stored {
        let costs = CostMatrix::from_points(a, b, &pair.space, cost);
        let guess = || compute_translation_potential(pair, cost);
        solve_stored(&costs, [&a.weights, &b.weights], is_diffuse, guess, stage)?
    } else {
        let costs = GeometricCosts::new(a.clone(), b.clone(), &pair.space, cost);
        multiscale::solve_multiscale(&costs, [&a.weights, &b.weights], is_diffuse, stage)?
    };
    Ok(if n >= m { solution } else { solution.into_transposed() })
}

/// The sinks' potential if one cloud were a shifted copy of the other. For the squared cost,
/// starting from it is the same as centring both clouds.
fn compute_translation_potential(pair: &CloudPair, cost: Cost) -> Vec<f64> {
    if cost != Cost::SquaredEuclidean || pair.space.is_periodic {
        return vec![0.0; pair.b.len()];
    }
    let origin = pair.b.get_point(0);
    let (from, to) = (pair.a.compute_mean_from(origin), pair.b.compute_mean_from(origin));
    let along = |y: &[f64]| -> f64 {
        let term = |k: usize| 2.0 * (to[k] - from[k]) * (y[k] - origin[k]);
        (0..y.len()).map(term).sum()
    };
    pair.b.iter().map(along).collect()
}
