//! Dense layers and multi-layer perceptrons that validate their input.

use std::borrow::Borrow;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use tch::{
    Tensor,
    nn::{Init, Path, VarStore},
};

use crate::{Error, Result, ShallowClone, require_like, require_parameter};

/// The function between two dense layers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    /// x / (1 + e⁻ˣ). It is smooth, so it fits smooth operators closely.
    #[default]
    Silu,
    /// max(x, 0), the cheapest.
    Relu,
    /// The hyperbolic tangent.
    Tanh,
}

impl Activation {
    /// Applies the activation to each element.
    ///
    /// # Errors
    /// If the tensor does not hold floats.
    pub fn apply_elementwise(self, input: &Tensor) -> Result<Tensor> {
        Ok(match self {
            Self::Silu => input.f_silu(),
            Self::Relu => input.f_relu(),
            Self::Tanh => input.f_tanh(),
        }?)
    }
}

/// The bound of a uniform weight distribution that preserves the variance of a layer's input.
fn compute_weight_bound(input_width: i64) -> f64 {
    (3.0 / input_width as f64).sqrt()
}

/// y = x Wᵀ + b on the last axis.
#[derive(Debug)]
pub struct Dense {
    /// W, as [outputs, inputs].
    pub weight: Tensor,
    /// b, as \[outputs\].
    pub bias: Tensor,
}

impl Dense {
    /// Adds `weight` and `bias` to the store. The weights come from libtorch's generator.
    ///
    /// # Errors
    /// If a width is 0.
    pub fn new<'a>(
        path: impl Borrow<Path<'a>>,
        input_width: usize,
        output_width: usize,
    ) -> Result<Self> {
        require_parameter(input_width.min(output_width) > 0, "a layer's width", 0, "at least 1")?;
        let (path, input_width, output_width) =
            (path.borrow(), input_width as i64, output_width as i64);
        let bound = compute_weight_bound(input_width);
        let weight = path.f_var(
            "weight",
            &[output_width, input_width],
            Init::Uniform { lo: -bound, up: bound },
        )?;
        Ok(Self { weight, bias: path.f_zeros("bias", &[output_width])? })
    }

    /// Maps […, inputs] to […, outputs].
    ///
    /// # Errors
    /// If the last axis, type or device of `input` does not match the weights.
    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        require_like("input", input, &self.weight)?;
        let (shape, input_width) = (input.size(), self.weight.size2()?.1);
        if shape.last() != Some(&input_width) {
            return Err(Error::from_shape("input", &shape, format!("[…, {input_width}]")));
        }
        Ok(input.f_linear(&self.weight, Some(&self.bias))?)
    }
}

impl ShallowClone for Dense {
    fn shallow_clone(&self) -> Self {
        Self { weight: self.weight.shallow_clone(), bias: self.bias.shallow_clone() }
    }
}

/// Dense layers with an activation between them, and none after the last.
#[derive(Debug)]
pub struct Mlp {
    layers: Vec<Dense>,
    activation: Activation,
}

impl Mlp {
    /// Adds an MLP to the store. `widths` runs from the input to the output, so `[3, 64, 1]` has
    /// one hidden layer.
    ///
    /// # Errors
    /// If there are fewer than two widths, or one is 0.
    pub fn new<'a>(
        path: impl Borrow<Path<'a>>,
        widths: &[usize],
        activation: Activation,
    ) -> Result<Self> {
        require_parameter(widths.len() >= 2, "the number of widths", widths.len(), "at least 2")?;
        let create_layer =
            |(index, pair): (usize, &[usize])| Dense::new(path.borrow() / index, pair[0], pair[1]);
        let layers = widths.windows(2).enumerate().map(create_layer).collect::<Result<_>>()?;
        Ok(Self { layers, activation })
    }

    /// An MLP over existing tensors, such as views into a flat weight vector.
    ///
    /// # Errors
    /// If `layers` is empty.
    pub fn from_layers(layers: Vec<Dense>, activation: Activation) -> Result<Self> {
        require_parameter(!layers.is_empty(), "the number of layers", 0, "at least 1")?;
        Ok(Self { layers, activation })
    }

    /// The dense layers, from input to output.
    pub fn get_layers(&self) -> &[Dense] {
        &self.layers
    }

    /// Maps […, first width] to […, last width].
    ///
    /// # Errors
    /// As for [`Dense::forward`].
    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        self.forward_after_first(self.layers[0].forward(input)?)
    }

    /// Completes [`forward`](Self::forward) from the first dense layer's output, for callers that
    /// compute it faster: fused with an encoder, or before a gather.
    ///
    /// # Errors
    /// As for [`Dense::forward`].
    pub fn forward_after_first(&self, first_output: Tensor) -> Result<Tensor> {
        let apply_layer = |hidden: Tensor, layer: &Dense| {
            layer.forward(&self.activation.apply_elementwise(&hidden)?)
        };
        self.layers[1..].iter().try_fold(first_output, apply_layer)
    }
}

impl ShallowClone for Mlp {
    fn shallow_clone(&self) -> Self {
        Self { layers: self.layers.shallow_clone(), activation: self.activation }
    }
}

/// Reinitialises every trainable matrix of `store` as [`Dense::new`] does, but from `seed` alone.
/// libtorch's generator is shared by all threads, and differs between devices.
///
/// # Errors
/// If libtorch cannot write to a variable.
pub fn draw_weights(store: &VarStore, seed: u64) -> Result<()> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    for matrix in store.trainable_variables() {
        if let Ok((output_width, input_width)) = matrix.size2() {
            let draw_weight = |_| rng.random_range(-1.0..1.0) * compute_weight_bound(input_width);
            let values: Vec<f64> = (0..output_width * input_width).map(draw_weight).collect();
            matrix
                .f_detach()?
                .f_copy_(&Tensor::f_from_slice(&values)?.f_view([output_width, input_width])?)?;
        }
    }
    Ok(())
}
