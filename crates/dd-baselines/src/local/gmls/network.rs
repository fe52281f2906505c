//! The forward and backward pass of the network on the hierarchy, over a flat weight vector.
//!
//! A layer from the points with states g to those with states h is h ← h + MLP(h, a), where a holds
//! the GMLS coefficients of the fields g P. It costs one MLP evaluation per point, and per
//! neighbour only one product per coefficient.

use std::ops::Range;

use gmls_core::Basis;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use sciml_base::dispatch_simd;

use super::{
    Gmls,
    hierarchy::Hierarchy,
    stencil_kernels::{FIELD_COUNT, TILE_POINTS, gather_coefficients, scatter_gradient},
};
use crate::{
    Result,
    algebra::multiply,
    neural::tile_mlp::{
        MlpKind, MlpScratch, TileMlp, add_assign, append_uniform_weights, view_matrix,
        view_matrix_mut,
    },
};

/// The maximum number of partial sums of a gradient. Their number does not depend on the thread
/// count.
const MAX_JOB_COUNT: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum StageKind {
    /// Maps a level's features to its states.
    Encoder,
    /// Updates the states from those of this source level.
    Layer(usize),
    /// Maps the particles' states to accelerations.
    Decoder,
}

#[derive(Clone, Debug)]
pub(super) struct Stage {
    pub kind: StageKind,
    pub level: usize,
    pub mlp: TileMlp,
    /// The range in the weight vector: a layer's projection P, followed by the MLP's weights.
    weights: Range<usize>,
}

#[derive(Default)]
struct Tile {
    input: Vec<f32>,
    scratch: MlpScratch,
}

/// Per stage: a layer's source states, and the tiles.
#[derive(Default)]
pub(super) struct StageActivations(Vec<(Vec<f32>, Vec<Tile>)>);

/// The architecture of a GMLS particle network.
#[derive(Clone, Debug)]
pub struct GmlsNetwork {
    pub(super) width: usize,
    pub(super) stages: Vec<Stage>,
    pub(super) level_pairs: Vec<[usize; 2]>,
}

impl GmlsNetwork {
    pub(super) fn new(options: &Gmls, features: usize, dimension: usize) -> Result<Self> {
        let (width, basis_size) = (options.width, Basis::new(dimension, options.order)?.get_size());
        let mut network = Self { width, stages: vec![], level_pairs: vec![] };
        let mut push_stage = |kind, level, input_width, output_width| -> Result<()> {
            let mlp = TileMlp::new(vec![input_width, width, output_width], MlpKind::Relu)?;
            let start = network.stages.last().map_or(0, |stage| stage.weights.end);
            let mut length = mlp.count_parameters();
            if let StageKind::Layer(source) = kind {
                network.level_pairs.push([source, level]);
                length += width * FIELD_COUNT;
            }
            network.stages.push(Stage { kind, level, mlp, weights: start..start + length });
            Ok(())
        };
        for level in 0..options.layers.len() {
            push_stage(
                StageKind::Encoder,
                level,
                Hierarchy::count_features(level, features, dimension, basis_size),
                width,
            )?;
        }
        let mut source = 0;
        for level in options.list_layer_levels() {
            push_stage(
                StageKind::Layer(std::mem::replace(&mut source, level)),
                level,
                width + basis_size * FIELD_COUNT,
                width,
            )?;
        }
        push_stage(
            StageKind::Decoder,
            0,
            width,
            dimension * if options.conserve_momentum { basis_size } else { 1 },
        )?;
        Ok(network)
    }

    pub(super) fn initialise_weights(&self, seed: u64) -> Vec<f32> {
        let (mut weights, rng) = (Vec::new(), &mut ChaCha8Rng::seed_from_u64(seed));
        for stage in &self.stages {
            if let StageKind::Layer(_) = stage.kind {
                append_uniform_weights(&mut weights, self.width * FIELD_COUNT, self.width, rng);
            }
            stage.mlp.append_initial_weights(&mut weights, rng);
            if stage.kind == StageKind::Encoder {
                // An MLP's last layer is scaled down for residual use, but an encoder has no
                // residual connection.
                let last = weights.len() - (self.width + 1) * self.width;
                weights[last..].iter_mut().for_each(|weight| *weight *= 10.0);
            }
        }
        weights
    }

