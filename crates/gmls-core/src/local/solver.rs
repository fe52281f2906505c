//! Factorisation of the local problems, and the fits and stencils computed from it.

use super::{patch::Patch, quality::FitQuality};
use crate::{
    cholesky::Cholesky,
    lanes::{LaneMask, Lanes, dispatch_simd, dot, iter_lanes, resize_zeroed},
    neighbours::TargetGroup,
    plan::Plan,
};

/// Normal equations square the condition number. Below this independence, one step of iterative
/// refinement on the true residual recovers the lost digits.
pub const REFINEMENT_THRESHOLD: f64 = 0.01;

#[derive(Default)]
pub(crate) struct LocalSolver {
    pub group: TargetGroup,
    pub radius: Lanes,
    /// The squared distance of the neighbour that the radius is a multiple of, if any.
    pub anchor: Option<Lanes>,
    /// The lanes whose results are valid.
    pub solved: LaneMask,
    pub patch: Patch,
    pub factors: Cholesky,
    pub fit_quality: FitQuality,
    /// For a Neumann constraint hᵀa = εg: h, and v = M⁻¹h / hᵀM⁻¹h. Zero in unconstrained lanes.
    normal: Vec<Lanes>,
    response: Vec<Lanes>,
    restricted: Vec<Lanes>,
    correction: Vec<Lanes>,
    per_sample: Vec<Lanes>,
}

impl LocalSolver {
    /// Builds and factors the moment matrices of the listed neighbourhoods.
    pub fn factorise_moments(&mut self, plan: &Plan) {
        self.patch.gather_neighbours(plan, &self.group.rows, self.radius);
        self.patch.build_moment_matrix(plan, &mut self.factors.matrix);
        self.factors.factorise(plan.space.get_size());
        self.fit_quality = dispatch_simd!(_ => FitQuality::from_factors(plan, &self.factors, self.get_total_weight(plan), self.radius));
        self.response.clear();
        if let Some(normals) = plan.normals {
            let normal = resize_zeroed(&mut self.normal, plan.basis.get_size());
            for axis in 0..plan.basis.get_dimension() {
                normal[1 + axis] = Lanes::from_fn(|lane| normals[[self.group.rows[lane], axis]]);
            }
            self.response.extend_from_slice(normal);
            self.factors.solve_in_place(&mut self.response);
            let norm = dot(normal, &self.response);
            let inverse =
                Lanes::from_fn(|lane| if norm[lane] > 0.0 { 1.0 / norm[lane] } else { 0.0 });
            self.response.iter_mut().for_each(|entry| *entry = *entry * inverse);
        }
    }

    #[inline(always)]
    pub fn get_total_weight(&self, plan: &Plan) -> Lanes {
        if plan.sampling.is_none() {
            return self.factors.diagonal[0];
        }
        let total = self.patch.weights.iter().fold(Lanes::ZERO, |sum, &weight| sum + weight);
        if self.patch.is_single_target { Lanes::splat(total.sum()) } else { total }
    }

    fn needs_refinement(&self) -> bool {
        iter_lanes(self.solved)
            .any(|lane| self.fit_quality.independence[lane] < REFINEMENT_THRESHOLD)
    }

    /// Applies M⁻¹ within the space and the homogeneous constraint, to [component, monomial].
    fn apply_inverse(&mut self, plan: &Plan, vector: &mut [Lanes]) {
        if plan.space.components > 1 {
            self.restricted.resize(plan.space.get_size(), Lanes::ZERO);
            plan.space.restrict_action(vector, &mut self.restricted);
            self.factors.solve_in_place(&mut self.restricted);
            return plan.space.expand_coefficients(&self.restricted, vector);
        }
        self.factors.solve_in_place(vector);
        if !self.response.is_empty() {
            self.add_response(dot(&self.normal, vector) * -1.0, vector);
        }
    }

    fn add_response(&self, amount: Lanes, vector: &mut [Lanes]) {
        vector.iter_mut().zip(&self.response).for_each(|(entry, &v)| *entry += v * amount);
    }

    /// The coefficients that fit `samples` [input, slot] and the prescribed normal derivative.
    pub fn fit_coefficients(
        &mut self,
        plan: &Plan,
        samples: &[Lanes],
        normal_derivative: Lanes,
        coefficients: &mut [Lanes],
    ) {
        // The initial guess is a constant, so that a large mean causes no cancellation.
        coefficients.fill(Lanes::ZERO);
        let slots = self.patch.slots;
        let mut residual = std::mem::take(&mut self.per_sample);
        let mut correction = std::mem::take(&mut self.correction);
        correction.resize(coefficients.len(), Lanes::ZERO);
        residual.clear();
        for (input, samples) in samples.chunks(slots).enumerate() {
            let constant = match (&plan.sampling, self.patch.is_single_target) {
                (Some(_), _) => Lanes::ZERO,
                (None, true) => Lanes::splat(samples[0][0]),
                (None, false) => samples[0],
            };
            if plan.sampling.is_none() {
                coefficients[input * plan.basis.get_size()] = constant;
            }
            residual.resize((input + 1) * slots, constant);
        }
        for pass in 0..1 + usize::from(self.needs_refinement()) {
            if pass > 0 {
                self.patch.sample_polynomial(plan, coefficients, false, &mut residual);
            }
            dispatch_simd!(_ => for (fitted_count, samples) in residual.chunks_mut(slots).zip(samples.chunks(slots)) {
                for ((fitted_count, &sample), &weight) in fitted_count.iter_mut().zip(samples).zip(&self.patch.weights) {
                    *fitted_count = (sample - *fitted_count) * weight;
                }
            });
            self.patch.project_values(plan, &residual, &mut correction);
            self.apply_inverse(plan, &mut correction);
            add_lanes(&correction, coefficients);
            if pass == 0 {
                self.add_response(normal_derivative * self.radius, coefficients);
            }
        }
        (self.per_sample, self.correction) = (residual, correction);
    }

    /// The stencil of the functional τ: `dual` = λ = M⁻¹τ and `weights`[j] = wⱼ pⱼ·λ.
    pub fn compute_stencil(
        &mut self,
        plan: &Plan,
        functional: &[Lanes],
        dual: &mut [Lanes],
        weights: &mut [Lanes],
    ) {
        dual.copy_from_slice(functional);
        self.apply_inverse(plan, dual);
        self.patch.sample_polynomial(plan, dual, true, weights);
        if self.needs_refinement() {
            let mut extra = std::mem::take(&mut self.per_sample);
            let mut correction = std::mem::take(&mut self.correction);
            correction.resize(dual.len(), Lanes::ZERO);
            extra.resize(weights.len(), Lanes::ZERO);
            self.patch.project_values(plan, weights, &mut correction);
            correction
                .iter_mut()
                .zip(functional)
                .for_each(|(residual, &expected)| *residual = expected - *residual);
            self.apply_inverse(plan, &mut correction);
            self.patch.sample_polynomial(plan, &correction, true, &mut extra);
            add_lanes(&correction, dual);
            add_lanes(&extra, weights);
            (self.per_sample, self.correction) = (extra, correction);
        }
    }

    /// The weight of the prescribed normal derivative in the functional τ.
    pub fn compute_neumann_weight(&self, functional: &[Lanes]) -> Lanes {
        dot(functional, &self.response) * self.radius
    }
}

fn add_lanes(terms: &[Lanes], sums: &mut [Lanes]) {
    dispatch_simd!(_ => for (sum, &term) in sums.iter_mut().zip(terms) {
        *sum += term;
    });
}
