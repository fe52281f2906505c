//! Frames that are loaded one at a time.

use std::{borrow::Cow, path::Path};

use super::{
    long_table::{RowGroups, group_rows},
    snapshots::{find_snapshot_times, slice_snapshot},
};
use crate::{
    Dataset, Error, Frame, Selection, TimeSelection, Variable,
    reading::{read_with, split_frame_index},
    request::ReadRequest,
    series_files::{SeriesFile, count_file_steps, list_series_files},
};

/// A sequence of [`Frame`]s: a trajectory, numbered files, a long table, or snapshots on fixed
/// points. A cloud is a series of one frame.
///
/// ```
/// use sciml_data::{Dataset, FrameSeries, Selection, ndarray::array};
///
/// let mut table = Dataset::new();
/// table.insert("time", array![0.0, 0.0, 0.5, 0.5]);
/// table.insert("x", array![1.0, 2.0, 1.1, 2.1]);
/// table.insert("u", array![5.0, 6.0, 7.0, 8.0]);
/// let series = FrameSeries::from_dataset(table, Selection::from_field(&["u"]))?;
/// let frame = series.load_frame(1)?;
/// assert_eq!((frame.time, frame.fields[0].values[[0, 0]]), (Some(0.5), 7.0));
/// # Ok::<(), sciml_data::Error>(())
/// ```
#[derive(Debug)]
pub struct FrameSeries {
    name: String,
    selection: Selection,
    notes: Vec<String>,
    source: Source,
}

#[derive(Debug)]
enum Source {
    Cloud(Dataset),
    Trajectory { data: Dataset, points_name: String },
    Snapshots { data: Dataset, times: Vec<f64>, grid_shape: Vec<usize> },
    LongTable { data: Dataset, groups: RowGroups },
    Files(Vec<SeriesFile>, ReadRequest),
}

impl FrameSeries {
    /// Opens anything that [`read`](crate::read) accepts. Numbered files and the frames of netCDF,
    /// XDMF and OpenFOAM are only listed here. Large arrays that are not selected are skipped.
    pub fn open(path: impl AsRef<Path>, selection: Selection) -> Result<Self, Error> {
        Self::open_with(path.as_ref(), &ReadRequest::from_names(&selection.list_names()), selection)
    }

    /// As [`open`](Self::open), but all arrays are read, and any that has a snapshot for each of
    /// `times` makes a series.
    pub fn open_all_arrays(path: impl AsRef<Path>, selection: Selection) -> Result<Self, Error> {
        Self::open_with(path.as_ref(), &ReadRequest::default(), selection)
            .map(Self::split_any_snapshots)
    }

    fn split_any_snapshots(mut self) -> Self {
        if let (Source::Cloud(data), false) =
            (&mut self.source, self.selection.times == TimeSelection::Ignore)
        {
            let find_times = |field: &Variable| {
                let (fields, times) =
                    (vec![vec![field.name.clone()]], self.selection.times.clone());
                let times =
                    if times == TimeSelection::Detect { TimeSelection::Require } else { times };
                find_snapshot_times(data, &Selection { fields, times, ..self.selection.clone() })
            };
            if let Some((times, grid_shape)) =
                data.variables.iter().filter(|it| !it.is_vector()).find_map(find_times)
            {
                self.source = Source::from_snapshots(std::mem::take(data), &times, grid_shape);
            }
        }
        self
    }