    /// The outputs of each particle. `weights` may be longer than the network requires.
    pub(super) fn forward(
        &self,
        weights: &[f32],
        hierarchy: &Hierarchy,
        mut activations: Option<&mut StageActivations>,
    ) -> Vec<f32> {
        let (width, mut states) = (self.width, vec![Vec::new(); hierarchy.point_counts.len()]);
        for stage in &self.stages {
            let Stage { kind, level, mlp, .. } = stage;
            let (projection, mlp_weights) = weights[stage.weights.clone()]
                .split_at(stage.weights.len() - mlp.count_parameters());
            let (input_width, output_width) = (mlp.get_input_width(), mlp.get_output_width());
            let (mut source, mut fields, mut stage_input) = (vec![], vec![], vec![]);
            if let StageKind::Layer(source_level) = *kind {
                fields = vec![0.0; hierarchy.point_counts[source_level] * FIELD_COUNT];
                let tiles = fields
                    .par_chunks_mut(4 * TILE_POINTS * FIELD_COUNT)
                    .zip(states[source_level].par_chunks(4 * TILE_POINTS * width));
                tiles.for_each(|(fields, states)| {
                    multiply(
                        view_matrix_mut(fields, FIELD_COUNT),
                        false,
                        view_matrix(states, width),
                        view_matrix(projection, FIELD_COUNT),
                    );
                });
                source = if activations.is_some() { states[source_level].clone() } else { vec![] };
            } else {
                stage_input = std::mem::replace(
                    &mut states[*level],
                    vec![0.0; hierarchy.point_counts[*level] * output_width],
                );
            }
            let stage_input = if *kind == StageKind::Encoder {
                &hierarchy.features[*level]
            } else {
                &stage_input
            };
            let forward_tile = |Tile { input, scratch }: &mut Tile,
                                index: usize,
                                states: &mut [f32]| {
                input.resize(states.len() / output_width * input_width, 0.0);
                if let StageKind::Layer(source_level) = *kind {
                    let (stencils, fields) =
                        (hierarchy.get_stencils([source_level, *level]), fields.as_chunks().0);
                    let rows = input.chunks_exact_mut(input_width).zip(states.chunks_exact(width));
                    let rows = (index * TILE_POINTS..).zip(rows);
                    dispatch_simd!(simd => for (target, (input, state)) in rows {
                        let (copy, coefficients) = input.split_at_mut(width);
                        copy.copy_from_slice(state);
                        let coefficients = coefficients.as_chunks_mut().0;
                        gather_coefficients(simd, stencils, target, fields, coefficients);
                    });
                } else {
                    let length = input.len();
                    input.copy_from_slice(
                        &stage_input[index * TILE_POINTS * input_width..][..length],
                    );
                }
                let update = mlp.forward(mlp_weights, input, &|_| (), scratch);
                dispatch_simd!(_ => add_assign(states, update));
            };
            let tiles = states[*level].par_chunks_mut(TILE_POINTS * output_width).enumerate();
            match &mut activations {
                None => tiles.for_each_init(Tile::default, |tile, (index, states)| {
                    forward_tile(tile, index, states)
                }),
                Some(activations) => {
                    let cached_tiles = tiles.map(|(index, states)| {
                        let mut tile = Tile::default();
                        forward_tile(&mut tile, index, states);
                        tile
                    });
                    activations.0.push((source, cached_tiles.collect()));
                }
            }
        }
        states.swap_remove(0)
    }

