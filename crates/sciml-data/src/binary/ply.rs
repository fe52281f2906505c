//! The Stanford polygon format, ASCII or binary.
//!
//! Fixed-width rows are decoded one column at a time. General PLY libraries are slower, since they
//! make a call or a map insertion per value.

use crate::{
    Dataset, FileError, MAX_VALUES, NumberKind,
    cell_list::{CellList, CellTypes},
    decoder::{Index, NumberType},
    limits::{self, check_size},
    scanner::Scanner,
};
use ndarray::{Array1, Array2};
use std::sync::Arc;

/// The number of rows decoded at a time, small enough to stay in the cache for all columns.
const CHUNK_ROWS: usize = 1 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Ascii,
    Binary { big_endian: bool },
}

struct Property {
    name: String,
    number_type: NumberType,
    /// The type of the length prefix, if the property is a list.
    length_type: Option<NumberType>,
}

struct Element {
    name: String,
    row_count: usize,
    properties: Vec<Property>,
}

/// Reads each vertex property as a column. The polygons become the connectivity, and their
/// triangulation becomes the array `faces` `[F, 3]`.
pub(crate) fn read(bytes: &[u8]) -> Result<Dataset, FileError> {
    let mut file = Scanner::new(bytes);
    let (encoding, elements) = read_header(&mut file)?;
    let (mut data, mut polygons, mut point_count) = (Dataset::new(), CellList::default(), 0);
    for element in &elements {
        let columns = element.read_columns(&mut file, encoding, &mut polygons)?;
        if element.name.eq_ignore_ascii_case("vertex") {
            point_count = element.row_count;
            for (property, values) in element.properties.iter().zip(columns) {
                if property.length_type.is_none() {
                    data.insert(&property.name, Array1::from(values)).kind =
                        property.number_type.get_kind();
                }
            }
        }
    }
    if encoding == Encoding::Ascii && !file.is_at_end() {
        return Err(
            file.create_syntax_error("the end of the file after all rows that the header states")
        );
    }
    polygons.check_indices(point_count)?;
    if polygons.len() > 0 {
        data.insert("faces", triangulate_polygons(&polygons)).kind = NumberKind::Integer;
    }
    data.connectivity = polygons.into_connectivity(point_count).map(Arc::new);
    if data.variables.is_empty() { Err(FileError::Empty) } else { Ok(data) }
}

/// Splits each polygon into a fan of triangles around its first vertex.
fn triangulate_polygons(polygons: &CellList) -> Array2<f64> {
    let mut triangles = Vec::with_capacity(polygons.iter().map(|polygon| polygon.len() - 2).sum());
    for polygon in polygons.iter() {
        for edge in polygon[1..].windows(2) {
            triangles.push([polygon[0], edge[0], edge[1]].map(f64::from));
        }
    }
    triangles.into()
}

fn read_header(file: &mut Scanner) -> Result<(Encoding, Vec<Element>), FileError> {
    let mut signature = file.read_nonblank_line();
    if !signature.accept_keyword("ply") {
        return Err(signature.create_syntax_error("`ply`"));
    }
    let (mut encoding, mut elements) = (Encoding::Ascii, Vec::<Element>::new());
    loop {
        let mut line = file.read_nonblank_line();
        let line_start = line.clone();
        match (line.read_string().to_lowercase().as_str(), elements.last_mut()) {
            ("comment" | "obj_info", _) => {}
            ("format", _) if line.accept_keyword("ascii") => encoding = Encoding::Ascii,
            ("format", _) if line.accept_keyword("binary_little_endian") => {
                encoding = Encoding::Binary { big_endian: false }
            }
            ("format", _) if line.accept_keyword("binary_big_endian") => {
                encoding = Encoding::Binary { big_endian: true }
            }
            ("format", _) => return Err(line.create_syntax_error("ascii or a binary byte order")),
            ("element", _) => elements.push(Element {
                name: line.read_string(),
                row_count: line.read_count()?,
                properties: vec![],
            }),
            ("property", Some(element)) => {
                limits::ARRAYS.check_count(element.properties.len() + 1)?;
                let is_list = line.accept_keyword("list");
                element.properties.push(Property {
                    length_type: is_list.then(|| line.read_number_type()).transpose()?,
                    number_type: line.read_number_type()?,
                    name: line.read_string(),
                });
            }
            ("end_header", _) => return Ok((encoding, elements)),
            _ => {
                return Err(
                    line_start.create_syntax_error("format, element, property or end_header")
                );
            }
        }
    }
}

