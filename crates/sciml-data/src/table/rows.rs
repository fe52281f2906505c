//! Parsing a block of a table's lines into columns.

use super::{
    layout::Layout,
    lines::{Splitter, WHITESPACE, is_blank, strip_comment_marker},
};
use crate::{
    FileError, MAX_VALUES,
    token::{Token, format_token, take_line},
};

/// The numbers in a block of lines. Line numbers are relative to the block and start at 1.
pub(super) struct Rows {
    /// Text columns are empty.
    pub columns: Vec<Vec<f64>>,
    pub line_count: usize,
    /// The first line with a comma in a number.
    pub decimal_comma_line: Option<usize>,
    /// The first line with a point in a number.
    pub decimal_point_line: Option<usize>,
    /// The error that stopped parsing.
    error: Option<FileError>,
}

impl Rows {
    pub fn new(layout: &Layout) -> Self {
        Self {
            columns: vec![Vec::new(); layout.text_examples.len()],
            line_count: 0,
            decimal_comma_line: None,
            decimal_point_line: None,
            error: None,
        }
    }

    /// A block that could not be read.
    pub fn from_error(error: FileError, layout: &Layout) -> Self {
        Self { error: Some(error), ..Self::new(layout) }
    }

    pub fn parse(mut text: &[u8], layout: &Layout) -> Self {
        let (mut rows, text_examples) = (Self::new(layout), &layout.text_examples);
        let (mut splitter, mut row) = (None, vec![0.0; text_examples.len()]);
        let has_dates = layout.date_formats.iter().any(Option::is_some);
        let (is_all_numeric, byte_count) =
            (!has_dates && text_examples.iter().all(Option::is_none), text.len());
        while !text.is_empty() {
            rows.line_count += 1;
            if let Some(tail) =
                is_all_numeric.then(|| parse_plain_row(text, layout.separator, &mut row)).flatten()
            {
                if rows.decimal_point_line.is_none()
                    && text[..text.len() - tail.len()].contains(&b'.')
                {
                    rows.decimal_point_line = Some(rows.line_count);
                }
                text = tail;
            } else {
                let line = take_line(&mut text).unwrap_or_default();
                if is_blank(line) || strip_comment_marker(line).is_some() {
                    continue;
                }
                let splitter = splitter.get_or_insert_with(|| Splitter::new(layout.separator));
                if let Err(error) = rows.parse_cells(splitter.split_line(line), layout, &mut row) {
                    rows.error = Some(error);
                    break;
                }
            }
            for ((column, &value), example) in rows.columns.iter_mut().zip(&row).zip(text_examples)
            {
                if example.is_none() {
                    if column.len() == column.capacity() {
                        // Extrapolates the row count from the mean line length, with 1/8 margin.
                        let parsed_bytes = byte_count - text.len();
                        column.reserve(1 + text.len() * 9 / 8 * (column.len() + 1) / parsed_bytes);
                    }
                    column.push(value);
                }
            }
        }
        rows
    }

    /// The general path, which handles quotes, text, missing values and non-standard numbers.
    fn parse_cells<'a>(
        &mut self,
        cells: impl Iterator<Item = &'a [u8]>,
        layout: &Layout,
        row: &mut [f64],
    ) -> Result<(), FileError> {
        let (line, mut cell_count) = (self.line_count, 0);
        for (index, cell) in cells.enumerate() {
            if index < row.len() || !cell.is_empty() {
                cell_count = index + 1;
            }
            if layout.text_examples.get(index) != Some(&None) {
                continue;
            }
            if let Some(format) = layout.date_formats[index] {
                row[index] = format.parse_seconds(cell).unwrap_or(f64::NAN);
                continue;
            }
            row[index] = match Token::parse(cell) {
                Token::Number(value) => value,
                Token::Missing => f64::NAN,
                Token::Text if layout.masks[index].is_some() => {
                    let flag = layout.masks[index].and_then(|polarity| polarity.parse_word(cell));
                    let name = layout.headings[index].as_str().into();
                    flag.ok_or_else(|| FileError::MaskWord {
                        line,
                        name,
                        text: format_token(cell).into(),
                    })?
                }
                Token::Text => {
                    return Err(FileError::Cell {
                        line,
                        column: index + 1,
                        text: format_token(cell),
                    });
                }
            };
            for (first_line, mark) in
                [(&mut self.decimal_comma_line, b','), (&mut self.decimal_point_line, b'.')]
            {
                if first_line.is_none() && cell.contains(&mark) {
                    *first_line = Some(line);
                }
            }
        }
        if cell_count != row.len() {
            return Err(FileError::RowWidth { line, found: cell_count, expected: row.len() });
        }
        Ok(())
    }

    /// Appends the following block, or returns its error with the line number in the file.
    pub fn append(&mut self, block: Self) -> Result<(), FileError> {
        if let Some(error) = block.error {
            return Err(error.shift_line(self.line_count));
        }
        let shift_line = |line: Option<usize>| line.map(|line| line + self.line_count);
        self.decimal_comma_line = self.decimal_comma_line.or(shift_line(block.decimal_comma_line));
        self.decimal_point_line = self.decimal_point_line.or(shift_line(block.decimal_point_line));
        self.line_count += block.line_count;
        for (column, values) in self.columns.iter_mut().zip(block.columns) {
            column.try_reserve(values.len()).map_err(std::io::Error::from)?;
            column.extend(values);
        }
        match self.columns.iter().map(|column| column.len() as u64).sum() {
            values if values > MAX_VALUES => Err(FileError::TooLarge { values }),
            _ => Ok(()),
        }
    }
}

/// The fast path: parses a complete row of unquoted standard numbers in one pass over its bytes.
/// Returns the text after the line.
#[inline(always)]
fn parse_plain_row<'a>(mut text: &'a [u8], separator: u8, row: &mut [f64]) -> Option<&'a [u8]> {
    let is_padding = |byte: u8| byte == b' ' || (byte == b'\t' && separator == WHITESPACE);
    for (index, entry) in row.iter_mut().enumerate() {
        if index > 0 {
            text = text.strip_prefix(&[separator])?;
        }
        while is_padding(*text.first()?) {
            text = &text[1..];
        }
        let (value, length) = fast_float2::parse_partial(text).ok()?;
        (*entry, text) = (value, &text[length..]);
    }
    loop {
        match text {
            [b'\r', b'\n', tail @ ..] | [b'\n' | b'\r', tail @ ..] | tail @ [] => {
                return Some(tail);
            }
            [byte, tail @ ..] if *byte == separator || is_padding(*byte) => text = tail,
            _ => return None,
        }
    }
}