    fn open_with(path: &Path, request: &ReadRequest, selection: Selection) -> Result<Self, Error> {
        let (file_path, frame_index) = split_frame_index(path);
        let files = if frame_index.is_some() { None } else { list_series_files(path, request)? };
        let is_whole = selection.times == TimeSelection::Ignore && crate::format::is_netcdf(path);
        let series = match files.filter(|_| !is_whole) {
            Some(files) if files.len() == 1 => {
                Self::from_dataset(read_file_frame(&files[0], request, &selection)?, selection)
            }
            Some(files) => {
                let (name, source) =
                    (path.display().to_string(), Source::Files(files, request.clone()));
                Ok(Self { name, selection, notes: Vec::new(), source })
            }
            None => match read_with(path, request.clone()) {
                Err(Error::Frame { frames: 1, .. }) => {
                    Self::from_dataset(read_with(file_path, request.clone())?, selection)
                }
                data => Self::from_dataset(data?, selection),
            },
        }?;
        // The frames of snapshots and long tables are known only now.
        let is_selected = series.get_dataset().is_some_and(|data| data.loaded_frame.is_some());
        let (Some(index), false) = (frame_index, is_selected) else { return Ok(series) };
        let series = series.split_any_snapshots();
        let frame_count = series.get_frame_count();
        let from_end = frame_count.checked_add_signed(index).filter(|_| index < 0);
        let frame = series.load_dataset(from_end.unwrap_or(index.unsigned_abs()))?.into_owned();
        Ok(Self { source: Source::Cloud(frame), ..series })
    }

    /// Divides a data set into frames.
    pub fn from_dataset(mut data: Dataset, mut selection: Selection) -> Result<Self, Error> {
        let (name, mut notes) = (data.get_origin(), std::mem::take(&mut data.notes));
        data.split_matrix_for(&selection.list_names());
        let source = if let Some(moving) = find_trajectory(&data, &selection) {
            selection.coordinates.clear();
            Source::Trajectory { points_name: moving.name.clone(), data }
        } else if let Some(groups) = group_rows(&data, &selection)? {
            let (key, count) = (&groups.key_name, groups.rows.len());
            notes.push(format!("`{key}` divides the rows into {count} frames"));
            Source::LongTable { data, groups }
        } else if let Some((times, grid_shape)) = find_snapshot_times(&data, &selection) {
            Source::from_snapshots(data, &times, grid_shape)
        } else {
            Source::Cloud(data)
        };
        Ok(Self { name, selection, notes, source })
    }

    /// The name of the file or pattern, for messages.
    pub fn get_name(&self) -> &str {
        &self.name
    }

    /// What the reader assumed on opening. Each numbered file has its notes in its [`Frame`].
    pub fn get_notes(&self) -> &[String] {
        &self.notes
    }

    /// Whether the data is one cloud, without an axis of time.
    pub fn is_cloud(&self) -> bool {
        matches!(self.source, Source::Cloud(_))
    }

    /// The number of frames.
    pub fn get_frame_count(&self) -> usize {
        match &self.source {
            Source::Cloud(_) => 1,
            Source::Trajectory { data, points_name } => {
                data.array(points_name).map_or(0, |points| points.shape()[0])
            }
            Source::Snapshots { times, .. } => times.len(),
            Source::LongTable { groups, .. } => groups.rows.len(),
            Source::Files(files, _) => files.len(),
        }
    }

    /// The number of each frame: a long table's own, or else its index, skipping missing files.
    pub fn list_frame_numbers(&self) -> Vec<f64> {
        let numbers = match &self.source {
            Source::Files(files, _) => count_file_steps(files),
            Source::LongTable { groups, .. } => groups.steps.clone(),
            _ => None,
        };
        numbers.unwrap_or_else(|| (0..self.get_frame_count()).map(|index| index as f64).collect())
    }

    /// The time of each frame, if all are known without reading the frames.
    pub fn list_times(&self) -> Option<Vec<f64>> {
        match &self.source {
            Source::Cloud(data) => data.get_time().map(|time| vec![time]),
            Source::Trajectory { data, .. } => {
                data.find_vector("times", self.get_frame_count()).ok()?
            }
            Source::Snapshots { times, .. } => Some(times.clone()),
            Source::LongTable { groups, .. } => groups.times.clone(),
            Source::Files(files, _) => files.iter().map(|file| file.time).collect(),
        }
    }

    /// The arrays of all frames, if they are in memory.
    pub(crate) fn get_dataset(&self) -> Option<&Dataset> {
        match &self.source {
            Source::Cloud(data)
            | Source::Trajectory { data, .. }
            | Source::Snapshots { data, .. }
            | Source::LongTable { data, .. } => Some(data),
            Source::Files(..) => None,
        }
    }

