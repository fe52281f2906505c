//! The legacy format up to version 5.1: keywords, each followed by ASCII or big-endian numbers.

use crate::{
    FileError, NumberKind, Variable,
    cell_list::{CellList, CellTypes, create_overrun_error, remove_length_prefixes},
    connectivity::cell_type::POLYHEDRON,
    decoder::{Decoder, Index, NumberType},
    mesh::{Mesh, create_axis_length_error, create_variable},
    scanner::Scanner,
    token::decode_text,
};

/// The location of the arrays that follow, with their row count.
#[derive(Clone, Copy, PartialEq)]
enum Section {
    Geometry,
    PointData(usize),
    CellData(usize),
}

/// An array of indices. ASCII must be parsed to find its end; binary is decoded on demand.
enum IndexArray<'a, T> {
    Parsed(Vec<T>),
    Encoded(&'a [u8], NumberType),
}

enum CellArrays<'a> {
    /// Before version 5: each cell is a vertex count followed by its vertices.
    LengthPrefixed(IndexArray<'a, u32>),
    /// From version 5: the offsets start with 0.
    WithOffsets { offsets: IndexArray<'a, u32>, vertices: IndexArray<'a, u32> },
}

struct Parser<'a> {
    file: Scanner<'a>,
    is_binary: bool,
    decoder: Decoder,
    mesh: Mesh,
    section: Section,
    /// The types are `None` for `CELLS`, which takes them from `CELL_TYPES`.
    cell_sections: Vec<(Option<CellTypes>, CellArrays<'a>)>,
    cell_types: IndexArray<'a, u8>,
    origin: [f64; 3],
    spacing: [f64; 3],
    axes: [Vec<f64>; 3],
    /// That of the latest array, which its `METADATA` needs.
    component_count: usize,
}

pub(crate) fn read_mesh(bytes: &[u8]) -> Result<Mesh, FileError> {
    let mut file = Scanner::new(bytes);
    let mut signature = file.read_nonblank_line();
    if !(signature.accept_keyword("#") && signature.accept_keyword("vtk")) {
        return Err(signature.create_syntax_error("`# vtk DataFile Version`"));
    }
    // Some writers omit the title line.
    let is_format_line = |mut line: Scanner| {
        (line.accept_keyword("ascii") || line.accept_keyword("binary")) && line.is_at_end()
    };
    let mut lookahead = file.clone();
    if !is_format_line(lookahead.read_line()) || is_format_line(lookahead.read_nonblank_line()) {
        file.read_line();
    }
    let mut format = file.read_nonblank_line();
    let is_binary = format.accept_keyword("binary");
    if !is_binary && !format.accept_keyword("ascii") {
        return Err(format.create_syntax_error("ASCII or BINARY"));
    }
    let mut parser = Parser {
        file,
        is_binary,
        decoder: Decoder::default(),
        mesh: Mesh::default(),
        section: Section::Geometry,
        cell_sections: Vec::new(),
        cell_types: IndexArray::Parsed(Vec::new()),
        origin: [0.0; 3],
        spacing: [1.0; 3],
        axes: Default::default(),
        component_count: 0,
    };
    while !parser.file.is_at_end() {
        parser.read_keyword()?;
    }
    parser.into_mesh()
}

