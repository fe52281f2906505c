//! The directory that a simulation fills.

use std::{path::PathBuf, time::Instant};

use sciml_base::Progress;
use sciml_data::Dataset;
use sciml_report::Panel;

use crate::{
    Diagnostic, Result,
    output::{write_bytes, write_panels},
};

pub(super) const PLOT_NAME: &str = "picture.png";
pub(super) const ANIMATION_NAME: &str = "animation.gif";

/// The options that all simulations share.
#[derive(Clone, Debug, Default)]
pub struct SimulationOptions {
    /// The output directory; it is created if it is missing.
    pub directory: PathBuf,
    /// Omits the plot and the animation.
    pub no_plots: bool,
    /// Receives the progress in place of the settings' own sink, and can cancel.
    pub progress: Progress,
}

/// A finished simulation.
#[derive(Clone, Debug)]
pub struct Simulation<T> {
    /// The simulator's own result.
    pub result: T,
    /// The time of the simulation, without writing and plotting.
    pub seconds: f64,
    /// The files that were written.
    pub files: Vec<PathBuf>,
    /// What was assumed or could not be done.
    pub diagnostics: Vec<Diagnostic>,
}

pub(super) struct OutputDirectory<'a> {
    options: &'a SimulationOptions,
    files: Vec<PathBuf>,
    seconds: f64,
}

impl<'a> OutputDirectory<'a> {
    /// Creates the directory, and checks before any work that it is writable.
    pub fn new(options: &'a SimulationOptions) -> Result<Self> {
        sciml_data::create_directory(&options.directory)?;
        sciml_data::check_destination(options.directory.join(PLOT_NAME))?;
        Ok(Self { options, files: Vec::new(), seconds: 0.0 })
    }

    /// Runs the simulator, and records its time.
    pub fn run_timed<T>(
        &mut self,
        simulate: impl FnOnce() -> Result<T, sciml_data::Error>,
    ) -> Result<T> {
        let start = Instant::now();
        let result = simulate()?;
        self.seconds = start.elapsed().as_secs_f64();
        Ok(result)
    }

    /// Returns the path of an output, and lists it in the result.
    pub fn register_file(&mut self, name: &str) -> PathBuf {
        let path = self.options.directory.join(name);
        self.files.push(path.clone());
        path
    }

    pub fn write_dataset(&mut self, name: &str, data: &Dataset) -> Result<()> {
        Ok(sciml_data::write(self.register_file(name), data)?)
    }

    pub fn write_plot<'p>(&mut self, panels: impl IntoIterator<Item = Panel<'p>>) -> Result<()> {
        match self.options.no_plots {
            true => Ok(()),
            false => write_panels(&self.register_file(PLOT_NAME), panels),
        }
    }

    pub fn write_animation(&mut self, render: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        match self.options.no_plots {
            true => Ok(()),
            false => write_bytes(&self.register_file(ANIMATION_NAME), &render()?),
        }
    }

    pub fn into_simulation<T>(self, result: T) -> Simulation<T> {
        Simulation { result, seconds: self.seconds, files: self.files, diagnostics: Vec::new() }
    }
}
