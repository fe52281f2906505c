//! One array of an HDF5 file.

use std::path::{Path, PathBuf};

use hdf5_reader::{
    ByteOrder, Datatype, H5Type, Hdf5File, SliceInfo, SliceInfoElem,
    error::Error,
    group::Group,
    messages::{HdfMessage, layout::DataLayout},
};
use ndarray::ArrayD;

use super::cf::{self, Attributes};
use crate::{
    Dataset, FileError, NumberKind, Variable,
    allocation::allocate_zeros,
    decoder::{Decoder, NumberType, create_array},
    limits::{check_expansion, check_size, count_elements},
    token::decode_text,
};

pub(super) type Hdf5Array = hdf5_reader::Dataset;

pub(super) fn convert_error(error: Error) -> FileError {
    let text = error.to_string();
    match text.contains("unsupported filter") {
        true => FileError::Unsupported {
            feature: format!("its compression ({text})"),
            remedy: "save it with gzip or none",
        },
        false => FileError::Damaged(format!("HDF5: {text}")),
    }
}

pub(super) fn get_shape(array: &Hdf5Array) -> Vec<usize> {
    array.shape().iter().map(|&length| length as usize).collect()
}

/// The type of a number, and whether it is big-endian.
fn find_encoding(datatype: &Datatype) -> Option<(NumberType, bool)> {
    let (name, size, byte_order) = match datatype {
        Datatype::FixedPoint { size, signed, byte_order } => {
            (if *signed { "int" } else { "uint" }, size, byte_order)
        }
        Datatype::Bitfield { size, byte_order } => ("uint", size, byte_order),
        Datatype::FloatingPoint { size, byte_order } => ("float", size, byte_order),
        Datatype::Enum { base, .. } => return find_encoding(base),
        _ => return None,
    };
    let number_type = NumberType::from_name(&format!("{name}{}", 8 * usize::from(*size)))?;
    Some((number_type, *byte_order == ByteOrder::BigEndian))
}

fn decode_numbers(
    bytes: &[u8],
    stride: usize,
    (number_type, big_endian): (NumberType, bool),
) -> Vec<f64> {
    let mut values = Vec::new();
    number_type.append_strided(bytes, stride, big_endian, &mut values);
    values
}

impl Attributes for Hdf5Array {
    fn get_numbers(&self, name: &str) -> Option<(Vec<f64>, bool)> {
        let attribute = self.attribute(name).ok()?;
        let encoding = find_encoding(&attribute.datatype)?;
        let values = decode_numbers(&attribute.raw_data, encoding.0.get_size(), encoding);
        Some((values, encoding.0.get_kind() == NumberKind::Integer))
    }

    fn get_text(&self, name: &str) -> Option<String> {
        let attribute = self.attribute(name).ok()?;
        let is_fixed = matches!(attribute.datatype, Datatype::String { .. });
        let decode_bytes = || decode_text(&attribute.raw_data).trim_end_matches('\0').to_owned();
        attribute.read_string().ok().or(is_fixed.then(decode_bytes))
    }
}

/// An open file.
pub(super) struct Hdf5Source {
    file: Hdf5File,
    path: PathBuf,
    size: u64,
}

impl Hdf5Source {
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let (size, file) = (path.metadata()?.len(), Hdf5File::open(path).map_err(convert_error)?);
        check_size(file.superblock().eof_address, size)?;
        Ok(Self { file, path: path.into(), size })
    }

    pub fn get_root(&self) -> Result<Group, FileError> {
        self.file.root_group().map_err(convert_error)
    }

    pub fn find_array(&self, path: &str) -> Result<Hdf5Array, FileError> {
        self.file.dataset(path).map_err(convert_error)
    }

    /// Reads an array of numbers, or its `frame`, directly if it is stored in one piece. The library
    /// would copy it twice, on one thread.
    pub fn read_contiguous(
        &self,
        array: &Hdf5Array,
        frame: Option<usize>,
    ) -> Option<Result<ArrayD<f64>, FileError>> {
        let (header, encoding) =
            (self.file.get_or_parse_header(array.address()).ok()?, find_encoding(array.dtype())?);
        let layout = header.messages.iter().find_map(|it| {
            if let HdfMessage::DataLayout(it) = it { Some(&it.layout) } else { None }
        });
        let &DataLayout::Contiguous { address, size } = layout? else { return None };
        let (mut shape, stride) = (get_shape(array), encoding.0.get_size() as u64);
        // An array that was never written has no address.
        let is_stored =
            address < self.size && count_elements(&shape).checked_mul(stride) == Some(size);
        shape.iter_mut().take(usize::from(frame.is_some())).for_each(|length| *length = 1);
        let count = count_elements(&shape);
        let offset = (frame.unwrap_or(0) as u64)
            .checked_mul(count.checked_mul(stride)?)
            .filter(|&it| is_stored && it < size)?;
        let position =
            (&*self.path, (self.file.superblock().base_address + address).checked_add(offset)?);
        Some(
            Decoder::default()
                .read_file_values(position, encoding, count)
                .and_then(|it| create_array(it, &shape, false)),
        )
    }
}

