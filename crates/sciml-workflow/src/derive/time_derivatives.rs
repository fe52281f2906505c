//! The derivatives of one frame of a series, with those in time.
//!
//! ∂u/∂t is the derivative of the parabola through three frames' fitted values at the targets.

use std::rc::Rc;

use gmls_core::{UnsolvedCause, UnsolvedTarget};
use ndarray::{Array2, ArrayD, ArrayView2, Axis};
use sciml_data::{EARTH_RADIUS, Field};

use super::{
    Derivatives, DeriveOperator, DeriveOptions, OperatorOutput, cache::FitCache, domain::FitDomain,
    window::FrameWindow,
};
use crate::{Diagnostic, Error, Result, error::check_parameter};

/// The number of frames in a difference.
const WINDOW_LENGTH: usize = 3;

impl FrameWindow<'_> {
    /// The frames that the operators need for frame `index`.
    pub fn list_needed_frames(&self, index: usize) -> Result<std::ops::Range<usize>> {
        let Some(operator) = self.options.operators.iter().find(|it| it.needs_series()) else {
            return Ok(index..index + 1);
        };
        let count = self.series.get_frame_count();
        if count < 2 {
            return Err(Error::NeedsSeries { operator: operator.get_name() });
        }
        let start = index.saturating_sub(1).min(count.saturating_sub(WINDOW_LENGTH));
        Ok(start..count.min(start + WINDOW_LENGTH))
    }

    /// All operators for the frame at `position` in the window.
    pub fn differentiate_frame(&mut self, position: usize) -> Result<Derivatives> {
        let (options, frame) = (self.options, &self.frames[position]);
        let (requested, mut spatial) = (&options.operators, options.operators.clone());
        let is_material = requested.contains(&DeriveOperator::MaterialDerivative);
        spatial.retain(|operator| !operator.needs_series());
        if is_material || spatial.is_empty() {
            spatial.push(if is_material {
                DeriveOperator::Gradient
            } else {
                DeriveOperator::Value
            });
        }
        let mut derivatives = frame.domain.differentiate_field(
            &frame.fields[0],
            &spatial,
            None,
            options,
            &mut self.cache,
        )?;
        if requested.iter().any(|operator| operator.needs_series()) {
            let rate = self.differentiate_in_time(position, &mut derivatives.diagnostics)?;
            if is_material {
                let material = self.add_advection(position, &rate, &derivatives)?;
                derivatives.outputs.push(material);
            }
            let cause = UnsolvedCause::Outside;
            let targets = rate
                .values
                .outer_iter()
                .enumerate()
                .filter(|(_, row)| row.iter().any(|x| x.is_nan()));
            derivatives.add_unsolved(targets.map(|(target, _)| UnsolvedTarget {
                target,
                cause,
                neighbours: 0,
                radius: 0.0,
            }));
            derivatives.outputs.push(rate);
            derivatives.outputs.retain(|output| requested.contains(&output.operator));
            derivatives
                .outputs
                .sort_by_key(|output| requested.iter().position(|&it| it == output.operator));
        }
        self.frames[position].complete_derivatives(&mut derivatives);
        Ok(derivatives)
    }

    /// The times of the frames in the window, in seconds if the file states their unit.
    fn list_times(&self, diagnostics: &mut Vec<Diagnostic>) -> Result<Vec<f64>> {
        if let Some(step) = self.options.dt {
            check_parameter(step > 0.0 && step.is_finite(), "--dt", step, "positive")?;
            let numbers = self.series.list_frame_numbers();
            return Ok(self.frames.iter().map(|frame| step * numbers[frame.index]).collect());
        }
        let times: Vec<f64> =
            self.frames.iter().map(|it| it.time).collect::<Option<_>>().ok_or(Error::NoTimes)?;
        let is_monotone = times.is_sorted_by(|a, b| a < b) || times.is_sorted_by(|a, b| a > b);
        check_parameter(
            is_monotone,
            "the sequence of times",
            format_args!("{times:?}"),
            "strictly monotone; or give --dt",
        )?;
        let seconds = self.series.find_seconds_per_time_unit().unwrap_or(1.0);
        diagnostics.extend((seconds != 1.0).then_some(Diagnostic::ConvertedTimes));
        Ok(times.iter().map(|time| time * seconds).collect())
    }

    fn differentiate_in_time(
        &mut self,
        position: usize,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<OperatorOutput> {
        let (times, domain) = (self.list_times(diagnostics)?, self.frames[position].domain.clone());
        let mut terms = Vec::new();
        for (node, frame) in self.frames.iter_mut().enumerate() {
            let is_fixed = Rc::ptr_eq(&frame.domain, &domain);
            let targets = (!is_fixed).then(|| domain.get_target_coordinates());
            let targets = targets.as_ref().map(|targets| targets.view());
            let values = match frame.fitted_values.clone().filter(|_| is_fixed) {
                Some(values) => values,
                None => frame.domain.fit_values(
                    &frame.fields[0],
                    targets,
                    self.options,
                    &mut self.cache,
                )?,
            };
            if is_fixed {
                frame.fitted_values = Some(values.clone());
            }
            terms.push((compute_lagrange_slope(&times, node, times[position]), values));
        }
        // The fit's error cancels between frames only if all are fitted, or none.
        let is_fixed = self.frames.iter().all(|frame| Rc::ptr_eq(&frame.domain, &domain));
        if is_fixed && domain.other_targets.is_none() {
            let get_samples = |index: usize| &self.frames[index].fields[0].values;
            let is_exact = |index: usize| {
                domain.is_exact_at_samples(get_samples(index).view(), &terms[index].1.values)
            };
            if (0..terms.len()).map(is_exact).collect::<Result<Vec<_>>>()?.iter().all(|&flag| flag)
            {
                for (index, (_, term)) in terms.iter_mut().enumerate() {
                    term.values = get_samples(index).to_shape(term.values.shape())?.into_owned();
                }
            }
        }
        let sum_terms = |get_term: &dyn Fn(f64, &OperatorOutput) -> Option<ArrayD<f64>>| {
            terms
                .iter()
                .map(|(weight, it)| get_term(*weight, it))
                .reduce(|a, b| Some(a? + b?))
                .flatten()
        };
        Ok(OperatorOutput {
            operator: DeriveOperator::TimeDerivative,
            values: sum_terms(&|weight, it| Some(weight * &it.values))
                .expect("the window has frames"),
            standard_errors: sum_terms(&|weight, it| {
                Some((weight * it.standard_errors.as_ref()?).pow2())
            })
            .map(|it| it.sqrt()),
        })
    }

    /// ∂u/∂t + v·∇u, from that `rate` and the gradient in `spatial`.
    fn add_advection(
        &mut self,
        position: usize,
        rate: &OperatorOutput,
        spatial: &Derivatives,
    ) -> Result<OperatorOutput> {
        let (frame, operator) = (&self.frames[position], DeriveOperator::MaterialDerivative);
        let (domain, field) = (&frame.domain, &frame.fields[0]);
        let velocity_field = frame.fields.get(1).unwrap_or(field);
        domain.check_vector_field(operator, velocity_field).map_err(|error| match error {
            Error::ComponentCount { dimension, found, .. } => {
                Error::VelocityComponents { dimension, found }
            }
            error => error,
        })?;
        let fitted = domain.fit_values(velocity_field, None, self.options, &mut self.cache)?.values;
        let count = fitted.len_of(Axis(0));
        let fitted = fitted.to_shape((count, velocity_field.values.ncols()))?;
        let mut velocity = domain.axes.select_columns(fitted.view()).into_owned();
        let dimension = velocity.ncols();
        let mut values = rate.values.to_shape((count, field.values.ncols()))?.into_owned();
        let velocity_lengths = domain.compute_axis_lengths(velocity_field, true);
        if let Some(longitude_axis) = domain.longitude_axis {
            // The eastward and northward directions turn along a path.
            let points = domain.get_target_coordinates();
            for row in (0..count).filter(|_| velocity_field.name == field.name) {
                let tangent = points[[row, 1 - longitude_axis]].to_radians().tan();
                let turning = velocity[[row, 0]] * tangent / (EARTH_RADIUS * velocity_lengths[0]);
                values[[row, 0]] -= turning * velocity[[row, 1]];
                values[[row, 1]] += turning * velocity[[row, 0]];
            }
            velocity = velocity.select(Axis(1), &[longitude_axis, 1 - longitude_axis]);
        }
        let velocity = velocity * domain.compute_axis_lengths(field, true) / velocity_lengths;
        let contract = |gradient: &ArrayD<f64>, power: i32| -> Result<Array2<f64>> {
            let gradient = gradient.to_shape((count, field.values.ncols(), dimension))?;
            Ok((&gradient * &velocity.view().insert_axis(Axis(1))).powi(power).sum_axis(Axis(2)))
        };
        let gradient = spatial.outputs.iter().find(|it| it.operator == DeriveOperator::Gradient);
        let (gradient, shape) = (gradient.expect("it was requested"), rate.values.shape());
        let mut standard_errors = None;
        if let Some((in_time, in_space)) =
            rate.standard_errors.as_ref().zip(gradient.standard_errors.as_ref())
        {
            standard_errors =
                Some((in_time.pow2() + contract(in_space, 2)?.to_shape(shape)?).sqrt());
        }
        let values = (values + contract(&gradient.values, 1)?).to_shape(shape)?.into_owned();
        Ok(OperatorOutput { operator, values, standard_errors })
    }
}

