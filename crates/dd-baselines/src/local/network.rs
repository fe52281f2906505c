//! The interface between a network and [`Local`](crate::Local).

use sciml_train::tch::{Device, Tensor, nn::VarStore};
use serde::{Serialize, de::DeserializeOwned};

use super::{DeviceParticles, ParticleFeatures};
use crate::Result;

/// The options of a network that predicts each particle's acceleration.
pub trait LocalNetwork: Clone + Serialize + DeserializeOwned + Send + Sync {
    /// The name of the model with this network.
    const NAME: &'static str;
    /// Whether its large operations run in libtorch. If they run on rayon, training limits libtorch
    /// to one thread.
    const USES_TORCH_THREADS: bool = true;
    /// The network with its weights. Wrap tensors in [`sciml_train::SharedTensors`] to make them
    /// `Sync`.
    type Built: Send + Sync;

    /// Adds `f32` weights to `store`, for particles with `feature_count` features and `dimension`
    /// axes.
    fn build_weights(
        &self,
        store: &VarStore,
        feature_count: usize,
        dimension: usize,
        seed: u64,
    ) -> Result<Self::Built>;

    /// The normalised accelerations [n, d], in `f32`. There is at least one particle.
    fn compute_accelerations(
        &self,
        built: &Self::Built,
        particles: &ParticleFeatures,
    ) -> Result<Tensor>;

    /// As [`compute_accelerations`](Self::compute_accelerations), with the weights and the particles
    /// on a GPU. By default a network cannot run there.
    fn compute_device_accelerations(
        &self,
        _built: &Self::Built,
        _particles: &DeviceParticles,
    ) -> Result<Tensor> {
        Err(gmls_nn::gmls_gpu::Error::Unsupported("this network").into())
    }

    /// The device that its options select, unless [`Local::device`](crate::Local::device) is set.
    fn get_device(&self) -> Option<Device> {
        None
    }

    /// The options among which the tuning runs select. Without tuning runs the first is used.
    fn list_candidates(&self) -> Vec<Self> {
        vec![self.clone()]
    }
}
