//! MATLAB's Level 5 format, which `save -v6`, `save -v7` and SciPy write.
//!
//! A 128-byte header is followed by elements, each a tag (data type and length) and its data. The
//! `matfile` crate keeps the file, its decompressed copy and the arrays in memory at once, and
//! decompresses without a limit, so this reader streams each element directly into its array.

use super::{mat_hdf5, paths::format_cell_path};
use crate::{
    Dataset, FileError, NumberKind, Variable,
    decoder::{Decoder, NumberType, create_array},
    limits::{self, MAX_DEFLATE_RATIO, check_size, count_elements},
    request::{ArrayHeader, ReadRequest},
};
use flate2::bufread::ZlibDecoder;
use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom, Take},
    path::Path,
};

const HEADER_BYTES: usize = 128;
const TAG_BYTES: u64 = 8;
const MATRIX_TYPE: u32 = 14;
const COMPRESSED_TYPE: u32 = 15;
const CELL_CLASS: u32 = 1;
const STRUCT_CLASS: u32 = 2;
const OPAQUE_CLASS: u32 = 17;
const COMPLEX_FLAG: u32 = 0x800;

/// A generous bound on the size of an array's flags, shape, name or field names.
const MAX_METADATA_BYTES: u64 = 1 << 20;

pub(crate) fn read(
    path: &Path,
    file_size: u64,
    request: &ReadRequest,
) -> Result<Dataset, FileError> {
    let mut header = [0; HEADER_BYTES];
    File::open(path)?.read_exact(&mut header)?;
    let mut data = match header[HEADER_BYTES - 4..] {
        [0, 1, b'I', b'M'] => read_elements(path, file_size, false, request),
        [1, 0, b'M', b'I'] => read_elements(path, file_size, true, request),
        [0, 2, b'I', b'M'] | [2, 0, b'M', b'I'] => mat_hdf5::read(path, request),
        _ => Err(FileError::Damaged("it lacks the header that save(name, '-v7') writes".into())),
    }?;
    data.shorten_paths('.');
    data.interpret_cell_arrays();
    Ok(data)
}

fn read_elements(
    path: &Path,
    file_size: u64,
    big_endian: bool,
    request: &ReadRequest,
) -> Result<Dataset, FileError> {
    let decoder = Decoder::default();
    let create_parser = || Parser { big_endian, decoder: decoder.clone(), data: Dataset::new() };
    let (mut offset, mut offsets, mut headers) = (HEADER_BYTES as u64, Vec::new(), Vec::new());
    while offset < file_size {
        let (mut stream, length, end) = create_parser().open_element(path, offset, file_size)?;
        let MatrixHeader { class, shape, name, .. } =
            create_parser().read_matrix_header(&mut stream)?;
        // MATLAB stores the internal state of its objects in an unnamed array.
        if !name.is_empty() {
            let is_numeric = find_kind(class).is_some() && count_elements(&shape) <= length;
            let shape = if is_numeric {
                shape
            } else {
                vec![usize::from(class == CELL_CLASS) * length as usize / 8]
            };
            // The names of a struct's fields are not known yet.
            headers.push(ArrayHeader {
                is_required: class == STRUCT_CLASS,
                ..ArrayHeader::new(name, shape)
            });
            offsets.push(offset);
        }
        offset = end;
    }
    request.load_arrays(&headers, |index, _| {
        let mut parser = create_parser();
        let (mut stream, length, _) = parser.open_element(path, offsets[index], file_size)?;
        let mut matrix = (&mut stream as &mut dyn Read).take(length);
        parser.read_matrix(&mut matrix, None, 0)?;
        // The checksum is verified only when a read reaches the end of the stream.
        if matrix.limit() < TAG_BYTES {
            skip_bytes(&mut stream, 2 * TAG_BYTES)?;
        }
        Ok(parser.data)
    })
}

