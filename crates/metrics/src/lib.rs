#![doc = include_str!("../README.md")]
#![deny(unsafe_code)]

mod backend;
mod bandwidth;
mod cloud;
mod error;
mod estimate;
mod forecast;
mod geometry;
mod hausdorff;
mod mmd;
mod nearest;
mod paired;
mod parallel;
mod progress;
mod score;
mod sinkhorn;
mod sliced;
mod statistics;
mod trajectory;
mod transport;

pub use backend::{PairReduction, PairwiseBackend, PointPairs};
pub use bandwidth::{default_epsilon, derive_epsilon, median_bandwidth};
pub use cloud::Cloud;
pub use error::{CloudSide, Error, Result};
pub use estimate::Estimate;
pub use forecast::{ForecastErrors, FrameErrors, SetErrors};
pub use geometry::Cost;
pub use hausdorff::{
    HausdorffWitness, NearestDistances, chamfer, directed_hausdorff, hausdorff, nearest_distances,
};
pub use mmd::{Kernel, Mmd, PermutationTest, mmd, mmd_test};
pub use paired::{PairedErrors, compute_point_errors, mse, paired_errors, relative_l2, supremum};
pub use sciml_base::{Progress, ProgressUpdate, Real};
pub use score::{FrameScores, Metric, compute_score, score_frames};
pub use sinkhorn::{Divergence, Sinkhorn, sinkhorn_divergence};
pub use sliced::{Sliced, sliced_wasserstein};
pub use trajectory::Trajectory;
pub use transport::{PlanEntry, Transport, optimal_transport, optimal_transport_with_costs};

/// The version of `ndarray` whose arrays this crate takes and gives.
pub use ndarray;
