//! The steady, symmetric Navier–Stokes flow at unit speed, by Newton's method.
//!
//! With the stream function Ψ = (r − 1/r) sin θ + ψ, the vorticity ω, ξ = ln r and ν = 2/Re:
//!
//! ```text
//! ψ_ξξ + ψ_θθ + r² ω = 0
//! ν (ω_ξξ + ω_θθ) = Ψ_θ ω_ξ − Ψ_ξ ω_θ
//! C_d = 2ν ∫ (ω_ξ − ω) sin θ dθ,  on the wall from 0 to π
//! ```
//!
//! In the far field the wake's mass deficit acts as a source, whose ψ does not depend on r. So ψ_ξ
//! = 0 there, and the boundary causes no blockage.

use super::{
    CylinderFlow,
    banded::{BandLu, BandMatrix},
    polar::{ANGULAR_INTERVALS, Nodes, RADIAL_INTERVALS},
};
use crate::{Error, checks::require_parameter};
use ndarray::arr2;

/// The Reynolds numbers that the grid resolves.
pub(super) const REYNOLDS_RANGE: [f64; 2] = [0.1, 200.0];

/// The Reynolds numbers of the continuation: Newton's method converges from rest at the first, and
/// from each to the next.
const CONTINUATION_REYNOLDS: [f64; 13] =
    [1.0, 4.0, 12.0, 25.0, 45.0, 65.0, 85.0, 105.0, 122.0, 139.0, 155.0, 170.0, 185.0];

/// The tolerance on the correction of ψ and ω, far below the discretisation error.
const TOLERANCE: f64 = 1e-7;
const MAX_ITERATIONS: usize = 60;

/// The LU factors are reused while each correction is below this fraction of the previous one.
const MAX_CONTRACTION: f64 = 0.4;

/// Upwinding starts at this many radii, behind the recirculation bubble. From 30 to 100 the drag
/// changes by 0.1%.
const UPWIND_RADIUS: f64 = 50.0;

/// The output includes cells up to this many radii, the extent of the OpenFOAM mesh.
const OUTPUT_RADIUS: f64 = 100.0;

const PSI: usize = 0;
const OMEGA: usize = 1;
const UNKNOWNS_PER_RING: usize = 2 * (ANGULAR_INTERVALS - 1);
const UNKNOWN_COUNT: usize = UNKNOWNS_PER_RING * (RADIAL_INTERVALS + 1);

/// A node by its ring and ray.
type Node = (usize, usize);

/// The index of a field's value in the state; `None` on the axis, where both fields vanish.
fn find_unknown((ring, ray): Node, field: usize) -> Option<usize> {
    (1..ANGULAR_INTERVALS).contains(&ray).then(|| ring * UNKNOWNS_PER_RING + 2 * (ray - 1) + field)
}

fn get_value(state: &[f64], node: Node, field: usize) -> f64 {
    find_unknown(node, field).map_or(0.0, |index| state[index])
}

/// Three nodes with their weights in a derivative.
#[derive(Clone, Copy)]
struct Stencil([Node; 3], [f64; 3]);

impl Stencil {
    fn along_radius((ring, ray): Node, weights: [f64; 3]) -> Self {
        Self([(ring - 1, ray), (ring, ray), (ring + 1, ray)], weights)
    }

    fn along_angle((ring, ray): Node, weights: [f64; 3]) -> Self {
        Self([(ring, ray - 1), (ring, ray), (ring, ray + 1)], weights)
    }

    fn apply_to(self, state: &[f64], field: usize) -> f64 {
        (0..3).map(|k| self.1[k] * get_value(state, self.0[k], field)).sum()
    }
}

/// Accumulates one equation's residual and its row of the Jacobian.
struct RowAssembler<'a> {
    row: usize,
    state: &'a [f64],
    residual: &'a mut f64,
    jacobian: Option<&'a mut BandMatrix>,
}

impl RowAssembler<'_> {
    /// Adds to the Jacobian alone.
    fn add_to_jacobian(&mut self, factor: f64, Stencil(nodes, weights): Stencil, field: usize) {
        for (node, weight) in nodes.into_iter().zip(weights) {
            if let (Some(jacobian), Some(column)) = (&mut self.jacobian, find_unknown(node, field))
            {
                jacobian.add_entry(self.row, column, factor * weight);
            }
        }
    }

    fn add_derivative(&mut self, factor: f64, stencil: Stencil, field: usize) {
        *self.residual += factor * stencil.apply_to(self.state, field);
        self.add_to_jacobian(factor, stencil, field);
    }

    fn add_term(&mut self, factor: f64, node: Node, field: usize) {
        self.add_derivative(factor, Stencil([node; 3], [1.0, 0.0, 0.0]), field);
    }
}