impl<'a> Parser<'a> {
    /// Reads one keyword line and its data.
    fn read_keyword(&mut self) -> Result<(), FileError> {
        let mut line = self.file.read_nonblank_line();
        let line_start = line.clone();
        let keyword = line.read_string().to_uppercase();
        let read_vector = |line: &mut Scanner| {
            Ok::<_, FileError>([line.read_number()?, line.read_number()?, line.read_number()?])
        };
        match keyword.as_str() {
            "DATASET" => {}
            "DIMENSIONS" => {
                self.mesh.grid_shape =
                    Some([line.read_count()?, line.read_count()?, line.read_count()?])
            }
            "ORIGIN" => self.origin = read_vector(&mut line)?,
            "SPACING" | "ASPECT_RATIO" => self.spacing = read_vector(&mut line)?,
            "X_COORDINATES" | "Y_COORDINATES" | "Z_COORDINATES" => {
                let axis = self.read_array("", line.read_count()?, 1, line.read_number_type()?)?;
                self.axes[usize::from(keyword.as_bytes()[0] - b'X')] =
                    axis.values.into_iter().collect();
            }
            "POINTS" => {
                self.mesh.points =
                    Some(self.read_array("", line.read_count()?, 3, line.read_number_type()?)?)
            }
            "CELLS" => self.read_cell_section(None, line)?,
            "VERTICES" => self.read_cell_section(Some(CellTypes::Vertices), line)?,
            "LINES" => self.read_cell_section(Some(CellTypes::Lines), line)?,
            "POLYGONS" => self.read_cell_section(Some(CellTypes::Polygons), line)?,
            "TRIANGLE_STRIPS" => self.read_cell_section(Some(CellTypes::Strips), line)?,
            "CELL_TYPES" => {
                self.cell_types = self.read_indices(line.read_count()?, NumberType::I32)?
            }
            "POINT_DATA" => self.section = Section::PointData(line.read_count()?),
            "CELL_DATA" => self.section = Section::CellData(line.read_count()?),
            "METADATA" => self.skip_metadata(),
            "FIELD" => {
                line.read_token();
                (0..line.read_count()?).try_for_each(|_| self.read_field_array())?;
            }
            "LOOKUP_TABLE" => {
                line.read_token();
                // The RGBA colours are discarded.
                self.read_indices::<u8>(line.read_count()?.saturating_mul(4), NumberType::U8)?;
            }
            _ if self.read_attribute(&keyword, line)? => {}
            _ => return Err(line_start.create_syntax_error("a VTK keyword")),
        }
        Ok(())
    }

    /// Metadata ends at a blank line, but so does the name of an unnamed component.
    fn skip_metadata(&mut self) {
        loop {
            let mut line = self.file.read_line();
            if line.accept_keyword("COMPONENT_NAMES") {
                let count = self.component_count.min(self.file.remaining.len());
                (0..count).for_each(|_| _ = self.file.read_line());
            } else if line.is_at_end() {
                return;
            }
        }
    }

    /// Returns `false` if `keyword` does not start a point or cell attribute.
    fn read_attribute(&mut self, keyword: &str, mut line: Scanner) -> Result<bool, FileError> {
        let (Section::PointData(row_count) | Section::CellData(row_count)) = self.section else {
            return Ok(false);
        };
        let name = line.read_string();
        let component_count = match keyword {
            "SCALARS" => {
                let mut lookahead = self.file.clone();
                if lookahead.read_nonblank_line().accept_keyword("LOOKUP_TABLE") {
                    self.file = lookahead;
                }
                let mut tail = line.clone();
                tail.read_token();
                if tail.is_at_end() { 1 } else { tail.read_count()? }
            }
            "COLOR_SCALARS" => {
                let mut array =
                    self.read_array(&name, row_count, line.read_count()?, NumberType::U8)?;
                // Text has the bytes as fractions of 255.
                if !self.is_binary {
                    array.values.mapv_inplace(|fraction| (255.0 * fraction).round());
                }
                self.add_array(array);
                return Ok(true);
            }
            "TEXTURE_COORDINATES" => line.read_count()?,
            "GLOBAL_IDS" | "PEDIGREE_IDS" | "EDGE_FLAGS" => 1,
            "VECTORS" | "NORMALS" => 3,
            "TENSORS6" => 6,
            "TENSORS" => 9,
            _ => return Ok(false),
        };
        self.read_typed_array(&name, row_count, component_count, line).map(|()| true)
    }

