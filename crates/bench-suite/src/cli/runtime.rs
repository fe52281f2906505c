//! What differs between the two programs of the command.

use anyhow::Result;
use sciml_workflow::learn::NetworkBackend;

use super::{BenchArguments, Device, ReproduceArguments, Summary};

/// The jobs that may need libtorch. A call may replace the process, so a job makes it before it
/// prints or reads its data.
pub trait Runtime {
    /// `None` in a build without libtorch.
    fn load_network_backend(&self, device: Device) -> Result<Option<Box<dyn NetworkBackend>>>;

    fn run_bench(&self, arguments: BenchArguments) -> Result<Summary>;

    fn run_reproduce(&self, arguments: ReproduceArguments) -> Result<Summary>;
}
