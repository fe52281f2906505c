//! Writing netCDF in the classic format, with CF coordinates.

use std::io::{self, Write};

use ndarray::{Array1, ArrayView2, Axis};
use netcdf_writer::{NcAttrValue, NcFileBuilder, NcWriteOptions};

use crate::{
    Dataset, NumberKind, Variable,
    coordinates::create_default_axis_names,
    metadata::{LATITUDE_NAMES, LONGITUDE_NAMES},
    tensor_grid::find_grid_axes,
};

/// Writes `points` as a variable per axis: the axes of a grid if they form one, and else lists on
/// the dimension `point`. Points that move also have the dimension `time`.
pub(crate) fn write(output: impl Write, data: &Dataset) -> io::Result<()> {
    let mut builder = NcFileBuilder::new();
    let mut identifiers = Vec::new();
    builder
        .add_attribute("Conventions", NcAttrValue::Chars("CF-1.8".into()))
        .map_err(io::Error::other)?;
    for variable in assign_dimensions(data) {
        let name =
            variable.name.replace(|c: char| !c.is_alphanumeric() && !"_-.+@ ".contains(c), "_");
        let mut dimensions = Vec::new();
        for (name, &length) in variable.dimensions.iter().zip(variable.values.shape()) {
            if !identifiers.iter().any(|(other, _)| other == name) {
                let identifier =
                    builder.add_dimension(name, length as u64).map_err(io::Error::other)?;
                identifiers.push((name.clone(), identifier));
            }
            dimensions.extend(identifiers.iter().find(|it| it.0 == *name).map(|it| it.1));
        }
        macro_rules! add_values {
            ($type:ty) => {
                builder.add_variable::<$type>(name, &dimensions).and_then(|identifier| {
                    let values =
                        Vec::from_iter(variable.values.iter().map(|&value| value as $type));
                    builder.write_variable(identifier, &values).map(|()| identifier)
                })
            };
        }
        let is_small_integer =
            |&value: &f64| value.fract() == 0.0 && value.abs() < f64::from(i32::MAX);
        let identifier = match variable.kind {
            NumberKind::Integer if variable.values.iter().all(is_small_integer) => add_values!(i32),
            NumberKind::Float32 => add_values!(f32),
            _ => add_values!(f64),
        };
        let identifier = identifier.map_err(io::Error::other)?;
        if let Some(unit) = variable.unit {
            builder
                .add_variable_attribute(identifier, "units", NcAttrValue::Chars(unit))
                .map_err(io::Error::other)?;
        }
    }
    builder.write(output, NcWriteOptions::default()).map(drop).map_err(io::Error::other)
}

/// The variables to write, with a dimension name for every axis.
fn assign_dimensions(data: &Dataset) -> Vec<Variable> {
    let points = data
        .get_variable("points")
        .ok()
        .filter(|it| matches!(it.values.shape(), [_, 1..=3] | [_, _, 1..=3]));
    let times = data.get_variable("times").ok().filter(|times| times.values.ndim() == 1);
    let frame_count = data.get_frame_count().or(times.map(|times| times.values.len()));
    let point_count = points.map(|points| points.values.shape()[points.values.ndim() - 2]);
    let (mut variables, mut point_dimensions) = (Vec::new(), Vec::new());
    if let Some((points, count)) = points.zip(point_count) {
        let last = Axis(points.values.ndim() - 1);
        let names =
            Some(data.axis_names.clone()).filter(|names| names.len() == points.values.len_of(last));
        let names = names.unwrap_or_else(|| create_default_axis_names(points.values.len_of(last)));
        let fixed: Option<ArrayView2<f64>> = points.view_fixed_points();
        let grid = fixed.and_then(find_grid_axes).filter(|axes| axes.len() > 1);
        point_dimensions = match &grid {
            Some(axes) => axes
                .iter()
                .rev()
                .map(|(axis, values)| (names[*axis].clone(), values.len()))
                .collect(),
            None => vec![("point".to_owned(), count)],
        };
        for (axis, name) in names.iter().enumerate() {
            let grid_axis = grid.as_ref().map(|axes| axes.iter().find(|it| it.0 == axis));
            let (values, dimensions) = match (fixed, grid_axis) {
                (_, Some(Some((_, values)))) => {
                    (Array1::from(values.clone()).into_dyn(), vec![name.as_str()])
                }
                (Some(fixed), Some(None)) => (ndarray::arr0(fixed[[0, axis]]).into_dyn(), vec![]),
                (Some(fixed), None) => (fixed.column(axis).to_owned().into_dyn(), vec!["point"]),
                (None, _) => {
                    (points.values.index_axis(last, axis).to_owned(), vec!["time", "point"])
                }
            };
            let mut variable = Variable { kind: points.kind, ..Variable::new(name, values) };
            let angles =
                [(&LONGITUDE_NAMES[..], "degrees_east"), (&LATITUDE_NAMES[..], "degrees_north")];
            let angle_unit =
                angles.iter().find(|it| variable.has_name_in(it.0)).map(|it| it.1.into());
            variable.unit = angle_unit.or(points.unit.clone());
            variable.dimensions = dimensions.into_iter().map(String::from).collect();
            variables.push(variable);
        }
    }
    for source in
        data.variables.iter().filter(|&it| points.is_none_or(|points| !std::ptr::eq(it, points)))
    {
        let (shape, is_times) =
            (source.values.shape(), times.is_some_and(|it| std::ptr::eq(it, source)));
        let is_box = source.is_global() && !is_times;
        let has_time = frame_count.is_some()
            && shape.first().copied() == frame_count
            && (is_times
                || !is_box && (frame_count != point_count || shape.get(1).copied() == point_count));
        let point_axis = shape
            .iter()
            .enumerate()
            .skip(usize::from(has_time))
            .find(|it| Some(*it.1) == point_count);
        let mut dimensions = Vec::new();
        for (axis, &length) in shape.iter().enumerate() {
            match point_axis {
                _ if has_time && axis == 0 => dimensions.push(("time".into(), length)),
                Some((index, _)) if index == axis && !is_box => {
                    dimensions.extend(point_dimensions.clone())
                }
                _ => dimensions.push((format!("axis{axis}_{length}"), length)),
            }
        }
        let (dimensions, shape): (_, Vec<_>) = dimensions.into_iter().unzip();
        let mut variable =
            source.map_values(|it| it.to_shape(&shape[..]).expect("the sizes agree").into_owned());
        variable.dimensions = dimensions;
        if is_times {
            variable.name = "time".into();
        }
        variables.push(variable);
    }
    if let Some(count) = data.get_frame_count().filter(|_| times.is_none()) {
        let steps = Array1::from_iter((0..count).map(|frame| frame as f64));
        variables
            .push(Variable { dimensions: vec!["time".into()], ..Variable::new("time", steps) });
    }
    variables
}
