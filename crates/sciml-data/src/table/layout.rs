//! Detection of a table's separator, header and first row from a sample of its first lines.

use super::{
    dates::DateFormat,
    lines::{Splitter, WHITESPACE, is_blank, strip_comment_marker},
};
use crate::{
    FileError, limits,
    mask::MaskPolarity,
    token::{Token, format_token, take_line},
    units,
};

/// Candidate separators. If two have equal scores, the earlier one is chosen.
const SEPARATORS: [u8; 5] = [b'\t', b';', b',', b'|', WHITESPACE];

/// The number of lines sampled, large enough for the rows to outnumber any preamble.
const SAMPLE_LINES: usize = 600;

/// The sample of a wide table ends at this size, since it is split once per candidate separator.
const SAMPLE_BYTES: usize = 1 << 20;

/// The sample always includes a title, a header, a row of units and a few rows.
const MIN_SAMPLE_LINES: usize = 10;

pub(super) struct Layout {
    pub separator: u8,
    /// Empty without a header.
    pub headings: Vec<String>,
    /// Empty without a row of units.
    pub units: Vec<String>,
    /// For each column, an example cell if it contains text, or `None` if it is numeric.
    pub text_examples: Vec<Option<String>>,
    /// For each column, its format if it contains dates. It then counts as numeric.
    pub date_formats: Vec<Option<DateFormat>>,
    /// For each column, its polarity if it is a mask, which may hold words. It counts as numeric.
    pub masks: Vec<Option<MaskPolarity>>,
    /// The number of lines before the body.
    pub body_line_index: usize,
    /// The number of bytes before the body.
    pub body_offset: usize,
}

/// A non-blank line, split by one candidate separator.
struct Line<'a> {
    /// The number of lines before it.
    index: usize,
    /// The number of bytes before it.
    offset: usize,
    text: &'a [u8],
    is_comment: bool,
    cells: Vec<(Vec<u8>, Token)>,
}

#[derive(Default)]
struct Header {
    headings: Vec<String>,
    units: Vec<String>,
    /// The index in the sample of the body's first line.
    body_start: usize,
}

impl Line<'_> {
    fn iter_numbers(&self) -> impl Iterator<Item = &[u8]> {
        let is_number =
            |(_, token): &&(_, Token)| !self.is_comment && matches!(token, Token::Number(_));
        self.cells.iter().filter(is_number).map(|(text, _)| &text[..])
    }

    fn has_numbers(&self) -> bool {
        self.iter_numbers().next().is_some()
    }

    fn has_text(&self, column: usize) -> bool {
        matches!(self.cells.get(column), Some((_, Token::Text)))
    }

    fn get_trimmed_width(&self) -> usize {
        get_trimmed_length(self.cells.iter().map(|(text, _)| text))
    }
}

impl Layout {
    /// Whether a prefix of a file contains all lines that [`detect`](Self::detect) samples.
    pub fn has_enough_lines(mut text: &[u8]) -> bool {
        let lines = std::iter::from_fn(|| take_line(&mut text));
        let mut data_lines =
            lines.filter(|line| !is_blank(line) && strip_comment_marker(line).is_none());
        data_lines.nth(SAMPLE_LINES).is_some()
    }

    pub fn detect(text: &[u8], separator: Option<u8>) -> Result<Self, FileError> {
        if text.iter().take(SAMPLE_BYTES).any(|&byte| byte == 0) {
            return Err(FileError::Damaged(
                "it is not text in UTF-8, or in UTF-16 with a byte-order mark".into(),
            ));
        }
        let (separator, lines) = match separator {
            Some(separator) => (separator, sample_lines(text, separator)),
            None => select_separator(text),
        };
        lines.iter().try_for_each(|line| limits::COLUMNS.check_count(line.cells.len()))?;
        let rows = select_typical_rows(&lines);
        // The two widths differ if all rows have trailing separators.
        let width = rows.first().ok_or(FileError::Empty)?.cells.len();
        let trimmed_width = rows.iter().map(|row| row.get_trimmed_width()).max().unwrap_or(0);
        let mut text_examples: Vec<_> =
            (0..width).map(|column| find_text_example(&rows, column)).collect();

        let is_valid_row = |line: &Line| {
            let invalid_cells = (0..width)
                .filter(|&column| text_examples[column].is_none() && line.has_text(column));
            (trimmed_width..=width).contains(&line.cells.len())
                && line.iter_numbers().count() > invalid_cells.count()
        };
        let first_row = lines.iter().position(is_valid_row).ok_or(FileError::Empty)?;
        let Header { headings, units, body_start } =
            find_header(&lines[..first_row], separator, trimmed_width, width)?;
        text_examples.truncate(trimmed_width.max(get_trimmed_length(headings.iter())));
        let first_line = &lines[body_start];
        let find_polarity = |(column, example): (usize, &mut Option<String>)| {
            let polarity = MaskPolarity::from_name(units::split_heading(headings.get(column)?).0);
            polarity.inspect(|_| *example = None)
        };
        let masks = text_examples.iter_mut().enumerate().map(find_polarity).collect();
        let detect_dates = |(column, example): (usize, &mut Option<String>)| {
            let body =
                rows.iter().filter(|row| row.index >= first_line.index && row.has_text(column));
            let cells = Vec::from_iter(body.map(|row| &row.cells[column].0[..]));
            let has_text = example.is_some() && !cells.is_empty() && !headings.is_empty();
            has_text.then(|| DateFormat::detect(&cells)).flatten().inspect(|_| *example = None)
        };
        let date_formats = text_examples.iter_mut().enumerate().map(detect_dates).collect();
        Ok(Self {
            separator,
            headings,
            units,
            text_examples,
            date_formats,
            masks,
            body_line_index: first_line.index,
            body_offset: first_line.offset,
        })
    }
}

