//! The single-target fallback, which increases the radius until the neighbourhood supports the
//! order.

use crate::{
    UnsolvedCause, UnsolvedTarget,
    lanes::Lanes,
    local::{LocalSolver, quality},
    neighbours::{MAX_IMAGES, Ranking, TargetGroup},
    plan::{Plan, RadiusRule},
};

/// The factor on the radius per step: small enough to limit overshoot, large enough to cross a gap
/// of 50 spacings in about a dozen steps.
pub const GROWTH_FACTOR: f64 = 1.3;

/// Growth stops above this many neighbours per unknown, which bounds the cost of an unsolvable
/// target and still handles mesh cells with an aspect ratio of 1,000.
const MAX_NEIGHBOURS_PER_UNKNOWN: usize = 2048;

/// Growth by more than 1.3¹⁰⁰ ≈ 10¹¹ leaves no digits of the nearest offsets.
const MAX_STEPS: usize = 100;

/// A sample covers at least the distance to its 16th neighbour, which has little random variation.
const COVERAGE_NEIGHBOUR_COUNT: usize = 16;

/// The maximum number of times that the probe distance doubles in the search for a sample across a
/// void.
const MAX_VOID_DOUBLINGS: i32 = 10;

#[derive(Default)]
pub(crate) struct FallbackSolver {
    local: LocalSolver,
    ranking: Ranking,
}

impl FallbackSolver {
    fn list_neighbours(&mut self, plan: &Plan, squared_radius: f64) -> usize {
        let bound = Lanes::from_fn(|lane| if lane == 0 { squared_radius } else { -1.0 });
        plan.cloud.index.list_neighbours(
            &self.local.group,
            bound,
            usize::MAX,
            &mut self.local.patch.lists,
        );
        self.local.patch.lists.counts[0]
    }

    /// The neighbour count and the quality at one radius.
    fn try_radius(&mut self, plan: &Plan, radius: f64) -> (usize, f64) {
        let count = self.list_neighbours(plan, plan.compute_squared_bound(radius));
        if count < plan.get_min_point_count() {
            return (count, 0.0);
        }
        (self.local.radius, self.local.patch.is_single_target, self.local.solved) =
            (Lanes::splat(radius), true, 1);
        self.local.factorise_moments(plan);
        (count, self.local.fit_quality.quality[0])
    }

    /// Selects the first radius of good quality, unless a smaller one has a lower error estimate.
    /// The truncation error scales as radius / √quality. The error from rounded data grows faster
    /// as quality falls, so the estimate is radius / quality.
    pub fn solve_target(
        &mut self,
        plan: &Plan,
        target: TargetGroup,
        mut radius: f64,
        anchor: Option<f64>,
    ) -> Result<&mut LocalSolver, UnsolvedTarget> {
        (self.local.group, self.local.anchor) = (target, anchor.map(Lanes::splat));
        let index = &plan.cloud.index;
        let max_radius = self.compute_max_distance(plan) * 2.0;
        let mut max_neighbours = MAX_NEIGHBOURS_PER_UNKNOWN * plan.get_min_point_count();
        let (mut best_error, mut best_radius) = (f64::INFINITY, 0.0);
        let mut neighbours = 0;
        for step in 0..MAX_STEPS {
            let (count, quality) = self.try_radius(plan, radius);
            neighbours = count;
            let error = radius / quality.min(quality::GOOD_QUALITY);
            if quality >= plan.get_quality_threshold().min(quality::MIN_ADAPTIVE_QUALITY)
                && error < best_error
            {
                (best_error, best_radius) = (error, radius);
            }
            if step == 0 {
                max_neighbours = max_neighbours.max(4 * count);
            }
            let next = radius * GROWTH_FACTOR;
            let exhausted = count > max_neighbours
                || radius > max_radius
                || index.count_images_within(next) > MAX_IMAGES as f64;
            if exhausted || next >= best_error || matches!(plan.rule, RadiusRule::Fixed(_)) {
                break;
            }
            radius = next;
        }
        if best_error.is_infinite() {
            let cause = if neighbours < plan.get_min_point_count() {
                UnsolvedCause::TooFewNeighbours
            } else {
                UnsolvedCause::Degenerate
            };
            return Err(UnsolvedTarget {
                target: self.local.group.rows[0],
                cause,
                neighbours,
                radius,
            });
        }
        if best_radius != self.local.radius[0] {
            self.try_radius(plan, best_radius);
        }
        Ok(&mut self.local)
    }

    /// An upper bound on the distance from the target to any point.
    fn compute_max_distance(&self, plan: &Plan) -> f64 {
        let axes = self
            .local
            .group
            .centre
            .iter()
            .zip(&plan.cloud.scale.bounds)
            .zip(plan.cloud.get_periods());
        let along = |((centre, [low, high]), &period): ((&Lanes, &[f64; 2]), &f64)| {
            if period > 0.0 { period } else { (centre[0] - low).max(high - centre[0]) }
        };
        axes.map(along).fold(0.0, f64::hypot)
    }

