//! The networks. On the CPU the neural ODE and the graph network are Rust kernels over tiles that
//! stay in the cache, with hand-derived gradients; libtorch supplies only the training loop.
//! `device` implements both with libtorch's operations, for a GPU.

mod activation_cache;
pub(crate) mod budget;
mod cnn;
pub(crate) mod device;
mod field;
mod field_parameters;
mod graph;
mod graph_network;
mod node;
mod node_forecasters;
pub(crate) mod scaling;
pub(crate) mod tile_mlp;

pub use self::{
    activation_cache::ActivationCache,
    budget::TrainingBudget,
    cnn::Cnn,
    device::DeviceGraph,
    field::NeuralField,
    graph::{Connection, Graph},
    graph_network::GraphNetwork,
    node::{Node, NodeModel, Series},
    node_forecasters::{NodePredictor, ParticleNode},
};
