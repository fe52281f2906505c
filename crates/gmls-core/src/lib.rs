#![doc = include_str!("../README.md")]
#![deny(unsafe_code)]

mod adjoint;
mod basis;
mod cholesky;
mod cloud;
mod coordinates;
mod diagnostics;
mod duplicate_targets;
mod error;
mod evaluate;
mod fallback;
pub mod frames;
mod functional;
mod integrals;
mod kernel;
mod lanes;
mod least_squares;
mod local;
mod mask_boundary;
pub mod measured;
mod moments;
mod neighbours;
mod operator;
mod plan;
mod principal_axes;
mod queries;
mod reconstruction;
mod reference_pivots;
pub mod rules;
mod samples;
mod sampling;
mod scatter;
mod settings;
mod space;
mod stencils;
mod surface;
mod sweep;
mod target_functional;
mod unsolved;

pub use ndarray;
pub use sciml_base::{Progress, ProgressUpdate, Real};

pub use crate::{
    adjoint::FitGradients,
    basis::{Basis, MAX_BASIS_SIZE, MAX_ORDER},
    cloud::Cloud,
    coordinates::{MAX_DIMENSION, MAX_POINTS, find_varying_axes},
    diagnostics::FitDiagnostics,
    error::{Error, Result},
    evaluate::Estimates,
    functional::Functional,
    integrals::Integrals,
    kernel::{Kernel, Profile},
    neighbours::MAX_IMAGES,
    operator::Operator,
    queries::Neighbours,
    reconstruction::Reconstruction,
    settings::{Gmls, Support},
    space::Space,
    stencils::{Csr, DampedStencils, Stencils},
    surface::Surface,
    unsolved::{UnsolvedCause, UnsolvedTarget},
};
