//! Borrowed input frames with their weights, mask and periodic box.

use ndarray::{ArrayBase, ArrayView2, ArrayView3, AsArray, Axis, Data, Ix1, Ix2, Ix3};
use rayon::prelude::*;
use sciml_base::{Progress, Real, RealView};

use crate::backend::PairwiseBackend;
use crate::cloud::Cloud;
use crate::error::{CloudSide, Result, require_paired, require_shape};
use crate::progress::FrameCounter;

#[derive(Clone, Debug)]
enum Weights<'a> {
    Equal,
    Constant(RealView<'a, Ix1>),
    PerFrame(RealView<'a, Ix2>),
}

/// Frames of points `[T, N, d]`, optionally with weights, a mask and a periodic box.
///
/// Every function that takes a `Trajectory` also takes an array view or `&Array3`.
#[derive(Clone, Debug)]
pub struct Trajectory<'a> {
    points: RealView<'a, Ix3>,
    weights: Weights<'a>,
    mask: Option<ArrayView2<'a, bool>>,
    periods: Option<Vec<f64>>,
    frame_periods: Option<ArrayView2<'a, f64>>,
    progress: Option<Progress>,
    backend: Option<std::sync::Arc<dyn PairwiseBackend>>,
}

impl<'a> Trajectory<'a> {
    /// Particles of equal weight in open space, all present in every frame.
    pub fn new<T: Real>(points: impl AsArray<'a, T, Ix3>) -> Self {
        Self {
            points: T::erase_precision(points.into()),
            weights: Weights::Equal,
            mask: None,
            periods: None,
            frame_periods: None,
            progress: None,
            backend: None,
        }
    }

    /// Gives each particle a mass `[N]` for all frames. See [`Cloud::weights`].
    pub fn weights<T: Real>(mut self, weights: impl AsArray<'a, T, Ix1>) -> Self {
        self.weights = Weights::Constant(T::erase_precision(weights.into()));
        self
    }

    /// Gives each particle a mass in each frame, `[T, N]`.
    pub fn with_frame_weights<T: Real>(mut self, weights: impl AsArray<'a, T, Ix2>) -> Self {
        self.weights = Weights::PerFrame(T::erase_precision(weights.into()));
        self
    }

    /// Sets which particles are `present` in each frame, `[T, N]`. See [`Cloud::mask`].
    pub fn mask(mut self, present: impl AsArray<'a, bool, Ix2>) -> Self {
        self.mask = Some(present.into());
        self
    }

    /// Uses minimum-image distances. See [`Cloud::periodic`].
    pub fn periodic(mut self, periods: &[f64]) -> Self {
        (self.periods, self.frame_periods) = (Some(periods.to_vec()), None);
        self
    }

    /// As [`periodic`](Self::periodic), with a box per frame: `periods` is `[T, d]`.
    pub fn with_frame_periods(mut self, periods: impl AsArray<'a, f64, Ix2>) -> Self {
        self.frame_periods = Some(periods.into());
        self
    }

    /// As [`Cloud::with_backend`], for every frame.
    #[must_use]
    pub fn with_backend(mut self, backend: std::sync::Arc<dyn PairwiseBackend>) -> Self {
        self.backend = Some(backend);
        self
    }

    /// Makes every function of two trajectories report the count of completed frames to `progress`.
    /// The count is repeated during a long frame, so that the callback can cancel there. See
    /// [`Cloud::with_progress`].
    #[must_use]
    pub fn with_progress(mut self, progress: Progress) -> Self {
        self.progress = Some(progress);
        self
    }

    /// The number of frames, T.
    pub fn get_frame_count(&self) -> usize {
        self.points.get_shape()[0]
    }

    /// One frame with its weights, mask and box; `None` if `index` is out of bounds for any of
    /// them.
    pub fn get_frame(&self, index: usize) -> Option<Cloud<'a>> {
        let within = |shape: &[usize]| (index < shape[0]).then_some(index);
        let weights = match &self.weights {
            Weights::Equal => None,
            Weights::Constant(weights) => Some(weights.clone()),
            Weights::PerFrame(weights) => {
                Some(weights.index_first_axis(within(weights.get_shape())?))
            }
        };
        let mask = match self.mask {
            Some(mask) => Some(mask.index_axis_move(Axis(0), within(mask.shape())?)),
            None => None,
        };
        let periods = match self.frame_periods {
            Some(each) => Some(each.row(within(each.shape())?).to_vec()),
            None => self.periods.clone(),
        };
        Some(Cloud {
            points: self.points.index_first_axis(within(self.points.get_shape())?),
            weights,
            mask,
            periods,
            progress: self.progress.clone(),
            backend: self.backend.clone(),
        })
    }

    fn validate_frames(&self, side: CloudSide) -> Result<Vec<Cloud<'a>>> {
        let shape = &self.points.get_shape()[..2];
        match &self.weights {
            Weights::Equal => {}
            Weights::Constant(all) => require_shape(side, "weights", all.get_shape(), &shape[1..])?,
            Weights::PerFrame(each) => require_shape(side, "weights", each.get_shape(), shape)?,
        }
        if let Some(mask) = self.mask {
            require_shape(side, "a mask", mask.shape(), shape)?;
        }
        if let Some(each) = self.frame_periods {
            require_shape(side, "periods", each.shape(), &[shape[0], self.points.get_shape()[2]])?;
        }
        Ok((0..).map_while(|index| self.get_frame(index)).collect())
    }
}

/// Runs `job` on every `step`-th pair of frames in parallel. The earliest failure is reported.
pub(crate) fn map_frames<R: Send>(
    a: &Trajectory<'_>,
    b: &Trajectory<'_>,
    step: usize,
    job: impl Fn(&Cloud<'_>, &Cloud<'_>) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    require_paired("frames", a.get_frame_count(), b.get_frame_count())?;
    let progress = a.progress.clone().or_else(|| b.progress.clone());
    let counter = progress.map(|sink| FrameCounter::new(sink, a.get_frame_count().div_ceil(step)));
    let advance_by = |count| counter.as_ref().map_or(Ok(()), |counter| counter.advance_by(count));
    let frame_progress = counter.clone().map(FrameCounter::create_frame_progress);
    let mut a = a.validate_frames(CloudSide::First)?;
    a.iter_mut().for_each(|cloud| cloud.progress.clone_from(&frame_progress));
    let b = b.validate_frames(CloudSide::Second)?;
    let results: Vec<_> = (0..a.len())
        .into_par_iter()
        .step_by(step)
        .map(|frame| {
            advance_by(0)?;
            let result = job(&a[frame], &b[frame]).map_err(|error| error.with_frame(frame))?;
            advance_by(1)?;
            Ok(result)
        })
        .collect();
    results.into_iter().collect()
}

impl<'a, T: Real> From<ArrayView3<'a, T>> for Trajectory<'a> {
    fn from(frames: ArrayView3<'a, T>) -> Self {
        Self::new(frames)
    }
}

impl<'a, T: Real, S: Data<Elem = T>> From<&'a ArrayBase<S, Ix3>> for Trajectory<'a> {
    fn from(frames: &'a ArrayBase<S, Ix3>) -> Self {
        Self::new(frames.view())
    }
}

impl<'a> From<&Trajectory<'a>> for Trajectory<'a> {
    fn from(trajectory: &Trajectory<'a>) -> Self {
        trajectory.clone()
    }
}
