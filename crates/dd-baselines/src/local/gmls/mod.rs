//! GMLS layers on the moving particles, as a local particle model.

mod device;
mod hierarchy;
mod levels;
mod local_network;
mod momentum;
mod network;
mod options;
mod stencil_kernels;

pub use self::options::Gmls;
