//! Lines and tokens of text formats, and the parsing of a token as a number.

use std::borrow::Cow;

use encoding_rs::WINDOWS_1252;

/// Missing-value markers other than NaN and the spreadsheet errors.
const MISSING_VALUES: [&str; 8] = ["", "na", "n/a", "null", "none", "-", "--", "-nan(ind)"];

pub(crate) const SPREADSHEET_ERRORS: [&str; 7] =
    ["#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"];

/// Removes the first line from `text` and returns it without its terminator (LF, CRLF or CR).
pub(crate) fn take_line<'a>(text: &mut &'a [u8]) -> Option<&'a [u8]> {
    if text.is_empty() {
        return None;
    }
    let (line, tail) = text.split_at(memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len()));
    *text = tail.strip_prefix(b"\r\n").unwrap_or(&tail[tail.len().min(1)..]);
    Some(line)
}

/// A parsed table cell or whitespace-delimited token.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Token {
    Number(f64),
    Missing,
    Text,
}

impl Token {
    pub fn parse(text: &[u8]) -> Self {
        let is_match = |keyword: &&str| text.eq_ignore_ascii_case(keyword.as_bytes());
        let number = fast_float2::parse(text).ok().or_else(|| parse_nonstandard_number(text));
        if let Some(value) = number {
            Self::Number(value)
        } else if MISSING_VALUES.iter().chain(&SPREADSHEET_ERRORS).any(is_match) {
            Self::Missing
        } else {
            let boolean = ["false", "true"].iter().position(is_match);
            boolean.map_or(Self::Text, |value| Self::Number(value as f64))
        }
    }
}

/// Parses a number with a decimal comma, a Unicode minus sign or a Fortran exponent.
fn parse_nonstandard_number(mut text: &[u8]) -> Option<f64> {
    let mut normalized = [0; 64];
    let mut length = 0;
    while let [byte, tail @ ..] = text {
        let (byte, tail) = match (byte, tail) {
            (0xe2, [0x88, 0x92, tail @ ..]) => (b'-', tail),
            (b',', [b'0'..=b'9', ..]) => (b'.', tail),
            (b'd' | b'D', _) => (b'e', tail),
            // Fortran omits the letter before a three-digit exponent: 1.0-100.
            (b'+' | b'-', [_, _, _])
                if normalized[..length].contains(&b'.')
                    && normalized[length - 1].is_ascii_digit() =>
            {
                (b'e', text)
            }
            _ => (*byte, tail),
        };
        *normalized.get_mut(length)? = byte;
        (length, text) = (length + 1, tail);
    }
    fast_float2::parse(&normalized[..length]).ok()
}

/// Decodes UTF-8, or else Windows-1252, in which Windows programs write `µ` and `°`.
pub(crate) fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes)
        .map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(bytes).0, Cow::from)
}

/// Converts a token to a printable string of bounded length, for a name or an error message.
pub(crate) fn format_token(token: &[u8]) -> String {
    const MAX_CHARS: usize = 200;
    decode_text(token).chars().filter(|c| !c.is_control()).take(MAX_CHARS).collect()
}
