//! The trainable part of a model. Changing a width or a connection changes the file format.

use sciml_train::{
    Activation, Dense, Mlp, ShallowClone, draw_weights,
    tch::{Tensor, nn::VarStore},
};

use super::{
    OutputKind,
    hierarchy::{Level, TransferOperators},
};
use crate::{Points, Result};

/// The hidden width of the output MLP and of the bottleneck.
const HEAD_WIDTH: usize = 64;

/// The number of channels of a hidden field.
const HIDDEN_CHANNELS: usize = 32;

const ACTIVATION: Activation = Activation::Silu;

/// Features are standardised, and stored as [point, sample, feature].
pub(super) struct NetworkInput<'a> {
    pub sources: &'a Points,
    pub source_features: &'a Tensor,
    pub target_features: &'a Tensor,
    pub levels: &'a [Level],
    pub transfers: Option<&'a TransferOperators>,
    /// \[N\], unless the output is a field.
    pub quadrature_weights: Option<&'a Tensor>,
}

/// An MLP with a linear skip connection, which represents a linear operator exactly and
/// extrapolates it beyond the range of the data.
#[derive(Debug)]
pub(super) struct Head {
    mlp: Mlp,
    shortcut: Dense,
}

impl Head {
    fn new(store: &VarStore, input_width: usize, output_width: usize) -> Result<Self> {
        let widths = [input_width, HEAD_WIDTH, HEAD_WIDTH, output_width];
        Ok(Self {
            mlp: Mlp::new(store.root() / "head", &widths, ACTIVATION)?,
            shortcut: Dense::new(store.root() / "shortcut", input_width, output_width)?,
        })
    }

    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        Ok(self.mlp.forward(input)?.f_add(&self.shortcut.forward(input)?)?)
    }
}

/// A U-Net over the levels. Without levels it is one GMLS layer with an MLP.
#[derive(Debug)]
pub(super) struct Network {
    pub head: Head,
    /// Maps the features to a hidden field; `None` if the head reads only the features.
    embedding: Option<Mlp>,
    /// The map of the GMLS layer on each level, on the downward pass.
    down_maps: Vec<Mlp>,
    /// Mixes all points of the coarsest level, for operators of any range.
    bottleneck: Option<Mlp>,
    up_maps: Vec<Mlp>,
    output_kind: OutputKind,
}

impl ShallowClone for Network {
    fn shallow_clone(&self) -> Self {
        let Head { mlp, shortcut } = &self.head;
        Self {
            head: Head { mlp: mlp.shallow_clone(), shortcut: shortcut.shallow_clone() },
            embedding: self.embedding.shallow_clone(),
            down_maps: self.down_maps.shallow_clone(),
            bottleneck: self.bottleneck.shallow_clone(),
            up_maps: self.up_maps.shallow_clone(),
            output_kind: self.output_kind,
        }
    }
}

impl Network {
    pub fn new(
        store: &VarStore,
        output_kind: OutputKind,
        [feature_count, output_width]: [usize; 2],
        levels: &[Level],
    ) -> Result<Self> {
        let (root, is_field) = (store.root(), output_kind == OutputKind::Field);
        let create_mlp =
            |name: &str, widths: [usize; 3]| Mlp::new(&root / name, &widths, ACTIVATION);
        let create_maps = |name: &str| {
            let create_map = |(index, level): (usize, &Level)| {
                let widths =
                    [level.encoder.features(HIDDEN_CHANNELS)?, HIDDEN_CHANNELS, HIDDEN_CHANNELS];
                Ok(Mlp::new(&root / name / index, &widths, ACTIVATION)?)
            };
            levels.iter().enumerate().map(create_map).collect::<Result<Vec<_>>>()
        };
        let coarse_width =
            levels.last().map_or(0, |last| last.get_points().len() * HIDDEN_CHANNELS);
        let head_width = match output_kind {
            OutputKind::Field if levels.is_empty() => feature_count,
            OutputKind::Field => feature_count + HIDDEN_CHANNELS,
            OutputKind::Quantity => coarse_width + 2 * HIDDEN_CHANNELS,
            OutputKind::Class => coarse_width + 3 * HIDDEN_CHANNELS,
        };
        let create_embedding =
            || create_mlp("front", [feature_count, HIDDEN_CHANNELS, HIDDEN_CHANNELS]);
        let create_bottleneck = || create_mlp("middle", [coarse_width, HEAD_WIDTH, coarse_width]);
        Ok(Self {
            head: Head::new(store, head_width, output_width)?,
            embedding: (!is_field || coarse_width > 0).then(create_embedding).transpose()?,
            down_maps: create_maps("down")?,
            bottleneck: (is_field && coarse_width > 0).then(create_bottleneck).transpose()?,
            up_maps: if is_field { create_maps("up")? } else { Vec::new() },
            output_kind,
        })
    }

