//! Writers of VTK's XML unstructured grids (`.vtu`) and images (`.vti`).
//!
//! The arrays follow the XML as raw appended data, so they are streamed without the copies that
//! building and encoding a `vtkio` model requires.

use super::image::ImageGeometry;
use crate::{Connectivity, Dataset, FileError, Variable, connectivity::cell_type, table};
use ndarray::{CowArray, Ix2};
use std::io::{self, Write};

const FOOTER: &[u8] = b"\n</AppendedData>\n</VTKFile>\n";

/// The points of a data set and the arrays on them, validated for writing.
struct PointArrays<'a> {
    points: OutputArray<'a>,
    point_data: Vec<OutputArray<'a>>,
}

struct OutputArray<'a> {
    name: &'a str,
    rows: CowArray<'a, f64, Ix2>,
    /// VTK has only 3D points and vectors, so shorter rows are padded with zeros.
    component_count: usize,
}

/// Assigns offsets in the appended data, whose blocks are in the reverse order of their tags.
///
/// meshio looks up each block's tag by offset while it rewrites the offsets of earlier blocks. It
/// takes the first match, which in this order is never a rewritten tag.
#[derive(Default)]
struct AppendedLayout {
    next_offset: usize,
}

/// Writes the cells of a mesh, or one vertex cell per point without valid connectivity.
pub(crate) struct VtuWriter<'a> {
    arrays: PointArrays<'a>,
    connectivity: Option<&'a Connectivity>,
}

/// Writes the point data of a uniform grid.
pub(crate) struct VtiWriter<'a> {
    point_data: Vec<OutputArray<'a>>,
    geometry: ImageGeometry,
}

impl<'a> VtuWriter<'a> {
    pub fn new(data: &'a Dataset) -> Result<Self, FileError> {
        let arrays = PointArrays::new(data, "vtu")?;
        let point_count = arrays.points.rows.nrows();
        let is_usable =
            |cells: &&Connectivity| cells.is_valid_for(point_count) && cells.get_cell_count() > 0;
        Ok(Self { arrays, connectivity: data.connectivity.as_deref().filter(is_usable) })
    }

    pub fn write(&self, output: &mut impl Write) -> io::Result<()> {
        let PointArrays { points, point_data } = &self.arrays;
        let point_count = points.rows.nrows();
        let cell_count = self.connectivity.map_or(point_count, Connectivity::get_cell_count);
        let vertex_count =
            self.connectivity.map_or(point_count, Connectivity::get_total_vertex_count);
        let [vertices_size, offsets_size, types_size] =
            [8 * vertex_count, 8 * cell_count, cell_count];

        let mut layout = AppendedLayout::default();
        let types_tag = layout.add_block("UInt8", "types", 1, types_size);
        let offsets_tag = layout.add_block("Int64", "offsets", 1, offsets_size);
        let vertices_tag = layout.add_block("Int64", "connectivity", 1, vertices_size);
        let point_data_tags = layout.add_arrays(point_data);
        let points_tag = layout.add_arrays(std::slice::from_ref(points));
        let piece = format!(
            "<Piece NumberOfPoints=\"{point_count}\" NumberOfCells=\"{cell_count}\">\n\
             <Points>\n{points_tag}</Points>\n<PointData>\n{point_data_tags}</PointData>\n\
             <Cells>\n{vertices_tag}{offsets_tag}{types_tag}</Cells>\n</Piece>"
        );
        write_xml(output, "UnstructuredGrid", "", &piece)?;

        write_integer(output, types_size)?;
        self.try_for_each_cell(|cell_type, _| output.write_all(&[cell_type]))?;
        write_integer(output, offsets_size)?;
        let mut end = 0;
        self.try_for_each_cell(|_, vertices| {
            end += vertices.len();
            write_integer(output, end)
        })?;
        write_integer(output, vertices_size)?;
        self.try_for_each_cell(|_, vertices| {
            vertices.iter().try_for_each(|&vertex| write_integer(output, vertex as usize))
        })?;
        point_data.iter().rev().try_for_each(|array| array.write(output))?;
        points.write(output)?;
        output.write_all(FOOTER)
    }

    fn try_for_each_cell(
        &self,
        mut visit: impl FnMut(u8, &[u32]) -> io::Result<()>,
    ) -> io::Result<()> {
        match self.connectivity {
            Some(connectivity) => connectivity.try_for_each_cell(visit),
            None => {
                let point_count = u32::try_from(self.arrays.points.rows.nrows());
                (0..point_count.map_err(io::Error::other)?)
                    .try_for_each(|point| visit(cell_type::VERTEX, &[point]))
            }
        }
    }
}

