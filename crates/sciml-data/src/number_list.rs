//! Parallel parsing of a long list of numbers in text.

use rayon::prelude::*;

use crate::{
    FileError, MAX_VALUES,
    scanner::Scanner,
    token::{Token, take_line},
};

/// The size of the text that one task parses.
const CHUNK_BYTES: usize = 1 << 18;

/// A repeat count such as the 3 of `3*0.5` expands one task's text to at most this many values.
const MAX_REPEATED_VALUES: usize = 1 << 24;

#[inline]
fn is_separator(byte: u8) -> bool {
    byte <= b' ' || matches!(byte, b',' | b'(' | b')')
}

/// All numbers in `text`, between blanks, commas and parentheses. `#` starts a comment, and `3*0.5`
/// repeats a value. More than `max_count` numbers are an error.
pub(crate) fn parse_number_list(text: &Scanner, max_count: u64) -> Result<Vec<f64>, FileError> {
    let (mut remaining, mut chunks) = (text.remaining, Vec::new());
    while !remaining.is_empty() {
        let mut tail = &remaining[remaining.len().min(CHUNK_BYTES)..];
        take_line(&mut tail);
        chunks.push(text.with_remaining(&remaining[..remaining.len() - tail.len()]));
        remaining = tail;
    }
    let (max_count, mut values) = (max_count.min(MAX_VALUES), Vec::new());
    // Batches bound the memory of parsed chunks.
    for batch in chunks.chunks(8 * rayon::current_num_threads()) {
        let parts: Vec<_> = batch.par_iter().map(|chunk| parse_chunk(chunk, max_count)).collect();
        for part in parts {
            values.extend(part?);
            if values.len() as u64 > max_count {
                return Err(text.create_syntax_error(&format!("at most {max_count} numbers")));
            }
        }
    }
    Ok(values)
}

fn parse_chunk(chunk: &Scanner, max_count: u64) -> Result<Vec<f64>, FileError> {
    let (mut text, mut values) = (chunk.remaining, Vec::with_capacity(chunk.remaining.len() / 8));
    while let Some(start) = text.iter().position(|&byte| !is_separator(byte)) {
        text = &text[start..];
        if let Ok((value, length)) = fast_float2::parse_partial(text)
            && text.get(length).is_none_or(|&byte| is_separator(byte))
        {
            values.push(value);
            text = &text[length..];
            continue;
        } else if text[0] == b'#' {
            take_line(&mut text);
            continue;
        }
        let length = text.iter().position(|&byte| is_separator(byte)).unwrap_or(text.len());
        let (count, token) = match memchr::memchr(b'*', &text[..length]) {
            Some(star) => {
                (fast_float2::parse(&text[..star]).unwrap_or(0.0), &text[star + 1..length])
            }
            None => (1.0, &text[..length]),
        };
        let end = values.len().saturating_add(count as usize);
        let is_bounded = count == 1.0 || end <= MAX_REPEATED_VALUES.min(max_count as usize);
        match Token::parse(token) {
            Token::Number(value) if count >= 1.0 && is_bounded => values.resize(end, value),
            _ => return Err(chunk.with_remaining(text).create_syntax_error("a number")),
        }
        text = &text[length..];
    }
    Ok(values)
}
