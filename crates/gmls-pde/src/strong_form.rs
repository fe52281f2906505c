//! The strong form: terms fitted to the outputs point by point.

use gmls_core::{Cloud, Real, Support};
use ndarray::{ArrayView2, ArrayView3, Axis, CowArray, Ix3};
use sciml_base::ProgressStage;

use crate::{
    Equation, HoldoutSplit, Result, Term,
    derivatives::{Differentiator, GmlsScheme},
    design_matrix::DesignMatrix,
    regression::{FittedEquations, RegressionOptions},
    selection::{GramMatrix, copy_without},
    terms::{MAX_DERIVATIVE, list_candidate_terms},
};

/// The orders that are tried in 1D, 2D, 3D and beyond. Higher ones are more accurate on smooth
/// data, lower ones on rough data.
const ORDERS: [&[usize]; 4] = [&[2, 4, 6, 8], &[2, 4, 6], &[2, 4], &[2]];

/// Terms are selected on about this many rows; their coefficients then use all training samples.
const SELECTION_ROWS: usize = 100_000;

/// The minimum number of samples for selection, since the rows of one sample are highly correlated.
const MIN_SELECTION_SAMPLES: usize = 32;

/// A minor term whose coefficient changes by more than this fraction when the support widens is
/// truncation error of the scheme, and not part of the equation.
const MAX_COEFFICIENT_CHANGE: f64 = 0.25;

/// A term is major if it alone explains this fraction of the output's norm.
const MAJOR_TERM_FRACTION: f64 = 0.1;

/// A radius factor below the default. A small support resolves short waves better and amplifies
/// noise; it is tried where the default's error exceeds `MAX_RESOLVED_ERROR`.
const TIGHT_RADIUS_FACTOR: f64 = 1.2;
const MAX_RESOLVED_ERROR: f64 = 0.005;

/// Widening the support by this factor changes the truncation error measurably.
const WIDENING_FACTOR: f64 = 1.3;

/// Inputs on a cloud, and a function that computes the outputs under a scheme.
pub(crate) struct StrongFormProblem<'a, T, Outputs> {
    pub cloud: &'a Cloud,
    pub targets: Option<ArrayView2<'a, f64>>,
    pub inputs: ArrayView3<'a, T>,
    pub compute_outputs: Outputs,
}

/// The terms selected under one scheme.
struct Trial {
    scheme: GmlsScheme,
    terms: Vec<Term>,
    gram: GramMatrix,
    /// Per output.
    selected: Vec<Vec<usize>>,
}

