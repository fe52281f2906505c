//! Parts of a run, noisy views of it, and its scales.

use gmls_core::Cloud;
use ndarray::{ArrayView3, Axis, Slice, Zip, s};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::{Boundary, Examples, Motion, motion::list_periods};
use crate::{Result, error::require};

/// The frames that fix a scale well enough.
const MEASURED_FRAMES: usize = 32;

impl Motion {
    /// The positions [T, N, d], continued across periodic boundaries, with NaN for absent particles.
    pub fn get_unwrapped_positions(&self) -> ArrayView3<'_, f64> {
        self.paths.view()
    }

    /// For each particle, whether its motion is given.
    pub fn get_driven_flags(&self) -> &[bool] {
        &self.driven
    }

    /// The period of each axis, or 0.
    pub fn get_periods(&self) -> Vec<f64> {
        list_periods(&self.boundaries)
    }

    /// These frames as a run of their own.
    ///
    /// # Errors
    /// Unless they are some of the run's.
    pub fn slice_frames(&self, frames: std::ops::Range<usize>) -> Result<Self> {
        require(!frames.is_empty(), "the number of frames", 0, "at least 1")?;
        self.require_frame(frames.end - 1)?;
        let paths = self.paths.slice_axis(Axis(0), Slice::from(frames)).to_owned();
        Ok(Self { paths, boundaries: self.boundaries.clone(), driven: self.driven.clone() })
    }

    /// The least and the greatest coordinate on each axis. They are infinite without particles.
    pub fn compute_bounds(&self) -> Vec<[f64; 2]> {
        let widen = |[low, high]: [f64; 2], &x: &f64| [low.min(x), high.max(x)];
        let along = self.paths.axis_iter(Axis(2));
        along.map(|values| values.fold([f64::INFINITY, f64::NEG_INFINITY], widen)).collect()
    }

    /// The jumps along `axis` that span most of its extent, as wrapping into a periodic box causes.
    /// Each is the length of a step less that of the steps around it.
    pub fn list_wrapping_jumps(&self, axis: usize) -> Vec<f64> {
        /// Of the extent, for a jump; and of the jump, for the steps around it.
        const MIN_JUMP_FRACTION: f64 = 0.7;
        const MAX_STEP_FRACTION: f64 = 0.25;
        let Some(&[low, high]) = self.compute_bounds().get(axis) else { return Vec::new() };
        let along = self.paths.index_axis(Axis(2), axis);
        let windows = along.windows((4, 1)).into_iter();
        let jumps = windows.filter_map(|x| {
            let [before, jump, after] = [0, 1, 2].map(|frame| x[[frame + 1, 0]] - x[[frame, 0]]);
            let is_isolated = before.abs().max(after.abs()) < MAX_STEP_FRACTION * jump.abs();
            (is_isolated && jump.abs() > MIN_JUMP_FRACTION * (high - low))
                .then(|| (jump - 0.5 * (before + after)).abs())
        });
        jumps.collect()
    }

    /// The run in a box that wraps `axis` between these `ends`.
    ///
    /// # Errors
    /// If the run has no such axis, or the ends are not finite and rising.
    pub fn wrap_axis(&self, axis: usize, [low, high]: [f64; 2]) -> Result<Self> {
        let mut boundaries = self.boundaries.clone();
        require(
            axis < boundaries.len(),
            "the axis",
            axis,
            format_args!("below {}", boundaries.len()),
        )?;
        boundaries[axis] = super::Boundary::Periodic(low, high);
        Self::new(self.paths.view(), &boundaries)?.with_driven(self.driven.clone())
    }

    /// The run on these axes alone.
    ///
    /// # Errors
    /// Unless they are some of the run's.
    pub fn select_axes(&self, axes: &[usize]) -> Result<Self> {
        let dimension = self.boundaries.len();
        let is_valid = !axes.is_empty() && axes.iter().all(|&axis| axis < dimension);
        require(is_valid, "the axes", format_args!("{axes:?}"), format_args!("below {dimension}"))?;
        Ok(Self {
            paths: self.paths.select(Axis(2), axes).as_standard_layout().into_owned(),
            boundaries: axes.iter().map(|&axis| self.boundaries[axis]).collect(),
            driven: self.driven.clone(),
        })
    }

    /// The run as a noisy instrument sees it: each coordinate of each free particle in each frame
    /// is off by its own normal error.
    ///
    /// # Errors
    /// If the `deviation` is negative or not finite.
    pub fn add_observation_noise(&self, deviation: f64, seed: u64) -> Result<Self> {
        require(deviation >= 0.0 && deviation.is_finite(), "the noise", deviation, "0 or more")?;
        let (mut seen, mut random) = (self.clone(), ChaCha8Rng::seed_from_u64(seed));
        for mut frame in seen.paths.outer_iter_mut() {
            let particles = frame.outer_iter_mut().zip(&self.driven);
            for (mut point, _) in particles.filter(|(_, driven)| !**driven) {
                point.mapv_inplace(|x| x + deviation * random.sample::<f64, _>(StandardNormal));
            }
        }
        Ok(seen)
    }

    /// The fraction of the particles in a `forecast` [steps, N, d] that lie beyond a wall; `None` if
    /// the box has no walls or the forecast no particles.
    pub fn compute_fraction_outside(&self, forecast: ArrayView3<f64>) -> Option<f64> {
        self.boundaries.iter().find(|boundary| matches!(boundary, Boundary::Walls(..)))?;
        let is_beyond = |(&x, boundary): (&f64, &Boundary)| match *boundary {
            Boundary::Walls(low, high) => x < low || x > high,
            _ => false,
        };
        let present = forecast.rows().into_iter().filter(|point| !point.iter().any(|x| x.is_nan()));
        let (outside, all) = present.fold((0.0, 0.0), |(outside, all), point| {
            (outside + f64::from(point.iter().zip(&self.boundaries).any(is_beyond)), all + 1.0)
        });
        (all > 0.0).then(|| outside / all)
    }

    /// The root mean square of a free particle's displacement over a frame, along one axis.
    pub fn compute_typical_displacement(&self) -> f64 {
        let (mut sum, mut count) = (0.0, f64::MIN_POSITIVE);
        for (path, _) in self.paths.axis_iter(Axis(1)).zip(&self.driven).filter(|(_, is)| !**is) {
            Zip::from(path.slice(s![1.., ..])).and(path.slice(s![..-1, ..])).for_each(
                |to, from| {
                    if !(to - from).is_nan() {
                        (sum, count) = (sum + (to - from).powi(2), count + 1.0);
                    }
                },
            );
        }
        (sum / count).sqrt()
    }

    /// The median distance from a particle to its nearest other; `None` if none has another.
    ///
    /// # Errors
    /// If the positions cannot be searched.
    pub fn compute_median_spacing(&self) -> Result<Option<f64>> {
        Examples::new(std::slice::from_ref(self), false)?.compute_median_spacing(MEASURED_FRAMES)
    }
}

impl Examples<'_> {
    /// As [`Motion::compute_median_spacing`], over at most this many frames.
    pub(crate) fn compute_median_spacing(&self, frames: usize) -> Result<Option<f64>> {
        let mut distances = Vec::new();
        for example in self.spread(frames) {
            let points = example.recent.positions.view();
            if points.nrows() > 1 {
                let periods = list_periods(example.recent.boundaries);
                let near = Cloud::periodic(points, &periods)?.nearest(points, 2)?;
                distances.extend((0..near.len()).map(|row| near.get_distances(row)[1]));
            }
        }
        distances.retain(|&gap| gap > 0.0);
        distances.sort_by(f64::total_cmp);
        Ok(distances.get(distances.len() / 2).copied())
    }
}
