//! Targets on a regular grid.

use std::sync::Arc;

use ndarray::Array2;
use sciml_data::{Connectivity, PointSet};

use crate::{Result, error::check_parameter, fit_axes::FitAxes};

/// More points than this would not fit in memory with their results.
const MAX_GRID_POINTS: f64 = 2e8;

/// `counts` points along each varying axis of the bounding box of `samples`, the first fastest.
pub(super) fn create_grid(
    samples: &PointSet,
    axes: &FitAxes,
    counts: &[usize],
) -> Result<PointSet> {
    let total: f64 = counts.iter().map(|&count| count as f64).product();
    let is_valid = counts.len() == axes.varying.len()
        && axes.names.len() <= 3
        && counts.iter().all(|&count| count >= 2)
        && total <= MAX_GRID_POINTS;
    check_parameter(
        is_valid,
        "--grid",
        format_args!("{counts:?}"),
        "one count of at least 2 for each varying axis, and at most 200 million points",
    )?;
    let mut point_counts = [1; 3];
    axes.varying.iter().zip(counts).for_each(|(&axis, &count)| point_counts[axis] = count);
    let bounds = samples.coordinates.map_axis(ndarray::Axis(0), |column| {
        column.fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)))
    });
    let coordinates = Array2::from_shape_fn((total as usize, axes.names.len()), |(row, axis)| {
        let index = row / point_counts[..axis].iter().product::<usize>() % point_counts[axis];
        bounds[axis].0
            + (bounds[axis].1 - bounds[axis].0) * index as f64
                / (point_counts[axis] - 1).max(1) as f64
    });
    let connectivity = Some(Arc::new(Connectivity::Structured { point_counts }));
    Ok(PointSet { axes: samples.axes.clone(), connectivity, ..PointSet::new(coordinates) })
}
