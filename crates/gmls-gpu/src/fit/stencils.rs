//! Stencil weights: τ · M⁻¹ wⱼ pⱼ for each neighbour j and each row τ of a functional.

use cubecl::prelude::*;
use gmls_core::{Operator, UnsolvedTarget};

use super::{
    config::FitConfig,
    device_fit::{DeviceFit, LevelView},
    local::LocalFit,
};
use crate::{
    Buffer, Error, Result,
    error::require_length,
    runtime::{Constant, LaunchSize::Threads, launch},
    search::Grid,
    sort::patch_rows,
    sparse::{BlockMatrix, DeviceFloat},
};

/// The constants of a functional, whose matrix is [output, monomial].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct FunctionalConfig {
    pub output_count: usize,
    /// Whether it acts on the monomials of ξ rather than of x − target.
    pub is_scaled: bool,
    /// Whether output q depends only on monomial q.
    pub is_diagonal: bool,
}

/// Writes the entries `start..end` of one target.
#[cube]
#[allow(clippy::too_many_arguments, reason = "a kernel has no other inputs")]
pub(super) fn write_stencil<F: Float>(
    fit: &LocalFit,
    sources: &Grid,
    matrix: &Array<f64>,
    start: u32,
    end: u32,
    columns: &mut Array<u32>,
    weights: &mut Array<F>,
    #[comptime] functional: FunctionalConfig,
    #[comptime] size: usize,
) {
    let mut cursor = fit.iter_neighbours(sources);
    for entry in start as usize..end as usize {
        cursor.advance(sources);
        columns[entry] = sources.rows[cursor.get_index()];
        let mut response = fit.evaluate_basis(&cursor, fit.get_weight(&cursor));
        fit.solve_in_place(&mut response);
        if comptime!(!functional.is_scaled) {
            fit.unscale_in_place(&mut response);
        }
        #[unroll]
        for output in 0..functional.output_count {
            let mut sum = 0.0f64;
            #[unroll]
            for monomial in 0..size {
                if comptime!(!functional.is_diagonal || monomial == output) {
                    sum += matrix[output * size + monomial] * response[monomial];
                }
            }
            weights[entry * functional.output_count + output] = F::cast_from(sum);
        }
    }
}

#[cube]
fn write_stencils<F: Float>(
    level: &LevelView,
    matrix: &Array<f64>,
    row_offsets: &Array<u32>,
    columns: &mut Array<u32>,
    weights: &mut Array<F>,
    #[comptime] functional: FunctionalConfig,
    #[comptime] config: FitConfig,
) {
    let row = level.claim_row();
    let fit = level.build_fit(row, config);
    write_stencil::<F>(
        &fit,
        &level.sources,
        matrix,
        row_offsets[row],
        row_offsets[row + 1],
        columns,
        weights,
        functional,
        config.size,
    );
}

impl DeviceFit {
    /// The matrix of `operator` on the device, with each output multiplied by its entry of `scales`.
    pub(super) fn upload_functional(
        &self,
        operator: &Operator,
        scales: &[f64],
    ) -> Result<(Buffer<f64>, FunctionalConfig)> {
        if operator.takes_vectors() || matches!(operator, Operator::Custom(_)) {
            return Err(Error::Unsupported(
                "stencils of custom functionals or of operators on vectors",
            ));
        }
        let (mut matrix, size) = (operator.to_matrix(&self.rules.basis)?, self.config.size);
        let output_count = matrix.action.len() / size;
        if !scales.is_empty() {
            require_length("scales", scales.len(), output_count)?;
            matrix
                .action
                .iter_mut()
                .enumerate()
                .for_each(|(index, factor)| *factor *= scales[index / size]);
        }
        let is_diagonal = matrix
            .action
            .iter()
            .enumerate()
            .all(|(index, &factor)| factor == 0.0 || index / size == index % size);
        let config = FunctionalConfig { output_count, is_scaled: matrix.is_scaled, is_diagonal };
        Ok((self.sources.get_gpu().upload_slice(&matrix.action)?, config))
    }

    /// The stencils of an operator on scalars, with one weight per output, and the unsolved targets,
    /// whose rows are empty. Unless `scales` is empty, it has a factor for each output.
    ///
    /// # Errors
    /// If the operator does not match the fit, the CPU rejects the cloud, or the memory is exhausted.
    pub fn build_stencils<F: DeviceFloat>(
        &self,
        operator: &Operator,
        scales: &[f64],
    ) -> Result<(BlockMatrix<F>, Vec<UnsolvedTarget>)> {
        let (action, functional) = self.upload_functional(operator, scales)?;
        let fallback = self.run_fallback(|fit| {
            let stencils = fit.stencils(operator.clone())?;
            let unsolved = stencils.get_unsolved().to_vec();
            Ok((stencils, unsolved))
        })?;
        let mut counts = self.counts.to_converted()?;
        if let Some(fallback) = &fallback {
            let count_entries =
                |index| fallback.output.get_stencil(index).map_or(0, |row| row.0.len() as u32);
            let host_counts = Vec::from_iter((0..fallback.rows.len()).map(count_entries));
            patch_rows(&mut counts, 1, &fallback.rows, &host_counts)?;
        }
        let row_order = self.search.levels[0].get_target_order();
        let mut matrix = BlockMatrix::allocate_rows(
            &counts,
            row_order,
            self.sources.len(),
            functional.output_count,
        )?;
        let is_all_on_cpu =
            fallback.as_ref().is_some_and(|fallback| fallback.rows.len() == counts.len());
        for level in self.iter_levels().filter(|_| !is_all_on_cpu) {
            launch!(
                Threads(counts.len()),
                write_stencils::<F>(
                    &level,
                    &action,
                    &matrix.row_offsets,
                    &mut matrix.columns,
                    &mut matrix.weights,
                    Constant(functional),
                    Constant(self.config),
                )
            )?;
        }
        let Some(fallback) = fallback else { return Ok((matrix, Vec::new())) };

        let row_offsets = matrix.row_offsets.download_all()?;
        let (mut entries, mut columns, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for (index, &row) in fallback.rows.iter().enumerate() {
            let Some((neighbours, block)) = fallback.output.get_stencil(index) else { continue };
            entries.extend(row_offsets[row as usize]..row_offsets[row as usize + 1]);
            columns.extend(neighbours);
            let factors = scales.iter().copied().chain(scales.is_empty().then_some(1.0)).cycle();
            weights.extend(
                block
                    .t()
                    .iter()
                    .zip(factors)
                    .map(|(weight, factor)| F::from_double(weight * factor)),
            );
        }
        patch_rows(&mut matrix.columns, 1, &entries, &columns)?;
        patch_rows(&mut matrix.weights, functional.output_count, &entries, &weights)?;
        Ok((matrix, fallback.unsolved))
    }
}
