//! Gradients of a fit with respect to the positions, as in `gmls-core`, summed over all fields.
//!
//! With g_f the gradient of the loss with respect to field f's coefficients, hⱼ = Σ_f uⱼf g_f,
//! tⱼ = M⁻¹hⱼ and A = Σⱼ tⱼ (M⁻¹wⱼpⱼ)ᵀ, the adjoints are w̄ⱼ = pⱼ·(tⱼ − Apⱼ) and
//! p̄ⱼ = wⱼ(tⱼ − (A + Aᵀ)pⱼ). So two passes over the neighbours serve any number of fields.

use cubecl::prelude::*;
use gmls_core::Operator;

use super::{
    config::{FitConfig, compute_slope},
    device_fit::{DeviceFit, LevelView},
    local::{LocalFit, create_zeros},
    stencils::FunctionalConfig,
};
use crate::{
    Buffer, Error, Result,
    error::require_length,
    runtime::{Atomics, Constant, LaunchSize::Threads, launch},
    sparse::DeviceFloat,
};

/// hⱼ, from `field` [source row, f] and `incoming` [target row, f, output].
#[cube]
#[allow(clippy::too_many_arguments, reason = "a kernel has no other inputs")]
fn contract_fields<F: Float>(
    fit: &LocalFit,
    matrix: &Array<f64>,
    field: &Array<F>,
    incoming: &Array<F>,
    field_count: usize,
    source: usize,
    target: usize,
    #[comptime] functional: FunctionalConfig,
    #[comptime] size: usize,
) -> Array<f64> {
    let output_count = comptime!(functional.output_count);
    let mut sums = create_zeros(output_count);
    for index in 0..field_count {
        let value = f64::cast_from(field[source * field_count + index]);
        #[unroll]
        for output in 0..output_count {
            sums[output] += value
                * f64::cast_from(incoming[(target * field_count + index) * output_count + output]);
        }
    }
    let mut result = create_zeros(size);
    #[unroll]
    for output in 0..output_count {
        #[unroll]
        for monomial in 0..size {
            if comptime!(!functional.is_diagonal || monomial == output) {
                result[monomial] += matrix[output * size + monomial] * sums[output];
            }
        }
    }
    if comptime!(!functional.is_scaled) {
        fit.unscale_in_place(&mut result);
    }
    result
}

/// The index of the monomial with one power of `axis` fewer, or 0 if it has none.
fn find_lowered(basis: &gmls_core::Basis, monomial: usize, axis: usize) -> usize {
    let mut exponents = basis.get_exponents(monomial).to_vec();
    exponents[axis] = exponents[axis].saturating_sub(1);
    basis.find_index(&exponents).unwrap_or(0)
}