/// The separator that finds the most numbers. Blanks find further ones in labels such as `probe 7`,
/// so they yield to a separator that also splits the header.
fn select_separator(text: &[u8]) -> (u8, Vec<Line<'_>>) {
    let sample = |&separator: &u8| (separator, sample_lines(text, separator));
    let candidates = SEPARATORS.iter().rev().skip(1).map(sample);
    let delimited = candidates.max_by_key(|it| compute_score(&it.1)).expect("there are separators");
    let rows = select_typical_rows(&delimited.1);
    let has_header = rows.first().is_some_and(|row| {
        let mut titles = delimited.1.iter().take_while(|line| line.index < row.index);
        row.cells.len() > 1
            && titles.any(|line| !line.has_numbers() && line.cells.len() == row.cells.len())
    });
    let is_list_of_numbers = |(cell, token): &(Vec<u8>, Token)| {
        let mut words = cell.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        *token == Token::Text && words.all(|word| Token::parse(word) != Token::Text)
    };
    if has_header && !rows.iter().flat_map(|row| &row.cells).any(is_list_of_numbers) {
        return delimited;
    }
    let blank_separated = sample(&WHITESPACE);
    if compute_score(&blank_separated.1) > compute_score(&delimited.1) {
        blank_separated
    } else {
        delimited
    }
}

fn sample_lines(text: &[u8], separator: u8) -> Vec<Line<'_>> {
    let mut splitter = Splitter::new(separator);
    let (mut remaining, mut lines) = (text, Vec::<Line>::new());
    let (mut line_count, mut byte_count) = (0, 0);
    for index in 0.. {
        let offset = text.len() - remaining.len();
        let is_complete = line_count >= SAMPLE_LINES
            || (line_count >= MIN_SAMPLE_LINES && byte_count > SAMPLE_BYTES);
        let Some(line) = take_line(&mut remaining).filter(|_| !is_complete) else {
            break;
        };
        let comment = strip_comment_marker(line);
        let text = comment.unwrap_or(line);
        if is_blank(text) {
            continue;
        }
        let mut cells = Vec::new();
        if comment.is_none() {
            (line_count, byte_count) = (line_count + 1, byte_count + line.len());
            let fields = splitter.split_line(text).take(limits::COLUMNS.max + 1);
            cells.extend(fields.map(|cell| (cell.to_vec(), Token::parse(cell))));
        } else if lines
            .last_chunk::<3>()
            .is_some_and(|last| last.iter().all(|line| line.is_comment))
        {
            // Only the first and last lines of a comment block can be a header or follow one.
            lines.swap_remove(lines.len() - 2);
        }
        let is_too_wide = cells.len() > limits::COLUMNS.max;
        lines.push(Line { index, offset, text, is_comment: comment.is_some(), cells });
        if is_too_wide {
            break;
        }
    }
    lines
}

/// The score of a separator: the bytes that parse as numbers in rows of equal width, and then the
/// count of those numbers.
fn compute_score(lines: &[Line]) -> (usize, usize) {
    // A line `1,2` is two numbers, not one with a decimal comma.
    let is_pair = |row: &&Line| row.cells.len() == 1 && row.text.contains(&b',');
    let rows = select_typical_rows(lines).into_iter().filter(|row| !is_pair(row));
    rows.flat_map(Line::iter_numbers)
        .fold((0, 0), |(byte_count, count), number| (byte_count + number.len() + 1, count + 1))
}

/// The lines with numbers that have the modal width. The mode excludes the first third of the
/// lines, which may be titles.
fn select_typical_rows<'a>(lines: &'a [Line<'a>]) -> Vec<&'a Line<'a>> {
    let mut rows: Vec<_> = lines.iter().filter(|line| line.has_numbers()).collect();
    let later_rows = &rows[rows.len().saturating_sub(1) / 3..];
    let count_rows =
        |width: usize| later_rows.iter().filter(|row| row.cells.len() == width).count();
    let widths = later_rows.iter().map(|row| row.cells.len());
    let modal_width = widths.max_by_key(|&width| (count_rows(width), width));
    rows.retain(|row| Some(row.cells.len()) == modal_width);
    rows
}

