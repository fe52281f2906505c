//! Computation of stencil weights.

use std::sync::Arc;

use ndarray::Array2;

use super::{
    Stencils,
    storage::{Chunk, Pattern, StencilStorage},
};
use crate::{
    Cloud, Gmls, Operator, Reconstruction, Result,
    duplicate_targets::DuplicateTargets,
    lanes::{LANES, Lanes, as_flat, iter_lanes, resize_zeroed},
    local::LocalSolver,
    plan::Plan,
    target_functional::{TargetFunctional, TermFactors},
};

/// One operator's weights for one job.
#[derive(Default)]
struct OperatorWeights {
    weights: Vec<f64>,
    /// [row, output, input].
    neumann: Vec<f64>,
}

#[derive(Default)]
struct Scratch {
    chunk: Chunk,
    operator_weights: Vec<OperatorWeights>,
    factors: TermFactors,
    functionals: Vec<Lanes>,
    dual: Vec<Lanes>,
    /// [output, input, slot].
    weights: Vec<Lanes>,
}

impl Gmls {
    /// Calls [`Reconstruction::stencils`] with the points of the cloud as targets.
    pub fn stencils(&self, cloud: &Cloud, operator: Operator) -> Result<Stencils> {
        self.on(cloud).stencils(operator)
    }
}

impl Reconstruction<'_> {
    /// The stencils of an operator, to apply to any number of fields or to solve with.
    ///
    /// # Errors
    /// If the settings are incompatible, or the cloud cannot support the order.
    pub fn stencils(&self, operator: Operator) -> Result<Stencils> {
        Ok(self.build_stencils_for(&[operator])?.swap_remove(0))
    }

    /// The stencils of several operators, for the cost of one search and one factorisation.
    ///
    /// # Errors
    /// As for [`stencils`](Self::stencils).
    pub fn build_stencils_for(&self, operators: &[Operator]) -> Result<Vec<Stencils>> {
        let plan = Plan::new(self)?;
        let target_functionals = operators
            .iter()
            .map(|operator| TargetFunctional::new(&plan, operator))
            .collect::<Result<Vec<_>>>()?;
        if self.normals.is_some()
            && target_functionals.iter().any(|target_functional| target_functional.components > 1)
        {
            return Err(crate::Error::Unsupported(
                "stencils under a Neumann constraint need an operator on scalars",
            ));
        }
        let visit = |scratch: &mut Scratch, local: &mut LocalSolver| {
            scratch.chunk.append_rows(&plan, local, local.solved);
            scratch
                .operator_weights
                .resize_with(target_functionals.len(), OperatorWeights::default);
            for (index, target_functional) in target_functionals.iter().enumerate() {
                scratch.solve_weights(&plan, target_functional, local);
                scratch.record_weights(&plan, index, local);
            }
        };
        let duplicates = DuplicateTargets::from_plan(&plan, operators, 1);
        let (jobs, unsolved) = plan.sweep_targets(&duplicates, visit, |scratch| {
            scratch.take_results(target_functionals.len())
        })?;
        let is_solved = |row| {
            unsolved.binary_search_by_key(&row, |unsolved_target| unsolved_target.target).is_err()
        };
        let duplicates = duplicates.iter_skipped().filter(|&(row, _)| is_solved(row)).collect();

        let (chunks, mut operator_weights): (Vec<_>, Vec<_>) = jobs.into_iter().unzip();
        let pattern = Arc::new(Pattern::new(self.cloud.len(), chunks, duplicates, unsolved));
        let assemble = |(index, target_functional): (usize, TargetFunctional)| {
            let neumann_weights = self.normals.as_ref().map(|_| {
                let mut table =
                    Array2::zeros((pattern.target_count, target_functional.get_output_count()));
                for (chunk, job) in pattern.chunks.iter().zip(&operator_weights) {
                    for (&target, row) in chunk
                        .targets
                        .iter()
                        .zip(job[index].neumann.chunks(target_functional.get_output_count()))
                    {
                        table.row_mut(target as usize).assign(&ndarray::aview1(row));
                    }
                }
                for &(row, first) in &pattern.duplicates {
                    let shared = table.row(first).to_owned();
                    table.row_mut(row).assign(&shared);
                }
                table
            });
            let weights = operator_weights
                .iter_mut()
                .map(|job| std::mem::take(&mut job[index].weights))
                .collect();
            let block_size = target_functional.get_output_count() * target_functional.inputs;
            Stencils {
                storage: StencilStorage { pattern: Arc::clone(&pattern), weights, block_size },
                inputs: target_functional.inputs,
                shape: target_functional.shape,
                neumann_weights,
            }
        };
        Ok(target_functionals.into_iter().enumerate().map(assemble).collect())
    }
}

impl Scratch {
    fn solve_weights(
        &mut self,
        plan: &Plan,
        target_functional: &TargetFunctional,
        local: &mut LocalSolver,
    ) {
        let (width, per_output) =
            (plan.get_coefficient_count(), target_functional.components * plan.basis.get_size());
        target_functional.compute_factors(plan, local, &mut self.factors);
        let functionals =
            resize_zeroed(&mut self.functionals, target_functional.get_output_count() * per_output);
        for (term, &factor) in target_functional.terms.iter().zip(&self.factors.per_term) {
            functionals[term.output * per_output + term.coefficient] = factor;
        }
        self.dual.resize(width, Lanes::ZERO);
        self.weights.resize(
            target_functional.get_output_count() * target_functional.inputs * local.patch.slots,
            Lanes::ZERO,
        );
        let stencils = self.weights.chunks_mut(plan.inputs * local.patch.slots);
        for (functional, weights) in functionals.chunks(width).zip(stencils) {
            local.compute_stencil(plan, functional, &mut self.dual, weights);
        }
    }

    fn record_weights(&mut self, plan: &Plan, operator: usize, local: &LocalSolver) {
        let (operator_weights, patch) = (&mut self.operator_weights[operator], &local.patch);
        for lane in iter_lanes(local.solved) {
            let count = patch.lists.counts[lane];
            for stencil in self.weights.chunks(patch.slots) {
                if patch.is_single_target {
                    operator_weights.weights.extend_from_slice(&as_flat(stencil)[..count]);
                } else {
                    operator_weights
                        .weights
                        .extend(stencil[..count].iter().map(|slot| slot[lane % LANES]));
                }
            }
            if plan.normals.is_some() {
                let functionals = self.functionals.chunks(plan.get_coefficient_count());
                operator_weights.neumann.extend(
                    functionals.map(|functional| local.compute_neumann_weight(functional)[lane]),
                );
            }
        }
    }

    /// Takes a job's results, and reserves 9/8 of their size for the next job.
    fn take_results(&mut self, operators: usize) -> (Chunk, Vec<OperatorWeights>) {
        fn take_and_reserve<T>(values: &mut Vec<T>) -> Vec<T> {
            let mut full = std::mem::replace(values, Vec::with_capacity(values.len() * 9 / 8));
            full.shrink_to_fit();
            full
        }
        self.operator_weights.resize_with(operators, OperatorWeights::default);
        let Chunk { targets, ends, neighbours } = &mut self.chunk;
        let operator_weights =
            self.operator_weights.iter_mut().map(|OperatorWeights { weights, neumann }| {
                OperatorWeights {
                    weights: take_and_reserve(weights),
                    neumann: take_and_reserve(neumann),
                }
            });
        let chunk = Chunk {
            targets: take_and_reserve(targets),
            ends: take_and_reserve(ends),
            neighbours: take_and_reserve(neighbours),
        };
        (chunk, operator_weights.collect())
    }
}
