//! The encode–process–decode network of GNS (Sanchez-Gonzalez and others).
//!
//! Each layer computes a message m = MLP(e, h_sender, h_receiver) for each edge, and then sets e ←
//! e + m and h ← h + MLP(h, Σ m). The node terms of the first dense layer are computed before the
//! gather. A tile of receivers passes through a complete layer within the cache. Its activations
//! are saved for the backward pass, or recomputed if they would take too much memory.
//!
//! The weights are the node encoder's, the edge encoder's, each layer's (the senders' matrix, the
//! receivers', the edge MLP, the node MLP) and the decoder's.

use std::{ops::Range, sync::Mutex};

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use sciml_base::dispatch_simd;

use super::{
    Graph,
    activation_cache::{ActivationCache, BufferPool, TileWorkspace},
    tile_mlp::{
        MlpKind, MlpScratch, TileMlp, add_assign, append_uniform_weights, view_matrix,
        view_matrix_mut,
    },
};
use crate::{
    Result,
    algebra::multiply,
    error::{require, require_shape},
};

/// The number of receivers in a tile of a layer, and of rows in a tile of an encoder.
const TILE_RECEIVERS: usize = 32;
const TILE_ROWS: usize = 384;
/// The number of partial sums of a gradient. It is fixed, so that results do not depend on the
/// thread count.
const JOB_COUNT: usize = 8;
/// The initial gain of a layer's norms. With a gain of 1, messages dominate a node's own state.
const INITIAL_NORM_GAIN: f32 = 0.2;

/// The architecture of a graph network. Its weights are a flat vector, passed to each call.
///
/// [`forward`](Self::forward) and [`backward`](Self::backward) are Rust kernels for the CPU, and
/// [`on_device`](Self::on_device) is the same function of the same weights for a GPU.
#[derive(Clone, Debug)]
pub struct GraphNetwork {
    pub(super) width: usize,
    pub(super) layers: usize,
    pub(super) node_encoder: TileMlp,
    pub(super) edge_encoder: TileMlp,
    pub(super) edge_mlp: TileMlp,
    pub(super) node_mlp: TileMlp,
    pub(super) decoder: TileMlp,
    buffer_pool: BufferPool,
}

/// A layer's weights, and the product of its node states with the senders' matrix.
struct PreparedLayer<'a> {
    graph: &'a Graph,
    weight_segments: [&'a [f32]; 4],
    sender_terms: Vec<f32>,
}

/// Splits `values` into slices of these lengths.
fn split_by_lengths(
    mut values: &mut [f32],
    lengths: impl Iterator<Item = usize>,
) -> Vec<&mut [f32]> {
    lengths.map(|length| values.split_off_mut(..length).expect("the lengths fit")).collect()
}

fn chunk_range(span: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    span.clone().step_by(size.max(1)).map(move |start| start..span.end.min(start + size))
}

fn scale_range(rows: &Range<usize>, width: usize) -> Range<usize> {
    rows.start * width..rows.end * width
}

impl Graph {
    fn get_edge_range(&self, nodes: &Range<usize>) -> Range<usize> {
        self.edge_offsets[nodes.start]..self.edge_offsets[nodes.end]
    }

    /// Each edge's receiver within the tile, and its sender.
    fn list_endpoints(&self, nodes: &Range<usize>) -> Vec<(usize, usize)> {
        let list_node_edges = |node| {
            self.get_senders(node).iter().map(move |&sender| (node - nodes.start, sender as usize))
        };
        nodes.clone().flat_map(list_node_edges).collect()
    }

    /// Each job's receivers, with their slices of the node and edge values.
    #[allow(clippy::type_complexity, reason = "a range and two slices")]
    fn split_into_jobs<'a>(
        &self,
        size: usize,
        width: usize,
        [nodes, edges]: [&'a mut [f32]; 2],
    ) -> Vec<(Range<usize>, (&'a mut [f32], &'a mut [f32]))> {
        let spans = chunk_range(0..self.get_node_count(), size);
        let nodes = split_by_lengths(nodes, spans.clone().map(|span| span.len() * width));
        let edges = split_by_lengths(
            edges,
            spans.clone().map(|span| self.get_edge_range(&span).len() * width),
        );
        spans.zip(nodes.into_iter().zip(edges)).collect()
    }
}

