//! IDX arrays of bytes: two zeros, the type, the number of axes, their lengths, and the values.

use crate::{
    Error, FileError, MAX_VALUES, gzip::GzipReader, limits::count_elements, scanner::Scanner,
};
use ndarray::{Array, ArrayD, Dimension};
use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

const UNSIGNED_BYTE: u8 = 8;

/// Reads a stream, decompressing it if it is gzip. Fails if it reaches `max_bytes`.
pub(super) fn read_decompressed(source: impl Read, max_bytes: u64) -> Result<Vec<u8>, FileError> {
    let (mut source, mut bytes) = (BufReader::new(source), Vec::new());
    let count = match source.fill_buf()?.first() {
        Some(0x1f) => GzipReader::new(source).take(max_bytes).read_to_end(&mut bytes),
        _ => source.take(max_bytes).read_to_end(&mut bytes),
    };
    if count? as u64 == max_bytes {
        Err(FileError::TooLarge { values: max_bytes })
    } else {
        Ok(bytes)
    }
}

pub(super) fn read_array<D: Dimension>(path: &Path) -> Result<Array<u8, D>, Error> {
    let parse_file = || {
        let (bytes, axis_count) =
            (read_decompressed(File::open(path)?, MAX_VALUES)?, D::default().ndim());
        let mut file = Scanner::new(&bytes);
        if file.read_bytes(4).ok() != Some(&[0, 0, UNSIGNED_BYTE, axis_count as u8]) {
            return Err(FileError::Damaged(format!(
                "it is not an IDX array of bytes with {axis_count} axes"
            )));
        }
        let lengths = file.read_bytes(4 * axis_count as u64)?.as_chunks().0;
        let shape: Vec<usize> =
            lengths.iter().map(|&length| u32::from_be_bytes(length) as usize).collect();
        let (stated, found) = (count_elements(&shape), file.remaining.len() as u64);
        let array = ArrayD::from_shape_vec(shape, file.remaining.to_vec())
            .and_then(ArrayD::into_dimensionality);
        array.map_err(|_| FileError::Truncated { stated, found, unit: "bytes" })
    };
    parse_file().map_err(|cause| Error::Read { path: path.into(), cause })
}
