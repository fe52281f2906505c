//! The spatial derivatives of one frame.

use gmls_core::{Operator, UnsolvedCause, UnsolvedTarget};
use ndarray::{Array2, ArrayD, ArrayView2, Axis, CowArray};
use sciml_data::{Field, Frame};

use super::{
    Derivatives, DeriveOperator, DeriveOptions, OperatorOutput,
    cache::FitCache,
    composite::{Recipe, Sphere},
    domain::FitDomain,
    estimation::{Estimator, FitReport, is_partly_valid},
};
use crate::{Diagnostic, Error, Result};

/// Computes spatial derivatives of the first field of `frame` by GMLS.
///
/// Masked and NaN samples take no part, nor do outliers. Noise selects the order and the support.
/// An axis on which all points agree is dropped, and lengths are converted to the field's unit.
///
/// # Errors
/// If the field or the units do not suit an operator, a coordinate is not finite, or no target has
/// a fit.
pub fn compute_derivatives(frame: &Frame, options: &DeriveOptions) -> Result<Derivatives> {
    if let Some(operator) = options.operators.iter().find(|operator| operator.needs_series()) {
        return Err(Error::NeedsSeries { operator: operator.get_name() });
    }
    let field = frame.fields.first().ok_or(Error::NoField)?;
    let domain = FitDomain::new(frame.points.clone(), field, options)?;
    let mut derivatives = domain.differentiate_field(
        field,
        &options.operators,
        None,
        options,
        &mut FitCache::default(),
    )?;
    derivatives.diagnostics.extend(frame.notes.iter().cloned().map(Diagnostic::Reader));
    Ok(derivatives)
}

