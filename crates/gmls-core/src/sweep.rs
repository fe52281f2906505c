//! The loop over all targets: groups of eight, with a single-target fallback where the quality is
//! too low.

use rayon::prelude::*;

use crate::{
    UnsolvedCause, UnsolvedTarget,
    duplicate_targets::DuplicateTargets,
    error::{Error, Result},
    fallback::FallbackSolver,
    lanes::{LANES, LaneMask, Lanes, iter_lanes, select_lanes},
    local::{LocalSolver, quality},
    neighbours::{Ranking, TargetGroup, Targets, UNFILLED_DISTANCE, compute_squared_limit},
    plan::{Plan, RadiusRule},
};

/// A longer neighbour list would pad the other lanes of its group, so its target takes the
/// fallback.
const MAX_GROUPED_NEIGHBOURS: usize = 1024;

/// A target may lie in a void if the squared distance of its nearest sample exceeds this fraction
/// of that of its k-th.
pub const VOID_DISTANCE_FRACTION: f64 = 0.5;

/// If under a quarter of the targets in this many groups have a good fit, the whole cloud is tested
/// for degeneracy. On a curve some fits appear good, where nearby points differ only by rounding.
const PROBED_GROUP_COUNT: usize = 8;

/// The initial support of each lane.
#[derive(Clone, Copy)]
pub(crate) struct InitialSupport {
    pub radius: Lanes,
    pub anchor: Option<Lanes>,
    pub maybe_in_void: LaneMask,
}

#[derive(Default)]
struct Workspace {
    ranking: Ranking,
    local: LocalSolver,
    fallback: FallbackSolver,
}

