//! Derivatives in local coordinates ξ, which may be stretched, curved, or fewer than the axes.
//!
//! Both the position x and the field u are fitted as polynomials of ξ. With J⁺ the pseudoinverse of
//! ∂x/∂ξ, the gradient is g = J⁺ᵀ u_ξ and the Hessian J⁺ᵀ (u_ξξ − g·x_ξξ) J⁺. On a surface these
//! are the tangential gradient and the intrinsic Hessian, whose trace is Laplace–Beltrami.

use super::layers::compute_layer_coordinates;
use crate::{
    Basis, Kernel, Result, UnsolvedCause,
    least_squares::{PolynomialFit, dot},
    principal_axes::{PrincipalAxes, Vector, add_scaled, cross},
};

/// The support's radius over the distance of its farthest member, in whitened coordinates.
const RADIUS_FACTOR: f64 = 1.2;

/// The order of the wall's shape: five columns of cells determine it.
const WALL_ORDER: usize = 4;

/// A target is outside if no neighbour is within this fraction of the farthest one's distance.
const MAX_GAP_FRACTION: f64 = 0.5;

/// The monomials of the fits of one order.
pub(super) struct FrameBases {
    /// Of ξ.
    local: Basis,
    /// Of the wall's shape.
    wall: Basis,
    /// Of the ambient Taylor polynomial, up to degree 2.
    pub taylor: Basis,
    /// Of `local` and of `taylor`: (monomial, first axis, second axis) for each of degree 2.
    quadratic_terms: [Vec<(usize, usize, usize)>; 2],
}

impl FrameBases {
    pub fn new(local_dimension: usize, ambient_dimension: usize, order: usize) -> Result<Self> {
        let (local, taylor) =
            (Basis::new(local_dimension, order.max(2))?, Basis::new(ambient_dimension, 2)?);
        let quadratic_terms = [&local, &taylor].map(list_quadratic_terms);
        Ok(Self {
            local,
            wall: Basis::new(local_dimension - 1, WALL_ORDER)?,
            taylor,
            quadratic_terms,
        })
    }

    /// [neighbour, monomial]: the weights of the ambient Taylor coefficients up to degree 2, at the
    /// origin of `offsets`.
    pub fn compute_stencil(
        &self,
        offsets: &[Vector],
        has_layers: bool,
    ) -> Result<Vec<f64>, UnsolvedCause> {
        let (count, size) = (self.local.get_dimension(), self.local.get_size());
        if offsets.len() <= size {
            return Err(UnsolvedCause::TooFewNeighbours);
        }
        let layered = has_layers.then(|| compute_layer_coordinates(offsets, &self.wall)).flatten();
        // The weights are a product over these ranges of axes.
        let factors = if layered.is_some() {
            vec![0..count - 1, count - 1..count]
        } else {
            Vec::from_iter(Some(0..count))
        };
        let coordinates =
            layered.unwrap_or_else(|| PrincipalAxes::new(offsets).whiten_offsets(offsets, count));
        let mut weights = vec![1.0; offsets.len()];
        for axes in factors {
            let distances =
                coordinates.chunks(count).map(|point| compute_norm(&point[axes.clone()]));
            let radius = RADIUS_FACTOR * find_max_distance(distances.clone())?;
            weights
                .iter_mut()
                .zip(distances)
                .for_each(|(weight, it)| *weight *= Kernel::default().weight(it / radius));
        }
        // The coordinates of a surface omit the distance from it.
        find_max_distance(offsets.iter().map(|offset| compute_norm(offset)))?;
        let fit = PolynomialFit::new(&self.local, &coordinates, &weights);
        if fit.deficient_degree <= 2 {
            return Err(UnsolvedCause::Degenerate);
        }
        let embedding =
            [0, 1, 2].map(|axis| fit.fit_coefficients(offsets.iter().map(|offset| offset[axis])));
        let get_vector = |monomial: usize| [0, 1, 2].map(|axis| embedding[axis][monomial]);
        let duals = compute_dual_vectors(&Vec::from_iter((1..=count).map(get_vector)));
        let [local_terms, ambient_terms] = &self.quadratic_terms;
        let mut stencil = Vec::with_capacity(offsets.len() * self.taylor.get_size());
        for response in fit.responses.chunks(size) {
            let slopes = duals.iter().zip(&response[1..]);
            let gradient =
                slopes.fold([0.0; 3], |sum, (&dual, &slope)| add_scaled(sum, slope, dual));
            stencil.push(response[0]);
            stencil.extend(&gradient[..self.taylor.get_dimension()]);
            stencil.extend(ambient_terms.iter().map(|&(_, i, j)| {
                let terms = local_terms.iter().map(|&(monomial, a, b)| {
                    let mixed = if i == j { 0.0 } else { duals[a][j] * duals[b][i] };
                    (response[monomial] - dot(&gradient, &get_vector(monomial)))
                        * (duals[a][i] * duals[b][j] + mixed)
                });
                terms.sum::<f64>()
            }));
        }
        stencil
            .iter()
            .all(|weight| weight.is_finite())
            .then_some(stencil)
            .ok_or(UnsolvedCause::Degenerate)
    }
}

fn compute_norm(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}

/// The largest of the neighbours' `distances`, unless the smallest shows the target to be outside.
fn find_max_distance(distances: impl Iterator<Item = f64>) -> Result<f64, UnsolvedCause> {
    let (min, max) = distances.fold((f64::MAX, 0.0), |(min, max), it| (it.min(min), it.max(max)));
    match min > MAX_GAP_FRACTION * max {
        true if max > 0.0 => Err(UnsolvedCause::Outside),
        true => Err(UnsolvedCause::Degenerate),
        false => Ok(max),
    }
}

fn list_quadratic_terms(basis: &Basis) -> Vec<(usize, usize, usize)> {
    let find_axes = |monomial: usize| {
        let mut used =
            (0..basis.get_dimension()).filter(|&axis| basis.get_exponents(monomial)[axis] > 0);
        let first = used.next().unwrap_or(0);
        (monomial, first, used.next().unwrap_or(first))
    };
    (0..basis.get_size())
        .filter(|&monomial| basis.get_degree(monomial) == 2)
        .map(find_axes)
        .collect()
}

/// The vectors in the span of two or three `tangents` whose dot products with them are δᵢⱼ.
fn compute_dual_vectors(tangents: &[Vector]) -> Vec<Vector> {
    let frame = [
        tangents[0],
        tangents[1],
        tangents.get(2).copied().unwrap_or_else(|| cross(tangents[0], tangents[1])),
    ];
    let compute_dual = |index: usize| {
        let normal = cross(frame[(index + 1) % 3], frame[(index + 2) % 3]);
        normal.map(|x| x / dot(&normal, &frame[index]))
    };
    (0..tangents.len()).map(compute_dual).collect()
}
