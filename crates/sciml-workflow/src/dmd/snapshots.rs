//! The snapshot matrix of a data set.

use ndarray::{Array2, ArrayViewD, Axis, CowArray, Ix2, concatenate, s};
use sciml_data::{CalendarTimes, Dataset, NumberKind, TimeSelection, Variable};
use sciml_dmd::{ChannelGroup, Complex64, SnapshotLayout};

use super::{
    DmdOptions,
    points::find_points,
    time_column::{find_time_column, is_row_index},
};
use crate::{Diagnostic, Error, Result};

/// `[T, channels]`.
pub(super) enum SnapshotMatrix<'a> {
    Real(CowArray<'a, f64, Ix2>),
    Complex(Array2<Complex64>),
}

pub(super) struct Snapshots<'a> {
    pub matrix: SnapshotMatrix<'a>,
    pub times: Option<Vec<f64>>,
    /// The machine epsilon of the file's type, or 0 for `f64`.
    pub precision: f64,
    pub fields: Vec<&'a Variable>,
    pub layout: SnapshotLayout,
}

pub(super) fn find_snapshots<'a>(
    data: &'a Dataset,
    options: &DmdOptions,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Snapshots<'a>> {
    let calendar = data.find_calendar_times().filter(|it| match &options.times {
        TimeSelection::Named(name) => {
            it.column_names.iter().any(|column| column.eq_ignore_ascii_case(name))
        }
        selection => *selection != TimeSelection::Ignore && options.time_axis != Some(1),
    });
    let calendar_names = calendar.as_ref().map_or(&[][..], |it| &it.column_names);
    // A numeric column such as `time` takes precedence, since dates may be too coarse.
    let time_column = find_time_column(data, options, calendar_names, diagnostics)?;
    let fields = match &options.fields[..] {
        [] => detect_fields(data, time_column, calendar_names, diagnostics)?,
        names => data.select_components(names)?,
    };
    let mut times = time_column.map(|column| Vec::from_iter(column.values.iter().copied()));
    if let Some(CalendarTimes { values, unit, column_names: names }) =
        calendar.filter(|_| times.is_none())
    {
        diagnostics.push(Diagnostic::CalendarTimes { names, unit });
        times = Some(values);
    }
    let is_table = fields.iter().all(|field| field.is_vector());
    let time_count = times.as_ref().map(Vec::len);
    let named_axis =
        time_column.and_then(|times| fields[0].find_axis_of(times)).filter(|_| !is_table);
    let time_axis = select_time_axis(
        fields[0],
        is_table,
        options.time_axis.or(named_axis),
        time_count,
        diagnostics,
    )?;
    let get_time_axis = |field: &Variable| match is_table {
        true => field.values.shape().iter().position(|&length| length > 1).unwrap_or(0),
        false => time_axis,
    };
    if let Some(field) = fields.iter().find(|field| get_time_axis(field) >= field.values.ndim()) {
        let (name, axis_count) = (field.name.clone(), field.values.ndim());
        return Err(Error::TimeAxis { axis: time_axis, name, axis_count });
    }
    let is_transposed = is_table && time_axis == 1;
    let mut matrix = if fields.iter().any(|field| field.imaginary.is_some()) {
        let arrays = Vec::from_iter(fields.iter().map(|field| field.to_complex()));
        let parts =
            arrays.iter().zip(&fields).map(|(array, field)| (array.view(), get_time_axis(field)));
        SnapshotMatrix::Complex(concatenate_fields(parts, is_transposed)?.into_owned())
    } else {
        let parts = fields.iter().map(|field| (field.values.view(), get_time_axis(field)));
        SnapshotMatrix::Real(concatenate_fields(parts, is_transposed)?)
    };
    let describe_field = |field: &&Variable| {
        let mut shape = field.values.shape().to_vec();
        shape.remove(get_time_axis(field));
        ChannelGroup { name: field.name.clone(), shape: if is_table { vec![] } else { shape } }
    };
    let mut groups = Vec::from_iter(fields.iter().map(describe_field));
    if !is_table {
        matrix.apply_masks(data, &groups)?;
    }
    let points = find_points(data, &groups)?;
    if is_transposed {
        groups =
            vec![ChannelGroup { name: "snapshots".into(), shape: vec![fields[0].values.len()] }];
    }
    let is_single = fields.iter().any(|field| field.kind == NumberKind::Float32);
    let precision = if is_single { f32::EPSILON.into() } else { 0.0 };
    Ok(Snapshots {
        matrix,
        times,
        precision,
        fields,
        layout: SnapshotLayout { fields: groups, points },
    })
}

