//! The input features of a local network, in units that are estimated from the training data.

use ndarray::{Array2, ArrayView2, Axis, Zip, s};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::{
    Boundary, Example, Examples, HISTORY, Recent, Result, forecast::motion::list_periods,
    neural::scaling::Scaling,
};

/// The number of frames from which the units are estimated.
const STATISTICS_FRAME_COUNT: usize = 100;
/// The range of the wall features in spacings: from a particle, and from its extrapolated position.
pub(super) const WALL_RANGES: [f64; 2] = [6.0, 1.5];
/// The bound of a saturated feature.
pub(super) const SATURATION_LIMIT: f32 = 4.0;

/// Close to the identity for small values, and bounded for the outliers of a splash.
#[inline(always)]
pub(super) fn saturate_value(value: f32) -> f32 {
    value / (1.0 + value * value / (SATURATION_LIMIT * SATURATION_LIMIT)).sqrt()
}

/// The particles of one frame.
#[derive(Clone, Debug)]
pub struct ParticleFeatures {
    /// [n, d]: the positions extrapolated by one frame at constant velocity, so that particles
    /// about to collide are neighbours. The unit is the median distance between nearest neighbours.
    pub positions: Array2<f64>,
    /// The period of each axis in those units, or 0.
    pub periods: Vec<f64>,
    /// [n, (`HISTORY` + 4) d + 1]: the normalised velocity; its earlier changes, newest first, in
    /// units of the acceleration, and 0 beyond [`history`](crate::Local::history); the proximity of
    /// each axis's lower and upper wall, from 0 to 1, at the current and the extrapolated position;
    /// and 1 for a driven particle.
    pub features: Array2<f32>,
}

impl ParticleFeatures {
    /// Per particle, from 0 beyond the range of all walls to 1 at a wall.
    pub(super) fn compute_wall_proximity(&self) -> Vec<f32> {
        let dimension = self.periods.len();
        let walls = self.features.slice(s![.., HISTORY * dimension..(HISTORY + 4) * dimension]);
        walls.outer_iter().map(|row| row.sum().min(1.0)).collect()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Units {
    pub spacing: f64,
    /// The number of velocities that are read.
    pub history: usize,
    pub velocities: Scaling,
    pub accelerations: Scaling,
}

impl Example<'_> {
    pub(super) fn compute_accelerations(&self) -> Array2<f64> {
        (&self.next - &self.recent.velocity()).select(Axis(0), &self.scored)
    }
}

impl Units {
    pub fn from_examples(examples: &Examples, history: usize) -> Result<Self> {
        let (mut velocities, mut accelerations) = (Vec::new(), Vec::new());
        for example in examples.spread(STATISTICS_FRAME_COUNT) {
            velocities.push(example.recent.velocity().select(Axis(0), &example.scored));
            accelerations.push(example.compute_accelerations());
        }
        let [velocities, accelerations] = [velocities, accelerations].map(|parts| {
            let views: Vec<ArrayView2<f64>> = parts.iter().map(|part| part.view()).collect();
            Scaling::from_rows(
                ndarray::concatenate(Axis(0), &views).expect("the runs have one dimension").view(),
            )
        });
        Ok(Self {
            spacing: examples.compute_median_spacing(STATISTICS_FRAME_COUNT)?.unwrap_or(1.0),
            history,
            velocities,
            accelerations,
        })
    }

    pub fn get_dimension(&self) -> usize {
        self.velocities.columns.len().min(self.accelerations.columns.len())
    }

    pub fn count_features(&self) -> usize {
        (HISTORY + 4) * self.get_dimension() + 1
    }

    pub fn build_features(&self, recent: &Recent) -> Result<ParticleFeatures> {
        let dimension = self.get_dimension();
        recent.require_dimension(dimension)?;
        let extrapolated = &recent.positions + &recent.velocity();
        let mut features = Array2::zeros((recent.ids.len(), self.count_features()));
        for (axis, &(mean, deviation)) in self.velocities.columns.iter().enumerate().take(dimension)
        {
            let get_velocity = |lag: usize| recent.velocities.slice(s![lag, .., axis]);
            let mut parts = features.slice_mut(s![.., axis..;dimension]);
            parts.column_mut(0).zip_mut_with(&get_velocity(0), |feature, v| {
                *feature = ((v - mean) / deviation) as f32
            });
            let scale = self.compute_rms_acceleration(axis).recip();
            for lag in 1..HISTORY.min(self.history) {
                Zip::from(parts.column_mut(lag))
                    .and(get_velocity(lag - 1))
                    .and(get_velocity(lag))
                    .for_each(|feature, later, earlier| {
                        *feature = saturate_value(((later - earlier) * scale) as f32)
                    });
            }
            let Boundary::Walls(low, high) = recent.boundaries[axis] else { continue };
            for (index, (points, range)) in
                [&recent.positions, &extrapolated].into_iter().zip(WALL_RANGES).enumerate()
            {
                for (side, (wall, inward_sign)) in
                    [(low, 1.0), (high, -1.0)].into_iter().enumerate()
                {
                    let slope = inward_sign / (range * self.spacing);
                    parts.column_mut(HISTORY + 2 * index + side).zip_mut_with(
                        &points.column(axis),
                        |feature, x| {
                            *feature = (1.0 - (x - wall) * slope).clamp(0.0, 2.0) as f32;
                        },
                    );
                }
            }
        }
        let flags = features.column_mut(self.count_features() - 1).into_iter().zip(&recent.driven);
        flags.for_each(|(feature, &driven)| *feature = f32::from(driven));
        Ok(ParticleFeatures {
            positions: extrapolated / self.spacing,
            periods: list_periods(recent.boundaries)
                .iter()
                .map(|period| period / self.spacing)
                .collect(),
            features,
        })
    }

    pub fn compute_rms_acceleration(&self, axis: usize) -> f64 {
        let (mean, deviation) = self.accelerations.columns[axis];
        mean.hypot(deviation)
    }

    /// Adds the random-walk noise of GNS to the velocities, and its sum to the positions. The
    /// target remains the true next velocity, so the network learns to correct the drift of its own
    /// rollouts.
    pub fn add_training_noise(&self, recent: &mut Recent, noise: f64, rng: &mut ChaCha8Rng) {
        for ((row, axis), position) in
            recent.positions.indexed_iter_mut().filter(|(index, _)| !recent.driven[index.0])
        {
            let step = noise * self.accelerations.columns[axis].1 / (HISTORY as f64).sqrt();
            let mut walk = 0.0;
            for velocity in recent.velocities.slice_mut(s![..;-1, row, axis]) {
                walk += step * rng.sample::<f64, _>(StandardNormal);
                *velocity += walk;
                *position += walk;
            }
        }
    }
}
