//! The text export of PIVlab: two optional lines of file information, and optional headings.

use std::io::Read;

use super::piv::{COLUMN_NAMES, rename_columns};
use crate::{
    Dataset, FileError, table,
    table::KnownHeader,
    token::{decode_text, take_line},
};

const TYPE_HEADING: &str = "Vector type";

/// The header has at most this many lines, with a title that a user may have added.
const MAX_HEADER_LINES: usize = 8;

pub(super) fn parse_header(prefix: &[u8]) -> Option<KnownHeader> {
    let (mut remaining, mut header, mut text) = (prefix, KnownHeader::default(), String::new());
    while let Some(line) = take_line(&mut remaining).map(decode_text) {
        let line = line.trim_start_matches([' ', '\t', '"']);
        if line.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
            break;
        } else if header.line_count == MAX_HEADER_LINES {
            return None;
        } else if line.starts_with("x [") {
            // Headings contain blanks, which may also be the separator.
            let headings =
                line.split_inclusive(']').map(|it| it.trim_matches([' ', '\t', ',', ';', '"']));
            header.headings = headings.filter(|it| !it.is_empty()).map(String::from).collect();
        } else if line.to_lowercase().starts_with(['x', 'y']) {
            return None;
        }
        (header.byte_count, header.line_count) =
            (prefix.len() - remaining.len(), header.line_count + 1);
        text += line;
    }
    let has_information = text.contains("PIVlab") && text.contains("FRAME:");
    if header.headings.is_empty() && has_information {
        // An uncalibrated export has factors of 1.
        let has_metres =
            text.split("(px -> m):").nth(1).is_some_and(|it| !it.trim_start().starts_with("1,"));
        let units = if has_metres { ["m", "m/s"] } else { ["px", "px/frame"] };
        header.headings =
            (0..4).map(|it| format!("{} [{}]", COLUMN_NAMES[it], units[it / 2])).collect();
    }
    let has_type = header.headings.iter().any(|heading| heading.starts_with(TYPE_HEADING));
    (has_information || has_type).then_some(header)
}

pub(super) fn read(source: impl Read + Send, header: KnownHeader) -> Result<Dataset, FileError> {
    let heading_count = header.headings.len();
    let mut data = table::read(source, header)?;
    let is_type =
        |column: &crate::Variable| column.values.iter().all(|it| [0.0, 1.0, 2.0, 3.0].contains(it));
    if heading_count == 4 && data.variables.get(4).is_some_and(is_type) {
        let headings = Vec::from_iter(data.variables[..4].iter().map(|it| it.aliases[0].clone()));
        rename_columns(&mut data, headings.iter().map(String::as_str).chain([TYPE_HEADING]));
    }
    Ok(data)
}
