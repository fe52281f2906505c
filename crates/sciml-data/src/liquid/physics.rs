//! The constants of the method, and those of a scene in units of the spacing and of c.

use super::{Scene, Walls};
use std::f32::consts::PI;

/// The smoothing length h: about 28 neighbours, and gradients accurate to 0.5%.
pub(super) const SMOOTHING_LENGTH: f32 = 1.5;
pub(super) const SUPPORT_RADIUS: f32 = 2.0 * SMOOTHING_LENGTH;

/// The constant in the gradient of Wendland's C² kernel.
pub(super) const GRADIENT_SCALE: f32 =
    35.0 / (4.0 * PI * SMOOTHING_LENGTH * SMOOTHING_LENGTH * SMOOTHING_LENGTH * SMOOTHING_LENGTH);

/// δ, the diffusion of density. From 0.1 to 0.2 is usual.
pub(super) const DIFFUSION: f32 = 0.15;

/// α, the linear artificial viscosity: the low end of the usual range.
const LINEAR_VISCOSITY: f32 = 0.01;

/// β, the quadratic artificial viscosity, which acts only in impacts. It has its usual value.
pub(super) const QUADRATIC_VISCOSITY: f32 = 2.0;

/// η², which keeps the viscosity finite for particles that touch.
pub(super) const SOFTENING: f32 = 0.01 * SMOOTHING_LENGTH * SMOOTHING_LENGTH;

/// Pairs closer than this repel, or tension would collapse them into clumps. Liquid at rest has
/// no such pairs. At contact the pressure is about three times that of the fastest stagnation.
pub(super) const CORE_RADIUS: f32 = 0.84;
pub(super) const CORE_STIFFNESS: f32 = 0.02;

/// The rate κ at which voids in the interior close: slow relative to sound, and complete while the
/// fastest liquid moves 20 spacings. Without it every splash leaves a void, and the volume grows by
/// a fifth.
pub(super) const VOLUME_CORRECTION_RATE: f32 = 0.002;

/// A kernel sum within this distance of 1 is not corrected, so liquid at rest stays at rest.
pub(super) const VOLUME_CORRECTION_DEADBAND: f32 = 0.01;

/// Liquid that falls on a nozzle is overpacked by new particles, and its sound speed would violate
/// the CFL condition. Above this kernel sum the density responds less, which bounds the sound
/// speed.
pub(super) const OVERPACKED_KERNEL_SUM: f32 = 1.05;

/// A kernel sum with a gradient of this size marks a free surface; a flat surface has about 0.4.
pub(super) const SURFACE_GRADIENT: f32 = 0.15;

/// A particle with a smaller kernel sum is a splash; at a flat surface the sum is 0.7.
pub(super) const SPLASH_KERNEL_SUM: f32 = 0.6;

/// The Courant number, Δt c/h. The acoustic leapfrog on a lattice is stable up to about 1.7.
const COURANT: f32 = 0.9;

pub(super) struct Physics {
    pub size: [f32; 2],
    pub gravity: [f32; 2],
    pub no_slip: bool,
    /// 8ν + αh.
    pub linear_viscosity: f32,
    /// The kernel's normalisation, such that its sum on a square lattice is exactly 1.
    pub kernel_scale: f32,
}

impl Physics {
    pub fn from_scene(scene: &Scene) -> Self {
        let sound_speed = scene.get_sound_speed();
        let viscosity = (scene.viscosity / (sound_speed * scene.spacing)) as f32;
        let offsets = || (-SUPPORT_RADIUS as i8..=SUPPORT_RADIUS as i8).map(f32::from);
        let lattice =
            offsets().flat_map(|x| offsets().map(move |y| 1.0 - x.hypot(y) / SUPPORT_RADIUS));
        let kernel = |kernel_base: f32| kernel_base.max(0.0).powi(4) * (5.0 - 4.0 * kernel_base);
        Self {
            size: scene.size.map(|side| (side / scene.spacing) as f32),
            gravity: scene.gravity.map(|acceleration| {
                (acceleration * scene.spacing / (sound_speed * sound_speed)) as f32
            }),
            no_slip: scene.walls == Walls::NoSlip,
            linear_viscosity: 8.0 * viscosity + LINEAR_VISCOSITY * SMOOTHING_LENGTH,
            kernel_scale: 1.0 / lattice.map(kernel).sum::<f32>(),
        }
    }

    /// The longest stable step, from the combined acoustic and viscous limit and the free-fall
    /// limit.
    pub fn compute_max_step(&self) -> f64 {
        let rate = 1.0 / (COURANT * SMOOTHING_LENGTH)
            + self.linear_viscosity / (SMOOTHING_LENGTH * SMOOTHING_LENGTH);
        let acceleration = self.gravity[0].hypot(self.gravity[1]);
        f64::from(rate.recip().min(0.25 * (SMOOTHING_LENGTH / acceleration).sqrt()))
    }
}
