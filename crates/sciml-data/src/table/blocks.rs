//! Splitting a text stream into blocks of complete lines.

use super::layout::Layout;
use crate::{FileError, token::take_line};
use std::io::Read;

/// The maximum size of the buffer, and therefore the maximum length of a line.
const MAX_BUFFER_BYTES: usize = 16 << 20;

/// The minimum size of the text from which the layout is detected.
const MIN_PREFIX_BYTES: usize = 1 << 20;

/// The usual size of a block. Its text and its numbers stay in the cache of one core.
const BLOCK_BYTES: usize = 1 << 17;

pub(super) struct BlockReader<R> {
    source: R,
    /// `buffer[start..end]` has complete lines that are not yet in a block, and `buffer[end..]` has
    /// the start of the next line.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    is_source_exhausted: bool,
}

impl<R: Read> BlockReader<R> {
    pub fn new(source: R) -> Self {
        Self { source, buffer: Vec::new(), start: 0, end: 0, is_source_exhausted: false }
    }

    /// Detects the layout from a prefix of the stream, and skips to the first row.
    pub fn detect_layout(&mut self, separator: Option<u8>) -> Result<Layout, FileError> {
        self.fill_buffer(MIN_PREFIX_BYTES, Layout::has_enough_lines)?;
        let layout = Layout::detect(&self.buffer[..self.end], separator)?;
        self.start = layout.body_offset;
        Ok(layout)
    }

    /// Whether the remaining text is known to fit in one block.
    pub fn is_single_block(&self) -> bool {
        self.is_source_exhausted && self.end - self.start <= BLOCK_BYTES
    }

    /// Replaces the contents of `block` with the next lines. Returns `false` at the end.
    pub fn read_block(&mut self, block: &mut Vec<u8>) -> Result<bool, FileError> {
        block.clear();
        if self.start < self.end {
            let lines = &self.buffer[self.start..self.end];
            let mut tail = &lines[lines.len().min(BLOCK_BYTES)..];
            take_line(&mut tail);
            block.extend_from_slice(&lines[..lines.len() - tail.len()]);
            self.start += block.len();
        } else if !self.is_source_exhausted {
            // Reading into the caller's buffer avoids a copy, and keeps the text in its cache.
            block.extend_from_slice(&self.buffer[self.end..]);
            std::mem::swap(block, &mut self.buffer);
            self.fill_buffer(BLOCK_BYTES, |text| find_last_line_end(text).is_some())?;
            std::mem::swap(block, &mut self.buffer);
            self.buffer.clear();
            self.buffer.extend_from_slice(&block[self.end..]);
            block.truncate(self.end);
            (self.start, self.end) = (0, 0);
        }
        Ok(!block.is_empty())
    }

    /// Reads at least `min_bytes`, doubles the buffer until `is_sufficient`, and sets `end`.
    fn fill_buffer(
        &mut self,
        min_bytes: usize,
        is_sufficient: impl Fn(&[u8]) -> bool,
    ) -> Result<(), FileError> {
        let buffer = &mut self.buffer;
        loop {
            let requested = buffer.len().max(min_bytes).min(MAX_BUFFER_BYTES - buffer.len());
            buffer.reserve(requested);
            if self.source.by_ref().take(requested as u64).read_to_end(buffer)? < requested {
                (self.end, self.is_source_exhausted) = (buffer.len(), true);
                return Ok(());
            }
            if buffer.len() == MAX_BUFFER_BYTES || is_sufficient(buffer) {
                break;
            }
        }
        self.end = find_last_line_end(buffer).ok_or_else(|| {
            FileError::Damaged(format!("a line is longer than {MAX_BUFFER_BYTES} bytes"))
        })?;
        Ok(())
    }
}

/// The offset after the last line terminator. A final CR is ignored, since an LF may follow it.
fn find_last_line_end(text: &[u8]) -> Option<usize> {
    memchr::memrchr2(b'\n', b'\r', text.strip_suffix(b"\r").unwrap_or(text)).map(|index| index + 1)
}
