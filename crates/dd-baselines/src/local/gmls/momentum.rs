//! Accelerations that conserve momentum, except for a uniform body force and wall forces.
//!
//! Each particle i outputs a vector σ_iα per monomial, and aⱼ = g + nⱼ σ_j0 + Σᵢ Σ_{|α|>0} s_ijα
//! σ_iα, where n is the wall proximity. That is the weak divergence of a stress. The stencils s
//! reproduce constants, so Σⱼ s_ijα = 0, and the last term sums to zero.

use gmls_core::DampedStencils;

use crate::ParticleFeatures;

pub(super) struct StressDivergence {
    dimension: usize,
    wall_proximity: Vec<f32>,
}

impl StressDivergence {
    pub fn new(particles: &ParticleFeatures) -> Self {
        Self {
            dimension: particles.periods.len(),
            wall_proximity: particles.compute_wall_proximity(),
        }
    }

    /// Calls `visit` with each term's factor, and its indices in the stresses [particle, monomial,
    /// axis] and in the accelerations.
    #[inline(always)]
    fn visit_terms(
        &self,
        stencils: &DampedStencils<f32>,
        mut visit: impl FnMut(f32, usize, usize),
    ) {
        let (dimension, basis_size) = (self.dimension, stencils.get_basis_size());
        for (particle, &wall_proximity) in self.wall_proximity.iter().enumerate() {
            let (neighbours, weights) = stencils.get_stencil(particle);
            for axis in 0..dimension {
                let get_stress_index =
                    |monomial: usize| (particle * basis_size + monomial) * dimension + axis;
                visit(wall_proximity, get_stress_index(0), particle * dimension + axis);
                for (&neighbour, weights) in neighbours.iter().zip(weights.chunks_exact(basis_size))
                {
                    for (monomial, &weight) in weights.iter().enumerate().skip(1) {
                        visit(
                            weight,
                            get_stress_index(monomial),
                            neighbour as usize * dimension + axis,
                        );
                    }
                }
            }
        }
    }

    pub fn compute_accelerations(
        &self,
        stencils: &DampedStencils<f32>,
        stresses: &[f32],
        body_force: &[f32],
    ) -> Vec<f32> {
        let mut sums = body_force.repeat(self.wall_proximity.len());
        self.visit_terms(stencils, |factor, stress, sum| sums[sum] += factor * stresses[stress]);
        sums
    }

    /// The gradients with respect to the stresses and the body force.
    pub fn backward(
        &self,
        stencils: &DampedStencils<f32>,
        output_gradient: &[f32],
    ) -> [Vec<f32>; 2] {
        let mut stress_gradient = vec![0.0; output_gradient.len() * stencils.get_basis_size()];
        self.visit_terms(stencils, |factor, stress, sum| {
            stress_gradient[stress] += factor * output_gradient[sum]
        });
        let sum_axis = |axis: usize| output_gradient[axis..].iter().step_by(self.dimension).sum();
        [stress_gradient, (0..self.dimension).map(sum_axis).collect()]
    }
}
