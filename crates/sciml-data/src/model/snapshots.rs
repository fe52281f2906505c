//! Fields on fixed points with a snapshot for each time.

use ndarray::{ArrayD, Axis};

use crate::{Dataset, Selection, TimeSelection, Variable};

/// The times and the grid shape, if the first field has a snapshot on fixed points for each time.
pub(super) fn find_snapshot_times(
    data: &Dataset,
    selection: &Selection,
) -> Option<(Variable, Vec<usize>)> {
    let times = match &selection.times {
        TimeSelection::Ignore => return None,
        TimeSelection::Named(name) => data.get_variable(name).ok()?,
        _ => ["times", "time", "t"].iter().find_map(|name| data.get_variable(name).ok())?,
    };
    let frame_count = times.view_oriented(&[None]).ok()?.len();
    let field = data.select_components(selection.fields.first()?).ok()?;
    let grid_shape = data.find_coordinates(&selection.coordinates, &field).ok()?.grid_shape;
    let view = view_snapshots(field.first()?, frame_count, &grid_shape)?;
    // By default `[T, N]` is one field of T components.
    let is_series = selection.times != TimeSelection::Detect
        || view.shape()[view.ndim() - 1] > 1
        || field[0].find_axis_of(times).is_some();
    is_series.then(|| (times.clone(), grid_shape))
}

/// Views an array as `[T, grid axes, components]`.
fn view_snapshots<'a>(
    variable: &'a Variable,
    frame_count: usize,
    grid_shape: &[usize],
) -> Option<ndarray::ArrayViewD<'a, f64>> {
    let lengths = [frame_count].into_iter().chain(grid_shape.iter().copied()).map(Some);
    variable.view_oriented(&Vec::from_iter(lengths.chain([None]))).ok().filter(|_| frame_count > 1)
}

pub(super) fn slice_snapshot(
    data: &Dataset,
    index: usize,
    frame_count: usize,
    grid_shape: &[usize],
) -> Dataset {
    let slice = |variable: &Variable| match view_snapshots(variable, frame_count, grid_shape) {
        Some(view) => {
            let frame = view.index_axis(Axis(0), index);
            let last = Axis(frame.ndim() - 1);
            let frame = if frame.len_of(last) == 1 { frame.remove_axis(last) } else { frame };
            variable.map_values(|_: &ArrayD<f64>| frame.to_owned())
        }
        None => variable.clone(),
    };
    Dataset {
        variables: data.variables.iter().map(slice).collect(),
        ..data.clone_without_variables()
    }
}
