//! One mesh from its pieces.

use std::collections::{HashMap, hash_map::Entry};

use ndarray::{ArrayView2, Axis};

use super::Mesh;
use crate::{
    Connectivity, FileError, Variable, cell_list::CellList, concatenation::concatenate_variables,
    mask::GHOST_NAME,
};

/// VTK's flag of a point or cell that another piece owns.
const DUPLICATE_FLAG: u8 = 1;

/// With more pieces than this, comparing their bounding boxes costs more than it saves.
const MAX_COMPARED_PIECES: usize = 256;

/// What becomes of a point that several pieces have.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SharedPoints {
    /// Each piece keeps its copy.
    Keep,
    /// Ghosts and copies with equal values become one point. Copies that differ lie on two sides of
    /// a wall, and stay.
    Merge,
}

/// Joins the pieces, without the cells that they mark as duplicates.
pub(crate) fn join_pieces(mut pieces: Vec<Mesh>, shared: SharedPoints) -> Result<Mesh, FileError> {
    if pieces.len() <= 1 {
        return pieces.pop().ok_or(FileError::Empty);
    }
    let (mut joined, mut starts) = (Mesh::default(), vec![0]);
    let (mut points, mut point_data, mut cell_data) = (Vec::new(), Vec::new(), Vec::new());
    for mut piece in pieces {
        let piece_points = piece.take_checked_points()?;
        let (count, start) = (piece_points.values.len_of(Axis(0)), starts[starts.len() - 1]);
        let first_cell = joined.cells.len();
        let mut append_cell = |cell_type, vertices: &[u32]| {
            joined.cells.push(cell_type, vertices.iter().map(|vertex| start as u32 + vertex));
        };
        match piece.grid_shape {
            Some(point_counts) => {
                Connectivity::Structured { point_counts }.for_each_cell(append_cell)
            }
            None => piece.cells.iter_with_types().for_each(|cell| append_cell(cell.0, cell.1)),
        }
        let cell_count = joined.cells.len() - first_cell;
        joined.has_unconnected_piece |= count > 0 && cell_count == 0;
        starts.push(start + count);
        points.push((vec![Variable { name: "points".into(), ..piece_points }], count));
        point_data.push((piece.point_data, count));
        cell_data.push((piece.cell_data, cell_count));
        if joined.field_data.is_empty() {
            joined.field_data = piece.field_data;
        }
        joined.non_numeric.extend(piece.non_numeric);
        joined.notes.extend(piece.notes);
    }
    joined.notes.dedup();
    joined.points = Some(concatenate_variables(points)?.pop().ok_or(FileError::Empty)?);
    joined.point_data = concatenate_variables(point_data)?;
    joined.cell_data = concatenate_variables(cell_data)?;
    if shared == SharedPoints::Merge {
        joined.merge_shared_points(&starts);
    }
    Ok(joined)
}

/// Whether the ghost array among `arrays` marks each of `count` rows as a duplicate.
fn find_duplicates(arrays: &[Variable], count: usize) -> Vec<bool> {
    let ghosts = arrays.iter().find(|it| it.name == GHOST_NAME && it.values.shape() == [count]);
    let is_duplicate =
        |row: usize| ghosts.is_some_and(|it| it.values[row] as u8 & DUPLICATE_FLAG != 0);
    (0..count).map(is_duplicate).collect()
}

fn select_rows(arrays: &mut [Variable], rows: &[usize]) {
    for array in arrays.iter_mut().filter(|array| array.values.len_of(Axis(0)) > rows.len()) {
        let values = array.flatten_rows(array.values.len_of(Axis(0)));
        let (mut shape, width) = (array.values.shape().to_vec(), values.ncols());
        let values = values.as_slice().expect("joined arrays are row-major");
        let selected =
            rows.iter().flat_map(|row| &values[row * width..][..width]).copied().collect();
        shape[0] = rows.len();
        array.values = ndarray::ArrayD::from_shape_vec(shape, selected).expect("the sizes agree");
    }
}

