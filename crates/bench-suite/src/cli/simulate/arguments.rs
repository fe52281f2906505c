//! The choice of simulator.

use anyhow::Result;
use clap::{Args, Subcommand};

use super::{brownian, cylinder, fields, liquid};
use crate::cli::Summary;

#[derive(Args)]
#[command(after_help = "Example:\n  sciml simulate liquid --runs 4 --out jets")]
pub struct SimulateArguments {
    #[command(subcommand)]
    simulator: Simulator,
}

#[derive(Subcommand)]
enum Simulator {
    Liquid(liquid::LiquidArguments),
    DamBreak(liquid::DamBreakArguments),
    Brownian(brownian::BrownianArguments),
    AdvectionDiffusion(fields::AdvectionDiffusionArguments),
    Fields(fields::FieldsArguments),
    Cylinder(cylinder::CylinderArguments),
}

impl SimulateArguments {
    pub fn run_job(self) -> Result<Summary> {
        match self.simulator {
            Simulator::Liquid(job) => job.run_job(),
            Simulator::DamBreak(job) => job.run_job(),
            Simulator::Brownian(job) => job.run_job(),
            Simulator::AdvectionDiffusion(job) => job.run_job(),
            Simulator::Fields(job) => job.run_job(),
            Simulator::Cylinder(job) => job.run_job(),
        }
    }
}
