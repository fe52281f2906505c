//! Device selection.

use tch::{Cuda, Device};

use crate::{Error, Result};

/// The device on which libtorch runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceChoice {
    /// The first GPU if there is one, otherwise the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The first GPU.
    Cuda,
}

impl DeviceChoice {
    /// The device that this choice selects on this machine.
    ///
    /// # Errors
    /// If CUDA is requested and there is no GPU.
    pub fn resolve_device(self) -> Result<Device> {
        match self {
            Self::Cpu => Ok(Device::Cpu),
            Self::Auto => Ok(Device::cuda_if_available()),
            Self::Cuda => Cuda::is_available().then_some(Device::Cuda(0)).ok_or(Error::NoCuda),
        }
    }
}
