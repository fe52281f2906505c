//! Stacking of clouds into one trajectory.

use ndarray::{Array1, Array2, ArrayD, Axis, arr1};
use rayon::prelude::*;

use super::matching::match_particles;
use crate::{
    Dataset, FileError, MAX_VALUES, NumberKind, Variable, limits::count_elements,
    metadata::ID_NAMES,
};

/// A cloud with an array `points`, and its name in messages.
pub(crate) struct LabelledCloud {
    pub label: String,
    pub data: Dataset,
}

impl LabelledCloud {
    fn find_array(&self, name: &str) -> Option<&Variable> {
        self.data.find_variable(name).ok().flatten()
    }

    fn get_point_count(&self) -> usize {
        self.find_array("points").map_or(0, |points| points.values.len_of(Axis(0)))
    }
}

/// Stacks the frames of one file. A single frame stays a cloud.
pub(crate) fn stack_file_frames(mut clouds: Vec<Dataset>) -> Result<Dataset, FileError> {
    if clouds.len() <= 1 {
        return clouds.pop().ok_or(FileError::Empty);
    }
    let label = |(index, data)| LabelledCloud { label: format!("frame {index}"), data };
    stack_frames(&clouds.into_iter().enumerate().map(label).collect::<Vec<_>>())
}

pub(crate) fn stack_frames(frames: &[LabelledCloud]) -> Result<Dataset, FileError> {
    // A frame without particles may lack their arrays too.
    let non_empty = Vec::from_iter(frames.iter().filter(|frame| frame.get_point_count() > 0));
    let first = *non_empty.first().ok_or(FileError::Empty)?;
    let list_ids = |frame: &LabelledCloud, name: &str| {
        let ids =
            frame.find_array(name).filter(|ids| ids.values.shape() == [frame.get_point_count()]);
        ids.map(|ids| Vec::from_iter(ids.values.iter().copied()))
    };
    let is_in_all = |name: &&str| non_empty.iter().all(|frame| list_ids(frame, name).is_some());
    let id_name = ID_NAMES.into_iter().find(is_in_all);
    let ids = Vec::from_iter(frames.iter().map(|frame| list_ids(frame, id_name?)));
    let counts = frames.iter().map(LabelledCloud::get_point_count);
    let id_lists = Vec::from_iter(counts.zip(ids.iter().map(Option::as_deref)));
    let matching =
        match_particles(&id_lists, id_name.unwrap_or("id"), &|index| frames[index].label.clone())?;

    let mut data = Dataset {
        non_numeric: first.data.non_numeric.clone(),
        axis_names: first.data.axis_names.clone(),
        ..Dataset::default()
    };
    let mut value_count = 0;
    for variable in &first.data.variables {
        let name = &variable.name;
        let is_id = variable.has_name_in(id_name.as_slice());
        if is_id || variable.is_mask() || !variable.is_on_points(first.get_point_count()) {
            continue;
        }
        let row_shape = &variable.values.shape()[1..];
        let has_array = |frame: &LabelledCloud| {
            let shape = frame.find_array(name).and_then(|array| array.values.shape().split_first());
            shape == Some((&frame.get_point_count(), row_shape))
        };
        if let Some(frame) = non_empty.iter().find(|frame| !has_array(frame)) {
            let cause = format!("`{name}` is absent or has another shape in {}", frame.label);
            if name == "points" {
                return Err(FileError::Series(format!("{cause}; give all frames one dimension")));
            }
            data.notes.push(format!("{cause}, so it is omitted"));
            continue;
        }
        let shape = [&[frames.len(), matching.particle_count], row_shape].concat();
        value_count = count_elements(&shape).saturating_add(value_count);
        if value_count > MAX_VALUES {
            return Err(FileError::TooLarge { values: value_count });
        }
        data.variables.push(stack_variable(frames, &matching.columns, variable, shape)?);
    }
    let is_absent = find_absent_particles(frames, &matching.columns, matching.particle_count)?;
    if is_absent.iter().any(|&flag| flag != 0.0) {
        data.insert("mask", is_absent).kind = NumberKind::Integer;
    }
    match matching.ids {
        Some(ids) => data.insert("id", Array1::from(ids)).kind = NumberKind::Integer,
        None if frames
            .iter()
            .all(|it| it.data.array("points").ok() == first.data.array("points").ok()) => {}
        None => data.notes.push("the frames have no ids, so particles are matched by row".into()),
    }
    let has_same_cells = |frame: &LabelledCloud| {
        (&frame.data.connectivity, &frame.data.cell_mesh)
            == (&first.data.connectivity, &first.data.cell_mesh)
    };
    if !data.contains("id") && frames.iter().all(has_same_cells) {
        (data.connectivity, data.cell_mesh) =
            (first.data.connectivity.clone(), first.data.cell_mesh.clone());
    }
    add_times_and_box(frames, &mut data);
    Ok(data)
}

