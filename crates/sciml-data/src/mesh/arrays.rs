//! The arrays of a mesh, and their conversion to a data set.

use crate::{
    Connectivity, Dataset, FileError, MAX_VALUES, NumberKind, Variable,
    cell_list::{CellList, CellTypes},
    connectivity::count_grid_cells,
    decoder::create_array,
    limits::{self, count_elements},
    mask::GHOST_NAME,
};
use ndarray::{Array2, ArrayView2, Axis, Ix2};
use std::sync::Arc;

/// Points and cells, with the arrays defined on them.
#[derive(Default)]
pub(crate) struct Mesh {
    pub points: Option<Variable>,
    pub point_data: Vec<Variable>,
    pub cell_data: Vec<Variable>,
    pub field_data: Vec<Variable>,
    /// Empty unless [`needs_cells`](Self::needs_cells) is true.
    pub cells: CellList,
    /// The number of points along each index, for a structured grid.
    pub grid_shape: Option<[usize; 3]>,
    /// The name and a description of each non-numeric array.
    pub non_numeric: Vec<(String, String)>,
    pub notes: Vec<String>,
    /// Whether the cells leave out a piece of the points, and so are not their connectivity.
    pub has_unconnected_piece: bool,
}

/// Creates a variable of shape `[rows]` or `[rows, component_count]`.
pub(crate) fn create_variable(
    name: &str,
    values: Vec<f64>,
    component_count: usize,
    kind: NumberKind,
) -> Result<Variable, FileError> {
    let shape = [values.len() / component_count.max(1), component_count];
    let values = create_array(values, &shape[..if component_count == 1 { 1 } else { 2 }], false)?;
    Ok(Variable { kind, ..Variable::new(name, values) })
}

pub(crate) fn create_axis_length_error(grid_shape: [usize; 3]) -> FileError {
    FileError::Damaged(format!(
        "the lengths of the coordinate arrays do not match the grid shape {grid_shape:?}"
    ))
}

