//! Distances to the nearest point of the other set: Hausdorff, its percentiles, and Chamfer.

use std::sync::atomic::AtomicU64;

use crate::backend::PairReduction;
use crate::cloud::Cloud;
use crate::error::{Result, require_parameter};
use crate::geometry::{CloudPair, Cost, LANES, MortonGrid, Points, dispatch_simd};
use crate::nearest::{FullClouds, NearestSearch};
use crate::parallel::{join_if_large, try_map_ranges};
use crate::progress::begin_stage;
use crate::statistics::{compute_quantile, sum_compensated};

/// The number of evenly spaced points that are searched first, to give the other searches a lower
/// bound for early exit.
const INITIAL_SAMPLE_SIZE: usize = 16;

const STAGE_NAME: &str = "searching nearest points";

/// A Hausdorff distance and a pair of points that attains it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HausdorffWitness {
    /// The distance between the two points.
    pub distance: f64,
    /// The row in the first set.
    pub first: usize,
    /// The row in the second set.
    pub second: usize,
}

/// The maximum distance from a point of either set to the other set.
///
/// Non-zero weights are ignored.
pub fn hausdorff<'a, 'b>(
    a: impl Into<Cloud<'a>>,
    b: impl Into<Cloud<'b>>,
) -> Result<HausdorffWitness> {
    find_witness(CloudPair::new(&a.into(), &b.into())?, 2)
}

/// The maximum distance from a point of `a` to the set `b`.
pub fn directed_hausdorff<'a, 'b>(
    a: impl Into<Cloud<'a>>,
    b: impl Into<Cloud<'b>>,
) -> Result<HausdorffWitness> {
    find_witness(CloudPair::new(&a.into(), &b.into())?, 1)
}

/// The mean of ‖x − nearest y‖^p over `a` plus that of ‖y − nearest x‖^p over `b`, by weight.
pub fn chamfer<'a, 'b>(
    a: impl Into<Cloud<'a>>,
    b: impl Into<Cloud<'b>>,
    cost: Cost,
) -> Result<f64> {
    let cost = cost.validate_exponent()?;
    let nearest = nearest_distances(a, b)?;
    let terms = nearest.sides.iter().flatten();
    Ok(sum_compensated(terms.map(|point| point.weight * point.distance.powf(cost.get_exponent()))))
}

