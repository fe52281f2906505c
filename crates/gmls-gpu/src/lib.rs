#![doc = include_str!("../README.md")]

mod error;
mod fit;
mod pairwise;
mod runtime;
mod search;
mod sort;
mod sparse;

pub use gmls_core;

pub use crate::{
    error::{Error, Result},
    fit::{DampedMatrix, DeviceEstimates, DeviceFit, HostEstimates, HostPoints},
    pairwise::MAX_PAIRWISE_DIMENSION,
    runtime::{Buffer, Element, Gpu},
    search::DeviceCloud,
    sparse::{BlockMatrix, DeviceFloat, HostMatrix, LayerPass, LayerShape},
};
