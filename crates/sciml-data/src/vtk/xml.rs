//! The serial XML formats: `.vtu`, `.vtp`, `.vts`, `.vtr` and `.vti`.

use super::binary_data::{BinaryFormat, ByteSource, Compressor};
use crate::{
    FileError, MAX_VALUES, NumberKind, Variable,
    cell_list::{CellList, CellTypes},
    connectivity::count_grid_cells,
    decoder::{Decoder, Index, NumberType},
    dom::{self, Element},
    limits::count_elements,
    mesh::{Mesh, SharedPoints, create_axis_length_error, create_variable, join_pieces},
    scanner::Scanner,
};
use memchr::memmem;
use std::borrow::Cow;

/// Each cell section's element name, count attribute and implied cell types, in the order that
/// cell data follows.
const CELL_SECTIONS: [(&str, &str, Option<CellTypes>); 5] = [
    ("Cells", "NumberOfCells", None),
    ("Verts", "NumberOfVerts", Some(CellTypes::Vertices)),
    ("Lines", "NumberOfLines", Some(CellTypes::Lines)),
    ("Polys", "NumberOfPolys", Some(CellTypes::Polygons)),
    ("Strips", "NumberOfStrips", Some(CellTypes::Strips)),
];

const IDENTITY: [f64; 9] = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0];

struct Document<'a> {
    xml: &'a [u8],
    elements: Vec<Element<'a>>,
    /// The indices of each element's children.
    children: Vec<Vec<usize>>,
    /// The bytes after the `_` in `AppendedData`. They may be binary, so the XML parser skips them.
    appended_data: &'a [u8],
    binary_format: BinaryFormat,
}

/// Cells have their own budget of [`MAX_VALUES`], so they do not reduce that of the arrays.
#[derive(Default)]
struct Decoders {
    arrays: Decoder,
    cells: Decoder,
}

pub(crate) fn read_mesh(bytes: &[u8]) -> Result<Mesh, FileError> {
    let (document, mut decoders) = (Document::parse(bytes)?, Decoders::default());
    let mut pieces = Vec::new();
    for (index, element) in document.elements.iter().enumerate() {
        if element.name == "Piece" {
            let mesh = document.read_piece(index, pieces.is_empty(), &mut decoders)?;
            pieces.push(mesh);
        }
    }
    join_pieces(pieces, SharedPoints::Keep)
}

