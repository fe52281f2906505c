#![doc = include_str!("../README.md")]
//!
//! # Map
//!
//! - [`reproduce_experiments`] runs each [`Experiment`] of a list, and returns a [`Reproduction`].
//! - [`run_liquid_benchmark`] runs the liquid experiment alone, with the benchmark's own outputs.
//! - [`ExperimentOptions`] set the size, the seed and the inputs, and receive [`Progress`] updates.

mod brownian;
#[cfg(feature = "torch")]
mod drag;
mod error;
mod liquid;
mod measurement;
#[cfg(feature = "torch")]
mod mnist;
mod operators;
mod options;
mod reproduction;
mod time_stepping;

pub use sciml_base::Progress;
pub use sciml_benchmark::NoteCallback;

pub use crate::{
    error::Error,
    liquid::run_liquid_benchmark,
    measurement::Measurement,
    options::{Experiment, ExperimentOptions, TrainingDevice},
    reproduction::{ExperimentResult, Reproduction, reproduce_experiments},
};
