//! Parquet tables.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
    sync::Arc,
};

use parquet::{
    basic::{Compression, ConvertedType, LogicalType, Repetition, TimeUnit, Type as PhysicalType},
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::{DataType, DoubleType, FloatType, Int64Type},
    errors::ParquetError,
    file::{
        properties::WriterProperties,
        reader::{FileReader, SerializedFileReader},
        writer::SerializedFileWriter,
    },
    schema::types::{ColumnDescriptor, Type},
};
use rayon::prelude::*;

use crate::{
    Dataset, FileError, MAX_VALUES, NumberKind,
    calendar::DATE_UNIT,
    concatenation::concatenate_variables,
    decoder::create_array,
    has_extension,
    mask::MaskPolarity,
    request::{ArrayHeader, ReadRequest},
    table::TableWriter,
    units::split_heading,
};

/// The number of rows that are decoded at a time, small enough to stay in the cache.
const BATCH_ROWS: usize = 1 << 13;

fn convert_error(error: ParquetError) -> FileError {
    FileError::Damaged(error.to_string())
}

/// Reads a file, or the partitions in a directory as one table.
pub(crate) fn read(path: &Path, request: &ReadRequest) -> Result<Dataset, FileError> {
    if !path.is_dir() {
        return read_file(path, request);
    }
    let mut paths =
        path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| has_extension(path, "parquet"));
    paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
    let read_part = |path: &std::path::PathBuf| {
        read_file(path, request).map_err(|it| it.locate_in(path.display()))
    };
    let parts: Vec<_> = paths.par_iter().map(read_part).collect::<Result<_, _>>()?;
    let mut data = parts.first().ok_or(FileError::Empty)?.clone_without_variables();
    let count_rows = |part: &Dataset| part.variables.first().map_or(0, |it| it.values.shape()[0]);
    let parts = parts.into_iter().map(|part| (count_rows(&part), part));
    data.variables =
        concatenate_variables(parts.map(|(count, part)| (part.variables, count)).collect())?;
    Ok(data)
}

fn read_file(path: &Path, request: &ReadRequest) -> Result<Dataset, FileError> {
    let open_reader = || SerializedFileReader::new(File::open(path)?).map_err(convert_error);
    let reader = open_reader()?;
    let (schema, row_count) = (
        reader.metadata().file_metadata().schema_descr(),
        reader.metadata().file_metadata().num_rows(),
    );
    let get_heading = |column: &ColumnDescriptor| match column.max_rep_level() {
        0 => column.path().string(),
        _ => column.path().parts()[0].clone(),
    };
    let headings = Vec::from_iter(schema.columns().iter().map(|column| get_heading(column)));
    let create_header =
        |heading: &String| ArrayHeader::new(split_heading(heading).0, vec![row_count as usize]);
    // The readers of one `File` share its position, so each thread opens its own.
    let readers =
        Vec::from_iter((0..=rayon::current_num_threads()).map(|_| std::sync::Mutex::new(None)));
    let mut data =
        request.load_arrays(&Vec::from_iter(headings.iter().map(create_header)), |index, _| {
            let slot = &readers
                [rayon::current_thread_index().unwrap_or(readers.len() - 1) % readers.len()];
            let mut slot = slot.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            let reader = slot.take().map_or_else(open_reader, Ok)?;
            read_column(slot.insert(reader), index, &headings[index])
        })?;
    data.variables.retain(|column| !column.name.starts_with("__") || !column.name.ends_with("__"));
    if row_count == 0 { Err(FileError::Empty) } else { Ok(data) }
}

