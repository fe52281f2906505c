//! The unvalidated cells of a mesh file, and their conversion to [`Connectivity`].

use crate::{
    Connectivity, FileError,
    connectivity::{are_indices_below, cell_type},
    decoder::Index,
};

/// The source of the cell types in one section of a file.
pub(crate) enum CellTypes {
    /// An unstructured grid lists the type of each cell.
    Listed(Vec<u8>),
    /// In the four sections of polygonal data, the type follows from the vertex count.
    Vertices,
    Lines,
    Polygons,
    Strips,
}

impl CellTypes {
    /// Whether such cells connect points and [`Connectivity`] can represent them. This is known
    /// before their vertices are decoded.
    pub fn is_mesh(&self) -> bool {
        match self {
            Self::Listed(types) => {
                types.iter().copied().fold(0, u8::max) > cell_type::POLY_VERTEX
                    && types.iter().copied().all(cell_type::is_supported)
            }
            Self::Vertices => false,
            Self::Lines | Self::Polygons | Self::Strips => true,
        }
    }

    /// The type of the section's cell `index`, which is invalid if the list has no entry for it.
    pub fn get_cell_type(&self, index: usize, vertex_count: usize) -> u8 {
        match (self, vertex_count) {
            (Self::Listed(types), _) => types.get(index).copied().unwrap_or(u8::INVALID),
            (Self::Vertices, 1) => cell_type::VERTEX,
            (Self::Vertices, _) => cell_type::POLY_VERTEX,
            (Self::Lines, 2) => cell_type::LINE,
            (Self::Lines, _) => cell_type::POLY_LINE,
            (Self::Polygons, 3) => cell_type::TRIANGLE,
            (Self::Polygons, 4) => cell_type::QUAD,
            (Self::Polygons, _) => cell_type::POLYGON,
            (Self::Strips, _) => cell_type::TRIANGLE_STRIP,
        }
    }
}

/// Cells in the layout of [`Connectivity::Unstructured`]. The offsets are always consistent.
#[derive(Clone)]
pub(crate) struct CellList {
    offsets: Vec<usize>,
    vertices: Vec<u32>,
    cell_types: Vec<u8>,
}

impl Default for CellList {
    fn default() -> Self {
        Self { offsets: vec![0], vertices: Vec::new(), cell_types: Vec::new() }
    }
}

impl CellList {
    pub fn len(&self) -> usize {
        self.cell_types.len()
    }

    /// The vertices of each cell.
    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        self.offsets.windows(2).map(|ends| &self.vertices[ends[0]..ends[1]])
    }

    /// The type and the vertices of each cell.
    pub fn iter_with_types(&self) -> impl Iterator<Item = (u8, &[u32])> {
        self.cell_types.iter().copied().zip(self.iter())
    }

    /// Reserves capacity for more cells, with `vertex_count` vertices in total.
    pub fn reserve(&mut self, cell_count: usize, vertex_count: usize) -> Result<(), FileError> {
        (self.offsets.try_reserve(cell_count))
            .and_then(|()| self.cell_types.try_reserve(cell_count))
            .and_then(|()| self.vertices.try_reserve(vertex_count))
            .map_err(|_| FileError::TooLarge { values: (cell_count + vertex_count) as u64 })
    }

    pub fn push(&mut self, cell_type: u8, vertices: impl IntoIterator<Item = u32>) {
        self.vertices.extend(vertices);
        self.offsets.push(self.vertices.len());
        self.cell_types.push(cell_type);
    }

    /// Appends a section whose cell `i` ends at `vertices[ends[i]]`, exclusive.
    pub fn append_section(
        &mut self,
        types: &CellTypes,
        ends: &[u32],
        mut vertices: Vec<u32>,
    ) -> Result<(), FileError> {
        let vertex_count = ends.last().map_or(0, |&end| end as usize);
        if !ends.is_sorted() || vertex_count > vertices.len() {
            return Err(FileError::Damaged(format!(
                "the cell offsets must increase and not exceed the {} connectivity entries",
                vertices.len()
            )));
        }
        vertices.truncate(vertex_count);
        let (first_cell, first_vertex) = (self.len(), self.vertices.len());
        if first_vertex == 0 {
            self.vertices = std::mem::take(&mut vertices);
        }
        self.reserve(ends.len(), vertices.len())?;
        self.vertices.extend(vertices);
        self.offsets.extend(ends.iter().map(|&end| first_vertex + end as usize));
        let cells = self.offsets[first_cell..].windows(2).enumerate();
        let get_type = |(index, ends): (_, &[usize])| types.get_cell_type(index, ends[1] - ends[0]);
        self.cell_types.extend(cells.map(get_type));
        Ok(())
    }

    /// Checks that every vertex is the index of one of `point_count` points.
    pub fn check_indices(&self, point_count: usize) -> Result<(), FileError> {
        if are_indices_below(&self.vertices, point_count) {
            return Ok(());
        }
        let find_invalid_vertex = |(cell, vertices): (usize, &[u32])| {
            Some((cell, *vertices.iter().find(|&&vertex| vertex as usize >= point_count)?))
        };
        let invalid = self.iter().enumerate().find_map(find_invalid_vertex);
        let (cell, vertex) = invalid.expect("every vertex belongs to a cell");
        let description = match i32::try_from(vertex) {
            Ok(vertex) => format!("vertex {vertex}"),
            Err(_) => "a negative or overflowing vertex index".into(),
        };
        Err(FileError::Damaged(format!(
            "cell {cell} references {description}, but there are {point_count} points"
        )))
    }

    /// `None` if no cell connects points, or if any cell is unsupported or inconsistent.
    pub fn into_connectivity(self, point_count: usize) -> Option<Connectivity> {
        let Self { offsets, vertices, cell_types } = self;
        let is_mesh = cell_types.iter().any(|&code| code > cell_type::POLY_VERTEX);
        let connectivity = Connectivity::Unstructured { offsets, vertices, cell_types };
        (is_mesh && connectivity.is_valid_for(point_count)).then_some(connectivity)
    }
}

/// Compacts length-prefixed lists in place. Returns their offsets and their concatenation.
pub(crate) fn remove_length_prefixes(
    mut entries: Vec<u32>,
) -> Result<(Vec<u32>, Vec<u32>), FileError> {
    let (mut offsets, mut source, mut destination) = (vec![0], 0, 0);
    while let Some(&length) = entries.get(source) {
        let (start, length) = (source + 1, length as usize);
        if length > entries.len() - start {
            return Err(create_overrun_error(offsets.len() - 1));
        }
        entries.copy_within(start..start + length, destination);
        (source, destination) = (start + length, destination + length);
        offsets.push(destination as u32);
    }
    entries.truncate(destination);
    Ok((offsets, entries))
}

pub(crate) fn create_overrun_error(cell: usize) -> FileError {
    FileError::Damaged(format!("cell {cell} extends past the end of the cell list"))
}
