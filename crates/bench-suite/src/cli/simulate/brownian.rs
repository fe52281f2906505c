//! `sciml simulate brownian`.

use anyhow::Result;
use clap::Args;
use sciml_data::brownian::Brownian;
use sciml_workflow::simulate::simulate_brownian;

use super::output::{OutputArguments, complete_summary};
use crate::cli::Summary;

/// Brownian particles that spread from the left half of a periodic box of 1 × 0.1.
#[derive(Args)]
#[command(after_help = "Example:\n  sciml simulate brownian --particles 100000 --out walk")]
pub struct BrownianArguments {
    #[command(flatten)]
    output: OutputArguments,

    /// The number of particles.
    #[arg(long, default_value_t = Brownian::default().particles)]
    particles: usize,

    /// The diffusivity D.
    #[arg(long, default_value_t = Brownian::default().diffusivity)]
    diffusivity: f64,

    /// The time step.
    #[arg(long, default_value_t = Brownian::default().time_step)]
    dt: f64,

    /// The number of steps.
    #[arg(long, default_value_t = Brownian::default().steps, value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(1..))]
    steps: usize,

    /// The bins of the histogram along x.
    #[arg(long, default_value_t = Brownian::default().bins)]
    bins: usize,

    /// The seed of the particles.
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl BrownianArguments {
    pub fn run_job(self) -> Result<Summary> {
        let Self { output, particles, diffusivity, dt: time_step, steps, bins, seed } = self;
        let settings = Brownian {
            particles,
            diffusivity,
            time_step,
            steps,
            bins,
            seed,
            ..Brownian::default()
        };
        let simulation = simulate_brownian(&settings, &output.into())?;
        let summary = Summary::default()
            .with_value("particles", particles)
            .with_value("mean_squared_displacement", simulation.result.mean_squared_displacement)
            .with_value("expected_displacement", simulation.result.expected_displacement);
        Ok(complete_summary(summary, &simulation))
    }
}