/// The factor from a column's integers to its values, and the unit of those.
fn find_scale(column: &ColumnDescriptor) -> (f64, Option<&'static str>) {
    match column.logical_type_ref() {
        Some(LogicalType::Timestamp(timestamp)) => match timestamp.unit {
            TimeUnit::MILLIS => (1e3, Some(DATE_UNIT)),
            TimeUnit::MICROS => (1e6, Some(DATE_UNIT)),
            TimeUnit::NANOS => (1e9, Some(DATE_UNIT)),
        },
        Some(LogicalType::Date) => (1.0 / 86_400.0, Some(DATE_UNIT)),
        _ => (10_f64.powi(column.type_scale().max(0)), None),
    }
}

fn read_column(
    reader: &SerializedFileReader<File>,
    index: usize,
    heading: &str,
) -> Result<Dataset, FileError> {
    let (metadata, mut data) = (reader.metadata().file_metadata(), Dataset::new());
    let (column, (name, unit)) = (metadata.schema_descr().column(index), split_heading(heading));
    let (divisor, date_unit) = find_scale(&column);
    let is_unsigned =
        matches!(column.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64);
    let is_decimal = column.converted_type() == ConvertedType::DECIMAL;
    let is_half = column.logical_type_ref() == Some(&LogicalType::Float16);
    let (polarity, row_count) = (MaskPolarity::from_name(name), metadata.num_rows() as usize);
    let mut output = ColumnValues { values: Vec::new(), row_lengths: Vec::new(), column: &column };
    drop(output.values.try_reserve_exact(row_count));
    for group in 0..reader.num_row_groups() {
        let group = reader.get_row_group(group).map_err(convert_error)?;
        match group.get_column_reader(index).map_err(convert_error)? {
            ColumnReader::DoubleColumnReader(it) => output.append_values(it, |&x| Some(x)),
            ColumnReader::FloatColumnReader(it) => output.append_values(it, |&x| Some(x.into())),
            ColumnReader::BoolColumnReader(it) => output.append_values(it, |&x| Some(x.into())),
            ColumnReader::Int32ColumnReader(it) if is_unsigned => {
                output.append_values(it, |&x| Some(x.cast_unsigned().into()))
            }
            ColumnReader::Int64ColumnReader(it) if is_unsigned => {
                output.append_values(it, |&x| Some(x.cast_unsigned() as f64))
            }
            ColumnReader::Int32ColumnReader(it) => {
                output.append_values(it, |&x| Some(f64::from(x) / divisor))
            }
            ColumnReader::Int64ColumnReader(it) => {
                output.append_values(it, |&x| Some(x as f64 / divisor))
            }
            ColumnReader::FixedLenByteArrayColumnReader(it) if is_half => output
                .append_values(it, |x| {
                    Some(half::f16::from_le_bytes(*x.data().first_chunk()?).into())
                }),
            ColumnReader::FixedLenByteArrayColumnReader(it) if is_decimal => {
                output.append_values(it, |x| {
                    let (&first, others) = x.data().split_first()?;
                    let append_byte = |value: i128, &byte: &u8| value << 8 | i128::from(byte);
                    Some(
                        others.iter().fold(first.cast_signed().into(), append_byte) as f64
                            / divisor,
                    )
                })
            }
            ColumnReader::ByteArrayColumnReader(it) if polarity.is_some() => {
                output.append_values(it, |word| polarity?.parse_word(word.data()))
            }
            _ => {
                data.non_numeric.push((name.into(), "text or bytes".into()));
                return Ok(data);
            }
        }?;
    }
    let ColumnValues { values, row_lengths, .. } = output;
    let width = row_lengths.first().copied();
    if row_lengths.iter().any(|&length| Some(length) != width) {
        data.non_numeric.push((name.into(), "lists of unequal lengths".into()));
        return Ok(data);
    }
    let shape = Vec::from_iter([row_count].into_iter().chain(width));
    let variable = data.insert(name, create_array(values, &shape, false)?);
    variable.kind = match column.physical_type() {
        PhysicalType::FLOAT => NumberKind::Float32,
        PhysicalType::DOUBLE => NumberKind::Float64,
        _ if is_half => NumberKind::Float32,
        _ => {
            if divisor == 1.0 {
                NumberKind::Integer
            } else {
                NumberKind::Float64
            }
        }
    };
    variable.unit = date_unit.or(unit).map(String::from);
    variable.aliases =
        vec![heading.into(), format!("column{}", index + 1), (index + 1).to_string()];
    Ok(data)
}

