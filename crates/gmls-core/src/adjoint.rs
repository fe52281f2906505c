//! Reverse-mode gradients of a fit, derived by hand.
//!
//! With g the gradient of the loss with respect to a = M⁻¹r: λ = M⁻¹g, sⱼ = pⱼ·λ and eⱼ = uⱼ −
//! pⱼ·a, so that ūⱼ = wⱼsⱼ, w̄ⱼ = sⱼeⱼ and p̄ⱼ = wⱼ(eⱼλ − sⱼa). `docs/mathematics.md` derives
//! these, and chains them through ξⱼ = (xⱼ − xᵢ)/ε. A name that ends in `_bar` is the adjoint of
//! that quantity.

use ndarray::{Array1, Array2, ArrayD, ArrayView, ArrayViewD, Dimension};

use crate::{
    Operator, Real, Reconstruction, Result,
    duplicate_targets::DuplicateTargets,
    error::require_shape,
    evaluate::compute_result_shape,
    lanes::{LANES, Lanes, as_flat, dispatch_simd, iter_lanes, resize_zeroed},
    local::{LocalSolver, patch::compute_squared_lengths},
    plan::Plan,
    samples::{Samples, as_table},
    target_functional::{TargetFunctional, TermFactors},
};

/// The gradient of a loss with respect to each input of a fit. It is zero for unsolved targets and
/// NaN samples.
#[derive(Clone, Debug)]
pub struct FitGradients<T> {
    /// With respect to the samples, in their shape.
    pub samples: ArrayD<T>,
    /// With respect to the sample positions [N, d]. A cell, face or edge is translated rigidly.
    pub sources: Array2<T>,
    /// With respect to the target positions [M, d]. If the targets are the samples, the gradient
    /// with respect to the points is `sources + targets`.
    pub targets: Array2<T>,
    /// With respect to each target's radius \[M\]; sum them for a common radius. An adaptive radius
    /// depends on the k-th neighbour, and `sources` and `targets` already include that term.
    pub radii: Array1<T>,
}

/// One job's contribution to the gradients.
#[derive(Default)]
struct PartialGradients {
    /// The cells that have a contribution, and for each the sums [point, sample columns and axes].
    cells: Vec<u32>,
    sums: Vec<f64>,
    /// The solved targets, and for each its gradient [axes and radius].
    rows: Vec<usize>,
    per_target: Vec<f64>,
}

#[derive(Default)]
struct Scratch {
    partial: PartialGradients,
    /// Per cell of the cloud: 1 + its index in `partial.cells`, or 0 if it is absent.
    cell_slots: Vec<u32>,
    factors: TermFactors,
    gathered: Vec<Lanes>,
    polynomials: Vec<Lanes>,
    per_slot: Vec<Lanes>,
    /// [sample columns and axes, slot].
    bars: Vec<Lanes>,
    weight_bars: Vec<Lanes>,
}

struct Backward<'a> {
    plan: &'a Plan<'a>,
    samples: &'a Samples<'a>,
    functional: TargetFunctional,
    /// [target, field, output].
    incoming: &'a [f64],
}

