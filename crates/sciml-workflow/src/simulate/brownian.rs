//! Brownian particles.

use ndarray::Ix1;
use sciml_data::brownian::Brownian;
use sciml_report::{Panel, Series};

use super::{
    Simulation, SimulationOptions,
    animation::ParticleAnimation,
    directory::OutputDirectory,
    profiles::{plot_profiles, view_array},
};
use crate::Result;

/// The spread of the particles at the last time.
#[derive(Clone, Copy, Debug)]
pub struct BrownianSummary {
    /// The measured mean squared displacement.
    pub mean_squared_displacement: f64,
    /// Its expectation, 4Dt.
    pub expected_displacement: f64,
}

/// Writes `density.npz` and `particles.npz`.
///
/// # Errors
/// If a setting is invalid or a file cannot be written.
pub fn simulate_brownian(
    settings: &Brownian,
    options: &SimulationOptions,
) -> Result<Simulation<BrownianSummary>> {
    let mut output = OutputDirectory::new(options)?;
    let settings = Brownian { progress: options.progress.clone(), ..settings.clone() };
    let run = output.run_timed(|| settings.simulate_particles())?;
    output.write_dataset("density.npz", &run.density)?;
    output.write_dataset("particles.npz", &run.particles)?;

    let times = view_array::<Ix1>(&run.density, "times")?;
    let measured = view_array::<Ix1>(&run.density, "mean_squared_displacement")?;
    let expected = &times * (4.0 * settings.diffusivity);
    let curves = [
        Series::new("4Dt", times, expected.view()),
        Series::new("particles", times, measured).with_markers(),
    ];
    let displacement = Panel::lines(curves).axes(&["t", "mean squared displacement"]);
    output.write_plot([
        plot_profiles(&run.density, "particles per length, filtered")?,
        displacement,
    ])?;
    output.write_animation(|| ParticleAnimation::new(&run.particles)?.render_gif())?;
    Ok(output.into_simulation(BrownianSummary {
        mean_squared_displacement: measured[settings.steps],
        expected_displacement: expected[settings.steps],
    }))
}
