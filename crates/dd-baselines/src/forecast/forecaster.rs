//! The trait of all particle models.

use std::path::Path;

use ndarray::{Array2, Array3, ArrayView3, Axis, s};

use super::{HISTORY, Motion, Recent, motion::wrap_into_box};
use crate::{
    Error, Result, Saved,
    error::{require, require_shape},
};

/// The most values in a rollout, 8 GB.
const MAX_VALUES: usize = 1 << 30;

/// A model of how particles move.
///
/// A model says only how far each particle goes next. Stepping, rolling out, emission, driven
/// particles and periodic boundaries are the same for all.
pub trait Forecaster {
    /// Its name in reports and files.
    fn name(&self) -> &'static str;

    /// Learns from the `training` runs, and makes its choices on the `tuning` runs, if any.
    fn fit(&mut self, training: &[Motion], tuning: &[Motion]) -> Result<()>;

    /// Each particle's displacement [n, d] to the next frame.
    fn advance(&self, recent: &Recent) -> Result<Array2<f64>>;

    /// The displacement to the frame before, from what follows it, shown with time reversed.
    ///
    /// By default the past is guessed by constant acceleration, and the acceleration that
    /// [`advance`](Self::advance) then gives is taken off the velocity.
    fn predict_backward_displacement(&self, reversed: &Recent) -> Result<Array2<f64>> {
        let (velocity, mut guess) = (reversed.velocity(), reversed.clone());
        let change = &reversed.velocities.index_axis(Axis(0), 1) - &velocity;
        for (back, mut past) in guess.velocities.outer_iter_mut().enumerate() {
            past.assign(&(&change * (back + 1) as f64 - velocity));
        }
        Ok(self.advance(&guess)? - guess.velocity() + velocity)
    }

    /// The model as it is stored.
    fn to_saved(&self) -> Result<Saved>;

    /// The inverse of [`to_saved`](Self::to_saved).
    fn from_saved(saved: &Saved) -> Result<Self>
    where
        Self: Sized;

    /// Writes the model atomically.
    fn save(&self, path: &Path) -> Result<()> {
        self.to_saved()?.write(path)
    }

    /// Reads a model of this type; [`load_forecaster`](crate::load_forecaster) reads any of this crate's.
    fn load(path: &Path) -> Result<Self>
    where
        Self: Sized,
    {
        Self::from_saved(&Saved::read(path)?)
    }

    /// The positions [N, d] in the frame after `frame`, with NaN for absent particles.
    fn predict_next_frame(&self, motion: &Motion, frame: usize) -> Result<Array2<f64>> {
        Ok(self.roll_out(motion, frame, 1)?.index_axis_move(Axis(0), 0))
    }

    /// The positions [steps, N, d] after `frame`, each from the model's own earlier ones. Beyond
    /// the run's end, no particle comes or goes and driven ones rest.
    fn roll_out(&self, motion: &Motion, frame: usize, steps: usize) -> Result<Array3<f64>> {
        roll_out_on_host(self, motion, frame, steps)
    }

    /// The positions [N, d] in the frame before `frame`, from it and those after it.
    fn predict_previous_frame(&self, motion: &Motion, frame: usize) -> Result<Array2<f64>> {
        motion.require_frame(frame)?;
        let span = (motion.get_frame_count() - 1 - frame, 1);
        let frames = roll_out_paths(
            self.name(),
            motion,
            motion.get_directed_paths(true),
            span,
            &|recent| self.predict_backward_displacement(recent),
        )?;
        Ok(frames.index_axis_move(Axis(0), 0))
    }
}

pub(crate) fn validate_rollout(motion: &Motion, frame: usize, steps: usize) -> Result<()> {
    motion.require_frame(frame)?;
    let max_steps = MAX_VALUES / (motion.get_particle_count() * motion.boundaries.len()).max(1);
    let expected = format_args!("at most {max_steps}, to fit in memory");
    require(steps <= max_steps, "the number of steps", steps, expected)
}

/// The default [`Forecaster::roll_out`].
pub(crate) fn roll_out_on_host(
    model: &(impl Forecaster + ?Sized),
    motion: &Motion,
    frame: usize,
    steps: usize,
) -> Result<Array3<f64>> {
    validate_rollout(motion, frame, steps)?;
    let paths = motion.get_directed_paths(false);
    roll_out_paths(model.name(), motion, paths, (frame, steps), &|recent| model.advance(recent))
}

fn roll_out_paths(
    model: &'static str,
    motion: &Motion,
    paths: ArrayView3<f64>,
    (frame, steps): (usize, usize),
    displacements: &dyn Fn(&Recent) -> Result<Array2<f64>>,
) -> Result<Array3<f64>> {
    let (past, (frames, _, dimension)) = (frame.min(HISTORY), paths.dim());
    let sources = (frame - past..=frame + steps).map(|source| source.min(frames - 1));
    let mut work = paths.select(Axis(0), &Vec::from_iter(sources));
    for now in past..past + steps {
        let recent = Recent::new(motion, work.view(), now);
        if recent.ids.is_empty() {
            continue;
        }
        let steps_by_particle = displacements(&recent)?;
        let expected = format_args!("{:?}, as the positions", recent.positions.shape());
        require_shape(
            steps_by_particle.dim() == recent.positions.dim(),
            "displacements",
            steps_by_particle.shape(),
            expected,
        )?;
        for (row, &id) in recent.ids.iter().enumerate() {
            let is_new = now == 0 || work[[now - 1, id, 0]].is_nan();
            if is_new || recent.driven[row] || work[[now + 1, id, 0]].is_nan() {
                continue;
            }
            for axis in 0..dimension {
                let position = recent.positions[[row, axis]] + steps_by_particle[[row, axis]];
                if !position.is_finite() {
                    return Err(Error::Diverged { model, step: now - past + 1 });
                }
                work[[now + 1, id, axis]] = position;
            }
        }
    }
    let mut forecast = work.slice(s![past + 1.., .., ..]).as_standard_layout().into_owned();
    forecast.outer_iter_mut().for_each(|points| wrap_into_box(&motion.boundaries, points));
    Ok(forecast)
}
