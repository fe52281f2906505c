//! Linear operators on one field, with the fit adapted to the data and to the cloud.

use gmls_core::{
    Estimates, Operator, UnsolvedCause, UnsolvedTarget,
    frames::FramedField,
    measured::{FitChoice, NoiseEstimate, Smoother, has_spikes},
};
use ndarray::{ArrayD, ArrayView2, Axis, Ix2, concatenate};

use super::{
    DeriveOptions,
    cache::{FitCache, WideFit},
    evaluation::evaluate_in_balls,
    layout::CloudLayout,
    options::DEFAULT_ORDER,
    space::FitSpace,
};
use crate::{Diagnostic, Result};

/// Components whose noise differs by more than this factor are fitted separately.
const MAX_NOISE_RATIO: f64 = 10.0;

/// At the selected support the bias is comparable to the noise's effect, and enlarges it by this.
const BIAS_ALLOWANCE: f64 = 1.35;

/// A spike affects the targets that have it among this many nearest samples, per unknown.
const AFFECTED_PER_UNKNOWN: usize = 3;

/// What was found in the data, and the fit that followed from it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FitReport {
    /// The degree of the polynomials.
    pub order: usize,
    /// The k of the support.
    pub neighbours: usize,
    /// The estimated standard deviation of the noise in each component.
    pub noise: Vec<f64>,
    /// The rows of the rejected samples, ascending.
    pub outliers: Vec<usize>,
}

/// Per operator, [M, C, …], or [M, …] for an operator on vectors.
pub(super) struct LinearEstimates {
    pub values: Vec<ArrayD<f64>>,
    /// Empty unless they were requested.
    pub standard_errors: Vec<ArrayD<f64>>,
    pub unsolved: Vec<UnsolvedTarget>,
    pub report: FitReport,
}

/// Estimates operators at one set of targets.
pub(super) struct Estimator<'a> {
    pub options: &'a DeriveOptions,
    pub layout: &'a CloudLayout,
    /// In the user's coordinates; `None` for the sources.
    pub targets: Option<ArrayView2<'a, f64>>,
    /// Whether the targets are the samples, as they are if `targets` is `None`.
    pub is_at_samples: bool,
    pub cache: &'a mut FitCache,
    pub diagnostics: &'a mut Vec<Diagnostic>,
}