impl Reconstruction<'_> {
    /// Backpropagates `incoming`, the gradient of a loss with respect to the result of
    /// [`evaluate`](Self::evaluate), to the samples, positions and radii.
    ///
    /// # Errors
    /// As for `evaluate`, or if `incoming` differs in shape from that result.
    pub fn backward<T: Real, D: Dimension, E: Dimension>(
        &self,
        samples: ArrayView<T, D>,
        operator: Operator,
        incoming: ArrayView<T, E>,
    ) -> Result<FitGradients<T>> {
        self.backpropagate_dynamic(samples.into_dyn(), &operator, incoming.into_dyn())
    }

    fn backpropagate_dynamic<T: Real>(
        &self,
        samples: ArrayViewD<T>,
        operator: &Operator,
        incoming: ArrayViewD<T>,
    ) -> Result<FitGradients<T>> {
        let shape = samples.shape().to_vec();
        self.with_samples(samples, |plan, samples| {
            let target_functional = TargetFunctional::new(plan, operator)?;
            require_shape(
                "incoming gradient",
                incoming.shape(),
                &compute_result_shape(plan, &target_functional, &shape)?,
            )?;
            let incoming: Vec<f64> =
                as_table(incoming).iter().map(|value| value.to_double()).collect();
            let width = incoming.len() / plan.get_target_count().max(1);
            let duplicates =
                DuplicateTargets::from_plan(plan, std::slice::from_ref(operator), width + 1);
            let probes = (!duplicates.sets.is_empty()).then(|| duplicates.build_probes(&incoming));
            let probes = probes.as_ref().unwrap_or(&incoming);
            let (partials, _) =
                Backward { plan, samples, functional: target_functional, incoming: probes }
                    .run_jobs(&duplicates)?;
            let mut gradients = sum_partial_gradients(plan, &shape, samples.columns, partials);
            let (targets, radii) = (&mut gradients.targets, gradients.radii.view_mut());
            for per_target in targets.columns_mut().into_iter().chain([radii]) {
                duplicates.expand_gradients(&incoming, probes, per_target);
            }
            Ok(gradients)
        })
    }
}

/// Sums the partial gradients in job order, so that the result is independent of the thread count.
fn sum_partial_gradients<T: Real>(
    plan: &Plan,
    shape: &[usize],
    columns: usize,
    partials: Vec<PartialGradients>,
) -> FitGradients<T> {
    let (d, rows) = (plan.cloud.get_dimension(), &plan.cloud.index.cells.rows);
    let cell_len = LANES * (columns + d);
    let mut sums = vec![0.0; rows.len().div_ceil(LANES) * cell_len];
    let mut targets = Array2::zeros((plan.get_target_count(), d));
    let mut radii = Array1::zeros(plan.get_target_count());
    for partial in partials {
        for (&cell, part) in partial.cells.iter().zip(partial.sums.chunks(cell_len)) {
            sums[cell as usize * cell_len..]
                .iter_mut()
                .zip(part)
                .for_each(|(sum, part)| *sum += part);
        }
        for (&row, values) in partial.rows.iter().zip(partial.per_target.chunks(d + 1)) {
            (0..d).for_each(|axis| targets[[row, axis]] = T::from_f64(values[axis]));
            radii[row] = T::from_f64(values[d]);
        }
    }
    let mut samples = ArrayD::zeros(shape);
    let mut sources = Array2::zeros((plan.cloud.len(), d));
    let table = samples.as_slice_mut().unwrap_or_default();
    for (&row, sums) in rows.iter().zip(sums.chunks(columns + d)) {
        let row = row as usize;
        (0..columns).for_each(|column| table[row * columns + column] = T::from_f64(sums[column]));
        (0..d).for_each(|axis| sources[[row, axis]] = T::from_f64(sums[columns + axis]));
    }
    FitGradients { samples, sources, targets, radii }
}

