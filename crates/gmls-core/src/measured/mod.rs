//! Fits of measured data: noise, outliers, repeated readings, and the choice of order and support.
//!
//! `docs/mathematics.md` describes the methods. All functions take samples [N, C]. A row with a NaN
//! is ignored.

mod aggregate;
mod correlation;
mod expansion;
mod family;
mod noise;
mod outlier_test;
mod outliers;
mod probes;
mod repeats;
mod selection;
mod smoother;

pub(crate) use self::{
    family::ProbeStencil,
    probes::{compute_median, select_probes},
};
pub use self::{
    family::{FitChoice, FitFamily, Trial},
    noise::NoiseEstimate,
    outliers::{find_outliers, has_spikes},
    repeats::MergedPoints,
    selection::{SelectedFit, select_fit},
    smoother::Smoother,
};
