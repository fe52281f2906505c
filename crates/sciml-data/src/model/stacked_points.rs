//! The point sets of all frames of a series, as one array with a column per particle.

use ndarray::{Array1, Array2, Array3, Axis};
use rayon::prelude::*;

use crate::{
    Dataset, Error, FileError, FrameSeries, Geometry, MAX_VALUES, PointSet,
    particles::matching::match_particles,
};

const WEIGHT_NAMES: [&str; 2] = ["weights", "weight"];

/// Whether a frame has a particle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// It has a position.
    Present,
    /// A mask excludes it, or the frame does not list it.
    Absent,
    /// Its position is NaN, and no mask explains that.
    NotFinite,
}

/// One frame's points, before stacking.
pub(crate) struct WeightedPoints {
    pub points: PointSet,
    pub weights: Option<Array1<f64>>,
    pub time: Option<f64>,
    pub notes: Vec<String>,
}

/// The positions in all frames of a series.
#[derive(Clone, Debug)]
pub struct StackedPoints {
    /// The name of the series.
    pub name: String,
    /// `[T, N, d]`.
    pub coordinates: Array3<f64>,
    /// `[T, N]`.
    pub presence: Array2<Presence>,
    /// `[T, N]`, from the array or column `weights`.
    pub weights: Option<Array2<f64>>,
    /// The id of each of the `N` particles.
    pub ids: Option<Vec<f64>>,
    /// The box of each frame.
    pub geometries: Vec<Geometry>,
}

impl WeightedPoints {
    /// With `rows_are_points`, a matrix of up to three rows is not transposed.
    fn from_dataset(
        data: &Dataset,
        coords: &[String],
        rows_are_points: bool,
    ) -> Result<Self, Error> {
        let mut coordinates = data.find_coordinates(coords, &[])?;
        if rows_are_points {
            coordinates.undo_transposition();
        }
        let points = data.build_point_set(&coordinates, &[])?;
        let name = WEIGHT_NAMES.into_iter().find(|name| data.contains(name));
        let weights = name.map(|name| data.find_vector(name, points.len())).transpose()?;
        let weights = weights.flatten().map(Array1::from);
        Ok(Self { points, weights, time: data.get_time(), notes: data.notes.clone() })
    }

    /// Loads every frame of a series.
    pub fn load_all(series: &FrameSeries, rows_are_points: bool) -> Result<Vec<Self>, Error> {
        let coords = &series.get_selection().coordinates;
        let load =
            |index| Self::from_dataset(&*series.load_dataset(index)?, coords, rows_are_points);
        if series.is_cloud() {
            return Ok(vec![load(0)?]);
        }
        let frames: Vec<_> = (0..series.get_frame_count()).into_par_iter().map(load).collect();
        frames.into_iter().collect()
    }

    /// In a cloud only a mask excludes a point; its NaN is left for the metric to reject.
    fn get_presence(&self, row: usize, is_series: bool) -> Presence {
        if self.points.is_masked.as_ref().is_some_and(|is_masked| is_masked[row]) {
            Presence::Absent
        } else if is_series && self.points.coordinates.row(row).iter().any(|x| x.is_nan()) {
            Presence::NotFinite
        } else {
            Presence::Present
        }
    }
}

impl StackedPoints {
    /// Stacks frames. Unless one array holds them in one order, the particles are sorted by id.
    pub(crate) fn from_frames(
        series: &FrameSeries,
        mut frames: Vec<WeightedPoints>,
    ) -> Result<Self, Error> {
        let name = series.get_name().to_owned();
        let geometries = frames.iter().map(|frame| frame.points.geometry.clone()).collect();
        if series.is_cloud() {
            let frame = frames.swap_remove(0);
            let shape = (1, frame.points.len());
            let presence = Array2::from_shape_fn(shape, |(_, row)| frame.get_presence(row, false));
            let coordinates = frame.points.coordinates.insert_axis(Axis(0));
            let weights = frame.weights.map(|weights| weights.insert_axis(Axis(0)));
            return Ok(Self {
                name,
                coordinates,
                presence,
                weights,
                ids: frame.points.ids,
                geometries,
            });
        }
        let attach_name = |cause| Error::Read { path: name.clone().into(), cause };
        let fixed_ids = frames.first().filter(|_| series.has_fixed_rows()).map(|it| &it.points.ids);
        let fixed_ids =
            fixed_ids.filter(|&ids| frames.iter().all(|it| it.points.ids == *ids)).cloned();
        let id_lists = frames.iter().map(|frame| {
            (frame.points.len(), frame.points.ids.as_deref().filter(|_| fixed_ids.is_none()))
        });
        let label_frame = |index: usize| format!("frame {index}");
        let matching = match_particles(&Vec::from_iter(id_lists), "id", &label_frame);
        let matching = matching.map_err(attach_name)?;
        let mut dimensions = frames.iter().filter(|frame| !frame.points.is_empty());
        let dimension = dimensions.next().or(frames.first()).map_or(1, |it| it.points.axes.len());
        if dimensions.any(|frame| frame.points.axes.len() != dimension) {
            let message = "its frames differ in dimension; give all frames one dimension";
            return Err(attach_name(FileError::Series(message.into())));
        }
        let shape = (frames.len(), matching.particle_count);
        let values = (shape.0 as u64).saturating_mul((shape.1 * dimension) as u64);
        if values > MAX_VALUES {
            return Err(attach_name(FileError::TooLarge { values }));
        }
        let mut coordinates = Array3::from_elem((shape.0, shape.1, dimension), f64::NAN);
        let mut presence = Array2::from_elem(shape, Presence::Absent);
        let has_weights = frames.iter().any(|frame| frame.weights.is_some());
        let mut weights = has_weights.then(|| Array2::ones(shape));
        for (index, (frame, columns)) in frames.into_iter().zip(&matching.columns).enumerate() {
            for (row, &column) in columns.iter().enumerate() {
                presence[[index, column]] = frame.get_presence(row, true);
                for axis in 0..dimension {
                    coordinates[[index, column, axis]] = frame.points.coordinates[[row, axis]];
                }
                if let Some((all, own)) = weights.as_mut().zip(frame.weights.as_ref()) {
                    all[[index, column]] = own[row];
                }
            }
        }
        Ok(Self {
            name,
            coordinates,
            presence,
            weights,
            ids: fixed_ids.unwrap_or(matching.ids),
            geometries,
        })
    }

    /// `[T, N]`: whether each particle is present.
    pub fn find_present(&self) -> Array2<bool> {
        self.presence.mapv(|presence| presence == Presence::Present)
    }

    /// Keeps these particles, in this order.
    pub(crate) fn select_particles(&mut self, columns: &[usize]) {
        self.coordinates = self.coordinates.select(Axis(1), columns);
        self.presence = self.presence.select(Axis(1), columns);
        self.weights = self.weights.take().map(|weights| weights.select(Axis(1), columns));
        self.ids = self.ids.take().map(|ids| columns.iter().map(|&column| ids[column]).collect());
    }
}