fn forward_tiles(mlp: &TileMlp, weights: &[f32], input: &[f32]) -> Vec<f32> {
    let mut output = vec![0.0; input.len() / mlp.get_input_width() * mlp.get_output_width()];
    let tiles = output
        .par_chunks_mut(TILE_ROWS * mlp.get_output_width())
        .zip(input.par_chunks(TILE_ROWS * mlp.get_input_width()));
    tiles.with_min_len(4).for_each_init(MlpScratch::default, |scratch, (output, input)| {
        output.copy_from_slice(mlp.forward(weights, input, &|_| (), scratch));
    });
    output
}

/// The backward pass of [`forward_tiles`]. Accumulates into `weight_gradient`, and returns the
/// gradient with respect to the input.
fn backward_tiles(
    mlp: &TileMlp,
    weights: &[f32],
    [input, output_gradient]: [&[f32]; 2],
    weight_gradient: &mut [f32],
) -> Vec<f32> {
    let (inputs, outputs) = (mlp.get_input_width(), mlp.get_output_width());
    let (mut input_gradient, job_size) =
        (vec![0.0; input.len()], (input.len() / inputs).div_ceil(JOB_COUNT).max(1));
    let sums = input_gradient.par_chunks_mut(job_size * inputs).enumerate().map(
        |(job, input_gradient)| {
            let (mut sum, mut scratch) = (vec![0.0; mlp.count_parameters()], MlpScratch::default());
            let tiles = chunk_range(
                job * job_size..job * job_size + input_gradient.len() / inputs,
                TILE_ROWS,
            );
            for (rows, input_gradient) in tiles.zip(input_gradient.chunks_mut(TILE_ROWS * inputs)) {
                let tile = (
                    &input[scale_range(&rows, inputs)],
                    &output_gradient[scale_range(&rows, outputs)],
                );
                mlp.forward(weights, tile.0, &|_| (), &mut scratch);
                mlp.backward(weights, tile, (&mut sum, Some(input_gradient)), &mut scratch);
            }
            sum
        },
    );
    sums.collect::<Vec<_>>().iter().for_each(|sum| add_assign(weight_gradient, sum));
    input_gradient
}

impl GraphNetwork {
    /// A network from `features` values per node to a vector of `dimension`, with this many
    /// `layers` of message passing. Every MLP has two hidden layers of this `width`.
    ///
    /// # Errors
    /// If a size is 0 or too large.
    pub fn new(features: usize, dimension: usize, width: usize, layers: usize) -> Result<Self> {
        require((1..=64).contains(&layers), "the number of layers", layers, "from 1 to 64")?;
        require((1..=1024).contains(&width), "the width", width, "from 1 to 1024")?;
        let create_block =
            |inputs| TileMlp::new(vec![inputs, width, width, width], MlpKind::ReluLayerNorm);
        Ok(Self {
            width,
            layers,
            decoder: TileMlp::new(vec![width, width, width, dimension], MlpKind::Relu)?,
            node_encoder: create_block(features)?,
            edge_encoder: create_block(dimension + 1)?,
            edge_mlp: create_block(width)?,
            node_mlp: create_block(2 * width)?,
            buffer_pool: BufferPool::default(),
        })
    }

    /// Adapts the network to graphs with `count` [differences](Graph::with_differences) on their
    /// edges.
    ///
    /// # Errors
    /// If `count` is too large.
    pub fn with_differences(self, count: usize) -> Result<Self> {
        let mut widths = self.edge_encoder.get_widths().to_vec();
        widths[0] = widths[0].saturating_add(count);
        Ok(Self { edge_encoder: TileMlp::new(widths, MlpKind::ReluLayerNorm)?, ..self })
    }

    fn get_segment_lengths(&self) -> [usize; 4] {
        [
            self.width.pow(2),
            self.width.pow(2),
            self.edge_mlp.count_parameters(),
            self.node_mlp.count_parameters(),
        ]
    }

    /// The offset of a layer's weights; beyond the last layer, that of the decoder.
    fn compute_offset(&self, layer: usize) -> usize {
        let encoders = self.node_encoder.count_parameters() + self.edge_encoder.count_parameters();
        encoders + layer * self.get_segment_lengths().iter().sum::<usize>()
    }

