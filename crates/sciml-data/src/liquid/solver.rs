//! Time stepping: drift, kick, drift, with the density half a step out of phase.
//!
//! Updating density and velocity alternately is a leapfrog scheme for sound waves, which is stable
//! at steps several times as long as those of schemes that update both at once.

use super::{
    forces::Targets,
    neighbours::{CellGrid, SKIN, TILE_GROUPS, Tile},
    particles::{Group, LANES, LocalState, Particle, Particles},
    physics::Physics,
    walls::Mirrors,
};
use fearless_simd::{f32x8, prelude::*};
use rayon::prelude::*;
use sciml_base::dispatch_simd;

/// With fewer particles, synchronisation costs more than threads gain.
const MIN_PARALLEL_PARTICLES: usize = 1024;

#[derive(Clone, Copy)]
enum Stage {
    Density,
    Velocity,
}

pub(super) struct SphSolver {
    physics: Physics,
    step: f32,
    /// Whether to use all threads; false when whole runs are simulated in parallel.
    allows_threads: bool,
    particles: Particles,
    /// The groups being written, while those in `particles` are read.
    next: Vec<Group>,
    mirrors: Mirrors,
    grid: CellGrid,
    tiles: Vec<Tile>,
    unsorted: Vec<Particle>,
}

impl SphSolver {
    pub fn new(physics: Physics, step: f32, allows_threads: bool) -> Self {
        Self {
            grid: CellGrid::new(physics.size),
            physics,
            step,
            allows_threads,
            particles: Particles::default(),
            next: Vec::new(),
            mirrors: Mirrors::default(),
            tiles: Vec::new(),
            unsorted: Vec::new(),
        }
    }

    pub fn get_particle_count(&self) -> usize {
        self.particles.count
    }

    /// Each particle, with its kernel sum.
    pub fn iter_particles(&self) -> impl Iterator<Item = (Particle, f32)> {
        let groups = &self.particles.groups;
        let kernel_sum = (0..self.particles.local_states.len()).flat_map(move |index| {
            let near = self.tiles[index / TILE_GROUPS].get_neighbours(index % TILE_GROUPS);
            dispatch_simd!(simd => Targets::load_group(simd, &groups[index]).compute_kernel_sum(groups, near, &self.physics).to_array())
        });
        (0..self.get_particle_count())
            .map(|index| self.particles.get_particle(index))
            .zip(kernel_sum)
    }

    /// Adds any new particles, sorts all into groups, and lists their neighbours.
    pub fn rebuild_neighbour_lists(&mut self, new: impl IntoIterator<Item = Particle>) {
        self.unsorted.clear();
        self.unsorted
            .extend((0..self.particles.count).map(|index| self.particles.get_particle(index)));
        self.unsorted.extend(new);
        self.particles
            .rebuild_groups(&self.unsorted, self.grid.compute_serpentine_order(&self.unsorted));
        self.mirrors.create_images(&mut self.particles, &self.physics);
        self.grid.bin_particles(&self.particles, self.mirrors.get_image_count());
        self.next.resize(self.particles.groups.len(), bytemuck::Zeroable::zeroed());

        let liquid = &self.particles.groups[..self.particles.local_states.len()];
        self.tiles.resize(liquid.len().div_ceil(TILE_GROUPS), Tile::default());
        let first_image = (liquid.len() * LANES) as u32;
        let list =
            |(tile, groups): (&mut Tile, _)| tile.build_lists(&self.grid, groups, first_image);
        if self.should_parallelize() {
            self.tiles.par_iter_mut().zip(liquid.par_chunks(TILE_GROUPS)).for_each(list);
        } else {
            self.tiles.iter_mut().zip(liquid.chunks(TILE_GROUPS)).for_each(list);
        }
    }

    /// Takes one step. Returns `None` if a particle exceeds the speed of sound, which indicates an
    /// instability.
    pub fn take_step(&mut self) -> Option<()> {
        self.take_half_step(Stage::Density)?;
        self.take_half_step(Stage::Velocity)
    }

    fn should_parallelize(&self) -> bool {
        self.allows_threads
            && self.get_particle_count() >= MIN_PARALLEL_PARTICLES
            && rayon::current_num_threads() > 1
    }

