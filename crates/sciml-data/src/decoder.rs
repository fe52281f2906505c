//! Decoding of binary numbers, for all binary formats.

use crate::{FileError, MAX_VALUES, NumberKind, allocation::allocate_zeros, limits::check_size};
use bytemuck::Zeroable;
use ndarray::{ArrayD, IxDyn, ShapeBuilder};
use rayon::prelude::*;
use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

/// The number of values converted at a time, small enough to stay in the cache.
const CHUNK_VALUES: usize = 1 << 14;

/// The number of values that one task reads or converts.
const TASK_VALUES: usize = 1 << 18;

/// The storage type of a number in a file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NumberType {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
    /// An 80-bit x86 `long double`, padded to 16 bytes.
    Extended,
}

/// An unsigned integer type for point indices, offsets or cell types.
pub(crate) trait Index: Zeroable + Send + TryFrom<u64> {
    /// Replaces a negative or overflowing value, so that later range checks reject it.
    const INVALID: Self;

    #[inline]
    fn from_u64(value: u64) -> Self {
        Self::try_from(value).unwrap_or(Self::INVALID)
    }

    #[inline]
    fn from_f64(value: f64) -> Self {
        if value >= 0.0 { Self::from_u64(value as u64) } else { Self::INVALID }
    }
}

impl Index for u8 {
    const INVALID: Self = Self::MAX;
}

impl Index for u32 {
    const INVALID: Self = Self::MAX;
}

/// Encoded numbers that start every `stride` bytes.
#[derive(Clone, Copy)]
struct StridedBytes<'a> {
    bytes: &'a [u8],
    stride: usize,
    big_endian: bool,
}

impl StridedBytes<'_> {
    /// Fills `output` with `decode` of each number's little-endian bytes.
    fn map_into<const N: usize, T: Send>(
        self,
        output: &mut [T],
        decode: impl Fn([u8; N]) -> T + Sync,
    ) {
        if output.len() <= TASK_VALUES {
            return self.map_serially(output, &decode);
        }
        let tasks = output
            .par_chunks_mut(TASK_VALUES)
            .zip(self.bytes.par_chunks(TASK_VALUES * self.stride));
        tasks.for_each(|(output, bytes)| Self { bytes, ..self }.map_serially(output, &decode));
    }

    fn map_serially<const N: usize, T>(self, output: &mut [T], decode: impl Fn([u8; N]) -> T) {
        let store = |(value, bytes): (&mut T, &[u8; N])| {
            let mut bytes = *bytes;
            if self.big_endian {
                bytes.reverse();
            }
            *value = decode(bytes);
        };
        if self.stride == N {
            output.iter_mut().zip(self.bytes.as_chunks().0).for_each(store);
        } else {
            let numbers = self.bytes.chunks(self.stride).filter_map(<[u8]>::first_chunk);
            output.iter_mut().zip(numbers).for_each(store);
        }
    }
}

