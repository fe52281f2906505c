//! The sparse set of candidate arcs on which the simplex pivots.

use sciml_base::{Cancelled, ProgressStage};

use super::basis::Basis;
use super::costs::Costs;
use crate::geometry::group_by_key;

/// Block pricing: the best arc of this many sources enters. Pivots are cheap, so larger blocks are
/// no faster.
const PRICED_SOURCES: u32 = 4;

/// Progress is reported every few milliseconds.
const PIVOTS_PER_REPORT: usize = 4096;

struct Candidate {
    /// The sink's node number in the basis.
    node: u32,
    cost: f64,
}

/// Arcs grouped by source.
pub(super) struct Candidates {
    starts: Vec<usize>,
    arcs: Vec<Candidate>,
}

impl Candidates {
    /// From (source, sink) pairs, in any order and with duplicates.
    pub fn new(costs: &impl Costs, pairs: &[(u32, u32)]) -> Self {
        let (sources, sinks) = costs.get_shape();
        let (grouped, groups) = group_by_key(pairs.iter().copied(), sources);
        let (mut starts, mut arcs) = (vec![0], Vec::with_capacity(pairs.len()));
        let mut last_source = vec![u32::MAX; sinks];
        for (i, group) in (0..).zip(groups.windows(2)) {
            for &j in &grouped[group[0]..group[1]] {
                if std::mem::replace(&mut last_source[j as usize], i) != i {
                    let (node, cost) = (sources as u32 + j, costs.get_cost(i, j));
                    arcs.push(Candidate { node, cost });
                }
            }
            starts.push(arcs.len());
        }
        Self { starts, arcs }
    }

    fn get_row(&self, source: u32) -> &[Candidate] {
        &self.arcs[self.starts[source as usize]..self.starts[source as usize + 1]]
    }

    /// For each source, the `count` arcs of least reduced cost.
    pub fn select_tightest(&self, basis: &Basis, count: usize) -> Vec<(u32, u32)> {
        let mut pairs = Vec::with_capacity(self.arcs.len());
        let mut ranked = Vec::new();
        for source in 0..basis.sources {
            let rank = |arc: &Candidate| (arc.cost + basis.tour.get_potential(arc.node), arc.node);
            ranked.clear();
            ranked.extend(self.get_row(source).iter().map(rank));
            if ranked.len() > count {
                ranked.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0));
            }
            let kept = ranked.iter().take(count);
            pairs.extend(kept.map(|&(_, node)| (source, node - basis.sources)));
        }
        pairs
    }

    /// Pivots until no candidate has a negative reduced cost, then recomputes the potentials.
    pub fn optimise_basis(
        &self,
        basis: &mut Basis,
        stage: &ProgressStage,
    ) -> Result<(), Cancelled> {
        let blocks = basis.sources.div_ceil(PRICED_SOURCES);
        let (mut block, mut blocks_without_pivot, mut pivots) = (0, 0, 0);
        let mut tolerance = basis.get_tolerance();
        while blocks_without_pivot < blocks {
            let mut best = (-tolerance, None);
            for source in block * PRICED_SOURCES..basis.sources.min((block + 1) * PRICED_SOURCES) {
                let own = basis.tour.get_potential(source);
                for arc in self.get_row(source) {
                    let reduced = arc.cost + basis.tour.get_potential(arc.node) - own;
                    if reduced < best.0 {
                        best = (reduced, Some((source, arc)));
                    }
                }
            }
            block = if block + 1 == blocks { 0 } else { block + 1 };
            blocks_without_pivot += 1;
            if let (reduced, Some((source, arc))) = best {
                basis.pivot_on_arc(source, arc.node, arc.cost, reduced);
                (blocks_without_pivot, pivots) = (0, pivots + 1);
                if pivots % basis.get_node_count() == 0 {
                    basis.recompute_potentials();
                }
                if pivots % PIVOTS_PER_REPORT == 0 {
                    stage.advance_by(PIVOTS_PER_REPORT as u64)?;
                }
                tolerance = basis.get_tolerance();
            }
        }
        basis.recompute_potentials();
        Ok(())
    }
}
