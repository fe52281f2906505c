//! The liquid: two jets, a dam break, or a scene from a file.

use std::path::Path;

use ndarray::Array2;
use sciml_data::{
    LagrangeBench, LagrangeFile,
    liquid::{DamBreak, LiquidRun, RunSummary, Scene, TwoJets},
};
use sciml_report::{Panel, Series};

use super::{
    Simulation, SimulationOptions,
    animation::ParticleAnimation,
    directory::{ANIMATION_NAME, OutputDirectory, PLOT_NAME},
};
use crate::{Diagnostic, Error, Result};

/// The fractions of a run's duration at which the plot shows it.
const PLOTTED_FRACTIONS: [f64; 4] = [0.1, 0.3, 0.6, 1.0];

/// A further format beside `.npz`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum ExportFormat {
    /// A .pvd index and a .vtu file for each frame.
    #[cfg_attr(feature = "clap", value(alias = "vtu", alias = "pvd"))]
    Paraview,
    /// A directory of HDF5 files and metadata.
    #[cfg_attr(feature = "clap", value(alias = "h5"))]
    Lagrangebench,
}

/// Settings that replace those of a scene's file.
#[derive(Clone, Copy, Debug, Default)]
pub struct SceneOverrides {
    /// The simulated seconds.
    pub duration: Option<f64>,
    /// The seconds between stored frames.
    pub frame_interval: Option<f64>,
    /// The seed of the jitter, below 2³².
    pub seed: Option<u64>,
}

/// The checks of a two-jet data set.
#[derive(Clone, Debug)]
pub struct TwoJetsSummary {
    /// The worst checks of all runs, and the work of the new ones.
    pub checks: RunSummary,
    /// The number of runs that an earlier call had finished.
    pub resumed_count: usize,
}

/// Writes the runs of the two-jet data set that the directory lacks.
///
/// # Errors
/// If a setting is invalid or differs from the directory's, or a file cannot be written.
pub fn simulate_two_jets(
    jets: &TwoJets,
    exports: &[ExportFormat],
    options: &SimulationOptions,
) -> Result<Simulation<TwoJetsSummary>> {
    let mut output = OutputDirectory::new(options)?;
    let jets = TwoJets { progress: options.progress.clone(), ..jets.clone() };
    let collection = output.run_timed(|| jets.generate(&options.directory, |_| ()))?;
    output.register_file("manifest.json");
    if exports.contains(&ExportFormat::Paraview) {
        for record in &collection.runs {
            output.write_dataset(&format!("{}.pvd", record.name), &collection.read_run(record)?)?;
        }
    }
    if exports.contains(&ExportFormat::Lagrangebench) {
        collection.write_lagrangebench(output.register_file("lagrangebench"))?;
    }
    let first_run = collection.read_run(&collection.runs[0])?;
    let animation = ParticleAnimation::new(&first_run)?;
    output.write_plot(animation.plot_frames(PLOTTED_FRACTIONS))?;
    output.write_animation(|| animation.render_gif())?;
    let count = collection.runs.iter().filter(|record| record.resumed).count();
    let summary = TwoJetsSummary { checks: collection.compute_summary(), resumed_count: count };
    let diagnostics =
        Vec::from_iter((count > 0).then_some(Diagnostic::ResumedRuns { count, total: jets.runs }));
    Ok(Simulation { diagnostics, ..output.into_simulation(summary) })
}

/// Simulates the scene in a TOML file, into `run.npz`.
///
/// # Errors
/// If the scene is invalid or becomes unstable, or a file cannot be read or written.
pub fn simulate_scene_file(
    path: &Path,
    overrides: SceneOverrides,
    exports: &[ExportFormat],
    options: &SimulationOptions,
) -> Result<Simulation<RunSummary>> {
    for name in ["run.npz", "run.pvd", PLOT_NAME, ANIMATION_NAME] {
        sciml_data::check_input_preserved(path, &options.directory.join(name))?;
    }
    let mut scene = Scene::read_toml(path)?;
    scene.duration = overrides.duration.unwrap_or(scene.duration);
    scene.frame_interval = overrides.frame_interval.or(scene.frame_interval);
    if let Some(seed) = overrides.seed {
        let error = || Error::Parameter {
            option: "a scene's --seed",
            value: seed.to_string(),
            expected: "below 2^32",
        };
        scene.seed = u32::try_from(seed).map_err(|_| error())?;
    }
    let mut output = OutputDirectory::new(options)?;
    let run = write_scene(&scene, exports, options, &mut output)?;
    output.write_plot(ParticleAnimation::new(&run.data)?.plot_frames(PLOTTED_FRACTIONS))?;
    Ok(output.into_simulation(run.summary))
}

/// Simulates a dam break into `run.npz`. Returns its checks, and its front as rows [t√(2g/a), z/a].
///
/// # Errors
/// If a file cannot be written.
pub fn simulate_dam_break(
    case: &DamBreak,
    exports: &[ExportFormat],
    options: &SimulationOptions,
) -> Result<Simulation<(RunSummary, Array2<f64>)>> {
    let mut output = OutputDirectory::new(options)?;
    let run = write_scene(&case.scene, exports, options, &mut output)?;
    let (front, animation) = (case.compute_front(&run)?, ParticleAnimation::new(&run.data)?);
    let curve = Panel::lines([Series::new("", front.column(0), front.column(1))]);
    let curve = curve.title("The front").axes(&["t √(2g/a)", "z/a"]);
    output.write_plot(animation.plot_frames([0.0, 0.5, 0.9]).into_iter().chain([curve]))?;
    Ok(output.into_simulation((run.summary, front)))
}

/// Simulates one scene, and writes all its files but the plot.
fn write_scene(
    scene: &Scene,
    exports: &[ExportFormat],
    options: &SimulationOptions,
    output: &mut OutputDirectory,
) -> Result<LiquidRun> {
    let run = output.run_timed(|| scene.run_with_progress(&options.progress))?;
    output.write_dataset("run.npz", &run.data)?;
    if exports.contains(&ExportFormat::Paraview) {
        output.write_dataset("run.pvd", &run.data)?;
    }
    if exports.contains(&ExportFormat::Lagrangebench) {
        let mut layout = LagrangeBench::default();
        layout.add(LagrangeFile::Train, &run.data)?;
        layout.write(output.register_file("lagrangebench"))?;
    }
    output.write_animation(|| ParticleAnimation::new(&run.data)?.render_gif())?;
    Ok(run)
}