/// The grid, and the initial guesses from continuation.
pub(super) struct LaminarSolver {
    xi: Nodes,
    theta: Nodes,
    /// The solutions at the first [`CONTINUATION_REYNOLDS`].
    continuation_states: Vec<Vec<f64>>,
}

pub(super) fn check_reynolds(reynolds: f64) -> Result<(), Error> {
    let expected = "from 0.1 to 200 for the built-in solver; OpenFOAM takes others";
    require_parameter(
        (REYNOLDS_RANGE[0]..=REYNOLDS_RANGE[1]).contains(&reynolds),
        "the Reynolds number",
        reynolds,
        expected,
    )
}

impl LaminarSolver {
    /// A solver for Reynolds numbers up to `max_reynolds`.
    pub fn new(max_reynolds: f64) -> Result<Self, Error> {
        check_reynolds(max_reynolds)?;
        let mut solver = Self {
            xi: Nodes::build_radial(),
            theta: Nodes::build_angular(),
            continuation_states: Vec::new(),
        };
        for step_reynolds in CONTINUATION_REYNOLDS
            .into_iter()
            .take_while(|&step_reynolds| step_reynolds < max_reynolds)
        {
            solver.continuation_states.push(solver.solve_by_newton(step_reynolds)?);
        }
        Ok(solver)
    }

    pub fn solve_flow(&self, reynolds: f64) -> Result<CylinderFlow, Error> {
        let state = self.solve_by_newton(reynolds)?;
        let shear = |ray: usize| {
            let derivative =
                Stencil::along_radius((1, ray), self.xi.compute_first_derivative_weights(1, 0))
                    .apply_to(&state, OMEGA);
            (derivative - get_value(&state, (0, ray), OMEGA)) * self.theta.0[ray].sin()
        };
        let integral: f64 =
            (1..ANGULAR_INTERVALS).map(|ray| shear(ray) * self.theta.compute_spacing(ray)).sum();
        let (mut points, mut velocity) = (Vec::new(), Vec::new());
        for ring in
            (1..RADIAL_INTERVALS).step_by(2).filter(|&ring| self.xi.0[ring] < OUTPUT_RADIUS.ln())
        {
            for ray in (1..ANGULAR_INTERVALS).step_by(2) {
                let (radius, (sin, cos)) = (self.xi.0[ring].exp(), self.theta.0[ray].sin_cos());
                let [radial, tangential] =
                    self.compute_flux(&state, (ring, ray)).map(|flux| flux / radius);
                let (u, v) = (radial * cos - tangential * sin, radial * sin + tangential * cos);
                points.extend([1.0, -1.0].map(|side| [radius * cos, side * radius * sin]));
                velocity.extend([[u, v], [u, -v]]);
            }
        }
        let drag_coefficient = 4.0 / reynolds * integral;
        Ok(CylinderFlow { points: arr2(&points), velocity: arr2(&velocity), drag_coefficient })
    }

    fn solve_by_newton(&self, reynolds: f64) -> Result<Vec<f64>, Error> {
        let below =
            CONTINUATION_REYNOLDS.partition_point(|&step_reynolds| step_reynolds < reynolds);
        let mut state =
            self.continuation_states[..below].last().cloned().unwrap_or(vec![0.0; UNKNOWN_COUNT]);
        let (mut factors, mut previous_size) = (None::<BandLu>, f64::INFINITY);
        for _ in 0..MAX_ITERATIONS {
            let mut jacobian =
                factors.is_none().then(|| BandMatrix::new(UNKNOWN_COUNT, UNKNOWNS_PER_RING + 1));
            let mut correction = self.assemble_residuals(&state, 2.0 / reynolds, jacobian.as_mut());
            let current = factors
                .take()
                .or(jacobian.map(BandMatrix::into_lu))
                .expect("the Jacobian is assembled if there are no factors");
            current.solve_in_place(&mut correction);
            state.iter_mut().zip(&correction).for_each(|(value, change)| *value -= change);
            if correction.iter().all(|change| change.abs() < TOLERANCE) {
                return Ok(state);
            }
            let size = correction.iter().fold(0.0, |max, change| change.abs().max(max));
            factors = Some(current).filter(|_| size < MAX_CONTRACTION * previous_size.min(1.0));
            previous_size = size;
        }
        Err(Error::NotConverged { reynolds, iterations: MAX_ITERATIONS })
    }

    fn build_gradient_stencils(&self, node @ (ring, ray): Node) -> [Stencil; 2] {
        [
            Stencil::along_radius(node, self.xi.compute_first_derivative_weights(ring, ring)),
            Stencil::along_angle(node, self.theta.compute_first_derivative_weights(ray, ray)),
        ]
    }

