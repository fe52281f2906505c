//! The time loop of a scene.

use super::{
    RunSummary, Scene,
    frames::Frames,
    particles::Particle,
    physics::Physics,
    schedule::{Entry, schedule_entries},
    solver::SphSolver,
};
use crate::{Dataset, Error, checks::require_parameter};
use sciml_base::{Progress, ProgressStage};
use std::{ops::Range, time::Instant};

/// More steps would take days, and indicate a wrong unit in the scene.
const MAX_STEPS: f64 = 1e9;

/// A finished simulation.
#[derive(Clone, Debug)]
pub struct LiquidRun {
    /// The trajectory, ready for [`write`](crate::write()):
    ///
    /// | Array | Shape | Holds |
    /// |---|---|---|
    /// | `points`, `velocity` | `[T, N, 2]` | NaN until the particle is emitted |
    /// | `density` | `[T, N]` | Likewise; the pressure is `sound_speed`² (ρ − ρ₀) |
    /// | `mask` | `[T, N]` | 1 until the particle is emitted, then 0 |
    /// | `times` | `[T]` | |
    /// | `emitter` | `[N]` | The particle's emitter from 0, or −1 for a block |
    /// | `emission_time` | `[N]` | Non-decreasing |
    /// | `emission_point`, `emission_velocity` | `[N, 2]` | |
    /// | `bounds` | `[2, 2]` | The box's low and high end on each axis |
    /// | `spacing`, `sound_speed`, `version` | scalars | |
    pub data: Dataset,
    /// Its cost and error measures.
    pub summary: RunSummary,
}

/// The frames to simulate, and the particles that are present in the first, in order of id.
pub(super) struct Restart {
    pub frames: Range<usize>,
    pub particles: Vec<Particle>,
}

impl Scene {
    /// Simulates the scene on all threads. The result does not depend on their number.
    pub fn run_simulation(&self) -> Result<LiquidRun, Error> {
        self.run_with_progress(&Progress::default())
    }

    /// As [`run_simulation`](Self::run_simulation), reporting the stage `simulating frames` to
    /// `progress`, which can cancel the run after any frame.
    pub fn run_with_progress(&self, progress: &Progress) -> Result<LiquidRun, Error> {
        let stage = progress.start_stage("simulating frames", Some(self.get_frame_count() as u64));
        // On a pool thread, the short parallel passes start without waking a pool thread first.
        rayon::scope(|_| simulate_scene(self, None, true, &stage))
    }
}

/// Advances `stage` by one for each frame.
pub(super) fn simulate_scene(
    scene: &Scene,
    restart: Option<Restart>,
    allows_threads: bool,
    stage: &ProgressStage,
) -> Result<LiquidRun, Error> {
    let started = Instant::now();
    let entries = schedule_entries(scene)?;
    let (physics, sound_speed) = (Physics::from_scene(scene), scene.get_sound_speed());
    let time_unit = scene.spacing / sound_speed;
    let steps_per_frame =
        (scene.get_frame_interval() / time_unit / physics.compute_max_step()).ceil();
    let steps = steps_per_frame * (scene.get_frame_count() - 1) as f64;
    let remedy = "at most 1e9; check the units of `spacing`, `duration` and `viscosity`";
    require_parameter(steps <= MAX_STEPS, "the number of time steps", steps, remedy)?;
    let step = scene.get_frame_interval() / steps_per_frame;

    let mut solver = SphSolver::new(physics, (step / time_unit) as f32, allows_threads);
    let mut pending = PendingParticles::new(scene, &entries, step);
    let mut frames = Frames::new(scene, &entries);
    let mut summary = RunSummary { particles: entries.len(), ..RunSummary::default() };
    let mut frame_range = 0..scene.get_frame_count();
    if let Some(Restart { frames, particles }) = restart {
        pending.queue.retain(|&id| id >= particles.len());
        solver.rebuild_neighbour_lists(particles);
        summary.steps = frames.start as u64 * steps_per_frame as u64;
        frame_range = frames;
    }
    pending.admit_due_particles(summary.steps as f64 * step, &mut solver);
    for frame in frame_range {
        while summary.steps < frame as u64 * steps_per_frame as u64 {
            summary.steps += 1;
            summary.particle_steps += solver.get_particle_count() as u64;
            let time = summary.steps as f64 * step;
            solver.take_step().ok_or(Error::Unstable { time, sound_speed })?;
            pending.admit_due_particles(time, &mut solver);
        }
        frames.record_frame(frame, &solver, &mut summary);
        stage.advance_by(1)?;
    }
    let data = frames.into_dataset();
    Ok(LiquidRun {
        data,
        summary: RunSummary { seconds: started.elapsed().as_secs_f64(), ..summary },
    })
}

/// The particles that are not yet in the solver.
struct PendingParticles<'a> {
    scene: &'a Scene,
    entries: &'a [Entry],
    step: f64,
    /// The next particle to enter is last.
    queue: Vec<usize>,
}

impl<'a> PendingParticles<'a> {
    fn new(scene: &'a Scene, entries: &'a [Entry], step: f64) -> Self {
        let mut queue: Vec<usize> = (0..entries.len()).collect();
        let due = |&id: &usize| entries[id].time - entries[id].lead_time;
        queue.sort_by(|a, b| due(b).total_cmp(&due(a)));
        Self { scene, entries, step, queue }
    }

    fn admit_due_particles(&mut self, time: f64, solver: &mut SphSolver) {
        // The tolerance admits a particle that is due at a frame's time despite rounding.
        let horizon = time + 1e-6 * self.step;
        let is_due = |&&id: &&usize| self.entries[id].time - self.entries[id].lead_time <= horizon;
        let due = self.queue.iter().rev().take_while(is_due).count();
        if due == 0 {
            return;
        }
        let (spacing, size, sound_speed) =
            (self.scene.spacing, self.scene.size, self.scene.get_sound_speed());
        solver.rebuild_neighbour_lists(self.queue.drain(self.queue.len() - due..).map(|id| {
            let entry = &self.entries[id];
            let time_to_entry = entry.time - time;
            let compute_coordinate = |i: usize| {
                (entry.position[i] - time_to_entry * entry.velocity[i]).clamp(0.0, size[i])
            };
            Particle {
                position: [0, 1].map(|axis| (compute_coordinate(axis) / spacing) as f32),
                velocity: entry.velocity.map(|speed| (speed / sound_speed) as f32),
                relative_density: (entry.kinematic_pressure / (sound_speed * sound_speed)) as f32,
                prescribed_steps: (time_to_entry / self.step).max(0.0) as f32,
                id: id as u32,
            }
        }));
    }
}
