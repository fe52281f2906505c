//! The spanning tree of the network simplex, and its pivot.
//!
//! Sources are nodes `0..n` and sinks follow. Potentials p make c − p(source) + p(sink) zero on
//! every arc of the tree, so p is u on a source and −v on a sink.

use super::masses::Mass;
use super::tour::Tour;

/// An arc of the tree. Here sinks are numbered from zero.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arc {
    pub source: u32,
    pub sink: u32,
    pub flow: Mass,
    pub cost: f64,
}

#[derive(Clone, Copy, Default)]
struct Link {
    parent: u32,
    /// The node count of the subtree. An ancestor's is larger, which determines the end of a cycle
    /// to advance.
    size: u32,
}

const ROOT: u32 = 0;

pub(super) struct Basis {
    pub sources: u32,
    links: Vec<Link>,
    /// Of the arc from each node to its parent.
    flows: Vec<Mass>,
    costs: Vec<f64>,
    pub tour: Tour,
    /// The largest magnitude of a potential or of a change to one since the potentials were last
    /// recomputed.
    magnitude: f64,
    /// The two halves of the latest cycle, from the source and from the sink upwards.
    paths: [Vec<u32>; 2],
}

impl Basis {
    /// From the arcs of a spanning tree.
    pub fn new(sources: usize, arcs: &[Arc]) -> Self {
        let (sources, nodes) = (sources as u32, arcs.len() + 1);
        // Each node's arcs as a linked list of half-arcs: 2k leaves arc k's source, 2k+1 its sink.
        let mut heads = vec![u32::MAX; nodes];
        let mut following = Vec::with_capacity(2 * arcs.len());
        for node in arcs.iter().flat_map(|arc| [arc.source, sources + arc.sink]) {
            let half = following.len() as u32;
            following.push(std::mem::replace(&mut heads[node as usize], half));
        }
        let mut links = vec![Link { parent: 0, size: 1 }; nodes];
        let (mut flows, mut costs) = (vec![0; nodes], vec![0.0; nodes]);
        let mut order = vec![ROOT];
        let mut node = ROOT;
        while order.len() < 2 * nodes {
            let (half, link) = (heads[node as usize] as usize, links[node as usize]);
            let Some(arc) = arcs.get(half / 2) else {
                order.push(nodes as u32 + node);
                if node != ROOT {
                    links[link.parent as usize].size += link.size;
                }
                node = link.parent;
                continue;
            };
            heads[node as usize] = following[half];
            let child = [sources + arc.sink, arc.source][half % 2];
            if child != link.parent {
                links[child as usize].parent = node;
                (flows[child as usize], costs[child as usize]) = (arc.flow, arc.cost);
                order.push(child);
                node = child;
            }
        }
        let (tour, magnitude) = build_tour(&order, sources, &links, &costs);
        Self { sources, links, flows, costs, tour, magnitude, paths: Default::default() }
    }

    pub fn get_node_count(&self) -> usize {
        self.links.len()
    }

    pub fn collect_arcs(&self) -> Vec<Arc> {
        let arc = |node: usize| {
            let ends = [node as u32, self.links[node].parent];
            Arc {
                source: ends[0].min(ends[1]),
                sink: ends[0].max(ends[1]) - self.sources,
                flow: self.flows[node],
                cost: self.costs[node],
            }
        };
        (1..self.get_node_count()).map(arc).collect()
    }

    /// The dual potentials u and v.
    pub fn collect_potentials(&self) -> (Vec<f64>, Vec<f64>) {
        let at = |node| self.tour.get_potential(node);
        let sinks = self.sources..self.get_node_count() as u32;
        ((0..self.sources).map(at).collect(), sinks.map(|node| -at(node)).collect())
    }

    /// Negative reduced costs of smaller magnitude may be rounding error, which accumulates as a
    /// random walk over at most N arcs of a path or N pivots.
    pub fn get_tolerance(&self) -> f64 {
        (16.0 + 4.0 * (self.get_node_count() as f64).sqrt()) * f64::EPSILON * self.magnitude
    }

    /// Recomputes the potentials from the costs, which removes the rounding error of past pivots.
    pub fn recompute_potentials(&mut self) {
        let order = self.tour.collect_tokens(ROOT);
        (self.tour, self.magnitude) = build_tour(&order, self.sources, &self.links, &self.costs);
    }

    /// Pivots on the entering arc between two nodes, whose `reduced` cost is negative.
    pub fn pivot_on_arc(&mut self, source: u32, sink: u32, cost: f64, reduced: f64) {
        self.trace_cycle(source, sink);
        // Flow increases on the entering arc, so along each half it alternately decreases and
        // increases.
        let (mut moved, mut side, mut height) = (Mass::MAX, 0, 0);
        for (half, path) in self.paths.iter().enumerate() {
            for (step, &node) in path.iter().enumerate().step_by(2) {
                if self.flows[node as usize] < moved {
                    (moved, side, height) = (self.flows[node as usize], half, step);
                }
            }
        }
        let stem = &self.paths[side][..=height];
        let size = self.links[stem[height] as usize].size;
        for (half, path) in self.paths.iter().enumerate() {
            let mut change = -moved;
            for &node in path {
                self.flows[node as usize] += change;
                change = -change;
            }
            if half == side {
                let shrunk = &path[height + 1..];
                (shrunk.iter()).for_each(|&node| self.links[node as usize].size -= size);
            } else {
                (path.iter()).for_each(|&node| self.links[node as usize].size += size);
            }
        }
        let (new_parent, change) = [(sink, reduced), (source, -reduced)][side];
        let (mut link, mut flow, mut cost) = (Link { parent: new_parent, size }, moved, cost);
        for &node in stem {
            let old = std::mem::replace(&mut self.links[node as usize], link);
            (link.parent, link.size) = (node, size - old.size);
            std::mem::swap(&mut self.flows[node as usize], &mut flow);
            std::mem::swap(&mut self.costs[node as usize], &mut cost);
        }
        let is_majority = 2 * size as usize > self.get_node_count();
        self.tour.move_subtree(stem, new_parent, change, is_majority);
        self.magnitude = self.magnitude.max(-reduced);
    }

    /// Collects the paths from both nodes up to their lowest common ancestor, which is excluded.
    fn trace_cycle(&mut self, mut left: u32, mut right: u32) {
        let [from_left, from_right] = &mut self.paths;
        from_left.clear();
        from_right.clear();
        while left != right {
            let (l, r) = (self.links[left as usize], self.links[right as usize]);
            if l.size < r.size {
                from_left.push(left);
                left = l.parent;
            } else {
                from_right.push(right);
                right = r.parent;
            }
        }
    }
}

/// The tour in this `order` with potentials summed from the root, and their magnitude.
fn build_tour(order: &[u32], sources: u32, links: &[Link], costs: &[f64]) -> (Tour, f64) {
    let mut potentials = vec![0.0; links.len()];
    let mut magnitude = 0.0_f64;
    for &node in order[1..].iter().filter(|&&t| (t as usize) < links.len()) {
        let cost = costs[node as usize];
        let above = potentials[links[node as usize].parent as usize];
        potentials[node as usize] = above + if node < sources { cost } else { -cost };
        magnitude = magnitude.max(potentials[node as usize].abs());
    }
    (Tour::new(order, &potentials), magnitude)
}