impl Mesh {
    /// Whether the cells of these sections must be decoded, for cell centres or for connectivity.
    pub fn needs_cells<'a>(&self, mut sections: impl Iterator<Item = &'a CellTypes>) -> bool {
        !self.cell_data.is_empty() || sections.any(CellTypes::is_mesh)
    }

    /// Generates the points of a grid, x fastest. `get_coordinate` takes a grid index and an axis.
    pub fn generate_points(
        &mut self,
        grid_shape: [usize; 3],
        get_coordinate: impl Fn([usize; 3], usize) -> f64,
    ) -> Result<(), FileError> {
        // The file stores no points, so the allocation is bounded by its longest array. A grid has
        // at most 8 points per cell.
        let value_count = count_elements(&grid_shape).saturating_mul(3);
        let lengths = self.point_data.iter().chain(&self.cell_data).map(|array| array.values.len());
        if value_count > MAX_VALUES.min(3 * 8 * lengths.max().ok_or(FileError::Empty)? as u64) {
            return Err(FileError::Damaged(format!(
                "a grid of {grid_shape:?} points is larger than its arrays"
            )));
        }
        let mut points = crate::allocation::allocate_zeros(value_count)?;
        for (row, point) in points.as_chunks_mut().0.iter_mut().enumerate() {
            *point = [0, 1, 2].map(|axis| get_coordinate(unravel_index(row, grid_shape), axis));
        }
        self.points = Some(create_variable("points", points, 3, NumberKind::Float64)?);
        Ok(())
    }

    /// Removes the points, after checking them against the cells and the arrays on them.
    pub fn take_checked_points(&mut self) -> Result<Variable, FileError> {
        let points =
            self.points.take().ok_or_else(|| FileError::Damaged("it has no points".into()))?;
        if points.values.shape().get(1).is_some_and(|&dimension| dimension > 3) {
            return Err(FileError::Damaged("its points have more than three coordinates".into()));
        }
        let point_count = points.values.len_of(Axis(0));
        self.check_cells(point_count)?;
        check_row_counts(&self.point_data, point_count, "points").map(|()| points)
    }

    /// Cell data is located at `cell_centres`. Without point data, the centres become `points`, and
    /// the result has no connectivity.
    pub fn into_dataset(mut self) -> Result<Dataset, FileError> {
        limits::ARRAYS
            .check_count(self.point_data.len() + self.cell_data.len() + self.field_data.len())?;
        let points = self.take_checked_points()?;
        let point_count = points.values.len_of(Axis(0));
        // Ghost flags alone do not make cells or points the location of a field.
        let is_flags = |array: &Variable| [GHOST_NAME, "vtkValidPointMask"].contains(&&*array.name);
        let has_fields = |arrays: &[Variable]| arrays.iter().any(|array| !is_flags(array));
        if !has_fields(&self.cell_data) {
            self.cell_data.clear();
        } else if !has_fields(&self.point_data) {
            self.point_data.clear();
        }
        let has_cell_data = !self.cell_data.is_empty();
        let centres = has_cell_data.then(|| self.compute_cell_centres(&points)).transpose()?;
        let mut data =
            Dataset { non_numeric: self.non_numeric, notes: self.notes, ..Dataset::default() };
        let unit = points.unit.clone();
        data.variables.push(Variable { name: "points".into(), ..points });
        let connectivity = match self.grid_shape {
            Some(point_counts) => {
                (point_count > 1).then_some(Connectivity::Structured { point_counts })
            }
            None if self.has_unconnected_piece => None,
            None => self.cells.into_connectivity(point_count),
        };
        let connectivity = connectivity.map(Arc::new);
        data.cell_mesh = connectivity.clone().filter(|_| has_cell_data);
        data.connectivity = connectivity.filter(|_| !has_cell_data || !self.point_data.is_empty());
        if let Some(centres) = centres {
            check_row_counts(&self.cell_data, centres.nrows(), "cells")?;
            let (name, note) = match self.point_data[..] {
                [] => ("points", "it has only cell data, so `points` are the cell centres"),
                _ => ("cell_centres", "its cell data is located at `cell_centres`"),
            };
            data.insert(name, centres).unit = unit;
            data.notes.push(note.into());
        }
        data.variables.extend(self.point_data);
        for (prefix, arrays) in [("cell", self.cell_data), ("field", self.field_data)] {
            for mut array in arrays {
                if prefix == "field"
                    && ["time", "timevalue"].contains(&array.name.to_lowercase().as_str())
                {
                    array.name = "time".into();
                }
                if data.contains(&array.name) {
                    array.name = format!("{prefix}_{}", array.name);
                }
                data.variables.push(array);
            }
        }
        Ok(data)
    }

    fn check_cells(&self, point_count: usize) -> Result<(), FileError> {
        match self.grid_shape {
            Some(shape) if count_elements(&shape) != point_count as u64 => Err(FileError::Damaged(
                format!("the grid shape {shape:?} does not match the point count {point_count}"),
            )),
            _ => self.cells.check_indices(point_count),
        }
    }

    /// The mean of each cell's vertices.
    fn compute_cell_centres(&self, points: &Variable) -> Result<Array2<f64>, FileError> {
        let create_error = || {
            let shape = points.values.shape();
            FileError::Damaged(format!("points of shape {shape:?} cannot have cell data"))
        };
        let points = points.values.view().into_dimensionality().map_err(|_| create_error())?;
        let Some(grid_shape) = self.grid_shape else {
            let cells = self.cells.iter().map(|cell| cell.iter().map(|&vertex| vertex as usize));
            return Ok(average_vertices(points, self.cells.len(), cells));
        };
        if points.is_empty() {
            return Err(create_error());
        }
        let cell_counts = count_grid_cells(grid_shape);
        let list_corners = |cell: usize| {
            let lowest = unravel_index(cell, cell_counts);
            (0..8).map(move |corner: usize| {
                let [i, j, k] = [0, 1, 2]
                    .map(|axis| (lowest[axis] + (corner >> axis & 1)).min(grid_shape[axis] - 1));
                i + grid_shape[0] * (j + grid_shape[1] * k)
            })
        };
        let cell_count = cell_counts.iter().product();
        Ok(average_vertices(points, cell_count, (0..cell_count).map(list_corners)))
    }
}

fn average_vertices(
    points: ArrayView2<f64>,
    cell_count: usize,
    cells: impl Iterator<Item = impl ExactSizeIterator<Item = usize>>,
) -> Array2<f64> {
    let mut centres = Array2::zeros(Ix2(cell_count, points.ncols()));
    for (mut centre, vertices) in centres.rows_mut().into_iter().zip(cells) {
        let vertex_count = vertices.len();
        vertices.for_each(|vertex| centre += &points.row(vertex));
        centre /= vertex_count as f64;
    }
    centres
}

/// Converts a linear index to a grid index, x fastest.
pub(crate) fn unravel_index(index: usize, [x_count, y_count, _]: [usize; 3]) -> [usize; 3] {
    [index % x_count, index / x_count % y_count, index / x_count / y_count]
}

fn check_row_counts(arrays: &[Variable], expected: usize, unit: &str) -> Result<(), FileError> {
    match arrays.iter().find(|array| array.values.len_of(Axis(0)) != expected) {
        None => Ok(()),
        Some(array) => {
            let (name, row_count) = (&array.name, array.values.len_of(Axis(0)));
            Err(FileError::Damaged(format!(
                "`{name}` has {row_count} values for {expected} {unit}"
            )))
        }
    }
}
