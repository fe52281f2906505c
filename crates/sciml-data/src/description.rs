//! What the readers understand of a file.

use std::path::Path;

use crate::{
    CoordinateAxis, Dataset, Error, FrameSeries, Geometry, Selection, Variable, mask::find_masks,
    read,
};

/// The result of [`describe_file`]. Counts of points and values are those of the first frame.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FileDescription {
    /// The number of frames; 1 for a cloud.
    pub frame_count: usize,
    /// The time of each frame, if they are known without reading the frames.
    pub times: Option<Vec<f64>>,
    /// The number of points; 0 without coordinates.
    pub point_count: usize,
    /// The coordinates.
    pub axes: Vec<CoordinateAxis>,
    /// The least and the greatest value of each coordinate.
    pub bounds: Vec<[f64; 2]>,
    /// The periodic box, or the sphere.
    pub geometry: Geometry,
    /// The number of mesh cells.
    pub cell_count: usize,
    /// The array of ids.
    pub id_name: Option<String>,
    /// The arrays on the points. Their shapes are those of one sample.
    pub fields: Vec<ArrayDescription>,
    /// Each mask, with the number of samples that it excludes.
    pub masks: Vec<(String, usize)>,
    /// The other numeric arrays.
    pub other_arrays: Vec<ArrayDescription>,
    /// The arrays that are not read, each with what it holds.
    pub unread_arrays: Vec<(String, String)>,
    /// The boundary patches of an OpenFOAM case.
    pub patch_names: Vec<String>,
    /// What the reader assumed.
    pub notes: Vec<String>,
}

/// One numeric array.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ArrayDescription {
    /// The name that selects it.
    pub name: String,
    /// The lengths of its axes.
    pub shape: Vec<usize>,
    /// The unit, as the file spells it.
    pub unit: Option<String>,
    /// The number of values that are NaN.
    pub missing_count: usize,
}

impl ArrayDescription {
    fn new(variable: &Variable, skipped_axis_count: usize) -> Self {
        Self {
            name: variable.name.clone(),
            shape: variable.values.shape()[skipped_axis_count..].to_vec(),
            unit: variable.unit.clone(),
            missing_count: variable
                .values
                .fold(0, |count, value| count + usize::from(value.is_nan())),
        }
    }
}

/// Reads the first frame of anything that [`read`] accepts. `selection` names the coordinates and
/// the times if they are not the default ones.
pub fn describe_file(
    path: impl AsRef<Path>,
    selection: Selection,
) -> Result<FileDescription, Error> {
    let has_default_axes = selection.coordinates.is_empty();
    match FrameSeries::open_all_arrays(&path, selection).and_then(|series| describe_series(&series))
    {
        Err(cause)
            if has_default_axes && !matches!(cause, Error::Read { .. } | Error::Frame { .. }) =>
        {
            let mut description = describe_arrays(&read(path)?, &[]);
            description.notes.push(cause.to_string());
            Ok(description)
        }
        result => result,
    }
}

/// Lists the arrays other than those called `described`.
fn describe_arrays(data: &Dataset, described: &[&str]) -> FileDescription {
    let masks =
        find_masks(data).map(|(mask, polarity)| (mask.name.clone(), polarity.count_masked(mask)));
    let others =
        data.variables.iter().filter(|it| !it.is_mask() && !described.contains(&it.name.as_str()));
    FileDescription {
        frame_count: 1,
        masks: masks.collect(),
        other_arrays: others.map(|variable| ArrayDescription::new(variable, 0)).collect(),
        unread_arrays: data.non_numeric.clone(),
        patch_names: data.patch_names.clone(),
        notes: data.notes.clone(),
        ..FileDescription::default()
    }
}

fn describe_series(series: &FrameSeries) -> Result<FileDescription, Error> {
    let (data, selection) = (series.load_dataset(0)?, series.get_selection());
    let (points, fields) =
        (data.resolve_frame(selection)?.points, data.list_point_arrays(selection)?);
    let (ids, axes) = (
        data.find_ids(points.len()),
        data.find_coordinates(&selection.coordinates, &[])?.variables,
    );
    let described = fields.iter().chain(axes).chain(ids).map(|variable| variable.name.as_str());
    let arrays = describe_arrays(
        &data,
        &Vec::from_iter(described.chain(["time", "times", "periods", "cell_vectors"])),
    );
    let compute_bounds = |values: ndarray::ArrayView1<f64>| {
        values.fold([f64::NAN; 2], |[low, high], &x| [x.min(low), x.max(high)])
    };
    Ok(FileDescription {
        frame_count: series.get_frame_count(),
        times: series.list_times(),
        point_count: points.len(),
        bounds: points.coordinates.columns().into_iter().map(compute_bounds).collect(),
        cell_count: points
            .connectivity
            .or(points.cell_mesh)
            .map_or(0, |cells| cells.get_cell_count()),
        axes: points.axes,
        geometry: points.geometry,
        id_name: ids.map(|ids| ids.name.clone()),
        fields: fields.iter().map(|field| ArrayDescription::new(field, 1)).collect(),
        notes: [series.get_notes(), &arrays.notes].concat(),
        ..arrays
    })
}
