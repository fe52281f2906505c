//! Particles in groups of eight, one per SIMD lane.
//!
//! Lengths are in spacings and speeds in the speed of sound, so single precision suffices at any
//! scale.

use bytemuck::Zeroable;

/// One AVX2 register or two of NEON. It is fixed, so that every machine forms the same groups.
pub(super) const LANES: usize = 8;

pub(super) type Lanes = [f32; LANES];

#[derive(Clone, Copy, Debug)]
pub(super) struct Particle {
    pub position: [f32; 2],
    pub velocity: [f32; 2],
    /// ρ/ρ₀ − 1, which is also the pressure over ρ₀c².
    pub relative_density: f32,
    /// The remaining steps for which a nozzle prescribes its velocity.
    pub prescribed_steps: f32,
    pub id: u32,
}

/// The state of eight particles that their neighbours read.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(32))]
pub(super) struct Group {
    pub position: [Lanes; 2],
    pub velocity: [Lanes; 2],
    pub relative_density: Lanes,
    /// ρ₀/ρ.
    pub volume: Lanes,
}

/// The state of eight particles that only they read.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(32))]
pub(super) struct LocalState {
    /// The positions when the neighbours were listed.
    pub listed_position: [Lanes; 2],
    /// The displacement since then. A separate sum keeps increments below the rounding of a
    /// position.
    pub displacement: [Lanes; 2],
    pub prescribed_steps: Lanes,
    pub id: [u32; LANES],
}

/// Groups of liquid, followed by groups of its mirror images in the walls.
#[derive(Default)]
pub(super) struct Particles {
    pub groups: Vec<Group>,
    /// One for each group of liquid.
    pub local_states: Vec<LocalState>,
    /// The last group is padded with copies of its last particle, which are in no neighbour list.
    pub count: usize,
}

impl Particles {
    #[inline]
    pub fn get_particle(&self, index: usize) -> Particle {
        let (group, local_state) = (&self.groups[index / LANES], &self.local_states[index / LANES]);
        let lane = index % LANES;
        Particle {
            position: self.get_position(index),
            velocity: [group.velocity[0][lane], group.velocity[1][lane]],
            relative_density: group.relative_density[lane],
            prescribed_steps: local_state.prescribed_steps[lane],
            id: local_state.id[lane],
        }
    }

    #[inline]
    pub fn get_position(&self, index: usize) -> [f32; 2] {
        let [x, y] = &self.groups[index / LANES].position;
        [x[index % LANES], y[index % LANES]]
    }

    /// Replaces the liquid by `particles` in the given order, and drops the images.
    pub fn rebuild_groups(&mut self, particles: &[Particle], order: &[u32]) {
        self.count = order.len();
        self.groups.resize(order.len().div_ceil(LANES), Group::zeroed());
        self.local_states.resize(self.groups.len(), LocalState::zeroed());
        let slots = self.groups.iter_mut().zip(&mut self.local_states);
        for ((group, local_state), members) in slots.zip(order.chunks(LANES)) {
            for lane in 0..LANES {
                let particle = &particles[members[lane.min(members.len() - 1)] as usize];
                for axis in 0..2 {
                    group.position[axis][lane] = particle.position[axis];
                    group.velocity[axis][lane] = particle.velocity[axis];
                }
                group.relative_density[lane] = particle.relative_density;
                (local_state.prescribed_steps[lane], local_state.id[lane]) =
                    (particle.prescribed_steps, particle.id);
            }
            group.volume =
                group.relative_density.map(|relative_density| 1.0 / (1.0 + relative_density));
            (local_state.listed_position, local_state.displacement) =
                (group.position, Zeroable::zeroed());
        }
    }
}
