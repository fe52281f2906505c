#![doc = include_str!("../README.md")]

pub mod compare;
pub mod derive;
mod device;
mod diagnostic;
pub mod dmd;
mod error;
mod fit_axes;
pub mod learn;
mod output;
pub mod predict;
pub mod simulate;

pub use ndarray;
pub use sciml_base::Progress;
pub use sciml_data::{self, convert_file, describe_file};

pub use crate::{
    diagnostic::Diagnostic,
    error::{Error, Result},
    output::check_output_paths,
};
pub use device::ComputeDevice;
pub use gmls_gpu;
