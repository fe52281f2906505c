//! The records of a Tecplot text file, between its blocks of numbers.

use crate::{
    FileError, limits,
    scanner::Scanner,
    token::{Token, format_token, take_line},
};

const RECORD_NAMES: [&str; 8] = [
    "ZONE",
    "TEXT",
    "GEOMETRY",
    "CUSTOMLABELS",
    "DATASETAUXDATA",
    "VARAUXDATA",
    "AUXDATA",
    "VARIABLES",
];

/// The parameters of a `ZONE` record, with keys in upper case.
pub(super) struct ZoneHeader<'a> {
    parameters: Vec<(String, String)>,
    /// The position of the record, for errors.
    pub position: Scanner<'a>,
}

/// The offset of `VARIABLES =`, if it starts a line or follows the title.
pub(super) fn find_start(prefix: &[u8]) -> Option<usize> {
    let mut remaining = prefix;
    for _ in 0..100 {
        let offset = prefix.len() - remaining.len();
        let line = take_line(&mut remaining)?.to_ascii_uppercase();
        let start = memchr::memmem::find_iter(&line, b"VARIABLES").find(|&start| {
            let before = line[..start].trim_ascii();
            let before = before.strip_prefix(b"\"").unwrap_or(before);
            line[start + 9..].trim_ascii_start().starts_with(b"=")
                && (before.is_empty() || before.starts_with(b"TITLE"))
        });
        if let Some(start) = start {
            return Some(offset + start);
        }
    }
    None
}

/// Whether a zone that is not a plain table lacks the record `VARIABLES`.
pub(super) fn has_unnamed_zone(mut prefix: &[u8]) -> bool {
    let mut lines = std::iter::from_fn(|| take_line(&mut prefix)).take(10);
    lines.any(|line| {
        let line = crate::token::decode_text(line).to_uppercase().replace(' ', "");
        line.starts_with("ZONE") && ["=FE", "=BLOCK"].iter().any(|it| line.contains(it))
    })
}

fn is_separator(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || b",;".contains(byte)
}

/// Skips separators and comments.
fn skip_separators(text: &mut Scanner) {
    loop {
        let start = text.remaining.iter().position(|byte| !is_separator(byte));
        text.remaining = &text.remaining[start.unwrap_or(text.remaining.len())..];
        if !text.remaining.starts_with(b"#") {
            return;
        }
        text.read_line();
    }
}

/// Reads a quoted string, or a word with any parentheses in it.
fn read_item(text: &mut Scanner) -> String {
    skip_separators(text);
    let bytes = text.remaining;
    if let [b'"', quoted @ ..] = bytes {
        let is_end = |&index: &usize| {
            quoted[index] == b'\n'
                || quoted[index] == b'"' && (index == 0 || quoted[index - 1] != b'\\')
        };
        let end = (0..quoted.len()).find(is_end).unwrap_or(quoted.len());
        text.remaining = quoted.get(end + 1..).unwrap_or_default();
        return format_token(quoted[..end].trim_ascii());
    }
    let mut depth = 0;
    let end = bytes.iter().enumerate().position(|(index, byte)| {
        depth += i32::from(b"([".contains(byte)) - i32::from(b")]".contains(byte));
        index > 0 && depth <= 0 && (is_separator(byte) || b"=\"".contains(byte))
    });
    let item;
    (item, text.remaining) = bytes.split_at(end.unwrap_or(bytes.len()));
    crate::token::decode_text(item).into_owned()
}

fn accept_equals(text: &mut Scanner) -> bool {
    let remainder = text.remaining.trim_ascii_start().strip_prefix(b"=");
    remainder.inspect(|&remainder| text.remaining = remainder).is_some()
}

fn starts_with_number(text: &[u8]) -> bool {
    let token = text.split(|byte| is_separator(byte) || *byte == b'*').next().unwrap_or_default();
    text.first().is_some_and(|byte| byte.is_ascii_digit() || b"+-.".contains(byte))
        || matches!(Token::parse(token), Token::Number(_))
}