struct ColumnValues<'a> {
    column: &'a ColumnDescriptor,
    /// NaN where a value is null.
    values: Vec<f64>,
    /// For a column of lists, the length of each.
    row_lengths: Vec<usize>,
}

impl ColumnValues<'_> {
    fn append_values<T: DataType>(
        &mut self,
        mut reader: ColumnReaderImpl<T>,
        convert: impl Fn(&T::T) -> Option<f64>,
    ) -> Result<(), FileError> {
        loop {
            let (mut definitions, mut repetitions, mut stored) =
                (Vec::new(), Vec::new(), Vec::new());
            let counts = reader.read_records(
                BATCH_ROWS,
                Some(&mut definitions),
                Some(&mut repetitions),
                &mut stored,
            );
            let (row_count, _, level_count) = counts.map_err(convert_error)?;
            if row_count == 0 {
                return Ok(());
            } else if let Some(offset) = stored.iter().position(|value| convert(value).is_none()) {
                let row = self.values.len() + offset;
                let feature = format!("the value in row {row}");
                return Err(FileError::Unsupported {
                    feature,
                    remedy: "save the column as numbers or booleans",
                });
            }
            let mut numbers = stored.iter().map(|value| convert(value).unwrap_or(f64::NAN));
            if stored.len() == level_count {
                self.values.extend(numbers);
            } else {
                let is_defined =
                    definitions.iter().map(|&level| level == self.column.max_def_level());
                self.values.extend(
                    is_defined.map(|it| it.then(|| numbers.next()).flatten().unwrap_or(f64::NAN)),
                );
            }
            self.row_lengths.extend(repetitions.chunk_by(|_, &next| next > 0).map(<[_]>::len));
            if self.values.len() as u64 > MAX_VALUES {
                return Err(FileError::TooLarge { values: self.values.len() as u64 });
            }
        }
    }
}

/// Writes the columns of a table, with any unit in the name as in a text table.
pub(crate) fn write(output: impl Write + Send, table: &TableWriter) -> Result<(), ParquetError> {
    let get_type = |(_, values, kind): &(_, ndarray::ArrayView1<f64>, _)| match kind {
        NumberKind::Integer if values.iter().all(|&x| x as i64 as f64 == x) => PhysicalType::INT64,
        NumberKind::Float32 => PhysicalType::FLOAT,
        _ => PhysicalType::DOUBLE,
    };
    let fields = table.iter_columns().map(|column| {
        let field = Type::primitive_type_builder(column.0, get_type(&column));
        field.with_repetition(Repetition::REQUIRED).build().map(Arc::new)
    });
    let schema = Type::group_type_builder("schema")
        .with_fields(fields.collect::<Result<_, _>>()?)
        .build()?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false);
    let mut writer = SerializedFileWriter::new(output, schema.into(), properties.build().into())?;
    let mut group = writer.next_row_group()?;
    for column in table.iter_columns() {
        let (values, mut output) =
            (column.1.iter(), group.next_column()?.expect("the schema has this column"));
        match get_type(&column) {
            PhysicalType::INT64 => output.typed::<Int64Type>().write_batch(
                &Vec::from_iter(values.map(|&x| x as i64)),
                None,
                None,
            ),
            PhysicalType::FLOAT => output.typed::<FloatType>().write_batch(
                &Vec::from_iter(values.map(|&x| x as f32)),
                None,
                None,
            ),
            _ => output.typed::<DoubleType>().write_batch(
                &Vec::from_iter(values.copied()),
                None,
                None,
            ),
        }?;
        output.close()?;
    }
    group.close()?;
    writer.close().map(drop)
}