impl Estimator<'_> {
    /// Operators on scalars fit each component by itself if its NaNs or its noise differ from the
    /// others'.
    pub fn estimate_operators(
        &mut self,
        samples: ArrayView2<f64>,
        operators: &[Operator],
    ) -> Result<LinearEstimates> {
        let degree = operators.iter().map(Operator::get_degree).max().unwrap_or(0);
        let is_divisible = samples.ncols() > 1 && !operators.iter().any(Operator::takes_vectors);
        if !is_divisible || !is_partly_valid(samples) {
            let values = self.layout.reduce_samples(samples);
            let noise = self.layout.estimate_noise(values.view(), degree)?;
            let deviations = || noise.deviations.iter().copied();
            let is_uniform = deviations().fold(0.0, f64::max)
                <= MAX_NOISE_RATIO * deviations().fold(f64::MAX, f64::min);
            if !is_divisible || noise.is_clean || is_uniform || self.options.neighbours.is_some() {
                return self.estimate_jointly(
                    [samples.view(), values.view()],
                    operators,
                    (noise, degree),
                );
            }
        }
        let columns = samples.axis_chunks_iter(Axis(1), 1);
        let parts =
            columns.map(|it| self.estimate_operators(it, operators)).collect::<Result<Vec<_>>>()?;
        let join_arrays = |get_arrays: fn(&LinearEstimates) -> &[ArrayD<f64>]| {
            let list_views =
                |index: usize| Vec::from_iter(parts.iter().map(|it| get_arrays(it)[index].view()));
            (0..get_arrays(&parts[0]).len())
                .map(|index| concatenate(Axis(1), &list_views(index)))
                .collect::<Result<_, _>>()
        };
        let reports = || parts.iter().map(|part| &part.report);
        let mut outliers = Vec::from_iter(reports().flat_map(|it| it.outliers.iter().copied()));
        outliers.sort_unstable();
        outliers.dedup();
        let noise = reports().flat_map(|it| it.noise.iter().copied()).collect();
        Ok(LinearEstimates {
            values: join_arrays(|it| &it.values)?,
            standard_errors: join_arrays(|it| &it.standard_errors)?,
            unsolved: parts.iter().flat_map(|it| it.unsolved.iter().copied()).collect(),
            report: FitReport { noise, outliers, ..parts[0].report.clone() },
        })
    }

    /// `values` are the `samples` at the layout's sources.
    fn estimate_jointly(
        &mut self,
        [samples, values]: [ArrayView2<f64>; 2],
        operators: &[Operator],
        (mut noise, degree): (NoiseEstimate, usize),
    ) -> Result<LinearEstimates> {
        let (options, layout) = (self.options, self.layout);
        let (mut values, mut narrow, mut outliers) =
            (ndarray::CowArray::from(values), None, Vec::new());
        let mut may_have_outliers = !options.keep_outliers;
        if may_have_outliers && (noise.is_clean || options.neighbours.is_some()) {
            // The value comes with the fit at no cost, and shows whether the data has a spike.
            let mut estimates = self.fit_narrowly(
                values.view(),
                &[operators, &[Operator::Value]].concat(),
                &noise,
            )?;
            estimates.standard_errors.truncate(operators.len());
            let fitted = estimates.values.remove(operators.len()).into_dimensionality::<Ix2>()?;
            may_have_outliers = match self.is_at_samples {
                true => has_spikes(samples, fitted.view(), noise.is_clean),
                false => self.has_spikes_near_targets(values.view(), noise.is_clean)?,
            };
            narrow = Some(estimates);
        }
        if may_have_outliers {
            outliers = layout.find_outliers(values.view(), options)?;
        }
        if !outliers.is_empty() {
            outliers.iter().for_each(|&row| values.row_mut(row).fill(f64::NAN));
            (noise, narrow) = (layout.estimate_noise(values.view(), degree)?, None);
        }
        let mut wide_fit = None;
        if !noise.is_clean && options.neighbours.is_none() {
            noise = layout.estimate_correlation(values.view(), noise)?;
            wide_fit =
                layout.select_wide_fit(values.view(), (&noise, degree), options, self.cache)?;
        }
        let mut estimates = match (wide_fit, narrow) {
            (Some(fit), _) => {
                let mut estimates = self.fit_widely(fit, values.view(), operators, &noise)?;
                // A wide fit must not reach further into masks and holes than a narrow one.
                if !self.is_at_samples || samples.iter().any(|value| value.is_nan()) {
                    let failures =
                        self.fit_narrowly(values.view(), &[Operator::Value], &noise)?.unsolved;
                    estimates
                        .unsolved
                        .extend(failures.iter().filter(|it| it.cause == UnsolvedCause::Outside));
                }
                estimates
            }
            (None, Some(estimates)) => estimates,
            (None, None) => self.fit_narrowly(values.view(), operators, &noise)?,
        };
        for array in estimates.values.iter_mut().chain(&mut estimates.standard_errors) {
            estimates
                .unsolved
                .iter()
                .for_each(|it| array.index_axis_mut(Axis(0), it.target).fill(f64::NAN));
        }
        estimates.report.outliers = layout.list_sample_rows(outliers);
        Ok(estimates)
    }

    fn get_narrow_choice(&self) -> Result<FitChoice> {
        let (options, dimension) = (self.options, self.layout.space.cloud.get_dimension());
        let is_surface = self.layout.frames.as_ref().is_some_and(|frames| frames.is_surface());
        let choice = FitChoice::from_order(
            dimension - usize::from(is_surface),
            options.order.unwrap_or(DEFAULT_ORDER),
        )?;
        Ok(FitChoice { neighbours: options.neighbours.unwrap_or(choice.neighbours), ..choice })
    }

    /// Whether a sample that affects the targets contradicts its own fit.
    fn has_spikes_near_targets(&mut self, values: ArrayView2<f64>, is_clean: bool) -> Result<bool> {
        let (space, choice) = (self.layout.get_narrow_space().0, self.get_narrow_choice()?);
        let Some(targets) = self.targets.filter(|_| self.layout.frames.is_none()) else {
            return Ok(!is_clean);
        };
        let (count, mut rows) =
            (AFFECTED_PER_UNKNOWN * choice.neighbours, Vec::from_iter(0..values.nrows()));
        if count.saturating_mul(targets.nrows()) < rows.len() {
            let nearest =
                space.cloud.nearest(space.map_targets(targets).view(), count.min(rows.len()))?;
            rows = (0..nearest.len())
                .flat_map(|it| nearest.get_indices(it))
                .map(|&row| row as usize)
                .collect();
        }
        let fit = choice.to_gmls().allow_unsolved().on(&space.cloud);
        let fitted = fit
            .at(space.sources.select(Axis(0), &rows).view())?
            .evaluate(values, Operator::Value)?;
        Ok(has_spikes(
            values.select(Axis(0), &rows).view(),
            fitted.into_dimensionality()?.view(),
            is_clean,
        ))
    }

    fn fit_narrowly(
        &mut self,
        values: ArrayView2<f64>,
        operators: &[Operator],
        noise: &NoiseEstimate,
    ) -> Result<LinearEstimates> {
        let (space, choice) = (self.layout.get_narrow_space().0, self.get_narrow_choice()?);
        self.fit_in_space((space, choice, false), values, operators, noise)
    }

    fn fit_widely(
        &mut self,
        fit: WideFit,
        values: ArrayView2<f64>,
        operators: &[Operator],
        noise: &NoiseEstimate,
    ) -> Result<LinearEstimates> {
        let space = if fit.is_in_narrow_space {
            self.layout.get_narrow_space().0
        } else {
            &self.layout.space
        };
        let FitChoice { order, neighbours } = fit.choice;
        let deviation = noise.deviations.iter().copied().fold(0.0, f64::max);
        self.diagnostics.push(Diagnostic::SelectedFit { order, neighbours, deviation });
        let mut estimates =
            self.fit_in_space((space, fit.choice, true), values, operators, noise)?;
        let factor = BIAS_ALLOWANCE * noise.correlated_count.sqrt();
        estimates.standard_errors.iter_mut().for_each(|errors| *errors *= factor);
        Ok(estimates)
    }

    /// Fits the targets that need it in their frames, and the others in balls.
    fn fit_in_space(
        &mut self,
        (space, choice, is_selected): (&FitSpace, FitChoice, bool),
        values: ArrayView2<f64>,
        operators: &[Operator],
        noise: &NoiseEstimate,
    ) -> Result<LinearEstimates> {
        let (options, operators) = (self.options, space.map_operators(operators));
        let targets = self.targets.map(|targets| space.map_targets(targets));
        let targets = targets.as_ref().map(|targets| targets.view());
        let Some(frames) = &self.layout.frames else {
            return self.fit_in_balls(
                (space, choice, is_selected),
                targets,
                values,
                &operators,
                noise,
            );
        };
        let is_exhaustive = frames.can_widen()
            && (is_selected || options.neighbours.is_some() && frames.has_walls());
        let frame_choice = if is_exhaustive { choice } else { self.get_narrow_choice()? };
        let framed = FramedField::new(&space.cloud, frames, values.view())?.evaluate_operators(
            (frame_choice, is_exhaustive),
            targets,
            &operators,
            &noise.deviations,
            &options.progress,
        )?;
        let (Estimates { values: results, unsolved }, rows) =
            (framed.estimates, framed.remaining_targets);
        let standard_errors = if options.uncertainty { framed.standard_errors } else { Vec::new() };
        let mut all = LinearEstimates {
            values: results,
            standard_errors,
            unsolved,
            report: create_report(choice, noise),
        };
        if !rows.is_empty() {
            let points = targets.unwrap_or(space.sources.view()).select(Axis(0), &rows);
            let rest = self.fit_in_balls(
                (space, choice, is_selected),
                Some(points.view()),
                values,
                &operators,
                noise,
            )?;
            let arrays = all.values.iter_mut().chain(&mut all.standard_errors);
            for (array, part) in arrays.zip(rest.values.iter().chain(&rest.standard_errors)) {
                scatter_rows(part, &rows, array);
            }
            all.unsolved.extend(
                rest.unsolved.iter().map(|it| UnsolvedTarget { target: rows[it.target], ..*it }),
            );
        }
        Ok(all)
    }

    fn fit_in_balls(
        &mut self,
        (space, choice, is_selected): (&FitSpace, FitChoice, bool),
        targets: Option<ArrayView2<f64>>,
        samples: ArrayView2<f64>,
        operators: &[Operator],
        noise: &NoiseEstimate,
    ) -> Result<LinearEstimates> {
        let (options, points) =
            (self.options, targets.as_ref().map_or(space.sources.view(), |it| it.view()));
        let smoother = (is_selected || options.uncertainty)
            .then(|| Smoother::new(&space.cloud, samples.view()))
            .transpose()?;
        let Estimates { values, unsolved } = match smoother.as_ref().filter(|_| is_selected) {
            Some(smoother) => {
                smoother.evaluate_operators(choice, points, operators, &options.progress)?
            }
            None => {
                let stored = self.cache.stencils.as_mut();
                evaluate_in_balls(
                    (options, choice),
                    (space, targets),
                    (samples, operators),
                    stored,
                    self.diagnostics,
                )?
            }
        };
        let mut standard_errors = Vec::new();
        if let Some(smoother) = smoother.filter(|_| options.uncertainty) {
            for operator in operators {
                let (deviations, progress) = (&noise.deviations, &options.progress);
                standard_errors.push(
                    smoother
                        .compute_standard_errors(choice, points, operator, deviations, progress)?,
                );
            }
        }
        Ok(LinearEstimates {
            values,
            standard_errors,
            unsolved,
            report: create_report(choice, noise),
        })
    }
}

fn create_report(FitChoice { order, neighbours }: FitChoice, noise: &NoiseEstimate) -> FitReport {
    FitReport { order, neighbours, noise: noise.deviations.clone(), outliers: Vec::new() }
}

/// Whether some row has both NaN and other values.
pub(super) fn is_partly_valid(samples: ArrayView2<f64>) -> bool {
    samples.ncols() > 1
        && samples.fold(false, |any, value| any | value.is_nan())
        && samples.outer_iter().any(|row| row.iter().any(|value| value.is_nan() != row[0].is_nan()))
}

/// Copies row `i` of `part` to row `rows[i]` of `array`.
pub(super) fn scatter_rows(part: &ArrayD<f64>, rows: &[usize], array: &mut ArrayD<f64>) {
    let (part, width) = (part.as_standard_layout(), (part.len() / rows.len().max(1)).max(1));
    let output = array.as_slice_mut().expect("the layout is standard");
    for (values, &row) in part.as_slice().expect("the layout is standard").chunks(width).zip(rows) {
        output[row * width..][..width].copy_from_slice(values);
    }
}
