#![doc = include_str!("../README.md")]

#[cfg(feature = "torch")]
mod torch_backend;

pub use sciml_benchmark::{Bench, Config, Outcome, Shard};

#[cfg(feature = "torch")]
pub use crate::torch_backend::TorchBackend;
