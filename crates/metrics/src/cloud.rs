//! Borrowed input points with their weights, mask and periodic box.

use std::sync::Arc;

use ndarray::{ArrayBase, ArrayView1, ArrayView2, AsArray, Data, Ix1, Ix2};
use sciml_base::{Progress, Real, RealView};

use crate::backend::PairwiseBackend;
use crate::error::{CloudSide, Error, Result, require_shape};

/// The transport solver indexes four Euler-tour tokens per pair of points with 32 bits; this leaves
/// a margin.
const MAX_POINTS: usize = 1 << 26;

/// Points `[N, d]`, optionally with weights, a mask and a periodic box.
///
/// Every function that takes a `Cloud` also takes an array view or `&Array2`, in any memory order.
/// Nothing is copied or validated until a metric is computed.
#[derive(Clone, Debug)]
pub struct Cloud<'a> {
    pub(crate) points: RealView<'a, Ix2>,
    pub(crate) weights: Option<RealView<'a, Ix1>>,
    pub(crate) mask: Option<ArrayView1<'a, bool>>,
    pub(crate) periods: Option<Vec<f64>>,
    pub(crate) progress: Option<Progress>,
    pub(crate) backend: Option<Arc<dyn PairwiseBackend>>,
}

impl<'a> Cloud<'a> {
    /// Points of equal weight in open space, one per row.
    pub fn new<T: Real>(points: impl AsArray<'a, T, Ix2>) -> Self {
        Self {
            points: T::erase_precision(points.into()),
            weights: None,
            mask: None,
            periods: None,
            progress: None,
            backend: None,
        }
    }

    /// Gives each point a mass. Masses are normalised to sum to 1; a point of mass 0 is absent.
    pub fn weights<T: Real>(mut self, weights: impl AsArray<'a, T, Ix1>) -> Self {
        self.weights = Some(T::erase_precision(weights.into()));
        self
    }

    /// Keeps only the points where `present` is true. The other rows may contain any value,
    /// including NaN.
    pub fn mask(mut self, present: impl AsArray<'a, bool, Ix1>) -> Self {
        self.mask = Some(present.into());
        self
    }

    /// Uses minimum-image distances in a box with these side lengths; a period of 0 leaves an axis
    /// open.
    ///
    /// A box on either cloud applies to both. Points may lie outside it.
    pub fn periodic(mut self, periods: &[f64]) -> Self {
        self.periods = Some(periods.to_vec());
        self
    }

    /// Makes every set metric of this cloud report its work to `progress`. If the callback cancels,
    /// the metric returns [`Error::Cancelled`]. If both clouds have a sink, the first one's is used.
    #[must_use]
    pub fn with_progress(mut self, progress: Progress) -> Self {
        self.progress = Some(progress);
        self
    }

    /// Evaluates MMD, Sinkhorn, Chamfer and the nearest distances on `backend`, over all pairs. If
    /// both clouds have one, the first one's is used.
    #[must_use]
    pub fn with_backend(mut self, backend: Arc<dyn PairwiseBackend>) -> Self {
        self.backend = Some(backend);
        self
    }

    pub(crate) fn get_row_count(&self) -> usize {
        self.points.get_shape()[0]
    }

    pub(crate) fn get_dimension(&self) -> usize {
        self.points.get_shape()[1]
    }

    /// The validated weight of every row, not normalised, and zero where masked.
    pub(crate) fn compute_masses(&self, side: CloudSide) -> Result<Vec<f64>> {
        validate_masses(side, self.get_row_count(), self.weights.as_ref(), self.mask)
    }
}

/// The validated weight of each row: 1 by default, and zero where masked.
pub(crate) fn validate_masses(
    side: CloudSide,
    rows: usize,
    weights: Option<&RealView<'_, Ix1>>,
    mask: Option<ArrayView1<'_, bool>>,
) -> Result<Vec<f64>> {
    if rows > MAX_POINTS {
        return Err(Error::TooManyPoints { side, found: rows, limit: MAX_POINTS });
    }
    let mut masses = match weights {
        Some(weights) => {
            require_shape(side, "weights", weights.get_shape(), &[rows])?;
            weights.to_vec()
        }
        None => vec![1.0; rows],
    };
    if let Some(mask) = mask {
        require_shape(side, "a mask", mask.shape(), &[rows])?;
        for (mass, _) in masses.iter_mut().zip(mask).filter(|(_, kept)| !**kept) {
            *mass = 0.0;
        }
    }
    let invalid = |mass: &f64| !(0.0..f64::INFINITY).contains(mass);
    match masses.iter().position(invalid) {
        Some(row) => {
            let value = masses[row];
            Err(Error::Weight { side, row, value })
        }
        None => Ok(masses),
    }
}

/// Rejects a point with a NaN or infinite coordinate.
pub(crate) fn require_finite(side: CloudSide, row: usize, point: &[f64]) -> Result<()> {
    // Without an early exit the common case vectorises.
    if point.iter().fold(true, |all, value| all & value.is_finite()) {
        return Ok(());
    }
    match point.iter().find(|value| !value.is_finite()) {
        Some(&value) => Err(Error::Coordinate { side, row, value }),
        None => Ok(()),
    }
}

impl<'a, T: Real> From<ArrayView2<'a, T>> for Cloud<'a> {
    fn from(points: ArrayView2<'a, T>) -> Self {
        Self::new(points)
    }
}

impl<'a, T: Real, S: Data<Elem = T>> From<&'a ArrayBase<S, Ix2>> for Cloud<'a> {
    fn from(points: &'a ArrayBase<S, Ix2>) -> Self {
        Self::new(points.view())
    }
}

impl<'a> From<&Cloud<'a>> for Cloud<'a> {
    fn from(cloud: &Cloud<'a>) -> Self {
        cloud.clone()
    }
}