    /// Reads one array of a `FIELD`.
    fn read_field_array(&mut self) -> Result<(), FileError> {
        while self.file.clone().accept_keyword("METADATA") {
            self.read_keyword()?;
        }
        let mut line = self.file.read_nonblank_line();
        if line.accept_keyword("NULL_ARRAY") {
            return Ok(());
        }
        let name = line.read_string();
        let (component_count, row_count) = (line.read_count()?, line.read_count()?);
        self.read_typed_array(&name, row_count, component_count, line)
    }

    /// Adds an array whose type is the next token of `line`.
    fn read_typed_array(
        &mut self,
        name: &str,
        row_count: usize,
        component_count: usize,
        mut line: Scanner,
    ) -> Result<(), FileError> {
        let count = row_count.saturating_mul(component_count);
        self.component_count = component_count;
        let is_variant = line.accept_keyword("variant");
        if is_variant || line.accept_keyword("string") || line.accept_keyword("utf8_string") {
            self.mesh.non_numeric.push((decode_name(name), "text".into()));
            return (0..count).try_for_each(|_| self.skip_string(self.is_binary && !is_variant));
        }
        let array = match line.accept_keyword("bit") {
            true if self.is_binary => {
                let bytes = self.file.read_bytes(count.div_ceil(8) as u64)?;
                let bits =
                    (0..count).map(|index| f64::from(bytes[index / 8] >> (7 - index % 8) & 1));
                create_variable(
                    &decode_name(name),
                    bits.collect(),
                    component_count,
                    NumberKind::Integer,
                )?
            }
            true => self.read_array(name, row_count, component_count, NumberType::U8)?,
            false => self.read_array(name, row_count, component_count, line.read_number_type()?)?,
        };
        self.add_array(array);
        Ok(())
    }

    /// An ASCII string is one line. A binary string has a length prefix, whose top two bits encode
    /// the size of the prefix.
    fn skip_string(&mut self, is_binary: bool) -> Result<(), FileError> {
        if !is_binary && !self.file.remaining.is_empty() {
            self.file.read_line();
            return Ok(());
        }
        let high_byte = self.file.read_bytes(1)?[0];
        let low_bytes = self.file.read_bytes((8 >> (high_byte >> 6)) - 1)?;
        let append_byte = |length: u64, &byte: &u8| length << 8 | u64::from(byte);
        let length = low_bytes.iter().fold(u64::from(high_byte & 0x3f), append_byte);
        self.file.read_bytes(length).map(drop)
    }

    fn add_array(&mut self, array: Variable) {
        match self.section {
            Section::Geometry => self.mesh.field_data.push(array),
            Section::PointData(_) => self.mesh.point_data.push(array),
            Section::CellData(_) => self.mesh.cell_data.push(array),
        }
    }

    fn read_cell_section(
        &mut self,
        types: Option<CellTypes>,
        mut line: Scanner,
    ) -> Result<(), FileError> {
        let (count, entry_count) = (line.read_count()?, line.read_count()?);
        let arrays = if self.file.clone().accept_keyword("OFFSETS") {
            let mut read_typed_indices = |count| {
                let mut line = self.file.read_nonblank_line();
                line.read_token();
                self.read_indices(count, line.read_number_type()?)
            };
            let offsets = read_typed_indices(count)?;
            CellArrays::WithOffsets { offsets, vertices: read_typed_indices(entry_count)? }
        } else {
            CellArrays::LengthPrefixed(self.read_indices(entry_count, NumberType::I32)?)
        };
        if count > 0 || entry_count > 0 {
            self.cell_sections.push((types, arrays));
        }
        Ok(())
    }

