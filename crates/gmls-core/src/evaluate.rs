//! Operators applied to a field directly, with no stencil stored.

use ndarray::{ArrayD, ArrayView, ArrayViewD, Axis, Dimension};

use crate::{
    Cloud, Gmls, Operator, Real, Reconstruction, Result, UnsolvedTarget,
    duplicate_targets::DuplicateTargets,
    lanes::{Lanes, dispatch_simd, iter_lanes, resize_zeroed},
    local::LocalSolver,
    operator::get_field_axes,
    plan::Plan,
    samples::Samples,
    scatter::Scatter,
    target_functional::{TargetFunctional, TermFactors},
};

/// The results of several operators on one field.
#[derive(Clone, Debug)]
pub struct Estimates<T> {
    /// One array per operator, NaN at unsolved targets.
    pub values: Vec<ArrayD<T>>,
    /// The targets without a fit, by row.
    pub unsolved: Vec<UnsolvedTarget>,
}

#[derive(Default)]
struct Scratch {
    gathered: Vec<Lanes>,
    coefficients: Vec<Lanes>,
    factors: TermFactors,
    results: Vec<Lanes>,
}

/// The shape of an operator's result on samples of this shape.
pub(crate) fn compute_result_shape(
    plan: &Plan,
    target_functional: &TargetFunctional,
    samples: &[usize],
) -> Result<Vec<usize>> {
    let fields = get_field_axes(samples, plan.cloud.len(), target_functional.inputs)?;
    Ok([&[plan.get_target_count()], fields, &target_functional.shape].concat())
}

impl Gmls {
    /// Calls [`Reconstruction::evaluate`] with the points of the cloud as targets.
    pub fn evaluate<T: Real, D: Dimension>(
        &self,
        cloud: &Cloud,
        samples: ArrayView<T, D>,
        operator: Operator,
    ) -> Result<ArrayD<T>> {
        self.on(cloud).evaluate(samples, operator)
    }
}

impl Reconstruction<'_> {
    /// Applies an operator to samples. A point with a NaN among its samples is excluded from every
    /// fit. For many fields on one cloud, [`stencils`](Self::stencils) are faster.
    ///
    /// # Errors
    /// If the settings or shapes are incompatible, or the cloud cannot support the order.
    pub fn evaluate<T: Real, D: Dimension>(
        &self,
        samples: ArrayView<T, D>,
        operator: Operator,
    ) -> Result<ArrayD<T>> {
        Ok(self.evaluate_all(samples, &[operator])?.values.swap_remove(0))
    }

    /// Applies several operators for the cost of one fit, and lists the unsolved targets.
    ///
    /// # Errors
    /// As for [`evaluate`](Self::evaluate).
    pub fn evaluate_all<T: Real, D: Dimension>(
        &self,
        samples: ArrayView<T, D>,
        operators: &[Operator],
    ) -> Result<Estimates<T>> {
        self.evaluate_dynamic(samples.into_dyn(), operators)
    }

    fn evaluate_dynamic<T: Real>(
        &self,
        samples: ArrayViewD<T>,
        operators: &[Operator],
    ) -> Result<Estimates<T>> {
        let shape = samples.shape().to_vec();
        self.with_samples(samples, |plan, samples| {
            let target_functionals =
                operators.iter().map(|operator| TargetFunctional::new(plan, operator));
            let target_functionals = target_functionals.collect::<Result<Vec<_>>>()?;
            let values = target_functionals.iter().map(|target_functional| {
                compute_result_shape(plan, target_functional, &shape).map(ArrayD::zeros)
            });
            let mut values = values.collect::<Result<Vec<ArrayD<T>>>>()?;
            let outputs: Vec<_> = values
                .iter_mut()
                .filter_map(|array| array.as_slice_mut().map(Scatter::new))
                .collect();
            let visit = |scratch: &mut Scratch, local: &mut LocalSolver| {
                scratch.fit_fields(plan, samples, local);
                for (target_functional, output) in target_functionals.iter().zip(&outputs) {
                    let results = scratch.compute_results(plan, target_functional, local);
                    for lane in iter_lanes(local.solved) {
                        let start = local.group.rows[lane] * results.len();
                        for (index, result) in results.iter().enumerate() {
                            output.write_at(start + index, T::from_f64(result[lane]));
                        }
                    }
                }
            };
            let duplicates = DuplicateTargets::from_plan(plan, operators, 1);
            let (_, unsolved) = plan.sweep_targets(&duplicates, visit, |_| ())?;
            for array in &mut values {
                let width = array.len() / plan.get_target_count().max(1);
                let flat = array.as_slice_mut().unwrap_or_default();
                for (row, first) in duplicates.iter_skipped() {
                    flat.copy_within(first * width..(first + 1) * width, row * width);
                }
                unsolved.iter().for_each(|unsolved_target| {
                    array.index_axis_mut(Axis(0), unsolved_target.target).fill(T::nan())
                });
            }
            Ok(Estimates { values, unsolved })
        })
    }
}

impl Scratch {
    fn fit_fields(&mut self, plan: &Plan, samples: &Samples, local: &mut LocalSolver) {
        self.coefficients
            .resize(samples.get_fit_count(plan) * plan.get_coefficient_count(), Lanes::ZERO);
        for (field, coefficients) in
            self.coefficients.chunks_mut(plan.get_coefficient_count()).enumerate()
        {
            samples.fit_field(plan, local, field, &mut self.gathered, coefficients);
        }
    }

    /// The operator's results [field, output].
    fn compute_results(
        &mut self,
        plan: &Plan,
        target_functional: &TargetFunctional,
        local: &LocalSolver,
    ) -> &[Lanes] {
        target_functional.compute_factors(plan, local, &mut self.factors);
        let fields = self.coefficients.chunks(target_functional.components * plan.basis.get_size());
        let results =
            resize_zeroed(&mut self.results, fields.len() * target_functional.get_output_count());
        dispatch_simd!(_ => for (coefficients, results) in fields.zip(results.chunks_mut(target_functional.get_output_count())) {
            for (term, &factor) in target_functional.terms.iter().zip(&self.factors.per_term) {
                results[term.output] += coefficients[term.coefficient] * factor;
            }
        });
        results
    }
}