    /// Initial weights, drawn from `seed`.
    pub fn initialise_weights(&self, seed: u64) -> Vec<f32> {
        let (mut weights, rng) = (Vec::new(), &mut ChaCha8Rng::seed_from_u64(seed));
        self.node_encoder.append_initial_weights(&mut weights, rng);
        self.edge_encoder.append_initial_weights(&mut weights, rng);
        for _ in 0..self.layers {
            append_uniform_weights(&mut weights, 2 * self.width.pow(2), 2 * self.width, rng);
            for block in [&self.edge_mlp, &self.node_mlp] {
                block.append_initial_weights(&mut weights, rng);
                let gain = weights.len() - 2 * self.width;
                weights[gain..][..self.width].fill(INITIAL_NORM_GAIN);
            }
        }
        self.decoder.append_initial_weights(&mut weights, rng);
        weights
    }

    /// Checks the number of weights, and each pair of (count, feature values) of `nodes` and
    /// `edges`.
    pub(super) fn validate_lengths(
        &self,
        weights: usize,
        [nodes, edges]: [(usize, usize); 2],
    ) -> Result<()> {
        let lengths = [
            (
                "weights",
                weights,
                self.compute_offset(self.layers) + self.decoder.count_parameters(),
            ),
            ("node features", nodes.1, nodes.0 * self.node_encoder.get_input_width()),
            ("edge features", edges.1, edges.0 * self.edge_encoder.get_input_width()),
        ];
        lengths.into_iter().try_for_each(|(name, found, expected)| {
            require_shape(found == expected, name, &[found], format_args!("[{expected}]"))
        })
    }

    fn validate_inputs(&self, weights: &[f32], graph: &Graph, features: &[f32]) -> Result<()> {
        let edges = (graph.senders.len(), graph.features.len());
        self.validate_lengths(weights.len(), [(graph.get_node_count(), features.len()), edges])
    }

