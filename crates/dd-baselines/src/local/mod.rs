//! Models that compute each particle's acceleration from its neighbourhood.

mod autograd;
mod device_features;
mod device_rollout;
mod features;
mod fitted;
mod gmls;
mod gnn;
mod model;
mod network;
mod pushforward;
mod training;

pub use self::{
    device_features::DeviceParticles, features::ParticleFeatures, gmls::Gmls, gnn::Gnn,
    model::Local, network::LocalNetwork,
};