impl Plan<'_> {
    /// Calls `visit` once for every solved target except the skipped `duplicates`, and `finish` at
    /// the end of each job. Returns the jobs' results in job order, and the unsolved targets sorted
    /// by row.
    pub fn sweep_targets<State: Default, Output: Send>(
        &self,
        duplicates: &DuplicateTargets,
        visit: impl Fn(&mut State, &mut LocalSolver) + Sync,
        finish: impl Fn(&mut State) -> Output + Sync,
    ) -> Result<(Vec<Output>, Vec<UnsolvedTarget>)> {
        let stage = self.begin_stage()?;
        self.reject_degenerate_cloud()?;
        let jobs = self.targets.split_into_jobs(&self.cloud.index);
        let jobs = jobs.map_init(<(State, Workspace)>::default, |(state, workspace), job| {
            let mut unsolved = Vec::new();
            for start in job.clone().step_by(LANES) {
                stage.check_cancelled()?;
                self.solve_group(
                    start,
                    duplicates,
                    workspace,
                    &mut |local| visit(state, local),
                    &mut unsolved,
                );
            }
            stage.advance_by(job.len() as u64)?;
            Ok((finish(state), unsolved))
        });
        let jobs: Vec<Result<_>> = jobs.collect();
        let (outputs, unsolved): (Vec<_>, Vec<_>) = jobs.into_iter().collect::<Result<_>>()?;
        let mut unsolved = unsolved.concat();
        unsolved.sort_unstable_by_key(|unsolved_target| unsolved_target.target);
        let unsolved_duplicates = duplicates.iter_skipped().filter_map(|(target, first)| {
            let index = unsolved
                .binary_search_by_key(&first, |unsolved_target| unsolved_target.target)
                .ok()?;
            Some(UnsolvedTarget { target, ..unsolved[index] })
        });
        unsolved.extend(unsolved_duplicates.collect::<Vec<_>>());
        unsolved.sort_by_key(|unsolved_target| unsolved_target.target);
        self.reject_unsolved(&unsolved)?;
        Ok((outputs, unsolved))
    }

    fn solve_group(
        &self,
        first: usize,
        duplicates: &DuplicateTargets,
        Workspace { ranking, local, fallback }: &mut Workspace,
        visit: &mut dyn FnMut(&mut LocalSolver),
        unsolved: &mut Vec<UnsolvedTarget>,
    ) {
        self.targets.load_group(&self.cloud.index, first, &mut local.group);
        let start = self.find_initial_support(
            &local.group,
            matches!(self.targets, Targets::Samples),
            ranking,
        );
        let mut pending = local.group.active
            & !select_lanes(|lane| duplicates.should_skip(local.group.rows[lane]));
        let outside = select_lanes(|lane| self.is_outside(local.group.rows[lane]));
        for lane in iter_lanes((start.maybe_in_void | outside) & pending) {
            if outside >> lane & 1 == 1
                || !fallback.is_covered(self, &local.group.broadcast_lane(lane))
            {
                pending &= !(1 << lane);
                let target = local.group.rows[lane];
                unsolved.push(UnsolvedTarget {
                    target,
                    cause: UnsolvedCause::Outside,
                    neighbours: 0,
                    radius: start.radius[lane],
                });
            }
        }

        let bound = |lane: usize| match pending >> lane & 1 {
            1 => self.compute_squared_bound(start.radius[lane]),
            _ => -1.0,
        };
        let limit = MAX_GROUPED_NEIGHBOURS.max(8 * self.get_min_point_count());
        self.cloud.index.list_neighbours(
            &local.group,
            Lanes::from_fn(bound),
            limit,
            &mut local.patch.lists,
        );
        (local.radius, local.anchor) = (start.radius, start.anchor);
        local.factorise_moments(self);
        local.solved = pending
            & select_lanes(|lane| local.fit_quality.quality[lane] >= self.get_quality_threshold());
        if local.solved != 0 {
            visit(local);
        }

        for lane in iter_lanes(pending & !local.solved) {
            let anchor = start.anchor.map(|anchor| anchor[lane]);
            match fallback.solve_target(
                self,
                local.group.broadcast_lane(lane),
                start.radius[lane],
                anchor,
            ) {
                Ok(single_target) => visit(single_target),
                Err(unsolved_target) => unsolved.push(unsolved_target),
            }
        }
    }

    /// The quality that ends the search for a radius.
    pub fn get_quality_threshold(&self) -> f64 {
        match self.rule {
            RadiusRule::Nearest { .. } => quality::GOOD_QUALITY,
            RadiusRule::Fixed(_) => quality::MIN_FIXED_RADIUS_QUALITY,
        }
    }

    #[inline]
    pub fn compute_squared_bound(&self, radius: f64) -> f64 {
        match self.rule {
            RadiusRule::Nearest { .. } => radius * radius,
            RadiusRule::Fixed(_) => compute_squared_limit(radius),
        }
    }

    pub fn find_initial_support(
        &self,
        group: &TargetGroup,
        on_samples: bool,
        ranking: &mut Ranking,
    ) -> InitialSupport {
        match self.rule {
            RadiusRule::Fixed(radii) => {
                let radius = Lanes::from_fn(|lane| radii[group.rows[lane].min(radii.len() - 1)]);
                InitialSupport { radius, anchor: None, maybe_in_void: 0 }
            }
            RadiusRule::Nearest { count, factor } => {
                let anchor = self.find_kth_squared_distance(group, count, on_samples, ranking);
                let far = select_lanes(|lane| {
                    ranking.smallest[0][lane] > VOID_DISTANCE_FRACTION * anchor[lane]
                });
                let radius = Lanes::from_fn(|lane| anchor[lane].sqrt() * factor);
                InitialSupport {
                    radius,
                    anchor: Some(anchor),
                    maybe_in_void: far & !ranking.coincident,
                }
            }
        }
    }

    /// The squared distance to the k-th nearest point, or to the farthest if there are fewer than
    /// k. Duplicate points count as one.
    pub fn find_kth_squared_distance(
        &self,
        group: &TargetGroup,
        count: usize,
        on_samples: bool,
        ranking: &mut Ranking,
    ) -> Lanes {
        let largest = |lane: usize| {
            group.centre.iter().fold(0.0, |maximum, axis| axis[lane].abs().max(maximum))
        };
        let floor = Lanes::from_fn(|lane| self.cloud.scale.compute_resolution(largest(lane)));
        let ranks = count - usize::from(on_samples);
        match self.deduplicated {
            Some((index, _)) => {
                index.rank_distances(&group.with_cells(&index.cells), ranks, floor * floor, ranking)
            }
            None => self.cloud.index.rank_distances(group, ranks, floor * floor, ranking),
        }
        Lanes::from_fn(|lane| {
            let others = count - usize::from(on_samples || ranking.coincident >> lane & 1 == 1);
            let mut ranks = ranking.smallest[..others].iter().rev().map(|rank| rank[lane]);
            ranks
                .find(|&square| square < UNFILLED_DISTANCE)
                .unwrap_or(floor[lane].powi(2).max(f64::MIN_POSITIVE))
        })
    }

    /// Fails early if the whole cloud lies on one curve, where every target would exhaust the
    /// fallback.
    fn reject_degenerate_cloud(&self) -> Result<()> {
        let count = self.get_target_count();
        if self.allow_unsolved || count == 0 {
            return Ok(());
        }
        let mut workspace = Workspace::default();
        let (mut probed_count, mut good_count) = (0, 0);
        for first in (0..count).step_by(count.div_ceil(PROBED_GROUP_COUNT)) {
            let mut visit = |local: &mut LocalSolver| {
                let qualities =
                    iter_lanes(local.solved).map(|lane| local.fit_quality.quality[lane]);
                good_count += qualities.filter(|&quality| quality >= quality::GOOD_QUALITY).count();
            };
            self.solve_group(
                first,
                &DuplicateTargets::default(),
                &mut workspace,
                &mut visit,
                &mut Vec::new(),
            );
            probed_count += LANES.min(count - first);
            if good_count == probed_count {
                return Ok(());
            }
        }
        if 4 * good_count >= probed_count {
            return Ok(());
        }
        workspace.fallback.find_degenerate_degree(self).map_or(Ok(()), |degree| {
            Err(Error::DegenerateCloud {
                degree,
                order: self.basis.get_order(),
                dimension: self.basis.get_dimension(),
            })
        })
    }

    fn reject_unsolved(&self, unsolved: &[UnsolvedTarget]) -> Result<()> {
        let Some(first) = unsolved.first().filter(|_| !self.allow_unsolved) else { return Ok(()) };
        let &UnsolvedTarget { target, cause, neighbours: found, radius } = first;
        let (order, dimension, targets) =
            (self.basis.get_order(), self.basis.get_dimension(), self.get_target_count());
        Err(match (self.rule, cause) {
            (RadiusRule::Fixed(_), UnsolvedCause::TooFewNeighbours) => Error::TooFewNeighbours {
                target,
                found,
                required: self.get_min_point_count(),
                radius,
                order,
                dimension,
            },
            (RadiusRule::Fixed(_), _) => {
                Error::DegenerateNeighbours { target, found, radius, order }
            }
            _ if unsolved.len() < targets => return Ok(()),
            _ if unsolved
                .iter()
                .all(|unsolved_target| unsolved_target.cause == UnsolvedCause::Outside) =>
            {
                Error::TargetsOutside { targets }
            }
            _ => Error::NothingSolved { targets, order },
        })
    }
}
