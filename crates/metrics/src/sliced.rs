//! The sliced Wasserstein distance.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, StandardNormal};

use crate::cloud::Cloud;
use crate::error::{Error, Result, require_parameter};
use crate::geometry::{CloudPair, Cost, Points};
use crate::parallel::{MIN_JOB_WORK, try_map_ranges};
use crate::progress::begin_stage;
use crate::statistics::sum_compensated;

/// The settings of a sliced Wasserstein distance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sliced {
    /// The cost on each line. The default is the squared distance.
    pub cost: Cost,
    /// The number of random directions. The default, 256, leaves an error of a few percent.
    pub directions: usize,
    /// The seed of the directions.
    pub seed: u64,
}

impl Default for Sliced {
    fn default() -> Self {
        Self { cost: Cost::SquaredEuclidean, directions: 256, seed: 0 }
    }
}

/// The p-th root of the mean, over random directions, of W_p^p between the clouds' projections.
///
/// It never exceeds W_p. Periodic boxes are rejected, because a torus has no linear projections.
pub fn sliced_wasserstein<'a, 'b>(
    a: impl Into<Cloud<'a>>,
    b: impl Into<Cloud<'b>>,
    settings: Sliced,
) -> Result<f64> {
    compute_sliced_distance(CloudPair::new(&a.into(), &b.into())?, settings)
}

fn compute_sliced_distance(mut pair: CloudPair, settings: Sliced) -> Result<f64> {
    let cost = settings.cost.validate_exponent()?;
    require_parameter(settings.directions > 0, "the number of directions", 0.0, "at least 1")?;
    if pair.space.is_periodic {
        return Err(Error::PeriodicSlices);
    }
    // Projections far from the origin would lose the digits that distinguish the points.
    let origin = pair.a.get_point(0).to_vec();
    pair.a.subtract_offset(&origin);
    pair.b.subtract_offset(&origin);
    let slice = |index: usize| {
        let mut random = ChaCha8Rng::seed_from_u64(settings.seed);
        random.set_stream(index as u64);
        let normal = StandardNormal.sample_iter(random);
        let direction: Vec<f64> = normal.take(origin.len()).collect();
        let length = direction.iter().map(|x| x * x).sum::<f64>().sqrt();
        let (a, b) = (project_points(&pair.a, &direction), project_points(&pair.b, &direction));
        compute_power_mean(&compute_monotone_plan(&a, &b), cost) / length
    };
    let per_job = MIN_JOB_WORK / (8 * (pair.a.len() + pair.b.len()));
    let fraction = (settings.directions as f64).recip();
    let job = |indices: std::ops::Range<usize>| -> Vec<_> {
        indices.map(|index| (slice(index), fraction)).collect()
    };
    let stage = begin_stage(&pair.progress, "projecting on directions", Some(settings.directions))?;
    let distances = try_map_ranges(settings.directions, per_job, &stage, job)?.concat();
    Ok(compute_power_mean(&distances, cost) * pair.unit)
}

/// Position and weight of each point along `direction`, ascending.
fn project_points(points: &Points, direction: &[f64]) -> Vec<(f64, f64)> {
    let along = |x: &[f64]| x.iter().zip(direction).map(|(x, d)| x * d).sum::<f64>();
    let mut line: Vec<_> = points.iter().map(along).zip(points.weights.iter().copied()).collect();
    line.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    line
}

/// Length and mass of each move of the order-preserving plan, which is optimal on a line.
fn compute_monotone_plan(a: &[(f64, f64)], b: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let mut moves = Vec::with_capacity(a.len() + b.len());
    let (mut i, mut j, mut supply, mut demand) = (0, 0, a[0].1, b[0].1);
    while i < a.len() && j < b.len() {
        let mass = supply.min(demand);
        moves.push(((a[i].0 - b[j].0).abs(), mass));
        (supply, demand) = (supply - mass, demand - mass);
        if supply == 0.0 {
            i += 1;
            supply = a.get(i).map_or(0.0, |point| point.1);
        }
        if demand == 0.0 {
            j += 1;
            demand = b.get(j).map_or(0.0, |point| point.1);
        }
    }
    moves
}

/// (Σ weight · length^p)^(1/p), scaled by the largest length so that no power overflows or
/// underflows.
fn compute_power_mean(terms: &[(f64, f64)], cost: Cost) -> f64 {
    let longest = terms.iter().fold(f64::MIN_POSITIVE, |maximum, term| term.0.max(maximum));
    let term =
        |&(length, weight): &(f64, f64)| weight * cost.evaluate_squared((length / longest).powi(2));
    longest * cost.to_distance(sum_compensated(terms.iter().map(term)))
}
