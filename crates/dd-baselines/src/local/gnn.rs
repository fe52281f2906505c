//! The graph network as a local particle model.

use ndarray::s;
use sciml_train::{
    SharedTensors,
    tch::{Device, Tensor, nn::VarStore},
    to_tensor,
};
use serde::{Deserialize, Serialize};

use super::{DeviceParticles, LocalNetwork, ParticleFeatures, autograd::record_kernel};
use crate::{
    ActivationCache, Connection, DeviceGraph, Graph, GraphNetwork, Result, error::require,
    neural::budget::add_weight_vector,
};

/// An edge feature is the relative velocity, which is small compared with the velocities'
/// deviation.
const VELOCITY_GAIN: f32 = 4.0;

/// The options of a [`GraphNetwork`] on particles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gnn {
    /// The rules among which the tuning runs select, with a radius in spacings. The default is only
    /// the radius 2.6, which forecasts a liquid better than a fixed number of nearest neighbours.
    pub connections: Vec<Connection>,
    /// The width of all latent vectors and hidden layers; 32 by default.
    pub width: usize,
    /// The layers of message passing; 4 by default.
    pub layers: usize,
    /// The device on which libtorch's operations evaluate it; on CUDA it acts as
    /// [`Local::device`](crate::Local::device). By default Rust kernels do, on the CPU. It is not saved.
    #[serde(skip)]
    pub device: Option<Device>,
}

impl Default for Gnn {
    fn default() -> Self {
        Self { connections: vec![Connection::Radius(2.6)], width: 32, layers: 4, device: None }
    }
}

impl LocalNetwork for Gnn {
    const NAME: &'static str = "gnn";
    const USES_TORCH_THREADS: bool = false;
    type Built = (GraphNetwork, Connection, SharedTensors<Tensor>);

    fn build_weights(
        &self,
        store: &VarStore,
        feature_count: usize,
        dimension: usize,
        seed: u64,
    ) -> Result<Self::Built> {
        require(!self.connections.is_empty(), "the number of connection rules", 0, "at least 1")?;
        let network = GraphNetwork::new(feature_count, dimension, self.width, self.layers)?
            .with_differences(dimension)?;
        let weights = add_weight_vector(store, &network.initialise_weights(seed))?;
        Ok((network, self.connections[0], SharedTensors::new(weights)))
    }

    fn compute_accelerations(
        &self,
        (network, connection, weight_tensor): &Self::Built,
        particles: &ParticleFeatures,
    ) -> Result<Tensor> {
        let weight_tensor = &weight_tensor.clone_handles();
        let build_graph = || -> Result<Graph> {
            let graph = Graph::new(particles.positions.view(), &particles.periods, *connection)?;
            let velocities = particles.features.slice(s![.., ..particles.periods.len()]);
            Ok(graph.with_differences((&velocities * VELOCITY_GAIN).view()))
        };
        if let Some(device) = self.device {
            let graph = build_graph()?.to_device(device)?;
            let features = to_tensor(particles.features.view())?.f_to_device(device)?;
            let outputs =
                network.on_device(&weight_tensor.f_to_device(device)?, &graph, &features)?;
            return Ok(outputs.f_to_device(Device::Cpu)?);
        }
        let (network, features) =
            (network.clone(), Vec::from_iter(particles.features.iter().copied()));
        record_kernel(weight_tensor, particles, |weights, is_training| {
            let (graph, mut cache) = (build_graph()?, ActivationCache::default());
            let outputs =
                network.forward(weights, &graph, &features, is_training.then_some(&mut cache))?;
            Ok((outputs, move |weights: &[f32], output_gradient: Vec<f32>| {
                network.backward(weights, &graph, &features, &cache, &output_gradient)
            }))
        })
    }

    fn compute_device_accelerations(
        &self,
        (network, connection, weights): &Self::Built,
        particles: &DeviceParticles,
    ) -> Result<Tensor> {
        let DeviceParticles { gpu, positions, periods, features } = particles;
        let velocities = features
            .f_narrow(1, 0, periods.len() as i64)?
            .f_mul_scalar(f64::from(VELOCITY_GAIN))?;
        let graph = DeviceGraph::new(gpu, positions, periods, *connection, &velocities)?;
        network.on_device(&weights.clone_handles(), &graph, features)
    }

    fn get_device(&self) -> Option<Device> {
        self.device
    }

    fn list_candidates(&self) -> Vec<Self> {
        self.connections.iter().map(|&rule| Self { connections: vec![rule], ..*self }).collect()
    }
}
