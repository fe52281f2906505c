//! The command line: arguments in, a workflow called, the result printed.

mod bench;
mod command;
mod compare;
mod convert;
mod derive;
mod device;
mod dmd;
mod info;
mod inputs;
mod learn;
mod predict;
mod progress;
mod reproduce;
mod runtime;
mod simulate;
mod summary;

pub use self::{
    bench::BenchArguments,
    command::run_command,
    device::Device,
    progress::create_progress,
    reproduce::ReproduceArguments,
    runtime::Runtime,
    summary::{Summary, print_note},
};
#[allow(unused_imports, reason = "the launcher runs no job itself")]
pub use self::{reproduce::ExperimentName, summary::format_choice};