/// Reads a matrix whose chunks are single columns, as h5py chunks points. The library would copy
/// each value on its own. `None` for other layouts, and if a chunk is unwritten or invalid.
fn read_column_chunks(array: &Hdf5Array) -> Option<ArrayD<f64>> {
    let (&[row_count, column_count], &[chunk_length, 1]) =
        (&get_shape(array)[..], &array.chunks()?[..])
    else {
        return None;
    };
    let (encoding, mut filled_count) = (find_encoding(array.dtype())?, 0);
    let mut values = allocate_zeros(count_elements(&[row_count, column_count])).ok()?;
    for chunk in array.iter_chunks().ok()? {
        let chunk = chunk.ok()?;
        let &[row, column] = chunk.offsets() else { return None };
        let start = (row as usize).checked_mul(column_count)?.checked_add(column as usize)?;
        let numbers = decode_numbers(chunk.bytes(), encoding.0.get_size(), encoding);
        let slots =
            values.get_mut(start..)?.iter_mut().step_by(column_count).take(chunk_length as usize);
        filled_count += slots.zip(numbers).map(|(slot, number)| *slot = number).count();
    }
    (filled_count == values.len())
        .then(|| create_array(values, &[row_count, column_count], false).ok())?
}

fn read_typed<T: H5Type>(array: &Hdf5Array, frame: Option<usize>) -> Result<ArrayD<T>, FileError> {
    let Some(frame) = frame.map(|frame| frame as u64) else {
        return array.read_array_parallel().map_err(convert_error);
    };
    let mut slice = SliceInfo::all(array.ndim());
    slice.selections[0] = SliceInfoElem::Slice { start: frame, end: frame + 1, step: 1 };
    array.read_slice_parallel(&slice).map_err(convert_error)
}

/// Reads `array` as the variable `name`; a record type gives `name/FIELD` for each numeric field.
pub(super) fn read_array(
    array: &Hdf5Array,
    name: &str,
    frame: Option<usize>,
    source: &Hdf5Source,
) -> Result<Dataset, FileError> {
    let (mut data, shape) = (Dataset::new(), get_shape(array));
    let fields = match array.dtype() {
        Datatype::Compound { fields, .. } => Vec::from_iter(fields.iter().filter_map(|field| {
            Some((field.name.as_str(), field.byte_offset as usize, find_encoding(&field.datatype)?))
        })),
        other => Vec::from_iter(find_encoding(other).map(|encoding| ("", 0, encoding))),
    };
    let stride = array.raw_element_size().map_err(convert_error)?;
    let is_null = shape.is_empty() && array.num_elements().is_ok_and(|count| count == 0);
    if fields.is_empty() || stride == 0 || is_null {
        data.non_numeric.push((name.into(), "text, references, sequences or nothing".into()));
        return Ok(data);
    }
    use NumberType::{F32, F64, I32, I64};
    let is_typed = matches!(fields[..], [("", _, (F32 | F64 | I32 | I64, _))])
        && !matches!(array.dtype(), Datatype::Enum { .. });
    let count = count_elements(&shape[usize::from(is_typed && frame.is_some())..]);
    let chunk_length =
        array.chunks().into_iter().flatten().map(u64::from).fold(1, u64::saturating_mul);
    check_expansion(count.max(chunk_length).saturating_mul(stride as u64), source.size)?;
    let contiguous = source.read_contiguous(array, frame).transpose()?;
    let mut direct = contiguous.or_else(|| frame.is_none().then(|| read_column_chunks(array))?);
    if direct.is_none() {
        // The library aborts if it cannot allocate, so probe first.
        drop(std::hint::black_box(allocate_zeros::<f64>(
            count.saturating_mul(1 + stride as u64 / 16),
        )?));
    }
    let needs_bytes = direct.is_none() && !is_typed;
    let bytes =
        if needs_bytes { array.read_raw_bytes().map_err(convert_error)? } else { Vec::new() };
    for (field, offset, encoding) in fields {
        let values = match (direct.take(), encoding.0) {
            (Some(values), _) => values,
            (_, F64) if is_typed => read_typed(array, frame)?,
            (_, F32) if is_typed => read_typed::<f32>(array, frame)?.mapv(f64::from),
            (_, I32) if is_typed => read_typed::<i32>(array, frame)?.mapv(f64::from),
            (_, I64) if is_typed => {
                read_typed::<i64>(array, frame)?.mapv_into_any(|value| value as f64)
            }
            _ => {
                let values =
                    decode_numbers(bytes.get(offset..).unwrap_or_default(), stride, encoding);
                create_array(values, &shape, false)?
            }
        };
        match (field, &mut data.variables[..]) {
            ("i" | "imag" | "im", [real]) if real.name == name => real.set_imaginary(values),
            _ => {
                let is_whole =
                    matches!(field, "" | "r" | "real" | "re") && is_complex_or_plain(array);
                let name = if is_whole { name.into() } else { format!("{name}/{field}") };
                let mut variable =
                    Variable { kind: encoding.0.get_kind(), ..Variable::new(name, values) };
                cf::apply_attributes(&mut variable, array, encoding.0.get_size(), None);
                data.variables.push(variable);
            }
        }
    }
    Ok(data)
}

fn is_complex_or_plain(array: &Hdf5Array) -> bool {
    let Datatype::Compound { fields, .. } = array.dtype() else { return true };
    matches!(&fields[..], [_, second] if matches!(second.name.as_str(), "i" | "imag" | "im"))
}