    fn read_indices<T: Index>(
        &mut self,
        count: usize,
        number_type: NumberType,
    ) -> Result<IndexArray<'a, T>, FileError> {
        if !self.is_binary {
            return self.file.read_indices(count as u64).map(IndexArray::Parsed);
        }
        let byte_count = (count as u64).saturating_mul(number_type.get_size() as u64);
        Ok(IndexArray::Encoded(self.file.read_bytes(byte_count)?, number_type))
    }

    fn read_array(
        &mut self,
        name: &str,
        row_count: usize,
        component_count: usize,
        number_type: NumberType,
    ) -> Result<Variable, FileError> {
        let count = row_count as u64 * component_count as u64;
        let values = if self.is_binary {
            self.decoder.decode_values(&mut self.file.remaining, (number_type, true), count)?
        } else {
            self.file.read_numbers(count)?
        };
        self.component_count = component_count;
        create_variable(&decode_name(name), values, component_count, number_type.get_kind())
    }

    fn into_mesh(self) -> Result<Mesh, FileError> {
        // Cells have their own budget of `MAX_VALUES`.
        let (mut mesh, mut decoder) = (self.mesh, Decoder::default());
        let listed_types = CellTypes::Listed(self.cell_types.into_vec(&mut decoder)?);
        let types =
            self.cell_sections.iter().map(|(types, _)| types.as_ref().unwrap_or(&listed_types));
        if mesh.needs_cells(types) {
            for (types, arrays) in self.cell_sections {
                let types = types.as_ref().unwrap_or(&listed_types);
                arrays.append_to(&mut mesh.cells, types, &mut decoder)?;
            }
        }
        if let (None, Some(shape)) = (&mesh.points, mesh.grid_shape) {
            if self.axes.iter().zip(shape).any(|(axis, length)| ![0, length].contains(&axis.len()))
            {
                return Err(create_axis_length_error(shape));
            }
            mesh.generate_points(shape, |index, axis| {
                let uniform = self.origin[axis] + index[axis] as f64 * self.spacing[axis];
                self.axes[axis].get(index[axis]).copied().unwrap_or(uniform)
            })?;
        }
        Ok(mesh)
    }
}

impl<T: Index> IndexArray<'_, T> {
    fn into_vec(self, decoder: &mut Decoder) -> Result<Vec<T>, FileError> {
        match self {
            Self::Parsed(indices) => Ok(indices),
            Self::Encoded(bytes, number_type) => decoder.decode_indices(bytes, (number_type, true)),
        }
    }
}

impl CellArrays<'_> {
    fn append_to(
        self,
        cells: &mut CellList,
        types: &CellTypes,
        decoder: &mut Decoder,
    ) -> Result<(), FileError> {
        let (offsets, entries) = match self {
            Self::LengthPrefixed(entries) => remove_length_prefixes(entries.into_vec(decoder)?)?,
            Self::WithOffsets { offsets, vertices } => {
                (offsets.into_vec(decoder)?, vertices.into_vec(decoder)?)
            }
        };
        let has_polyhedra =
            matches!(types, CellTypes::Listed(types) if types.contains(&POLYHEDRON));
        if let ([0, ends @ ..], false) = (&offsets[..], has_polyhedra) {
            return cells.append_section(types, ends, entries);
        }
        for (cell, ends) in offsets.windows(2).enumerate() {
            let create_error = || create_overrun_error(cell);
            let entries =
                entries.get(ends[0] as usize..ends[1] as usize).ok_or_else(create_error)?;
            match types.get_cell_type(cell, entries.len()) {
                POLYHEDRON => cells
                    .push(POLYHEDRON, list_polyhedron_vertices(entries).ok_or_else(create_error)?),
                cell_type => cells.push(cell_type, entries.iter().copied()),
            }
        }
        Ok(())
    }
}

/// VTK writes a blank or a byte outside ASCII in a name as `%20` and so on.
fn decode_name(name: &str) -> String {
    decode_text(&Vec::from_iter(percent_encoding::percent_decode_str(name))).into()
}

/// The distinct vertices of a face stream, which is a face count followed by length-prefixed faces.
fn list_polyhedron_vertices(face_stream: &[u32]) -> Option<Vec<u32>> {
    let (_, mut vertices) = remove_length_prefixes(face_stream.get(1..)?.to_vec()).ok()?;
    vertices.sort_unstable();
    vertices.dedup();
    Some(vertices)
}
