//! The definition of a neural vector field, which the CPU kernel and the device code both read.

use super::tile_mlp::TileMlp;

/// y' = time_scale · (output_scales · MLP(y) + kinematics(y)).
pub(super) struct FieldParameters {
    pub mlp: TileMlp,
    pub weights: Vec<f32>,
    /// The factor on the MLP's output, per channel.
    pub output_scales: Vec<f64>,
    /// For each position of a second-order system, (a, b) in its rate a·velocity + b.
    pub kinematics: Vec<(f64, f64)>,
    /// The factor on time, per state; 1 for states beyond the end.
    pub time_scales: Vec<f64>,
}

impl FieldParameters {
    pub fn get_time_scale(&self, state: usize) -> f64 {
        self.time_scales.get(state).copied().unwrap_or(1.0)
    }
}
