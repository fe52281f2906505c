//! The network simplex from coarse to fine, with arcs generated as they are needed.
//!
//! Neighbours are merged in pairs until one source and one sink remain. Each level starts from the
//! plan of the coarser level, split among the children, and pivots on the children of the arcs that
//! were nearly tight there. A search over *all* arcs then adds those that violate the dual
//! constraints, and repeats until there are none, which proves the plan optimal.

use sciml_base::{Cancelled, ProgressStage};

use super::Solution;
use super::basis::{Arc, Basis};
use super::candidates::Candidates;
use super::costs::Costs;
use super::masses::{Mass, Masses};
use super::matrix::CostMatrix;
use super::refine::{get_children, solve_from_coarser};

/// The tightest arcs per source that stay candidates from one search to the next.
const KEPT_ARCS: usize = 16;

/// The arcs per source that a level inherits, and that a search adds. More arcs mean fewer searches
/// and costlier pricing; the run time barely changes from half to twice these values.
const INHERITED_ARCS: usize = 6;
const ADDED_ARCS: usize = 8;

/// Enough sources to estimate a sink's potential within a small fraction of the spread of its
/// costs.
const SAMPLED_SOURCES: usize = 256;

/// The lowest 1/32 of their costs are averaged: close to the minimum, but less noisy.
const QUANTILE: usize = 32;

/// The cost of a zero-flow arc is capped only if it exceeds the cap by this factor, so that capping
/// is rare and happens only where precision is affected.
const CAPPING_THRESHOLD: f64 = 16.0;

/// A relative duality gap above this triggers one more search, which usually closes it.
const MAX_RELATIVE_GAP: f64 = 1e-10;

/// The optimal plan between positive weights. It is fastest with the larger set as sources.
///
/// `is_diffuse` means that consecutive sources or sinks have dissimilar costs.
pub(super) fn solve_multiscale(
    costs: &impl Costs,
    [a, b]: [&[f64]; 2],
    is_diffuse: bool,
    stage: &ProgressStage,
) -> Result<Solution, Cancelled> {
    let masses = Masses::new(a, b);
    let both = [&masses.supplies[..], &masses.demands];
    let (mut basis, mut candidates) = match is_diffuse {
        true => build_diffuse_basis(costs, both, stage)?,
        false => build_initial_basis(costs, both, stage)?,
    };
    let mut arcs;
    loop {
        while add_violated_arcs(costs, &mut basis, &mut candidates, stage)? {}
        arcs = basis.collect_arcs();
        if !cap_zero_flow_costs(&mut arcs, &masses) {
            break;
        }
        basis = Basis::new(a.len(), &arcs);
    }
    let (mut u, v) = basis.collect_potentials();
    arcs.retain(|arc| masses.has_true_mass(arc.flow));
    // No arc is violated by more than this, so lowering u by it makes the potentials feasible.
    let slack = 2.0 * basis.get_tolerance();
    let cost: f64 = arcs.iter().map(|arc| arc.cost * masses.to_fraction(arc.flow)).sum();
    if cost > 0.0 && slack > MAX_RELATIVE_GAP * cost {
        u = costs.compute_c_transform(&v, u, stage)?;
    } else {
        u.iter_mut().for_each(|u| *u -= slack);
    }
    let flow = |arc: &Arc| (arc.source, arc.sink, masses.to_fraction(arc.flow));
    Ok(Solution::new(arcs.iter().map(flow).collect(), |i, j| costs.get_cost(i, j), [u, v]))
}

/// A basis that is optimal on candidates inherited from the coarser level.
fn build_initial_basis(
    costs: &impl Costs,
    masses: [&[Mass]; 2],
    stage: &ProgressStage,
) -> Result<(Basis, Candidates), Cancelled> {
    let (n, m) = costs.get_shape();
    let mut pairs = Vec::new();
    let arcs = solve_from_coarser(costs, masses, |coarse, masses, runs| {
        let (mut basis, mut candidates) = build_initial_basis(coarse, masses, stage)?;
        // One round is enough here: only the finest level must be optimal.
        add_violated_arcs(coarse, &mut basis, &mut candidates, stage)?;
        let limits = vec![f64::MAX; masses[0].len()];
        let priced_arcs = coarse.find_cheapest_arcs(
            &basis.collect_potentials().1,
            &limits,
            INHERITED_ARCS,
            stage,
        )?;
        let arcs = basis.collect_arcs();
        let tight = priced_arcs.iter().map(|priced_arc| (priced_arc.source, priced_arc.sink));
        for (source, sink) in tight.chain(arcs.iter().map(|arc| (arc.source, arc.sink))) {
            for i in get_children(source, runs[0], n) {
                pairs.extend(get_children(sink, runs[1], m).map(|j| (i, j)));
            }
        }
        Ok(arcs)
    })?;
    optimise_from_tree(costs, &arcs, pairs, stage)
}

