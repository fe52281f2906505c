//! Binary arrays in VTK's XML formats: a header of sizes, then raw data or compressed blocks.

use crate::{
    FileError, MAX_VALUES,
    allocation::allocate_zeros,
    limits::{MAX_DEFLATE_RATIO, check_size},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::bufread::ZlibDecoder;
use rayon::prelude::*;
use std::{borrow::Cow, io::Read};

#[derive(Clone, Copy)]
pub(super) enum Compressor {
    Zlib,
    Lz4,
}

/// The encoding of all binary arrays, from the attributes of the root element.
#[derive(Clone, Copy)]
pub(super) struct BinaryFormat {
    pub big_endian: bool,
    /// The width of each integer in an array's header: 4 or 8 bytes.
    pub header_width: usize,
    pub compressor: Option<Compressor>,
}

/// Raw or base64 input that starts at an array's header.
pub(super) struct ByteSource<'a> {
    remaining: &'a [u8],
    is_base64: bool,
    /// Bytes that are decoded but not yet consumed.
    buffered: Vec<u8>,
}

impl<'a> ByteSource<'a> {
    pub fn new(input: &'a [u8], is_base64: bool) -> Self {
        Self { remaining: input, is_base64, buffered: Vec::new() }
    }

    /// Writers encode the header and the data either as one base64 stream or as two padded ones.
    /// Decoding only the four-character groups that `count` requires handles both.
    fn read_bytes(&mut self, count: u64) -> Result<Cow<'a, [u8]>, FileError> {
        check_size(count, (self.remaining.len() + self.buffered.len()) as u64)?;
        let missing_count = (count as usize).saturating_sub(self.buffered.len());
        let length = if self.is_base64 { missing_count.div_ceil(3) * 4 } else { missing_count };
        check_size(length as u64, self.remaining.len() as u64)?;
        let input = self.remaining.split_off(..length).expect("the length was checked");
        if !self.is_base64 {
            return Ok(input.into());
        }
        let mut bytes = std::mem::take(&mut self.buffered);
        BASE64_STANDARD.decode_vec(input, &mut bytes).map_err(|error| {
            FileError::Damaged(format!("an array is not valid base64 ({error})"))
        })?;
        check_size(count, bytes.len() as u64)?;
        self.buffered = bytes.split_off(count as usize);
        Ok(bytes.into())
    }
}

impl BinaryFormat {
    /// The decompressed bytes of an array of at most `max_count` numbers of `width` bytes.
    pub fn read_array<'a>(
        self,
        mut source: ByteSource<'a>,
        max_count: u64,
        width: u64,
    ) -> Result<Cow<'a, [u8]>, FileError> {
        let max_length = max_count.saturating_mul(width);
        let check_length = |length: u64| match length <= max_length {
            true => Ok(length),
            false => Err(FileError::Damaged(format!(
                "an array's header states {length} bytes, but at most {max_length} are expected"
            ))),
        };
        let Some(compressor) = self.compressor else {
            let length = self.read_sizes(&mut source, 1)?[0];
            return source.read_bytes(check_length(length)?);
        };
        let &[block_count, block_size, last_block_size] = &self.read_sizes(&mut source, 3)?[..]
        else {
            unreachable!("three sizes were requested")
        };
        let sizes = self.read_sizes(&mut source, block_count)?;
        let compressed = source.read_bytes(sizes.iter().copied().fold(0, u64::saturating_add))?;
        // A `last_block_size` of 0 denotes a full block.
        let unused =
            if last_block_size == 0 { 0 } else { block_size.saturating_sub(last_block_size) };
        let length = block_count.saturating_mul(block_size).saturating_sub(unused);
        check_size(length, compressed.len() as u64 * MAX_DEFLATE_RATIO)?;
        let values = check_length(length)? / width;
        if values > MAX_VALUES {
            return Err(FileError::TooLarge { values });
        }
        let mut output = allocate_zeros(length)?;
        let mut remaining = &compressed[..];
        let blocks: Vec<_> =
            sizes.iter().filter_map(|&size| remaining.split_off(..size as usize)).collect();
        let pairs = output.par_chunks_mut((block_size as usize).max(1)).zip(blocks);
        pairs.try_for_each(|(output, block)| compressor.decompress_block(block, output))?;
        Ok(output.into())
    }

    fn read_sizes(self, source: &mut ByteSource, count: u64) -> Result<Vec<u64>, FileError> {
        let bytes = source.read_bytes(count.saturating_mul(self.header_width as u64))?;
        let append_byte = |size: u64, &byte: &u8| size << 8 | u64::from(byte);
        let decode_size = |bytes: &[u8]| match self.big_endian {
            true => bytes.iter().fold(0, append_byte),
            false => bytes.iter().rev().fold(0, append_byte),
        };
        Ok(bytes.chunks(self.header_width).map(decode_size).collect())
    }
}

impl Compressor {
    fn decompress_block(self, block: &[u8], output: &mut [u8]) -> Result<(), FileError> {
        let is_complete = match self {
            Self::Zlib => {
                let mut stream = ZlibDecoder::new(block);
                // The checksum is verified only when a read reaches the end of the stream.
                stream.read_exact(output).is_ok()
                    && stream.read(&mut [0]).is_ok_and(|length| length == 0)
            }
            Self::Lz4 => lz4_flex::block::decompress_into(block, output)
                .is_ok_and(|length| length == output.len()),
        };
        is_complete.then_some(()).ok_or_else(|| {
            FileError::Damaged(format!("a block does not decompress to {} bytes", output.len()))
        })
    }
}
