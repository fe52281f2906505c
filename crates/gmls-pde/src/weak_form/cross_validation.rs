//! Term selection by cross-validated error over several sizes of test function.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::system::WeakFormSystem;
use crate::{
    Term,
    selection::{NEGLIGIBLE_FRACTION, copy_without},
};

/// The maximum number of terms in a subset that one system proposes.
const MAX_PROPOSED_TERMS: usize = 12;

/// A term must reduce the logarithm of the squared error by this much. Interpolation errors are
/// systematic: a spurious term can explain a third of them on any number of rows.
const TERM_PENALTY: f64 = 0.5;

/// The extra penalty per factor and per derivative, so that the simplest of equal fits is selected.
const COMPLEXITY_PENALTY: f64 = 0.03;

/// The best third of the test function sizes, and at least this many, are used for validation.
const MIN_VALIDATION_SIZES: usize = 2;

pub(crate) struct CrossValidation<'a> {
    terms: &'a [Term],
    output: usize,
    /// For each validation size, its systems under each scheme.
    validation_systems: Vec<Vec<&'a WeakFormSystem>>,
}

fn find_minimum(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(f64::INFINITY, f64::min)
}

impl<'a> CrossValidation<'a> {
    /// Selects the terms of one output's equation.
    pub fn select_terms(
        systems: &'a [WeakFormSystem],
        terms: &'a [Term],
        output: usize,
    ) -> Vec<usize> {
        let propose = |system: &'a WeakFormSystem| {
            let proposals = system.gram.find_best_subsets(output, MAX_PROPOSED_TERMS);
            let single_system = Self { terms, output, validation_systems: vec![vec![system]] };
            let mut scored: Vec<_> = proposals
                .into_iter()
                .map(|selected| (single_system.compute_cost(&selected), selected))
                .collect();
            scored.sort_by(|a, b| a.0.total_cmp(&b.0));
            (system, scored)
        };
        let mut proposed: Vec<_> = systems.par_iter().map(propose).collect();
        proposed.sort_by(|a, b| a.1[0].0.total_cmp(&b.1[0].0));

        let mut sizes: Vec<usize> = Vec::new();
        for (system, _) in &proposed {
            sizes.extend((!sizes.contains(&system.size_index)).then_some(system.size_index));
        }
        sizes.truncate(sizes.len().div_ceil(3).max(MIN_VALIDATION_SIZES));
        let collect_systems =
            |&size: &usize| systems.iter().filter(|system| system.size_index == size).collect();
        let validation =
            Self { terms, output, validation_systems: sizes.iter().map(collect_systems).collect() };

        let candidates = proposed.into_iter().flat_map(|(_, scored)| scored.into_iter().take(3));
        let mut best =
            validation.find_best_subset(candidates.map(|(_, selected)| selected).collect());
        loop {
            let next = validation.find_best_subset(validation.list_adjacent_subsets(&best.1));
            if next.0 >= best.0 {
                return best.1;
            }
            best = next;
        }
    }

    /// The mean logarithm of the squared error, plus the penalty for the terms.
    fn compute_cost(&self, selected: &[usize]) -> f64 {
        let error = |systems: &Vec<&WeakFormSystem>| {
            let errors =
                systems.iter().map(|system| system.compute_validation_error(self.output, selected));
            (find_minimum(errors) + NEGLIGIBLE_FRACTION.powi(2)).ln()
        };
        let compute_penalty = |&term: &usize| {
            let complexity = self.terms[term].0.len() + self.terms[term].compute_total_degree();
            TERM_PENALTY + COMPLEXITY_PENALTY * complexity as f64
        };
        self.validation_systems.iter().map(error).sum::<f64>()
            / self.validation_systems.len() as f64
            + selected.iter().map(compute_penalty).sum::<f64>()
    }

    fn find_best_subset(&self, subsets: BTreeSet<Vec<usize>>) -> (f64, Vec<usize>) {
        let scored: Vec<_> = subsets
            .into_par_iter()
            .map(|selected| (self.compute_cost(&selected), selected))
            .collect();
        scored.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((f64::INFINITY, Vec::new()))
    }

    /// The subsets with one term removed, added or exchanged. Each validation system proposes its
    /// best addition.
    fn list_adjacent_subsets(&self, selected: &[usize]) -> BTreeSet<Vec<usize>> {
        let removals = (0..selected.len()).map(|index| copy_without(selected, index));
        let mut results = BTreeSet::new();
        for kept in removals.chain([selected.to_vec()]) {
            for system in self.validation_systems.iter().flatten() {
                if let Some((term, _)) = system.gram.find_best_addition(self.output, &kept) {
                    let mut longer = [&kept[..], &[term]].concat();
                    longer.sort_unstable();
                    results.insert(longer);
                }
            }
            results.insert(kept);
        }
        results
    }
}

/// The uncertainty of the least determined coefficient, on a scale that only ranks systems.
pub(crate) fn estimate_uncertainty(system: &WeakFormSystem, selected: &[Vec<usize>]) -> f64 {
    let compute_output_uncertainty = |(output, selected): (usize, &Vec<usize>)| {
        let residual = system.gram.compute_residual(output, selected);
        let gains = (0..selected.len()).map(|index| {
            system.gram.compute_residual(output, &copy_without(selected, index)) - residual
        });
        system.compute_validation_error(output, selected)
            / find_minimum(gains.chain([1.0])).max(f64::MIN_POSITIVE)
    };
    selected.iter().enumerate().map(compute_output_uncertainty).sum::<f64>()
        / system.independent_count.sqrt()
}
