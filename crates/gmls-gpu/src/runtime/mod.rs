//! Device memory, and the compilation and launch of kernels.

mod argument;
mod buffer;
mod cuda;
mod driver;
mod emulator;
mod gpu;
mod launch;

pub(crate) use self::{
    argument::{Argument, Atomics, Constant},
    launch::{Bindings, LaunchSize, launch},
};
pub use self::{
    buffer::{Buffer, Element},
    gpu::Gpu,
};
