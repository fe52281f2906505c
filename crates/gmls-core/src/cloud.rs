//! A set of points, indexed for search.

use std::sync::OnceLock;

use ndarray::{Array2, ArrayView2};
use sciml_base::{PeriodicBox, spatial_order::MIN_PARALLEL_POINTS};

use crate::{
    Real,
    coordinates::{CoordinateScale, MAX_COORDINATE, MAX_DIMENSION, check_coordinates},
    error::{Error, Result, require_shape},
    neighbours::SpatialIndex,
};

/// Points in any dimension, sorted and indexed for neighbour search.
///
/// ```
/// use gmls_core::Cloud;
/// let points = ndarray::array![[0.05], [0.5], [0.95]];
/// let ring = Cloud::periodic(points.view(), &[1.0])?;
/// assert_eq!(ring.within(points.view(), 0.2)?.get_indices(0), [0, 2]);
/// # Ok::<(), gmls_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Cloud {
    pub(crate) index: SpatialIndex,
    /// The cached result of [`Self::get_deduplicated`].
    deduplicated: OnceLock<Option<(SpatialIndex, usize)>>,
    pub(crate) scale: CoordinateScale,
    len: usize,
}

impl Cloud {
    /// Indexes points [N, d].
    ///
    /// # Errors
    /// If a coordinate is not finite; the error names its row.
    pub fn new<T: Real>(points: ArrayView2<T>) -> Result<Self> {
        Self::periodic(points, &vec![0.0; points.ncols().min(MAX_DIMENSION)])
    }

    /// Indexes points [N, d] in a periodic box. A period of 0 leaves that axis open. Points may
    /// lie any number of boxes away.
    ///
    /// # Errors
    /// If a coordinate is not finite, or `periods` is not one non-negative length per axis.
    pub fn periodic<T: Real>(points: ArrayView2<T>, periods: &[f64]) -> Result<Self> {
        check_coordinates("points", points)?;
        require_shape("periods", &[periods.len()], &[points.ncols()])?;
        // A longer period would overflow squared distances, as a larger coordinate would.
        let too_long = periods.iter().copied().find(|&period| period >= MAX_COORDINATE);
        if let Some(period) = PeriodicBox::new(periods).err().map(|error| error.period).or(too_long)
        {
            let expected = "a length, or 0 for an open axis".into();
            return Err(Error::Parameter { name: "a period", value: period, expected });
        }
        let (index, scale) = (
            || SpatialIndex::new(points, periods, |_| true),
            || CoordinateScale::from_points(points),
        );
        let is_small = points.nrows() < MIN_PARALLEL_POINTS;
        let (index, scale) = if is_small { (index(), scale()) } else { rayon::join(index, scale) };
        Ok(Self::from_index(index, scale, points.nrows()))
    }

    /// Declares that the coordinates were rounded to the relative `precision`, for example by
    /// storage in `f32`. Points within a few such rounding errors count as duplicates.
    #[must_use]
    pub fn with_precision(mut self, precision: f64) -> Self {
        self.scale = self.scale.with_precision(precision);
        Self { deduplicated: OnceLock::new(), ..self }
    }

    fn from_index(index: SpatialIndex, scale: CoordinateScale, len: usize) -> Self {
        Self { deduplicated: OnceLock::new(), index, scale, len }
    }

    /// The index without duplicates and the largest multiplicity, or `None` if no point is
    /// duplicated.
    pub(crate) fn get_deduplicated(&self) -> Option<&(SpatialIndex, usize)> {
        // `get_or_init` could deadlock: a thread that waits for the parallel sort may steal another
        // fit of this cloud.
        if self.deduplicated.get().is_none() {
            let _ = self
                .deduplicated
                .set(self.index.remove_duplicates(self.scale.compute_resolution(0.0)));
        }
        self.deduplicated.get()?.as_ref()
    }

    /// A cloud with the same rows, in which only the `kept` rows can be neighbours.
    pub(crate) fn select_sources(&self, kept: &[bool]) -> Self {
        let index = SpatialIndex::new(self.to_points().view(), self.get_periods(), |row| kept[row]);
        Self::from_index(index, self.scale.clone(), self.len)
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no points.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of coordinates of a point.
    pub fn get_dimension(&self) -> usize {
        self.get_periods().len()
    }

    /// The period of each axis, 0 where it is open.
    pub fn get_periods(&self) -> &[f64] {
        &self.index.periods
    }

    /// The points [N, d] in the caller's order, wrapped into [0, L) on periodic axes.
    pub fn to_points(&self) -> Array2<f64> {
        let cells = &self.index.cells;
        let mut points = Array2::zeros((self.len, self.get_dimension()));
        for (sorted_index, &row) in cells.rows.iter().enumerate() {
            for axis in 0..self.get_dimension() {
                points[[row as usize, axis]] = cells.get_coordinate(sorted_index, axis);
            }
        }
        points
    }
}
