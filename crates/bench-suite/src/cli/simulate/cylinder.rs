//! `sciml simulate cylinder`.

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use sciml_data::cylinder::{Flows, OpenFoam, Solver};
use sciml_workflow::simulate::{
    SimulationOptions, simulate_cylinder_flow, simulate_cylinder_flows,
};

use super::output::{OutputArguments, complete_summary};
use crate::cli::Summary;

/// The default Reynolds number of a single flow.
const DEFAULT_REYNOLDS: f64 = 40.0;

/// Steady flow past a cylinder of radius 1: one flow, or a data set of velocities and drags.
///
/// A killed data set resumes from the finished flows when the command is repeated.
#[derive(Args)]
#[command(after_help = "Examples:\n  sciml simulate cylinder --reynolds 20 --out flow\n  \
                        sciml simulate cylinder --samples 400 --out flows")]
pub struct CylinderArguments {
    #[command(flatten)]
    output: OutputArguments,

    /// The Reynolds number on the diameter [default: 40]. With --samples, the range LOW,HIGH
    /// [default: 1,100, or 1,4000 for OpenFOAM].
    #[arg(long, value_delimiter = ',', value_name = "RE", allow_negative_numbers = true)]
    reynolds: Vec<f64>,

    /// Make a data set of this many flows, with speeds from 0.1 to 20.
    #[arg(long, value_name = "N")]
    samples: Option<usize>,

    /// The solver.
    #[arg(long, default_value = "built-in", ignore_case = true)]
    solver: SolverChoice,

    /// The seed of the data set.
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

/// The solver of a flow.
#[derive(Clone, Copy, ValueEnum)]
pub enum SolverChoice {
    /// Laminar flow, for Reynolds numbers from 0.1 to 200.
    #[value(alias = "builtin")]
    BuiltIn,
    /// The k–ε model, by an installed OpenFOAM.
    Openfoam,
}

impl From<SolverChoice> for Solver {
    fn from(choice: SolverChoice) -> Self {
        match choice {
            SolverChoice::BuiltIn => Self::BuiltIn,
            SolverChoice::Openfoam => Self::OpenFoam(OpenFoam::default()),
        }
    }
}

impl CylinderArguments {
    pub fn run_job(self) -> Result<Summary> {
        let (solver, options) = (self.solver.into(), self.output.into());
        let flows = Flows { seed: self.seed, ..Flows::new(solver) };
        match (self.samples, &self.reynolds[..]) {
            (None, []) => run_single_flow(solver, DEFAULT_REYNOLDS, &options),
            (None, &[reynolds]) => run_single_flow(solver, reynolds, &options),
            (Some(samples), []) => run_data_set(&Flows { samples, ..flows }, &options),
            (Some(samples), &[low, high]) => {
                run_data_set(&Flows { samples, reynolds: [low, high], ..flows }, &options)
            }
            _ => bail!("--reynolds takes one number, or with --samples a range such as 1,100"),
        }
    }
}

fn run_single_flow(solver: Solver, reynolds: f64, options: &SimulationOptions) -> Result<Summary> {
    let simulation = simulate_cylinder_flow(solver, reynolds, options)?;
    let summary = Summary::default()
        .with_value("reynolds", reynolds)
        .with_value("drag_coefficient", simulation.result.drag_coefficient)
        .with_value("points", simulation.result.points.nrows());
    Ok(complete_summary(summary, &simulation))
}

fn run_data_set(flows: &Flows, options: &SimulationOptions) -> Result<Summary> {
    let simulation = simulate_cylinder_flows(flows, options)?;
    let summary = Summary::default()
        .with_value("samples", flows.samples)
        .with_value("points", simulation.result.array("points")?.shape()[0]);
    Ok(complete_summary(summary, &simulation))
}
