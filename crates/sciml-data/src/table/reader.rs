//! Reading a table into named columns.

use super::{blocks::BlockReader, dates::DateFormat, layout::Layout, pipeline, rows::Rows};
use crate::{Dataset, FileError, NumberKind, Variable, units};
use ndarray::Array1;
use std::io::Read;

/// What the caller knows about the start of a table.
#[derive(Default)]
pub(crate) struct KnownHeader {
    /// The size of the text that is skipped, and its number of lines.
    pub byte_count: usize,
    pub line_count: usize,
    /// The headings of the first columns, unless a line after the skipped text has them.
    pub headings: Vec<String>,
    pub separator: Option<u8>,
}

/// `source` is UTF-8.
pub(crate) fn read(mut source: impl Read + Send, known: KnownHeader) -> Result<Dataset, FileError> {
    std::io::copy(&mut source.by_ref().take(known.byte_count as u64), &mut std::io::sink())?;
    let mut blocks = BlockReader::new(source);
    let mut layout =
        blocks.detect_layout(known.separator).map_err(|it| it.shift_line(known.line_count))?;
    layout.body_line_index += known.line_count;
    if layout.headings.is_empty() {
        layout.headings = known.headings;
    }
    create_dataset(pipeline::parse_rows(blocks, &layout)?, &layout)
}

/// Adds a note if the columns are unnamed, since a header of the wrong width is skipped as a title.
/// Removes the default row and column labels of a pandas data frame.
pub(crate) fn note_missing_header(mut data: Dataset) -> Dataset {
    if data.is_unnamed && has_pandas_labels(&data) {
        data.variables.remove(0);
        for (column, number) in data.variables.iter_mut().zip(1..) {
            let values = column.values.iter().skip(1).copied().collect::<Array1<_>>();
            (column.name, column.aliases) = (format!("column{number}"), vec![number.to_string()]);
            column.values = values.into_dyn();
        }
        data.notes.push("the first row and column are pandas index labels, and are skipped".into());
    } else if data.is_unnamed {
        let mut note =
            "no line names all columns, so they are called column1, column2, …".to_string();
        let starts_with_indices =
            data.variables.iter().zip(0..).all(|(column, i)| column.values[0] == f64::from(i));
        if starts_with_indices && data.variables.len() > 1 {
            note += "; the first row, 0, 1, …, is read as data, so remove it if it is a header";
        }
        data.notes.push(note);
    }
    data
}

/// Whether the first cell is empty, and the first row and column both continue with 0, 1, ….
fn has_pandas_labels(data: &Dataset) -> bool {
    let [labels, columns @ ..] = &data.variables[..] else { return false };
    let equals_index = |(&value, index): (&f64, u32)| value == f64::from(index);
    labels.values.len() > 2
        && !columns.is_empty()
        && labels.values[0].is_nan()
        && labels.values.iter().skip(1).zip(0..).all(equals_index)
        && columns.iter().map(|column| &column.values[0]).zip(0..).all(equals_index)
}

fn create_dataset(rows: Rows, layout: &Layout) -> Result<Dataset, FileError> {
    let mut data = Dataset { is_unnamed: layout.headings.is_empty(), ..Dataset::default() };
    match (rows.decimal_comma_line, rows.decimal_point_line) {
        (Some(comma), Some(point)) => return Err(FileError::DecimalMarks { comma, point }),
        (Some(_), None) => data.notes.push("commas in numbers are read as decimal marks".into()),
        _ => {}
    }
    for (index, values) in rows.columns.into_iter().enumerate() {
        let default_name = format!("column{}", index + 1);
        let heading = layout
            .headings
            .get(index)
            .filter(|heading| !heading.is_empty())
            .unwrap_or(&default_name);
        let (name, unit) = units::split_heading(heading);
        if let Some(text) = &layout.text_examples[index] {
            data.non_numeric.push((name.into(), format!("text such as `{text}`")));
            continue;
        }
        let is_integer = values.iter().all(|&value| value as i64 as f64 == value);
        let mut variable = Variable::new(name, Array1::from(values));
        variable.kind = if is_integer { NumberKind::Integer } else { NumberKind::Float64 };
        let unit_cell =
            layout.units.get(index).map(|cell| units::parse_unit_cell(cell).unwrap_or(cell));
        let date_unit = layout.date_formats[index].map(DateFormat::get_unit);
        variable.unit =
            date_unit.or(unit).or(unit_cell).filter(|unit| !unit.is_empty()).map(String::from);
        variable.aliases = vec![heading.clone(), default_name, (index + 1).to_string()];
        data.variables.push(variable);
    }
    if data.variables.iter().all(|variable| variable.values.is_empty()) {
        return Err(FileError::Empty);
    }
    Ok(data)
}
