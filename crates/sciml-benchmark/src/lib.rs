#![doc = include_str!("../README.md")]
//!
//! # Map
//!
//! - A [`Config`] names the data, the models and the studies.
//! - A [`Bench`] runs it, with any custom models, and returns an [`Outcome`].
//! - [`RunOptions`] select a [`Shard`] or the GPU, and receive [`Progress`] updates and notes.

mod bench;
mod config;
mod data;
mod error;
mod jobs;
mod models;
mod notes;
mod options;
mod plan;
mod predictors;
mod report;
mod results;
mod runs;
mod scores;
mod scoring;
mod settings;
mod slurm;
mod sources;
mod splits;
mod store;
mod wrapping;

pub use sciml_base::Progress;

pub use crate::{
    bench::{Bench, Outcome, SlurmScripts},
    config::Config,
    error::{ConfigError, Error, RunError},
    notes::NoteCallback,
    options::{RunOptions, Shard},
};
