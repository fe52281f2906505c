//! Gzip decompression with a bounded ratio, since a gzip header does not state the output size.

use flate2::read::MultiGzDecoder;
use std::io::{self, Read, Take};

/// Measured data compresses by a factor of at most about 10, and a decompression bomb by 1,000.
const MAX_RATIO: u64 = 100;

/// This much output is allowed at any ratio, since a small grid may be all zeros.
const UNRESTRICTED_BYTES: u64 = 16 << 20;

/// A decompressor that fails once its output exceeds [`MAX_RATIO`] times its input.
pub(crate) struct GzipReader<R> {
    /// The limit of the `Take` counts the input bytes, down from `u64::MAX`.
    decoder: MultiGzDecoder<Take<R>>,
    output_bytes: u64,
}

impl<R: Read> GzipReader<R> {
    pub fn new(source: R) -> Self {
        Self { decoder: MultiGzDecoder::new(source.take(u64::MAX)), output_bytes: 0 }
    }
}

impl<R: Read> Read for GzipReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let input_bytes = u64::MAX - self.decoder.get_ref().limit();
        if self.output_bytes > UNRESTRICTED_BYTES + MAX_RATIO * input_bytes {
            return Err(io::Error::other(format!(
                "its compression ratio exceeds the limit of {MAX_RATIO}; \
                 if you trust the file, decompress it first"
            )));
        }
        let count = self.decoder.read(buffer)?;
        self.output_bytes += count as u64;
        Ok(count)
    }
}
