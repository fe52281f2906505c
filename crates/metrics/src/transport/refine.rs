//! Refinement of a feasible spanning tree from a coarser level.

use std::ops::Range;

use sciml_base::Cancelled;

use super::basis::Arc;
use super::costs::Costs;
use super::masses::Mass;

/// The nodes, out of `len`, that were merged into `parent`.
pub(super) fn get_children(parent: u32, run: usize, len: usize) -> Range<u32> {
    parent * run as u32..((parent + 1) * run as u32).min(len as u32)
}

/// A spanning tree that carries the supplies and demands in `masses`.
///
/// `solve` returns such a tree for the coarser costs and masses. Its last argument is the number of
/// sources and of sinks per coarse node.
pub(super) fn solve_from_coarser<C: Costs>(
    costs: &C,
    masses: [&[Mass]; 2],
    solve: impl FnOnce(&C, [&[Mass]; 2], [usize; 2]) -> Result<Vec<Arc>, Cancelled>,
) -> Result<Vec<Arc>, Cancelled> {
    let (n, m) = costs.get_shape();
    if n == 1 && m == 1 {
        return Ok(vec![Arc {
            source: 0,
            sink: 0,
            flow: masses[0][0],
            cost: costs.get_cost(0, 0),
        }]);
    }
    // A side with at most half as many nodes as the other is not coarsened.
    let runs = [(n, m), (m, n)].map(|(own, other)| if 2 * own > other { 2 } else { 1 });
    let [supplies, demands] = [0, 1].map(|side| -> Vec<Mass> {
        let runs = masses[side].chunks(runs[side]);
        runs.map(|run| run.iter().sum()).collect()
    });
    let coarse = solve(&costs.to_coarser(runs), [&supplies, &demands], runs)?;
    Ok(refine_tree(costs, &coarse, runs, masses))
}

/// Splits a coarse spanning tree into one on the children, minimising the cost of each coarse node
/// and arc independently. The perturbed masses never tie, so the result is again a spanning tree.
fn refine_tree(
    costs: &impl Costs,
    coarse: &[Arc],
    runs: [usize; 2],
    masses: [&[Mass]; 2],
) -> Vec<Arc> {
    // A single child is used for both positions.
    let children = |arc: &Arc, side: usize| {
        let all = get_children([arc.source, arc.sink][side], runs[side], masses[side].len());
        [all.start, all.end - 1]
    };
    let tables: Vec<[[f64; 2]; 2]> = (coarse.iter())
        .map(|arc| children(arc, 0).map(|i| children(arc, 1).map(|j| costs.get_cost(i, j))))
        .collect();
    // The part of each arc's flow that goes to the first child, assigned greedily by relative cost.
    let [supplied, demanded] = [0, 1].map(|side| {
        let relative_cost =
            |[[c00, c01], [c10, c11]]: [[f64; 2]; 2]| c00 - c11 + [c01 - c10, c10 - c01][side];
        let mut order: Vec<(f64, usize)> =
            tables.iter().map(|&c| relative_cost(c)).zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut remaining, mut taken) = (masses[side].to_vec(), vec![0; coarse.len()]);
        for (_, k) in order {
            let remaining = &mut remaining[children(&coarse[k], side)[0] as usize];
            taken[k] = coarse[k].flow.min(*remaining);
            *remaining -= taken[k];
        }
        taken
    });
    let mut arcs = Vec::with_capacity(masses[0].len() + masses[1].len());
    for (k, (arc, c)) in coarse.iter().zip(&tables).enumerate() {
        let (s, d) = (supplied[k], demanded[k]);
        let straight = c[0][0] + c[1][1] <= c[0][1] + c[1][0];
        let corner = if straight { s.min(d) } else { (s + d - arc.flow).max(0) };
        let flows = [[corner, s - corner], [d - corner, arc.flow - s - d + corner]];
        for (i, j) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            if flows[i][j] > 0 {
                arcs.push(Arc {
                    source: children(arc, 0)[i],
                    sink: children(arc, 1)[j],
                    flow: flows[i][j],
                    cost: c[i][j],
                });
            }
        }
    }
    arcs
}