impl<'o, T: Real, Outputs: Fn(GmlsScheme) -> Result<CowArray<'o, T, Ix3>>>
    StrongFormProblem<'_, T, Outputs>
{
    /// Selects the scheme and the terms, and fits their coefficients.
    pub fn fit_equations(&self, options: &RegressionOptions) -> Result<FittedEquations> {
        let Self { cloud, targets, inputs, .. } = *self;
        let split = HoldoutSplit::new(inputs.dim().0, options.seed)?;
        let rows_per_sample = targets.map_or(cloud.len(), |targets| targets.nrows()).max(1);
        let selection_samples = &split.train[..split
            .train
            .len()
            .min((SELECTION_ROWS / rows_per_sample).max(MIN_SELECTION_SAMPLES))];
        let stage = &options.progress.start_stage("fitting the strong form", None);
        let gram = |scheme: GmlsScheme, terms: &[Term]| {
            // Failed trials are skipped below, so a cancellation is raised again here.
            stage.check_cancelled()?;
            let differentiator =
                Differentiator::new(cloud, targets, scheme, scheme.order.min(MAX_DERIVATIVE))?;
            DesignMatrix { differentiator: &differentiator, inputs: inputs.view(), stage }
                .compute_gram_matrix(
                    terms,
                    (self.compute_outputs)(scheme)?.view(),
                    selection_samples,
                )
        };
        let trial = |scheme: GmlsScheme| -> Result<Trial> {
            let terms = list_candidate_terms(
                options.map,
                cloud.get_dimension(),
                inputs.dim().2,
                scheme.order,
            )?;
            let gram = gram(scheme, &terms)?;
            Ok(Trial {
                scheme,
                selected: (0..gram.get_output_count())
                    .map(|output| gram.select_terms(output))
                    .collect(),
                terms,
                gram,
            })
        };
        let orders = if options.order.is_some() {
            options.order.as_slice()
        } else {
            ORDERS[cloud.get_dimension().min(4) - 1]
        };
        let mut best: Trial = trial(GmlsScheme::from_order(orders[0]))?;
        // A cloud that cannot support a higher order keeps the lower.
        for next in orders[1..].iter().map_while(|&order| trial(GmlsScheme::from_order(order)).ok())
        {
            if next.compute_cost() < best.compute_cost() {
                best = next;
            }
        }
        if best.compute_cost() > MAX_RESOLVED_ERROR.powi(2)
            && let Ok(tight) = trial(best.scheme.with_radius_factor(TIGHT_RADIUS_FACTOR))
            && tight.compute_cost() < best.compute_cost() / 2.0
        {
            best = tight;
        }
        let wider =
            best.scheme.radius_factor.unwrap_or(Support::DEFAULT_RADIUS_FACTOR) * WIDENING_FACTOR;
        best.remove_unstable_terms(&gram(best.scheme.with_radius_factor(wider), &best.terms)?);
        self.fit_coefficients(&best, &split, stage)
    }

    /// Fits the selected terms to all training samples, and evaluates them on the held-out samples.
    fn fit_coefficients(
        &self,
        trial: &Trial,
        split: &HoldoutSplit,
        stage: &ProgressStage,
    ) -> Result<FittedEquations> {
        let (cloud, scheme) = (self.cloud, trial.scheme);
        let terms: Vec<Term> =
            trial.selected.iter().flatten().map(|&term| trial.terms[term].clone()).collect();
        let degree = terms.iter().map(Term::compute_max_degree).max().unwrap_or(0);
        let differentiator = Differentiator::new(cloud, self.targets, scheme, degree)?;
        let (design, outputs) = (
            DesignMatrix { differentiator: &differentiator, inputs: self.inputs.view(), stage },
            (self.compute_outputs)(scheme)?,
        );
        let gram = design.compute_gram_matrix(&terms, outputs.view(), &split.train)?;
        let mut start = 0;
        let equation = |(output, selected): (usize, &Vec<usize>)| {
            let columns: Vec<usize> = (start..start + selected.len()).collect();
            start += selected.len();
            Equation {
                terms: columns
                    .iter()
                    .map(|&term| terms[term].clone())
                    .zip(gram.compute_coefficients(output, &columns))
                    .collect(),
            }
        };
        let equations: Vec<Equation> = trial.selected.iter().enumerate().map(equation).collect();

        let predicted = design.predict_samples(&equations, &split.test)?.mapv(T::to_double);
        let expected = outputs.select(Axis(0), &split.test).mapv(T::to_double);
        let channel_count = self.inputs.dim().2;
        Ok(FittedEquations { equations, scheme, channel_count, expected, predicted })
    }
}

impl Trial {
    /// The squared residual, plus the penalty for each term.
    fn compute_cost(&self) -> f64 {
        let cost = |(output, selected): (usize, &Vec<usize>)| {
            let residual = self.gram.compute_residual(output, selected);
            residual + selected.len() as f64 * self.gram.compute_penalty(residual)
        };
        self.selected.iter().enumerate().map(cost).sum()
    }

    /// Removes, weakest first, the minor terms whose coefficients differ under another scheme.
    fn remove_unstable_terms(&mut self, other: &GramMatrix) {
        for (output, selected) in self.selected.iter_mut().enumerate() {
            loop {
                let (coefficients, other_coefficients) = (
                    self.gram.compute_coefficients(output, selected),
                    other.compute_coefficients(output, selected),
                );
                let residual = self.gram.compute_residual(output, selected);
                let gains = (0..selected.len()).map(|index| {
                    (
                        index,
                        self.gram.compute_residual(output, &copy_without(selected, index))
                            - residual,
                    )
                });
                let removable = gains.filter(|&(index, gain)| {
                    let is_unstable = (coefficients[index] - other_coefficients[index]).abs()
                        > MAX_COEFFICIENT_CHANGE * coefficients[index].abs();
                    gain < self.gram.compute_penalty(residual)
                        || (is_unstable && gain < MAJOR_TERM_FRACTION * MAJOR_TERM_FRACTION)
                });
                let Some((index, _)) = removable.min_by(|a, b| a.1.total_cmp(&b.1)) else { break };
                selected.remove(index);
            }
        }
    }
}
