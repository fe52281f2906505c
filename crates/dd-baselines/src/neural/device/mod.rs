//! The neural ODE and the graph network as libtorch's operations, on any device.
//!
//! They read the weight vectors of the Rust kernels and take their gradients from autograd, so on
//! the CPU each implementation checks the other. At typical sizes a GPU is limited by kernel
//! launches rather than by arithmetic, so they minimise the number of operations.

mod graph_network;
mod vector_field;
pub(crate) mod weights;

pub use self::graph_network::DeviceGraph;
pub(super) use self::vector_field::integrate_on_device;
