//! Conversion of a file to another format.

use std::{path::Path, sync::Arc};

use ndarray::{Array1, Axis};

use crate::{
    Connectivity, Dataset, Error, FrameSeries, Geometry, NumberKind, PointSet, Progress, Selection,
    SeriesWriter, Variable, check_input_preserved, check_writable, error::format_names,
    has_extension, metadata::BOX_NAMES, read, tensor_grid::find_grid_axes, write,
    writing::holds_any_arrays,
};

/// What [`convert_file`] wrote.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Conversion {
    /// The number of frames; 1 for a cloud.
    pub frame_count: usize,
    /// The names of the arrays.
    pub array_names: Vec<String>,
    /// What the reader assumed, and what the output's format cannot hold.
    pub notes: Vec<String>,
}

/// Writes the points, the arrays, the ids, the masks and the times of `input` to `output`, with its
/// cells, units and box where that format holds them. `selection` names the coordinates and the
/// times if they are not the default ones.
pub fn convert_file(
    input: impl AsRef<Path>,
    output: impl AsRef<Path>,
    selection: Selection,
    progress: &Progress,
) -> Result<Conversion, Error> {
    let (input, output) = (input.as_ref(), output.as_ref());
    check_writable(output)?;
    check_input_preserved(input, output)?;
    let has_default_axes = selection.coordinates.is_empty();
    let opened = FrameSeries::open_all_arrays(input, selection)
        .and_then(|it| Ok((it.load_frame(0)?.points, it)));
    let (points, series) = match opened {
        Ok((points, series)) if points.axes.len() <= 3 || !has_default_axes => (points, series),
        Err(error)
            if !matches!(error, Error::NoCoordinates { .. } | Error::AmbiguousGrid { .. }) =>
        {
            return Err(error);
        }
        // Arrays without coordinates are copied as they are.
        _ => return write_whole(output, read(input)?, 1),
    };
    let (frame_count, coordinates) =
        (series.get_frame_count(), &series.get_selection().coordinates);
    let is_flat = points.grid_shape.len() == 1 && holds_any_arrays(output);
    // Without its named dimensions, `[T, N]` would be read back as one field of T components.
    let has_no_dimensions =
        |data: &&Dataset| data.variables.iter().all(|it| it.dimensions.len() < 2);
    if let Some(data) = series.get_dataset().filter(|_| is_flat).filter(has_no_dimensions) {
        let mut data = Dataset { notes: series.get_notes().to_vec(), ..data.clone() };
        if data.get_frame_count().is_none()
            && !matches!(points.geometry, Geometry::Spherical { .. })
        {
            data = data.merge_coordinates(coordinates)?;
        }
        return write_whole(output, data, frame_count);
    } else if has_extension(output, "npy") && !series.is_cloud() {
        let mut data = Dataset::new();
        let source = read(input)?;
        data.insert("points", source.stack_long_table()?.unwrap_or(source).to_trajectory()?.points);
        data.notes.push("a .npy file holds one array, so only the positions are written".into());
        return write_whole(output, data, frame_count);
    }
    let mut conversion =
        Conversion { frame_count, notes: series.get_notes().to_vec(), ..Default::default() };
    let mut writer = SeriesWriter::new(output, &series, true)?;
    let stage = progress.start_stage("frames", Some(frame_count as u64));
    for index in 0..frame_count {
        let source = series.load_dataset(index)?;
        let mut cloud = create_cloud(&source, &series, output)?;
        if index == 0 {
            conversion.notes.extend(std::mem::take(&mut cloud.notes));
            conversion.notes.extend(describe_lost_units(output, &cloud));
            conversion.array_names = cloud.list_names();
        }
        writer.add_frame(cloud, source.get_time())?;
        stage.advance_by(1)?;
    }
    writer.finish_writing().map(|()| conversion)
}

fn write_whole(output: &Path, mut data: Dataset, frame_count: usize) -> Result<Conversion, Error> {
    if has_extension(output, "npy") && data.variables.iter().all(Variable::is_vector) {
        data = join_columns(data);
    }
    write(output, &data)?;
    data.notes.extend(describe_lost_units(output, &data));
    Ok(Conversion { frame_count, array_names: data.list_names(), notes: data.notes })
}

fn describe_lost_units(output: &Path, data: &Dataset) -> Option<String> {
    let has_no_units =
        ["npy", "npz", "vtu", "vti", "pvd"].iter().any(|it| has_extension(output, it));
    let units =
        data.variables.iter().filter_map(|it| Some(format!("{} [{}]", it.name, it.unit.as_ref()?)));
    let units = Some(Vec::from_iter(units)).filter(|units| has_no_units && !units.is_empty())?;
    Some(format!("this format stores no units; they were {}", format_names(&units)))
}