fn detect_fields<'a>(
    data: &'a Dataset,
    time_column: Option<&Variable>,
    calendar_names: &[String],
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Vec<&'a Variable>> {
    if let Ok(snapshots) = data.get_variable("snapshots") {
        return Ok(vec![snapshots]);
    }
    let variables = data.get_variables();
    let is_time = |variable: &Variable| {
        time_column.is_some_and(|time| std::ptr::eq(variable, time))
            || calendar_names.contains(&variable.name)
    };
    let mut fields = Vec::from_iter(variables.iter().filter(|variable| !is_time(variable)));
    let is_table = variables.iter().all(Variable::is_vector);
    if fields.len() < variables.len() && is_table && fields.len() > 1 && is_row_index(fields[0]) {
        diagnostics.push(Diagnostic::RowIndexColumn { name: fields.remove(0).name.clone() });
    }
    if fields.iter().any(|field| !field.is_vector() && !field.is_metadata()) {
        fields.retain(|field| !field.is_metadata());
    } else {
        fields.retain(|field| field.is_vector() || !field.is_mask());
    }
    let has_arrays = fields.iter().any(|field| !field.is_vector());
    fields.retain(|field| field.is_vector() != has_arrays);
    let max_size = fields.iter().map(|field| field.values.len()).max().ok_or(Error::NoSnapshots)?;
    fields.retain(|field| field.values.len() == max_size);
    if has_arrays && fields.len() > 1 {
        let names = fields.iter().map(|field| field.name.clone()).collect();
        return Err(Error::AmbiguousSnapshots { names });
    }
    if has_arrays && variables.len() > 1 {
        diagnostics.push(Diagnostic::DetectedSnapshots { name: fields[0].name.clone() });
    }
    Ok(fields)
}

fn select_time_axis(
    field: &Variable,
    is_table: bool,
    requested: Option<usize>,
    time_count: Option<usize>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<usize> {
    let (shape, name) = (field.values.shape(), field.name.clone());
    let axis_count = if is_table { 2 } else { shape.len() };
    match requested {
        Some(axis) if axis >= axis_count => Err(Error::TimeAxis { axis, name, axis_count }),
        // A single row or column of a matrix is one series in either orientation.
        Some(axis) if is_table && shape.get(axis).is_some_and(|&length| length > 1) => Ok(0),
        Some(axis) => Ok(axis),
        None => {
            let axis = shape.iter().position(|&length| !is_table && Some(length) == time_count);
            let axis = axis.unwrap_or(0);
            diagnostics.extend((axis > 0).then_some(Diagnostic::DetectedTimeAxis { axis, name }));
            Ok(axis)
        }
    }
}

/// Arrays, each with its axis of time, as the columns of one matrix, or if `is_transposed` its rows.
fn concatenate_fields<'a, A: Clone>(
    parts: impl Iterator<Item = (ArrayViewD<'a, A>, usize)>,
    is_transposed: bool,
) -> Result<CowArray<'a, A, Ix2>> {
    let mut matrices = Vec::new();
    for (part, time_axis) in parts {
        let mut order = Vec::from_iter(0..part.ndim());
        order[..=time_axis].rotate_right(1);
        let part = part.permuted_axes(order);
        let shape = (part.shape()[0], part.shape()[1..].iter().product::<usize>());
        let flatten =
            || part.is_standard_layout().then(|| part.clone().into_shape_with_order(shape).ok())?;
        matrices.push(match part.clone().into_dimensionality().ok().or_else(flatten) {
            Some(view) => CowArray::from(view),
            None => part.to_shape(shape)?.into_owned().into(),
        });
    }
    let matrix = if matrices.len() == 1 {
        matrices.remove(0)
    } else {
        let views = Vec::from_iter(matrices.iter().map(|matrix| matrix.view()));
        concatenate(Axis(1), &views).map_err(|_| Error::SnapshotCounts)?.into()
    };
    Ok(if is_transposed { matrix.reversed_axes() } else { matrix })
}

impl SnapshotMatrix<'_> {
    /// Sets the masked values of these `fields` to NaN.
    fn apply_masks(&mut self, data: &Dataset, fields: &[ChannelGroup]) -> Result<()> {
        let time_count = match self {
            Self::Real(values) => values.nrows(),
            Self::Complex(values) => values.nrows(),
        };
        let mut start = 0;
        for ChannelGroup { shape, .. } in fields {
            // The last axes of a snapshot may be components, which a mask need not have.
            let masks = (1..=shape.len())
                .rev()
                .map(|rank| data.find_masked_points(time_count, &shape[..rank]));
            let width: usize = shape.iter().product();
            if let Some(is_masked) = masks.reduce(Result::or).transpose()?.flatten() {
                let component_count = width / is_masked.ncols();
                let is_masked = is_masked
                    .broadcast((time_count, is_masked.ncols()))
                    .ok_or(Error::SnapshotCounts)?;
                for ((row, point), _) in is_masked.indexed_iter().filter(|it| *it.1) {
                    let first = start + point * component_count;
                    let channels = s![row, first..first + component_count];
                    match self {
                        Self::Real(values) => values.slice_mut(channels).fill(f64::NAN),
                        Self::Complex(values) => values.slice_mut(channels).fill(f64::NAN.into()),
                    }
                }
            }
            start += width;
        }
        Ok(())
    }
}
