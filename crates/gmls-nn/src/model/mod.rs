//! Ready-made networks, trained on plain arrays.

mod dataset;
mod description;
mod feature_options;
mod feature_selection;
mod features;
mod file;
mod hierarchy;
mod inference;
mod learning;
mod network;
mod options;
mod pointwise_training;
mod quadrature;
mod sample_training;
mod scaling;

pub use self::{
    dataset::{Dataset, HoldoutScore, OutputKind, Outputs, Prediction},
    inference::Model,
    learning::TrainedModel,
    options::{Architecture, Learning},
    scaling::Scaling,
};
