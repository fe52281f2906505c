//! The validity, extent and precision of coordinates.

use ndarray::ArrayView2;

use crate::{
    Real,
    error::{Error, Result},
};

/// Squared distances between larger coordinates overflow.
pub const MAX_COORDINATE: f64 = 1e150;

/// The maximum point count; row indices have 32 bits.
pub const MAX_POINTS: usize = 4_000_000_000;

/// The maximum dimension, far above what a local fit can use. An array with more columns is
/// probably transposed.
pub const MAX_DIMENSION: usize = 256;

/// Points closer than this many ulps of their coordinates count as duplicates.
const RESOLUTION_ULPS: f64 = 8.0;

/// An axis whose extent is below this fraction of the cloud's interquartile width is rounding
/// noise.
const FLAT_AXIS_FRACTION: f64 = 1e-9;

/// The size and precision of a set of coordinates.
#[derive(Clone, Debug)]
pub struct CoordinateScale {
    /// The minimum and maximum coordinate on each axis, before wrapping.
    pub bounds: Vec<[f64; 2]>,
    /// The extent per axis, or `None` if the coordinate is constant.
    pub extents: Vec<Option<f64>>,
    /// The median over the points of the largest absolute coordinate.
    magnitude: f64,
    /// The resolution relative to a coordinate.
    pub rounding: f64,
}

impl CoordinateScale {
    /// Every row that is a multiple of this is in the sample of [`from_summary`](Self::from_summary).
    pub fn get_sample_stride(point_count: usize) -> usize {
        point_count.div_ceil(255).max(1)
    }

    /// Measures finite points [N, d].
    pub fn from_points<T: Real>(points: ArrayView2<T>) -> Self {
        let ends = |axis: ndarray::ArrayView1<T>| {
            axis.fold([f64::MAX, f64::MIN], |[low, high], x| {
                let x = x.to_double();
                [if x < low { x } else { low }, if x > high { x } else { high }]
            })
        };
        let sample = points.slice(ndarray::s![..;Self::get_sample_stride(points.nrows()), ..]);
        Self::from_summary(sample, points.columns().into_iter().map(ends).collect())
    }

    /// From the `bounds` of all points and a `sample` of them, whose quartiles keep one outlier
    /// from setting the scale.
    pub fn from_summary<T: Real>(sample: ArrayView2<T>, bounds: Vec<[f64; 2]>) -> Self {
        let quartile = |values: &mut [f64], quarter: usize| match values.len() {
            0 => 0.0,
            len => *values.select_nth_unstable_by(quarter * len / 4, f64::total_cmp).1,
        };
        let largest = |point: ndarray::ArrayView1<T>| {
            point.fold(0.0, |maximum, x| x.to_double().abs().max(maximum))
        };
        let magnitude = quartile(&mut Vec::from_iter(sample.rows().into_iter().map(largest)), 2);
        let width = sample.columns().into_iter().fold(0.0, |widest, axis| {
            let mut values = Vec::from_iter(axis.iter().map(|x| x.to_double()));
            f64::max(widest, quartile(&mut values, 3) - quartile(&mut values, 1))
        });
        let rounding = RESOLUTION_ULPS * T::epsilon().to_double();
        let extent = |&[low, high]: &[f64; 2]| {
            let noise = f64::max(FLAT_AXIS_FRACTION * width, rounding * high.abs().max(width));
            (high - low > noise).then_some(high - low)
        };
        Self { extents: bounds.iter().map(extent).collect(), bounds, magnitude, rounding }
    }

    /// Raises the relative rounding error of the coordinates to `precision`.
    #[must_use]
    pub fn with_precision(self, precision: f64) -> Self {
        Self { rounding: self.rounding.max(RESOLUTION_ULPS * precision), ..self }
    }

    /// The distance below which two points near `coordinate` are duplicates.
    #[inline]
    pub fn compute_resolution(&self, coordinate: f64) -> f64 {
        self.rounding * self.magnitude.max(coordinate.abs())
    }
}

/// The axes along which the points differ by more than rounding noise. Planar data saved with
/// three coordinates has two; fit on those alone.
///
/// # Errors
/// If a coordinate is not finite.
pub fn find_varying_axes<T: Real>(points: ArrayView2<T>) -> Result<Vec<usize>> {
    check_coordinates("points", points)?;
    let extents = CoordinateScale::from_points(points).extents;
    Ok((0..extents.len()).filter(|&axis| extents[axis].is_some()).collect())
}

/// Validates the shape and the values of the points that `name` denotes in an error.
///
/// # Errors
/// If a coordinate is not finite or too large, or there are too many points or axes.
pub fn check_coordinates<T: Real>(name: &'static str, points: ArrayView2<T>) -> Result<()> {
    if points.nrows() > MAX_POINTS || !(1..=MAX_DIMENSION).contains(&points.ncols()) {
        let expected =
            format!("[N, d], with N at most {MAX_POINTS} and d from 1 to {MAX_DIMENSION}");
        return Err(Error::from_shape(name, points.shape(), expected));
    }
    let is_valid = |x: &T| x.to_double().abs() < MAX_COORDINATE;
    if points.fold(true, |all, x| all & is_valid(x)) {
        return Ok(());
    }
    points.indexed_iter().find(|(_, x)| !is_valid(x)).map_or(Ok(()), |((row, axis), x)| {
        Err(Error::BadCoordinate { name, row, axis, value: x.to_double() })
    })
}
