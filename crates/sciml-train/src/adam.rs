//! Adam with decoupled weight decay. tch's optimisers cannot save their state, which resuming
//! needs.
//!
//! m ← β₁m + (1 − β₁)g, v ← β₂v + (1 − β₂)g², θ ← (1 − ηλ)θ − η m̂ / (√v̂ + ε), where the hats
//! divide by 1 − βᵗ (Kingma and Ba; Loshchilov and Hutter).

use tch::{Kind, Tensor, nn::VarStore};

use crate::{Result, Tensors, require_parameter};

const BETA_1: f64 = 0.9;
/// Below the usual 0.999, because gradients fall by orders of magnitude within a short run.
const BETA_2: f64 = 0.99;
const EPSILON: f64 = 1e-8;

/// Each moment is one vector over all weights, so a step takes few libtorch calls at any depth.
pub(crate) struct Adam {
    weights: Vec<Tensor>,
    /// Aliases of `weights` that autograd does not track.
    detached_weights: Vec<Tensor>,
    first_moment: Tensor,
    second_moment: Tensor,
}

impl Adam {
    pub fn new(store: &VarStore) -> Result<Self> {
        let weights: Vec<_> =
            store.trainable_variables().into_iter().filter(Tensor::requires_grad).collect();
        require_parameter(
            !weights.is_empty(),
            "the number of trainable variables",
            0,
            "at least 1",
        )?;
        let detached_weights =
            weights.iter().map(Tensor::f_detach).collect::<Result<Vec<_>, _>>()?;
        let first_moment = flatten_tensors(&detached_weights)?.f_zeros_like()?;
        Ok(Self {
            second_moment: first_moment.f_zeros_like()?,
            first_moment,
            weights,
            detached_weights,
        })
    }

    /// Aliases of the moments, under their names in a checkpoint.
    pub fn get_moments(&self) -> Tensors {
        let moments = [("mean", &self.first_moment), ("square", &self.second_moment)];
        moments.map(|(name, moment)| (name.into(), moment.shallow_clone())).into()
    }

    /// The gradient of `loss` with respect to all weights, as one vector, and its norm.
    pub fn compute_gradient(&self, loss: &Tensor) -> Result<(Tensor, f64)> {
        loss.f_backward()?;
        let get_gradient = |(weight, detached): (&Tensor, &Tensor)| match weight.f_grad()? {
            gradient if gradient.defined() => Ok(gradient),
            _ => detached.f_zeros_like(),
        };
        let parts = self.weights.iter().zip(&self.detached_weights).map(get_gradient);
        let gradient = flatten_tensors(&parts.collect::<Result<Vec<_>, _>>()?)?;
        self.clear_gradients()?;
        let norm = gradient.f_to_kind(Kind::Double)?.f_norm()?.f_double_value(&[])?;
        Ok((gradient, norm))
    }

    pub fn clear_gradients(&self) -> Result<()> {
        for weight in &self.weights {
            let mut gradient = weight.f_grad()?;
            if gradient.defined() {
                let _ = gradient.f_zero_()?;
            }
        }
        Ok(())
    }

    /// Applies optimiser step number `step`, counted from 0.
    pub fn update_weights(
        &mut self,
        gradient: &Tensor,
        step: usize,
        learning_rate: f64,
        weight_decay: f64,
    ) -> Result<()> {
        let compute_bias_correction = |beta: f64| 1.0 - beta.powf(step as f64 + 1.0);
        let _ = self.first_moment.f_lerp_(gradient, 1.0 - BETA_1)?;
        let _ = self.second_moment.f_lerp_(&gradient.f_square()?, 1.0 - BETA_2)?;
        let correction_root = compute_bias_correction(BETA_2).sqrt();
        let denominator = self.second_moment.f_sqrt()?.f_add_scalar_(EPSILON * correction_root)?;
        let update = self
            .first_moment
            .f_div(&denominator)?
            .f_mul_scalar_(learning_rate * correction_root / compute_bias_correction(BETA_1))?;
        let mut offset = 0;
        for weight in &mut self.detached_weights {
            let len = weight.numel() as i64;
            if weight_decay > 0.0 && weight.dim() > 1 {
                let _ = weight.f_mul_scalar_(1.0 - learning_rate * weight_decay)?;
            }
            let part = update.f_narrow(0, offset, len)?.f_view_as(weight)?;
            let _ = weight.f_sub_(&part)?;
            offset += len;
        }
        Ok(())
    }
}

fn flatten_tensors(tensors: &[Tensor]) -> Result<Tensor> {
    let flat = tensors.iter().map(|tensor| tensor.f_reshape([-1]));
    Ok(Tensor::f_cat(&flat.collect::<Result<Vec<_>, _>>()?, 0)?)
}
