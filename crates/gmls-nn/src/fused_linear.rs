//! The fused kernel as an autograd operation.

use std::sync::Arc;

use ndarray::ArrayView3;
use sciml_train::{BackwardContext, Dense, create_tensor_with, get_elements, record, tch::Tensor};

use crate::{
    Result,
    kernel::{FusedPass, LinearMap, PassShape, sum_columns},
    operator::{CachedFloat, SparseOperator, with_float_type},
};

/// Maps a contiguous field [N, B, C] on the CPU to [M, B, K]: `operator`, then `dense` with weights
/// [K, C·Q].
pub(crate) fn apply_fused_linear(
    operator: &Arc<SparseOperator>,
    field: &Tensor,
    dense: &Dense,
) -> Result<Tensor> {
    let (operator, inputs) = (Arc::clone(operator), [field, &dense.weight, &dense.bias]);
    with_float_type!(field.f_kind()?, T => {
        let output = run_forward::<T>(&operator, inputs)?;
        Ok(record(&output, &inputs, move |context| run_backward::<T>(&operator, &context))?)
    })
}

/// Permutes the axes of a small 3D array, for which libtorch's call overhead would dominate.
fn permute_axes<T: CachedFloat>(values: &[T], shape: [usize; 3], axes: [usize; 3]) -> Vec<T> {
    let array = ArrayView3::from_shape(shape, values).expect("the shape is that of the weights");
    array.permuted_axes(axes).iter().copied().collect()
}

fn get_pass_shape(field: &Tensor, output_width: i64) -> Result<PassShape> {
    let (_, batch_size, input_width) = field.size3()?;
    let [batch_size, input_width, output_width] =
        [batch_size, input_width, output_width].map(|len| len as usize);
    Ok(PassShape { batch_size, input_width, output_width })
}

fn run_forward<T: CachedFloat>(
    operator: &SparseOperator,
    [field, weight, bias]: [&Tensor; 3],
) -> Result<Tensor> {
    let (weight, bias) = (weight.f_contiguous()?, bias.f_contiguous()?);
    let shape = get_pass_shape(field, weight.size2()?.0)?;
    // SAFETY: the slices are used only by this operation, which writes only to a new tensor.
    let (field, weights, bias) =
        unsafe { (get_elements(field)?, get_elements(&weight)?, get_elements(&bias)?) };
    let weight_shape = [shape.output_width, shape.input_width, operator.block_len];
    let weights = &permute_axes(weights, weight_shape, [2, 1, 0]);
    let (matrix, map) =
        (operator.get_matrix(false)?, Some(LinearMap { weights, bias: Some(bias) }));
    let pass = FusedPass::<T> { matrix, shape, field, map, gradient_factor: None };
    let output_shape = [operator.row_count, shape.batch_size, shape.output_width];
    Ok(create_tensor_with(&output_shape.map(|len| len as i64), |slots| pass.run_kernel(slots))?.0)
}

/// The gradients with respect to the field, the weights and the bias.
fn run_backward<T: CachedFloat>(
    operator: &SparseOperator,
    context: &BackwardContext,
) -> Result<Vec<Option<Tensor>>> {
    let (field, weight) = (context.inputs[0], context.inputs[1].f_contiguous()?);
    let output_gradient = context.output_gradient.f_contiguous()?;
    let (input_width, output_width) = (field.size3()?.2, weight.size2()?.0);
    let (k, c, q) = (output_width as usize, input_width as usize, operator.block_len);
    // SAFETY: the slices are used only by this operation, which writes only to new tensors.
    let (u, y_bar, weights) =
        unsafe { (get_elements(field)?, get_elements(&output_gradient)?, get_elements(&weight)?) };
    let weights = &permute_axes(weights, [k, c, q], [2, 0, 1]);
    let to_weight_gradient = |sums: Vec<T>, shape, axes| {
        Tensor::f_from_slice(&permute_axes(&sums, shape, axes))?.f_view([output_width, -1])
    };
    let mut gradients = vec![None, None, None];
    if context.needs_gradient[0] {
        let pass = FusedPass::<T> {
            matrix: operator.get_matrix(true)?,
            shape: get_pass_shape(&output_gradient, input_width)?,
            field: y_bar,
            map: Some(LinearMap { weights, bias: None }),
            gradient_factor: context.needs_gradient[1].then_some(u),
        };
        let (u_bar, sums) = create_tensor_with(&field.size(), |slots| pass.run_kernel(slots))?;
        gradients[0] = Some(u_bar);
        if context.needs_gradient[1] {
            gradients[1] = Some(to_weight_gradient(sums, [q, k, c], [1, 2, 0])?);
        }
    } else if context.needs_gradient[1] {
        // A first layer has few input channels, so gathering its field is cheaper than gathering
        // ȳ, and requires no transposed matrix.
        let (matrix, shape) = (operator.get_matrix(false)?, get_pass_shape(field, output_width)?);
        let pass = FusedPass { matrix, shape, field: u, map: None, gradient_factor: Some(y_bar) };
        gradients[1] = Some(to_weight_gradient(pass.run_kernel(&mut []).1, [q, c, k], [2, 1, 0])?);
    }
    if context.needs_gradient[2] {
        gradients[2] = Some(Tensor::f_from_slice(&sum_columns(y_bar, k))?);
    }
    Ok(gradients)
}
