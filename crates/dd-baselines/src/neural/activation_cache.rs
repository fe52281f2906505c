//! The activations that a graph network's forward pass saves for its backward pass.

use std::{
    fmt,
    sync::{Arc, Mutex},
};

use super::tile_mlp::MlpScratch;

/// The maximum of edges × width × layers for which activations are cached: about 800 MB.
const MAX_CACHED_VALUES: usize = 1 << 26;

/// The buffers of one tile's pass through a layer.
#[derive(Default)]
pub(super) struct TileWorkspace {
    pub edge: MlpScratch,
    pub node: MlpScratch,
    pub receiver_terms: Vec<f32>,
    /// Each node's state, concatenated with the sum of its messages.
    pub node_inputs: Vec<f32>,
}

impl TileWorkspace {
    /// Swaps activations with a cached tile, if there is one.
    pub fn swap_activations(&mut self, cached: Option<&Mutex<Self>>) {
        if let Some(mut cached) = cached.and_then(|cached| cached.lock().ok()) {
            self.edge.swap_activations(&mut cached.edge);
            self.node.swap_activations(&mut cached.node);
            std::mem::swap(&mut self.node_inputs, &mut cached.node_inputs);
        }
    }
}

#[derive(Default)]
pub(super) struct CacheBuffers {
    /// The node and edge states at the input of each layer, followed by the final node states.
    pub states: Vec<[Vec<f32>; 2]>,
    /// The activations of each layer's tiles, unless they are recomputed.
    pub tiles: Vec<Vec<Mutex<TileWorkspace>>>,
}

/// The buffers of dropped caches, for reuse. Allocating new ones would cost as much as recomputing.
#[derive(Clone, Default)]
pub(super) struct BufferPool(Arc<Mutex<Vec<CacheBuffers>>>);

impl fmt::Debug for BufferPool {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("BufferPool")
    }
}

/// The activations that a forward pass saves for the backward pass. When it is dropped, the network
/// keeps its memory for the next cache.
#[derive(Default)]
pub struct ActivationCache {
    pub(super) buffers: CacheBuffers,
    owner_pool: Option<BufferPool>,
    is_recomputing: bool,
}

impl ActivationCache {
    /// A cache that takes a quarter of the memory, because the backward pass recomputes the
    /// activations within each layer. For very large graphs it always does.
    pub fn with_recomputation() -> Self {
        Self { buffers: CacheBuffers::default(), owner_pool: None, is_recomputing: true }
    }

    /// Sizes the buffers for a pass whose layers each have `edge_value_count` values on their
    /// edges.
    pub(super) fn prepare_buffers(
        &mut self,
        buffer_pool: &BufferPool,
        layer_count: usize,
        tile_count: usize,
        edge_value_count: usize,
    ) {
        if self.owner_pool.replace(buffer_pool.clone()).is_none() {
            self.buffers =
                buffer_pool.0.lock().ok().and_then(|mut pool| pool.pop()).unwrap_or_default();
        }
        let tile_count =
            if self.is_recomputing || edge_value_count * layer_count > MAX_CACHED_VALUES {
                0
            } else {
                tile_count
            };
        self.buffers.states.resize_with(layer_count + 1, Default::default);
        self.buffers.tiles.resize_with(layer_count, Vec::new);
        self.buffers
            .tiles
            .iter_mut()
            .for_each(|layer| layer.resize_with(tile_count, Mutex::default));
    }
}

impl Drop for ActivationCache {
    fn drop(&mut self) {
        if let Some(mut buffer_pool) =
            self.owner_pool.as_ref().and_then(|owner_pool| owner_pool.0.lock().ok())
        {
            buffer_pool.push(std::mem::take(&mut self.buffers));
        }
    }
}
