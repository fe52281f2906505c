//! Seeded scenes of two jets that collide above a basin, and their split.

use super::{Emitter, Scene};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Under Earth's gravity, 2,000 particles make jets that arc for many seconds only in a basin of
/// this size, in metres. At that size surface tension is negligible.
const BASIN: [f64; 2] = [24.0, 14.0];
const SPACING: f64 = 0.25;
const JET_PARTICLES: f64 = 1000.0;
const JET_WIDTH: f64 = 4.0 * SPACING;

/// Ranges of the random settings. Both emitters are above the final pool, which is 5.2 m deep.
const HEIGHTS: Range<f64> = 7.5..10.0;
const GAPS: Range<f64> = 5.0..8.0;
const SPEEDS: Range<f64> = 6.5..9.5;
const ELEVATIONS: Range<f64> = -15.0..45.0;

/// The distance of the emitters' midpoint from the centre of the basin. The ranges are disjoint.
const TRAINING_OFFSETS: Range<f64> = 0.0..2.5;
const VALIDATION_OFFSETS: Range<f64> = 3.5..6.0;

/// The jets' centre lines must cross at least this high, this far from both nozzles, and at this
/// angle.
const MIN_CROSSING_HEIGHT: f64 = 6.0;
const MIN_NOZZLE_DISTANCE: f64 = 2.0;
const MIN_CROSSING_ANGLE: f64 = 60.0;

/// The split that a run belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunSplit {
    /// Fitting: 60% of the runs, each with its own emitter positions.
    Train,
    /// Choosing hyperparameters: 10%, generated as the test runs are.
    Tuning,
    /// Scoring: 15%, with the emitters of a training run at new angles and speeds.
    Test,
    /// Scoring: 15%, with emitters at positions outside the range of the training runs.
    Validation,
}

impl RunSplit {
    /// The split of a run. It does not depend on the number of runs, and the first four runs cover
    /// all splits.
    pub fn from_run_index(run: usize) -> Self {
        match run % 20 {
            1 | 8 | 15 => Self::Test,
            2 | 10 | 17 => Self::Validation,
            3 | 13 => Self::Tuning,
            _ => Self::Train,
        }
    }
}

impl Scene {
    /// Run number `run` of the two-jet data set with this `seed`: 15 s, with a frame every 0.05 s.
    pub fn from_two_jets(seed: u64, run: usize) -> Self {
        let stream = |number: usize| {
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            rng.set_stream(number as u64);
            rng
        };
        let is_training_run = |&run: &usize| RunSplit::from_run_index(run) == RunSplit::Train;
        let (position_run, offsets) = match RunSplit::from_run_index(run) {
            RunSplit::Validation => (run, VALIDATION_OFFSETS),
            _ => ((0..=run).rev().find(is_training_run).unwrap_or(0), TRAINING_OFFSETS),
        };
        let positions = sample_positions(&mut stream(2 * position_run), offsets);
        let mut rng = stream(2 * run + 1);
        let mut scene = Self::new(BASIN, SPACING, 15.0);
        scene.frame_interval = Some(0.05);
        // The loop ends for every pair of positions, since equal jets at about 30° collide.
        while !has_jet_collision(&scene) {
            scene.emitters =
                [0, 1].map(|side| sample_emitter(&mut rng, positions[side], side == 1)).into();
        }
        scene
    }
}

fn sample_positions(rng: &mut ChaCha8Rng, offsets: Range<f64>) -> [[f64; 2]; 2] {
    let side = if rng.random() { 1.0 } else { -1.0 };
    let middle = BASIN[0] / 2.0 + side * rng.random_range(offsets);
    let gap = rng.random_range(GAPS);
    [-0.5, 0.5].map(|half| [middle + half * gap, rng.random_range(HEIGHTS)])
}

fn sample_emitter(rng: &mut ChaCha8Rng, position: [f64; 2], points_left: bool) -> Emitter {
    let (elevation, speed) = (rng.random_range(ELEVATIONS), rng.random_range(SPEEDS));
    Emitter {
        position,
        angle: if points_left { 180.0 - elevation } else { elevation },
        speed,
        width: JET_WIDTH,
        start: 0.0,
        stop: Some(JET_PARTICLES * SPACING * SPACING / (JET_WIDTH * speed)),
    }
}

/// Whether the ballistic trajectories cross at a wide angle, above the pool.
fn has_jet_collision(scene: &Scene) -> bool {
    const SAMPLE_COUNT: usize = 100;
    let [left, right] = &scene.emitters[..] else { return false };
    let compute_trajectory = |jet: &Emitter, x: f64| {
        let (sin, cos) = jet.angle.to_radians().sin_cos();
        let time = (x - jet.position[0]) / (jet.speed * cos);
        let vertical_speed = jet.speed * sin + scene.gravity[1] * time;
        (
            jet.position[1] + (jet.speed * sin + vertical_speed) / 2.0 * time,
            vertical_speed.atan2(jet.speed * cos),
        )
    };
    let (from, to) =
        (left.position[0] + MIN_NOZZLE_DISTANCE, right.position[0] - MIN_NOZZLE_DISTANCE);
    (0..=SAMPLE_COUNT).any(|sample| {
        let x = from + (to - from) * sample as f64 / SAMPLE_COUNT as f64;
        let ((height, heading), (other_height, other_heading)) =
            (compute_trajectory(left, x), compute_trajectory(right, x));
        (height - other_height).abs() < SPACING
            && height > MIN_CROSSING_HEIGHT
            && (heading - other_heading).cos() < MIN_CROSSING_ANGLE.to_radians().cos()
    })
}
