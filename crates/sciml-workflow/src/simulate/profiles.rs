//! Plots of simulated fields in 1D.

use ndarray::{ArrayView, Axis, Dimension, Ix1, Ix2};
use sciml_data::Dataset;
use sciml_report::{Cell, Panel, Series};

use crate::Result;

const PROFILE_COUNT: usize = 5;

/// An array of a simulator's output.
pub(super) fn view_array<'a, D: Dimension>(
    data: &'a Dataset,
    name: &str,
) -> Result<ArrayView<'a, f64, D>> {
    Ok(data.array(name)?.view().into_dimensionality()?)
}

/// Plots the first and last of the `snapshots`, and some between.
pub(super) fn plot_profiles<'a>(data: &'a Dataset, label: &str) -> Result<Panel<'a>> {
    let (x, times) = (view_array::<Ix1>(data, "points")?, view_array::<Ix1>(data, "times")?);
    let snapshots = view_array::<Ix2>(data, "snapshots")?;
    let create_curve = |frame: usize| {
        let values = snapshots.index_axis_move(Axis(0), frame);
        Series::new(&format!("t = {}", Cell::from(times[frame])), x, values)
    };
    Ok(Panel::lines(sample_frames(times.len(), PROFILE_COUNT).map(create_curve))
        .axes(&["x", label]))
}

/// Up to `max_count` of `frame_count` frames, evenly spaced from the first to the last.
pub(super) fn sample_frames(frame_count: usize, max_count: usize) -> impl Iterator<Item = usize> {
    let count = frame_count.min(max_count);
    (0..count).map(move |index| index * (frame_count - 1) / (count - 1).max(1))
}
