//! The jobs that link libtorch in a build with the feature `torch`.

mod bench;
#[cfg(feature = "torch")]
mod libtorch;
mod reproduce;

use anyhow::Result;
use sciml_workflow::learn::NetworkBackend;

use crate::cli::{BenchArguments, Device, ReproduceArguments, Runtime, Summary};

pub struct LinkedRuntime;

impl Runtime for LinkedRuntime {
    #[cfg(feature = "torch")]
    fn load_network_backend(&self, device: Device) -> Result<Option<Box<dyn NetworkBackend>>> {
        Ok(Some(Box::new(bench_suite::TorchBackend { device: libtorch::start_libtorch(device)? })))
    }

    #[cfg(not(feature = "torch"))]
    fn load_network_backend(&self, _: Device) -> Result<Option<Box<dyn NetworkBackend>>> {
        Ok(None)
    }

    fn run_bench(&self, arguments: BenchArguments) -> Result<Summary> {
        bench::run_bench(arguments)
    }

    fn run_reproduce(&self, arguments: ReproduceArguments) -> Result<Summary> {
        reproduce::run_reproduce(arguments)
    }
}
