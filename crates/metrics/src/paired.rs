//! Errors between points and their counterparts in the same rows.
//!
//! A row is included if it is present in both sets. Non-zero weights are ignored.

use ndarray::{Array1, Array2};

use crate::cloud::{Cloud, require_finite};
use crate::error::{CloudSide, Error, Result, require_paired};
use crate::geometry::{Space, dispatch_simd, sum_terms};
use crate::parallel::{MIN_JOB_WORK, map_ranges};
use crate::statistics::sum_compensated;
use crate::trajectory::{Trajectory, map_frames};

/// This many terms can be summed without compensation.
const UNCOMPENSATED_TERMS: usize = 512;

/// The errors of a trajectory against a reference: overall, per frame and per particle.
///
/// An entry is 0 where no particle is present.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PairedErrors {
    /// The mean squared difference over all frames, present particles and coordinates.
    pub mse: f64,
    /// `[T]`: the mean over the present particles and coordinates of each frame.
    pub row_wise_mse: Array1<f64>,
    /// `[T, N]`: the mean over the coordinates of each particle in each frame.
    pub uniform_mse: Array2<f64>,
    /// `[T]`: the largest distance of a particle from its counterpart in each frame.
    pub supremum: Array1<f64>,
    /// `[T]`: the number of particles present in both trajectories.
    pub counts: Array1<usize>,
    /// ‖prediction − reference‖ / ‖reference‖ over all that is present; `None` if the latter is 0.
    pub relative_l2: Option<f64>,
}

/// Compares two trajectories particle by particle, frames in parallel.
pub fn paired_errors<'a, 'b>(
    prediction: impl Into<Trajectory<'a>>,
    reference: impl Into<Trajectory<'b>>,
) -> Result<PairedErrors> {
    let frames = map_frames(&prediction.into(), &reference.into(), 1, Frame::new)?;
    let count: usize = frames.iter().map(|frame| frame.count).sum();
    if count == 0 {
        return Err(Error::Empty { side: CloudSide::First });
    }
    let error = sum_compensated(frames.iter().map(|frame| frame.error));
    let reference = sum_compensated(frames.iter().map(|frame| frame.reference));
    let dimension = frames[0].dimension;
    let uniform = |(t, k): (usize, usize)| frames[t].squares[k].unwrap_or(0.0) / dimension;
    Ok(PairedErrors {
        mse: error / (count as f64 * dimension),
        row_wise_mse: frames.iter().map(Frame::compute_mse).collect(),
        uniform_mse: Array2::from_shape_fn((frames.len(), frames[0].squares.len()), uniform),
        supremum: frames.iter().map(Frame::compute_supremum).collect(),
        counts: frames.iter().map(|frame| frame.count).collect(),
        relative_l2: compute_norm_ratio(error, reference).ok(),
    })
}

/// The mean over points and coordinates of the squared difference.
pub fn mse<'a, 'b>(a: impl Into<Cloud<'a>>, b: impl Into<Cloud<'b>>) -> Result<f64> {
    let (a, b) = (a.into(), b.into());
    compute_unweighted_mse(&a, &b)
        .map_or_else(|| Ok(Frame::new_non_empty(&a, &b)?.compute_mse()), Ok)
}

/// The MSE in one pass over memory, if there are no weights, masks or periods and the input is
/// valid.
fn compute_unweighted_mse(a: &Cloud<'_>, b: &Cloud<'_>) -> Option<f64> {
    let is_plain =
        |set: &Cloud<'_>| set.weights.is_none() && set.mask.is_none() && set.periods.is_none();
    let (shape, count) = (a.points.get_shape(), a.get_row_count() * a.get_dimension());
    (is_plain(a) && is_plain(b) && shape == b.points.get_shape() && count > 0).then_some(())?;
    let sums = map_ranges(a.get_row_count(), MIN_JOB_WORK / a.get_dimension(), |rows| {
        let (x, y) = (a.points.read_rows(rows.clone()), b.points.read_rows(rows));
        let runs = x.chunks(UNCOMPENSATED_TERMS).zip(y.chunks(UNCOMPENSATED_TERMS));
        sum_compensated(
            runs.map(|(x, y)| dispatch_simd!(_ => sum_terms(x, y, |x, y| (x - y) * (x - y)))),
        )
    });
    Some(sum_compensated(sums) / count as f64).filter(|mse| mse.is_finite())
}

