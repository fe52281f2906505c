//! The debiased Sinkhorn divergence.

mod annealing;
mod ascent;
mod cached_kernel;
mod divergence;
mod partial_sweep;
mod sweep;

pub use divergence::{Divergence, Sinkhorn, sinkhorn_divergence};
