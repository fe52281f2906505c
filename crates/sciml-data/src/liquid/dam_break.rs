//! The collapse of a column of water, the standard check of a free-surface solver.

use super::{Block, LiquidRun, Scene};
use crate::{Error, checks::require_parameter};
use ndarray::{Array2, Axis};

/// The column's width a in the experiment of Koshizuka and Oka, in metres.
const WIDTH: f64 = 0.146;

/// The end and the frame interval in t√(2g/a). The front meets the far wall at about 3.
const END_TIME: f64 = 3.0;
const FRAME_INTERVAL: f64 = 0.025;

/// A column of width a and height 2a against the left wall of a tank of side 4a.
///
/// The walls are free-slip, since water's boundary layer stays below 0.5 mm, far less than a
/// particle.
#[derive(Clone, Debug)]
pub struct DamBreak {
    /// The scene, which may be changed before it is run.
    pub scene: Scene,
}

impl DamBreak {
    /// The column with `resolution` particles along its width.
    pub fn new(resolution: usize) -> Result<Self, Error> {
        require_parameter(
            resolution >= 2,
            "the resolution",
            resolution as f64,
            "at least 2 particles",
        )?;
        let mut scene = Scene::new([4.0 * WIDTH; 2], WIDTH / resolution as f64, 1.0);
        scene.blocks.push(Block { min: [0.0; 2], max: [WIDTH, 2.0 * WIDTH], velocity: [0.0; 2] });
        let mut case = Self { scene };
        case.scene.duration = END_TIME * case.compute_time_unit();
        case.scene.frame_interval = Some(FRAME_INTERVAL * case.compute_time_unit());
        Ok(case)
    }

    /// The pairs [t√(2g/a), z/a] of a run, where z is the leading edge of the foremost particle.
    pub fn compute_front(&self, run: &LiquidRun) -> Result<Array2<f64>, Error> {
        let (times, points) = (run.data.array("times")?, run.data.array("points")?);
        let x_coordinates = points.index_axis(Axis(2), 0);
        Ok(Array2::from_shape_fn((times.len(), 2), |(frame, column)| match column {
            0 => times[frame] / self.compute_time_unit(),
            _ => {
                let max_x = x_coordinates.index_axis(Axis(0), frame).fold(0.0, |max, x| x.max(max));
                (max_x + self.scene.spacing / 2.0) / WIDTH
            }
        }))
    }

    fn compute_time_unit(&self) -> f64 {
        (WIDTH / (-2.0 * self.scene.gravity[1])).sqrt()
    }
}