impl Encoding {
    /// Reads `count` numbers from `source` and appends them to `output`.
    fn append_numbers(
        self,
        source: &mut Scanner,
        number_type: NumberType,
        count: usize,
        output: &mut Vec<f64>,
    ) -> Result<(), FileError> {
        match self {
            Self::Ascii => {
                (0..count).try_for_each(|_| source.read_number().map(|value| output.push(value)))
            }
            Self::Binary { big_endian } => {
                let size = number_type.get_size();
                let bytes = source.read_bytes((count as u64).saturating_mul(size as u64))?;
                number_type.append_strided(bytes, size, big_endian, output);
                Ok(())
            }
        }
    }
}

impl Element {
    /// Returns one column per property, empty for lists, and appends any faces to `polygons`.
    fn read_columns(
        &self,
        file: &mut Scanner,
        encoding: Encoding,
        polygons: &mut CellList,
    ) -> Result<Vec<Vec<f64>>, FileError> {
        let (row_count, properties) = (self.row_count, &self.properties);
        let value_count = row_count as u64 * properties.len() as u64;
        let min_row_size: usize =
            properties.iter().map(|p| p.length_type.unwrap_or(p.number_type).get_size()).sum();
        match encoding {
            _ if value_count == 0 => return Ok(vec![Vec::new(); properties.len()]),
            Encoding::Ascii => file.check_token_count(value_count)?,
            _ => check_size(row_count as u64 * min_row_size as u64, file.remaining.len() as u64)?,
        }
        if value_count > MAX_VALUES {
            return Err(FileError::TooLarge { values: value_count });
        }
        let allocate_column =
            |property: &Property| Vec::with_capacity(property.length_type.map_or(row_count, |_| 0));
        let mut columns: Vec<Vec<f64>> = properties.iter().map(allocate_column).collect();
        let is_fixed_width = properties.iter().all(|property| property.length_type.is_none());
        match encoding {
            Encoding::Binary { big_endian } if is_fixed_width => {
                let bytes = file.read_bytes((row_count * min_row_size) as u64)?;
                for rows in bytes.chunks(CHUNK_ROWS * min_row_size) {
                    let mut offset = 0;
                    for (Property { number_type, .. }, column) in
                        properties.iter().zip(&mut columns)
                    {
                        number_type.append_strided(
                            &rows[offset..],
                            min_row_size,
                            big_endian,
                            column,
                        );
                        offset += number_type.get_size();
                    }
                }
            }
            _ => self.read_rows(file, encoding, &mut columns, polygons)?,
        }
        Ok(columns)
    }

    fn read_rows(
        &self,
        file: &mut Scanner,
        encoding: Encoding,
        columns: &mut [Vec<f64>],
        polygons: &mut CellList,
    ) -> Result<(), FileError> {
        let is_polygon =
            |property: &Property| self.name == "face" && property.name.starts_with("vertex_ind");
        let mut list = Vec::new();
        for _ in 0..self.row_count {
            let mut line = (encoding == Encoding::Ascii).then(|| file.read_nonblank_line());
            let source = line.as_mut().unwrap_or(file);
            for (property, column) in self.properties.iter().zip(&mut *columns) {
                let Some(length_type) = property.length_type else {
                    encoding.append_numbers(source, property.number_type, 1, column)?;
                    continue;
                };
                list.clear();
                encoding.append_numbers(source, length_type, 1, &mut list)?;
                encoding.append_numbers(
                    source,
                    property.number_type,
                    list[0] as usize,
                    &mut list,
                )?;
                let vertices = &list[1..];
                if vertices.len() >= 3 && is_polygon(property) {
                    let cell_type =
                        CellTypes::Polygons.get_cell_type(polygons.len(), vertices.len());
                    polygons.push(cell_type, vertices.iter().copied().map(u32::from_f64));
                }
            }
            if let Some(line) = line.filter(|line| !line.is_at_end()) {
                return Err(line.create_syntax_error("the end of the row"));
            }
        }
        Ok(())
    }
}
