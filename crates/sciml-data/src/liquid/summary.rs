//! The cost and the error measures of a run.

use serde::{Deserialize, Serialize};

/// The cost of a run, and its error measures over all stored frames.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunSummary {
    /// The number of particles at the end.
    pub particles: usize,
    /// The number of time steps.
    pub steps: u64,
    /// The sum over the steps of the particles moved.
    pub particle_steps: u64,
    /// The wall-clock time.
    pub seconds: f64,
    /// How often a particle was found outside the box.
    pub escapes: u64,
    /// The largest |ρ/ρ₀ − 1|, excluding splashes.
    pub density_error: f64,
    /// The largest |ρ/ρ₀ − 1| of a splash.
    pub splash_density_error: f64,
}
