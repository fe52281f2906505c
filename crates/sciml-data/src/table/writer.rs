//! Writing arrays as the columns of a table.

use crate::{Dataset, FileError, NumberKind, Variable, coordinates::create_default_axis_names};
use ndarray::{CowArray, Dimension, Ix2};
use rayon::prelude::*;
use std::{
    io::{self, Write},
    ops::Range,
};

/// The number of values that one task formats.
const CHUNK_VALUES: usize = 1 << 15;

/// The number of chunks formatted before they are written, which bounds the memory.
const BATCH_CHUNKS: usize = 32;

/// Arrays with equal row counts, flattened to columns.
pub(crate) struct TableWriter<'a> {
    headings: Vec<String>,
    arrays: Vec<(CowArray<'a, f64, Ix2>, NumberKind)>,
    row_count: usize,
}

/// The length of the first axis, which must be equal in all arrays.
pub(crate) fn get_row_count(data: &Dataset) -> Result<usize, FileError> {
    let first = data
        .variables
        .first()
        .ok_or_else(|| FileError::IncompatibleArrays("there are no arrays".into()))?;
    let count_rows = |variable: &Variable| variable.values.shape().first().copied().unwrap_or(1);
    match data.variables.iter().find(|variable| count_rows(variable) != count_rows(first)) {
        None => Ok(count_rows(first)),
        Some(other) => Err(FileError::IncompatibleArrays(format!(
            "`{}` has {} rows, but `{}` has {}",
            first.name,
            count_rows(first),
            other.name,
            count_rows(other)
        ))),
    }
}

impl<'a> TableWriter<'a> {
    pub fn new(data: &'a Dataset) -> Result<Self, FileError> {
        let row_count = get_row_count(data)?;
        let arrays: Vec<_> = data
            .variables
            .iter()
            .map(|variable| (variable.flatten_rows(row_count), variable.kind))
            .collect();
        let points_index =
            data.variables.iter().position(|variable| variable.name.eq_ignore_ascii_case("points"));
        let dimension = points_index.map_or(data.axis_names.len(), |index| arrays[index].0.ncols());
        let axis_names = if data.axis_names.len() == dimension {
            data.axis_names.clone()
        } else {
            create_default_axis_names(dimension)
        };
        let mut headings = Vec::new();
        for (index, variable) in data.variables.iter().enumerate() {
            let names = if Some(index) == points_index {
                axis_names.clone()
            } else {
                create_component_names(variable, &axis_names)
            };
            let unit = variable.unit.as_ref().map_or(String::new(), |unit| format!(" [{unit}]"));
            headings.extend(names.into_iter().map(|name| name + &unit));
        }
        Ok(Self { headings, arrays, row_count })
    }

    /// The heading, the values and the kind of each column.
    pub fn iter_columns(
        &self,
    ) -> impl Iterator<Item = (&str, ndarray::ArrayView1<'_, f64>, NumberKind)> {
        let columns = self
            .arrays
            .iter()
            .flat_map(|(array, kind)| array.columns().into_iter().map(|it| (it, *kind)));
        self.headings
            .iter()
            .zip(columns)
            .map(|(heading, (values, kind))| (heading.as_str(), values, kind))
    }

    pub fn write(&self, output: &mut impl Write, separator: u8) -> io::Result<()> {
        let headings: Vec<_> =
            self.headings.iter().map(|heading| escape_heading(heading)).collect();
        writeln!(output, "{}", headings.join(&char::from(separator).to_string()))?;
        let chunk_rows = CHUNK_VALUES.div_ceil(self.headings.len().max(1));
        let starts: Vec<usize> = (0..self.row_count).step_by(chunk_rows).collect();
        for batch in starts.chunks(BATCH_CHUNKS) {
            let format_chunk = |&start: &usize| {
                self.format_rows(start..self.row_count.min(start + chunk_rows), separator)
            };
            let chunks: Vec<_> = batch.par_iter().map(format_chunk).collect();
            chunks.iter().try_for_each(|chunk| output.write_all(chunk))?;
        }
        Ok(())
    }

    /// Formats each number with the shortest representation that round-trips.
    fn format_rows(&self, rows: Range<usize>, separator: u8) -> Vec<u8> {
        const MAX_NUMBER_BYTES: usize = 25;
        let mut text = Vec::with_capacity(rows.len() * self.headings.len() * MAX_NUMBER_BYTES);
        let mut buffer = zmij::Buffer::new();
        for row in rows {
            for (array, kind) in &self.arrays {
                for column in 0..array.ncols() {
                    let value = array[[row, column]];
                    let digits = match kind {
                        NumberKind::Float64 => buffer.format(value),
                        NumberKind::Float32 => buffer.format(value as f32),
                        NumberKind::Integer => buffer.format(value).trim_end_matches(".0"),
                    };
                    text.extend_from_slice(digits.as_bytes());
                    text.push(separator);
                }
            }
            text.pop();
            text.push(b'\n');
        }
        text
    }
}

/// An array axis whose length is the spatial dimension is labelled with `axis_names`, and any other
/// with indices: `gradient_x`, `hessian_xy`, `modes_0`.
fn create_component_names(variable: &Variable, axis_names: &[String]) -> Vec<String> {
    let (shape, dimension) =
        (variable.values.shape().get(1..).unwrap_or_default(), axis_names.len());
    if shape.is_empty() || (shape == [1] && dimension != 1) {
        return vec![variable.name.clone()];
    }
    let has_single_letters = shape.iter().all(|&length| length == dimension)
        && axis_names.iter().all(|name| name.len() == 1);
    let format_label = |(&index, &length): (&usize, &usize)| {
        if length == dimension { axis_names[index].clone() } else { index.to_string() }
    };
    let format_name = |index: ndarray::IxDyn| {
        let labels: Vec<_> = index.slice().iter().zip(shape).map(format_label).collect();
        format!("{}_{}", variable.name, labels.join(if has_single_letters { "" } else { "_" }))
    };
    ndarray::indices(shape).into_iter().map(format_name).collect()
}

/// Escapes a heading so that it is read as one text cell, and not as a formula or a comment.
fn escape_heading(heading: &str) -> String {
    let text = heading.replace(char::is_control, " ");
    let prefix = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    if text.contains([',', ';', '"', '#', '%', '!']) {
        format!("\"{prefix}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{prefix}{text}")
    }
}
