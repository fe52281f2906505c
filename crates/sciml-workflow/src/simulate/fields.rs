//! Random fields, and the exact solution of advection–diffusion.

use ndarray::{Array1, Ix2};
use sciml_data::{
    AdvectionDiffusion, Dataset,
    fields::{FieldOperator, OperatorSamples},
};
use sciml_report::Panel;

use super::{
    Simulation, SimulationOptions,
    directory::OutputDirectory,
    profiles::{plot_profiles, view_array},
};
use crate::{Result, error::check_parameter};

/// Writes random fields and an operator's results as `fields.npz`.
///
/// # Errors
/// If a setting is invalid or a file cannot be written.
pub fn simulate_fields(
    settings: &OperatorSamples,
    options: &SimulationOptions,
) -> Result<Simulation<Dataset>> {
    let mut output = OutputDirectory::new(options)?;
    let data = output.run_timed(|| settings.generate_dataset())?;
    output.write_dataset("fields.npz", &data)?;
    let label = match settings.operator {
        FieldOperator::Laplacian => "Laplacian",
        FieldOperator::Burgers { .. } => "Burgers' operator",
    };
    let [points, inputs, outputs] =
        ["points", "inputs", "outputs"].map(|name| view_array::<Ix2>(&data, name));
    let (points, inputs, outputs) = (points?, inputs?, outputs?);
    output.write_plot([
        Panel::field(points, inputs.row(0), "u").title("The first input"),
        Panel::field(points, outputs.row(0), label).title("Its output"),
    ])?;
    Ok(output.into_simulation(data))
}

/// Evenly spaced cells on a line from 0, at evenly spaced times.
#[derive(Clone, Copy, Debug)]
pub struct SnapshotGrid {
    /// The length of the line.
    pub length: f64,
    /// The number of cells.
    pub cell_count: usize,
    /// The time of the first snapshot.
    pub start_time: f64,
    /// The time from the first snapshot to the last.
    pub duration: f64,
    /// The number of intervals between snapshots.
    pub step_count: usize,
}

/// Writes the solution on a grid as `advection-diffusion.npz`.
///
/// # Errors
/// If a setting is invalid or a file cannot be written.
pub fn simulate_advection_diffusion(
    solution: &AdvectionDiffusion,
    grid: &SnapshotGrid,
    options: &SimulationOptions,
) -> Result<Simulation<Dataset>> {
    check_parameter(grid.duration > 0.0, "--duration", grid.duration, "positive")?;
    let edges = Array1::linspace(0.0, grid.length, grid.cell_count + 1);
    let times =
        Array1::linspace(grid.start_time, grid.start_time + grid.duration, grid.step_count + 1);
    let mut output = OutputDirectory::new(options)?;
    let data = output.run_timed(|| solution.generate_snapshots(edges.view(), times.view()))?;
    output.write_dataset("advection-diffusion.npz", &data)?;
    output.write_plot([plot_profiles(&data, "u")?])?;
    Ok(output.into_simulation(data))
}
