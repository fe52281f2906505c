//! A Rust kernel over one weight vector, as an autograd operation.

use sciml_train::{record, tch::Tensor};

use super::ParticleFeatures;
use crate::{Result, neural::budget::copy_to_vec};

/// Records the accelerations of `forward`, which receives the weights and whether a gradient is
/// required. It also returns the backward pass, which maps the weights and the output gradient to
/// the weight gradient.
pub(super) fn record_kernel<Backward>(
    weight_tensor: &Tensor,
    particles: &ParticleFeatures,
    forward: impl FnOnce(&[f32], bool) -> Result<(Vec<f32>, Backward)> + Send,
) -> Result<Tensor>
where
    Backward: Fn(&[f32], Vec<f32>) -> Result<Vec<f32>> + Send + Sync + 'static,
{
    // tch has no query for the gradient mode, but the result of an operation shows it.
    let (weights, is_training) =
        (copy_to_vec(weight_tensor)?, weight_tensor.f_narrow(0, 0, 1)?.f_neg()?.requires_grad());
    let (outputs, backward) = rayon::scope(|_| forward(&weights, is_training))?;
    let mut outputs = Tensor::f_from_slice(&outputs)?;
    if is_training {
        outputs = record(&outputs, &[weight_tensor], move |context| -> Result<_> {
            let output_gradient = copy_to_vec(context.output_gradient)?;
            let gradient = rayon::scope(|_| backward(&weights, output_gradient))?;
            Ok(vec![Some(Tensor::f_from_slice(&gradient)?)])
        })?;
    }
    Ok(outputs.f_view([-1, particles.positions.ncols() as i64])?)
}