/// A column is text if it has more text cells than numbers. Otherwise its text cells are errors.
fn find_text_example(rows: &[&Line], column: usize) -> Option<String> {
    let text_rows: Vec<_> = rows.iter().filter(|row| row.has_text(column)).collect();
    let number_count =
        rows.iter().filter(|row| matches!(row.cells[column].1, Token::Number(_))).count();
    let example = text_rows.last().filter(|_| text_rows.len() > number_count);
    example.map(|row| format_token(&row.cells[column].0))
}

/// The number of cells, excluding trailing empty ones.
fn get_trimmed_length<T: AsRef<[u8]>>(cells: impl Iterator<Item = T>) -> usize {
    cells
        .enumerate()
        .filter(|(_, cell)| !cell.as_ref().is_empty())
        .last()
        .map_or(0, |(index, _)| index + 1)
}

/// Finds the header among the `lines` before the first valid row. Invalid rows among them are
/// assigned to the body, whose parser reports them.
fn find_header(
    lines: &[Line],
    separator: u8,
    trimmed_width: usize,
    width: usize,
) -> Result<Header, FileError> {
    let count_names = |names: &[String]| names.iter().filter(|name| !name.is_empty()).count();
    let parse_names = |index: usize| {
        let line = &lines[index];
        // A commented header often has a different separator from the rows.
        let alternatives = if line.is_comment { &[b',', WHITESPACE][..] } else { &[] };
        let separators = [separator].into_iter().chain(alternatives.iter().copied());
        separators.map(|separator| split_headings(line.text, separator)).find(|names| {
            // A spreadsheet pads a title with empty cells.
            let has_table_width = names.len() >= trimmed_width
                && (trimmed_width.min(2)..=width).contains(&get_trimmed_length(names.iter()));
            has_table_width
                && !(line.is_comment && names.iter().any(|name| has_unbalanced_brackets(name)))
        })
    };
    let Some(last_index) = lines.len().checked_sub(1) else {
        return Ok(Header::default());
    };
    let uncommented_header = (0..=last_index).rev().find(|&index| {
        let line = &lines[index];
        !line.is_comment
            && !line.has_numbers()
            && parse_names(index).is_some_and(|names| 2 * count_names(&names) >= trimmed_width)
    });
    let index = uncommented_header.unwrap_or(last_index);
    let line = &lines[index];
    let is_non_numeric = |names: &Vec<String>| {
        matches!(Token::parse(names[0].as_bytes()), Token::Text | Token::Missing)
    };
    let Some(names) = parse_names(index).filter(is_non_numeric) else {
        let found = line.get_trimmed_width();
        let is_numeric = |line: &&Line| line.has_numbers() && !line.has_text(0);
        let invalid_row_count = lines.iter().rev().take_while(is_numeric).count();
        if invalid_row_count == 0
            && separator != WHITESPACE
            && found > 1
            && !line.has_numbers()
            && !is_tecplot_header(line.text)
        {
            return Err(FileError::RowWidth {
                line: line.index + 1,
                found,
                expected: trimmed_width,
            });
        }
        return Ok(Header { body_start: lines.len() - invalid_row_count, ..Header::default() });
    };
    if is_tecplot_header(line.text) {
        return Ok(Header { body_start: lines.len(), ..Header::default() });
    }
    let unit_count = names.iter().filter(|name| units::parse_unit_cell(name).is_some()).count();
    let previous_names = index.checked_sub(1).and_then(parse_names);
    let (headings, units) = match previous_names {
        Some(previous) if count_names(&names) <= count_names(&previous).min(2 * unit_count) => {
            (previous, names)
        }
        _ => (names, Vec::new()),
    };
    Ok(Header { headings, units, body_start: index + 1 })
}

/// Unbalanced brackets indicate that the separator has split prose.
fn has_unbalanced_brackets(name: &str) -> bool {
    name.matches(['(', '[']).count() != name.matches([')', ']']).count()
}

/// A Tecplot header line contains parameters, whose count may coincide with the column count.
fn is_tecplot_header(line: &[u8]) -> bool {
    let line = line.trim_ascii_start().to_ascii_uppercase();
    line.contains(&b'=')
        && ["TITLE", "VARIABLES", "ZONE", "\"TITLE"]
            .iter()
            .any(|keyword| line.starts_with(keyword.as_bytes()))
}

fn split_headings(line: &[u8], separator: u8) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    let mut splitter = Splitter::new(separator);
    for cell in splitter.split_line(line).map(format_token) {
        let is_bracketed = |text: &str| text.starts_with(['(', '[']);
        match names.last_mut() {
            // In a whitespace-separated header, `x (mm)` is one heading.
            Some(name) if separator == WHITESPACE && !is_bracketed(name) && is_bracketed(&cell) => {
                *name += &format!(" {cell}")
            }
            // A spreadsheet preserves the formula escape `'` and the comment marker in a heading.
            _ => names
                .push(cell.strip_prefix('\'').or(cell.strip_prefix("# ")).unwrap_or(&cell).into()),
        }
    }
    names
}
