//! The features and the time step of a local model, as operations on a GPU's tensors. They mirror
//! `features.rs` and `fitted.rs`, against which the tests check them.

use gmls_nn::TensorGpu;
use ndarray::{Array2, s};
use sciml_train::{
    tch::{Kind, Tensor},
    to_tensor,
};

use super::features::{SATURATION_LIMIT, Units, WALL_RANGES};
use crate::{
    Boundary, HISTORY, Recent, Result, forecast::motion::list_periods,
    neural::device::weights::upload_slice,
};

/// [`ParticleFeatures`](crate::ParticleFeatures) on a GPU.
#[derive(Debug)]
pub struct DeviceParticles {
    /// The GPU that holds the tensors.
    pub gpu: TensorGpu,
    /// [n, d], in `f64`.
    pub positions: Tensor,
    /// The period of each axis, or 0.
    pub periods: Vec<f64>,
    /// [n, features], in `f32`.
    pub features: Tensor,
}

/// [`Recent`] on a GPU, in `f64`.
pub(super) struct DeviceRecent {
    pub positions: Tensor,
    /// Newest first; only those that the network reads.
    pub velocities: Vec<Tensor>,
    /// [n, 1]: 1 for a driven particle.
    pub driven: Tensor,
}

pub(super) fn saturate_tensor(values: &Tensor) -> Result<Tensor> {
    let limit = f64::from(SATURATION_LIMIT);
    Ok(values
        .f_mul(&values.f_square()?.f_div_scalar(limit * limit)?.f_add_scalar(1.0)?.f_rsqrt()?)?)
}

impl DeviceRecent {
    pub fn upload(gpu: &TensorGpu, recent: &Recent, history: usize) -> Result<Self> {
        let velocities =
            to_tensor(recent.velocities.slice(s![..history.clamp(1, HISTORY), .., ..]))?;
        Ok(Self {
            positions: to_tensor(recent.positions.view())?.f_to_device(gpu.get_device())?,
            velocities: velocities.f_to_device(gpu.get_device())?.f_unbind(0)?,
            driven: upload_flags(gpu, &recent.driven)?,
        })
    }
}

/// [n, 1], in `f64`.
pub(super) fn upload_flags(gpu: &TensorGpu, flags: &[bool]) -> Result<Tensor> {
    Ok(upload_slice(flags, gpu.get_device())?.f_to_kind(Kind::Double)?.f_unsqueeze(1)?)
}

/// The units and the box on a GPU, as vectors over the axes.
pub(super) struct DeviceUnits {
    gpu: TensorGpu,
    spacing: f64,
    periods: Vec<f64>,
    /// The mean and the deviation.
    velocity: [Tensor; 2],
    acceleration: [Tensor; 2],
    rms_acceleration: Tensor,
    /// The lower and the upper wall; infinite on an axis without walls.
    walls: [Tensor; 2],
}

impl DeviceUnits {
    pub fn new(gpu: &TensorGpu, units: &Units, boundaries: &[Boundary]) -> Result<Self> {
        let table = Array2::from_shape_fn((7, boundaries.len()), |(row, axis)| {
            let (velocity, acceleration) =
                (units.velocities.columns[axis], units.accelerations.columns[axis]);
            let (low, high) = match boundaries[axis] {
                Boundary::Walls(low, high) => (low, high),
                _ => (f64::NEG_INFINITY, f64::INFINITY),
            };
            let rms = units.compute_rms_acceleration(axis);
            [velocity.0, velocity.1, acceleration.0, acceleration.1, rms, low, high][row]
        });
        let table = to_tensor(table.view())?.f_to_device(gpu.get_device())?;
        Ok(Self {
            gpu: gpu.clone(),
            spacing: units.spacing,
            periods: list_periods(boundaries).iter().map(|period| period / units.spacing).collect(),
            velocity: [table.f_get(0)?, table.f_get(1)?],
            acceleration: [table.f_get(2)?, table.f_get(3)?],
            rms_acceleration: table.f_get(4)?,
            walls: [table.f_get(5)?, table.f_get(6)?],
        })
    }

    pub fn build_features(&self, recent: &DeviceRecent) -> Result<DeviceParticles> {
        let (positions, velocity) = (&recent.positions, &recent.velocities[0]);
        let extrapolated = positions.f_add(velocity)?;
        let mut parts = vec![velocity.f_sub(&self.velocity[0])?.f_div(&self.velocity[1])?];
        for pair in recent.velocities.windows(2) {
            parts.push(saturate_tensor(&pair[0].f_sub(&pair[1])?.f_div(&self.rms_acceleration)?)?);
        }
        let zeros = velocity.f_zeros_like()?;
        parts.resize_with(HISTORY, || zeros.shallow_clone());
        for (points, range) in [positions, &extrapolated].into_iter().zip(WALL_RANGES) {
            for (wall, inward_sign) in self.walls.iter().zip([1.0, -1.0]) {
                let distance =
                    points.f_sub(wall)?.f_mul_scalar(-inward_sign / (range * self.spacing))?;
                parts.push(distance.f_add_scalar(1.0)?.f_clamp(0.0, 2.0)?);
            }
        }
        parts.push(recent.driven.shallow_clone());
        Ok(DeviceParticles {
            gpu: self.gpu.clone(),
            positions: extrapolated.f_div_scalar(self.spacing)?,
            periods: self.periods.clone(),
            features: Tensor::f_cat(&parts, 1)?.f_to_kind(Kind::Float)?,
        })
    }

    /// The displacements of a semi-implicit Euler step, clamped at walls.
    pub fn integrate_step(&self, recent: &DeviceRecent, accelerations: &Tensor) -> Result<Tensor> {
        let [mean, deviation] = &self.acceleration;
        let steps = mean
            .f_addcmul(&accelerations.f_to_kind(Kind::Double)?, deviation)?
            .f_add(&recent.velocities[0])?;
        let lowest = self.walls[0].f_sub(&recent.positions)?.f_clamp_max(0.0)?;
        let highest = self.walls[1].f_sub(&recent.positions)?.f_clamp_min(0.0)?;
        Ok(steps.f_clamp_tensor(Some(lowest), Some(highest))?)
    }
}
