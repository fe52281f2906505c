//! The map u → a(u) on given clouds.

use std::sync::Arc;

use gmls_core::Stencils;
use ndarray::ArrayD;
use sciml_train::{Dense, require_like, require_parameter, tch::Tensor};

use crate::{
    Encoding, Points, Result,
    fits::{CloudFits, build_complete_stencils, require_solved},
    fused_linear::apply_fused_linear,
    gpu_layer::apply_gpu_linear,
    operator::{SparseOperator, with_float_type},
    position_gradients::record_position_gradients,
};

/// The stencils that turn a field into features at each target, built by an [`Encoding`]. It has no
/// trainable weights, so any number of layers can share it. Clones are cheap.
///
/// The stencils are stored in the precision of the source points, and accept fields of either
/// precision.
#[derive(Clone, Debug)]
pub struct Encoder {
    fits: Arc<CloudFits>,
    pub(crate) operator: Arc<SparseOperator>,
    sources: Points,
    targets: Points,
    /// The number of channels per field: 1, or the dimension in a vector space.
    component_count: usize,
    feature_shape: Vec<usize>,
}

impl Encoding {
    /// Builds the encoder whose targets are `points` themselves.
    ///
    /// # Errors
    /// If the options are inconsistent, or a target has no fit.
    pub fn on(&self, points: &Points) -> Result<Encoder> {
        self.between(points, points)
    }

    /// Builds the encoder from `sources` to separate `targets`, as for a strided layer.
    ///
    /// # Errors
    /// As for [`on`](Self::on), or if the two differ in dimension or in their number of clouds.
    pub fn between(&self, sources: &Points, targets: &Points) -> Result<Encoder> {
        let fits = CloudFits::new(self, sources, targets)?;
        let (operator, component_count, feature_shape) = with_float_type!(fits.sources.kind, T => {
            if let Some((gpu, fit)) = &fits.device_fit {
                let (matrix, unsolved) = fit.build_stencils::<T>(&fits.get_operator(), &fits.scales)?;
                require_solved(&unsolved)?;
                let feature_shape = vec![matrix.get_block_len()];
                (SparseOperator::from_gpu_matrix(gpu, matrix), 1, feature_shape)
            } else {
                let stencils =
                    fits.map_clouds(|_, fit| build_complete_stencils(&fit, fits.get_operator()))?;
                let operator = SparseOperator::new(fits.assemble_matrix::<T>(&stencils)?);
                (operator, stencils[0].get_input_count(), infer_feature_shape(&stencils[0])?)
            }
        });
        Ok(Encoder {
            operator,
            component_count,
            feature_shape,
            fits: Arc::new(fits),
            sources: sources.clone(),
            targets: targets.clone(),
        })
    }
}

/// \[Q\], or [d, Q] in a vector space. It is read from the result of the stencils on zero fields.
fn infer_feature_shape(stencils: &Stencils) -> Result<Vec<usize>> {
    let mut shape = vec![stencils.get_source_count(), 0];
    shape.extend(Some(stencils.get_input_count()).filter(|&count| count > 1));
    Ok(stencils.apply(ArrayD::<f64>::zeros(shape).view())?.shape()[2..].to_vec())
}

impl Encoder {
    /// The points on which fields are given.
    pub fn get_sources(&self) -> &Points {
        &self.sources
    }

    /// The points at which features are computed.
    pub fn get_targets(&self) -> &Points {
        &self.targets
    }

    /// The number of features of a field with `channel_count` channels.
    ///
    /// # Errors
    /// If `channel_count` is 0 or, in a vector space, not a multiple of the dimension.
    pub fn features(&self, channel_count: usize) -> Result<usize> {
        require_parameter(
            channel_count > 0 && channel_count.is_multiple_of(self.component_count),
            "the number of channels",
            channel_count,
            format_args!("a positive multiple of {}", self.component_count),
        )?;
        Ok(channel_count / self.component_count * self.operator.block_len)
    }

    /// Maps a field [B, N, C] to its features [B, M, C·Q]: for each channel, one per monomial, in
    /// the order of [`gmls_core::Basis`].
    ///
    /// # Errors
    /// If the field is not on the source points, or those have moved.
    pub fn encode_field(&self, field: &Tensor) -> Result<Tensor> {
        Ok(self.encode_point_major(&self.sources.to_point_major(field)?)?.f_transpose(0, 1)?)
    }

    /// As [`encode_field`](Self::encode_field), from [N, B, C] to [M, B, C·Q].
    pub(crate) fn encode_point_major(&self, field: &Tensor) -> Result<Tensor> {
        let columns = self.split_components(field)?;
        let features = self.operator.multiply_field(&columns, self.fits.encoding.backend)?;
        let features = features.f_permute([0, 2, 3, 1])?.f_flatten(2, 3)?;
        if !self.requires_position_gradients() {
            return Ok(features);
        }
        record_position_gradients(
            &self.fits,
            self.component_count,
            &self.feature_shape,
            &features,
            field,
            [&self.sources.get_positions()?, &self.targets.get_positions()?],
        )
    }

    /// Applies `dense` to the features, from [N, B, C] to [M, B, K].
    pub(crate) fn apply_dense(&self, field: &Tensor, dense: &Dense) -> Result<Tensor> {
        require_like("field", field, &dense.weight)?;
        let backend = self.fits.encoding.backend;
        if !self.requires_position_gradients() {
            let columns = self.split_components(field)?;
            if backend.uses_rust_kernels(field) {
                return apply_fused_linear(&self.operator, &columns, dense);
            }
            if let Some(gpu) = backend.select_gpu(field.device())
                && let Some(output) = with_float_type!(field.f_kind()?, T => {
                    apply_gpu_linear::<T>(&self.operator, gpu, &columns, dense)?
                })
            {
                return Ok(output);
            }
        }
        Ok(dense.forward(&self.encode_point_major(field)?)?)
    }

    fn requires_position_gradients(&self) -> bool {
        self.sources.requires_gradient() || self.targets.requires_gradient()
    }

    /// Gives each component of a vector field its own row, to match the operator's columns.
    fn split_components(&self, field: &Tensor) -> Result<Tensor> {
        let (point_count, batch_size, channel_count) = field.size3()?;
        self.features(channel_count as usize)?;
        if self.component_count == 1 {
            return Ok(field.shallow_clone());
        }
        let split = field.f_view([point_count, batch_size, -1, self.component_count as i64])?;
        Ok(split.f_permute([0, 3, 1, 2])?.f_contiguous()?.f_flatten(0, 1)?)
    }
}
