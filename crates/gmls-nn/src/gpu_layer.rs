//! The fused GPU kernel as an autograd operation.

use std::sync::Arc;

use gmls_gpu::{LayerPass, LayerShape};
use sciml_train::{BackwardContext, Dense, record, tch::Tensor};

use crate::{
    Result, TensorGpu,
    operator::{CachedFloat, SparseOperator},
};

/// As [`apply_fused_linear`](crate::fused_linear::apply_fused_linear); `None` if the layer is so wide
/// that a separate dense product is faster.
pub(crate) fn apply_gpu_linear<T: CachedFloat>(
    operator: &Arc<SparseOperator>,
    gpu: TensorGpu,
    field: &Tensor,
    dense: &Dense,
) -> Result<Option<Tensor>> {
    let ((_, batch_size, input_width), output_width) = (field.size3()?, dense.weight.size2()?.0);
    let shape = LayerShape {
        batch_size: batch_size as usize,
        input_width: input_width as usize,
        output_width: output_width as usize,
    };
    if !LayerPass::<T>::is_supported(shape, operator.block_len) {
        return Ok(None);
    }
    let (matrix, inputs) =
        (operator.get_gpu_matrix::<T>(&gpu, false)?, [field, &dense.weight, &dense.bias]);
    let pass = LayerPass::new(&matrix, shape, false)?;
    let output_shape = [operator.row_count as i64, batch_size, output_width];
    let ([output, _], ()) =
        gpu.run_kernel(inputs, [&output_shape, &[0]], |inputs, [output, unused]| {
            pass.run_kernel(inputs, output, unused)
        })?;
    let operator = Arc::clone(operator);
    let backward = move |context: BackwardContext| -> Result<_> {
        let (field, weight, output_gradient) =
            (context.inputs[0], context.inputs[1], context.output_gradient);
        let matrix = operator.get_gpu_matrix::<T>(&gpu, true)?;
        let pass = LayerPass::new(&matrix, shape, true)?;
        let partial_shape =
            [pass.count_partial_gradients() as i64, output_width, weight.size2()?.1];
        let ([field_gradient, partials], ()) = gpu.run_kernel(
            [output_gradient, weight, field],
            [&field.size(), &partial_shape],
            |inputs, [output, partials]| pass.run_kernel(inputs, output, partials),
        )?;
        let sum_axes = |tensor: &Tensor, axes: &[i64], is_needed: bool| {
            is_needed.then(|| tensor.f_sum_dim_intlist(axes, false, None)).transpose()
        };
        Ok(vec![
            context.needs_gradient[0].then_some(field_gradient),
            sum_axes(&partials, &[0], context.needs_gradient[1])?,
            sum_axes(output_gradient, &[0, 1], context.needs_gradient[2])?,
        ])
    };
    Ok(Some(record(&output, &inputs, backward)?))
}
