//! The outflow boundary condition of a first-order equation.
//!
//! Fixing the value at an outflow boundary is ill-posed, and reflects a sawtooth wave. So where the
//! sign of ∂f/∂u_x shows that the characteristic leaves the domain, the rate uses upwind
//! differences.

use ndarray::Array1;

use crate::{Equation, Factor, Model, grid::Grid};

pub(crate) struct OutflowBoundary<'a> {
    equation: &'a Equation,
    grid_steps: Vec<f64>,
    nodes: Vec<BoundaryNode>,
}

struct BoundaryNode {
    node: usize,
    /// [axis][before, after]: up to two adjacent nodes inside the samples.
    neighbours: Vec<[Vec<usize>; 2]>,
}

impl<'a> OutflowBoundary<'a> {
    /// `None` unless the model is one equation in first derivatives. `initial_state` is NaN outside the samples.
    pub fn new(
        model: &'a Model,
        grid: &Grid,
        initial_state: &Array1<f64>,
        is_fixed: &[bool],
    ) -> Option<Self> {
        let [equation] = model.equations.as_slice() else { return None };
        let mut factors = equation.terms.iter().flat_map(|(term, _)| &term.0);
        factors.all(|factor| factor.compute_degree() <= 1).then_some(())?;
        let side = |node: usize, axis: usize, sign: isize| {
            let grid_axis = &grid.axes[axis];
            let stride: usize =
                grid.axes[axis + 1..].iter().map(|grid_axis| grid_axis.len).product();
            let (current, len) = (node / stride % grid_axis.len, grid_axis.len as isize);
            let indices = (1..=2).map(|count| current as isize + sign * count);
            let indices =
                indices.take_while(|index| grid_axis.is_periodic || (0..len).contains(index));
            let nodes = indices
                .map(|index| node - current * stride + index.rem_euclid(len) as usize * stride);
            nodes.take_while(|&other| !initial_state[other].is_nan()).collect()
        };
        let edge = |node| {
            let sides = (0..grid.axes.len()).map(|axis| [-1, 1].map(|sign| side(node, axis, sign)));
            BoundaryNode { node, neighbours: sides.collect() }
        };
        let edges = (0..is_fixed.len())
            .filter(|&node| is_fixed[node] && !initial_state[node].is_nan())
            .map(edge);
        let steps = grid.axes.iter().map(|grid_axis| grid_axis.step).collect();
        Some(Self { equation, grid_steps: steps, nodes: edges.collect() })
    }

    /// Sets the rate at the boundary nodes: upwind at an outflow, and 0 elsewhere.
    pub fn set_boundary_rates(&self, state: &Array1<f64>, rate: &mut Array1<f64>) {
        for edge in &self.nodes {
            rate[edge.node] = self.compute_upwind_rate(edge, state).unwrap_or(0.0);
        }
    }

    fn compute_upwind_rate(&self, edge: &BoundaryNode, state: &Array1<f64>) -> Option<f64> {
        let u = state[edge.node];
        let differentiate = |axis: usize, side: usize| {
            let outward = match edge.neighbours[axis][side][..] {
                [near] => state[near] - u,
                [near, far] => 2.0 * state[near] - 1.5 * u - 0.5 * state[far],
                _ => return None,
            };
            Some([-outward, outward][side] / self.grid_steps[axis])
        };
        let axes = 0..self.grid_steps.len();
        let one_sided = axes
            .clone()
            .map(|axis| differentiate(axis, 0).or(differentiate(axis, 1)).unwrap_or(0.0));
        let one_sided = Vec::from_iter(one_sided);
        let upwind = axes.map(|axis| match self.compute_sensitivity(axis, u, &one_sided) {
            0.0 => Some(one_sided[axis]),
            sensitivity => differentiate(axis, usize::from(sensitivity > 0.0)),
        });
        let gradient: Vec<f64> = upwind.collect::<Option<_>>()?;
        let terms = self.equation.terms.iter().map(|(term, coefficient)| {
            term.0.iter().fold(*coefficient, |product, factor| {
                product * evaluate_factor(factor, u, &gradient)
            })
        });
        Some(terms.sum())
    }

    /// ∂f/∂u_x along an axis, which is minus the speed.
    fn compute_sensitivity(&self, axis: usize, u: f64, gradient: &[f64]) -> f64 {
        let terms = self.equation.terms.iter().map(|(term, coefficient)| {
            // The product rule, on pairs of a value and its derivative.
            let product =
                term.0.iter().fold((*coefficient, 0.0), |(product, derivative), factor| {
                    let current = evaluate_factor(factor, u, gradient);
                    (
                        product * current,
                        derivative * current + product * factor.derivative[axis] as f64,
                    )
                });
            product.1
        });
        terms.sum()
    }
}

fn evaluate_factor(factor: &Factor, u: f64, gradient: &[f64]) -> f64 {
    factor.derivative.iter().position(|&count| count == 1).map_or(u, |axis| gradient[axis])
}
