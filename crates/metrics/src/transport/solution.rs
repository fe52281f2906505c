//! An optimal plan with its certificate.

use crate::geometry::group_by_key;
use crate::statistics::sum_compensated;

/// One entry of a transport plan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlanEntry {
    /// The row in the first set.
    pub from: usize,
    /// The row in the second set.
    pub to: usize,
    /// The fraction of the total mass that moves between them.
    pub mass: f64,
}

/// An optimal plan, its value, and the proof that it is optimal.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Transport {
    /// The Wasserstein distance: the p-th root of `cost`.
    pub distance: f64,
    /// Σ πᵢⱼ cᵢⱼ, with the masses of each set summing to 1.
    pub cost: f64,
    /// The fewer than N + M entries that are not zero, sorted by `from` and then `to`.
    pub plan: Vec<PlanEntry>,
    /// The dual potentials `[u, v]`, one per row of each set, with uᵢ + vⱼ ≤ cᵢⱼ for all pairs,
    /// up to the rounding of that sum. Masked rows hold 0 and take no part.
    pub potentials: [Vec<f64>; 2],
    /// `cost` minus the dual value Σ aᵢuᵢ + Σ bⱼvⱼ. No plan is cheaper by more than this.
    pub duality_gap: f64,
}

impl Transport {
    /// Multiplies every cost and potential by `factor`.
    pub(super) fn scale_costs(mut self, factor: f64) -> Self {
        let potentials = self.potentials.iter_mut().flatten();
        for value in potentials.chain([&mut self.cost, &mut self.duality_gap]) {
            // Zero stays zero even if the factor has overflowed.
            *value = if *value == 0.0 { 0.0 } else { *value * factor };
        }
        self
    }
}

/// A solver's result, in the solver's indices.
pub(super) struct Solution {
    /// Source, sink and mass.
    pub flows: Vec<(u32, u32, f64)>,
    pub cost: f64,
    potentials: [Vec<f64>; 2],
}

impl Solution {
    pub fn new(
        flows: Vec<(u32, u32, f64)>,
        cost: impl Fn(u32, u32) -> f64,
        mut potentials: [Vec<f64>; 2],
    ) -> Self {
        let cost = sum_compensated(flows.iter().map(|&(i, j, mass)| mass * cost(i, j)));
        if cost == 0.0 {
            // No cost is negative, so zero potentials prove this without any rounding.
            potentials.iter_mut().for_each(|side| side.fill(0.0));
        }
        Self { flows, cost, potentials }
    }

    pub fn into_transposed(mut self) -> Self {
        (self.flows.iter_mut()).for_each(|(i, j, _)| std::mem::swap(i, j));
        self.potentials.reverse();
        self
    }

    /// Converts to the caller's row indices, given each point's row and weight and each set's
    /// length.
    pub fn into_transport(
        self,
        rows: [&[u32]; 2],
        weights: [&[f64]; 2],
        lens: [usize; 2],
    ) -> Transport {
        let flow = |&(i, j, mass): &(u32, u32, f64)| PlanEntry {
            from: rows[0][i as usize] as usize,
            to: rows[1][j as usize] as usize,
            mass,
        };
        let sources = self.flows.iter().map(|flow| rows[0][flow.0 as usize]);
        let (order, _) = group_by_key(sources.zip(0..), lens[0]);
        let mut plan: Vec<PlanEntry> =
            order.iter().map(|&k| flow(&self.flows[k as usize])).collect();
        for flows in plan.chunk_by_mut(|a, b| a.from == b.from) {
            flows.sort_unstable_by_key(|flow| flow.to);
        }
        let terms = |side: usize| self.potentials[side].iter().zip(weights[side]);
        let dual = sum_compensated(terms(0).chain(terms(1)).map(|(p, weight)| p * weight));
        let potentials = [0, 1].map(|side| {
            let mut all = vec![0.0; lens[side]];
            for (&row, &potential) in rows[side].iter().zip(&self.potentials[side]) {
                all[row as usize] = potential;
            }
            all
        });
        Transport {
            distance: self.cost,
            cost: self.cost,
            plan,
            potentials,
            duality_gap: (self.cost - dual).abs(),
        }
    }
}
