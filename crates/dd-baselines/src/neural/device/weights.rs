//! Uploads, and views of the Rust kernels' flat weight vectors as sciml-train's layers.

use sciml_train::{
    Activation, Dense, DeviceChoice, Mlp,
    tch::{Device, Tensor, kind::Element},
};

use crate::{
    Result,
    neural::tile_mlp::{MlpKind, NORM_EPSILON, TileMlp},
};

pub(crate) fn upload_slice<T: Element>(values: &[T], device: Device) -> Result<Tensor> {
    if device.is_cuda() {
        // Its error says how to fix a missing GPU, which libtorch's does not.
        DeviceChoice::Cuda.resolve_device()?;
    }
    Ok(Tensor::f_from_slice(values)?.f_to_device(device)?)
}

/// The lengths of the segments of a weight vector that make up `shape`, its layer norm included.
pub(crate) fn list_segment_lengths(shape: &TileMlp) -> Vec<i64> {
    let dense = shape.get_widths().windows(2).flat_map(|pair| [pair[0] * pair[1], pair[1]]);
    let norm =
        (shape.get_kind() == MlpKind::ReluLayerNorm).then_some([shape.get_output_width(); 2]);
    dense.chain(norm.into_iter().flatten()).map(|length| length as i64).collect()
}

/// Reads the segments of a weight vector in order.
pub(crate) struct WeightReader(std::vec::IntoIter<Tensor>);

impl WeightReader {
    /// Splits `weights` once, so that autograd concatenates all gradients in one operation.
    pub fn new(weights: &Tensor, segment_lengths: &[i64]) -> Result<Self> {
        Ok(Self(weights.f_split_with_sizes(segment_lengths, 0)?.into_iter()))
    }

    pub fn read_vector(&mut self) -> Tensor {
        self.0.next().unwrap_or_default()
    }

    /// A matrix [inputs, `column_count`].
    pub fn read_matrix(&mut self, column_count: usize) -> Result<Tensor> {
        Ok(self.read_vector().f_view([-1, column_count as i64])?)
    }

    /// The dense layers of `shape`, without its layer norm.
    pub fn read_mlp(&mut self, shape: &TileMlp) -> Result<Mlp> {
        let read_dense = |&width: &usize| {
            Ok(Dense {
                weight: self.read_matrix(width)?.f_transpose(0, 1)?,
                bias: self.read_vector(),
            })
        };
        let layers = shape.get_widths()[1..].iter().map(read_dense).collect::<Result<_>>()?;
        let is_tanh = shape.get_kind() == MlpKind::Tanh;
        Ok(Mlp::from_layers(layers, if is_tanh { Activation::Tanh } else { Activation::Relu })?)
    }

    /// Reads a layer norm's gain and shift, and applies it to `input`.
    pub fn apply_layer_norm(&mut self, input: &Tensor) -> Result<Tensor> {
        let (gain, shift) = (self.read_vector(), self.read_vector());
        Ok(input.f_layer_norm(
            gain.size(),
            Some(&gain),
            Some(&shift),
            NORM_EPSILON.into(),
            false,
        )?)
    }
}