impl<'a> VtiWriter<'a> {
    pub fn new(data: &'a Dataset) -> Result<Self, FileError> {
        let PointArrays { points, point_data } = PointArrays::new(data, "vti")?;
        let point_count = points.rows.nrows();
        let geometry = match data.connectivity.as_deref() {
            Some(grid @ &Connectivity::Structured { point_counts }) => {
                if point_count > 0 && grid.is_valid_for(point_count) {
                    ImageGeometry::from_points(points.rows.view(), point_counts)
                } else {
                    Err(format!("there are {point_count} points for the grid {point_counts:?}"))
                }
            }
            _ => Err("the points are not those of a structured grid".into()),
        };
        let geometry = geometry.map_err(|cause| {
            FileError::IncompatibleArrays(format!(
                "a .vti file, unlike .vtu, requires a uniform axis-aligned grid with x varying \
                 fastest, but {cause}"
            ))
        })?;
        Ok(Self { point_data, geometry })
    }

    pub fn write(&self, output: &mut impl Write) -> io::Result<()> {
        let ImageGeometry { shape, origin, spacing } = &self.geometry;
        let extent = shape.map(|count| format!("0 {}", count - 1)).join(" ");
        let [origin, spacing] =
            [origin, spacing].map(|vector| vector.map(|value| format!("{value:?}")).join(" "));
        let attributes =
            format!(" WholeExtent=\"{extent}\" Origin=\"{origin}\" Spacing=\"{spacing}\"");
        let tags = AppendedLayout::default().add_arrays(&self.point_data);
        let piece =
            format!("<Piece Extent=\"{extent}\">\n<PointData>\n{tags}</PointData>\n</Piece>");
        write_xml(output, "ImageData", &attributes, &piece)?;
        self.point_data.iter().rev().try_for_each(|array| array.write(output))?;
        output.write_all(FOOTER)
    }
}

impl<'a> PointArrays<'a> {
    fn new(data: &'a Dataset, extension: &str) -> Result<Self, FileError> {
        let row_count = table::get_row_count(data)?;
        let create_array = |variable: &'a Variable| {
            let rows = variable.flatten_rows(row_count);
            let is_planar_vector = variable.values.shape() == [row_count, 2];
            let component_count = if is_planar_vector { 3 } else { rows.ncols() };
            OutputArray { name: &variable.name, rows, component_count }
        };
        let mut point_data: Vec<_> = data.variables.iter().map(create_array).collect();
        let is_points = |array: &OutputArray| {
            array.name.eq_ignore_ascii_case("points") && array.component_count <= 3
        };
        let index = point_data.iter().position(is_points).ok_or_else(|| {
            FileError::IncompatibleArrays(format!(
                "a .{extension} file needs `points` in 1 to 3 dimensions"
            ))
        })?;
        let points = OutputArray { component_count: 3, ..point_data.remove(index) };
        Ok(Self { points, point_data })
    }
}

impl OutputArray<'_> {
    fn get_byte_count(&self) -> usize {
        size_of::<f64>() * self.rows.nrows() * self.component_count
    }

    fn write(&self, output: &mut impl Write) -> io::Result<()> {
        write_integer(output, self.get_byte_count())?;
        for row in self.rows.rows() {
            for component in 0..self.component_count {
                output.write_all(&row.get(component).unwrap_or(&0.0).to_le_bytes())?;
            }
        }
        Ok(())
    }
}

impl AppendedLayout {
    /// Adds a block of `byte_count` bytes, and returns its `DataArray` tag.
    fn add_block(
        &mut self,
        type_name: &str,
        name: &str,
        component_count: usize,
        byte_count: usize,
    ) -> String {
        let (name, offset) = (escape_attribute(name), self.next_offset);
        self.next_offset += size_of::<u64>() + byte_count;
        format!(
            "<DataArray type=\"{type_name}\" Name=\"{name}\" \
             NumberOfComponents=\"{component_count}\" format=\"appended\" offset=\"{offset}\"/>\n"
        )
    }

    /// Adds blocks in reverse order, and returns their tags in the order of `arrays`.
    fn add_arrays(&mut self, arrays: &[OutputArray]) -> String {
        let add_array = |array: &OutputArray| {
            self.add_block("Float64", array.name, array.component_count, array.get_byte_count())
        };
        let tags: Vec<_> = arrays.iter().rev().map(add_array).collect();
        tags.into_iter().rev().collect()
    }
}

/// Writes the document up to the start of the appended data.
fn write_xml(
    output: &mut impl Write,
    dataset_type: &str,
    attributes: &str,
    piece: &str,
) -> io::Result<()> {
    write!(
        output,
        "<?xml version=\"1.0\"?>\n\
         <VTKFile type=\"{dataset_type}\" version=\"1.0\" byte_order=\"LittleEndian\" \
         header_type=\"UInt64\">\n\
         <{dataset_type}{attributes}>\n{piece}\n</{dataset_type}>\n\
         <AppendedData encoding=\"raw\">\n_"
    )
}

fn write_integer(output: &mut impl Write, value: usize) -> io::Result<()> {
    output.write_all(&(value as u64).to_le_bytes())
}

fn escape_attribute(text: &str) -> String {
    let escape_character = |character: char| match character {
        '&' | '<' | '>' | '"' => format!("&#{};", u32::from(character)),
        _ if character.is_control() => " ".into(),
        _ => character.into(),
    };
    text.chars().map(escape_character).collect()
}
