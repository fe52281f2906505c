//! Neighbour count, radius and conditioning of each target's fit.

use crate::{
    Reconstruction, Result, UnsolvedTarget,
    duplicate_targets::DuplicateTargets,
    lanes::{Lanes, iter_lanes, resize_zeroed},
    local::LocalSolver,
    plan::Plan,
};

/// Diagnostics for each target, in the caller's order.
#[derive(Clone, Debug)]
pub struct FitDiagnostics {
    /// The number of points within the radius.
    pub neighbours: Vec<usize>,
    /// The support radius ε.
    pub radius: Vec<f64>,
    /// The trace of the inverse of the moment matrix scaled to a unit diagonal. It is within a
    /// factor of the basis size of the condition number, and infinite for an unsolved target.
    pub condition: Vec<f64>,
    /// The targets without a fit, by row.
    pub unsolved: Vec<UnsolvedTarget>,
}

impl Reconstruction<'_> {
    /// The neighbour count, radius and conditioning of each target. Unsolved targets are reported
    /// here, and are never an error.
    ///
    /// # Errors
    /// If the settings are incompatible, or the cloud has too few points.
    pub fn compute_diagnostics(&self) -> Result<FitDiagnostics> {
        let plan = Plan { allow_unsolved: true, ..Plan::new(self)? };
        type Job = (Vec<Lanes>, Vec<(usize, usize, f64, f64)>);
        let visit = |(column, entries): &mut Job, local: &mut LocalSolver| {
            let mut trace = Lanes::ZERO;
            for (index, &diagonal) in local.factors.diagonal.iter().enumerate() {
                resize_zeroed(column, plan.space.get_size())[index] = diagonal;
                local.factors.solve_in_place(column);
                trace += column[index];
            }
            let entry = |lane: usize| {
                (
                    local.group.rows[lane],
                    local.patch.lists.counts[lane],
                    local.radius[lane],
                    trace[lane],
                )
            };
            entries.extend(iter_lanes(local.solved).map(entry));
        };
        let duplicates = DuplicateTargets::from_plan(&plan, &[], 1);
        let (solved, unsolved) =
            plan.sweep_targets(&duplicates, visit, |job| std::mem::take(&mut job.1))?;
        let count = plan.get_target_count();
        let (mut neighbours, mut radius, mut condition) =
            (vec![0; count], vec![0.0; count], vec![0.0; count]);
        let failed = unsolved.iter().map(|unsolved_target| {
            (
                unsolved_target.target,
                unsolved_target.neighbours,
                unsolved_target.radius,
                f64::INFINITY,
            )
        });
        for entry in solved.into_iter().flatten().chain(failed) {
            let target = entry.0;
            (_, neighbours[target], radius[target], condition[target]) = entry;
        }
        for (row, first) in duplicates.iter_skipped() {
            (neighbours[row], radius[row]) = (neighbours[first], radius[first]);
            condition[row] = condition[first];
        }
        Ok(FitDiagnostics { neighbours, radius, condition, unsolved })
    }
}
