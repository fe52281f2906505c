//! Regularised fits, which are defined on any neighbourhood.
//!
//! With η = 2 (xⱼ − xᵢ)/ε, in which monomials of all degrees have similar magnitude, the
//! coefficients minimise Σⱼ wⱼ (uⱼ − Σ_α a_α ηⱼ^α)² + λ Σ_{|α|>0} a_α² (Tikhonov).

use std::sync::Arc;

use rayon::prelude::*;

use super::storage::{Chunk, Pattern, StencilStorage};
use crate::{
    Basis, Error, Real, Reconstruction, Result,
    cholesky::get_row_start,
    error::require_parameter,
    lanes::{LANES, Lanes, iter_lanes, resize_zeroed},
    local::LocalSolver,
    plan::{Plan, RadiusRule},
};

/// The penalty on the constant term, which matters only if all weights are zero.
const CONSTANT_TERM_PENALTY: f64 = 1e-12;

/// Per monomial of ξ = (xⱼ − xᵢ)/ε: the factor 2^|α| that turns it into that of η, and the term that
/// `penalty` adds to its diagonal entry of the moment matrix.
///
/// # Errors
/// If `penalty` is not positive.
pub fn list_damping_terms(basis: &Basis, penalty: f64) -> Result<Vec<(f64, f64)>> {
    require_parameter(penalty > 0.0 && penalty.is_finite(), "the penalty", penalty, "positive")?;
    let compute_term = |monomial: usize| {
        let scale = f64::from(1 << basis.get_degree(monomial));
        (scale, if monomial == 0 { CONSTANT_TERM_PENALTY } else { penalty / (scale * scale) })
    };
    Ok((0..basis.get_size()).map(compute_term).collect())
}

/// The stencils of all coefficients of a damped fit; see [`Reconstruction::damped`].
#[derive(Clone, Debug)]
pub struct DampedStencils<T> {
    /// The weights of a row are [neighbour, coefficient].
    storage: StencilStorage<T>,
    /// Per chunk, [row, coefficient].
    moments: Vec<Vec<T>>,
}

impl<T> DampedStencils<T> {
    /// The number of targets.
    pub fn get_target_count(&self) -> usize {
        self.storage.pattern.target_count
    }

    /// The number of coefficients, in the order of the [`Basis`](crate::Basis).
    pub fn get_basis_size(&self) -> usize {
        self.storage.block_size
    }

    /// A target's neighbours, and their weights [neighbour, coefficient]. In a periodic box a
    /// neighbour appears once per image.
    ///
    /// # Panics
    /// If `target` is out of bounds.
    #[inline]
    pub fn get_stencil(&self, target: usize) -> (&[u32], &[T]) {
        self.storage.find_stencil(target).expect("`target` must be below the target count")
    }

    /// Σⱼ wⱼ ηⱼ^α around a target: the density and the asymmetry of the neighbourhood.
    ///
    /// # Panics
    /// If `target` is out of bounds.
    #[inline]
    pub fn get_moments(&self, target: usize) -> &[T] {
        let location = self.storage.pattern.find_row(target);
        let (chunk, row) = location.expect("`target` must be below the target count");
        &self.moments[chunk][row * self.get_basis_size()..][..self.get_basis_size()]
    }
}

#[derive(Default)]
struct Scratch {
    local: LocalSolver,
    dual: Vec<Lanes>,
    moments: Vec<Lanes>,
    /// [coefficient, slot].
    weights: Vec<Lanes>,
}

/// Copies one lane of `columns` [coefficient, slot] to `rows` [slot, coefficient].
#[inline(always)]
fn transpose_lane<T: Real>(columns: &[Lanes], lane: usize, size: usize, rows: &mut [T]) {
    let slots = columns.len() / size;
    for (row, slot) in rows.chunks_exact_mut(size).zip(0..slots) {
        for (coefficient, weight) in row.iter_mut().enumerate() {
            *weight = T::from_f64(columns[coefficient * slots..][..slots][slot][lane % LANES]);
        }
    }
}

