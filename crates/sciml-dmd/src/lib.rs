#![doc = include_str!("../README.md")]

mod compression;
mod context;
mod control;
mod dmd;
mod embedding;
mod error;
mod exponentials;
mod gaps;
mod layout;
pub mod linalg;
mod line_search;
mod measured;
mod model;
mod model_file;
mod model_file_error;
mod operator;
mod options;
mod outliers;
mod periodogram;
mod rank;
mod selection;
mod snapshot_value;
mod time_grid;

pub use ndarray;
pub use num_complex::Complex64;
pub use sciml_base::Progress;

pub use crate::{
    control::ControlledDmd,
    dmd::{Dmd, GenericDmd, Subspace},
    error::{Error, Result},
    layout::{ChannelGroup, SnapshotLayout},
    linalg::Number,
    measured::MeasuredFit,
    model::DmdModel,
    model_file::ModelFile,
    model_file_error::ModelFileError,
    options::DmdMethod,
    snapshot_value::SnapshotValue,
};
