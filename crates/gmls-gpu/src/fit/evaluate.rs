//! Operators applied to fields directly, with no neighbour list or stencil stored.

use cubecl::prelude::*;
use gmls_core::{Basis, Operator, UnsolvedTarget, rules::REFINEMENT_THRESHOLD};
use ndarray::{ArrayViewD, IxDyn};

use super::{
    config::FitConfig,
    device_fit::{DeviceFit, LevelView},
    local::{compute_dot, create_zeros},
};
use crate::{
    Buffer, Error, Result,
    error::require_length,
    runtime::{Constant, LaunchSize::Threads, launch},
    sort::{gather_rows, patch_rows},
};

/// The results of [`DeviceFit::evaluate_operators`].
#[derive(Debug)]
pub struct DeviceEstimates {
    /// [target, value]: in each row, the results of the operators in order. NaN if it is unsolved.
    pub values: Buffer<f64>,
    /// The targets without a fit, by row.
    pub unsolved: Vec<UnsolvedTarget>,
}

/// Several operators as one sparse map from the coefficients [sample column, monomial] to a row.
pub(super) struct OperatorTerms {
    /// The shape of each operator's result at one target.
    pub shapes: Vec<Vec<usize>>,
    pub column_count: usize,
    pub row_len: usize,
    starts: Vec<u32>,
    outputs: Vec<u32>,
    factors: Vec<f64>,
}

impl OperatorTerms {
    pub fn new(
        operators: &[Operator],
        basis: &Basis,
        sample_shape: &[usize],
        point_count: usize,
    ) -> Result<Self> {
        let (size, column_count) =
            (basis.get_size(), sample_shape.iter().skip(1).product::<usize>());
        let (mut shapes, mut row_len) = (Vec::new(), 0);
        let mut terms = vec![Vec::new(); column_count * size];
        for operator in operators {
            if matches!(operator, Operator::Custom(_) | Operator::Coefficients) {
                return Err(Error::Unsupported("values of custom functionals or of coefficients"));
            }
            let matrix = operator.to_matrix(basis)?;
            shapes.push(matrix.compute_row_shape(sample_shape, point_count)?);
            for field_terms in terms.chunks_mut(matrix.components * size) {
                for action in matrix.action.chunks(matrix.components * size) {
                    let used =
                        field_terms.iter_mut().zip(action).filter(|(_, factor)| **factor != 0.0);
                    used.for_each(|(terms, &factor)| terms.push((row_len as u32, factor)));
                    row_len += 1;
                }
            }
        }
        let mut starts = vec![0];
        terms.iter().for_each(|list| starts.push(starts[starts.len() - 1] + list.len() as u32));
        let (outputs, factors) = terms.into_iter().flatten().unzip();
        Ok(Self { shapes, column_count, row_len, starts, outputs, factors })
    }
}

/// Adds to `values` [row, row_len], from `samples` [sorted index, column].
#[cube]
#[allow(clippy::too_many_arguments, reason = "a kernel has no other inputs")]
fn evaluate_fields(
    level: &LevelView,
    samples: &Array<f64>,
    column_count: usize,
    term_starts: &Array<u32>,
    term_outputs: &Array<u32>,
    term_factors: &Array<f64>,
    row_len: usize,
    values: &mut Array<f64>,
    #[comptime] config: FitConfig,
) {
    let row = level.claim_row();
    let fit = level.build_fit(row, config);
    let pass_count = select(fit.compute_independence() < REFINEMENT_THRESHOLD, 2u32, 1u32);
    for column in 0..column_count {
        // The initial guess is a constant, so that a large mean causes no cancellation.
        let mut first = fit.iter_neighbours(&level.sources);
        first.advance(&level.sources);
        let mut coefficients = create_zeros(config.size);
        coefficients[0] = samples[first.get_index() * column_count + column];
        for _ in 0..pass_count {
            let mut correction = create_zeros(config.size);
            let mut cursor = fit.iter_neighbours(&level.sources);
            while cursor.advance(&level.sources) {
                let basis = fit.evaluate_basis(&cursor, 1.0);
                let residual = samples[cursor.get_index() * column_count + column]
                    - compute_dot(&basis, &coefficients, config.size);
                let weighted = residual * fit.get_weight(&cursor);
                #[unroll]
                for monomial in 0..config.size {
                    correction[monomial] += weighted * basis[monomial];
                }
            }
            fit.solve_in_place(&mut correction);
            #[unroll]
            for monomial in 0..config.size {
                coefficients[monomial] += correction[monomial];
            }
        }
        fit.unscale_in_place(&mut coefficients);
        #[unroll]
        for monomial in 0..config.size {
            let list = column * config.size + monomial;
            for term in term_starts[list] as usize..term_starts[list + 1] as usize {
                let output = term_outputs[term] as usize;
                values[row * row_len + output] += term_factors[term] * coefficients[monomial];
            }
        }
    }
}