impl<'a> Document<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self, FileError> {
        let tag_offset = memmem::find(bytes, b"<AppendedData");
        let marker_offset =
            tag_offset.and_then(|offset| Some(offset + memchr::memchr(b'_', &bytes[offset..])?));
        let (xml, appended_data) = marker_offset
            .map_or((bytes, &[][..]), |offset| (&bytes[..offset], &bytes[offset + 1..]));
        let elements = dom::parse_elements(xml, marker_offset.is_some())?;
        let root = &elements[0];
        let compressor = match root.get_attribute("compressor").unwrap_or_default() {
            "" => None,
            "vtkZLibDataCompressor" => Some(Compressor::Zlib),
            "vtkLZ4DataCompressor" => Some(Compressor::Lz4),
            other => {
                let remedy = "save it with ZLib, LZ4 or no compression";
                return Err(FileError::Unsupported { feature: other.into(), remedy });
            }
        };
        let binary_format = BinaryFormat {
            big_endian: root.get_attribute("byte_order") == Some("BigEndian"),
            header_width: if root.get_attribute("header_type") == Some("UInt64") { 8 } else { 4 },
            compressor,
        };
        let children = dom::list_children(&elements);
        Ok(Self { xml, elements, children, appended_data, binary_format })
    }

    /// The array elements in the children of element `parent` that are named `section`.
    fn list_arrays(&self, parent: usize, section: &str) -> Vec<&Element<'a>> {
        let sections =
            self.children[parent].iter().filter(|&&child| self.elements[child].name == section);
        let elements =
            sections.flat_map(|&index| &self.children[index]).map(|&index| &self.elements[index]);
        elements.filter(|element| element.name.ends_with("Array")).collect()
    }

    fn read_piece(
        &self,
        index: usize,
        is_first: bool,
        decoders: &mut Decoders,
    ) -> Result<Mesh, FileError> {
        let (piece, mut mesh) = (&self.elements[index], Mesh::default());
        let parent = piece.parent.unwrap_or(index);
        let extent = piece.parse_numbers::<6>("Extent")?;
        mesh.grid_shape =
            extent.map(|ends| [0, 2, 4].map(|i| (ends[i + 1] - ends[i] + 1.0) as usize));
        let mut point_count = piece.parse_attribute("NumberOfPoints")?.unwrap_or(0);
        let mut cell_count: u64 = 0;
        for (_, attribute, _) in CELL_SECTIONS {
            cell_count = cell_count.saturating_add(piece.parse_attribute(attribute)?.unwrap_or(0));
        }
        if let Some(shape) = mesh.grid_shape {
            point_count = count_elements(&shape);
            cell_count = count_elements(&count_grid_cells(shape));
        }
        let mut read_section = |parent, section, row_count| {
            let mut arrays = Vec::new();
            for element in self.list_arrays(parent, section) {
                match self.read_array(element, row_count, &mut decoders.arrays)? {
                    Some(array) => arrays.push(array),
                    None => {
                        let name = element.get_attribute("Name").unwrap_or("");
                        mesh.non_numeric.push((name.into(), "text or bits".into()));
                    }
                }
            }
            Ok::<_, FileError>(arrays)
        };
        mesh.points = read_section(index, "Points", Some(point_count))?.pop();
        mesh.point_data = read_section(index, "PointData", Some(point_count))?;
        mesh.cell_data = read_section(index, "CellData", Some(cell_count))?;
        if is_first {
            mesh.field_data = read_section(parent, "FieldData", None)?;
        }
        let axes = read_section(index, "Coordinates", None)?;
        mesh.cells = self.read_cells(index, &mesh, &mut decoders.cells)?;
        if let (None, Some(shape), Some(extent)) = (&mesh.points, mesh.grid_shape, extent) {
            generate_grid_points(&mut mesh, shape, extent, &axes, &self.elements[parent])?;
        } else if mesh.points.is_none() && point_count == 0 {
            mesh.points = Some(create_variable("points", Vec::new(), 3, NumberKind::Float64)?);
        }
        Ok(mesh)
    }

    /// Reads the cells of element `piece` if `mesh` needs them.
    fn read_cells(
        &self,
        piece: usize,
        mesh: &Mesh,
        decoder: &mut Decoder,
    ) -> Result<CellList, FileError> {
        let (mut sections, mut cells) = (Vec::new(), CellList::default());
        for (section, attribute, implied_types) in CELL_SECTIONS {
            let cell_count: u64 = self.elements[piece].parse_attribute(attribute)?.unwrap_or(0);
            if cell_count > 0 {
                let types = match implied_types {
                    Some(types) => types,
                    None => CellTypes::Listed(self.read_indices(piece, section, "types", decoder)?),
                };
                sections.push((section, cell_count, types));
            }
        }
        if mesh.needs_cells(sections.iter().map(|(.., types)| types)) {
            for (section, stated, types) in sections {
                let vertices = self.read_indices(piece, section, "connectivity", decoder)?;
                let ends = self.read_indices(piece, section, "offsets", decoder)?;
                let found = ends.len() as u64;
                if (1..stated).contains(&found) {
                    return Err(FileError::Truncated { stated, found, unit: "cells" });
                }
                cells.append_section(&types, &ends, vertices)?;
            }
        }
        Ok(cells)
    }

    /// Reads the array `name` of a cell section. The result is empty if there is no such array.
    fn read_indices<T: Index>(
        &self,
        piece: usize,
        section: &str,
        name: &str,
        decoder: &mut Decoder,
    ) -> Result<Vec<T>, FileError> {
        let mut arrays = self.list_arrays(piece, section).into_iter();
        let element = arrays.find(|element| element.get_attribute("Name") == Some(name));
        let Some((element, number_type)) = element.zip(element.and_then(get_number_type)) else {
            return Ok(Vec::new());
        };
        match self.read_binary_data(element, MAX_VALUES, number_type)? {
            Some(bytes) => {
                decoder.decode_indices(&bytes, (number_type, self.binary_format.big_endian))
            }
            None => self.read_ascii_data(element, Scanner::read_index),
        }
    }

    /// Reads an array and checks its `row_count`, if given. Returns `None` if it is not numeric.
    fn read_array(
        &self,
        element: &Element<'a>,
        row_count: Option<u64>,
        decoder: &mut Decoder,
    ) -> Result<Option<Variable>, FileError> {
        let Some(number_type) = get_number_type(element) else { return Ok(None) };
        let name = element.get_attribute("Name").unwrap_or("array");
        let component_count: u16 = element.parse_attribute("NumberOfComponents")?.unwrap_or(1);
        let count = row_count.map(|row_count| row_count.saturating_mul(component_count.into()));
        let bytes = self.read_binary_data(element, count.unwrap_or(MAX_VALUES), number_type)?;
        let values = match bytes {
            Some(bytes) => {
                let length = bytes.len() as u64;
                let count = count.unwrap_or(length / number_type.get_size() as u64);
                let encoding = (number_type, self.binary_format.big_endian);
                decoder.decode_values(&mut &bytes[..], encoding, count)?
            }
            None => self.read_ascii_data(element, Scanner::read_number)?,
        };
        let found = values.len() as u64;
        if let Some(stated) = count.filter(|&count| count != found) {
            return Err(FileError::Truncated { stated, found, unit: "values" });
        }
        create_variable(name, values, component_count.into(), number_type.get_kind()).map(Some)
    }

    /// The decompressed bytes of an array of at most `max_count` numbers, or `None` if it is ASCII.
    fn read_binary_data(
        &self,
        element: &Element<'a>,
        max_count: u64,
        number_type: NumberType,
    ) -> Result<Option<Cow<'a, [u8]>>, FileError> {
        let (format, width) = (self.binary_format, number_type.get_size() as u64);
        let source = match element.get_attribute("format") {
            Some("appended") => {
                let offset = element.parse_attribute::<usize>("offset")?;
                let offset = offset.ok_or_else(|| element.create_attribute_error("offset"))?;
                let is_base64 = (self.elements.last())
                    .is_some_and(|last| last.get_attribute("encoding") != Some("raw"));
                ByteSource::new(self.appended_data.get(offset..).unwrap_or_default(), is_base64)
            }
            Some("binary") if memchr::memchr3(b'\n', b'\r', b' ', element.text).is_some() => {
                let text = element.text.split(u8::is_ascii_whitespace).collect::<Vec<_>>().concat();
                let bytes = format.read_array(ByteSource::new(&text, true), max_count, width)?;
                return Ok(Some(bytes.into_owned().into()));
            }
            Some("binary") => ByteSource::new(element.text, true),
            _ => return Ok(None),
        };
        format.read_array(source, max_count, width).map(Some)
    }

    fn read_ascii_data<T>(
        &self,
        element: &Element<'a>,
        read_value: impl Fn(&mut Scanner<'a>) -> Result<T, FileError>,
    ) -> Result<Vec<T>, FileError> {
        let (mut text, mut values) = (Scanner::from_subslice(self.xml, element.text), Vec::new());
        while !text.is_at_end() {
            values.push(read_value(&mut text)?);
        }
        Ok(values)
    }
}

