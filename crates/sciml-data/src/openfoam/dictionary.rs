//! OpenFOAM's file syntax: dictionaries, and lists in text or binary.

use std::path::{Path, PathBuf};

use crate::{
    FileError,
    decoder::{Decoder, NumberType},
    limits,
    number_list::parse_number_list,
    scanner::{Scanner, read_linked_file},
    token::format_token,
};

/// Longer entries are cut, since only settings and uniform tensors are used.
const MAX_WORDS: usize = 32;

/// Included files may include others to this depth.
const MAX_INCLUDE_DEPTH: usize = 3;

/// The number of components of each type of list.
const LIST_TYPES: [(&str, usize); 6] = [
    ("scalar", 1),
    ("label", 1),
    ("sphericalTensor", 1),
    ("vector", 3),
    ("symmTensor", 6),
    ("tensor", 9),
];

pub(super) enum Value {
    /// The words of an entry, without brackets.
    Words(Vec<String>),
    /// The components of a list of numbers.
    Numbers(Vec<f64>),
    Dictionary(Dictionary),
}

#[derive(Default)]
pub(super) struct Dictionary {
    pub entries: Vec<(String, Value)>,
}

impl Dictionary {
    /// A later entry replaces an earlier one.
    pub fn get_value(&self, key: &str) -> Option<&Value> {
        self.entries.iter().rev().find(|entry| entry.0 == key).map(|entry| &entry.1)
    }

    pub fn get_words(&self, key: &str) -> &[String] {
        if let Some(Value::Words(words)) = self.get_value(key) { words } else { &[] }
    }

    pub fn get_word(&self, key: &str) -> &str {
        self.get_words(key).first().map_or("", String::as_str)
    }

    pub fn get_dictionary(&self, key: &str) -> Option<&Self> {
        if let Value::Dictionary(inner) = self.get_value(key)? { Some(inner) } else { None }
    }
}

/// `path`, or its compressed form if only that exists.
pub(super) fn find_file(path: PathBuf) -> Option<PathBuf> {
    let mut compressed = path.clone().into_os_string();
    compressed.push(".gz");
    [path, compressed.into()].into_iter().find(|path| path.is_file())
}

/// The number of components of a type such as `vector`, in any letter case.
pub(super) fn count_components(type_name: &str) -> Option<usize> {
    LIST_TYPES.iter().find(|it| it.0.eq_ignore_ascii_case(type_name)).map(|it| it.1)
}

/// A cursor in the body of a file.
pub(super) struct FoamParser<'a> {
    text: Scanner<'a>,
    path: &'a Path,
    pub header: Dictionary,
    include_depth: usize,
    include_count: usize,
}

impl<'a> FoamParser<'a> {
    /// Reads the `FoamFile` header, if there is one.
    pub fn new(bytes: &'a [u8], path: &'a Path) -> Result<Self, FileError> {
        let mut parser = Self {
            text: Scanner::new(bytes),
            path,
            header: Dictionary::default(),
            include_depth: 0,
            include_count: 0,
        };
        let start = parser.text.clone();
        if parser.read_token() == b"FoamFile" && parser.read_token() == b"{" {
            parser.header = parser.read_entries(None, 1)?;
        } else {
            parser.text = start;
        }
        Ok(parser)
    }

    fn skip_comments(&mut self) {
        loop {
            let text = self.text.remaining.trim_ascii_start();
            let terminator: &[u8] = match text {
                [b'/', b'/', ..] => b"\n",
                [b'/', b'*', ..] => b"*/",
                // Embedded code.
                [b'#', b'{', ..] => b"#}",
                _ => return self.text.remaining = text,
            };
            let end = memchr::memmem::find(&text[2..], terminator)
                .map(|offset| offset + 2 + terminator.len());
            self.text.remaining = &text[end.unwrap_or(text.len())..];
        }
    }

