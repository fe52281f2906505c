//! Text decoding, and a cursor over the tokens, lines and bytes of a file.

use crate::{
    FileError, MAX_VALUES,
    allocation::allocate_zeros,
    decoder::{Index, NumberType, read_in_parallel},
    gzip::GzipReader,
    has_extension,
    limits::check_size,
    token::{Token, format_token, take_line},
};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::{fs::File, io::Read, path::Path};

/// Transcodes `source` to UTF-8 according to its byte-order mark, if it has one.
pub(crate) fn create_utf8_reader<R: Read>(source: R) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// Reads `source` to its end, and transcodes it to UTF-8 if it has a byte-order mark. `source` may
/// be a decompressor, so the length is limited to that of [`MAX_VALUES`] doubles.
pub(crate) fn read_all(source: impl Read, size_hint: u64) -> Result<Vec<u8>, FileError> {
    const MAX_BYTES: u64 = 8 * MAX_VALUES;
    let mut bytes = Vec::new();
    if size_hint >= MAX_BYTES
        || bytes.try_reserve_exact(size_hint as usize).is_err()
        || source.take(MAX_BYTES).read_to_end(&mut bytes)? as u64 == MAX_BYTES
    {
        return Err(FileError::TooLarge { values: size_hint.max(bytes.len() as u64) / 8 });
    }
    transcode_bytes(bytes)
}

/// As [`read_all`], but a plain regular file is read in parallel.
pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>, FileError> {
    let metadata = path.metadata()?;
    if !metadata.is_file() || has_extension(path, "gz") {
        return read_all(open_stream(path)?, metadata.len());
    }
    let mut bytes = allocate_zeros(metadata.len())?;
    read_in_parallel((path, 0), &mut bytes, 1, File::read_exact)?;
    transcode_bytes(bytes)
}

