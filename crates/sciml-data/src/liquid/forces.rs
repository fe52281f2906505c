//! The δ-SPH equations, for eight particles at a time.
//!
//! With s = ρ/ρ₀ − 1, V = 1/(1 + s), r = xᵢ − xⱼ, v = vᵢ − vⱼ and Wendland's C² kernel W, whose
//! gradient is −F r with F = 35/(4πh⁴) (1 − |r|/2h)³, in units of the spacing and of c:
//!
//! ```text
//! dsᵢ/dt = −Σⱼ F Vⱼ [(1 + sᵢ) v·r + 2δh (sᵢ − sⱼ − g·r)] + κ (Σⱼ W Vⱼ − 1)
//! dvᵢ/dt = g + Vᵢ Σⱼ F Vⱼ [sᵢ + sⱼ + core − (8ν + αh) π + βh² min(π, 0)²] r
//! π = v·r / (r² + η²)
//! ```
//!
//! The diffusion excludes the hydrostatic part g·r, so it does not disturb liquid at rest. The term
//! in κ corrects the volume: it closes voids only in the interior, and relieves overpacking
//! everywhere. Walls exert pressure but no tension.

use super::{
    neighbours::Neighbours,
    particles::{Group, LANES},
    physics::*,
};
use fearless_simd::{f32x8, prelude::*};

/// A [`Group`] in registers.
#[derive(Clone, Copy)]
pub(super) struct Targets<S: Simd> {
    pub position: [f32x8<S>; 2],
    pub velocity: [f32x8<S>; 2],
    pub relative_density: f32x8<S>,
    pub volume: f32x8<S>,
}

/// Eight particles against one neighbour.
struct Pair<S: Simd> {
    offset: [f32x8<S>; 2],
    squared_distance: f32x8<S>,
    /// 1 − |r|/2h, and 0 beyond the support.
    kernel_base: f32x8<S>,
    /// F Vⱼ, without the constant of F.
    weight: f32x8<S>,
    /// v·r.
    separation_rate: f32x8<S>,
    /// sⱼ.
    relative_density: f32,
}

/// The sums over neighbours in ds/dt, without the constants of F and W.
struct DensitySums<S: Simd> {
    /// Σ F Vⱼ v·r.
    divergence: f32x8<S>,
    /// Σ F Vⱼ (sᵢ − sⱼ).
    density_difference: f32x8<S>,
    /// Σ W Vⱼ.
    unscaled_kernel_sum: f32x8<S>,
    /// Σ F Vⱼ r, which points outward from the liquid.
    outward_gradient: [f32x8<S>; 2],
}

impl<S: Simd> Targets<S> {
    #[inline(always)]
    pub fn load_group(simd: S, group: &Group) -> Self {
        let ([x, y], [u, v]) = (&group.position, &group.velocity);
        Self {
            position: [f32x8::load_array_ref(simd, x), f32x8::load_array_ref(simd, y)],
            velocity: [f32x8::load_array_ref(simd, u), f32x8::load_array_ref(simd, v)],
            relative_density: f32x8::load_array_ref(simd, &group.relative_density),
            volume: f32x8::load_array_ref(simd, &group.volume),
        }
    }

    #[inline(always)]
    fn load_pair(&self, groups: &[Group], index: u32) -> Pair<S> {
        let (other, lane) = (&groups[index as usize / LANES], index as usize % LANES);
        let dx = self.position[0] - other.position[0][lane];
        let dy = self.position[1] - other.position[1][lane];
        let du = self.velocity[0] - other.velocity[0][lane];
        let dv = self.velocity[1] - other.velocity[1][lane];
        let squared_distance = dx.mul_add(dx, dy * dy);
        let kernel_base = squared_distance.sqrt().mul_add(-1.0 / SUPPORT_RADIUS, 1.0).max(0.0);
        Pair {
            offset: [dx, dy],
            squared_distance,
            kernel_base,
            weight: (kernel_base * kernel_base) * (kernel_base * other.volume[lane]),
            separation_rate: du.mul_add(dx, dv * dy),
            relative_density: other.relative_density[lane],
        }
    }

    #[inline(always)]
    fn sum_neighbours(&self, groups: &[Group], near: Neighbours) -> DensitySums<S> {
        let zero = f32x8::splat(self.relative_density.simd, 0.0);
        let mut sums = DensitySums {
            divergence: zero,
            density_difference: zero,
            unscaled_kernel_sum: zero,
            outward_gradient: [zero; 2],
        };
        for &index in near.liquid {
            self.accumulate_pair(&mut sums, self.load_pair(groups, index));
        }
        for &index in near.images {
            let mut pair = self.load_pair(groups, index);
            // Liquid that has detached from a wall does not expand by moving away from it.
            let detached = (self.relative_density + pair.relative_density).simd_lt(0.0);
            pair.separation_rate =
                detached.select(pair.separation_rate.min(0.0), pair.separation_rate);
            self.accumulate_pair(&mut sums, pair);
        }
        sums
    }