impl Backward<'_> {
    fn run_jobs(
        &self,
        duplicates: &DuplicateTargets,
    ) -> Result<(Vec<PartialGradients>, Vec<crate::UnsolvedTarget>)> {
        let visit = |scratch: &mut Scratch, local: &mut LocalSolver| {
            let radius_bar = dispatch_simd!(_ => self.compute_adjoints(scratch, local));
            self.accumulate_adjoints(scratch, local, radius_bar);
        };
        self.plan.sweep_targets(duplicates, visit, |scratch| {
            scratch.partial.cells.iter().for_each(|&cell| scratch.cell_slots[cell as usize] = 0);
            std::mem::take(&mut scratch.partial)
        })
    }

    /// Fills `bars` with ūⱼ and with x̄ⱼ at a fixed radius, and returns ε̄.
    #[inline(always)]
    fn compute_adjoints(&self, scratch: &mut Scratch, local: &mut LocalSolver) -> Lanes {
        let (plan, target_functional) = (self.plan, &self.functional);
        let (slots, width, d) =
            (local.patch.slots, plan.get_coefficient_count(), plan.basis.get_dimension());
        let (columns, per_fit) = (self.samples.columns, plan.inputs * slots);
        let (sample_bars, offset_bars) =
            resize_zeroed(&mut scratch.bars, (columns + d) * slots).split_at_mut(columns * slots);
        let weight_bars = resize_zeroed(&mut scratch.weight_bars, slots);
        let [coefficients, incoming_lanes, dual, slope] =
            split_into_quarters(resize_zeroed(&mut scratch.polynomials, 4 * width));
        let [residuals, duals, dual_slopes, fit_slopes] =
            split_into_quarters(resize_zeroed(&mut scratch.per_slot, 4 * per_fit));
        target_functional.compute_factors(plan, local, &mut scratch.factors);
        let fits_per_field = target_functional.components / plan.space.components;
        let per_target = self.samples.get_fit_count(plan) / fits_per_field
            * target_functional.get_output_count();
        let mut scale_bar = Lanes::ZERO;

        for (fit, sample_bars) in sample_bars.chunks_mut(per_fit).enumerate() {
            self.samples.fit_field(plan, local, fit, &mut scratch.gathered, coefficients);
            let (first_output, first) = (
                fit / fits_per_field * target_functional.get_output_count(),
                fit % fits_per_field * width,
            );
            incoming_lanes.fill(Lanes::ZERO);
            for (term, &factor) in target_functional.terms.iter().zip(&scratch.factors.per_term) {
                if let Some(entry) = incoming_lanes.get_mut(term.coefficient.wrapping_sub(first)) {
                    let rows = &local.group.rows;
                    let part = Lanes::from_fn(|lane| {
                        self.incoming[rows[lane] * per_target + first_output + term.output]
                    }) * factor;
                    *entry += part;
                    if target_functional.scaled {
                        scale_bar +=
                            part * coefficients[term.coefficient - first] * term.degree as f64;
                    }
                }
            }
            local.compute_stencil(plan, incoming_lanes, dual, sample_bars);
            local.patch.sample_polynomial(plan, dual, false, duals);
            local.patch.sample_polynomial(plan, coefficients, false, residuals);
            for (index, residual) in residuals.iter_mut().enumerate() {
                *residual = scratch.gathered[index] - *residual;
                weight_bars[index % slots] += duals[index] * *residual;
            }
            for (axis, offset_bars) in offset_bars.chunks_mut(slots).enumerate() {
                differentiate_polynomial(plan, axis, dual, slope);
                local.patch.sample_polynomial(plan, slope, true, dual_slopes);
                differentiate_polynomial(plan, axis, coefficients, slope);
                local.patch.sample_polynomial(plan, slope, false, fit_slopes);
                for first in (0..per_fit).step_by(slots) {
                    for (index, bar) in (first..).zip(offset_bars.iter_mut()) {
                        *bar += residuals[index] * dual_slopes[index]
                            - sample_bars[index] * fit_slopes[index];
                    }
                }
            }
        }

        // Rescaling the basis changes no fit, so ε acts through the weights alone.
        let (squares, radial) = (&mut residuals[..slots], &mut duals[..slots]);
        compute_squared_lengths(&local.patch.offsets, squares);
        radial.copy_from_slice(squares);
        plan.kernel.compute_radial_slopes(crate::lanes::as_flat_mut(radial));
        let inverse = Lanes::splat(1.0) / local.radius;
        let mut through_weights = Lanes::ZERO;
        for slot in 0..slots {
            let chain_factor = weight_bars[slot] * radial[slot];
            through_weights += chain_factor * squares[slot];
            for entry in (slot..d * slots).step_by(slots) {
                offset_bars[entry] =
                    (offset_bars[entry] + chain_factor * local.patch.offsets[entry]) * inverse;
            }
        }
        if local.patch.is_single_target {
            through_weights = Lanes::splat(through_weights.sum());
        }
        (scale_bar - through_weights) * inverse
    }

    fn accumulate_adjoints(&self, scratch: &mut Scratch, local: &LocalSolver, radius_bar: Lanes) {
        let (index, d, columns) =
            (&self.plan.cloud.index, self.plan.cloud.get_dimension(), self.samples.columns);
        let (Scratch { partial, cell_slots, bars, .. }, patch) = (scratch, &local.patch);
        let (width, stride) = (columns + d, patch.slots * LANES);
        if cell_slots.is_empty() {
            *cell_slots = vec![0; index.len().div_ceil(LANES)];
        }
        let (bars, offsets) = (crate::lanes::as_flat_mut(bars), as_flat(&patch.offsets));
        for lane in iter_lanes(local.solved) {
            // ε = c |xₖ − xᵢ|, so ∂ε/∂xₖ = ξₖ / |ξₖ|².
            if let Some(anchor) = local.anchor {
                let mut anchor_entry = (u32::MAX, 0);
                index.iter_squared_distances(&patch.lists, lane).enumerate().for_each(
                    |(member, (square, sorted_index))| {
                        if square == anchor[lane] {
                            anchor_entry = anchor_entry.min((
                                index.cells.rows[sorted_index],
                                lane + member * patch.get_stride(),
                            ));
                        }
                    },
                );
                let chain_factor = radius_bar[lane] * local.radius[lane].powi(2) / anchor[lane];
                for axis in (0..d).filter(|_| anchor_entry.0 != u32::MAX) {
                    bars[(columns + axis) * stride + anchor_entry.1] +=
                        chain_factor * offsets[axis * stride + anchor_entry.1];
                }
            }
            for (entry, sorted_index) in patch.iter_members(lane) {
                let cell_slots = &mut cell_slots[sorted_index / LANES];
                if *cell_slots == 0 {
                    partial.cells.push((sorted_index / LANES) as u32);
                    partial.sums.resize(partial.cells.len() * LANES * width, 0.0);
                    *cell_slots = partial.cells.len() as u32;
                }
                let sums = &mut partial.sums
                    [((*cell_slots as usize - 1) * LANES + sorted_index % LANES) * width..]
                    [..width];
                sums.iter_mut()
                    .enumerate()
                    .for_each(|(column, sum)| *sum += bars[column * stride + entry]);
            }
            // The fit is translation-invariant, so x̄ᵢ = −Σ x̄ⱼ.
            let negated_sum = |axis: usize| {
                -patch
                    .iter_members(lane)
                    .map(|(entry, _)| bars[(columns + axis) * stride + entry])
                    .sum::<f64>()
            };
            partial.per_target.extend((0..d).map(negated_sum).chain([radius_bar[lane]]));
            partial.rows.push(local.group.rows[lane]);
        }
    }
}

fn split_into_quarters(buffer: &mut [Lanes]) -> [&mut [Lanes]; 4] {
    let mut parts = buffer.chunks_mut(buffer.len() / 4);
    [(); 4].map(|()| parts.next().unwrap_or_default())
}

/// The coefficients [component, monomial] of a polynomial's derivative.
#[inline(always)]
fn differentiate_polynomial(
    plan: &Plan,
    axis: usize,
    polynomial: &[Lanes],
    derivative: &mut [Lanes],
) {
    let basis = &plan.basis;
    derivative.fill(Lanes::ZERO);
    for (polynomial, derivative) in
        polynomial.chunks(basis.get_size()).zip(derivative.chunks_mut(basis.get_size()))
    {
        for (monomial, &coefficient) in polynomial.iter().enumerate() {
            if let Some(lower) = basis.get_lowered(monomial, axis) {
                derivative[lower] = coefficient * basis.get_exponents(monomial)[axis] as f64;
            }
        }
    }
}
