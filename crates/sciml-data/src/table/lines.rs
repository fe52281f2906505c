//! Classification of a table's lines, and their splitting into cells.

use crate::token::SPREADSHEET_ERRORS;
use csv_core::{Reader, ReaderBuilder};

/// The separator value that denotes any run of spaces and tabs.
pub(super) const WHITESPACE: u8 = b' ';

/// The text after the comment marker, or `None` if `line` is not a comment.
pub(super) fn strip_comment_marker(line: &[u8]) -> Option<&[u8]> {
    let line = line.trim_ascii_start();
    let markers = ["#", "%", "!", "//", "```", "\x1a"];
    let text = markers.iter().find_map(|marker| line.strip_prefix(marker.as_bytes()))?;
    (!SPREADSHEET_ERRORS.iter().any(|error| line.starts_with(error.as_bytes()))).then_some(text)
}

/// Whether `line` contains only separators, or is a horizontal rule.
pub(super) fn is_blank(line: &[u8]) -> bool {
    line.iter().all(|byte| b" \t,;|\"-=".contains(byte))
}

/// Splits lines into cells, with CSV quoting.
pub(super) struct Splitter {
    separator: u8,
    reader: Reader,
    line: Vec<u8>,
    unquoted: Vec<u8>,
    cell_ends: Vec<usize>,
}

impl Splitter {
    pub fn new(separator: u8) -> Self {
        let reader = ReaderBuilder::new().delimiter(separator).build();
        Self { separator, reader, line: Vec::new(), unquoted: Vec::new(), cell_ends: Vec::new() }
    }

    /// The cells of `line`, unquoted and trimmed.
    pub fn split_line(&mut self, line: &[u8]) -> impl Iterator<Item = &[u8]> {
        let is_whitespace_separated = self.separator == WHITESPACE;
        let replace_tab =
            |&byte: &u8| if is_whitespace_separated && byte == b'\t' { WHITESPACE } else { byte };
        self.line.clear();
        self.line.extend(line.iter().map(replace_tab));
        self.unquoted.resize(line.len() + 1, 0);
        self.cell_ends.resize(line.len() + 2, 0);
        self.reader.reset();
        let (_, _, byte_count, cell_count) =
            self.reader.read_record(&self.line, &mut self.unquoted, &mut self.cell_ends);
        // Empty input terminates the record, even inside an unclosed quote.
        let (_, _, _, final_cell_count) = self.reader.read_record(
            &[],
            &mut self.unquoted[byte_count..],
            &mut self.cell_ends[cell_count..],
        );
        let (unquoted, mut start) = (&self.unquoted, 0);
        let cells = self.cell_ends[..cell_count + final_cell_count].iter().map(move |&end| {
            match unquoted[std::mem::replace(&mut start, end)..end].trim_ascii() {
                // The CSV parser does not recognise a quote that follows a space.
                [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => inner.trim_ascii(),
                cell => cell,
            }
        });
        cells.filter(move |cell| !(is_whitespace_separated && cell.is_empty()))
    }
}
