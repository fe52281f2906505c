//! Restarts a simulation from a stored frame, with a small perturbation.

use super::{
    Scene,
    particles::Particle,
    run::{Restart, simulate_scene},
    schedule::schedule_entries,
};
use crate::{
    Dataset, Error, Progress,
    checks::{require_non_negative, require_parameter},
};
use ndarray::{Array3, s};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

impl Scene {
    /// The positions `[steps, N, 2]` after `frame` of this scene's `run`, simulated again from that
    /// frame with each coordinate shifted by up to `shift` spacings.
    ///
    /// Their distance from the stored positions is the error that chaos imposes on any model.
    pub fn run_on(
        &self,
        run: &Dataset,
        frame: usize,
        steps: usize,
        shift: f64,
        seed: u64,
    ) -> Result<Array3<f64>, Error> {
        self.run_on_with_progress(run, frame, steps, shift, seed, &Progress::default())
    }

    /// As [`run_on`](Self::run_on), reporting the stage `simulating frames` to `progress`.
    pub fn run_on_with_progress(
        &self,
        run: &Dataset,
        frame: usize,
        steps: usize,
        shift: f64,
        seed: u64,
        progress: &Progress,
    ) -> Result<Array3<f64>, Error> {
        require_non_negative("the shift", shift)?;
        let (count, last) = (schedule_entries(self)?.len(), frame.saturating_add(steps));
        require_parameter(
            last < self.get_frame_count(),
            "the last frame",
            last as f64,
            "within the run",
        )?;
        let lengths = [Some(self.get_frame_count()), Some(count), Some(2)];
        let points = run.get_variable("points")?.view_oriented(&lengths)?;
        let velocity = run.get_variable("velocity")?.view_oriented(&lengths)?;
        let density = run.get_variable("density")?.view_oriented(&lengths[..2])?;
        let (sound_speed, mut rng) = (self.get_sound_speed(), ChaCha8Rng::seed_from_u64(seed));
        let particle = |id: usize| Particle {
            position: [0, 1].map(|axis| {
                let coordinate = points[[frame, id, axis]] / self.spacing;
                let shifted = coordinate + shift * rng.random_range(-1.0..1.0);
                shifted.clamp(0.0, self.size[axis] / self.spacing) as f32
            }),
            velocity: [0, 1].map(|axis| (velocity[[frame, id, axis]] / sound_speed) as f32),
            relative_density: (density[[frame, id]] / self.density - 1.0) as f32,
            prescribed_steps: 0.0,
            id: id as u32,
        };
        let present = (0..count).take_while(|&id| !density[[frame, id]].is_nan());
        let restart =
            Restart { frames: frame..last + 1, particles: present.map(particle).collect() };
        let stage = progress.start_stage("simulating frames", Some(steps as u64 + 1));
        let restarted = rayon::scope(|_| simulate_scene(self, Some(restart), true, &stage))?;
        Ok(restarted.data.array("points")?.slice(s![frame + 1..=last, .., ..]).to_owned())
    }
}
