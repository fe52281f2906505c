//! GMLS fits in `f64`, with one thread per target and the rules of [`gmls_core::rules`].

mod adjoint;
mod chunks;
mod config;
mod damped;
mod device_fit;
mod evaluate;
mod fallback;
mod local;
mod radii;
mod stencils;

pub use self::{
    chunks::{HostEstimates, HostPoints},
    damped::DampedMatrix,
    device_fit::DeviceFit,
    evaluate::DeviceEstimates,
};
