//! One stage of a stack, with its precomputed operators.

use std::sync::Arc;

use ndarray::Array3;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sciml_train::{
    Activation, Dense, SharedTensors, require_parameter,
    tch::{Kind, Tensor},
    to_tensor,
};

use super::{Filter, StackOutput, Stage};
use crate::{
    Backend, Encoder, Points, Pool, Result, fused_linear::apply_fused_linear,
    operator::SparseOperator,
};

/// Enough noise values to estimate the covariance of a few dozen features to about 1%.
const NOISE_VALUE_COUNT: usize = 1 << 16;

#[derive(Debug)]
pub(super) enum FilterOperator {
    /// The weights act on whitened features, which are uncorrelated for a white-noise field. Raw
    /// coefficients differ a hundredfold in magnitude and are strongly correlated, which slows
    /// training.
    Gmls {
        encoder: Arc<SparseOperator>,
        whitening: SharedTensors<Tensor>,
    },
    Convolution {
        grid_side: usize,
        width: usize,
    },
}

/// The part of a stage that is not trained. It refers to no cloud.
#[derive(Debug)]
pub(super) struct StageOperators {
    pub filter: FilterOperator,
    pub pool: Arc<SparseOperator>,
    pub channel_count: usize,
}

impl FilterOperator {
    pub fn from_convolution(point_count: usize, width: usize) -> Result<Self> {
        let grid_side = point_count.isqrt();
        let is_square = grid_side * grid_side == point_count;
        require_parameter(is_square, "a convolution's number of points", point_count, "a square")?;
        require_parameter(width % 2 == 1, "a convolution's width", width, "odd")?;
        Ok(Self::Convolution { grid_side, width })
    }

    /// The number of weights per pair of input and output channel.
    pub fn count_taps(&self) -> usize {
        match self {
            Self::Gmls { encoder, .. } => encoder.block_len,
            Self::Convolution { width, .. } => width.saturating_mul(*width),
        }
    }

    /// Maps a field [B, N, C] to [B, N, K].
    fn filter_field(&self, dense: Dense, field: &Tensor) -> Result<Tensor> {
        let (batch_size, output_channels) = (field.size3()?.0, dense.weight.size2()?.0);
        match self {
            Self::Gmls { encoder, whitening } => {
                let weight = dense.weight.f_view([-1, encoder.block_len as i64])?;
                let weight = weight.f_matmul(&whitening.clone_handles())?;
                let dense = Dense { weight: weight.f_view([output_channels, -1])?, ..dense };
                let field = field.f_transpose(0, 1)?.f_contiguous()?;
                Ok(apply_fused_linear(encoder, &field, &dense)?.f_transpose(0, 1)?)
            }
            &Self::Convolution { grid_side, width } => {
                let (side, width) = (grid_side as i64, width as i64);
                let image = field.f_contiguous()?.f_view([batch_size, side, side, -1])?;
                let image = image.f_permute([0, 3, 1, 2])?;
                let kernel = dense.weight.f_view([output_channels, -1, width, width])?;
                let image = image.f_conv2d(&kernel, Some(&dense.bias), 1, width / 2, 1, 1)?;
                Ok(image.f_flatten(2, 3)?.f_transpose(1, 2)?)
            }
        }
    }
}

impl StageOperators {
    pub fn new(sources: &Points, stage: &Stage) -> Result<Self> {
        let filter = match &stage.filter {
            Filter::Gmls(encoding) => {
                let encoder = encoding.on(sources)?;
                let whitening = SharedTensors::new(compute_whitening(&encoder)?);
                FilterOperator::Gmls { encoder: encoder.operator, whitening }
            }
            &Filter::Convolution(width) => FilterOperator::from_convolution(sources.len(), width)?,
        };
        let pool = Pool::nearest(sources, &stage.targets, stage.pool_size)?.operator;
        Ok(Self { filter, pool, channel_count: stage.channels })
    }

    /// Maps a field [B, N, C] to [B, M, K] on the pooling targets.
    pub fn forward(&self, dense: Dense, field: &Tensor, output: StackOutput) -> Result<Tensor> {
        let filtered = self.filter.filter_field(dense, field)?.f_transpose(0, 1)?.f_contiguous()?;
        let pooled = match output {
            // ReLU commutes with the maximum, and is cheaper after it.
            StackOutput::Classes(_) => {
                let maxima = self.pool.compute_maxima(&filtered, Backend::Auto)?;
                Activation::Relu.apply_elementwise(&maxima)?
            }
            StackOutput::Quantities(_) => {
                let activated = Activation::Silu.apply_elementwise(&filtered)?;
                self.pool.multiply_field(&activated, Backend::Auto)?.f_squeeze_dim(1)?
            }
        };
        Ok(pooled.f_transpose(0, 1)?)
    }
}

/// L⁻¹, where LLᵀ is the covariance of one channel's features under white noise.
fn compute_whitening(encoder: &Encoder) -> Result<Tensor> {
    let (mut rng, point_count) = (ChaCha8Rng::seed_from_u64(0), encoder.get_sources().len());
    let shape = (NOISE_VALUE_COUNT.div_ceil(point_count), point_count, 1);
    let noise = Array3::from_shape_simple_fn(shape, || if rng.random() { 1.0 } else { -1.0f64 });
    let features = encoder.encode_field(&to_tensor(noise.view())?)?.f_detach()?.f_flatten(0, 1)?;
    let covariance = features.f_t_copy()?.f_matmul(&features)?.f_div_scalar(features.size2()?.0)?;
    Ok(covariance.f_linalg_cholesky(false)?.f_inverse()?.f_to_kind(Kind::Float)?)
}
