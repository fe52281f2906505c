//! Data sets whose `points` are `[T, N, d]`.

use ndarray::{Array1, Array2, Array3, ArrayD, Axis, Ix3, Zip};

use crate::{
    Dataset, Error, NumberKind, Variable,
    mask::MaskQuery,
    metadata::{BOX_NAMES, PER_FRAME_NAMES},
};

/// The positions of particles over time. Particle `n` is the same in every frame.
#[derive(Clone, Debug)]
pub struct ParticleTrajectory {
    /// The positions `[T, N, d]`, row-major, with NaN where a particle is absent.
    pub points: Array3<f64>,
    /// `[T, N]`: whether a particle is present, that is neither masked nor NaN.
    pub present: Array2<bool>,
    /// The times of the frames, if the file states them.
    pub times: Option<Vec<f64>>,
    /// The period of each axis, or 0 for an open one, if the file states them. If the box changes
    /// these are the first frame's, and the array `box_lengths` has all.
    pub periods: Option<Vec<f64>>,
    /// What the reader assumed about the file.
    pub notes: Vec<String>,
}

impl Dataset {
    /// The trajectory in `points` `[T, N, d]`, with any `mask`, `times` and `periods`. A cloud is
    /// one frame.
    pub fn to_trajectory(&self) -> Result<ParticleTrajectory, Error> {
        let mut points = match self.find_moving_points() {
            Some(moving) => {
                let view = moving.get_real_values()?.view().into_dimensionality::<Ix3>();
                view.expect("it has three axes").as_standard_layout().into_owned()
            }
            None => self.points(&[])?.insert_axis(Axis(0)),
        };
        let (frame_count, point_count, dimension) = points.dim();
        let mut present = match self.find_masked_points(frame_count, &[point_count])? {
            Some(is_masked) => !is_masked,
            None => Array2::from_elem((frame_count, point_count), true),
        };
        Zip::from(&mut present).and(points.rows_mut()).for_each(|is_present, mut point| {
            *is_present &= !point.iter().any(|coordinate| coordinate.is_nan());
            if !*is_present {
                point.fill(f64::NAN);
            }
        });
        let times = self.find_vector("times", frame_count)?;
        let periods = self.find_vector("periods", dimension)?;
        Ok(ParticleTrajectory { points, present, times, periods, notes: self.notes.clone() })
    }

    /// Frame `index`, from 0, as a cloud of the particles that are present in it.
    ///
    /// Arrays `[T, N, …]` and `[N, …]` are reduced to those particles, and `times` becomes the
    /// scalar `time`. A cloud is its own frame 0.
    pub fn extract_frame(&self, index: usize) -> Result<Dataset, Error> {
        let frames = self.get_frame_count().unwrap_or(1);
        if index >= frames {
            return Err(Error::Frame { origin: self.get_origin(), index, frames });
        }
        let Some(moving) = self.find_moving_points() else { return Ok(self.clone()) };
        let mut frame = self.slice_frame(moving, index)?;
        frame.variables.retain(|variable| !variable.is_mask());
        frame.remove_absent_points()
    }

    /// Removes the rows of a cloud whose `points` are NaN.
    pub(crate) fn remove_absent_points(self) -> Result<Dataset, Error> {
        let points = self.array("points")?;
        let point_count = points.len_of(Axis(0));
        let is_present = |&row: &usize| !points.index_axis(Axis(0), row).iter().any(|x| x.is_nan());
        let rows = Vec::from_iter((0..point_count).filter(is_present));
        Ok(if rows.len() == point_count { self } else { self.select_rows(&rows, point_count) })
    }

    /// Frame `index` of the trajectory `moving`, with all particles. Masked ones have NaN positions.
    pub(crate) fn slice_frame(&self, moving: &Variable, index: usize) -> Result<Dataset, Error> {
        let (frame_count, point_count) = (moving.values.shape()[0], moving.values.shape()[1]);
        let mut frame = self.clone_without_variables();
        frame.origin = Some(format!("frame {index} of {}", self.get_origin()));
        let mut per_frame_variables = Vec::new();
        for variable in self.variables.iter().filter(|variable| !variable.is_mask()) {
            let take_frame = |values: &ArrayD<f64>| values.index_axis(Axis(0), index).to_owned();
            let names = PER_FRAME_NAMES.iter().find(|names| variable.has_name_in(&[names.0]));
            match (names, variable.values.shape()) {
                (Some(&(_, name)), &[length, ..]) if length == frame_count => {
                    let name = name.into();
                    per_frame_variables.push(Variable { name, ..variable.map_values(take_frame) });
                }
                _ if std::ptr::eq(variable, moving) => {
                    let name = "points".into();
                    frame.variables.push(Variable { name, ..variable.map_values(take_frame) });
                }
                (None, shape)
                    if shape.starts_with(&[frame_count, point_count])
                        && !variable.has_name_in(&BOX_NAMES) =>
                {
                    frame.variables.push(variable.map_values(take_frame));
                }
                _ => frame.variables.push(variable.clone()),
            }
        }
        for variable in per_frame_variables {
            frame.insert_variable(variable);
        }
        let grid_shape = [point_count];
        let query =
            MaskQuery { frames: index..index + 1, ..MaskQuery::new(frame_count, &grid_shape) };
        if let Some(is_masked) = self.evaluate_masks(&query)? {
            let points = frame.variables.iter_mut().find(|variable| variable.name == "points");
            let points = &mut points.expect("it was inserted above").values;
            for (mut point, _) in points.outer_iter_mut().zip(&is_masked).filter(|pair| *pair.1) {
                point.fill(f64::NAN);
            }
            let flags = Array1::from_iter(is_masked.iter().map(|&flag| f64::from(flag)));
            frame.insert("mask", flags).kind = NumberKind::Integer;
        }
        Ok(frame)
    }

    /// These `rows` of every array on the `point_count` points, and all other arrays unchanged.
    pub(crate) fn select_rows(&self, rows: &[usize], point_count: usize) -> Dataset {
        let select = |variable: &Variable| match variable.is_on_points(point_count) {
            true => variable.map_values(|values| values.select(Axis(0), rows)),
            false => variable.clone(),
        };
        let variables = self.variables.iter().map(select).collect();
        Dataset { variables, connectivity: None, ..self.clone_without_variables() }
    }

    /// The named array as a list of `length` numbers, if it exists.
    pub(crate) fn find_vector(&self, name: &str, length: usize) -> Result<Option<Vec<f64>>, Error> {
        let Some(variable) = self.find_variable(name)? else { return Ok(None) };
        Ok(Some(variable.view_oriented(&[Some(length)])?.iter().copied().collect()))
    }
}