/// The largest distance between a point and its counterpart.
pub fn supremum<'a, 'b>(a: impl Into<Cloud<'a>>, b: impl Into<Cloud<'b>>) -> Result<f64> {
    Ok(Frame::new_non_empty(&a.into(), &b.into())?.compute_supremum())
}

/// ‖prediction − reference‖ / ‖reference‖ over all points and coordinates.
pub fn relative_l2<'a, 'b>(
    prediction: impl Into<Cloud<'a>>,
    reference: impl Into<Cloud<'b>>,
) -> Result<f64> {
    let frame = Frame::new_non_empty(&prediction.into(), &reference.into())?;
    compute_norm_ratio(frame.error, frame.reference)
}

/// The distance between each point and its counterpart; `None` where either is absent.
pub fn compute_point_errors<'a, 'b>(
    a: impl Into<Cloud<'a>>,
    b: impl Into<Cloud<'b>>,
) -> Result<Vec<Option<f64>>> {
    let squares = Frame::new(&a.into(), &b.into())?.squares.into_iter();
    Ok(squares.map(|square| square.map(f64::sqrt)).collect())
}

fn compute_norm_ratio(error: f64, reference: f64) -> Result<f64> {
    let ratio = error.sqrt() / reference.sqrt();
    (reference > 0.0).then_some(ratio).ok_or(Error::ZeroReference)
}

struct Frame {
    /// The squared distance of each row that is present in both sets.
    squares: Vec<Option<f64>>,
    count: usize,
    dimension: f64,
    /// The squared norms of the difference and of the second set.
    error: f64,
    reference: f64,
}

impl Frame {
    fn new(a: &Cloud<'_>, b: &Cloud<'_>) -> Result<Self> {
        let space = Space::from_clouds(a, b)?;
        require_paired("points", a.get_row_count(), b.get_row_count())?;
        let masses = [a.compute_masses(CloudSide::First)?, b.compute_masses(CloudSide::Second)?];
        let (mut xs, mut ys) = (a.points.to_vec(), b.points.to_vec());
        let dimension = space.get_dimension();
        let pairs = (xs.chunks_exact_mut(dimension)).zip(ys.chunks_exact_mut(dimension));
        let (mut squares, mut reference) = (vec![None; a.get_row_count()], 0.0);
        for (row, (x, y)) in pairs.enumerate() {
            if masses[0][row] > 0.0 && masses[1][row] > 0.0 {
                require_finite(CloudSide::First, row, x)?;
                require_finite(CloudSide::Second, row, y)?;
                reference += y.iter().map(|y| y * y).sum::<f64>();
                space.wrap_points(x);
                space.wrap_points(y);
                squares[row] = Some(space.compute_squared_distance(x, y));
            }
        }
        Ok(Self {
            count: squares.iter().flatten().count(),
            dimension: dimension as f64,
            error: sum_compensated(squares.iter().flatten().copied()),
            reference,
            squares,
        })
    }

    fn new_non_empty(a: &Cloud<'_>, b: &Cloud<'_>) -> Result<Self> {
        let frame = Self::new(a, b)?;
        if frame.count > 0 {
            return Ok(frame);
        }
        let has_second = b.compute_masses(CloudSide::Second)?.iter().any(|&mass| mass > 0.0);
        let side = if has_second { CloudSide::First } else { CloudSide::Second };
        Err(Error::Empty { side })
    }

    fn compute_mse(&self) -> f64 {
        self.error / (self.count.max(1) as f64 * self.dimension)
    }

    fn compute_supremum(&self) -> f64 {
        let squares = self.squares.iter().flatten().copied();
        squares.fold(0.0, f64::max).sqrt()
    }
}