impl NumberType {
    /// Parses a PLY or VTK type name, ignoring case.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().trim_start_matches("vtktype") {
            "char" | "signed_char" | "int8" => Self::I8,
            "uchar" | "unsigned_char" | "uint8" => Self::U8,
            "short" | "int16" => Self::I16,
            "ushort" | "unsigned_short" | "uint16" => Self::U16,
            "int" | "int32" | "vtkidtype" => Self::I32,
            "uint" | "unsigned_int" | "uint32" => Self::U32,
            "long" | "int64" => Self::I64,
            "unsigned_long" | "uint64" => Self::U64,
            "float16" => Self::F16,
            "float" | "float32" => Self::F32,
            "double" | "float64" => Self::F64,
            _ => return None,
        })
    }

    /// The size of one number in bytes.
    pub fn get_size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
            Self::Extended => 16,
        }
    }

    pub fn get_kind(self) -> NumberKind {
        match self {
            Self::F64 | Self::Extended => NumberKind::Float64,
            Self::F16 | Self::F32 => NumberKind::Float32,
            _ => NumberKind::Integer,
        }
    }

    /// Decodes the numbers that start every `stride` bytes and appends them to `output`.
    pub fn append_strided(
        self,
        bytes: &[u8],
        stride: usize,
        big_endian: bool,
        output: &mut Vec<f64>,
    ) {
        let start = output.len();
        output.resize(start + bytes.len().div_ceil(stride), 0.0);
        self.decode_into(StridedBytes { bytes, stride, big_endian }, &mut output[start..]);
    }

    fn decode_into(self, input: StridedBytes, output: &mut [f64]) {
        match self {
            Self::I8 => input.map_into(output, |b| i8::from_le_bytes(b).into()),
            Self::U8 => input.map_into(output, |b| u8::from_le_bytes(b).into()),
            Self::I16 => input.map_into(output, |b| i16::from_le_bytes(b).into()),
            Self::U16 => input.map_into(output, |b| u16::from_le_bytes(b).into()),
            Self::I32 => input.map_into(output, |b| i32::from_le_bytes(b).into()),
            Self::U32 => input.map_into(output, |b| u32::from_le_bytes(b).into()),
            Self::I64 => input.map_into(output, |b| i64::from_le_bytes(b) as f64),
            Self::U64 => input.map_into(output, |b| u64::from_le_bytes(b) as f64),
            Self::F16 => input.map_into(output, |b| half::f16::from_le_bytes(b).into()),
            Self::F32 => input.map_into(output, |b| f32::from_le_bytes(b).into()),
            Self::F64 => input.map_into(output, f64::from_le_bytes),
            Self::Extended => input.map_into(output, |b| decode_extended(u128::from_le_bytes(b))),
        }
    }
}

/// Decodes a sign bit, a 15-bit exponent with bias 16383, and a 64-bit significand with an
/// explicit leading 1.
fn decode_extended(bits: u128) -> f64 {
    let (significand, exponent) = (bits as u64, (bits >> 64) as i32 & 0x7fff);
    let magnitude = match exponent {
        0x7fff if significand << 1 != 0 => f64::NAN,
        _ => significand as f64 * 0.5f64.powi(63) * f64::from(exponent - 16383).exp2(),
    };
    if bits >> 79 & 1 == 1 { -magnitude } else { magnitude }
}

/// Decodes the arrays of one file, and limits their total length to [`MAX_VALUES`].
#[derive(Clone, Default)]
pub(crate) struct Decoder {
    /// Clones share it.
    value_count: Arc<AtomicU64>,
}

impl Decoder {
    /// Reads `count` numbers from a `source` of at most `available_bytes`.
    pub fn read_values(
        &mut self,
        source: &mut impl Read,
        available_bytes: u64,
        (number_type, big_endian): (NumberType, bool),
        count: u64,
    ) -> Result<Vec<f64>, FileError> {
        let stride = number_type.get_size();
        check_size(count.saturating_mul(stride as u64), available_bytes)?;
        let mut values = self.allocate_values(count)?;
        fill_values(source, (number_type, big_endian), &mut values)?;
        Ok(values)
    }

    /// Decodes `count` numbers in parallel, and advances `bytes` past them.
    pub fn decode_values(
        &mut self,
        bytes: &mut &[u8],
        (number_type, big_endian): (NumberType, bool),
        count: u64,
    ) -> Result<Vec<f64>, FileError> {
        let stride = number_type.get_size();
        check_size(count.saturating_mul(stride as u64), bytes.len() as u64)?;
        let mut values = self.allocate_values(count)?;
        let bytes = bytes.split_off(..values.len() * stride).expect("the size was checked");
        number_type.decode_into(StridedBytes { bytes, stride, big_endian }, &mut values);
        Ok(values)
    }

