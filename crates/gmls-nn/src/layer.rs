//! GMLS layers: y = q(a(u)).

use std::{borrow::Borrow, fmt};

use sciml_train::{
    Activation, Dense, Mlp, require_like, require_parameter,
    tch::{Tensor, nn::Path},
};

use crate::{Encoder, Error, Result};

type CustomMap = Box<dyn Fn(&Tensor) -> Result<Tensor> + Send>;

enum FeatureMap {
    Mlp(Mlp),
    Custom(CustomMap),
}

/// The trainable map q from an encoder's features to output channels.
///
/// A layer stores no cloud. It runs with any encoder of the order, space and dimension that it was
/// built with, so clouds can change from batch to batch.
pub struct Layer {
    map: FeatureMap,
    input_channels: usize,
    feature_count: usize,
}

impl Layer {
    /// q(a) = Wa + b, the counterpart of a convolution. It adds `0.weight` [output_channels,
    /// input_channels·Q] and `0.bias` to the store.
    ///
    /// # Errors
    /// If a count is 0 or, in a vector space, `input_channels` is not a multiple of the dimension.
    pub fn linear<'a>(
        path: impl Borrow<Path<'a>>,
        encoder: &Encoder,
        input_channels: usize,
        output_channels: usize,
    ) -> Result<Self> {
        Self::mlp(path, encoder, &[input_channels, output_channels], Activation::default())
    }

    /// q is an MLP. `widths` is the input channels, the hidden widths and the output channels.
    ///
    /// # Errors
    /// As for [`linear`](Self::linear).
    pub fn mlp<'a>(
        path: impl Borrow<Path<'a>>,
        encoder: &Encoder,
        widths: &[usize],
        activation: Activation,
    ) -> Result<Self> {
        let input_channels = widths.first().copied().unwrap_or(0);
        let features = encoder.features(input_channels)?;
        let mlp = Mlp::new(path, &[&[features], &widths[1..]].concat(), activation)?;
        Ok(Self { map: FeatureMap::Mlp(mlp), input_channels, feature_count: features })
    }

    /// q is a custom function of the features [B, M, input_channels·Q].
    ///
    /// # Errors
    /// As for [`linear`](Self::linear).
    pub fn custom(
        encoder: &Encoder,
        input_channels: usize,
        map: impl Fn(&Tensor) -> Result<Tensor> + Send + 'static,
    ) -> Result<Self> {
        Ok(Self {
            map: FeatureMap::Custom(Box::new(map)),
            input_channels,
            feature_count: encoder.features(input_channels)?,
        })
    }

    /// The dense layers of q; empty for a custom map.
    pub fn get_weights(&self) -> &[Dense] {
        match &self.map {
            FeatureMap::Mlp(mlp) => mlp.get_layers(),
            FeatureMap::Custom(_) => &[],
        }
    }

    /// Maps a field [B, N, input_channels] on the encoder's sources to [B, M, output_channels] on
    /// its targets.
    ///
    /// # Errors
    /// If the field's shape, type or device, or the encoder, does not match the layer.
    pub fn forward(&self, encoder: &Encoder, field: &Tensor) -> Result<Tensor> {
        self.forward_each(&[(encoder, field)])
    }

    /// As [`forward`](Self::forward), for channels that lie on different clouds. The fields supply
    /// the input channels in order, and their encoders have the same targets.
    ///
    /// # Errors
    /// As for `forward`, or if the parts differ in their targets or number of samples.
    pub fn forward_each(&self, parts: &[(&Encoder, &Tensor)]) -> Result<Tensor> {
        let fields = self.validate_parts(parts)?;
        let parts = parts.iter().map(|part| part.0).zip(&fields);
        match &self.map {
            FeatureMap::Custom(map) => {
                let features = parts.map(|(encoder, field)| encoder.encode_point_major(field));
                map(&Tensor::f_cat(&features.collect::<Result<Vec<_>>>()?, 2)?.f_transpose(0, 1)?)
            }
            FeatureMap::Mlp(mlp) => {
                let (first_layer, mut offset) = (&mlp.get_layers()[0], 0);
                let mut sum: Option<Tensor> = None;
                for (encoder, field) in parts {
                    let len = encoder.features(field.size3()?.2 as usize)? as i64;
                    let term = if fields.len() == 1 {
                        encoder.apply_dense(field, first_layer)?
                    } else {
                        let weight = first_layer.weight.f_narrow(1, offset, len)?;
                        let bias = first_layer.bias.f_div_scalar(fields.len() as f64)?;
                        encoder.apply_dense(field, &Dense { weight, bias })?
                    };
                    sum = Some(if let Some(sum) = sum { sum.f_add(&term)? } else { term });
                    offset += len;
                }
                Ok(mlp.forward_after_first(sum.unwrap_or_default())?.f_transpose(0, 1)?)
            }
        }
    }

    /// Checks the fields and encoders against this layer and each other, and returns the fields as
    /// [N, B, C].
    fn validate_parts(&self, parts: &[(&Encoder, &Tensor)]) -> Result<Vec<Tensor>> {
        let (mut fields, mut channels, mut features) = (Vec::new(), 0, 0);
        for &(encoder, field) in parts {
            fields.push(encoder.get_sources().to_point_major(field)?);
            let (first_encoder, first_field) = parts[0];
            require_like("field", field, first_field)?;
            let (shape, batch_size) = (field.size(), first_field.size3()?.0);
            if shape[0] != batch_size {
                return Err(Error::from_shape(
                    "field",
                    &shape,
                    format!("[{batch_size}, …], as the first"),
                ));
            }
            let (targets, first_targets) =
                (&encoder.get_targets().index, &first_encoder.get_targets().index);
            let has_same_targets = std::sync::Arc::ptr_eq(targets, first_targets)
                || targets.get_host()?.coordinates == first_targets.get_host()?.coordinates;
            require_parameter(
                has_same_targets,
                "an encoder's cloud of targets",
                "different",
                "that of the first encoder",
            )?;
            channels += shape[2] as usize;
            features += encoder.features(shape[2] as usize)?;
        }
        require_parameter(
            channels == self.input_channels,
            "the number of input channels",
            channels,
            self.input_channels,
        )?;
        let expected = format_args!(
            "{}; use the order, space and dimension that the layer was built with",
            self.feature_count
        );
        require_parameter(
            features == self.feature_count,
            "the number of features",
            features,
            expected,
        )?;
        Ok(fields)
    }
}

impl fmt::Debug for Layer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "Layer({} channels, {} features)",
            self.input_channels, self.feature_count
        )
    }
}
