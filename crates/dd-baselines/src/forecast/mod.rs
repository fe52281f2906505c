//! Forecasting particles: the data, the trait, and the models that need no network.

mod ensemble;
pub(crate) mod forecaster;
pub(crate) mod motion;
pub(crate) mod predictor;
mod recent;
mod reduced;
mod reduction;
mod runs;
mod trivial;

pub use self::{
    ensemble::Ensemble,
    forecaster::Forecaster,
    motion::{Boundary, Motion},
    predictor::{Linear, Predictor, Windows},
    recent::{Example, Examples, HISTORY, Recent},
    reduced::Reduced,
    trivial::Trivial,
};
