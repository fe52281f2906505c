//! The seven metrics of a particle forecast, frame by frame and over many frames.

use crate::cloud::Cloud;
use crate::error::{CloudSide, Error, Result};
use crate::statistics::{compute_quantile, sum_compensated};
use crate::{Cost, Kernel, Metric, compute_point_errors, compute_score, optimal_transport};

/// The errors of one predicted frame.
#[derive(Clone, Debug, PartialEq)]
pub struct FrameErrors {
    /// For each present particle: the mean over its coordinates of the squared difference.
    pub squares: Vec<f64>,
    /// The largest distance of a particle from its counterpart.
    pub supremum: f64,
    /// The set distances, if they were requested.
    pub sets: Option<SetErrors>,
}

/// Errors that are invariant under permutation of the particles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SetErrors {
    /// Exact optimal transport with the cost ‖x − y‖.
    pub w1: f64,
    /// The root of the biased MMD², with a Gaussian kernel.
    pub mmd: f64,
    /// The Hausdorff distance.
    pub hausdorff: f64,
    /// The fraction of the particles that the transport plan matches with a particle other than
    /// their counterpart.
    pub swapped: f64,
}

impl FrameErrors {
    /// Computes the paired errors of two clouds, and the set errors too if an MMD `bandwidth` is
    /// given.
    pub fn from_clouds(
        predicted: &Cloud<'_>,
        truth: &Cloud<'_>,
        bandwidth: Option<f64>,
    ) -> Result<Self> {
        let distances =
            Vec::from_iter(compute_point_errors(predicted, truth)?.into_iter().flatten());
        let supremum = distances.iter().copied().reduce(f64::max);
        let supremum = supremum.ok_or(Error::Empty { side: CloudSide::First })?;
        let sets = |bandwidth| -> Result<_> {
            let transport = optimal_transport(predicted, truth, Cost::Euclidean)?;
            let moved = transport.plan.iter().filter(|flow| flow.from != flow.to);
            Ok(SetErrors {
                w1: transport.distance,
                mmd: compute_score(predicted, truth, Metric::Mmd(Kernel::Gaussian(bandwidth)))?,
                hausdorff: compute_score(predicted, truth, Metric::Hausdorff)?,
                swapped: sum_compensated(moved.map(|flow| flow.mass)),
            })
        };
        let dimension = truth.points.get_shape()[1] as f64;
        let squares = distances.iter().map(|distance| distance * distance / dimension).collect();
        Ok(Self { squares, supremum, sets: bandwidth.map(sets).transpose()? })
    }

    /// The frame's mean squared error.
    pub fn mse(&self) -> f64 {
        sum_compensated(self.squares.iter().copied()) / self.squares.len() as f64
    }
}

/// The errors aggregated over many frames.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ForecastErrors {
    /// The mean over all particles of all frames.
    pub mse: f64,
    /// The mean of the per-frame MSEs, so that all frames have equal weight.
    pub row_wise_mse: f64,
    /// The median over all particles of all frames: the typical particle.
    pub uniform_mse: f64,
    /// The mean of each frame's largest distance.
    pub supremum: f64,
    /// The means over the frames that have them.
    pub sets: Option<SetErrors>,
}

impl ForecastErrors {
    /// Aggregates `frames`; `None` if they contain no particle.
    pub fn from_frames(frames: &[&FrameErrors]) -> Option<Self> {
        let mean = |values: Vec<f64>| sum_compensated(values.iter().copied()) / values.len() as f64;
        let mut squares = Vec::from_iter(frames.iter().flat_map(|frame| &frame.squares).copied());
        let sets = Vec::from_iter(frames.iter().filter_map(|frame| frame.sets));
        let over_sets = |value: fn(&SetErrors) -> f64| mean(sets.iter().map(value).collect());
        (!squares.is_empty()).then(|| Self {
            uniform_mse: compute_quantile(&mut squares, 0.5, |square| square),
            mse: mean(squares),
            row_wise_mse: mean(frames.iter().map(|frame| frame.mse()).collect()),
            supremum: mean(frames.iter().map(|frame| frame.supremum).collect()),
            sets: (!sets.is_empty()).then(|| SetErrors {
                w1: over_sets(|sets| sets.w1),
                mmd: over_sets(|sets| sets.mmd),
                hausdorff: over_sets(|sets| sets.hausdorff),
                swapped: over_sets(|sets| sets.swapped),
            }),
        })
    }
}