/// The piece and the row of each point that lies in the bounding box of another piece.
fn list_overlapping_points(points: ArrayView2<f64>, starts: &[usize]) -> Vec<(usize, usize)> {
    let (dimension, coordinates) = (points.ncols(), points.to_slice().expect("they are row-major"));
    let iter_points = |piece: usize| {
        let rows = starts[piece]..starts[piece + 1];
        rows.map(move |row| (row, &coordinates[row * dimension..][..dimension]))
    };
    let compute_bounds = |piece: usize| {
        let mut bounds = vec![[f64::INFINITY, f64::NEG_INFINITY]; dimension];
        for (_, point) in iter_points(piece) {
            bounds.iter_mut().zip(point).for_each(|(it, &x)| *it = [it[0].min(x), it[1].max(x)]);
        }
        bounds
    };
    let bounds = Vec::from_iter((0..starts.len() - 1).map(compute_bounds));
    let (is_exhaustive, mut overlapping) = (bounds.len() > MAX_COMPARED_PIECES, Vec::new());
    for (piece, own) in bounds.iter().enumerate() {
        let is_adjacent = |&(other, ends): &(usize, &Vec<[f64; 2]>)| {
            other != piece && ends.iter().zip(own).all(|(a, b)| a[0] <= b[1] && b[0] <= a[1])
        };
        let others = bounds.iter().enumerate().take(MAX_COMPARED_PIECES).filter(is_adjacent);
        let others = Vec::from_iter(others.map(|it| it.1));
        let is_shared = |(_, point): &(usize, &[f64])| {
            let contains_point = |ends: &&Vec<[f64; 2]>| {
                ends.iter().zip(*point).all(|(it, &x)| it[0] <= x && x <= it[1])
            };
            is_exhaustive || others.iter().any(contains_point)
        };
        overlapping.extend(iter_points(piece).filter(is_shared).map(|(row, _)| (piece, row)));
    }
    overlapping
}

impl Mesh {
    /// `starts` has the first row of each piece, and the point count.
    fn merge_shared_points(&mut self, starts: &[usize]) {
        let (Some(points), count) = (&mut self.points, starts[starts.len() - 1]) else { return };
        let is_ghost = find_duplicates(&self.point_data, count);
        let coordinates = points.flatten_rows(count);
        let mut candidates = list_overlapping_points(coordinates.view(), starts);
        candidates.sort_by_key(|&(_, row)| is_ghost[row]);
        let fields = self.point_data.iter().filter(|array| array.name != GHOST_NAME);
        let fields = Vec::from_iter(fields.map(|array| array.flatten_rows(count)));
        let have_equal_values = |a: usize, b: usize| {
            let is_equal = |(x, y): (&f64, &f64)| x == y || x.is_nan() && y.is_nan();
            fields.iter().all(|field| field.row(a).iter().zip(field.row(b)).all(is_equal))
        };
        let (mut owners, mut sites) = (Vec::from_iter(0..count), HashMap::new());
        for (piece, row) in candidates {
            // Adding zero makes −0 equal to 0.
            let key =
                [0, 1, 2].map(|axis| coordinates.get((row, axis)).map(|x| (x + 0.0).to_bits()));
            match sites.entry(key) {
                Entry::Vacant(site) => drop(site.insert((piece, row))),
                Entry::Occupied(site) => {
                    let (other_piece, other) = *site.get();
                    if other_piece != piece && (is_ghost[row] || have_equal_values(row, other)) {
                        owners[row] = other;
                    }
                }
            }
        }
        let rows = Vec::from_iter((0..count).filter(|&row| owners[row] == row));
        let mut indices = vec![0; count];
        rows.iter().zip(0..).for_each(|(&row, index)| indices[row] = index);
        select_rows(std::slice::from_mut(points), &rows);
        select_rows(&mut self.point_data, &rows);

        let is_duplicate = find_duplicates(&self.cell_data, self.cells.len());
        let mut cells = CellList::default();
        for ((cell_type, vertices), _) in
            self.cells.iter_with_types().zip(&is_duplicate).filter(|it| !it.1)
        {
            cells.push(cell_type, vertices.iter().map(|&vertex| indices[owners[vertex as usize]]));
        }
        let rows = Vec::from_iter((0..is_duplicate.len()).filter(|&cell| !is_duplicate[cell]));
        select_rows(&mut self.cell_data, &rows);
        self.cells = cells;
        for arrays in [&mut self.point_data, &mut self.cell_data] {
            arrays.retain(|it| it.name != GHOST_NAME || it.values.iter().any(|&flag| flag > 0.0));
        }
    }
}