    fn prepare_layer<'a>(
        &self,
        weights: &'a [f32],
        index: usize,
        graph: &'a Graph,
        nodes: &[f32],
    ) -> PreparedLayer<'a> {
        let (mut remaining, width) = (&weights[self.compute_offset(index)..], self.width);
        let weight_segments = self
            .get_segment_lengths()
            .map(|length| remaining.split_off(..length).expect("the length was validated"));
        let mut sender_terms = vec![0.0; nodes.len()];
        sender_terms
            .par_chunks_mut(TILE_ROWS * width)
            .zip(nodes.par_chunks(TILE_ROWS * width))
            .for_each(|(sender_terms, nodes)| {
                multiply(
                    view_matrix_mut(sender_terms, width),
                    false,
                    view_matrix(nodes, width),
                    view_matrix(weight_segments[0], width),
                );
            });
        PreparedLayer { graph, weight_segments, sender_terms }
    }

    /// The residual updates of a tile's nodes and edges.
    fn forward_tile<'s>(
        &self,
        layer: &PreparedLayer,
        endpoints: &[(usize, usize)],
        [nodes, edges]: [&[f32]; 2],
        workspace: &'s mut TileWorkspace,
    ) -> [&'s [f32]; 2] {
        let (width, TileWorkspace { edge, node, receiver_terms, node_inputs }) =
            (self.width, workspace);
        receiver_terms.resize(nodes.len(), 0.0);
        multiply(
            view_matrix_mut(receiver_terms, width),
            false,
            view_matrix(nodes, width),
            view_matrix(layer.weight_segments[1], width),
        );
        let add_node_terms = |sums: &mut [f32]| {
            let rows = sums.chunks_exact_mut(width).zip(endpoints);
            dispatch_simd!(_ => for (sum, &(receiver, sender)) in rows {
                let terms = receiver_terms[receiver * width..][..width]
                    .iter()
                    .zip(&layer.sender_terms[sender * width..][..width]);
                for (sum, (a, b)) in sum.iter_mut().zip(terms) {
                    *sum += a + b;
                }
            })
        };
        let messages =
            self.edge_mlp.forward(layer.weight_segments[2], edges, &add_node_terms, edge);
        node_inputs.clear();
        for node in nodes.chunks_exact(width) {
            node_inputs.extend_from_slice(node);
            node_inputs.resize(node_inputs.len() + width, 0.0);
        }
        let rows = messages.chunks_exact(width).zip(endpoints);
        dispatch_simd!(_ => for (message, (receiver, _)) in rows {
            add_assign(&mut node_inputs[(2 * receiver + 1) * width..][..width], message);
        });
        [self.node_mlp.forward(layer.weight_segments[3], node_inputs, &|_| (), node), messages]
    }

    /// The outputs [N, dimension] for node `features` [N, features], both in row-major order. If a
    /// `cache` is given, it is filled for [`backward`](Self::backward).
    ///
    /// # Errors
    /// If a length does not match the network.
    pub fn forward(
        &self,
        weights: &[f32],
        graph: &Graph,
        features: &[f32],
        mut cache: Option<&mut ActivationCache>,
    ) -> Result<Vec<f32>> {
        self.validate_inputs(weights, graph, features)?;
        let mut nodes = forward_tiles(&self.node_encoder, weights, features);
        let mut edges = forward_tiles(
            &self.edge_encoder,
            &weights[self.node_encoder.count_parameters()..],
            &graph.features,
        );
        if let Some(cache) = &mut cache {
            cache.prepare_buffers(
                &self.buffer_pool,
                self.layers,
                graph.get_node_count().div_ceil(TILE_RECEIVERS),
                edges.len(),
            );
        }
        for index in 0..self.layers {
            let cached = cache.as_mut().map_or(&[][..], |cache| {
                cache.buffers.states[index][0].clone_from(&nodes);
                cache.buffers.states[index][1].clone_from(&edges);
                &cache.buffers.tiles[index]
            });
            let layer = self.prepare_layer(weights, index, graph, &nodes);
            let tiles = graph
                .split_into_jobs(TILE_RECEIVERS, self.width, [&mut nodes, &mut edges])
                .into_par_iter();
            tiles.with_min_len(4).for_each_init(
                TileWorkspace::default,
                |workspace, (span, (nodes, edges))| {
                    let updates = self.forward_tile(
                        &layer,
                        &graph.list_endpoints(&span),
                        [nodes, edges],
                        workspace,
                    );
                    add_assign(nodes, updates[0]);
                    dispatch_simd!(_ => add_assign(edges, updates[1]));
                    workspace.swap_activations(cached.get(span.start / TILE_RECEIVERS));
                },
            );
        }
        let outputs =
            forward_tiles(&self.decoder, &weights[self.compute_offset(self.layers)..], &nodes);
        if let Some(cache) = cache {
            cache.buffers.states[self.layers] = [nodes, vec![]];
        }
        Ok(outputs)
    }

    /// The gradient with respect to the weights, given the `output_gradient` of the cached pass.
    ///
    /// # Errors
    /// If a length does not match the network, or `cache` is from a pass of another shape.
    pub fn backward(
        &self,
        weights: &[f32],
        graph: &Graph,
        features: &[f32],
        cache: &ActivationCache,
        output_gradient: &[f32],
    ) -> Result<Vec<f32>> {
        self.validate_inputs(weights, graph, features)?;
        let (width, sizes) = (self.width, [graph.get_node_count(), graph.senders.len()]);
        let is_valid = cache.buffers.states.len() == self.layers + 1
            && cache.buffers.states[0].each_ref().map(Vec::len) == sizes.map(|size| size * width)
            && output_gradient.len() == sizes[0] * self.decoder.get_output_width();
        require_shape(
            is_valid,
            "gradient",
            &[output_gradient.len()],
            "that of the cached pass's outputs",
        )?;
        let (mut weight_gradient, last) =
            (vec![0.0; weights.len()], self.compute_offset(self.layers));
        let decoder_io = [&cache.buffers.states[self.layers][0][..], output_gradient];
        let mut node_gradient = backward_tiles(
            &self.decoder,
            &weights[last..],
            decoder_io,
            &mut weight_gradient[last..],
        );
        let mut edge_gradient = vec![0.0; sizes[1] * width];
        for (index, state) in cache.buffers.states[..self.layers].iter().enumerate().rev() {
            let layer = self.prepare_layer(weights, index, graph, &state[0]);
            let job_size = sizes[0].div_ceil(JOB_COUNT).next_multiple_of(TILE_RECEIVERS);
            let jobs =
                graph.split_into_jobs(job_size, width, [&mut node_gradient, &mut edge_gradient]);
            let sums = jobs.into_par_iter().map(|(span, gradients)| {
                self.backward_job(&layer, (state, &cache.buffers.tiles[index]), span, gradients)
            });
            let (layer_gradient, mut sender_gradient) =
                (&mut weight_gradient[self.compute_offset(index)..], vec![0.0; state[0].len()]);
            for [layer_term, sent_term] in sums.collect::<Vec<_>>() {
                add_assign(layer_gradient, &layer_term);
                add_assign(&mut sender_gradient, &sent_term);
            }
            let matrix_gradient = &mut layer_gradient[..width * width];
            self.backward_projection(
                layer.weight_segments[0],
                [&state[0], &sender_gradient],
                [matrix_gradient, &mut node_gradient],
            );
        }
        let first = self.node_encoder.count_parameters();
        backward_tiles(
            &self.node_encoder,
            weights,
            [features, &node_gradient],
            &mut weight_gradient,
        );
        backward_tiles(
            &self.edge_encoder,
            &weights[first..],
            [&graph.features, &edge_gradient],
            &mut weight_gradient[first..],
        );
        Ok(weight_gradient)
    }

    /// Accumulates the gradients of the product `nodes` · `map`.
    fn backward_projection(
        &self,
        map: &[f32],
        [nodes, output_gradient]: [&[f32]; 2],
        [matrix_gradient, node_gradient]: [&mut [f32]; 2],
    ) {
        let [map, nodes, output_gradient] =
            [map, nodes, output_gradient].map(|values| view_matrix(values, self.width));
        multiply(view_matrix_mut(matrix_gradient, self.width), true, nodes.t(), output_gradient);
        multiply(view_matrix_mut(node_gradient, self.width), true, output_gradient, map.t());
    }

    /// Backpropagates the gradients of a range of receivers through a layer. Returns their
    /// contributions to the gradients of the layer's weights and of all sender terms.
    fn backward_job(
        &self,
        layer: &PreparedLayer,
        (state, cached): (&[Vec<f32>; 2], &[Mutex<TileWorkspace>]),
        span: Range<usize>,
        (mut node_gradient, mut edge_gradient): (&mut [f32], &mut [f32]),
    ) -> [Vec<f32>; 2] {
        let (width, lengths, graph) = (self.width, self.get_segment_lengths(), layer.graph);
        let (mut layer_gradient, mut sender_gradient) =
            (vec![0.0; lengths.iter().sum()], vec![0.0; state[0].len()]);
        let mut segment_gradients = split_by_lengths(&mut layer_gradient, lengths.into_iter());
        let (mut workspace, mut message_gradient) = (TileWorkspace::default(), Vec::new());
        for tile in chunk_range(span, TILE_RECEIVERS) {
            let (nodes, endpoints) =
                (&state[0][scale_range(&tile, width)], graph.list_endpoints(&tile));
            let edges = &state[1][scale_range(&graph.get_edge_range(&tile), width)];
            let node_gradient =
                node_gradient.split_off_mut(..nodes.len()).expect("the tile is in the span");
            let edge_gradient =
                edge_gradient.split_off_mut(..edges.len()).expect("the tile is in the span");
            let cached = cached.get(tile.start / TILE_RECEIVERS);
            workspace.swap_activations(cached);
            if cached.is_none() {
                self.forward_tile(layer, &endpoints, [nodes, edges], &mut workspace);
            }
            let mut input_gradient = vec![0.0; 2 * nodes.len()];
            let sums = (&mut *segment_gradients[3], Some(&mut input_gradient[..]));
            self.node_mlp.backward(
                layer.weight_segments[3],
                (&workspace.node_inputs, node_gradient),
                sums,
                &mut workspace.node,
            );
            node_gradient
                .chunks_exact_mut(width)
                .zip(input_gradient.chunks_exact(2 * width))
                .for_each(|(sum, part)| add_assign(sum, part));
            message_gradient.clear();
            message_gradient.extend_from_slice(edge_gradient);
            let rows = message_gradient.chunks_exact_mut(width).zip(&endpoints);
            dispatch_simd!(_ => for (sum, (receiver, _)) in rows {
                add_assign(sum, &input_gradient[(2 * receiver + 1) * width..][..width]);
            });
            let sums = (&mut *segment_gradients[2], Some(edge_gradient));
            let first_gradient = self.edge_mlp.backward(
                layer.weight_segments[2],
                (edges, &message_gradient),
                sums,
                &mut workspace.edge,
            );
            let mut receiver_gradient = vec![0.0; nodes.len()];
            let rows = first_gradient.chunks_exact(width).zip(&endpoints);
            dispatch_simd!(_ => for (part, &(receiver, sender)) in rows {
                add_assign(&mut receiver_gradient[receiver * width..][..width], part);
                add_assign(&mut sender_gradient[sender * width..][..width], part);
            });
            self.backward_projection(
                layer.weight_segments[1],
                [nodes, &receiver_gradient],
                [&mut *segment_gradients[1], node_gradient],
            );
            workspace.swap_activations(cached);
        }
        [layer_gradient, sender_gradient]
    }
}
