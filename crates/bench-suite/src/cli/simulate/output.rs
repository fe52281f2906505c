//! The arguments and results that all simulators share.

use std::path::PathBuf;

use clap::Args;
use sciml_workflow::simulate::{Simulation, SimulationOptions};

use crate::cli::{Summary, create_progress, print_note};

#[derive(Args)]
pub struct OutputArguments {
    /// The directory for the results; it is created if it is missing.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// Omit the plot and the animation.
    #[arg(long)]
    no_pictures: bool,
}

impl From<OutputArguments> for SimulationOptions {
    fn from(arguments: OutputArguments) -> Self {
        Self {
            directory: arguments.out,
            no_plots: arguments.no_pictures,
            progress: create_progress(|_| ()),
        }
    }
}

/// Prints a simulation's diagnostics, and adds its time and files to `summary`.
pub fn complete_summary<T>(summary: Summary, simulation: &Simulation<T>) -> Summary {
    simulation.diagnostics.iter().for_each(print_note);
    let files = Vec::from_iter(simulation.files.iter().map(|path| path.display().to_string()));
    summary.with_value("seconds", simulation.seconds).with_value("files", files)
}
