//! Gradients with respect to the point positions, from the adjoints of gmls-core.

use std::sync::Arc;

use gmls_core::{FitGradients, Reconstruction};
use ndarray::{Array2, Array3, ArrayD, Axis, Slice, concatenate};
use sciml_train::{BackwardContext, record, tch::Tensor, to_array, to_tensor};

use crate::{Error, Result, fits::CloudFits, operator::with_float_type};

/// Records the `features` [M, B, F] of `field` [N, B, C] as a function of the source and target
/// positions too. Each field has `component_count` channels, and features of `feature_shape`.
pub(crate) fn record_position_gradients(
    fits: &Arc<CloudFits>,
    component_count: usize,
    feature_shape: &[usize],
    features: &Tensor,
    field: &Tensor,
    [sources, targets]: [&Tensor; 2],
) -> Result<Tensor> {
    let (fits, feature_shape) = (Arc::clone(fits), feature_shape.to_vec());
    let backward = move |context: BackwardContext| -> Result<_> {
        let mut gradients = vec![Some(context.output_gradient.shallow_clone()), None, None, None];
        if context.needs_gradient[2] || context.needs_gradient[3] {
            let (field, output_gradient) = (context.inputs[1], context.output_gradient);
            let position_gradients = match &fits.device_fit {
                Some((gpu, fit))
                    if fit.get_fallback_rows().is_empty() && gpu.get_device() == field.device() =>
                {
                    let ([], buffers) = with_float_type!(field.f_kind()?, T => {
                        gpu.run_kernel::<T, T, _, 2, 0>([field, output_gradient], [], |[field, incoming], []| {
                            fit.compute_position_gradients(&fits.get_operator(), &fits.scales, field, incoming)
                        })?
                    });
                    let dimension = fits.sources.periods.len();
                    buffers.map(|buffer| {
                        gpu.copy_to_tensor::<f64, f64>(
                            &buffer,
                            &[buffer.len() / dimension, dimension],
                        )
                    })
                }
                _ => {
                    let (field, output_gradient) = (to_array(field)?, to_array(output_gradient)?);
                    compute_position_gradients(
                        &fits,
                        component_count,
                        &feature_shape,
                        field,
                        output_gradient,
                    )?
                    .map(|gradient| Ok(to_tensor(gradient.view())?))
                }
            };
            for (index, gradient) in (2..).zip(position_gradients) {
                let positions = context.inputs[index];
                let gradient = gradient?.f_to_kind(positions.f_kind()?)?;
                gradients[index] = Some(gradient.f_to_device(positions.device())?);
            }
        }
        Ok(gradients)
    };
    // A copy, so that the caller may change the result in place.
    let output = features.f_detach_copy()?.f_detach()?;
    Ok(record(&output, &[features, field, sources, targets], backward)?)
}

/// The gradients with respect to the source and the target positions.
fn compute_position_gradients(
    fits: &CloudFits,
    component_count: usize,
    feature_shape: &[usize],
    field: Array3<f64>,
    mut output_gradient: Array3<f64>,
) -> Result<[Array2<f64>; 2]> {
    for (feature, mut column) in output_gradient.axis_iter_mut(Axis(2)).enumerate() {
        column *= fits.get_scale(feature);
    }
    let (point_count, batch_size, channel_count) = field.dim();
    let mut shape = vec![point_count, batch_size * channel_count / component_count];
    shape.extend(Some(component_count).filter(|&component_count| component_count > 1));
    let field = reshape_array(field, &shape)?;
    let mut shape = vec![output_gradient.dim().0, shape[1]];
    shape.extend(feature_shape);
    let output_gradient = reshape_array(output_gradient, &shape)?;
    let differentiate_cloud = |cloud: usize, fit: Reconstruction| {
        let field = field.slice_axis(Axis(0), Slice::from(fits.sources.spans[cloud].clone()));
        let output_gradient =
            output_gradient.slice_axis(Axis(0), Slice::from(fits.targets.spans[cloud].clone()));
        Ok(fit.backward(field, fits.get_operator(), output_gradient)?)
    };
    let cloud_gradients = fits.map_clouds(differentiate_cloud)?;
    let concatenate_clouds = |get_gradient: fn(&FitGradients<f64>) -> &Array2<f64>| {
        let views: Vec<_> =
            cloud_gradients.iter().map(|gradients| get_gradient(gradients).view()).collect();
        concatenate(Axis(0), &views).unwrap_or_default()
    };
    Ok([
        concatenate_clouds(|gradients| &gradients.sources),
        concatenate_clouds(|gradients| &gradients.targets),
    ])
}

fn reshape_array(array: Array3<f64>, shape: &[usize]) -> Result<ArrayD<f64>> {
    let found = array.shape().to_vec();
    array
        .into_shape_with_order(shape)
        .map_err(|_| Error::from_shape("gradient", &found, format!("{shape:?}")))
}