    /// For a long table, the table's rows that make each frame.
    pub fn get_table_rows(&self) -> Option<&[Vec<usize>]> {
        match &self.source {
            Source::LongTable { groups, .. } => Some(&groups.rows),
            _ => None,
        }
    }

    /// Loads frame `index`, from 0.
    pub fn load_frame(&self, index: usize) -> Result<Frame, Error> {
        self.load_dataset(index)?.resolve_frame(&self.selection)
    }

    /// As [`load_frame`](Self::load_frame), with the file's other real arrays on those points as
    /// `[N, …]`. Coordinates, ids, masks and times are not among them.
    pub fn load_frame_with_arrays(&self, index: usize) -> Result<(Frame, Vec<Variable>), Error> {
        let data = self.load_dataset(index)?;
        Ok((data.resolve_frame(&self.selection)?, data.list_point_arrays(&self.selection)?))
    }

    /// The unit of the frames' times, if the file states one.
    pub(crate) fn find_time_unit(&self) -> Option<&str> {
        let times = match (&self.source, &self.selection.times) {
            (Source::Files(files, _), _) => return files.first()?.time_unit.as_deref(),
            (_, TimeSelection::Named(name)) => self.get_dataset()?.get_variable(name).ok(),
            _ => ["times", "time", "timestamp", "t"]
                .iter()
                .find_map(|it| self.get_dataset()?.get_variable(it).ok()),
        };
        times?.unit.as_deref()
    }

    /// The length of that unit.
    pub fn find_seconds_per_time_unit(&self) -> Option<f64> {
        crate::units::get_seconds_per_unit(self.find_time_unit()?)
    }

    /// Whether row `n` is the same point in every frame.
    pub fn has_fixed_rows(&self) -> bool {
        !matches!(self.source, Source::LongTable { .. } | Source::Files(..))
    }

    pub(crate) fn get_selection(&self) -> &Selection {
        &self.selection
    }

    /// The arrays of frame `index`, as a cloud.
    pub(crate) fn load_dataset(&self, index: usize) -> Result<Cow<'_, Dataset>, Error> {
        let frames = self.get_frame_count();
        if index >= frames {
            return Err(Error::Frame { origin: self.name.clone(), index, frames });
        }
        let (mut frame, time) = match &self.source {
            Source::Cloud(data) => return Ok(Cow::Borrowed(data)),
            Source::Trajectory { data, points_name } => {
                (data.slice_frame(data.get_variable(points_name)?, index)?, None)
            }
            Source::Snapshots { data, times, grid_shape } => {
                (slice_snapshot(data, index, frames, grid_shape), Some(times[index]))
            }
            Source::LongTable { data, groups } => {
                let time = groups.times.as_ref().map(|times| times[index]);
                (data.select_rows(&groups.rows[index], groups.row_count), time)
            }
            Source::Files(files, request) => {
                (read_file_frame(&files[index], request, &self.selection)?, None)
            }
        };
        if let Some(time) = time {
            frame.set_time(time);
        }
        Ok(Cow::Owned(frame))
    }
}

impl Source {
    fn from_snapshots(mut data: Dataset, times: &Variable, grid_shape: Vec<usize>) -> Self {
        data.variables.iter_mut().for_each(|variable| variable.move_axis_first(times));
        Self::Snapshots { data, times: times.values.iter().copied().collect(), grid_shape }
    }
}

fn read_file_frame(
    file: &SeriesFile,
    request: &ReadRequest,
    selection: &Selection,
) -> Result<Dataset, Error> {
    let mut data = file.read_frame(request)?;
    data.note_masked_samples();
    data.split_matrix_for(&selection.list_names());
    Ok(data)
}

/// The array `[T, N, d]` of the selected coordinates, if they move.
fn find_trajectory<'a>(data: &'a Dataset, selection: &Selection) -> Option<&'a Variable> {
    match &selection.coordinates[..] {
        names if names.is_empty() || data.has_merged_axes(names) => data.find_moving_points(),
        [name] => data.get_variable(name).ok().filter(|points| points.values.ndim() == 3),
        _ => None,
    }
}
