//! `sciml simulate liquid` and `dam-break`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use sciml_data::liquid::{DamBreak, RunSummary, TwoJets};
use sciml_workflow::simulate::{
    ExportFormat, SceneOverrides, simulate_dam_break, simulate_scene_file, simulate_two_jets,
};

use super::output::{OutputArguments, complete_summary};
use crate::cli::Summary;

/// Two colliding jets in a basin, run after run, or a scene of your own.
///
/// A killed command resumes from the finished runs when it is repeated.
#[derive(Args)]
#[command(after_help = "Examples:\n  sciml simulate liquid --runs 4 --out jets\n  \
                        sciml simulate liquid --scene tank.toml --export paraview --out tank")]
pub struct LiquidArguments {
    #[command(flatten)]
    output: OutputArguments,

    /// The number of configurations.
    #[arg(long, default_value_t = TwoJets::default().runs)]
    runs: usize,

    /// The simulated seconds of each [default: 15, or the scene's].
    #[arg(long, value_name = "SECONDS")]
    duration: Option<f64>,

    /// The seconds between stored frames [default: 0.05, or the scene's].
    #[arg(long, value_name = "SECONDS")]
    frame_interval: Option<f64>,

    /// The seed of the configurations, or of the scene's jitter [default: 0, or the scene's].
    #[arg(long)]
    seed: Option<u64>,

    /// A TOML file with a box, blocks of liquid and emitters, to run once instead.
    #[arg(long, value_name = "FILE", conflicts_with = "runs")]
    scene: Option<PathBuf>,

    /// Further formats beside .npz.
    #[arg(long, value_delimiter = ',', value_name = "FORMAT")]
    export: Vec<ExportFormat>,
}

/// The collapse of a column of water of width a and height 2a.
#[derive(Args)]
#[command(after_help = "Example:\n  sciml simulate dam-break --resolution 20 --out dam")]
pub struct DamBreakArguments {
    #[command(flatten)]
    output: OutputArguments,

    /// The particles across the column.
    #[arg(long, default_value_t = 44, value_name = "N")]
    resolution: usize,

    /// Further formats beside .npz.
    #[arg(long, value_delimiter = ',', value_name = "FORMAT")]
    export: Vec<ExportFormat>,
}

impl LiquidArguments {
    pub fn run_job(self) -> Result<Summary> {
        let Self { runs, duration, frame_interval, seed, .. } = self;
        if let Some(path) = &self.scene {
            let overrides = SceneOverrides { duration, frame_interval, seed };
            let simulation =
                simulate_scene_file(path, overrides, &self.export, &self.output.into())?;
            return Ok(complete_summary(summarise_checks(&simulation.result), &simulation));
        }
        let defaults = TwoJets::default();
        let jets = TwoJets {
            runs,
            duration: duration.unwrap_or(defaults.duration),
            frame_interval: frame_interval.unwrap_or(defaults.frame_interval),
            seed: seed.unwrap_or(defaults.seed),
            ..defaults
        };
        let simulation = simulate_two_jets(&jets, &self.export, &self.output.into())?;
        let summary = summarise_checks(&simulation.result.checks)
            .with_value("runs", runs)
            .with_value("resumed", simulation.result.resumed_count);
        Ok(complete_summary(summary, &simulation))
    }
}

impl DamBreakArguments {
    pub fn run_job(self) -> Result<Summary> {
        let case = DamBreak::new(self.resolution)?;
        let simulation = simulate_dam_break(&case, &self.export, &self.output.into())?;
        let (checks, front) = &simulation.result;
        let summary = summarise_checks(checks)
            .with_value("final_front", front[[front.nrows() - 1, 1]])
            .with_json_value(
                "front",
                Vec::from_iter(front.rows().into_iter().map(|row| row.to_vec())),
            );
        Ok(complete_summary(summary, &simulation))
    }
}

fn summarise_checks(checks: &RunSummary) -> Summary {
    Summary::default()
        .with_value("particles", checks.particles)
        .with_value("particle_steps", checks.particle_steps)
        .with_value("escapes", checks.escapes)
        .with_value("density_error", checks.density_error)
        .with_value("splash_density_error", checks.splash_density_error)
}
