//! The design matrix: the values of terms on the data, one batch of samples at a time.

use gmls_core::{Basis, Real};
use ndarray::{Array2, Array3, ArrayView3, ArrayViewMut1, Axis, linalg::general_mat_mul, s};
use rayon::prelude::*;
use sciml_base::ProgressStage;

use crate::{Equation, Error, Result, Term, derivatives::Differentiator, selection::GramMatrix};

/// The target size of one batch of derivatives, which fits in the cache.
const BATCH_VALUES: usize = 1 << 18;

/// Fewer samples in a batch would not fill the SIMD lanes of the stencils.
const MIN_BATCH_SIZE: usize = 4;

/// Rows of the design matrix that are multiplied at a time.
const BLOCK_ROWS: usize = 512;

/// The number of partial sums. It is fixed so that results do not depend on the thread count.
const TASK_COUNT: usize = 16;

pub(crate) struct DesignMatrix<'a, T> {
    pub differentiator: &'a Differentiator<'a>,
    /// [sample, point, channel].
    pub inputs: ArrayView3<'a, T>,
    /// Counts the samples that are differentiated.
    pub stage: &'a ProgressStage<'a>,
}

/// A term as indices into the derivatives [channel, derivative] at one target.
type FactorIndices = Vec<usize>;

fn evaluate_term(indices: &FactorIndices, derivatives: &[f64]) -> f64 {
    indices.iter().map(|&index| derivatives[index]).product()
}

impl<T: Real> DesignMatrix<'_, T> {
    fn count_row_derivatives(&self) -> usize {
        self.inputs.dim().2 * self.differentiator.get_derivative_count()
    }

    fn compute_batch_size(&self) -> usize {
        (BATCH_VALUES
            / (self.differentiator.get_target_count() * self.count_row_derivatives()).max(1))
        .max(MIN_BATCH_SIZE)
    }

    fn find_factor_indices<'t>(
        &self,
        terms: impl Iterator<Item = &'t Term> + Clone,
    ) -> Result<Vec<FactorIndices>> {
        let Some(first) = terms.clone().flat_map(|term| &term.0).next() else {
            return Ok(terms.map(|_| vec![]).collect());
        };
        let basis = Basis::new(
            first.derivative.len(),
            terms.clone().map(Term::compute_max_degree).max().unwrap_or(0),
        )?;
        let index = |factor: &crate::Factor| {
            Some(
                factor.channel * self.differentiator.get_derivative_count()
                    + basis.find_index(&factor.derivative)?,
            )
        };
        Ok(terms.map(|term| term.0.iter().filter_map(index).collect()).collect())
    }

    /// [target, sample, channel, derivative], flat.
    fn differentiate_batch(&self, batch: &[usize]) -> Result<Vec<f64>> {
        let (_, points, channels) = self.inputs.dim();
        let mut fields = Array2::zeros((points, batch.len() * channels));
        for (mut columns, &sample) in fields.axis_chunks_iter_mut(Axis(1), channels).zip(batch) {
            columns.zip_mut_with(&self.inputs.index_axis(Axis(0), sample), |to, from| {
                *to = from.to_double()
            });
        }
        let derivatives = self.differentiator.compute_derivatives(fields.view())?;
        self.stage.advance_by(batch.len() as u64)?;
        Ok(derivatives.into_raw_vec_and_offset().0)
    }

    /// The Gram matrix of the terms and outputs, over the rows without NaN.
    pub fn compute_gram_matrix<U: Real>(
        &self,
        terms: &[Term],
        outputs: ArrayView3<U>,
        samples: &[usize],
    ) -> Result<GramMatrix> {
        let indices = self.find_factor_indices(terms.iter())?;
        let width = terms.len() + outputs.dim().2;
        let accumulate_products = |samples: &[usize]| -> Result<(Array2<f64>, usize)> {
            let (mut sums, mut rows) = (Array2::zeros((width, width)), 0);
            let mut block = Array2::zeros((BLOCK_ROWS, width));
            let mut add_block = |block: &Array2<f64>, row_count: usize| {
                let block = block.slice(s![..row_count, ..]);
                general_mat_mul(1.0, &block.t(), &block, 1.0, &mut sums);
            };
            for batch in samples.chunks(self.compute_batch_size()) {
                for (index, derivatives) in self
                    .differentiate_batch(batch)?
                    .chunks(self.count_row_derivatives())
                    .enumerate()
                {
                    let (target, sample) = (index / batch.len(), batch[index % batch.len()]);
                    let expected = (0..outputs.dim().2)
                        .map(|output| outputs[[sample, target, output]].to_double());
                    let values =
                        indices.iter().map(|term| evaluate_term(term, derivatives)).chain(expected);
                    if fill_row(block.row_mut(rows % BLOCK_ROWS), values) {
                        rows += 1;
                        if rows % BLOCK_ROWS == 0 {
                            add_block(&block, BLOCK_ROWS);
                        }
                    }
                }
            }
            add_block(&block, rows % BLOCK_ROWS);
            Ok((sums, rows))
        };
        let size = samples.len().div_ceil(TASK_COUNT).max(MIN_BATCH_SIZE);
        let partial_sums =
            samples.par_chunks(size).map(accumulate_products).collect::<Result<Vec<_>>>()?;
        let total = (Array2::<f64>::zeros((width, width)), 0);
        let (sums, rows) = partial_sums.into_iter().fold(total, |total, accumulate_products| {
            (total.0 + accumulate_products.0, total.1 + accumulate_products.1)
        });
        if rows < 2 * terms.len().max(1) {
            return Err(Error::TooFewValues { found: rows, terms: terms.len() });
        }
        if sums.iter().any(|sum| !sum.is_finite()) {
            return Err(Error::Overflow);
        }
        Ok(GramMatrix::new(sums, terms.len(), rows))
    }

    /// The equations' values [sample, target, output].
    pub fn predict_samples(&self, equations: &[Equation], samples: &[usize]) -> Result<Array3<T>> {
        let indices = equations
            .iter()
            .map(|equation| self.find_factor_indices(equation.terms.iter().map(|(term, _)| term)));
        let indices = indices.collect::<Result<Vec<_>>>()?;
        let mut values =
            Array3::zeros((samples.len(), self.differentiator.get_target_count(), equations.len()));
        let batches =
            values.axis_chunks_iter_mut(Axis(0), self.compute_batch_size()).into_par_iter();
        batches.zip(samples.par_chunks(self.compute_batch_size())).try_for_each(
            |(mut values, batch)| -> Result<()> {
                for (index, derivatives) in self
                    .differentiate_batch(batch)?
                    .chunks(self.count_row_derivatives())
                    .enumerate()
                {
                    for (output, (equation, indices)) in equations.iter().zip(&indices).enumerate()
                    {
                        let terms = equation.terms.iter().zip(indices);
                        let sum = terms
                            .map(|((_, coefficient), term)| {
                                coefficient * evaluate_term(term, derivatives)
                            })
                            .sum();
                        values[[index % batch.len(), index / batch.len(), output]] =
                            T::from_f64(sum);
                    }
                }
                Ok(())
            },
        )?;
        Ok(values)
    }
}

/// Fills `row` with `values`, and returns whether none is NaN.
fn fill_row(mut row: ArrayViewMut1<f64>, values: impl Iterator<Item = f64>) -> bool {
    let row = row.as_slice_mut().unwrap_or_default();
    values.enumerate().for_each(|(index, value)| row[index] = value);
    !row.iter().fold(false, |any, value| any | value.is_nan())
}
