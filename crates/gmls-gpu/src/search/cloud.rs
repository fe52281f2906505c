//! Points in device memory, with the statistics that choose a grid.

use std::sync::Arc;

use cubecl::prelude::*;
use gmls_core::{
    Cloud,
    rules::{CoordinateScale, MAX_COORDINATE, check_coordinates},
};
use ndarray::{Array2, ArrayView2, Axis};
use sciml_base::PeriodicBox;

use crate::{
    Buffer, Error, Gpu, Result,
    error::{require_argument, require_length},
    runtime::{Constant, LaunchSize::Threads, launch},
};

/// Each of these threads bounds a part of the cloud; the host combines the parts.
const MAX_BOUNDING_THREADS: usize = 1 << 12;
const MIN_POINTS_PER_BOUNDING_THREAD: usize = 64;

/// Points in one to three dimensions on a device. Clones are cheap.
#[derive(Clone, Debug)]
pub struct DeviceCloud {
    /// [N, d], as given.
    pub(crate) coordinates: Arc<Buffer<f64>>,
    pub(crate) periods: Vec<f64>,
    pub(crate) scale: CoordinateScale,
    /// The rows that are multiples of [`CoordinateScale::get_sample_stride`].
    pub(crate) sample: Array2<f64>,
    /// The interval of each axis in which no point is missing. It is finite for a chunk.
    pub(crate) coverage: Vec<[f64; 2]>,
    precision: f64,
}

/// Writes [thread, axis, (low, high)] and then the sample. NaN counts as infinite.
#[cube]
fn summarise_points(
    points: &Array<f64>,
    point_count: usize,
    thread_count: usize,
    sample_stride: usize,
    summary: &mut Array<f64>,
    #[comptime] dimension: usize,
) {
    if ABSOLUTE_POS < thread_count {
        #[unroll]
        for axis in 0..dimension {
            let mut low = points[ABSOLUTE_POS * dimension + axis];
            let mut high = low;
            for row in range_stepped(ABSOLUTE_POS, point_count, thread_count) {
                let x = points[row * dimension + axis];
                low = min(low, x);
                high = max(high, select(x.abs() < MAX_COORDINATE, x, MAX_COORDINATE));
            }
            summary[(ABSOLUTE_POS * dimension + axis) * 2] = low;
            summary[(ABSOLUTE_POS * dimension + axis) * 2 + 1] = high;
            for row in range_stepped(
                ABSOLUTE_POS * sample_stride,
                point_count,
                thread_count * sample_stride,
            ) {
                summary[(2 * thread_count + row / sample_stride) * dimension + axis] =
                    points[row * dimension + axis];
            }
        }
    }
}

impl DeviceCloud {
    /// From coordinates [N, d] and one period per axis, 0 where it is open.
    ///
    /// # Errors
    /// If there is no point, a coordinate or period is invalid, or d is not 1, 2 or 3.
    pub fn new(coordinates: Buffer<f64>, periods: &[f64]) -> Result<Self> {
        let dimension = periods.len();
        if !(1..=3).contains(&dimension) {
            return Err(Error::Unsupported("more than three dimensions"));
        }
        let is_valid = PeriodicBox::new(periods).is_ok()
            && periods.iter().all(|&period| period < MAX_COORDINATE);
        require_argument(is_valid, "each period", "a length, or 0 for an open axis")?;
        let point_count = (coordinates.len() / dimension).max(1);
        require_length("coordinates", coordinates.len(), point_count * dimension)?;
        let thread_count =
            point_count.div_ceil(MIN_POINTS_PER_BOUNDING_THREAD).min(MAX_BOUNDING_THREADS);
        let stride = CoordinateScale::get_sample_stride(point_count);
        let sample_count = point_count.div_ceil(stride);
        let mut summary =
            coordinates.get_gpu().allocate_buffer((2 * thread_count + sample_count) * dimension)?;
        launch!(
            Threads(thread_count),
            summarise_points(
                &coordinates,
                point_count,
                thread_count,
                stride,
                &mut summary,
                Constant(dimension)
            )
        )?;
        let summary = summary.download_all()?;
        let (parts, sample) = summary.split_at(2 * thread_count * dimension);
        let mut bounds = vec![[f64::MAX, f64::MIN]; dimension];
        for (index, &[low, high]) in parts.as_chunks().0.iter().enumerate() {
            let [minimum, maximum] = bounds[index % dimension];
            bounds[index % dimension] = [minimum.min(low), maximum.max(high)];
        }
        if bounds.iter().any(|ends| ends[1] >= MAX_COORDINATE) {
            check_coordinates("points", view_rows(&coordinates.download_all()?, dimension))?;
        }
        let sample = view_rows(sample, dimension).to_owned();
        Ok(Self {
            coordinates: Arc::new(coordinates),
            periods: periods.to_vec(),
            scale: CoordinateScale::from_summary(sample.view(), bounds),
            sample,
            coverage: vec![[f64::MIN, f64::MAX]; dimension],
            precision: 0.0,
        })
    }