/// The columns of all arrays as one matrix, if the arrays have equally many rows.
fn join_columns(mut data: Dataset) -> Dataset {
    let Ok(row_count) = crate::table::get_row_count(&data) else { return data };
    let parts = Vec::from_iter(data.variables.iter().map(|it| it.flatten_rows(row_count)));
    let matrix = ndarray::concatenate(Axis(1), &Vec::from_iter(parts.iter().map(|it| it.view())));
    let matrix = matrix.expect("the row counts agree").as_standard_layout().into_owned();
    data.notes.push(format!("the columns are those of {}", format_names(&data.list_names())));
    Dataset { variables: vec![Variable::new("array", matrix)], ..data.clone_without_variables() }
}

/// One frame as `points` and arrays `[N, …]`. Its notes say what is omitted.
fn create_cloud(source: &Dataset, series: &FrameSeries, output: &Path) -> Result<Dataset, Error> {
    let selection = series.get_selection();
    let mut points = source.resolve_frame(selection)?.points;
    let unit = points.find_length_unit().map(String::from);
    points.convert_units(std::iter::repeat(unit.as_deref()));
    let mut cloud = Dataset {
        axis_names: points.list_axis_names(),
        notes: source.notes.clone(),
        ..Dataset::default()
    };
    let is_grid = points.grid_shape.len() > 1 || has_extension(output, "vti");
    cloud.connectivity =
        is_grid.then(|| create_grid_cells(&points)).flatten().or(points.connectivity);
    let kind =
        if points.precision > f64::EPSILON { NumberKind::Float32 } else { NumberKind::Float64 };
    cloud.variables.push(Variable { kind, unit, ..Variable::new("points", points.coordinates) });
    let point_count = cloud.variables[0].values.len_of(Axis(0));
    cloud.variables.extend(source.list_point_arrays(selection)?);
    if let Some(ids) = points.ids {
        cloud.insert("id", Array1::from(ids)).kind = NumberKind::Integer;
    }
    if let Some(is_masked) = points.is_masked {
        cloud.insert("mask", is_masked.mapv(f64::from)).kind = NumberKind::Integer;
    }
    let axes = source.find_coordinates(&selection.coordinates, &[])?.variables;
    let is_represented = |variable: &&Variable| {
        axes.iter()
            .copied()
            .chain(source.find_ids(point_count))
            .any(|it| std::ptr::eq(it, *variable))
            || variable.is_mask()
            || cloud.contains(&variable.name)
            || !series.is_cloud() && variable.has_name_in(&["time", "times", "frame", "t"])
    };
    let keeps_array = |variable: &&Variable| {
        holds_any_arrays(output) && (series.is_cloud() || variable.has_name_in(&BOX_NAMES))
    };
    let others = source.variables.iter().filter(|it| !is_represented(it));
    let (kept, omitted): (Vec<_>, Vec<_>) = others.partition(keeps_array);
    cloud.variables.extend(kept.into_iter().cloned());
    let omitted =
        omitted.iter().map(|it| &it.name).chain(source.non_numeric.iter().map(|it| &it.0));
    if let omitted @ [_, ..] = &Vec::from_iter(omitted)[..] {
        cloud.notes.push(format!(
            "omitted, since they are not numbers on the points: {}",
            format_names(omitted)
        ));
    }
    // Only separate columns tell that the coordinates are angles.
    let is_unnamed_format = holds_any_arrays(output) && !has_extension(output, "nc");
    if matches!(points.geometry, Geometry::Spherical { .. })
        && is_unnamed_format
        && series.is_cloud()
    {
        let angles = cloud.variables.remove(0).values;
        for (name, column) in cloud.axis_names.clone().iter().zip(angles.axis_iter(Axis(1))) {
            cloud.insert(name, column.to_owned());
        }
    }
    Ok(if has_extension(output, "npy") { join_columns(cloud) } else { cloud })
}

fn create_grid_cells(points: &PointSet) -> Option<Arc<Connectivity>> {
    let (axes, mut point_counts) = (find_grid_axes(points.coordinates.view())?, [1; 3]);
    point_counts.iter_mut().zip(&axes).for_each(|(count, axis)| *count = axis.1.len());
    Some(Arc::new(Connectivity::Structured { point_counts }))
}