fn get_number_type(element: &Element) -> Option<NumberType> {
    element.get_attribute("type").and_then(NumberType::from_name)
}

/// Generates the points of a rectilinear grid from its `axes`, or if there are none, from the
/// origin, spacing and direction in the element `image`.
fn generate_grid_points(
    mesh: &mut Mesh,
    shape: [usize; 3],
    extent: [f64; 6],
    axes: &[Variable],
    image: &Element,
) -> Result<(), FileError> {
    if !axes.is_empty() {
        if axes.len() != 3
            || axes.iter().zip(shape).any(|(axis, length)| axis.values.shape() != [length])
        {
            return Err(create_axis_length_error(shape));
        }
        return mesh.generate_points(shape, |index, axis| axes[axis].values[index[axis]]);
    }
    let origin = image.parse_numbers("Origin")?.unwrap_or([0.0; 3]);
    let spacing = image.parse_numbers("Spacing")?.unwrap_or([1.0; 3]);
    let direction = image.parse_numbers("Direction")?.unwrap_or(IDENTITY);
    mesh.generate_points(shape, |index, axis| {
        let compute_offset =
            |i: usize| direction[3 * axis + i] * spacing[i] * (extent[2 * i] + index[i] as f64);
        origin[axis] + compute_offset(0) + compute_offset(1) + compute_offset(2)
    })
}
