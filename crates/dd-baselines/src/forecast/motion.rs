//! Particles through time, and the box that they move in.

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, ArrayViewMut2, Axis, s};
use sciml_base::periodic::compute_minimum_image;
use sciml_data::Dataset;

use crate::{
    Result,
    error::{require, require_shape},
};

/// LagrangeBench's types of a fixed and a moving wall.
const WALL_TYPES: [f64; 2] = [1.0, 2.0];

/// One axis of the box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Boundary {
    /// No limit.
    Open,
    /// Walls at these two coordinates.
    Walls(f64, f64),
    /// What leaves at one of these two coordinates enters at the other.
    Periodic(f64, f64),
}

impl Boundary {
    /// The period, or 0.
    pub fn get_period(self) -> f64 {
        if let Self::Periodic(low, high) = self { high - low } else { 0.0 }
    }
}

/// The period of each axis, or 0.
pub(crate) fn list_periods(boundaries: &[Boundary]) -> Vec<f64> {
    boundaries.iter().map(|boundary| boundary.get_period()).collect()
}

/// Moves points [N, d] into the box along its periodic axes.
pub(crate) fn wrap_into_box(boundaries: &[Boundary], mut points: ArrayViewMut2<f64>) {
    for (mut column, &boundary) in points.columns_mut().into_iter().zip(boundaries) {
        if let Boundary::Periodic(low, high) = boundary {
            column.mapv_inplace(|x| low + (x - low).rem_euclid(high - low));
        }
    }
}

/// One run, at even times. Its unit of time is the frame.
///
/// A particle's first two frames and its departure are known input, as is all motion of driven
/// particles. [`predicted`](Self::predicted) says what is left to forecast and to score.
#[derive(Clone, Debug)]
pub struct Motion {
    /// [T, N, d], continued across periodic boundaries, with NaN where a particle is absent.
    pub(super) paths: Array3<f64>,
    pub(super) boundaries: Vec<Boundary>,
    pub(super) driven: Vec<bool>,
}

impl Motion {
    /// From positions [T, N, d], with NaN where a particle is absent, and a boundary for each axis.
    ///
    /// # Errors
    /// If there is no frame or axis, a coordinate is infinite, or a boundary has no width.
    pub fn new(points: ArrayView3<f64>, boundaries: &[Boundary]) -> Result<Self> {
        let (frames, count, dimension) = points.dim();
        let expected =
            format_args!("[T, N, {}], with a frame and an axis at least", boundaries.len());
        let is_valid = frames > 0 && dimension > 0 && dimension == boundaries.len();
        require_shape(is_valid, "positions", points.shape(), expected)?;
        for boundary in boundaries {
            if let Boundary::Walls(low, high) | Boundary::Periodic(low, high) = *boundary {
                let is_wide = low < high && (high - low).is_finite();
                require(is_wide, "a boundary", format_args!("{boundary:?}"), "finite and rising")?;
            }
        }
        if let Some(((frame, particle, _), _)) =
            points.indexed_iter().find(|(_, x)| x.is_infinite())
        {
            let position = format_args!("infinite in frame {frame}, particle {particle}");
            require(false, "a position", position, "finite, or NaN for an absent particle")?;
        }
        let mut paths = points.as_standard_layout().into_owned();
        for mut point in paths.rows_mut() {
            if point.iter().any(|x| x.is_nan()) {
                point.fill(f64::NAN);
            }
        }
        for (axis, period) in boundaries.iter().map(|boundary| boundary.get_period()).enumerate() {
            if period > 0.0 {
                paths.index_axis_mut(Axis(2), axis).accumulate_axis_inplace(
                    Axis(0),
                    |&before, now| {
                        if !before.is_nan() {
                            *now = before + compute_minimum_image(*now - before, period);
                        }
                    },
                );
            }
        }
        Ok(Self { paths, boundaries: boundaries.to_vec(), driven: vec![false; count] })
    }

