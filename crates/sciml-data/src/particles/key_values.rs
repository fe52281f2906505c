//! The `key=value` pairs in the comment of an extended XYZ frame.

/// Each key in lower case, with its value without quotes or brackets. Other text is passed over.
pub(super) fn parse_key_values(mut text: &str) -> Vec<(String, &str)> {
    let mut pairs = Vec::new();
    while !text.is_empty() {
        let key = take_item(&mut text);
        if let Some(remainder) = text.trim_start().strip_prefix('=') {
            text = remainder;
            pairs.push((key.to_lowercase(), take_item(&mut text)));
        }
    }
    pairs
}

/// The elements of a value such as `T T F`, `T, T, F` or `[1, 0], [0, 1]`.
pub(super) fn split_elements(value: &str) -> impl Iterator<Item = &str> {
    let elements = value.split(|c: char| c.is_whitespace() || ",[]{}\"'".contains(c));
    elements.filter(|element| !element.is_empty())
}

/// Removes a word, a quoted string or a bracketed list from the start of `text`.
fn take_item<'a>(text: &mut &'a str) -> &'a str {
    let start = text.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
    let (mut depth, mut is_escaped) = (1, false);
    let delimiters = [('"', '"'), ('\'', '\''), ('[', ']'), ('{', '}')];
    let end = delimiters.iter().find_map(|&(open, close)| {
        start.strip_prefix(open)?.find(|c: char| {
            if !std::mem::replace(&mut is_escaped, false) {
                is_escaped = c == '\\';
                depth += if c == close { -1 } else { i32::from(c == open) };
            }
            depth == 0
        })
    });
    if let Some(length) = end {
        *text = &start[length + 2..];
        return &start[1..=length];
    }
    let is_end =
        |&(offset, c): &(usize, char)| offset > 0 && (c.is_whitespace() || "=,".contains(c));
    let item;
    (item, *text) =
        start.split_at(start.char_indices().find(is_end).map_or(start.len(), |it| it.0));
    item
}