#[cube]
#[allow(clippy::too_many_arguments, reason = "a kernel has no other inputs")]
fn differentiate_positions<F: Float>(
    level: &LevelView,
    matrix: &Array<f64>,
    field: &Array<F>,
    incoming: &Array<F>,
    field_count: usize,
    source_gradients: &mut Array<Atomic<f64>>,
    target_gradients: &mut Array<f64>,
    #[comptime] functional: FunctionalConfig,
    #[comptime] config: FitConfig,
) {
    let row = level.claim_row();
    let fit = level.build_fit(row, config);
    let sources = &level.sources;
    let size = comptime!(config.size);
    let dimension = comptime!(config.dimension);
    let basis = comptime!(config.get_basis(1));
    let is_unrolled = comptime!(size <= 10);

    let mut coupling = create_zeros(comptime!(size * size));
    let mut radius_bar = 0.0f64;
    let mut cursor = fit.iter_neighbours(sources);
    while cursor.advance(sources) {
        let source = sources.rows[cursor.get_index()] as usize;
        let mut dual = contract_fields::<F>(
            &fit,
            matrix,
            field,
            incoming,
            field_count,
            source,
            row,
            functional,
            size,
        );
        let mut response = fit.evaluate_basis(&cursor, fit.get_weight(&cursor));
        fit.solve_in_place(&mut response);
        if functional.is_scaled {
            #[unroll]
            for monomial in 1..size {
                radius_bar += dual[monomial]
                    * response[monomial]
                    * comptime!(basis.get_degree(monomial) as f64);
            }
        }
        fit.solve_in_place(&mut dual);
        #[unroll(is_unrolled)]
        for first in 0..size {
            #[unroll]
            for second in 0..size {
                coupling[first * size + second] += dual[first] * response[second];
            }
        }
    }

    let anchor = level.get_anchor(row);
    let mut anchor_source = u32::MAX.runtime();
    let mut anchor_offset = create_zeros(dimension);
    let mut total = create_zeros(dimension);
    let mut cursor = fit.iter_neighbours(sources);
    while cursor.advance(sources) {
        let source = sources.rows[cursor.get_index()];
        let mut dual = contract_fields::<F>(
            &fit,
            matrix,
            field,
            incoming,
            field_count,
            source as usize,
            row,
            functional,
            size,
        );
        fit.solve_in_place(&mut dual);
        let monomials = fit.evaluate_basis(&cursor, 1.0);
        let mut weight_bar = 0.0f64;
        #[unroll(is_unrolled)]
        for first in 0..size {
            let mut direct = dual[first];
            let mut transposed = 0.0f64;
            #[unroll]
            for second in 0..size {
                direct -= coupling[first * size + second] * monomials[second];
                transposed += coupling[second * size + first] * monomials[second];
            }
            weight_bar += monomials[first] * direct;
            dual[first] = direct - transposed;
        }
        let s = fit.get_scaled_distance(&cursor);
        let radial = select(s > 0.0, weight_bar * compute_slope(s, config.profile) / s, 0.0);
        radius_bar -= radial * s * s;
        let is_anchor = cursor.get_squared_distance() == anchor && source < anchor_source;
        anchor_source = select(is_anchor, source, anchor_source);
        #[unroll]
        for axis in 0..dimension {
            let mut slope = 0.0f64;
            #[unroll]
            for monomial in 1..size {
                if comptime!(basis.get_exponents(monomial)[axis] > 0) {
                    let power = comptime!(basis.get_exponents(monomial)[axis] as f64);
                    slope += dual[monomial]
                        * monomials[comptime!(find_lowered(&basis, monomial, axis))]
                        * power;
                }
            }
            let gradient = (slope * fit.get_weight(&cursor)
                + radial * cursor.offset[axis] * fit.inverse_radius)
                * fit.inverse_radius;
            source_gradients[source as usize * dimension + axis].fetch_add(gradient);
            total[axis] += gradient;
            anchor_offset[axis] = select(is_anchor, cursor.offset[axis], anchor_offset[axis]);
        }
    }

    // `radius_bar` is ε ε̄, and an adaptive ε is proportional to the anchor's distance.
    #[unroll]
    for axis in 0..dimension {
        if anchor > 0.0 && anchor_source != u32::MAX {
            let gradient = radius_bar * anchor_offset[axis] / anchor;
            source_gradients[anchor_source as usize * dimension + axis].fetch_add(gradient);
            total[axis] += gradient;
        }
        target_gradients[row * dimension + axis] = -total[axis];
    }
}

impl DeviceFit {
    /// The gradients of a loss with respect to the source and the target positions, as
    /// [`gmls_core::Reconstruction::backward`] gives them. `field` is [N, F], and `incoming`
    /// [M, F, outputs] is the gradient with respect to its product with
    /// [`build_stencils`](Self::build_stencils) of the same `operator` and `scales`.
    ///
    /// Sources are summed in no fixed order, so two runs can differ by rounding.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if any target is left to the CPU, or if a length does not match.
    pub fn compute_position_gradients<F: DeviceFloat>(
        &self,
        operator: &Operator,
        scales: &[f64],
        field: &Buffer<F>,
        incoming: &Buffer<F>,
    ) -> Result<[Buffer<f64>; 2]> {
        if !self.get_fallback_rows().is_empty() {
            return Err(Error::Unsupported("position gradients of ill-conditioned targets"));
        }
        let (action, functional) = self.upload_functional(operator, scales)?;
        let (gpu, field_count, target_count) =
            (self.sources.get_gpu(), field.len() / self.sources.len(), self.get_target_count());
        require_length("field", field.len(), field_count * self.sources.len())?;
        require_length(
            "incoming",
            incoming.len(),
            target_count * field_count * functional.output_count,
        )?;
        let mut sources = gpu.allocate_zeros(self.sources.len() * self.config.dimension)?;
        let mut targets = gpu.allocate_buffer(target_count * self.config.dimension)?;
        for level in self.iter_levels() {
            launch!(
                Threads(target_count),
                differentiate_positions::<F>(
                    &level,
                    &action,
                    field,
                    incoming,
                    field_count,
                    Atomics(&mut sources),
                    &mut targets,
                    Constant(functional),
                    Constant(self.config),
                )
            )?;
        }
        Ok([sources, targets])
    }
}