impl FitDomain {
    /// The varying coordinates of the targets.
    pub fn get_target_coordinates(&self) -> CowArray<'_, f64, ndarray::Ix2> {
        match &self.other_targets {
            Some((_, projected)) => projected.view().into(),
            None => self.axes.select_columns(self.samples.coordinates.view()),
        }
    }

    /// Spatial `operators` on `field`, at `targets` or else at the domain's own.
    pub fn differentiate_field(
        &self,
        field: &Field,
        operators: &[DeriveOperator],
        targets: Option<ArrayView2<f64>>,
        options: &DeriveOptions,
        cache: &mut FitCache,
    ) -> Result<Derivatives> {
        let (axes, mut diagnostics) = (&self.axes, self.diagnostics.clone());
        let is_first =
            |&(index, operator): &(usize, &DeriveOperator)| !operators[..index].contains(operator);
        let operators =
            Vec::from_iter(operators.iter().enumerate().filter(is_first).map(|it| *it.1));
        for &operator in operators.iter().filter(|operator| operator.takes_vectors()) {
            self.check_vector_field(operator, field)?;
        }
        if operators.contains(&DeriveOperator::Curl)
            && axes.varying == [0, 2]
            && axes.names.len() == 3
        {
            diagnostics.push(Diagnostic::CurlInXzPlane);
        }
        let lengths = self
            .compute_axis_lengths(field, options.operators.iter().any(|it| it.is_contraction()));
        let is_converted = lengths.iter().any(|&length| length != 1.0);
        if is_converted {
            let unit = self.find_vector_unit(field);
            let unit = unit.or(self.samples.find_length_unit()).unwrap_or_default().into();
            diagnostics.push(Diagnostic::ConvertedLengths { unit });
        }
        let file_unit =
            self.samples.find_length_unit().filter(|_| self.find_vector_unit(field).is_none());
        if let Some((length, unit)) = file_unit.zip(field.find_common_unit())
            && sciml_data::length_factor(length, unit).is_some_and(|factor| factor != 1.0)
        {
            diagnostics
                .push(Diagnostic::ScalarPerFileUnit { unit: unit.into(), length: length.into() });
        }
        let convert_operator = |operator: &Operator| match is_converted {
            true => Operator::Mapped(operator.clone().into(), Array2::from_diag(&lengths.recip())),
            false => operator.clone(),
        };
        let is_at_samples = targets.is_none() && self.other_targets.is_none();
        let points =
            targets.as_ref().map_or_else(|| self.get_target_coordinates(), |it| it.view().into());
        let sphere = self.longitude_axis.map(|longitude_axis| Sphere {
            longitude_axis,
            latitudes: points.column(1 - longitude_axis),
            metre: lengths[0],
        });
        let mut estimator = Estimator {
            options,
            layout: &self.layout,
            targets: (!is_at_samples || self.layout.is_reduced()).then(|| points.view()),
            is_at_samples,
            cache,
            diagnostics: &mut diagnostics,
        };

        // Operators on vectors see only the components along the varying axes, and need them all.
        let (all_components, in_plane) =
            (field.values.view(), axes.select_columns(field.values.view()));
        let is_separate =
            in_plane.ncols() != all_components.ncols() || is_partly_valid(all_components);
        let (vector_operators, other_operators): (Vec<DeriveOperator>, _) =
            operators.iter().partition(|operator| is_separate && operator.takes_vectors());
        let (mut outputs, mut unsolved, mut report) = (Vec::new(), Vec::new(), None::<FitReport>);
        for (group, values) in
            [(other_operators, all_components), (vector_operators, in_plane.view())]
        {
            let create_recipe =
                |&operator| Recipe::new(operator, points.ncols(), values.ncols(), sphere.as_ref());
            let recipes = Vec::from_iter(group.iter().map(create_recipe));
            let ingredients =
                Vec::from_iter(recipes.iter().flat_map(|it| &it.ingredients).map(convert_operator));
            if ingredients.is_empty() {
                continue;
            }
            let mut estimates = estimator.estimate_operators(values, &ingredients)?;
            for (operator, recipe) in group.into_iter().zip(recipes) {
                let take = |arrays: &mut Vec<_>| {
                    Vec::from_iter(arrays.drain(..recipe.ingredients.len().min(arrays.len())))
                };
                let (result, errors) = recipe.combine_ingredients(
                    take(&mut estimates.values),
                    take(&mut estimates.standard_errors),
                );
                let is_scalar = values.ncols() == 1 && !operator.takes_vectors();
                let squeeze =
                    |array: ArrayD<f64>| if is_scalar { array.remove_axis(Axis(1)) } else { array };
                outputs.push(OperatorOutput {
                    operator,
                    values: squeeze(result),
                    standard_errors: errors.map(squeeze),
                });
            }
            unsolved.extend(estimates.unsolved);
            report.get_or_insert(estimates.report);
        }
        if let Some(sphere) =
            sphere.as_ref().filter(|_| operators.iter().any(|&it| it != DeriveOperator::Value))
        {
            let poles =
                (0..sphere.latitudes.len()).filter(|&row| sphere.latitudes[row].abs() >= 90.0);
            let cause = UnsolvedCause::Degenerate;
            unsolved.extend(poles.map(|target| UnsolvedTarget {
                target,
                cause,
                neighbours: 0,
                radius: 0.0,
            }));
        }
        outputs.sort_by_key(|output| operators.iter().position(|&it| it == output.operator));
        let (targets, fit) = (
            self.other_targets.as_ref().map_or(&self.samples, |it| &it.0).clone(),
            report.unwrap_or_default(),
        );
        diagnostics.extend(
            (!fit.outliers.is_empty())
                .then_some(Diagnostic::Outliers { count: fit.outliers.len() }),
        );
        diagnostics.dedup();
        let (field_name, axes, input_arrays) = (field.name.clone(), axes.clone(), Vec::new());
        let mut derivatives = Derivatives {
            field_name,
            targets,
            outputs,
            unsolved: Vec::new(),
            fit,
            diagnostics,
            input_arrays,
            axes,
        };
        derivatives.add_unsolved(unsolved);
        Ok(derivatives)
    }
}
