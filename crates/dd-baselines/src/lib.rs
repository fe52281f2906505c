#![doc = include_str!("../README.md")]
//!
//! # Map
//!
//! - [`Dmd`] decomposes snapshots into a [`DmdModel`], or with inputs a [`ControlledDmd`].
//! - [`ode`] solves ODEs and differentiates their solutions. `Node` learns one from time series.
//! - A [`Forecaster`] steps the particles of a [`Motion`]: [`Trivial`], [`Reduced`] with any
//!   [`Predictor`], `ParticleNode`, and `Local` with any `LocalNetwork`, such as `Gmls` and `Gnn`.
//! - An [`Ensemble`] blends fitted ones.
//! - [`baselines`] lists them, and [`load_forecaster`] reads any of them.

mod algebra;
mod catalogue;
mod error;
mod forecast;
#[cfg(feature = "lapack")]
mod lapack;
#[cfg(feature = "torch")]
mod local;
#[cfg(feature = "torch")]
mod neural;
pub mod ode;
mod saved;

#[cfg(feature = "torch")]
pub use gmls_nn::TensorGpu;
pub use ndarray;
pub use sciml_base::Progress;
pub use sciml_dmd::{Complex64, ControlledDmd, DmdMethod, DmdModel, Number, SnapshotValue};
#[cfg(feature = "torch")]
pub use sciml_train::tch::Device;

#[cfg(feature = "lapack")]
pub use crate::lapack::Lapack;
pub use crate::{
    algebra::Dmd,
    catalogue::{baselines, load_forecaster},
    error::{Error, Result},
    forecast::{
        Boundary, Ensemble, Example, Examples, Forecaster, HISTORY, Linear, Motion, Predictor,
        Recent, Reduced, Trivial, Windows,
    },
    saved::Saved,
};
#[cfg(feature = "torch")]
pub use crate::{
    local::{DeviceParticles, Gmls, Gnn, Local, LocalNetwork, ParticleFeatures},
    neural::{
        ActivationCache, Cnn, Connection, DeviceGraph, Graph, GraphNetwork, NeuralField, Node,
        NodeModel, NodePredictor, ParticleNode, Series, TrainingBudget,
    },
};