/// The array `[T, N, …]` of which `first` is one frame, with NaN for absent particles.
fn stack_variable(
    frames: &[LabelledCloud],
    columns: &[Vec<usize>],
    first: &Variable,
    shape: Vec<usize>,
) -> Result<Variable, FileError> {
    let row_length: usize = shape[2..].iter().product();
    let mut values = crate::allocation::allocate_zeros(count_elements(&shape))?;
    let outputs = values.par_chunks_mut((shape[1] * row_length).max(1));
    outputs.zip(frames).zip(columns).for_each(|((output, frame), columns)| {
        output.fill(f64::NAN);
        let Some(array) = frame.find_array(&first.name).filter(|_| row_length > 0) else { return };
        let rows = array.values.as_standard_layout();
        let rows = rows.as_slice().expect("the layout is standard").chunks(row_length);
        for (row, column) in rows.zip(columns) {
            output[column * row_length..][..row_length].copy_from_slice(row);
        }
    });
    let values = ArrayD::from_shape_vec(shape, values).expect("the lengths agree");
    Ok(Variable {
        aliases: first.aliases.clone(),
        kind: first.kind,
        unit: first.unit.clone(),
        ..Variable::new(&first.name, values)
    })
}

/// `[T, N]`: 1 where a frame lacks a particle or masks it.
fn find_absent_particles(
    frames: &[LabelledCloud],
    columns: &[Vec<usize>],
    particle_count: usize,
) -> Result<Array2<f64>, FileError> {
    let mut is_absent = Array2::ones((frames.len(), particle_count));
    for ((mut flags, frame), columns) in is_absent.rows_mut().into_iter().zip(frames).zip(columns) {
        let is_masked = frame.data.find_masked_points(1, &[columns.len()]);
        let is_masked =
            is_masked.map_err(|cause| FileError::Series(format!("in {}, {cause}", frame.label)))?;
        for (row, &column) in columns.iter().enumerate() {
            flags[column] = f64::from(is_masked.as_ref().is_some_and(|all| all[[0, row]]));
        }
    }
    Ok(is_absent)
}

fn add_times_and_box(frames: &[LabelledCloud], data: &mut Dataset) {
    let times: Option<Vec<_>> = frames.iter().map(|frame| frame.data.get_time()).collect();
    if let Some(times) = times {
        data.insert("times", arr1(&times));
    }
    for note in frames.iter().flat_map(|frame| &frame.data.notes) {
        if !data.notes.contains(note) {
            data.notes.push(note.clone());
        }
    }
    if let Some(first) = frames[0].find_array("bounds") {
        // Walls that move enclose the union of their boxes. A period starts where it did at first.
        let (mut bounds, periods) = (first.clone(), frames[0].find_array("periods"));
        for other in frames.iter().filter_map(|frame| frame.find_array("bounds")) {
            for (index, (end, &other)) in bounds.values.iter_mut().zip(&other.values).enumerate() {
                if periods
                    .and_then(|it| it.values.iter().nth(index / 2))
                    .is_none_or(|&period| period == 0.0)
                {
                    *end = if index % 2 == 0 { end.min(other) } else { end.max(other) };
                }
            }
        }
        data.variables.push(bounds);
    }
    // A sheared box is rectangular in some frames.
    let is_triclinic = frames.iter().any(|frame| frame.data.contains("cell_vectors"));
    let (name, history_name) = match is_triclinic {
        true => ("cell_vectors", "box_vectors"),
        false => ("periods", "box_lengths"),
    };
    let get_box = |frame: &LabelledCloud| match frame.find_array(name) {
        Some(array) => Some(array.values.clone()),
        None if is_triclinic => {
            let periods = Array1::from_iter(frame.find_array("periods")?.values.iter().copied());
            Some(Array2::from_diag(&periods).into_dyn())
        }
        None => None,
    };
    let boxes = frames.iter().map(get_box).collect::<Option<Vec<_>>>().unwrap_or_default();
    if let Ok(history) = ndarray::stack(Axis(0), &Vec::from_iter(boxes.iter().map(|it| it.view())))
    {
        data.insert(name, boxes[0].clone());
        if boxes.iter().any(|other| other != boxes[0]) {
            data.insert(history_name, history);
            data.notes.push(format!("the box changes; `{history_name}` has that of each frame"));
        }
    }
}
