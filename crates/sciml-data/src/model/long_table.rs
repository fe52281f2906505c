//! Tables with one row per point and time.

use ndarray::{ArrayView2, Axis};

use crate::{
    Dataset, Error, Selection, TimeSelection, Variable,
    particles::clouds::{create_labelled_cloud, stack_clouds},
};

/// Columns that number the frames.
pub(super) const STEP_NAMES: [&str; 6] =
    ["frame", "frame_id", "frame_index", "step", "timestep", "time_step"];

/// Columns of times. `t` is matched in lower case only, since `T` is usually a temperature.
const TIME_NAMES: [&str; 3] = ["time", "times", "timestamp"];

/// Frames cover one region if their bounding boxes overlap by this fraction along every axis. The
/// lines or tiles of one scan, each with its time of acquisition, do not.
const MIN_OVERLAP: f64 = 0.5;

/// The rows of a table, grouped by frame in ascending order of time.
#[derive(Debug)]
pub(crate) struct RowGroups {
    pub rows: Vec<Vec<usize>>,
    pub row_count: usize,
    pub times: Option<Vec<f64>>,
    pub steps: Option<Vec<f64>>,
    /// The column by which the rows are grouped.
    pub key_name: String,
}

impl Dataset {
    /// A table with a row per point and time, as a trajectory. `None` for any other data set.
    pub fn stack_long_table(&self) -> Result<Option<Self>, Error> {
        let Ok(Some(groups)) = group_rows(self, &Selection::default()) else { return Ok(None) };
        let times = groups.times.as_ref().or(groups.steps.as_ref());
        let create_cloud = |(index, rows): (usize, &Vec<usize>)| {
            let mut data = self.select_rows(rows, groups.row_count);
            data.variables.retain(|it| {
                it.name != groups.key_name && it.name != "t" && !it.has_name_in(&["time", "times"])
            });
            times.inspect(|times| data.set_time(times[index]));
            create_labelled_cloud(format!("frame {index}"), data)
        };
        let frames =
            groups.rows.iter().enumerate().map(create_cloud).collect::<Result<_, Error>>()?;
        stack_clouds(frames)
            .map(Some)
            .map_err(|cause| Error::Read { path: self.get_origin().into(), cause })
    }
}

/// Groups the rows of `data`, if it is a table of several frames.
pub(crate) fn group_rows(
    data: &Dataset,
    selection: &Selection,
) -> Result<Option<RowGroups>, Error> {
    let is_selected = |column: &Variable| {
        let names = selection.coordinates.iter().chain(selection.fields.iter().flatten());
        names.filter_map(|name| data.get_variable(name).ok()).any(|it| std::ptr::eq(it, column))
    };
    let find_column = |matches: &dyn Fn(&Variable) -> bool| {
        let mut columns = data.variables.iter().filter(|column| column.values.len() > 1);
        columns.find(|column| column.values.ndim() == 1 && matches(column) && !is_selected(column))
    };
    let (step_column, time_column) = match &selection.times {
        TimeSelection::Ignore => return Ok(None),
        TimeSelection::Named(name) => (None, Some(data.get_variable(name)?)),
        TimeSelection::Detect | TimeSelection::Require => (
            find_column(&|column| column.has_name_in(&STEP_NAMES)),
            find_column(&|column| column.name == "t" || column.has_name_in(&TIME_NAMES)),
        ),
    };
    let Some(key) = step_column.or(time_column) else { return Ok(None) };
    let fields = data.select_components(&selection.fields.concat())?;
    let points = data.find_coordinates(&selection.coordinates, &fields)?.to_points()?;
    let row_count = points.nrows();
    if key.values.shape() != [row_count] {
        return Ok(None);
    }
    let keys = Vec::from_iter(key.values.iter().copied());
    let mut order = Vec::from_iter(0..row_count);
    order.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
    let rows = Vec::from_iter(order.chunk_by(|&a, &b| keys[a] == keys[b]).map(<[usize]>::to_vec));
    let is_series = selection.times != TimeSelection::Detect
        || (2..=row_count / 2).contains(&rows.len())
            && (has_tracked_ids(data, row_count, &rows) || covers_one_region(points.view(), &rows));
    if !is_series {
        return Ok(None);
    }
    if let Some(row) = keys.iter().position(|key| !key.is_finite()) {
        return Err(Error::MissingTime { origin: data.get_origin(), name: key.name.clone(), row });
    }
    let list_per_frame = |column: Option<&Variable>| {
        let column = column.filter(|column| column.values.shape() == [row_count])?;
        Some(rows.iter().map(|group| column.values[group[0]]).collect())
    };
    let (times, steps) = (list_per_frame(time_column), list_per_frame(step_column));
    Ok(Some(RowGroups { rows, row_count, times, steps, key_name: key.name.clone() }))
}

/// Whether ids recur between frames, but not within one.
fn has_tracked_ids(data: &Dataset, row_count: usize, groups: &[Vec<usize>]) -> bool {
    let Some(ids) = data.find_ids(row_count) else { return false };
    let has_duplicates = |rows: &Vec<usize>| {
        let mut sorted = Vec::from_iter(rows.iter().map(|&row| ids.values[row]));
        sorted.sort_unstable_by(f64::total_cmp);
        sorted.windows(2).any(|pair| pair[0] == pair[1])
    };
    has_duplicates(&groups.concat()) && !groups.iter().any(has_duplicates)
}

/// Whether most successive frames overlap.
fn covers_one_region(points: ArrayView2<f64>, groups: &[Vec<usize>]) -> bool {
    let compute_bounds = |rows: &Vec<usize>| {
        Vec::from_iter(points.axis_iter(Axis(1)).map(|column| {
            let values = rows.iter().map(|&row| column[row]);
            [values.clone().fold(f64::MAX, f64::min), values.fold(f64::MIN, f64::max)]
        }))
    };
    let bounds = Vec::from_iter(groups.iter().map(compute_bounds));
    let overlaps = |pair: &&[Vec<[f64; 2]>]| {
        pair[0].iter().zip(&pair[1]).all(|(a, b)| {
            a[1].min(b[1]) - a[0].max(b[0]) >= MIN_OVERLAP * (a[1] - a[0]).min(b[1] - b[0])
        })
    };
    2 * bounds.windows(2).filter(overlaps).count() >= groups.len() - 1
}