    fn take_half_step(&mut self, stage: Stage) -> Option<()> {
        let allows_threads = self.should_parallelize();
        let Particles { groups, local_states, .. } = &mut self.particles;
        let half_step = HalfStep { stage, step: self.step, physics: &self.physics, groups };
        let update_tile = |(index, ((next, local_states), tile))| dispatch_simd!(simd => half_step.update_tile(simd, index * TILE_GROUPS, tile, next, local_states));
        let max_squared_displacement = if allows_threads {
            let next = self.next.par_chunks_mut(TILE_GROUPS);
            let tiles = next.zip(local_states.par_chunks_mut(TILE_GROUPS)).zip(&self.tiles);
            tiles.enumerate().map(update_tile).reduce(|| 0.0, f32::max)
        } else {
            let next = self.next.chunks_mut(TILE_GROUPS);
            let tiles = next.zip(local_states.chunks_mut(TILE_GROUPS)).zip(&self.tiles);
            tiles.enumerate().map(update_tile).fold(0.0, f32::max)
        };
        std::mem::swap(groups, &mut self.next);
        // The no-slip condition applies only to the next stage's forces. In the density equation it
        // would add a spurious divergence.
        self.mirrors.is_no_slip = self.physics.no_slip && matches!(stage, Stage::Density);
        if max_squared_displacement.is_infinite() {
            return None;
        } else if max_squared_displacement > SKIN * SKIN / 4.0 {
            self.rebuild_neighbour_lists([]);
        } else {
            self.mirrors.update_images(&mut self.particles, &self.physics);
        }
        Some(())
    }
}

/// Half a step: the update of density or of velocity, and half the drift.
struct HalfStep<'a> {
    stage: Stage,
    step: f32,
    physics: &'a Physics,
    groups: &'a [Group],
}

impl HalfStep<'_> {
    /// Returns the largest squared displacement since the neighbour search, or infinity on an
    /// instability.
    #[inline(always)]
    fn update_tile<S: Simd>(
        &self,
        simd: S,
        first: usize,
        tile: &Tile,
        next: &mut [Group],
        local_states: &mut [LocalState],
    ) -> f32 {
        let mut max_squared_displacement = f32x8::splat(simd, 0.0);
        for (index, (next, local_state)) in next.iter_mut().zip(local_states).enumerate() {
            let mut own = Targets::load_group(simd, &self.groups[first + index]);
            match self.stage {
                Stage::Density => {
                    let rate = own.compute_density_rate(
                        self.groups,
                        tile.get_neighbours(index),
                        self.physics,
                    );
                    own.relative_density = rate.mul_add(self.step, own.relative_density);
                    own.volume = f32x8::splat(simd, 1.0) / (own.relative_density + 1.0);
                }
                Stage::Velocity => {
                    let [ax, ay] = own.compute_acceleration(
                        self.groups,
                        tile.get_neighbours(index),
                        self.physics,
                    );
                    let prescribed_steps =
                        f32x8::load_array_ref(simd, &local_state.prescribed_steps);
                    let free_step = (-prescribed_steps + 1.0).max(0.0).min(1.0) * self.step;
                    let [u, v] = own.velocity;
                    own.velocity = [ax.mul_add(free_step, u), ay.mul_add(free_step, v)];
                    local_state.prescribed_steps = (prescribed_steps - 1.0).max(0.0).to_array();
                }
            }
            let [u, v] = own.velocity;
            if !u.mul_add(u, v * v).simd_lt(1.0).all_true() {
                return f32::INFINITY;
            }
            (next.relative_density, next.volume) =
                (own.relative_density.to_array(), own.volume.to_array());
            let (dx, dy) = (
                self.update_position(0, u, next, local_state),
                self.update_position(1, v, next, local_state),
            );
            max_squared_displacement = max_squared_displacement.max(dx.mul_add(dx, dy * dy));
        }
        max_squared_displacement.reduce_max()
    }

    /// Moves along one axis. A particle that crosses a wall is reflected.
    #[inline(always)]
    fn update_position<S: Simd>(
        &self,
        axis: usize,
        speed: f32x8<S>,
        next: &mut Group,
        local_state: &mut LocalState,
    ) -> f32x8<S> {
        let listed_position = f32x8::load_array_ref(speed.simd, &local_state.listed_position[axis]);
        let displacement = speed.mul_add(0.5 * self.step, local_state.displacement[axis]);
        let position = listed_position + displacement;
        let overshoot = position - position.max(0.0).min(self.physics.size[axis]);
        let displacement = overshoot.mul_add(-2.0, displacement);
        next.position[axis] = overshoot.mul_add(-2.0, position).to_array();
        next.velocity[axis] = overshoot.simd_eq(0.0).select(speed, -speed).to_array();
        local_state.displacement[axis] = displacement.to_array();
        displacement
    }
}
