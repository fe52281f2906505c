//! NumPy's single-array format.

use crate::{
    Dataset, FileError, NumberKind, Variable,
    decoder::{Decoder, NumberType, create_array},
    limits::{check_size, count_elements},
    request::{ArrayHeader, ReadRequest},
};
use ndarray_npy::{WriteNpyExt, npy::header::Header};
use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

/// NumPy's own limit on the length of a header.
const MAX_HEADER_BYTES: u64 = 10_000;

/// The header of a plain array has two opening brackets. Deep nesting makes the parser very slow.
const MAX_BRACKETS: usize = 4;

/// The name given to the array of a `.npy` file.
const DEFAULT_NAME: &str = "array";

pub(crate) fn read(path: &Path, size: u64, request: &ReadRequest) -> Result<Dataset, FileError> {
    let header = read_array_header(DEFAULT_NAME, &mut File::open(path)?, size)?;
    let load = |_, frame| {
        read_array(DEFAULT_NAME, (&mut File::open(path)?, size), frame, &mut Decoder::default())
    };
    let mut data = Dataset { is_unnamed: true, ..request.load_arrays(&[header], load)? };
    match data.non_numeric.pop() {
        Some((_, content)) => Err(FileError::Io(io::Error::other(format!(
            "it contains {content}; save a numeric array"
        )))),
        None => Ok(data),
    }
}

/// The shape of the array in the `size` bytes of `source`.
pub(super) fn read_array_header(
    name: &str,
    source: &mut impl Read,
    size: u64,
) -> Result<ArrayHeader, FileError> {
    let shape = parse_header(&read_header_bytes(source, size)?)?
        .map(|header| header.shape)
        .unwrap_or_default();
    // An array takes at least a byte for each element.
    let is_plausible = count_elements(&shape) <= size;
    Ok(ArrayHeader::new(name, if is_plausible { shape } else { Vec::new() }))
}

/// Reads that array, or records it as non-numeric. One in row-major order is cut to `frame`.
pub(super) fn read_array(
    name: &str,
    (source, size): (&mut impl Read, u64),
    frame: Option<usize>,
    decoder: &mut Decoder,
) -> Result<Dataset, FileError> {
    let mut data = Dataset::new();
    let bytes = read_header_bytes(source, size)?;
    let Some(mut header) = parse_header(&bytes)? else {
        data.non_numeric.push((name.into(), "records with named fields".into()));
        return Ok(data);
    };
    let descriptor = header.type_descriptor.as_string().map_or("", String::as_str);
    let Some((number_type, is_complex)) =
        parse_type_code(descriptor.trim_start_matches(['<', '>', '|', '=']))
    else {
        data.non_numeric.push((
            name.into(),
            format!("text, dates or objects (NumPy type {})", header.type_descriptor),
        ));
        return Ok(data);
    };
    if let Some(frame) = frame.filter(|_| !header.layout.is_fortran()) {
        header.shape[0] = 1;
        let frame_size = count_elements(&header.shape)
            * (number_type.get_size() << usize::from(is_complex)) as u64;
        io::copy(&mut source.by_ref().take(frame as u64 * frame_size), &mut io::sink())?;
    }
    let count = count_elements(&header.shape).saturating_mul(1 + u64::from(is_complex));
    let encoding = (number_type, descriptor.starts_with('>'));
    let values = decoder.read_values(source, size - bytes.len() as u64, encoding, count)?;
    let reshape = |values| create_array(values, &header.shape, header.layout.is_fortran());
    let mut variable;
    if is_complex {
        let (real, imaginary) = values.as_chunks().0.iter().map(|&[re, im]| (re, im)).unzip();
        variable = Variable::new(name, reshape(real)?);
        variable.set_imaginary(reshape(imaginary)?);
    } else {
        variable = Variable::new(name, reshape(values)?);
    }
    variable.kind = number_type.get_kind();
    data.variables.push(variable);
    Ok(data)
}

/// Reads the complete header. Its length is checked here, because the parser does not limit it.
fn read_header_bytes(source: &mut impl Read, size: u64) -> Result<Vec<u8>, FileError> {
    let mut prefix = [0; 12];
    source.read_exact(&mut prefix)?;
    let length = match prefix {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, ..] => {
            10 + u64::from(u16::from_le_bytes([a, b]))
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, length @ ..] => {
            12 + u64::from(u32::from_le_bytes(length))
        }
        _ => {
            return Err(FileError::Damaged("it lacks the NumPy magic string".into()));
        }
    };
    check_size(length, size)?;
    if !(prefix.len() as u64..=MAX_HEADER_BYTES).contains(&length) {
        return Err(FileError::Damaged(format!(
            "the NumPy header length of {length} bytes is invalid"
        )));
    }
    let mut bytes = prefix.to_vec();
    bytes.resize(length as usize, 0);
    source.read_exact(&mut bytes[prefix.len()..])?;
    Ok(bytes)
}

/// Returns `None` for a structured data type.
fn parse_header(mut bytes: &[u8]) -> Result<Option<Header>, FileError> {
    if bytes.iter().filter(|byte| b"{[(".contains(byte)).count() > MAX_BRACKETS {
        return Ok(None);
    }
    let header = Header::from_reader(&mut bytes);
    header.map(Some).map_err(|_| FileError::Damaged("the NumPy header is not valid".into()))
}

/// The type of a real number or of each part of a complex number, and whether it is complex.
fn parse_type_code(code: &str) -> Option<(NumberType, bool)> {
    let number_type = match code {
        "i1" => NumberType::I8,
        "u1" | "b1" => NumberType::U8,
        "i2" => NumberType::I16,
        "u2" => NumberType::U16,
        "i4" => NumberType::I32,
        "u4" => NumberType::U32,
        "i8" => NumberType::I64,
        "u8" => NumberType::U64,
        "f2" => NumberType::F16,
        "f4" | "c8" => NumberType::F32,
        "f8" | "c16" => NumberType::F64,
        "f16" | "c32" => NumberType::Extended,
        _ => return None,
    };
    Some((number_type, code.starts_with('c')))
}

pub(crate) fn write(output: impl Write, variable: &Variable) -> io::Result<()> {
    let values = &variable.values;
    let is_boolean_mask =
        || variable.name == "mask" && values.iter().all(|&flag| flag == 0.0 || flag == 1.0);
    let result = match variable.kind {
        NumberKind::Integer if is_boolean_mask() => {
            values.mapv(|flag| flag == 1.0).write_npy(output)
        }
        NumberKind::Integer if variable.has_integer_values() => {
            values.mapv(|value| value as i64).write_npy(output)
        }
        NumberKind::Float32 => values.mapv(|value| value as f32).write_npy(output),
        _ => values.write_npy(output),
    };
    result.map_err(io::Error::other)
}
