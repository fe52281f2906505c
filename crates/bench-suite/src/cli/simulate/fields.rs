//! `sciml simulate fields` and `advection-diffusion`.

use anyhow::Result;
use clap::{Args, ValueEnum, value_parser};
use sciml_data::{
    AdvectionDiffusion,
    fields::{FieldOperator, OperatorSamples},
};
use sciml_workflow::simulate::{SnapshotGrid, simulate_advection_diffusion, simulate_fields};

use super::output::{OutputArguments, complete_summary};
use crate::cli::Summary;

/// Gaussian random fields on scattered points of the periodic unit box, and an operator's results.
#[derive(Args)]
#[command(
    after_help = "Example:\n  sciml simulate fields --out data\n  sciml learn data/fields.npz --out model"
)]
pub struct FieldsArguments {
    #[command(flatten)]
    output: OutputArguments,

    /// The operator.
    #[arg(long, visible_alias = "op", default_value = "laplacian", ignore_case = true)]
    operator: OperatorChoice,

    /// ν in Burgers' operator.
    #[arg(long, default_value_t = 0.01)]
    viscosity: f64,

    /// 1, 2 or 3.
    #[arg(long, visible_alias = "dim", default_value_t = 1)]
    dimension: usize,

    /// The points along each axis [default: 100 in 1D, else 20].
    #[arg(long, value_name = "N")]
    resolution: Option<usize>,

    /// The number of fields [default: 1000].
    #[arg(long, value_name = "N")]
    samples: Option<usize>,

    /// The decay α of the amplitudes exp(−αk²); larger is smoother [default: 0.1].
    #[arg(long)]
    alpha: Option<f64>,

    /// The seed of the points and the fields.
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

#[derive(Clone, Copy, ValueEnum)]
enum OperatorChoice {
    /// ∇²u.
    Laplacian,
    /// ν ∇²u − u (u_x + u_y + u_z).
    Burgers,
}

impl FieldsArguments {
    pub fn run_job(self) -> Result<Summary> {
        let operator = match self.operator {
            OperatorChoice::Laplacian => FieldOperator::Laplacian,
            OperatorChoice::Burgers => FieldOperator::Burgers { viscosity: self.viscosity },
        };
        let defaults = OperatorSamples::new(operator, self.dimension);
        let settings = OperatorSamples {
            resolution: self.resolution.unwrap_or(defaults.resolution),
            samples: self.samples.unwrap_or(defaults.samples),
            alpha: self.alpha.unwrap_or(defaults.alpha),
            seed: self.seed,
            ..defaults
        };
        let simulation = simulate_fields(&settings, &self.output.into())?;
        let summary = Summary::default()
            .with_value("samples", settings.samples)
            .with_value("points", simulation.result.array("points")?.shape()[0]);
        Ok(complete_summary(summary, &simulation))
    }
}

/// The exact solution of u_t = −a u_x + ν u_xx from a unit mass, on a periodic line.
#[derive(Args)]
#[command(allow_negative_numbers = true)]
#[command(after_help = "Example:\n  sciml simulate advection-diffusion --speed 0.5 --out pulse")]
pub struct AdvectionDiffusionArguments {
    #[command(flatten)]
    output: OutputArguments,

    /// The speed a.
    #[arg(long, default_value_t = AdvectionDiffusion::default().speed)]
    speed: f64,

    /// The diffusivity ν.
    #[arg(long, default_value_t = AdvectionDiffusion::default().diffusivity)]
    diffusivity: f64,

    /// Where the mass lies at time 0.
    #[arg(long, default_value_t = AdvectionDiffusion::default().origin)]
    origin: f64,

    /// The length of the line.
    #[arg(long, default_value_t = 30.0)]
    length: f64,

    /// The number of cells.
    #[arg(long, default_value_t = 300, value_parser = value_parser!(u32).range(1..=10_000_000))]
    cells: u32,

    /// The time of the first snapshot.
    #[arg(long, default_value_t = 4.0)]
    start: f64,

    /// The time from the first snapshot to the last.
    #[arg(long, default_value_t = 10.0)]
    duration: f64,

    /// The number of steps between snapshots.
    #[arg(long, default_value_t = 400, value_parser = value_parser!(u32).range(1..=10_000_000))]
    steps: u32,
}

impl AdvectionDiffusionArguments {
    pub fn run_job(self) -> Result<Summary> {
        let Self { speed, diffusivity, origin, length, duration, .. } = self;
        let solution = AdvectionDiffusion { speed, diffusivity, origin, period: Some(length) };
        let (cell_count, step_count) = (self.cells as usize, self.steps as usize);
        let grid =
            SnapshotGrid { length, cell_count, start_time: self.start, duration, step_count };
        let simulation = simulate_advection_diffusion(&solution, &grid, &self.output.into())?;
        let summary = Summary::default()
            .with_value("snapshots", step_count + 1)
            .with_value("points", cell_count);
        Ok(complete_summary(summary, &simulation))
    }
}
