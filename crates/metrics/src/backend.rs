//! The interface to hardware that reduces over all pairs of points.

use std::fmt::Debug;

use sciml_base::ProgressStage;

use crate::error::Result;

/// Evaluates the quadratic parts of MMD, Sinkhorn and the nearest distances. `gmls-gpu` implements
/// it, and [`Cloud::with_backend`](crate::Cloud::with_backend) selects it.
pub trait PairwiseBackend: Debug + Send + Sync {
    /// One value per row. Each completed row advances `stage`.
    ///
    /// # Errors
    /// [`Error::Backend`](crate::Error::Backend), or a cancellation.
    fn reduce_rows(&self, pairs: &PointPairs, stage: &ProgressStage) -> Result<Vec<f64>>;
}

/// All pairs of a row point xᵢ and a column point yⱼ, at the distance r.
#[derive(Clone, Copy, Debug)]
pub struct PointPairs<'a> {
    /// Row-major coordinates, wrapped into the box.
    pub rows: &'a [f64],
    /// Likewise.
    pub columns: &'a [f64],
    /// The period of each axis; infinite where it is open.
    pub periods: &'a [f64],
    /// vⱼ.
    pub column_values: &'a [f64],
    /// What is computed for each row.
    pub reduction: PairReduction,
    /// The factor c of the reduction.
    pub factor: f64,
    /// Whether only the pairs with j < i count.
    pub is_triangular: bool,
}

/// A reduction over the columns of [`PointPairs`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PairReduction {
    /// Σ vⱼ 2^(c r²), with c < 0.
    GaussianSum,
    /// Σ vⱼ 2^(c r), with c < 0.
    LaplacianSum,
    /// Σ vⱼ c r.
    DistanceSum,
    /// log₂ Σ 2^(vⱼ + c r²).
    LogSumExp,
    /// min r².
    MinimumSquare,
}
