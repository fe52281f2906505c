//! The operands of the fused kernel, which applies an encoder E and a linear map W in one pass:
//!
//!   a[i, b, q, c] = Σⱼ E[i, j, q] x[j, b, c]
//!   y[i, b, k]    = bias\[k\] + Σ a[i, b, q, c] W[q, c, k]
//!   G[q, c, k]    = Σ a[i, b, q, c] z[i, b, k]
//!
//! In the forward pass x is the field. The backward pass is the same computation with Eᵀ, Wᵀ, x = ȳ
//! and the field as z: y is then the field's gradient and G the weights' gradient. So no
//! intermediate is saved between the passes, and no two threads accumulate into one row.

use super::BlockCsr;

/// The lengths of the axes b, c and k.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PassShape {
    pub batch_size: usize,
    pub input_width: usize,
    pub output_width: usize,
}

/// W and the bias.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LinearMap<'a, T> {
    pub weights: &'a [T],
    pub bias: Option<&'a [T]>,
}

/// One pass of the fused kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FusedPass<'a, T> {
    /// E.
    pub matrix: &'a BlockCsr<T>,
    pub shape: PassShape,
    /// x.
    pub field: &'a [T],
    /// Without it, y is not computed.
    pub map: Option<LinearMap<'a, T>>,
    /// z. Without it, G is not computed.
    pub gradient_factor: Option<&'a [T]>,
}