    /// The gradient with respect to the weights, given that of the outputs.
    pub(super) fn backward(
        &self,
        weights: &[f32],
        hierarchy: &Hierarchy,
        activations: &mut StageActivations,
        output_gradient: Vec<f32>,
    ) -> Vec<f32> {
        let (width, mut gradient) = (self.width, vec![0.0; weights.len()]);
        let mut state_gradients =
            Vec::from_iter(hierarchy.point_counts.iter().map(|count| vec![0.0; count * width]));
        for (stage, (source, tiles)) in self.stages.iter().zip(&mut activations.0).rev() {
            let Stage { kind, level, mlp, .. } = stage;
            let split = stage.weights.len() - mlp.count_parameters();
            let (projection, mlp_weights) = weights[stage.weights.clone()].split_at(split);
            let (projection_gradient, mlp_gradient) =
                gradient[stage.weights.clone()].split_at_mut(split);
            let job_tiles = tiles.len().div_ceil(MAX_JOB_COUNT).max(2);
            let jobs = tiles
                .par_chunks_mut(job_tiles)
                .zip(state_gradients[*level].par_chunks_mut(job_tiles * TILE_POINTS * width));
            let field_len = source.len() / width * FIELD_COUNT;
            let pass = StageBackward {
                stage,
                mlp_weights,
                hierarchy,
                output_gradient: &output_gradient,
                width,
                field_len,
            };
            let sums = jobs.enumerate().map(|(job, (tiles, state_gradients))| {
                pass.run_job(job * job_tiles * TILE_POINTS, tiles, state_gradients)
            });
            let mut field_gradient = vec![0.0; field_len];
            let sums = sums.collect::<Vec<_>>();
            dispatch_simd!(_ => for (mlp_term, field_term) in &sums {
                add_assign(mlp_gradient, mlp_term);
                add_assign(&mut field_gradient, field_term);
            });
            if let StageKind::Layer(source_level) = *kind {
                let (field_gradient, state_gradients) = (
                    view_matrix(&field_gradient, FIELD_COUNT),
                    view_matrix_mut(&mut state_gradients[source_level], width),
                );
                rayon::join(
                    || {
                        multiply(
                            state_gradients,
                            true,
                            field_gradient,
                            view_matrix(projection, FIELD_COUNT).t(),
                        )
                    },
                    || {
                        multiply(
                            view_matrix_mut(projection_gradient, FIELD_COUNT),
                            false,
                            view_matrix(source, width).t(),
                            field_gradient,
                        )
                    },
                );
            }
        }
        gradient
    }
}

/// The read-only operands of one stage's backward pass.
struct StageBackward<'a> {
    stage: &'a Stage,
    mlp_weights: &'a [f32],
    hierarchy: &'a Hierarchy,
    /// The gradient of the network's outputs, which only the decoder reads.
    output_gradient: &'a [f32],
    width: usize,
    /// The number of values of a layer's source fields; 0 for other stages.
    field_len: usize,
}

impl StageBackward<'_> {
    /// Updates the `state_gradients` of consecutive `tiles` that start at `first_point`. Returns
    /// their contributions to the gradients of the MLP's weights and of the source fields.
    fn run_job(
        &self,
        first_point: usize,
        tiles: &mut [Tile],
        state_gradients: &mut [f32],
    ) -> (Vec<f32>, Vec<f32>) {
        let (Stage { kind, level, mlp, .. }, width) = (self.stage, self.width);
        let (input_width, output_width) = (mlp.get_input_width(), mlp.get_output_width());
        let (mut mlp_gradient, mut input_gradient) =
            (vec![0.0; self.mlp_weights.len()], Vec::new());
        let (mut field_gradient, mut scratch) = (vec![0.0; self.field_len], MlpScratch::default());
        let tiles = tiles.iter_mut().zip(state_gradients.chunks_mut(TILE_POINTS * width));
        for (first, (tile, state_gradients)) in (first_point..).step_by(TILE_POINTS).zip(tiles) {
            let output_len = state_gradients.len() / width * output_width;
            let output_gradient = match kind {
                StageKind::Decoder => &self.output_gradient[first * output_width..][..output_len],
                _ => &*state_gradients,
            };
            input_gradient.clear();
            input_gradient.resize(tile.input.len(), 0.0);
            let needs_input_gradient = *kind != StageKind::Encoder;
            let gradients =
                (&mut mlp_gradient[..], needs_input_gradient.then_some(&mut input_gradient[..]));
            scratch.swap_activations(&mut tile.scratch);
            mlp.backward(self.mlp_weights, (&tile.input, output_gradient), gradients, &mut scratch);
            scratch.swap_activations(&mut tile.scratch);
            match *kind {
                StageKind::Encoder => (),
                StageKind::Decoder => state_gradients.copy_from_slice(&input_gradient),
                StageKind::Layer(source_level) => {
                    let stencils = self.hierarchy.get_stencils([source_level, *level]);
                    let fields = field_gradient.as_chunks_mut().0;
                    let rows = input_gradient
                        .chunks_exact(input_width)
                        .zip(state_gradients.chunks_exact_mut(width));
                    dispatch_simd!(simd => for (target, (input, state)) in (first..).zip(rows) {
                        add_assign(state, &input[..width]);
                        let coefficients = input[width..].as_chunks().0;
                        scatter_gradient(simd, stencils, target, coefficients, fields);
                    });
                }
            }
        }
        (mlp_gradient, field_gradient)
    }
}
