//! Derivatives of many fields on one cloud, with or without missing values.

use gmls_core::{Cloud, Gmls, Operator, Real, Reconstruction, Stencils, Support};
use ndarray::{Array3, ArrayView, ArrayView2, ArrayView3, Axis, Dimension, Ix3, s};

use crate::{Error, Result};

/// How derivatives are estimated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct GmlsScheme {
    pub order: usize,
    /// The support radius divided by the distance to the k-th neighbour, if not the default.
    pub radius_factor: Option<f64>,
}

impl GmlsScheme {
    pub fn from_order(patterns: usize) -> Self {
        Self { order: patterns, radius_factor: None }
    }

    pub fn with_radius_factor(self, factor: impl Into<Option<f64>>) -> Self {
        Self { radius_factor: factor.into(), ..self }
    }

    pub fn limit_order(self, patterns: usize) -> Self {
        Self { order: self.order.min(patterns), ..self }
    }
}

pub(crate) struct Differentiator<'a> {
    reconstruction: Reconstruction<'a>,
    operator: Operator,
    stencils: Stencils,
}

impl<'a> Differentiator<'a> {
    /// Builds stencils for every derivative up to `degree`.
    pub fn new(
        cloud: &'a Cloud,
        targets: Option<ArrayView2<f64>>,
        scheme: GmlsScheme,
        degree: usize,
    ) -> Result<Self> {
        let mut gmls = Gmls::order(scheme.order);
        if let Some(factor) = scheme.radius_factor {
            let count = gmls_core::Basis::new(cloud.get_dimension(), scheme.order)?
                .get_size()
                .max(Support::MIN_NEIGHBOUR_COUNT);
            gmls = gmls.support(Support::Nearest { count, factor });
        }
        let fit = match targets {
            Some(targets) => gmls.on(cloud).at(targets)?,
            None => gmls.on(cloud),
        };
        let operator = Operator::Derivatives(degree);
        Ok(Self { stencils: fit.stencils(operator.clone())?, reconstruction: fit, operator })
    }

    pub fn get_target_count(&self) -> usize {
        self.stencils.get_target_count()
    }

    /// The number of derivatives of one field.
    pub fn get_derivative_count(&self) -> usize {
        self.stencils.get_output_count()
    }

    /// From [point, field] to [target, field, derivative].
    pub fn compute_derivatives(&self, fields: ArrayView2<f64>) -> Result<Array3<f64>> {
        let derivatives = self.stencils.apply(fields)?.into_dimensionality::<Ix3>();
        let mut derivatives =
            derivatives.expect("a table of fields gives a vector per target and field");
        if !fields.fold(false, |any, value| any | value.is_nan()) {
            return Ok(derivatives);
        }
        // Fields with the same missing points use one fit that excludes them.
        let find_missing = |field: usize| {
            fields.column(field).iter().map(|value| value.is_nan()).collect::<Vec<_>>()
        };
        let mut patterns: Vec<(Vec<bool>, usize)> =
            (0..fields.ncols()).map(|field| (find_missing(field), field)).collect();
        patterns.sort();
        for group in patterns.chunk_by(|a, b| a.0 == b.0).filter(|group| group[0].0.contains(&true))
        {
            let field_indices: Vec<usize> = group.iter().map(|entry| entry.1).collect();
            // If too few points remain for a fit, the result stays NaN.
            if let Ok(found) = self
                .reconstruction
                .evaluate(fields.select(Axis(1), &field_indices).view(), self.operator.clone())
            {
                for (index, &field) in field_indices.iter().enumerate() {
                    derivatives
                        .slice_mut(s![.., field, ..])
                        .assign(&found.index_axis(Axis(1), index));
                }
            }
        }
        Ok(derivatives)
    }
}

/// Samples [S, N] or [S, N, C] as [S, N, C].
pub(crate) fn view_with_channels<'a, T: Real, D: Dimension>(
    name: &'static str,
    samples: ArrayView<'a, T, D>,
    point_count: usize,
) -> Result<ArrayView3<'a, T>> {
    let found = samples.shape().to_vec();
    let samples =
        if found.len() == 2 { samples.into_dyn().insert_axis(Axis(2)) } else { samples.into_dyn() };
    let samples = samples
        .into_dimensionality::<Ix3>()
        .ok()
        .filter(|view| view.dim().1 == point_count && view.dim().2 > 0);
    let samples = samples.ok_or_else(|| Error::Shape {
        name,
        found,
        expected: format!("[S, {point_count}] or [S, {point_count}, C]"),
    })?;
    if samples.fold(false, |any, value| any | value.is_infinite()) {
        let ((sample, point, _), _) = samples
            .indexed_iter()
            .find(|(_, value)| value.is_infinite())
            .unwrap_or(((0, 0, 0), &T::zero()));
        return Err(Error::Infinite { name, sample, point });
    }
    Ok(samples)
}
