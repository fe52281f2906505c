//! The frames of a run, and their error measures.

use super::{RunSummary, Scene, physics::SPLASH_KERNEL_SUM, schedule::Entry, solver::SphSolver};
use crate::{Dataset, NumberKind};
use ndarray::{Array1, Array2, Array3, arr0, arr1, arr2};

/// The stored frames, in the scene's units.
pub(super) struct Frames<'a> {
    scene: &'a Scene,
    entries: &'a [Entry],
    points: Array3<f64>,
    velocity: Array3<f64>,
    density: Array2<f64>,
}

impl<'a> Frames<'a> {
    pub fn new(scene: &'a Scene, entries: &'a [Entry]) -> Self {
        let points = Array3::from_elem((scene.get_frame_count(), entries.len(), 2), f64::NAN);
        let density = Array2::from_elem((scene.get_frame_count(), entries.len()), f64::NAN);
        Self { scene, entries, velocity: points.clone(), points, density }
    }

    pub fn record_frame(&mut self, frame: usize, solver: &SphSolver, summary: &mut RunSummary) {
        let (scene, sound_speed) = (self.scene, self.scene.get_sound_speed());
        let time = frame as f64 * scene.get_frame_interval();
        let present_count =
            self.entries.partition_point(|entry| entry.time <= time * (1.0 + 1e-12));
        let sides = scene.size.map(|side| (side / scene.spacing) as f32);
        for (particle, kernel_sum) in solver.iter_particles() {
            let id = particle.id as usize;
            if id >= present_count {
                continue;
            }
            for (axis, side) in sides.into_iter().enumerate() {
                let fraction = f64::from(particle.position[axis]) / f64::from(side);
                summary.escapes += u64::from(!(0.0..=1.0).contains(&fraction));
                self.points[[frame, id, axis]] = fraction * scene.size[axis];
                self.velocity[[frame, id, axis]] = f64::from(particle.velocity[axis]) * sound_speed;
            }
            let relative_density = f64::from(particle.relative_density);
            self.density[[frame, id]] = scene.density * (1.0 + relative_density);
            let max_error = match kernel_sum < SPLASH_KERNEL_SUM {
                true => &mut summary.splash_density_error,
                false => &mut summary.density_error,
            };
            *max_error = max_error.max(relative_density.abs());
        }
    }

    pub fn into_dataset(self) -> Dataset {
        let Self { scene, entries, points, velocity, density } = self;
        let collect_scalars =
            |value: fn(&Entry) -> f64| entries.iter().map(value).collect::<Array1<f64>>();
        let collect_vectors =
            |pair: fn(&Entry) -> [f64; 2]| arr2(&entries.iter().map(pair).collect::<Vec<_>>());
        let mask = density.mapv(|value| f64::from(value.is_nan()));
        let times: Vec<f64> =
            (0..scene.get_frame_count()).map(|i| i as f64 * scene.get_frame_interval()).collect();
        let mut data = Dataset::with_version();
        data.insert("points", points).kind = NumberKind::Float32;
        data.insert("velocity", velocity).kind = NumberKind::Float32;
        data.insert("density", density).kind = NumberKind::Float32;
        data.insert("mask", mask).kind = NumberKind::Integer;
        data.insert("times", arr1(&times));
        data.insert("emitter", collect_scalars(|e| e.emitter.map_or(-1.0, |i| i as f64))).kind =
            NumberKind::Integer;
        data.insert("emission_time", collect_scalars(|entry| entry.time));
        data.insert("emission_point", collect_vectors(|entry| entry.position));
        data.insert("emission_velocity", collect_vectors(|entry| entry.velocity));
        data.insert("bounds", arr2(&scene.size.map(|side| [0.0, side])));
        data.insert("spacing", arr0(scene.spacing));
        data.insert("sound_speed", arr0(scene.get_sound_speed()));
        data
    }
}