/// The distance from every point to the other set.
pub fn nearest_distances<'a, 'b>(
    a: impl Into<Cloud<'a>>,
    b: impl Into<Cloud<'b>>,
) -> Result<NearestDistances> {
    NearestDistances::new(CloudPair::new(&a.into(), &b.into())?)
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Nearest {
    row: u32,
    distance: f64,
    weight: f64,
}

/// The result of [`nearest_distances`].
#[derive(Clone, Debug, PartialEq)]
pub struct NearestDistances {
    sides: [Vec<Nearest>; 2],
}

impl NearestDistances {
    fn new(mut pair: CloudPair) -> Result<Self> {
        if pair.backend.is_none() {
            pair.reorder_points(Points::to_sorted_by_block);
        }
        let stage = begin_stage(&pair.progress, STAGE_NAME, Some(pair.a.len() + pair.b.len()))?;
        let find_squares = |from: &Points, to: &Points| -> Result<_> {
            if let Some(backend) = &pair.backend {
                let pairs = from.pair_with(to, &pair.space, PairReduction::MinimumSquare, 1.0);
                return backend.reduce_rows(&pairs, &stage);
            }
            let search = NearestSearch::new(from, to, &pair.space, None);
            let is_diffuse = to.is_diffuse();
            let job =
                |range| dispatch_simd!(simd => search.find_all_nearest(simd, range, is_diffuse));
            Ok(try_map_ranges(from.len(), search.get_job_size(), &stage, job)?.concat())
        };
        let search_side = |from: &Points, to: &Points| -> Result<_> {
            let squares = find_squares(from, to)?;
            let nearest = |(k, squared): (usize, &f64)| Nearest {
                row: from.rows[k],
                distance: squared.sqrt() * pair.unit,
                weight: from.weights[k],
            };
            let mut side: Vec<_> = squares.iter().enumerate().map(nearest).collect();
            side.sort_unstable_by_key(|point| point.row);
            Ok(side)
        };
        Ok(Self { sides: [search_side(&pair.a, &pair.b)?, search_side(&pair.b, &pair.a)?] })
    }

    /// Row and distance for each point of the first set that is present, in order of rows.
    pub fn iter_first_to_second(&self) -> impl Iterator<Item = (usize, f64)> {
        self.iter_side(0)
    }

    /// Row and distance for each point of the second set that is present, in order of rows.
    pub fn iter_second_to_first(&self) -> impl Iterator<Item = (usize, f64)> {
        self.iter_side(1)
    }

    /// The percentile Hausdorff distance as the larger of the two directions' percentiles.
    pub fn percentile(&self, percent: f64) -> Result<f64> {
        Ok(compute_percentile(self.iter_side(0), percent)?
            .max(compute_percentile(self.iter_side(1), percent)?))
    }

    /// The percentile Hausdorff distance as the percentile of both directions together.
    pub fn pooled_percentile(&self, percent: f64) -> Result<f64> {
        compute_percentile(self.iter_side(0).chain(self.iter_side(1)), percent)
    }

    /// The percentile of the distances from the first set to the second.
    pub fn compute_directed_percentile(&self, percent: f64) -> Result<f64> {
        compute_percentile(self.iter_side(0), percent)
    }

    fn iter_side(&self, side: usize) -> impl Iterator<Item = (usize, f64)> {
        (self.sides[side].iter()).map(|point| (point.row as usize, point.distance))
    }
}

fn compute_percentile(points: impl Iterator<Item = (usize, f64)>, percent: f64) -> Result<f64> {
    let is_valid = (0.0..=100.0).contains(&percent);
    require_parameter(is_valid, "the percentile", percent, "from 0 to 100")?;
    let mut distances: Vec<f64> = points.map(|point| point.1).collect();
    Ok(compute_quantile(&mut distances, percent / 100.0, |distance| distance))
}

/// The witness over the first direction or both. Ties go to the first direction, then to the lowest
/// row.
fn find_witness(pair: CloudPair, directions: usize) -> Result<HausdorffWitness> {
    let (progress, total) = (pair.progress.clone(), pair.a.len() + (directions - 1) * pair.b.len());
    let stage = begin_stage(&progress, STAGE_NAME, Some(total))?;
    let (pair, full) =
        if pair.has_many_axes() { (pair.to_projection(), Some(pair)) } else { (pair, None) };
    let grid = MortonGrid::from_pair(&pair);
    let sort = |points: Points| match &grid {
        Some(grid) => grid.sort_points(&points),
        None => (points.to_sorted_by_block(), Vec::new()),
    };
    let work = pair.a.len().min(pair.b.len()) * LANES * pair.a.dimension;
    let (a, b) = join_if_large(work, || sort(pair.a), || sort(pair.b));
    let search = |direction: usize| {
        let ((from, _), (to, starts)) = [(&a, &b), (&b, &a)][direction];
        let cells = grid.as_ref().map(|grid| (grid, starts.clone()));
        let mut search = NearestSearch::new(from, to, &pair.space, cells);
        search.full = full.as_ref().map(|CloudPair { a, b, space, .. }| FullClouds {
            clouds: [[a, b], [b, a]][direction],
            space,
            indices: &to.rows,
        });
        search
    };
    let (forward, backward) =
        join_if_large(work, || search(0), || (directions == 2).then(|| search(1)));
    let searches: Vec<_> = [forward].into_iter().chain(backward).collect();
    // The bits of non-negative floats sort in the same order as the floats.
    let shared_max = AtomicU64::new(0);
    let farthest = |search: &NearestSearch<'_>, range, step| dispatch_simd!(simd => search.find_farthest(simd, range, step, &shared_max));
    let search_sample = |search: &NearestSearch<'_>| {
        farthest(search, 0..search.from.len(), search.from.len().div_ceil(INITIAL_SAMPLE_SIZE))
    };
    join_if_large(work, || search_sample(&searches[0]), || searches.get(1).map(search_sample));
    let mut best = (-1.0, 0, 0);
    for (direction, search) in searches.iter().enumerate() {
        let job = |range| farthest(search, range, 1);
        for (squared, point) in
            try_map_ranges(search.from.len(), search.get_job_size(), &stage, job)?
        {
            let is_earlier = || search.from.rows[point] < search.from.rows[best.2];
            if squared > best.0 || (squared == best.0 && direction == best.1 && is_earlier()) {
                best = (squared, direction, point);
            }
        }
    }
    let (squared, direction, point) = best;
    let (from, to) = [(&a.0, &b.0), (&b.0, &a.0)][direction];
    let search = &searches[direction];
    let partner = dispatch_simd!(simd => search.find_nearest_index(simd, point));
    let mut rows = [from.rows[point], to.rows[partner.min(to.len() - 1)]];
    rows.rotate_left(direction);
    if let Some(full) = &full {
        rows = [full.a.rows[rows[0] as usize], full.b.rows[rows[1] as usize]];
    }
    Ok(HausdorffWitness {
        distance: squared.sqrt() * pair.unit,
        first: rows[0] as usize,
        second: rows[1] as usize,
    })
}