    #[inline(always)]
    fn accumulate_pair(&self, sums: &mut DensitySums<S>, pair: Pair<S>) {
        let Pair { weight, kernel_base, offset: [dx, dy], .. } = pair;
        sums.divergence = weight.mul_add(pair.separation_rate, sums.divergence);
        sums.density_difference =
            weight.mul_add(self.relative_density - pair.relative_density, sums.density_difference);
        sums.unscaled_kernel_sum =
            weight.mul_add(kernel_base * kernel_base.mul_add(-4.0, 5.0), sums.unscaled_kernel_sum);
        sums.outward_gradient = [
            weight.mul_add(dx, sums.outward_gradient[0]),
            weight.mul_add(dy, sums.outward_gradient[1]),
        ];
    }

    /// Σⱼ W Vⱼ: 1 inside the liquid, about 0.7 at a flat surface, and 0.25 for an isolated
    /// particle.
    #[inline(always)]
    pub fn compute_kernel_sum(
        &self,
        groups: &[Group],
        near: Neighbours,
        physics: &Physics,
    ) -> f32x8<S> {
        self.sum_neighbours(groups, near).unscaled_kernel_sum * physics.kernel_scale
    }

    /// ds/dt.
    #[inline(always)]
    pub fn compute_density_rate(
        &self,
        groups: &[Group],
        near: Neighbours,
        physics: &Physics,
    ) -> f32x8<S> {
        let DensitySums {
            divergence,
            density_difference,
            unscaled_kernel_sum,
            outward_gradient: [x, y],
        } = self.sum_neighbours(groups, near);
        let [gx, gy] = physics.gravity;
        let diffusion =
            (density_difference - x * gx - y * gy) * (2.0 * DIFFUSION * SMOOTHING_LENGTH);
        let kernel_sum = unscaled_kernel_sum * physics.kernel_scale;
        let surface_indicator = x.mul_add(x, y * y) * (GRADIENT_SCALE / SURFACE_GRADIENT).powi(2);
        // A thin sheet also has no gradient, but is not interior.
        let interior_weight = kernel_sum
            .simd_gt(SPLASH_KERNEL_SUM)
            .select((-surface_indicator + 1.0).max(0.0), x * 0.0);
        let kernel_sum_error = kernel_sum
            - kernel_sum
                .max(1.0 - VOLUME_CORRECTION_DEADBAND)
                .min(1.0 + VOLUME_CORRECTION_DEADBAND);
        let correction = (interior_weight * kernel_sum_error).max(kernel_sum_error);
        let overpacking = (kernel_sum * (1.0 / OVERPACKED_KERNEL_SUM)).max(1.0);
        let rate = (self.relative_density + 1.0).mul_add(divergence, diffusion)
            / (overpacking * overpacking);
        rate.mul_add(-GRADIENT_SCALE, correction * VOLUME_CORRECTION_RATE)
    }

    /// dv/dt.
    #[inline(always)]
    pub fn compute_acceleration(
        &self,
        groups: &[Group],
        near: Neighbours,
        physics: &Physics,
    ) -> [f32x8<S>; 2] {
        let mut sum = [f32x8::splat(self.relative_density.simd, 0.0); 2];
        for &index in near.liquid {
            let pair = self.load_pair(groups, index);
            pair.add_acceleration(
                self.relative_density + pair.relative_density,
                physics.linear_viscosity,
                &mut sum,
            );
        }
        for &index in near.images {
            let pair = self.load_pair(groups, index);
            pair.add_acceleration(
                (self.relative_density + pair.relative_density).max(0.0),
                physics.linear_viscosity,
                &mut sum,
            );
        }
        let scale = self.volume * GRADIENT_SCALE;
        [sum[0].mul_add(scale, physics.gravity[0]), sum[1].mul_add(scale, physics.gravity[1])]
    }
}

impl<S: Simd> Pair<S> {
    /// Adds the pair's term of dv/dt.
    #[inline(always)]
    fn add_acceleration(&self, pressure: f32x8<S>, linear_viscosity: f32, sum: &mut [f32x8<S>; 2]) {
        let strain = self.separation_rate / (self.squared_distance + SOFTENING);
        let viscosity = strain
            .min(0.0)
            .mul_sub(QUADRATIC_VISCOSITY * SMOOTHING_LENGTH * SMOOTHING_LENGTH, linear_viscosity);
        let overlap = (self.kernel_base - (1.0 - CORE_RADIUS / SUPPORT_RADIUS)).max(0.0);
        let force =
            viscosity.mul_add(strain, overlap.mul_add(CORE_STIFFNESS, pressure)) * self.weight;
        *sum = [force.mul_add(self.offset[0], sum[0]), force.mul_add(self.offset[1], sum[1])];
    }
}