    /// The lowest degree that the cloud as a whole cannot determine.
    pub fn find_degenerate_degree(&mut self, plan: &Plan) -> Option<usize> {
        if plan.frames.is_some() {
            return None;
        }
        self.local.group = create_sample_group(plan, plan.cloud.index.len() / 2, 0);
        let (count, _) =
            self.try_radius(plan, (self.compute_max_distance(plan) * 2.0).max(f64::MIN_POSITIVE));
        if count < plan.get_min_point_count() {
            return None;
        }
        let (local, mut degree) = (&self.local, None);
        quality::assess_pivots(
            plan,
            &local.factors,
            local.get_total_weight(plan),
            local.radius,
            |function, quality, independence| {
                if quality[0] < quality::MIN_ADAPTIVE_QUALITY
                    || independence[0] < quality::DEPENDENCE_THRESHOLD
                {
                    degree = degree
                        .or(Some(plan.basis.get_degree(plan.space.get_leading_monomial(function))));
                }
            },
        );
        degree
    }

    /// Whether a target between or beyond the samples is covered by the nearest sample, or by the
    /// first sample on its opposite side. If so it lies in a gap of the local spacing, not in a
    /// hole or outside the cloud.
    pub fn is_covered(&mut self, plan: &Plan, target: &TargetGroup) -> bool {
        let row = target.rows[0];
        let position: Vec<f64> = target.centre.iter().map(|axis| axis[0]).collect();
        let Some((nearest, outward_offset)) = self.find_nearest_sample(plan, &position, row) else {
            return false;
        };
        let distance = compute_norm(&outward_offset);
        if self.is_within_support(plan, nearest, row, distance) {
            return true;
        }
        for doubling in 0..=MAX_VOID_DOUBLINGS {
            let stride = 2f64.powi(doubling);
            let probe: Vec<f64> = position
                .iter()
                .zip(&outward_offset)
                .map(|(x, outward_offset)| x + stride * outward_offset)
                .collect();
            let Some((other, probe_offset)) = self.find_nearest_sample(plan, &probe, row) else {
                break;
            };
            if compute_norm(&probe_offset) < stride * distance {
                let offset: Vec<f64> = probe_offset
                    .iter()
                    .zip(&outward_offset)
                    .map(|(x, outward_offset)| x - stride * outward_offset)
                    .collect();
                return self.is_within_support(plan, other, row, compute_norm(&offset));
            }
            let axes = probe.iter().zip(&plan.cloud.scale.bounds).zip(plan.cloud.get_periods());
            if axes
                .into_iter()
                .any(|((x, [low, high]), &period)| period == 0.0 && (x < low || x > high))
            {
                break;
            }
        }
        false
    }

    /// The sorted index of the sample nearest to `position`, and the offset from it to `position`.
    fn find_nearest_sample(
        &mut self,
        plan: &Plan,
        position: &[f64],
        row: usize,
    ) -> Option<(usize, Vec<f64>)> {
        let index = &plan.cloud.index;
        self.local.group = TargetGroup::from_position(&index.cells, &index.periods, position, row);
        index.rank_distances(&self.local.group, 1, Lanes::splat(-1.0), &mut self.ranking);
        self.list_neighbours(plan, self.ranking.get_bound()[0]);
        self.local.patch.lists.iter_images(0).find_map(|(sorted_indices, centre)| {
            let sorted_index = *sorted_indices.first()? as usize;
            let offset = centre
                .iter()
                .enumerate()
                .map(|(axis, x)| x[0] - index.cells.get_coordinate(sorted_index, axis));
            Some((sorted_index, offset.collect()))
        })
    }

    /// Whether the support of the sample's own fit extends to `distance`.
    fn is_within_support(
        &mut self,
        plan: &Plan,
        sorted_index: usize,
        row: usize,
        distance: f64,
    ) -> bool {
        let sample = create_sample_group(plan, sorted_index, row);
        if plan.find_kth_squared_distance(
            &sample,
            COVERAGE_NEIGHBOUR_COUNT,
            true,
            &mut self.ranking,
        )[0]
        .sqrt()
            >= distance
        {
            return true;
        }
        let start = plan.find_initial_support(&sample, true, &mut self.ranking);
        self.solve_target(plan, sample, start.radius[0], None)
            .is_ok_and(|local| local.radius[0] >= distance)
    }
}

fn create_sample_group(plan: &Plan, sorted_index: usize, row: usize) -> TargetGroup {
    let index = &plan.cloud.index;
    let position: Vec<f64> = (0..plan.cloud.get_dimension())
        .map(|axis| index.cells.get_coordinate(sorted_index, axis))
        .collect();
    TargetGroup::from_position(&index.cells, &index.periods, &position, row)
}

fn compute_norm(vector: &[f64]) -> f64 {
    vector.iter().map(|x| x * x).sum::<f64>().sqrt()
}