impl FitDomain {
    fn fit_values(
        &self,
        field: &Field,
        targets: Option<ArrayView2<f64>>,
        options: &DeriveOptions,
        cache: &mut FitCache,
    ) -> Result<OperatorOutput> {
        Ok(self
            .differentiate_field(field, &[DeriveOperator::Value], targets, options, cache)?
            .outputs
            .remove(0))
    }

    /// Whether `samples` are complete and clean, so that their `fitted` values are no better.
    fn is_exact_at_samples(&self, samples: ArrayView2<f64>, fitted: &ArrayD<f64>) -> Result<bool> {
        Ok(samples.iter().all(|value| value.is_finite())
            && self.layout.estimate_noise(self.layout.reduce_samples(samples).view(), 0)?.is_clean
            && !gmls_core::measured::has_spikes(
                samples,
                fitted.to_shape(samples.dim())?.view(),
                true,
            ))
    }
}

/// The derivative at `time` of the polynomial that is 1 at `times[node]` and 0 at the others.
fn compute_lagrange_slope(times: &[f64], node: usize, time: f64) -> f64 {
    let others = || (0..times.len()).filter(|&other| other != node);
    let omit_factor = |omitted: usize| {
        others().filter(|&it| it != omitted).map(|it| time - times[it]).product::<f64>()
    };
    others().map(omit_factor).sum::<f64>()
        / others().map(|it| times[node] - times[it]).product::<f64>()
}