    /// Uploads points [N, d].
    ///
    /// # Errors
    /// As for [`new`](Self::new), or if the memory is exhausted.
    pub fn from_array(gpu: &Gpu, points: ArrayView2<f64>, periods: &[f64]) -> Result<Self> {
        require_length("periods", periods.len(), points.ncols())?;
        Self::new(
            gpu.upload_slice(points.as_standard_layout().as_slice().unwrap_or_default())?,
            periods,
        )
    }

    /// As [`Cloud::with_precision`].
    #[must_use]
    pub fn with_precision(self, precision: f64) -> Self {
        Self { scale: self.scale.with_precision(precision), precision, ..self }
    }

    /// The number of points.
    #[expect(clippy::len_without_is_empty, reason = "there is always a point")]
    pub fn len(&self) -> usize {
        self.coordinates.len() / self.get_dimension()
    }

    /// The number of coordinates of a point.
    pub fn get_dimension(&self) -> usize {
        self.periods.len()
    }

    /// The device that holds the points.
    pub fn get_gpu(&self) -> &Gpu {
        self.coordinates.get_gpu()
    }

    /// The width of the bulk of the points along each axis, which outliers do not affect.
    pub(crate) fn estimate_widths(&self) -> Vec<f64> {
        let estimate_width = |axis: usize| {
            let mut values = self.sample.column(axis).to_vec();
            values.sort_unstable_by(f64::total_cmp);
            let quartile_width = 2.0 * (values[3 * values.len() / 4] - values[values.len() / 4]);
            let extent = self.scale.bounds[axis][1] - self.scale.bounds[axis][0];
            // The quartiles of a small sample are noisy, so the extent is used if they agree with it.
            let is_compact = quartile_width == 0.0 || extent < 2.0 * quartile_width;
            let width = if is_compact { extent } else { quartile_width };
            if self.periods[axis] > 0.0 { width.min(self.periods[axis]) } else { width }
        };
        (0..self.get_dimension()).map(estimate_width).collect()
    }

    /// The radius of a ball that holds `count` points in the bulk.
    pub(crate) fn estimate_radius(&self, count: usize) -> f64 {
        const UNIT_BALL_VOLUMES: [f64; 3] = [2.0, std::f64::consts::PI, 4.19];
        let mut widths = self.estimate_widths();
        widths.sort_unstable_by(|a, b| b.total_cmp(a));
        // A cloud that is thinner than the ball is effectively of lower dimension.
        let (mut log_volume, mut radius) =
            ((count as f64 / self.len() as f64).ln(), f64::MIN_POSITIVE.sqrt());
        for (axis, width) in widths.into_iter().enumerate() {
            log_volume += width.ln();
            radius =
                radius.max(((log_volume - UNIT_BALL_VOLUMES[axis].ln()) / (axis + 1) as f64).exp());
        }
        radius
    }

    /// Downloads this cloud, and `targets` if they are others.
    pub(crate) fn copy_to_host(&self, targets: Option<&Self>) -> Result<HostCopy> {
        let download = |cloud: &Self| -> Result<_> {
            Ok(view_rows(&cloud.coordinates.download_all()?, self.get_dimension()).to_owned())
        };
        let points = download(self)?;
        let cloud = Cloud::periodic(points.view(), &self.periods)?.with_precision(self.precision);
        Ok(HostCopy { cloud, targets: targets.map_or(Ok(points), download)? })
    }
}

/// The input of the CPU fallback.
pub(crate) struct HostCopy {
    pub cloud: Cloud,
    pub targets: Array2<f64>,
}

impl HostCopy {
    pub fn select_targets(&self, rows: &[u32]) -> Array2<f64> {
        self.targets.select(Axis(0), &Vec::from_iter(rows.iter().map(|&row| row as usize)))
    }
}

fn view_rows(values: &[f64], width: usize) -> ArrayView2<'_, f64> {
    ArrayView2::from_shape((values.len() / width, width), values).expect("the rows are complete")
}
