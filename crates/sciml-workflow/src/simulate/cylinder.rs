//! Flow past a cylinder.

use ndarray::{Axis, Ix1, Ix2, Ix3};
use sciml_data::{
    Dataset,
    cylinder::{CylinderFlow, Flows, Solver, select_near_field},
};
use sciml_report::{Panel, Series};

use super::{Simulation, SimulationOptions, directory::OutputDirectory, profiles::view_array};
use crate::Result;

/// Writes one flow as `flow.npz`.
///
/// # Errors
/// If the solver fails or a file cannot be written.
pub fn simulate_cylinder_flow(
    solver: Solver,
    reynolds: f64,
    options: &SimulationOptions,
) -> Result<Simulation<CylinderFlow>> {
    let mut output = OutputDirectory::new(options)?;
    let flow = match solver {
        Solver::OpenFoam(solver) => {
            let case_directory = output.register_file("case");
            output.run_timed(|| solver.solve_flow_in(case_directory, reynolds, 1.0))?
        }
        Solver::BuiltIn => output.run_timed(|| solver.solve_flow(reynolds))?,
    };
    output.write_dataset("flow.npz", &flow.to_dataset())?;
    let (points, speeds) = select_near_field(flow.points.view(), flow.velocity.view());
    let panel = Panel::field(points.view(), speeds.view(), "speed");
    output.write_plot([panel.title(&format!("Re = {reynolds:.1}"))])?;
    Ok(output.into_simulation(flow))
}

/// Writes a data set of flows as `cylinder.npz`. An interrupted call resumes from its finished flows.
///
/// # Errors
/// If a setting is invalid, the solver fails or a file cannot be written.
pub fn simulate_cylinder_flows(
    flows: &Flows,
    options: &SimulationOptions,
) -> Result<Simulation<Dataset>> {
    let mut output = OutputDirectory::new(options)?;
    let partial_directory = options.directory.join("cylinder.partial");
    let flows = Flows { progress: options.progress.clone(), ..flows.clone() };
    let data = output.run_timed(|| flows.generate_dataset_in(&partial_directory))?;
    output.write_dataset("cylinder.npz", &data)?;
    // The data set is written, so a failure to remove its parts loses nothing.
    let _ = std::fs::remove_dir_all(partial_directory);
    let (reynolds, drags) =
        (view_array::<Ix1>(&data, "reynolds")?, view_array::<Ix1>(&data, "labels")?);
    let first_velocity = view_array::<Ix3>(&data, "inputs")?.index_axis_move(Axis(0), 0);
    let (points, speeds) = select_near_field(view_array::<Ix2>(&data, "points")?, first_velocity);
    output.write_plot([
        Panel::field(points.view(), speeds.view(), "speed")
            .title(&format!("Re = {:.1}", reynolds[0])),
        Panel::lines([Series::new("", reynolds.log10(), drags).with_markers()])
            .axes(&["log10 of the Reynolds number", "drag coefficient"]),
    ])?;
    Ok(output.into_simulation(data))
}