    /// Reads `count` numbers at `offset` of a regular file, in parallel.
    pub fn read_file_values(
        &mut self,
        (path, offset): (&Path, u64),
        encoding: (NumberType, bool),
        count: u64,
    ) -> Result<Vec<f64>, FileError> {
        let stride = encoding.0.get_size();
        check_size(
            count.saturating_mul(stride as u64).saturating_add(offset),
            path.metadata()?.len(),
        )?;
        let mut values = self.allocate_values(count)?;
        read_in_parallel((path, offset), &mut values, stride, |file, part| {
            fill_values(file, encoding, part)
        })?;
        Ok(values)
    }

    /// Decodes all of `bytes` as indices. The common integer types bypass `f64`.
    pub fn decode_indices<T: Index>(
        &mut self,
        bytes: &[u8],
        (number_type, big_endian): (NumberType, bool),
    ) -> Result<Vec<T>, FileError> {
        let stride = number_type.get_size();
        let count = (bytes.len() / stride) as u64;
        let mut indices = self.allocate_values(count)?;
        let input = StridedBytes { bytes, stride, big_endian };
        // Read as unsigned, a negative 32-bit or 64-bit integer is above `MAX_VALUES`.
        match number_type {
            NumberType::U8 => input.map_into(&mut indices, |[byte]| T::from_u64(byte.into())),
            NumberType::I32 | NumberType::U32 => {
                input.map_into(&mut indices, |b| T::from_u64(u32::from_le_bytes(b).into()))
            }
            NumberType::I64 | NumberType::U64 => {
                input.map_into(&mut indices, |b| T::from_u64(u64::from_le_bytes(b)))
            }
            _ => {
                let mut values = allocate_zeros(count)?;
                number_type.decode_into(input, &mut values);
                indices
                    .iter_mut()
                    .zip(values)
                    .for_each(|(index, value)| *index = T::from_f64(value));
            }
        }
        Ok(indices)
    }

    fn allocate_values<T: Zeroable>(&mut self, count: u64) -> Result<Vec<T>, FileError> {
        let values = self
            .value_count
            .fetch_add(count.min(MAX_VALUES), Ordering::Relaxed)
            .saturating_add(count);
        if values > MAX_VALUES {
            return Err(FileError::TooLarge { values });
        }
        allocate_zeros(count)
    }
}

fn fill_values(
    source: &mut impl Read,
    (number_type, big_endian): (NumberType, bool),
    values: &mut [f64],
) -> io::Result<()> {
    if number_type == NumberType::F64 && big_endian == cfg!(target_endian = "big") {
        return source.read_exact(bytemuck::cast_slice_mut(values));
    }
    let stride = number_type.get_size();
    let mut buffer = vec![0; values.len().min(CHUNK_VALUES) * stride];
    for chunk in values.chunks_mut(CHUNK_VALUES) {
        let bytes = &mut buffer[..chunk.len() * stride];
        source.read_exact(bytes)?;
        number_type.decode_into(StridedBytes { bytes, stride, big_endian }, chunk);
    }
    Ok(())
}

/// Fills each part of `output` from its position in a file, in which an element has `stride` bytes.
pub(crate) fn read_in_parallel<T: Send>(
    (path, offset): (&Path, u64),
    output: &mut [T],
    stride: usize,
    fill: impl Fn(&mut File, &mut [T]) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let length = TASK_VALUES * size_of::<f64>() / size_of::<T>();
    output.par_chunks_mut(length).enumerate().try_for_each(|(index, part)| {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(offset + (index * length * stride) as u64))?;
        fill(&mut file, part)
    })
}

pub(crate) fn create_array(
    values: Vec<f64>,
    shape: &[usize],
    column_major: bool,
) -> Result<ArrayD<f64>, FileError> {
    // An empty array passes every byte count check, so its other axes are bounded here.
    let is_bounded = shape.iter().all(|&length| length as u64 <= MAX_VALUES);
    let array = ArrayD::from_shape_vec(IxDyn(shape).set_f(column_major), values).ok();
    array
        .filter(|_| is_bounded)
        .ok_or_else(|| FileError::Damaged(format!("the array shape {shape:?} is invalid")))
}