fn transcode_bytes(mut bytes: Vec<u8>) -> Result<Vec<u8>, FileError> {
    const BYTE_ORDER_MARKS: [&[u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];
    if BYTE_ORDER_MARKS.iter().any(|mark| bytes.starts_with(mark)) {
        create_utf8_reader(&std::mem::take(&mut bytes)[..]).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// Opens a file, which is decompressed if its name ends in `.gz`.
pub(crate) fn open_stream(path: &Path) -> Result<Box<dyn Read + Send>, FileError> {
    let file = File::open(path)?;
    Ok(if has_extension(path, "gz") { Box::new(GzipReader::new(file)) } else { Box::new(file) })
}

/// The first bytes of a regular file as UTF-8. A pipe gives none, since they would be lost.
pub(crate) fn read_prefix(path: &Path, byte_count: u64) -> Result<Vec<u8>, FileError> {
    let mut prefix = Vec::new();
    if path.is_file() {
        create_utf8_reader(open_stream(path)?).take(byte_count).read_to_end(&mut prefix)?;
    }
    Ok(prefix)
}

/// Reads a file that another file names. It must be a regular file, since a device may never end.
pub(crate) fn read_linked_file(path: &Path) -> Result<Vec<u8>, FileError> {
    let is_special = path.metadata().is_ok_and(|metadata| !metadata.is_file());
    let bytes = if is_special {
        Err(FileError::Damaged("it is not a regular file".into()))
    } else {
        read_file(path)
    };
    bytes.map_err(|cause| cause.locate_in(path.display()))
}

/// A cursor in a file. Its syntax errors include the line number.
#[derive(Clone)]
pub(crate) struct Scanner<'a> {
    /// The file from its first byte, of which `remaining` is a subslice.
    file: &'a [u8],
    pub remaining: &'a [u8],
}

impl<'a> Scanner<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Self { file, remaining: file }
    }

    /// A scanner over `subslice`, which must be part of `file`.
    pub fn from_subslice(file: &'a [u8], subslice: &'a [u8]) -> Self {
        Self { file, remaining: subslice }
    }

    /// A scanner over another part of the same file.
    pub fn with_remaining(&self, remaining: &'a [u8]) -> Self {
        Self { file: self.file, remaining }
    }

    /// A scanner over the bytes from this position to that of `end`.
    pub fn take_until(&self, end: &Self) -> Self {
        let length = self.remaining.len() - end.remaining.len();
        Self::from_subslice(self.file, &self.remaining[..length])
    }

    /// Whether only whitespace remains.
    pub fn is_at_end(&self) -> bool {
        self.remaining.trim_ascii_start().is_empty()
    }

    /// Consumes the remainder of the current line, and returns a scanner over it.
    pub fn read_line(&mut self) -> Self {
        let line = take_line(&mut self.remaining).unwrap_or(self.remaining);
        Self::from_subslice(self.file, line)
    }

    pub fn read_nonblank_line(&mut self) -> Self {
        self.remaining = self.remaining.trim_ascii_start();
        self.read_line()
    }

    /// This scanner with the blanks before it on its line.
    pub fn with_indentation(&self) -> Self {
        let start = self.remaining.as_ptr().addr() - self.file.as_ptr().addr();
        let indent = self.file[..start].iter().rev().take_while(|&&byte| byte == b' ').count();
        self.with_remaining(&self.file[start - indent..start + self.remaining.len()])
    }

    /// The next whitespace-delimited token, which is empty at the end of the input.
    #[inline]
    pub fn read_token(&mut self) -> &'a [u8] {
        let text = self.remaining.trim_ascii_start();
        let token;
        (token, self.remaining) =
            text.split_at(text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len()));
        token
    }

    /// The next token as a string.
    pub fn read_string(&mut self) -> String {
        format_token(self.read_token())
    }

    /// All remaining tokens as strings.
    pub fn into_strings(mut self) -> Vec<String> {
        std::iter::from_fn(|| (!self.is_at_end()).then(|| self.read_string())).collect()
    }

    /// Consumes the next token if it equals `keyword`, ignoring case.
    pub fn accept_keyword(&mut self, keyword: &str) -> bool {
        let mut lookahead = self.clone();
        let is_match = lookahead.read_token().eq_ignore_ascii_case(keyword.as_bytes());
        if is_match {
            *self = lookahead;
        }
        is_match
    }

    #[inline]
    pub fn read_number(&mut self) -> Result<f64, FileError> {
        let text = self.remaining.trim_ascii_start();
        if let Ok((value, length)) = fast_float2::parse_partial(text)
            && text.get(length).is_none_or(u8::is_ascii_whitespace)
        {
            self.remaining = &text[length..];
            return Ok(value);
        }
        let start = self.clone();
        match self.read_token() {
            // In these formats a comma is more likely a separator than a decimal mark.
            token if token.contains(&b',') => {
                Err(start.create_syntax_error("a number with a decimal point"))
            }
            token => match Token::parse(token) {
                Token::Number(value) => Ok(value),
                _ => Err(start.create_syntax_error("a number")),
            },
        }
    }

    /// Reads a number as an index, with a fast path for unsigned decimal integers.
    #[inline]
    pub fn read_index<T: Index>(&mut self) -> Result<T, FileError> {
        const MAX_DIGITS: usize = u64::MAX.ilog10() as usize;
        let text = self.remaining.trim_ascii_start();
        let digits = text.iter().take(MAX_DIGITS).take_while(|byte| byte.is_ascii_digit());
        let (value, length) = digits.fold((0, 0), |(value, length), digit| {
            (10 * value + u64::from(digit - b'0'), length + 1)
        });
        if length > 0 && text.get(length).is_none_or(u8::is_ascii_whitespace) {
            self.remaining = &text[length..];
            return Ok(T::from_u64(value));
        }
        self.read_number().map(T::from_f64)
    }

    pub fn read_count(&mut self) -> Result<usize, FileError> {
        let start = self.clone();
        let count = self.read_string().parse::<u32>();
        Ok(count.map_err(|_| start.create_syntax_error("a count"))? as usize)
    }

    pub fn read_number_type(&mut self) -> Result<NumberType, FileError> {
        let start = self.clone();
        NumberType::from_name(&self.read_string())
            .ok_or_else(|| start.create_syntax_error("a type such as float or int"))
    }

    /// Checks, before allocation, that the remaining bytes can contain `count` tokens.
    pub fn check_token_count(&self, count: u64) -> Result<(), FileError> {
        let found = (self.remaining.len() as u64).div_ceil(2);
        if count > found {
            return Err(FileError::Truncated { stated: count, found, unit: "values at most" });
        }
        Ok(())
    }

    pub fn read_numbers(&mut self, count: u64) -> Result<Vec<f64>, FileError> {
        self.check_token_count(count)?;
        let mut values = Vec::with_capacity(count as usize);
        for _ in 0..count {
            values.push(self.read_number()?);
        }
        Ok(values)
    }

    pub fn read_indices<T: Index>(&mut self, count: u64) -> Result<Vec<T>, FileError> {
        self.check_token_count(count)?;
        let mut indices = allocate_zeros(count)?;
        for index in &mut indices {
            *index = self.read_index()?;
        }
        Ok(indices)
    }

    pub fn read_bytes(&mut self, count: u64) -> Result<&'a [u8], FileError> {
        check_size(count, self.remaining.len() as u64)?;
        let bytes;
        (bytes, self.remaining) = self.remaining.split_at(count as usize);
        Ok(bytes)
    }

    /// The error for a next token that does not match the description `expected`.
    #[cold]
    pub fn create_syntax_error(&self, expected: &str) -> FileError {
        let token = self.clone().read_token();
        let offset = token.as_ptr().addr() - self.file.as_ptr().addr();
        let (before, after) = self.file.split_at(offset);
        let count_bytes = |byte| memchr::memchr_iter(byte, before).count();
        let found = match token {
            [] if after.trim_ascii().is_empty() => "the end of the file".into(),
            [] => "the end of the line".into(),
            _ => format!("`{}`", format_token(token)),
        };
        let line = 1 + count_bytes(b'\n').max(count_bytes(b'\r'));
        FileError::Syntax { line, expected: expected.into(), found }
    }
}