/// Reads the names after `VARIABLES =`.
pub(super) fn read_variable_names(text: &mut Scanner) -> Result<Vec<String>, FileError> {
    read_item(text);
    accept_equals(text);
    let mut names = Vec::<String>::new();
    loop {
        skip_separators(text);
        let (mut lookahead, is_quoted) = (text.clone(), text.remaining.starts_with(b"\""));
        let item = read_item(&mut lookahead);
        let is_record = RECORD_NAMES.contains(&item.to_uppercase().as_str())
            || accept_equals(&mut lookahead.clone());
        if text.remaining.is_empty()
            || !is_quoted && (is_record || starts_with_number(text.remaining))
        {
            return Ok(names);
        }
        match names.last_mut() {
            Some(name) if !is_quoted && item.starts_with(['(', '[']) => {
                *name += &format!(" {item}")
            }
            _ => names.extend(Some(item).filter(|item| !item.is_empty())),
        }
        limits::ARRAYS.check_count(names.len())?;
        *text = lookahead;
    }
}

/// Reads records up to the next numbers, and returns the zones among them. The last owns the numbers
/// unless the flag is set, which means that they belong to a drawing.
pub(super) fn read_records<'a>(text: &mut Scanner<'a>) -> (Vec<ZoneHeader<'a>>, bool) {
    let (mut zones, mut is_drawing) = (Vec::<ZoneHeader>::new(), false);
    loop {
        skip_separators(text);
        if text.remaining.is_empty() || starts_with_number(text.remaining) {
            return (zones, is_drawing);
        }
        let position = text.clone();
        let key = read_item(text).to_uppercase();
        if accept_equals(text) {
            let value = read_item(text).to_uppercase();
            zones
                .last_mut()
                .filter(|_| !is_drawing)
                .into_iter()
                .for_each(|zone| zone.parameters.push((key.clone(), value.clone())));
        } else if key.ends_with("AUXDATA") {
            // The index of a variable precedes the name.
            (0..1 + usize::from(key == "VARAUXDATA")).for_each(|_| drop(read_item(text)));
            accept_equals(text);
            read_item(text);
        } else if RECORD_NAMES.contains(&key.as_str()) {
            is_drawing = key != "ZONE";
            zones.extend((!is_drawing).then(|| ZoneHeader { parameters: Vec::new(), position }));
        }
    }
}

/// Advances `text` to the next record, and returns the numbers before it.
pub(super) fn take_numbers<'a>(text: &mut Scanner<'a>) -> Scanner<'a> {
    let start = text.clone();
    loop {
        let line = text.remaining.trim_ascii_start();
        let is_record = |name: &&str| {
            line.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name.as_bytes()))
        };
        if line.is_empty() || line[0] > b'9' && RECORD_NAMES.iter().chain(&["TITLE"]).any(is_record)
        {
            return start.take_until(text);
        }
        text.read_nonblank_line();
    }
}

impl ZoneHeader<'_> {
    pub fn create_default(position: Scanner<'_>) -> ZoneHeader<'_> {
        ZoneHeader { parameters: Vec::new(), position }
    }

    /// The value of the first of `keys` that is present.
    pub fn get_value(&self, keys: &[&str]) -> Option<&str> {
        keys.iter()
            .find_map(|key| self.parameters.iter().find(|it| it.0 == *key))
            .map(|it| it.1.as_str())
    }

    pub fn parse_count(&self, keys: &[&str]) -> Result<Option<usize>, FileError> {
        let create_error =
            |_| self.position.create_syntax_error(&format!("a zone whose {} is a count", keys[0]));
        let count = self.get_value(keys).map(|text| text.parse::<u32>().map_err(create_error));
        Ok(count.transpose()?.map(|count| count as usize))
    }

    /// For each of `variable_count` variables, its value in a list such as `([1-3,5]=2, [4])`.
    pub fn parse_variable_list(&self, key: &str, variable_count: usize) -> Vec<Option<String>> {
        let (text, mut values) =
            (self.get_value(&[key]).unwrap_or_default(), vec![None; variable_count]);
        if !text.contains('[') && key == "VARLOCATION" {
            let words = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
            values.iter_mut().zip(words).for_each(|(value, word)| *value = Some(word.into()));
        }
        for (ranges, value) in text.split('[').filter_map(|entry| entry.split_once(']')) {
            for range in ranges.split(',') {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                let [first, last] = [first, last].map(|number| number.trim().parse().unwrap_or(0));
                let value = value.trim_matches(|c: char| !c.is_alphanumeric());
                values
                    .iter_mut()
                    .take(last)
                    .skip(first.max(1) - 1)
                    .for_each(|it| *it = Some(value.into()));
            }
        }
        values
    }
}
