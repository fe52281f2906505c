//! A local network with its weights and units, and its time step.

use gmls_nn::TensorGpu;
use ndarray::Array2;
use sciml_train::{
    tch::{self, Device, Tensor, nn::VarStore},
    to_array,
};

use super::{
    DeviceParticles, LocalNetwork,
    device_features::{DeviceRecent, DeviceUnits},
    features::Units,
};
use crate::{Boundary, Recent, Result, error::require_shape};

pub(super) struct FittedNetwork<N: LocalNetwork> {
    pub network: N,
    pub units: Units,
    pub store: VarStore,
    pub gpu: Option<TensorGpu>,
    built: N::Built,
}

impl<N: LocalNetwork> FittedNetwork<N> {
    pub fn new(network: N, units: Units, seed: u64, gpu: Option<TensorGpu>) -> Result<Self> {
        let store = VarStore::new(gpu.as_ref().map_or(Device::Cpu, TensorGpu::get_device));
        let built =
            network.build_weights(&store, units.count_features(), units.get_dimension(), seed)?;
        Ok(Self { network, units, store, gpu, built })
    }

    pub fn compute_device_accelerations(&self, particles: &DeviceParticles) -> Result<Tensor> {
        self.network.compute_device_accelerations(&self.built, particles)
    }

    pub fn compute_accelerations(&self, recent: &Recent) -> Result<Tensor> {
        let accelerations = match &self.gpu {
            Some(gpu) => {
                recent.require_dimension(self.units.get_dimension())?;
                let units = DeviceUnits::new(gpu, &self.units, recent.boundaries)?;
                let recent = DeviceRecent::upload(gpu, recent, self.units.history)?;
                self.compute_device_accelerations(&units.build_features(&recent)?)?
            }
            None => self
                .network
                .compute_accelerations(&self.built, &self.units.build_features(recent)?)?,
        };
        let shape = Vec::from_iter(accelerations.size().iter().map(|&length| length as usize));
        require_shape(
            shape == recent.positions.shape(),
            "accelerations",
            &shape,
            "that of the positions",
        )?;
        Ok(accelerations)
    }

    /// The displacements of a semi-implicit Euler step, clamped at walls.
    pub fn integrate_step(&self, recent: &Recent, accelerations: &Tensor) -> Result<Array2<f64>> {
        let mut displacements =
            self.units.accelerations.restore_rows(to_array(accelerations)?.view())
                + recent.velocity();
        for (axis, boundary) in recent.boundaries.iter().enumerate() {
            if let Boundary::Walls(low, high) = *boundary {
                // A particle that is already outside the box is not pulled in, but cannot move
                // further out.
                displacements.column_mut(axis).zip_mut_with(
                    &recent.positions.column(axis),
                    |step, x| {
                        *step = step.clamp((low - x).min(0.0), (high - x).max(0.0));
                    },
                );
            }
        }
        Ok(displacements)
    }

    pub fn predict_displacements(&self, recent: &Recent) -> Result<Array2<f64>> {
        if recent.ids.is_empty() {
            return Ok(recent.velocity().to_owned());
        }
        self.integrate_step(recent, &tch::no_grad(|| self.compute_accelerations(recent))?)
    }
}