impl Scratch {
    fn solve_group(&mut self, plan: &Plan, radii: &[f64], terms: &[(f64, f64)]) {
        let LocalSolver { group, patch, factors, .. } = &mut self.local;
        let radius = Lanes::from_fn(|lane| radii[group.rows[lane].min(radii.len() - 1)]);
        plan.cloud.index.list_neighbours(group, radius * radius, usize::MAX, &mut patch.lists);
        patch.gather_neighbours(plan, &group.rows, radius);
        patch.build_moment_matrix(plan, &mut factors.matrix);
        self.moments.clear();
        for (row, &(scale, penalty)) in terms.iter().enumerate() {
            self.moments.push(factors.matrix[get_row_start(row)] * scale);
            factors.matrix[get_row_start(row) + row] += Lanes::splat(penalty);
        }
        factors.factorise(terms.len());
        self.weights.resize(terms.len() * patch.slots, Lanes::ZERO);
        for (row, weights) in self.weights.chunks_mut(patch.slots).enumerate() {
            resize_zeroed(&mut self.dual, terms.len())[row] = Lanes::splat(terms[row].0.recip());
            factors.solve_in_place(&mut self.dual);
            patch.sample_polynomial(plan, &self.dual, true, weights);
        }
    }

    fn append_lane<T: Real>(&self, lane: usize, weights: &mut Vec<T>, moments: &mut Vec<T>) {
        let (start, size) = (weights.len(), self.moments.len());
        moments.extend(self.moments.iter().map(|moment| T::from_f64(moment[lane])));
        weights.resize(start + self.local.patch.lists.counts[lane] * size, T::zero());
        let rows = &mut weights[start..];
        // A constant size unrolls the loop.
        match size {
            6 => transpose_lane(&self.weights, lane, 6, rows),
            10 => transpose_lane(&self.weights, lane, 10, rows),
            _ => transpose_lane(&self.weights, lane, size, rows),
        }
    }
}

impl Reconstruction<'_> {
    /// The stencils of the polynomial's coefficients, with this `penalty` on the square of each but
    /// the constant. The monomials are those of the offset over half the radius.
    ///
    /// No target is unsolved: coefficients that the neighbours do not determine tend to zero, so
    /// the stencils are bounded and vary smoothly with the positions. Constants are reproduced;
    /// other polynomials are biased towards zero, more so with fewer neighbours. Use them as
    /// features for learning, not as derivatives.
    ///
    /// # Errors
    /// If `penalty` is not positive, the cloud is empty, the radius is adaptive, or the space,
    /// sampling or constraint is not the default.
    pub fn damped<T: Real>(self, penalty: f64) -> Result<DampedStencils<T>> {
        let fit = Reconstruction { is_damped: !self.cloud.is_empty(), ..self };
        let plan = Plan::new(&fit)?;
        let is_plain =
            plan.space.components == 1 && plan.sampling.is_none() && plan.normals.is_none();
        let (RadiusRule::Fixed(radii), true) = (plan.rule, is_plain) else {
            return Err(Error::Unsupported(
                "a damped fit needs `Support::Radius` or `Support::Radii`, and point values of a \
                 scalar without a constraint",
            ));
        };
        let (size, index) = (plan.basis.get_size(), &plan.cloud.index);
        let terms = list_damping_terms(&plan.basis, penalty)?;
        let stage = plan.begin_stage()?;
        let jobs =
            plan.targets.split_into_jobs(index).map_init(Scratch::default, |scratch, job| {
                let (mut chunk, mut weights) = (Chunk::default(), Vec::new());
                let mut moments = Vec::with_capacity(job.len() * size);
                for start in job.clone().step_by(LANES) {
                    stage.check_cancelled()?;
                    plan.targets.load_group(index, start, &mut scratch.local.group);
                    scratch.solve_group(&plan, radii, &terms);
                    if start == job.start {
                        let expected = job.len() * scratch.local.patch.slots.min(8 * size);
                        chunk.neighbours.reserve(expected);
                        weights.reserve(expected * size);
                    }
                    chunk.append_rows(&plan, &scratch.local, scratch.local.group.active);
                    for lane in iter_lanes(scratch.local.group.active) {
                        scratch.append_lane(lane, &mut weights, &mut moments);
                    }
                }
                stage.advance_by(job.len() as u64)?;
                Ok((chunk, weights, moments))
            });
        let jobs: Vec<Result<_>> = jobs.collect();
        let (chunks, weights, moments) = jobs.into_iter().collect::<Result<_>>()?;
        let pattern = Arc::new(Pattern::new(self.cloud.len(), chunks, Vec::new(), Vec::new()));
        Ok(DampedStencils {
            storage: StencilStorage { pattern, weights, block_size: size },
            moments,
        })
    }
}
