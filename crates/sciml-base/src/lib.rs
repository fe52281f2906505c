#![doc = include_str!("../README.md")]

#[cfg(feature = "storage")]
pub mod atomic_write;
#[cfg(feature = "storage")]
pub mod model_container;
pub mod periodic;
mod progress;
mod real;
mod rounding;
pub mod simd;
pub mod spatial_order;
mod triclinic;

pub use crate::{
    periodic::PeriodicBox,
    progress::{Cancelled, Progress, ProgressStage, ProgressUpdate},
    real::{Real, RealView},
    rounding::round_to_significant_digits,
    triclinic::TriclinicBox,
};
