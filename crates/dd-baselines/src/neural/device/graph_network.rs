//! A [`GraphNetwork`] on tensors.

use gmls_nn::TensorGpu;
use sciml_train::{
    Dense, require_like,
    tch::{Device, Kind, Tensor},
};

use super::weights::{WeightReader, list_segment_lengths, upload_slice};
use crate::{
    Connection, Graph, GraphNetwork, Result,
    error::require,
    neural::{graph::MAX_OFFSET_LENGTH, tile_mlp::TileMlp},
};

/// A [`Graph`] in a device's memory.
#[derive(Debug)]
pub struct DeviceGraph {
    node_count: usize,
    senders: Tensor,
    receivers: Tensor,
    features: Tensor,
}

impl Graph {
    /// A copy for [`GraphNetwork::on_device`].
    ///
    /// # Errors
    /// If there is no such device.
    pub fn to_device(&self, device: Device) -> Result<DeviceGraph> {
        let senders = Vec::from_iter(self.senders.iter().map(|&sender| i64::from(sender)));
        let receivers = (0..self.get_node_count())
            .flat_map(|node| std::iter::repeat_n(node as i64, self.get_senders(node).len()));
        Ok(DeviceGraph {
            node_count: self.get_node_count(),
            senders: upload_slice(&senders, device)?,
            receivers: upload_slice(&Vec::from_iter(receivers), device)?,
            features: upload_slice(&self.features, device)?,
        })
    }
}

impl DeviceGraph {
    /// As [`Graph::new`] followed by [`Graph::with_differences`], for `positions` [N, d] and `values`
    /// on a GPU.
    ///
    /// # Errors
    /// As for `Graph::new`, or if the GPU's memory is exhausted.
    pub fn new(
        gpu: &TensorGpu,
        positions: &Tensor,
        periods: &[f64],
        connection: Connection,
        values: &Tensor,
    ) -> Result<Self> {
        require(connection != Connection::Nearest(0), "the neighbour count", 0, "at least 1")?;
        let (node_count, dimension) = (positions.size2()?.0 as usize, periods.len());
        let cloud = gpu.create_cloud(positions, periods)?;
        let (lists, rank) = match connection {
            Connection::Radius(radius) => (cloud.find_within(None, radius)?, None),
            Connection::Nearest(count) if node_count > count.saturating_add(1) => {
                (cloud.find_nearest(None, count + 2)?, Some(count as i64 + 2))
            }
            Connection::Nearest(_) => {
                let values: ndarray::Array2<f32> = sciml_train::to_array(values)?;
                let graph =
                    Graph::new(sciml_train::to_array(positions)?.view(), periods, connection)?;
                return graph.with_differences(values.view()).to_device(gpu.get_device());
            }
        };
        let entry_count = lists.get_columns().len();
        let copy_indices = |indices| -> Result<_> {
            Ok(gpu.copy_to_tensor::<u32, i32>(indices, &[entry_count])?.f_to_kind(Kind::Int64)?)
        };
        let rows = lists.list_entry_rows()?;
        let (senders, receivers) = (copy_indices(lists.get_columns())?, copy_indices(&rows)?);
        let offsets =
            gpu.copy_to_tensor::<f64, f64>(lists.get_weights(), &[entry_count, dimension])?;
        let squares = offsets.f_square()?.f_sum_dim_intlist(1, true, None)?;

        // A particle is not its own neighbour, and any other counts at its minimum image only.
        let mut is_edge = senders.f_ne_tensor(&receivers)?;
        for (axis, &period) in periods.iter().enumerate().filter(|(_, period)| **period > 0.0) {
            let along = offsets.f_select(1, axis as i64)?;
            is_edge = is_edge
                .f_logical_and(&along.f_ge(-period / 2.0)?)?
                .f_logical_and(&along.f_lt(period / 2.0)?)?;
        }
        if let Some(rank) = rank {
            let distances = squares.f_sqrt()?.f_view([-1, rank])?;
            is_edge = is_edge.f_logical_and(
                &distances.f_lt_tensor(&distances.f_narrow(1, rank - 1, 1)?)?.f_view(-1)?,
            )?;
        }
        let edges = is_edge.f_nonzero()?.f_view(-1)?;
        let saturation =
            squares.f_div_scalar(MAX_OFFSET_LENGTH.powi(2))?.f_add_scalar(1.0)?.f_rsqrt()?;
        let geometry = Tensor::f_cat(&[offsets, squares.f_sqrt()?], 1)?
            .f_mul(&saturation)?
            .f_to_kind(Kind::Float)?;
        let (senders, receivers) =
            (senders.f_index_select(0, &edges)?, receivers.f_index_select(0, &edges)?);
        let differences =
            values.f_index_select(0, &senders)?.f_sub(&values.f_index_select(0, &receivers)?)?;
        let features = Tensor::f_cat(&[geometry.f_index_select(0, &edges)?, differences], 1)?;
        Ok(Self { node_count, senders, receivers, features })
    }
}