/// The initial basis where coarse levels approximate fine ones poorly. Candidates then come from
/// estimated potentials: each sink's is a low quantile of its costs from a sample of sources.
fn build_diffuse_basis(
    costs: &impl Costs,
    masses: [&[Mass]; 2],
    stage: &ProgressStage,
) -> Result<(Basis, Candidates), Cancelled> {
    fn build_feasible_tree(
        costs: &impl Costs,
        masses: [&[Mass]; 2],
    ) -> Result<Vec<Arc>, Cancelled> {
        solve_from_coarser(costs, masses, |coarse, masses, _| build_feasible_tree(coarse, masses))
    }
    let (n, m) = costs.get_shape();
    let rows = n.min(SAMPLED_SOURCES);
    let sample =
        CostMatrix::from_fn((rows, m), |k, j| costs.get_cost((k * n / rows) as u32, j as u32));
    let u = sample.compute_c_transform(&vec![0.0; m], vec![f64::MAX; rows], stage)?;
    let guess = |j: u32| {
        let mut column: Vec<f64> = (0..).zip(&u).map(|(k, u)| sample.get_cost(k, j) - u).collect();
        let lowest = rows.div_ceil(QUANTILE);
        column.select_nth_unstable_by(lowest - 1, f64::total_cmp);
        column[..lowest].iter().sum::<f64>() / lowest as f64
    };
    let v: Vec<f64> = (0..m as u32).map(guess).collect();
    let priced_arcs = costs.find_cheapest_arcs(&v, &vec![f64::MAX; n], KEPT_ARCS, stage)?;
    let pairs = priced_arcs.iter().map(|priced_arc| (priced_arc.source, priced_arc.sink));
    optimise_from_tree(costs, &build_feasible_tree(costs, masses)?, pairs.collect(), stage)
}

/// Pivots from the tree `arcs` over them and the other `pairs`.
fn optimise_from_tree(
    costs: &impl Costs,
    arcs: &[Arc],
    mut pairs: Vec<(u32, u32)>,
    stage: &ProgressStage,
) -> Result<(Basis, Candidates), Cancelled> {
    pairs.extend(arcs.iter().map(|arc| (arc.source, arc.sink)));
    let mut basis = Basis::new(costs.get_shape().0, arcs);
    let candidates = Candidates::new(costs, &pairs);
    candidates.optimise_basis(&mut basis, stage)?;
    Ok((basis, candidates))
}

/// Adds the arcs that violate the dual constraints most, and pivots. Returns false if there are
/// none.
fn add_violated_arcs(
    costs: &impl Costs,
    basis: &mut Basis,
    candidates: &mut Candidates,
    stage: &ProgressStage,
) -> Result<bool, Cancelled> {
    let (mut limits, v) = basis.collect_potentials();
    // Twice the pivoting tolerance, which guarantees a pivot on an arc found here.
    (limits.iter_mut()).for_each(|limit| *limit -= 2.0 * basis.get_tolerance());
    let priced_arcs = costs.find_cheapest_arcs(&v, &limits, ADDED_ARCS, stage)?;
    if priced_arcs.is_empty() {
        return Ok(false);
    }
    let mut pairs = candidates.select_tightest(basis, KEPT_ARCS);
    pairs.extend(priced_arcs.iter().map(|priced_arc| (priced_arc.source, priced_arc.sink)));
    *candidates = Candidates::new(costs, &pairs);
    candidates.optimise_basis(basis, stage)?;
    Ok(true)
}

/// Caps the very large costs of zero-flow arcs that only keep the tree connected, as between
/// distant clusters. They would inflate the potentials, whose rounding error would then exceed the
/// relevant costs. Returns true if there were any.
///
/// No cycle can save more than the sum of the costs in use. An arc that costs twice that never
/// carries unperturbed mass, so the optimum is unchanged.
fn cap_zero_flow_costs(arcs: &mut [Arc], masses: &Masses) -> bool {
    let in_use = arcs.iter().filter(|arc| masses.has_true_mass(arc.flow));
    let cost_cap = 2.0 * in_use.map(|arc| arc.cost).sum::<f64>();
    let exceeds_cap = |arc: &Arc| cost_cap > 0.0 && arc.cost > CAPPING_THRESHOLD * cost_cap;
    let found = arcs.iter().any(exceeds_cap);
    if found {
        (arcs.iter_mut()).for_each(|arc| arc.cost = arc.cost.min(cost_cap));
    }
    found
}