    /// The radial and the tangential velocity times r: Ψ_θ and −Ψ_ξ.
    fn compute_flux(&self, state: &[f64], node @ (ring, ray): Node) -> [f64; 2] {
        let (xi, (sin, cos)) = (self.xi.0[ring], self.theta.0[ray].sin_cos());
        let [d_xi, d_theta] =
            self.build_gradient_stencils(node).map(|derivative| derivative.apply_to(state, PSI));
        [2.0 * xi.sinh() * cos + d_theta, -2.0 * xi.cosh() * sin - d_xi]
    }

    fn assemble_residuals(
        &self,
        state: &[f64],
        viscosity: f64,
        mut jacobian: Option<&mut BandMatrix>,
    ) -> Vec<f64> {
        let mut residuals = vec![0.0; UNKNOWN_COUNT];
        for (row, residual) in residuals.iter_mut().enumerate() {
            let (node, field) =
                ((row / UNKNOWNS_PER_RING, row % UNKNOWNS_PER_RING / 2 + 1), row % 2);
            let mut equation =
                RowAssembler { row, state, residual, jacobian: jacobian.as_deref_mut() };
            match (node, field) {
                ((0, ray), OMEGA) => self.add_no_slip_condition(&mut equation, ray),
                ((0, _), _) => equation.add_term(1.0, node, PSI),
                ((RADIAL_INTERVALS.., _), _) => {
                    self.add_far_field_condition(&mut equation, node, field)
                }
                (_, OMEGA) => self.add_vorticity_transport(&mut equation, node, viscosity),
                _ => {
                    self.build_laplacian_stencils(node)
                        .into_iter()
                        .for_each(|part| equation.add_derivative(1.0, part, PSI));
                    equation.add_term((2.0 * self.xi.0[node.0]).exp(), node, OMEGA);
                }
            }
        }
        residuals
    }

    fn build_laplacian_stencils(&self, node @ (ring, ray): Node) -> [Stencil; 2] {
        [
            Stencil::along_radius(node, self.xi.compute_second_derivative_weights(ring)),
            Stencil::along_angle(node, self.theta.compute_second_derivative_weights(ray)),
        ]
    }

    /// Woods' condition, from Ψ = Ψ_ξ = 0 and a Taylor series to the first ring at ξ = h.
    fn add_no_slip_condition(&self, equation: &mut RowAssembler, ray: usize) {
        let h = self.xi.0[1];
        equation.add_term(1.0, (0, ray), OMEGA);
        equation.add_term((2.0 * h).exp() / 2.0, (1, ray), OMEGA);
        equation.add_term(3.0 / (h * h), (1, ray), PSI);
        *equation.residual += 3.0 / (h * h) * 2.0 * h.sinh() * self.theta.0[ray].sin();
    }

    /// Zero vorticity at the inflow, and zero radial derivatives otherwise.
    fn add_far_field_condition(
        &self,
        equation: &mut RowAssembler,
        (ring, ray): Node,
        field: usize,
    ) {
        equation.add_term(1.0, (ring, ray), field);
        if field == PSI || self.theta.0[ray].cos() > 0.0 {
            equation.add_term(-1.0, (ring - 1, ray), field);
        }
    }

    fn add_vorticity_transport(&self, equation: &mut RowAssembler, node: Node, viscosity: f64) {
        let state = equation.state;
        let [radial, tangential] = self.compute_flux(state, node);
        let ([d_xi, d_theta], [dd_xi, dd_theta]) =
            (self.build_gradient_stencils(node), self.build_laplacian_stencils(node));
        equation.add_derivative(viscosity, dd_xi, OMEGA);
        equation.add_derivative(viscosity, dd_theta, OMEGA);
        equation.add_derivative(-radial, d_xi, OMEGA);
        equation.add_derivative(-tangential, d_theta, OMEGA);
        // In the long far-field cells central differences would oscillate, so upwinding's numerical
        // viscosity is added. It diffuses r²ω rather than ω, which conserves the wake's momentum
        // deficit.
        let upwind_fraction = 1.0 / (1.0 + (UPWIND_RADIUS / self.xi.0[node.0].exp()).powi(2));
        let half = upwind_fraction * self.xi.compute_spacing(node.0) / 2.0;
        let upwind = (viscosity.powi(4) + (half * radial).powi(4)).sqrt().sqrt();
        let mut diffusion_stencil = dd_xi;
        for (weight, (ring, _)) in diffusion_stencil.1.iter_mut().zip(dd_xi.0) {
            *weight *= (2.0 * (self.xi.0[ring] - self.xi.0[node.0])).exp();
        }
        equation.add_derivative(upwind - viscosity, diffusion_stencil, OMEGA);
        let upwind_derivative = half * (half * radial / upwind).powi(3);
        equation.add_to_jacobian(
            upwind_derivative * diffusion_stencil.apply_to(state, OMEGA)
                - d_xi.apply_to(state, OMEGA),
            d_theta,
            PSI,
        );
        equation.add_to_jacobian(d_theta.apply_to(state, OMEGA), d_xi, PSI);
    }
}
