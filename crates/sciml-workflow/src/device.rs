//! The choice between the CPU and a GPU.

use gmls_gpu::Gpu;

use crate::{Error, Result};

/// Where a job computes.
#[derive(Clone, Debug, Default)]
pub enum ComputeDevice {
    /// The CPU, since the start of a GPU may outweigh its gain; see `docs/gpu.md`.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The first GPU.
    Cuda,
    /// This GPU.
    Given(Gpu),
}

impl ComputeDevice {
    /// The GPU to compute on, if any.
    pub(crate) fn select_gpu(&self) -> Result<Option<Gpu>> {
        Ok(match self {
            Self::Auto | Self::Cpu => None,
            Self::Cuda => Some(
                Gpu::open(0).map_err(|error| Error::from(error).with_context("--device cuda"))?,
            ),
            Self::Given(gpu) => Some(gpu.clone()),
        })
    }
}
