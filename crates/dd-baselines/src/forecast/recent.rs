//! A model's input, and training examples.

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis, s};

use super::{Boundary, Motion};
use crate::{Result, error::require};

/// The past velocities that every model sees, as in GNS.
pub const HISTORY: usize = 5;

/// The n particles that are present in a frame, and how they came there.
#[derive(Clone, Debug)]
pub struct Recent<'a> {
    /// The box.
    pub boundaries: &'a [Boundary],
    /// Each one's number in the run.
    pub ids: Vec<usize>,
    /// Whether its motion is given.
    pub driven: Vec<bool>,
    /// [n, d], continued across periodic boundaries.
    pub positions: Array2<f64>,
    /// [`HISTORY`, n, d]: displacements over a frame, newest first. A young particle repeats its
    /// first.
    pub velocities: Array3<f64>,
}

impl<'a> Recent<'a> {
    /// From `paths` instead of the motion's own. Of later frames it reads only the second
    /// position of a new particle.
    pub(super) fn new(motion: &'a Motion, paths: ArrayView3<f64>, frame: usize) -> Self {
        let is_present =
            |frame: usize, id: usize| paths.get((frame, id, 0)).is_some_and(|x| !x.is_nan());
        let ids: Vec<usize> =
            (0..motion.get_particle_count()).filter(|&id| is_present(frame, id)).collect();
        let dimension = motion.boundaries.len();
        let positions = Array2::from_shape_fn((ids.len(), dimension), |(row, axis)| {
            paths[[frame, ids[row], axis]]
        });
        let mut velocities = Array3::zeros((HISTORY, ids.len(), dimension));
        for (row, &id) in ids.iter().enumerate() {
            let age =
                (1..=frame.min(HISTORY)).take_while(|back| is_present(frame - back, id)).count();
            for back in (0..HISTORY).filter(|_| age > 0 || is_present(frame + 1, id)) {
                let early = frame - age.min(back + 1);
                for axis in 0..dimension {
                    velocities[[back, row, axis]] =
                        paths[[early + 1, id, axis]] - paths[[early, id, axis]];
                }
            }
        }
        let driven = ids.iter().map(|&id| motion.driven[id]).collect();
        Self { boundaries: &motion.boundaries, ids, driven, positions, velocities }
    }

    /// The newest velocity [n, d].
    pub fn velocity(&self) -> ArrayView2<'_, f64> {
        self.velocities.index_axis(Axis(0), 0)
    }

    /// Fails unless the particles have the dimension that a model was fitted in.
    pub fn require_dimension(&self, fitted: usize) -> Result<()> {
        let found = self.boundaries.len();
        require(found == fitted, "the dimension", found, format_args!("{fitted}, as in training"))
    }
}

/// A frame to learn from.
#[derive(Clone, Debug)]
pub struct Example<'a> {
    /// What the model sees.
    pub recent: Recent<'a>,
    /// The displacement [n, d] to the next frame. A particle that leaves keeps its velocity.
    pub next: Array2<f64>,
    /// The rows whose displacement is to be predicted.
    pub scored: Vec<usize>,
}

impl Motion {
    /// The paths, with time reversed if `backwards`.
    pub(super) fn get_directed_paths(&self, backwards: bool) -> ArrayView3<'_, f64> {
        self.paths.slice(s![..;if backwards { -1 } else { 1 }, .., ..])
    }
}

/// The frames of some runs in which anything is to be predicted.
#[derive(Clone, Debug)]
pub struct Examples<'a> {
    frames: Vec<(&'a Motion, usize)>,
    backwards: bool,
}

impl<'a> Examples<'a> {
    /// The frames of these runs; with `backwards`, as if time ran the other way.
    ///
    /// # Errors
    /// If the runs differ in dimension.
    pub fn new(runs: &'a [Motion], backwards: bool) -> Result<Self> {
        let mut frames = Vec::new();
        for run in runs {
            let (found, first) = (run.boundaries.len(), runs[0].boundaries.len());
            require(
                found == first,
                "a run's dimension",
                found,
                format_args!("{first}, as the first run's"),
            )?;
            let useful =
                (2..run.get_frame_count()).filter(|&next| run.predicted(next).contains(&true));
            frames.extend(useful.map(|next| {
                (run, if backwards { run.get_frame_count() - next } else { next - 1 })
            }));
        }
        Ok(Self { frames, backwards })
    }

    /// As [`new`](Self::new), but fails if there are none.
    pub fn for_training(runs: &'a [Motion], backwards: bool) -> Result<Self> {
        let all = Self::new(runs, backwards)?;
        let expected = "at least 1: a free particle must be present in three frames in a row";
        require(!all.is_empty(), "the number of frames to learn from", 0, expected)?;
        Ok(all)
    }

    /// Their number.
    pub fn len(&self) -> usize {
        self.frames.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    /// One of them. It panics unless `index` is below [`len`](Self::len).
    pub fn get_example(&self, index: usize) -> Example<'a> {
        let (run, frame) = self.frames[index];
        let paths = run.get_directed_paths(self.backwards);
        let recent = Recent::new(run, paths, frame);
        let (mut next, mut scored) = (recent.velocity().to_owned(), Vec::new());
        for (row, &id) in recent.ids.iter().enumerate() {
            if paths[[frame + 1, id, 0]].is_nan() {
                continue;
            }
            for axis in 0..next.ncols() {
                next[[row, axis]] = paths[[frame + 1, id, axis]] - paths[[frame, id, axis]];
            }
            if !recent.driven[row] && !paths[[frame - 1, id, 0]].is_nan() {
                scored.push(row);
            }
        }
        Example { recent, next, scored }
    }

    /// The index of the same run's next frame, if that is among them.
    pub fn find_next_index(&self, index: usize) -> Option<usize> {
        let (run, frame) = self.frames.get(index)?;
        let next = if self.backwards { index.checked_sub(1)? } else { index + 1 };
        let (other, later) = self.frames.get(next)?;
        (std::ptr::eq(*run, *other) && *later == frame + 1).then_some(next)
    }

    /// At most this many, spread over all runs and times.
    pub fn spread(&self, max_count: usize) -> impl Iterator<Item = Example<'a>> {
        self.sample_indices_evenly(max_count).map(|index| self.get_example(index))
    }

    /// The indices of [`spread`](Self::spread).
    pub fn sample_indices_evenly(&self, max_count: usize) -> impl Iterator<Item = usize> {
        let count = max_count.min(self.len());
        // An uneven offset, or equally long runs would all give the same times.
        let offset = |pick: usize| (0.5 + pick as f64 * 0.618_033_988_75).fract();
        let index = move |pick: usize| {
            let [from, to] = [pick, pick + 1].map(|edge| edge * self.len() / count);
            from + (offset(pick) * (to - from) as f64) as usize
        };
        (0..count).map(index)
    }
}