    /// From a trajectory with its `periods`, `bounds` and `particle_type`, where it has them.
    ///
    /// # Errors
    /// As for [`new`](Self::new), and if the data set is no trajectory or its periods change.
    pub fn from_dataset(data: &Dataset) -> Result<Self> {
        let trajectory = data.to_trajectory()?;
        let (_, count, dimension) = trajectory.points.dim();
        let lengths = data.array("box_lengths").into_iter().flatten();
        let mut pairs = lengths.zip(trajectory.periods.as_deref().unwrap_or(&[]).iter().cycle());
        if let Some((length, first)) = pairs.find(|(length, first)| length != first) {
            let expected = format_args!("{first} throughout; rescale the frames to one box");
            require(false, "a period in `box_lengths`", length, expected)?;
        }
        let bounds = data.array("bounds").ok().filter(|bounds| bounds.shape() == [dimension, 2]);
        let boundary = |axis: usize| {
            let ends = bounds.map(|bounds| (bounds[[axis, 0]], bounds[[axis, 1]]));
            let ends = ends.filter(|&ends| ends != (f64::NEG_INFINITY, f64::INFINITY));
            let (low, period) = (ends.map_or(0.0, |ends| ends.0), trajectory.periods.as_ref());
            match period.map(|periods| periods[axis]).filter(|&period| period > 0.0) {
                Some(period) => Boundary::Periodic(low, low + period),
                None => ends.map_or(Boundary::Open, |(low, high)| Boundary::Walls(low, high)),
            }
        };
        let motion =
            Self::new(trajectory.points.view(), &Vec::from_iter((0..dimension).map(boundary)))?;
        match data.array("particle_type").ok().filter(|types| types.shape() == [count]) {
            Some(types) => {
                motion.with_driven(types.iter().map(|kind| WALL_TYPES.contains(kind)).collect())
            }
            None => Ok(motion),
        }
    }

    /// Marks the particles whose motion is given, such as those of walls.
    ///
    /// # Errors
    /// Unless there is a flag for each particle.
    pub fn with_driven(self, driven: Vec<bool>) -> Result<Self> {
        let expected = format_args!("[{}]", self.get_particle_count());
        require_shape(
            driven.len() == self.get_particle_count(),
            "flags",
            &[driven.len()],
            expected,
        )?;
        Ok(Self { driven, ..self })
    }

    /// The number of frames.
    pub fn get_frame_count(&self) -> usize {
        self.paths.dim().0
    }

    /// The number of particles that are ever there.
    pub fn get_particle_count(&self) -> usize {
        self.paths.dim().1
    }

    /// The box, axis by axis.
    pub fn boundaries(&self) -> &[Boundary] {
        &self.boundaries
    }

    /// The positions [N, d] in a frame, inside the box on periodic axes.
    ///
    /// # Errors
    /// If there is no such frame.
    pub fn get_frame(&self, frame: usize) -> Result<Array2<f64>> {
        self.require_frame(frame)?;
        let mut points = self.paths.index_axis(Axis(0), frame).to_owned();
        wrap_into_box(&self.boundaries, points.view_mut());
        Ok(points)
    }

    /// For each particle, whether its position in this frame is forecast rather than given.
    pub fn predicted(&self, frame: usize) -> Vec<bool> {
        let span = frame.checked_sub(2).filter(|_| frame < self.get_frame_count());
        let Some(first) = span else { return vec![false; self.get_particle_count()] };
        let window = self.paths.slice(s![first..=frame, .., 0]);
        let is_free = |id: usize| !self.driven[id] && window.column(id).iter().all(|x| !x.is_nan());
        (0..self.get_particle_count()).map(is_free).collect()
    }

    /// As [`predicted`](Self::predicted), for a step back onto this frame.
    pub fn find_predicted_backwards(&self, frame: usize) -> Vec<bool> {
        self.predicted(frame.saturating_add(2))
    }

    /// The mean squared error of a forecast [N, d] of a frame, by the nearest image, over the
    /// particles marked in `scored`; `None` if there are none.
    ///
    /// # Errors
    /// If there is no such frame, or the forecast has another shape.
    pub fn compute_squared_error(
        &self,
        frame: usize,
        forecast: ArrayView2<f64>,
        scored: &[bool],
    ) -> Result<Option<f64>> {
        let truth = self.get_frame(frame)?;
        let is_valid = truth.dim() == forecast.dim() && scored.len() == truth.nrows();
        require_shape(
            is_valid,
            "forecast",
            forecast.shape(),
            format_args!("{:?}, with a flag a row", truth.shape()),
        )?;
        let errors = truth.indexed_iter().filter(|((id, _), _)| scored[*id]).map(|(at, x)| {
            compute_minimum_image(forecast[at] - x, self.boundaries[at.1].get_period()).powi(2)
        });
        let (sum, count) =
            errors.fold((0.0, 0.0), |(sum, count), error| (sum + error, count + 1.0));
        Ok((count > 0.0).then(|| sum / count))
    }

    pub(super) fn require_frame(&self, frame: usize) -> Result<()> {
        require(
            frame < self.get_frame_count(),
            "the frame",
            frame,
            format_args!("below {}", self.get_frame_count()),
        )
    }
}
