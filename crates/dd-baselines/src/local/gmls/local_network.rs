//! The GMLS particle network as a [`LocalNetwork`].

use std::sync::{Mutex, PoisonError};

use sciml_train::{
    SharedTensors,
    tch::{Tensor, nn::VarStore},
};

use super::{
    Gmls,
    hierarchy::Hierarchy,
    momentum::StressDivergence,
    network::{GmlsNetwork, StageActivations},
};
use crate::{
    DeviceParticles, LocalNetwork, ParticleFeatures, Result, error::require,
    local::autograd::record_kernel, neural::budget::add_weight_vector,
};

impl LocalNetwork for Gmls {
    const NAME: &'static str = "gmls";
    const USES_TORCH_THREADS: bool = false;
    type Built = (GmlsNetwork, SharedTensors<Tensor>);

    fn build_weights(
        &self,
        store: &VarStore,
        feature_count: usize,
        dimension: usize,
        seed: u64,
    ) -> Result<Self::Built> {
        self.validate_options()?;
        require(dimension <= 3, "the dimension", dimension, "at most 3 for the model gmls")?;
        let network = GmlsNetwork::new(self, feature_count, dimension)?;
        let body_force = vec![0.0; if self.conserve_momentum { dimension } else { 0 }];
        let weights =
            add_weight_vector(store, &[network.initialise_weights(seed), body_force].concat())?;
        Ok((network, SharedTensors::new(weights)))
    }

    fn compute_device_accelerations(
        &self,
        (network, weights): &Self::Built,
        particles: &DeviceParticles,
    ) -> Result<Tensor> {
        network.forward_on_device(self, &weights.clone_handles(), particles)
    }

    fn compute_accelerations(
        &self,
        (network, weight_tensor): &Self::Built,
        particles: &ParticleFeatures,
    ) -> Result<Tensor> {
        let network = network.clone();
        let momentum = self.conserve_momentum.then(|| StressDivergence::new(particles));
        record_kernel(&weight_tensor.clone_handles(), particles, |weights, is_training| {
            let hierarchy = Hierarchy::new(self, &network.level_pairs, particles)?;
            let (mut activations, force_offset) =
                (StageActivations::default(), weights.len() - particles.periods.len());
            let mut outputs =
                network.forward(weights, &hierarchy, is_training.then_some(&mut activations));
            if let Some(momentum) = &momentum {
                outputs = momentum.compute_accelerations(
                    hierarchy.get_stencils([0, 0]),
                    &outputs,
                    &weights[force_offset..],
                );
            }
            let activations = Mutex::new(activations);
            Ok((outputs, move |weights: &[f32], output_gradient: Vec<f32>| {
                let [output_gradient, force_gradient] = match &momentum {
                    Some(momentum) => {
                        momentum.backward(hierarchy.get_stencils([0, 0]), &output_gradient)
                    }
                    None => [output_gradient, vec![]],
                };
                let mut activations = activations.lock().unwrap_or_else(PoisonError::into_inner);
                let mut gradient =
                    network.backward(weights, &hierarchy, &mut activations, output_gradient);
                gradient[force_offset..][..force_gradient.len()].copy_from_slice(&force_gradient);
                Ok(gradient)
            }))
        })
    }
}