impl GraphNetwork {
    /// The outputs [N, dimension] of [`forward`](Self::forward), by libtorch's operations on the
    /// graph's device. Autograd differentiates them, also with respect to the node `features`.
    ///
    /// # Errors
    /// If a length does not match the network, or a tensor is not of `f32` on that device.
    pub fn on_device(
        &self,
        weights: &Tensor,
        graph: &DeviceGraph,
        features: &Tensor,
    ) -> Result<Tensor> {
        require_like("graph", &graph.features, weights)?;
        require_like("node features", features, weights)?;
        let edge_lengths = (graph.senders.numel(), graph.features.numel());
        self.validate_lengths(
            weights.numel(),
            [(graph.node_count, features.numel()), edge_lengths],
        )?;
        let [node_encoder, edge_encoder, edge_mlp, node_mlp, decoder] =
            [&self.node_encoder, &self.edge_encoder, &self.edge_mlp, &self.node_mlp, &self.decoder]
                .map(list_segment_lengths);
        let layer = [vec![self.width.pow(2) as i64; 2], edge_mlp, node_mlp].concat();
        let lengths = [node_encoder, edge_encoder, layer.repeat(self.layers), decoder].concat();
        let reader = &mut WeightReader::new(&weights.f_reshape([-1])?, &lengths)?;
        let mut nodes = apply_encoder(reader, &self.node_encoder, graph.node_count, features)?;
        let mut edges = apply_encoder(reader, &self.edge_encoder, edge_lengths.0, &graph.features)?;
        for layer in 1..=self.layers {
            let sender_terms = nodes.f_mm(&reader.read_matrix(self.width)?)?;
            let (receiver_matrix, edge_mlp) =
                (reader.read_matrix(self.width)?, reader.read_mlp(&self.edge_mlp)?);
            let Dense { weight, bias } = &edge_mlp.get_layers()[0];
            let first_output = bias
                .f_addmm(&nodes, &receiver_matrix)?
                .f_index_select(0, &graph.receivers)?
                .f_add_(&sender_terms.f_index_select(0, &graph.senders)?)?
                .f_addmm_(&edges, &weight.f_transpose(0, 1)?)?;
            let messages = reader.apply_layer_norm(&edge_mlp.forward_after_first(first_output)?)?;
            let message_sums =
                nodes.f_zeros_like()?.f_index_add_(0, &graph.receivers, &messages)?;
            let node_inputs = Tensor::f_cat(&[&nodes, &message_sums], 1)?;
            let update = reader.read_mlp(&self.node_mlp)?.forward(&node_inputs)?;
            nodes = reader.apply_layer_norm(&update)?.f_add(&nodes)?;
            if layer < self.layers {
                edges = edges.f_add(&messages)?;
            }
        }
        Ok(reader.read_mlp(&self.decoder)?.forward(&nodes)?)
    }
}

/// Reads an MLP with a layer norm, and applies it to `row_count` rows of `values`.
fn apply_encoder(
    reader: &mut WeightReader,
    shape: &TileMlp,
    row_count: usize,
    values: &Tensor,
) -> Result<Tensor> {
    let input = values.f_reshape([row_count as i64, shape.get_input_width() as i64])?;
    let output = reader.read_mlp(shape)?.forward(&input)?;
    reader.apply_layer_norm(&output)
}
