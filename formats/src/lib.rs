//! Opens a file of any format and uses it as a program would, for the tests and the fuzzer.

mod inputs;
#[cfg(feature = "torch")]
pub mod networks;
mod open;
mod sandbox;

pub use crate::{
    inputs::{create_oscillating_motion, create_points, create_wave_fields},
    open::{open_sample, read_foam_case},
    sandbox::{Sandbox, list_samples},
};
