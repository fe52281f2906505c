//! Any metric as one number, for a pair of clouds or for every frame of two trajectories.

use crate::bandwidth::derive_epsilon;
use crate::error::{CloudSide, Error, Result};
use crate::statistics::{compute_quantile, sum_compensated};
use crate::trajectory::map_frames;
use crate::{Cloud, Cost, Kernel, Sinkhorn, Sliced, Trajectory};

/// A trajectory's length scale is the median over at most this many frames, evenly spaced.
const SCALE_FRAMES: usize = 16;

/// A metric with its settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Metric {
    /// [`mse`](crate::mse).
    Mse,
    /// [`supremum`](crate::supremum).
    Supremum,
    /// [`relative_l2`](crate::relative_l2), with the second set as the reference.
    RelativeL2,
    /// The distance of [`optimal_transport`](crate::optimal_transport).
    Wasserstein(Cost),
    /// [`sliced_wasserstein`](crate::sliced_wasserstein).
    Sliced(Sliced),
    /// The value of [`sinkhorn_divergence`](crate::sinkhorn_divergence).
    Sinkhorn(Sinkhorn),
    /// The distance of [`mmd`](crate::mmd()).
    Mmd(Kernel),
    /// The distance of [`hausdorff`](crate::hausdorff()).
    Hausdorff,
    /// [`NearestDistances::percentile`](crate::NearestDistances::percentile), from 0 to 100.
    HausdorffPercentile(f64),
    /// [`chamfer`](crate::chamfer).
    Chamfer(Cost),
}

impl Metric {
    /// Exact optimal transport with the cost ‖x − y‖.
    pub const W1: Self = Self::Wasserstein(Cost::Euclidean);

    /// The square root of exact optimal transport with the cost ‖x − y‖².
    pub const W2: Self = Self::Wasserstein(Cost::SquaredEuclidean);

    /// Whether the metric compares row with row, and so needs equally many points.
    pub fn is_paired(self) -> bool {
        matches!(self, Self::Mse | Self::Supremum | Self::RelativeL2)
    }
}

/// A metric over the frames of two trajectories.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FrameScores {
    /// The mean over the frames that have a value.
    pub mean: f64,
    /// The value of each frame; `None` where either trajectory has no particle.
    pub per_frame: Vec<Option<f64>>,
}

/// The value of `metric` between two clouds.
pub fn compute_score<'a, 'b>(
    a: impl Into<Cloud<'a>>,
    b: impl Into<Cloud<'b>>,
    metric: Metric,
) -> Result<f64> {
    let (a, b) = (a.into(), b.into());
    Ok(match metric {
        Metric::Mse => crate::mse(a, b)?,
        Metric::Supremum => crate::supremum(a, b)?,
        Metric::RelativeL2 => crate::relative_l2(a, b)?,
        Metric::Wasserstein(cost) => crate::optimal_transport(a, b, cost)?.distance,
        Metric::Sliced(settings) => crate::sliced_wasserstein(a, b, settings)?,
        Metric::Sinkhorn(settings) => crate::sinkhorn_divergence(a, b, settings)?.value,
        Metric::Mmd(kernel) => crate::mmd(a, b, kernel)?.distance,
        Metric::Hausdorff => crate::hausdorff(a, b)?.distance,
        Metric::HausdorffPercentile(at) => crate::nearest_distances(a, b)?.percentile(at)?,
        Metric::Chamfer(cost) => crate::chamfer(a, b, cost)?,
    })
}

/// The value of `metric` in every frame, frames in parallel.
///
/// It is an error if no frame has particles in both trajectories.
pub fn score_frames<'a, 'b>(
    a: impl Into<Trajectory<'a>>,
    b: impl Into<Trajectory<'b>>,
    metric: Metric,
) -> Result<FrameScores> {
    let job = |a: &Cloud<'_>, b: &Cloud<'_>| catch_empty_error(compute_score(a, b, metric));
    let frames = map_frames(&a.into(), &b.into(), 1, job)?;
    let values = collect_non_empty(&frames)?;
    Ok(FrameScores {
        mean: sum_compensated(values.iter().copied()) / values.len() as f64,
        per_frame: frames.into_iter().map(|value| value.ok()).collect(),
    })
}

impl Trajectory<'_> {
    /// One bandwidth for all frames, so that their values can be compared: the median of
    /// [`median_bandwidth`](crate::median_bandwidth) over up to 16 frames.
    pub fn compute_median_bandwidth(&self, other: &Trajectory<'_>) -> Result<f64> {
        let job = |a: &Cloud<'_>, b: &Cloud<'_>| catch_empty_error(crate::median_bandwidth(a, b));
        let medians = |step| collect_non_empty(&map_frames(self, other, step, job)?);
        let step = self.get_frame_count().div_ceil(SCALE_FRAMES).max(1);
        // The frames sampled may all be empty.
        let mut medians = match medians(step) {
            Err(error) if error != Error::Cancelled => medians(1),
            result => result,
        }?;
        Ok(compute_quantile(&mut medians, 0.5, |median| median))
    }

    /// One ε for all frames: the square of a tenth of [`Self::compute_median_bandwidth`].
    pub fn compute_default_epsilon(&self, other: &Trajectory<'_>) -> Result<f64> {
        self.compute_median_bandwidth(other).map(derive_epsilon)
    }
}

/// A frame's value, or the side that is empty.
type FrameValue = std::result::Result<f64, CloudSide>;

fn catch_empty_error(value: Result<f64>) -> Result<FrameValue> {
    match value {
        Err(Error::Empty { side }) => Ok(Err(side)),
        other => other.map(Ok),
    }
}

/// The values of the non-empty frames; an error if there are none.
fn collect_non_empty(frames: &[FrameValue]) -> Result<Vec<f64>> {
    let values: Vec<f64> = frames.iter().flatten().copied().collect();
    if values.is_empty() {
        let side = frames.first().and_then(|frame| frame.err());
        let side = side.unwrap_or(CloudSide::First);
        return Err(Error::Empty { side });
    }
    Ok(values)
}