    /// Each residual branch starts at zero, so the untrained network predicts the mean.
    pub fn initialise_weights(&self, store: &VarStore, seed: u64) -> Result<()> {
        draw_weights(store, seed)?;
        let branches = self.down_maps.iter().chain(&self.up_maps).chain(&self.bottleneck);
        let last_layers =
            branches.chain([&self.head.mlp]).filter_map(|mlp| mlp.get_layers().last());
        for layer in last_layers.chain([&self.head.shortcut]) {
            let _ = layer.weight.f_detach()?.f_zero_()?;
        }
        Ok(())
    }

    /// Standardised outputs or logits, as [B, M, K] for a field and otherwise [B, 1, K].
    pub fn forward(&self, input: &NetworkInput) -> Result<Tensor> {
        let Some(embedding) = &self.embedding else {
            return Ok(self.head.forward(input.target_features)?.f_transpose(0, 1)?);
        };
        let embedded = embedding.forward(input.source_features)?;
        let embedded = ACTIVATION.apply_elementwise(&embedded)?.f_transpose(0, 1)?;
        let level_fields = match input.transfers {
            Some(transfers) => self.run_downward_pass(&embedded, input.levels, transfers)?,
            None => Vec::new(),
        };
        if let Some((bottleneck, transfers)) = self.bottleneck.as_ref().zip(input.transfers) {
            let hidden = self.run_upward_pass(bottleneck, level_fields, input.levels, transfers)?;
            let head_input =
                Tensor::f_cat(&[input.target_features, &hidden.f_transpose(0, 1)?], 2)?;
            return Ok(self.head.forward(&head_input)?.f_transpose(0, 1)?);
        }
        // A label may be a sum over the points or an integral over the region.
        let mut summary = vec![input.sources.global_mean(&embedded)?];
        if let Some(weights) = input.quadrature_weights {
            summary.push(weights.f_tensordot(&embedded.f_transpose(0, 1)?, [0], [0])?);
        }
        if self.output_kind == OutputKind::Class {
            summary.push(input.sources.global_max(&embedded)?);
        }
        summary.extend(level_fields.last().map(|last| last.f_flatten(1, 2)).transpose()?);
        Ok(self.head.forward(&Tensor::f_cat(&summary, 1)?)?.f_unsqueeze(1)?)
    }

    /// The hidden field on each level.
    fn run_downward_pass(
        &self,
        embedded: &Tensor,
        levels: &[Level],
        transfers: &TransferOperators,
    ) -> Result<Vec<Tensor>> {
        let mut level_fields: Vec<Tensor> = Vec::new();
        for (index, (map, level)) in self.down_maps.iter().zip(levels).enumerate() {
            let pooled = match level_fields.last() {
                None => transfers.restriction.encode_field(embedded)?,
                Some(finer) if self.output_kind == OutputKind::Class => {
                    transfers.pools[index - 1].max(finer)?
                }
                Some(finer) => transfers.pools[index - 1].mean(finer)?,
            };
            level_fields.push(apply_residual_layer(map, level, &pooled)?);
        }
        Ok(level_fields)
    }

    /// From the coarsest level to the targets, with a skip connection from each of `level_fields`.
    fn run_upward_pass(
        &self,
        bottleneck: &Mlp,
        level_fields: Vec<Tensor>,
        levels: &[Level],
        transfers: &TransferOperators,
    ) -> Result<Tensor> {
        let coarsest = &level_fields[level_fields.len() - 1];
        let mut hidden =
            bottleneck.forward(&coarsest.f_flatten(1, 2)?)?.f_view(coarsest.size().as_slice())?;
        for (index, level_field) in level_fields.iter().enumerate().rev() {
            hidden = level_field.f_add(&hidden)?;
            hidden = apply_residual_layer(&self.up_maps[index], &levels[index], &hidden)?;
            hidden = transfers.interpolations[index].encode_field(&hidden)?;
        }
        Ok(hidden)
    }
}

/// u + q(a(u)) for a field u [B, N, C] on one level, where q is `map`.
fn apply_residual_layer(map: &Mlp, level: &Level, field: &Tensor) -> Result<Tensor> {
    let point_major = level.get_points().to_point_major(field)?;
    let first_output = level.encoder.apply_dense(&point_major, &map.get_layers()[0])?;
    Ok(field.f_add(&map.forward_after_first(first_output)?.f_transpose(0, 1)?)?)
}