    /// A bracket, a semicolon, a quoted string or a word; empty at the end.
    fn read_token(&mut self) -> &'a [u8] {
        self.skip_comments();
        let text = self.text.remaining;
        let is_break = |byte: &u8| byte.is_ascii_whitespace() || b"{}()[];\"".contains(byte);
        let length = match text {
            [b'"', quoted @ ..] => {
                memchr::memchr(b'"', quoted).map_or(text.len(), |offset| offset + 2)
            }
            [] => 0,
            _ => text.iter().position(is_break).unwrap_or(text.len()).max(1),
        };
        self.text.remaining = &text[length..];
        &text[..length]
    }

    fn accept_token(&mut self, expected: &[u8]) -> bool {
        let start = self.text.clone();
        let is_match = self.read_token() == expected;
        if !is_match {
            self.text = start;
        }
        is_match
    }

    fn expect_token(&mut self, expected: &str) -> Result<(), FileError> {
        match self.accept_token(expected.as_bytes()) {
            true => Ok(()),
            false => Err(self.text.create_syntax_error(&format!("`{expected}`"))),
        }
    }

    /// Reads the length of a list, which text may omit.
    pub fn read_length(&mut self) -> Result<Option<u64>, FileError> {
        self.skip_comments();
        if self.text.remaining.starts_with(b"(") {
            return Ok(None);
        }
        let start = self.text.clone();
        let length = format_token(self.read_token()).parse::<u32>();
        Ok(Some(length.map_err(|_| start.create_syntax_error("the length of a list"))?.into()))
    }

    /// Reads a list of named dictionaries, such as the patches of a mesh.
    pub fn read_dictionary_list(&mut self) -> Result<Dictionary, FileError> {
        self.read_length()?;
        self.expect_token("(")?;
        self.read_entries(None, 1)
    }

    /// Reads entries up to the closing bracket, or at `depth` 0 up to the end. Macros such as `$U`
    /// refer to the earlier entries or to `root`.
    pub fn read_entries(
        &mut self,
        root: Option<&Dictionary>,
        depth: usize,
    ) -> Result<Dictionary, FileError> {
        limits::NESTING.check_count(depth)?;
        let mut dictionary = Dictionary::default();
        loop {
            let key = match self.read_token() {
                b"" if depth == 0 => return Ok(dictionary),
                b"" => return Err(self.text.create_syntax_error("a closing bracket")),
                b"}" | b")" if depth > 0 => return Ok(dictionary),
                b";" => continue,
                key => format_token(key).trim_matches('"').to_owned(),
            };
            if key.starts_with('#') {
                let argument = format_token(self.text.read_line().remaining);
                let name = argument.split('"').nth(1).filter(|_| key == "#include");
                dictionary.entries.extend(
                    name.map(|name| self.read_included_file(name))
                        .transpose()?
                        .into_iter()
                        .flatten(),
                );
                continue;
            }
            let value = match self.accept_token(b"{") {
                true => {
                    Value::Dictionary(self.read_entries(root.or(Some(&dictionary)), depth + 1)?)
                }
                false => self.read_value([Some(&dictionary), root])?,
            };
            dictionary.entries.push((key, value));
        }
    }

    /// A file that is not there gives no entries, since its path may need OpenFOAM's environment.
    fn read_included_file(&mut self, name: &str) -> Result<Vec<(String, Value)>, FileError> {
        self.include_count += 1;
        let is_bounded = self.include_depth < MAX_INCLUDE_DEPTH && self.include_count <= MAX_WORDS;
        let Some(path) = find_file(self.path.with_file_name(name)).filter(|_| is_bounded) else {
            return Ok(Vec::new());
        };
        let bytes = read_linked_file(&path)?;
        let mut parser =
            FoamParser { include_depth: self.include_depth + 1, ..FoamParser::new(&bytes, &path)? };
        Ok(parser.read_entries(None, 0).map_err(|cause| cause.locate_in(path.display()))?.entries)
    }

    fn read_value(&mut self, scopes: [Option<&Dictionary>; 2]) -> Result<Value, FileError> {
        let (mut words, mut numbers, mut depth) = (Vec::new(), None, 0);
        loop {
            let word = match self.read_token() {
                b"" => return Err(self.text.create_syntax_error("`;`")),
                b";" if depth <= 0 => {
                    return Ok(numbers.map_or(Value::Words(words), Value::Numbers));
                }
                [bracket @ (b'(' | b'[' | b'{' | b')' | b']' | b'}')] => {
                    depth += if b"([{".contains(bracket) { 1 } else { -1 };
                    continue;
                }
                word => format_token(word),
            };
            let list_type = word.strip_prefix("List<").and_then(|name| name.strip_suffix('>'));
            if let Some(width) = list_type.and_then(count_components) {
                numbers = Some(self.read_list(Some(width), list_type == Some("label"))?);
            } else if let Some(name) = word.strip_prefix('$') {
                let name = name.trim_start_matches([':', '/', '!']);
                let mut expansions = scopes.iter().flatten().map(|scope| scope.get_words(name));
                words.extend_from_slice(
                    expansions.find(|it| !it.is_empty()).unwrap_or(std::slice::from_ref(&word)),
                );
            } else {
                words.push(word.trim_matches('"').into());
            }
            words.truncate(MAX_WORDS);
        }
    }

    /// Reads a list whose elements have `width` numbers. Without a width they are lists of labels,
    /// and each is preceded by its length.
    pub fn read_list(
        &mut self,
        width: Option<usize>,
        has_labels: bool,
    ) -> Result<Vec<f64>, FileError> {
        let length = self.read_length()?;
        let count = length.zip(width).map(|(length, width)| length * width as u64);
        let is_binary = self.header.get_word("format") == "binary";
        if count == Some(0) && !self.accept_token(b"(") {
            return Ok(Vec::new());
        } else if count == Some(0) {
            return self.expect_token(")").map(|()| Vec::new());
        } else if let Some(count) = count.filter(|_| self.accept_token(b"{")) {
            let end = memchr::memchr(b'}', self.text.remaining).unwrap_or(0);
            let element =
                parse_number_list(&self.text.with_remaining(&self.text.remaining[..end]), 9)?;
            self.text.remaining = &self.text.remaining[end..];
            self.expect_token("}")?;
            limits::check_expansion(8 * count, 0)?;
            return Ok(element.into_iter().cycle().take(count as usize).collect());
        }
        self.expect_token("(")?;
        let values = if is_binary {
            let architecture = self.header.get_word("arch");
            let number_type = match has_labels {
                true => {
                    if architecture.contains("label=64") {
                        NumberType::I64
                    } else {
                        NumberType::I32
                    }
                }
                false => {
                    if architecture.contains("scalar=32") {
                        NumberType::F32
                    } else {
                        NumberType::F64
                    }
                }
            };
            let encoding = (number_type, architecture.contains("MSB"));
            let Some(count) = count else {
                let read_element = |_| {
                    self.read_list(Some(1), true).map(|it| [vec![it.len() as f64], it].concat())
                };
                let elements: Vec<_> =
                    (0..length.unwrap_or(0)).map(read_element).collect::<Result<_, _>>()?;
                return self.expect_token(")").map(|()| elements.concat());
            };
            Decoder::default().decode_values(&mut self.text.remaining, encoding, count)?
        } else {
            let (text, mut depth) = (self.text.remaining, 1);
            let end = memchr::memchr2_iter(b'(', b')', text).find(|&offset| {
                depth += if text[offset] == b'(' { 1 } else { -1 };
                depth == 0
            });
            let numbers;
            (numbers, self.text.remaining) = text.split_at(end.unwrap_or(text.len()));
            parse_number_list(&self.text.with_remaining(numbers), numbers.len() as u64)?
        };
        if let Some(stated) = count.filter(|&count| count != values.len() as u64) {
            return Err(FileError::Truncated {
                stated,
                found: values.len() as u64,
                unit: "values",
            });
        }
        self.expect_token(")").map(|()| values)
    }
}