/// The kind of the numbers in an array of this class, if it is numeric.
fn find_kind(class: u32) -> Option<NumberKind> {
    match class {
        6 => Some(NumberKind::Float64),
        7 => Some(NumberKind::Float32),
        8..=15 => Some(NumberKind::Integer),
        _ => None,
    }
}

struct Parser {
    big_endian: bool,
    decoder: Decoder,
    data: Dataset,
}

struct MatrixHeader {
    class: u32,
    is_complex: bool,
    shape: Vec<usize>,
    name: String,
}

/// The header of an element or subelement.
struct Tag {
    data_type: u32,
    length: u64,
    /// The number of bytes after the data, up to the next multiple of eight.
    padding: u64,
}

impl Parser {
    fn read_u32(&self, source: &mut impl Read) -> io::Result<u32> {
        let mut bytes = [0; 4];
        source.read_exact(&mut bytes)?;
        Ok(if self.big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) })
    }

    /// The small element format packs a 4-byte tag and up to 4 bytes of data into 8 bytes.
    fn read_tag(&self, source: &mut impl Read) -> io::Result<Tag> {
        let first_word = self.read_u32(source)?;
        let (length, data_offset) = match u64::from(first_word >> 16) {
            0 => (u64::from(self.read_u32(source)?), 0),
            small_length => (small_length, 4),
        };
        let end = data_offset + length;
        Ok(Tag {
            data_type: first_word & 0xffff,
            length,
            padding: end.next_multiple_of(TAG_BYTES) - end,
        })
    }

    /// The contents of the matrix at `offset`, their length, and the offset of the next element.
    fn open_element(
        &self,
        path: &Path,
        offset: u64,
        file_size: u64,
    ) -> Result<(Box<dyn Read>, u64, u64), FileError> {
        let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
        file.seek(SeekFrom::Start(offset))?;
        let (data_type, length) = (self.read_u32(&mut file)?, u64::from(self.read_u32(&mut file)?));
        let (end, element) = (offset + TAG_BYTES + length, file.take(length));
        check_size(end, file_size)?;
        match data_type {
            MATRIX_TYPE => Ok((Box::new(element), length, end)),
            COMPRESSED_TYPE => {
                let mut stream = ZlibDecoder::new(element);
                let tag = self.read_tag(&mut stream)?;
                check_size(tag.length, length * MAX_DEFLATE_RATIO)?;
                Ok((Box::new(stream), tag.length, end))
            }
            _ => Err(FileError::Damaged(format!("an element has the unknown type {data_type}"))),
        }
    }

    fn read_matrix_header(&self, source: &mut impl Read) -> Result<MatrixHeader, FileError> {
        let flags = self.read_u32(&mut &self.read_metadata(source)?[..])?;
        let class = flags & 0xff;
        // Strings, tables and other opaque objects have no shape before their name.
        let shape_bytes =
            if class == OPAQUE_CLASS { Vec::new() } else { self.read_metadata(source)? };
        let shape = shape_bytes.chunks(4).map(|mut bytes| Ok(self.read_u32(&mut bytes)? as usize));
        let shape = shape.collect::<io::Result<Vec<_>>>()?;
        let name = String::from_utf8_lossy(&self.read_metadata(source)?).into_owned();
        Ok(MatrixHeader { class, is_complex: flags & COMPLEX_FLAG != 0, shape, name })
    }

    /// `path` names an element of a cell array or a field of a struct.
    fn read_matrix(
        &mut self,
        source: &mut Take<&mut dyn Read>,
        path: Option<String>,
        depth: usize,
    ) -> Result<(), FileError> {
        limits::NESTING.check_count(depth)?;
        limits::COLUMNS.check_count(self.data.variables.len() + self.data.non_numeric.len())?;
        let MatrixHeader { class, is_complex, shape, name } = self.read_matrix_header(source)?;
        let (name, count) = (path.unwrap_or(name), count_elements(&shape));
        if let Some(kind) = find_kind(class) {
            let mut variable =
                Variable { kind, ..Variable::new(name, self.read_array(source, &shape)?) };
            if is_complex {
                variable.set_imaginary(self.read_array(source, &shape)?);
            }
            self.data.variables.push(variable);
            return Ok(());
        }
        let suffixes = match class {
            CELL_CLASS => vec![String::new()],
            STRUCT_CLASS => self.read_field_names(source)?,
            _ => Vec::new(),
        };
        let content = match class {
            CELL_CLASS | STRUCT_CLASS
                if count.saturating_mul(suffixes.len().max(1) as u64)
                    <= limits::ARRAYS.max as u64 =>
            {
                None
            }
            CELL_CLASS | STRUCT_CLASS => Some("too many cells or fields"),
            4 => Some("text"),
            5 => Some("a sparse matrix"),
            _ => Some("an object"),
        };
        if let Some(content) = content {
            self.data.non_numeric.push((name, content.into()));
            return Ok(());
        }
        for index in 0..count as usize {
            for suffix in &suffixes {
                // The fields of a struct array are named as in version 7.3: `s.u{2}`.
                let path = format!("{name}{suffix}");
                let path = if class == STRUCT_CLASS && count == 1 {
                    path
                } else {
                    format_cell_path(&path, index)
                };
                let tag = self.read_tag(source)?;
                check_size(tag.length, source.limit())?;
                let mut element = (source as &mut dyn Read).take(tag.length);
                if tag.length > 0 {
                    self.read_matrix(&mut element, Some(path), depth + 1)?;
                }
                io::copy(&mut element, &mut io::sink())?;
            }
        }
        Ok(())
    }

    /// The names of a struct's fields, each after a point.
    fn read_field_names(&self, source: &mut impl Read) -> Result<Vec<String>, FileError> {
        let width = self.read_u32(&mut &self.read_metadata(source)?[..])? as usize;
        let format_name = |name: &[u8]| {
            format!(".{}", String::from_utf8_lossy(name).split('\0').next().unwrap_or_default())
        };
        Ok(self.read_metadata(source)?.chunks(width.max(1)).map(format_name).collect())
    }

    /// Reads the subelement with an array's flags, shape or name.
    fn read_metadata(&self, source: &mut impl Read) -> Result<Vec<u8>, FileError> {
        let tag = self.read_tag(source)?;
        check_size(tag.length, MAX_METADATA_BYTES)?;
        let mut bytes = vec![0; tag.length as usize];
        source.read_exact(&mut bytes)?;
        skip_bytes(source, tag.padding)?;
        Ok(bytes)
    }

    /// MATLAB stores values in the smallest type that represents them, regardless of their class.
    fn read_array(
        &mut self,
        source: &mut Take<impl Read>,
        shape: &[usize],
    ) -> Result<ndarray::ArrayD<f64>, FileError> {
        let tag = self.read_tag(source)?;
        let number_type = match tag.data_type {
            1 => NumberType::I8,
            2 => NumberType::U8,
            3 => NumberType::I16,
            4 => NumberType::U16,
            5 => NumberType::I32,
            6 => NumberType::U32,
            7 => NumberType::F32,
            9 => NumberType::F64,
            12 => NumberType::I64,
            13 => NumberType::U64,
            other => {
                return Err(FileError::Damaged(format!(
                    "an array has the unknown data type {other}"
                )));
            }
        };
        let count = count_elements(shape);
        check_size(tag.length, source.limit())?;
        if tag.length > count.saturating_mul(number_type.get_size() as u64) {
            return Err(FileError::Damaged(format!(
                "an array has {} bytes, which is too many for its shape {shape:?}",
                tag.length
            )));
        }
        let values =
            self.decoder.read_values(source, tag.length, (number_type, self.big_endian), count)?;
        skip_bytes(source, tag.padding)?;
        create_array(values, shape, true)
    }
}

fn skip_bytes(source: &mut impl Read, count: u64) -> io::Result<()> {
    io::copy(&mut source.take(count), &mut io::sink()).map(drop)
}
