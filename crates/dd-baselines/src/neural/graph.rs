//! The interaction graph of particles.

use gmls_core::Cloud;
use ndarray::ArrayView2;
use sciml_base::periodic::compute_minimum_image;
use serde::{Deserialize, Serialize};

use crate::{
    Result,
    error::{require, require_shape},
};

/// Offsets saturate smoothly at this length, because the nearest neighbours of spray are distant.
pub(super) const MAX_OFFSET_LENGTH: f64 = 4.0;

/// The rule for a particle's neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Connection {
    /// This many nearest neighbours. Those that tie with the next nearest are excluded, so that the
    /// graph does not depend on the particle order.
    Nearest(usize),
    /// All other particles within this distance.
    Radius(f64),
}

/// Directed edges, sorted by their receiver.
#[derive(Clone, Debug)]
pub struct Graph {
    pub(super) edge_offsets: Vec<usize>,
    pub(super) senders: Vec<u32>,
    pub(super) features: Vec<f32>,
}

impl Graph {
    /// Connects points [N, d], given in units of about their spacing. A period of 0 marks an open
    /// axis; on periodic axes a neighbour counts once, at its minimum image.
    ///
    /// # Errors
    /// If a coordinate is not finite, or the rule is out of range.
    pub fn new(points: ArrayView2<f64>, periods: &[f64], connection: Connection) -> Result<Self> {
        let (count, dimension) = points.dim();
        require_shape(
            periods.len() == dimension,
            "periods",
            &[periods.len()],
            format_args!("[{dimension}]"),
        )?;
        require(connection != Connection::Nearest(0), "the neighbour count", 0, "at least 1")?;
        let (neighbours, limit) = match connection {
            Connection::Nearest(neighbour_count) if count <= neighbour_count.saturating_add(1) => {
                (None, None)
            }
            Connection::Radius(_) if count == 0 => (None, None),
            Connection::Nearest(neighbour_count) => (
                Some(Cloud::periodic(points, periods)?.nearest(points, neighbour_count + 2)?),
                Some(neighbour_count + 1),
            ),
            Connection::Radius(radius) => {
                (Some(Cloud::periodic(points, periods)?.within(points, radius)?), None)
            }
        };
        let all_nodes = Vec::from_iter((0..count as u32).filter(|_| neighbours.is_none()));
        let (mut edge_offsets, mut senders) =
            (vec![0], Vec::with_capacity(count * limit.unwrap_or(0)));
        let mut last_receiver = vec![usize::MAX; count];
        for receiver in 0..count {
            let candidates = neighbours.as_ref().map_or(&all_nodes[..], |neighbours| {
                let distances = neighbours.get_distances(receiver);
                let count_closer =
                    |limit: usize| distances.partition_point(|&other| other < distances[limit]);
                &neighbours.get_indices(receiver)[..limit.map_or(distances.len(), count_closer)]
            });
            last_receiver[receiver] = receiver;
            let is_new = |sender: &&u32| {
                std::mem::replace(&mut last_receiver[**sender as usize], receiver) != receiver
            };
            senders.extend(candidates.iter().filter(is_new));
            edge_offsets.push(senders.len());
        }
        let points = points.as_standard_layout();
        let features = compute_edge_features(
            points.as_slice().unwrap_or_default(),
            periods,
            &edge_offsets,
            &senders,
        );
        Ok(Self { edge_offsets, senders, features })
    }

    /// Appends to each edge's features the sender's `values` [N, c] minus the receiver's. It panics
    /// unless there is a row for each particle.
    #[must_use]
    pub fn with_differences(self, values: ArrayView2<f32>) -> Self {
        let width = self.features.len() / self.senders.len().max(1);
        let mut features = Vec::with_capacity(self.senders.len() * (width + values.ncols()));
        for receiver in 0..self.get_node_count() {
            for (&sender, edge) in
                self.get_senders(receiver).iter().zip(self.edge_offsets[receiver]..)
            {
                features.extend_from_slice(&self.features[edge * width..][..width]);
                let compute_difference =
                    |column| values[[sender as usize, column]] - values[[receiver, column]];
                features.extend((0..values.ncols()).map(compute_difference));
            }
        }
        Self { features, ..self }
    }

    /// The number of particles.
    pub fn get_node_count(&self) -> usize {
        self.edge_offsets.len() - 1
    }

    /// The senders of the edges into `receiver`, nearest first unless the graph is complete.
    pub fn get_senders(&self, receiver: usize) -> &[u32] {
        &self.senders[self.edge_offsets[receiver]..self.edge_offsets[receiver + 1]]
    }

    /// For each edge, the saturated offset to the sender and its length.
    pub fn get_edge_features(&self) -> &[f32] {
        &self.features
    }
}

fn compute_edge_features(
    points: &[f64],
    periods: &[f64],
    edge_offsets: &[usize],
    senders: &[u32],
) -> Vec<f32> {
    let dimension = periods.len();
    let mut features = vec![0.0; senders.len() * (dimension + 1)];
    let mut edges = features.chunks_exact_mut(dimension + 1);
    for (receiver_position, span) in
        points.chunks_exact(dimension.max(1)).zip(edge_offsets.windows(2))
    {
        for (&sender, edge) in senders[span[0]..span[1]].iter().zip(&mut edges) {
            let (sender_position, mut squared_length) =
                (&points[sender as usize * dimension..][..dimension], 0.0);
            for axis in 0..dimension {
                edge[axis] = compute_minimum_image(
                    sender_position[axis] - receiver_position[axis],
                    periods[axis],
                ) as f32;
                squared_length += edge[axis] * edge[axis];
            }
            edge[dimension] = f32::sqrt(squared_length);
            let factor = (1.0 + squared_length / (MAX_OFFSET_LENGTH * MAX_OFFSET_LENGTH) as f32)
                .sqrt()
                .recip();
            edge.iter_mut().for_each(|value| *value *= factor);
        }
    }
    features
}