/// The results [M, …] of several operators as one row per target.
pub(super) fn join_rows(results: &[ndarray::ArrayD<f64>]) -> Vec<f64> {
    let mut values = Vec::with_capacity(results.iter().map(|result| result.len()).sum());
    for row in 0..results.first().map_or(0, |result| result.shape()[0]) {
        results.iter().for_each(|result| values.extend(result.index_axis(ndarray::Axis(0), row)));
    }
    values
}

impl DeviceFit {
    /// The rows of all targets, which are 0 for those that are left to the CPU.
    pub(super) fn evaluate_solved(
        &self,
        samples: &Buffer<f64>,
        terms: &OperatorTerms,
    ) -> Result<Buffer<f64>> {
        let (gpu, &OperatorTerms { column_count, row_len, .. }) = (self.sources.get_gpu(), terms);
        require_length("samples", samples.len(), self.sources.len() * column_count)?;
        let (starts, outputs) =
            (gpu.upload_slice(&terms.starts)?, gpu.upload_slice(&terms.outputs)?);
        let (factors, mut values) = (
            gpu.upload_slice(&terms.factors)?,
            gpu.allocate_zeros(self.get_target_count() * row_len)?,
        );
        for level in self.iter_levels() {
            let sorted = gather_rows(samples, column_count, &level.level.sources.rows)?;
            launch!(
                Threads(self.get_target_count()),
                evaluate_fields(
                    &level,
                    &sorted,
                    column_count,
                    &starts,
                    &outputs,
                    &factors,
                    row_len,
                    &mut values,
                    Constant(self.config)
                )
            )?;
        }
        Ok(values)
    }

    /// As [`gmls_core::Reconstruction::evaluate_all`], for finite `samples` [N, …] whose axes after
    /// the first have the lengths `field_shape`. A NaN sample makes its neighbours' results NaN.
    ///
    /// # Errors
    /// If the shapes or operators do not match the fit, or the CPU rejects the cloud.
    pub fn evaluate_operators(
        &self,
        samples: &Buffer<f64>,
        field_shape: &[usize],
        operators: &[Operator],
    ) -> Result<DeviceEstimates> {
        let shape = [&[self.sources.len()], field_shape].concat();
        let terms = OperatorTerms::new(operators, &self.rules.basis, &shape, self.sources.len())?;
        let mut values = self.evaluate_solved(samples, &terms)?;
        let host_samples = if self.get_fallback_rows().is_empty() {
            Vec::new()
        } else {
            samples.download_all()?
        };
        let fallback = self.run_fallback(|fit| {
            let samples = ArrayViewD::from_shape(IxDyn(&shape), &host_samples)
                .expect("the length was checked");
            fit.evaluate_all(samples, operators)
                .map(|estimates| (join_rows(&estimates.values), estimates.unsolved))
        })?;
        let Some(fallback) = fallback else {
            return Ok(DeviceEstimates { values, unsolved: Vec::new() });
        };
        patch_rows(&mut values, terms.row_len, &fallback.rows, &fallback.output)?;
        Ok(DeviceEstimates { values, unsolved: fallback.unsolved })
    }
}
