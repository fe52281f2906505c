//! The cells of a mesh.

use crate::limits::count_elements;
use std::convert::Infallible;

/// VTK's cell type codes.
pub(crate) mod cell_type {
    pub const VERTEX: u8 = 1;
    pub const POLY_VERTEX: u8 = 2;
    pub const LINE: u8 = 3;
    pub const POLY_LINE: u8 = 4;
    pub const TRIANGLE: u8 = 5;
    pub const TRIANGLE_STRIP: u8 = 6;
    pub const POLYGON: u8 = 7;
    pub const PIXEL: u8 = 8;
    pub const QUAD: u8 = 9;
    pub const TETRAHEDRON: u8 = 10;
    pub const VOXEL: u8 = 11;
    pub const HEXAHEDRON: u8 = 12;
    pub const WEDGE: u8 = 13;
    pub const PYRAMID: u8 = 14;
    pub const CONVEX_POINT_SET: u8 = 41;
    pub const POLYHEDRON: u8 = 42;
    /// The generic, Lagrange and Bézier hexahedra of arbitrary order.
    const HIGHER_ORDER_HEXAHEDRA: [u8; 3] = [67, 72, 79];
    /// The Bézier pyramid, VTK's highest code.
    const MAX: u8 = 81;

    /// Whether a list of vertices defines a cell of this type. A polyhedron also needs its faces,
    /// and the vertex order of a higher-order hexahedron depends on the version of its file.
    pub fn is_supported(cell_type: u8) -> bool {
        cell_type <= MAX && cell_type != POLYHEDRON && !HIGHER_ORDER_HEXAHEDRA.contains(&cell_type)
    }

    /// The number of vertices of a linear cell type, if the type determines it.
    pub fn get_vertex_count(cell_type: u8) -> Option<usize> {
        Some(match cell_type {
            VERTEX => 1,
            LINE => 2,
            TRIANGLE => 3,
            PIXEL | QUAD | TETRAHEDRON => 4,
            PYRAMID => 5,
            WEDGE => 6,
            VOXEL | HEXAHEDRON => 8,
            _ => return None,
        })
    }
}

/// The cells of a mesh, as indices of its points.
///
/// A value from [`read`](crate::read) satisfies [`is_valid_for`](Self::is_valid_for) for the
/// points of its file.
///
/// ```
/// let grid = sciml_data::Connectivity::Structured { point_counts: [3, 2, 1] };
/// let mut cells = Vec::new();
/// grid.for_each_cell(|cell_type, vertices| cells.push((cell_type, vertices.to_vec())));
/// assert_eq!(cells, [(9, vec![0, 1, 4, 3]), (9, vec![1, 2, 5, 4])]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Connectivity {
    /// A list of cells of any types except polyhedra and hexahedra of arbitrary order.
    Unstructured {
        /// Cell `i` has the vertices `vertices[offsets[i]..offsets[i + 1]]`.
        offsets: Vec<usize>,
        /// The point indices of all cells, in VTK's vertex order.
        vertices: Vec<u32>,
        /// The VTK type of each cell, such as 5 for a triangle.
        cell_types: Vec<u8>,
    },
    /// A logically rectangular grid, whose first index varies fastest. Its cells are lines, quads
    /// or hexahedra if one, two or three of the point counts exceed 1.
    Structured {
        /// The number of points along each index.
        point_counts: [usize; 3],
    },
}

impl Connectivity {
    /// The number of cells.
    pub fn get_cell_count(&self) -> usize {
        match self {
            Self::Unstructured { cell_types, .. } => cell_types.len(),
            Self::Structured { point_counts } if point_counts.contains(&0) => 0,
            Self::Structured { point_counts } => {
                count_elements(&count_grid_cells(*point_counts)) as usize
            }
        }
    }

    /// The dimension of the cells of a VTK type.
    pub fn get_cell_dimension(cell_type: u8) -> usize {
        match cell_type {
            0..=2 => 0,
            3 | 4 | 21 | 35 | 60 | 68 | 75 => 1,
            5..=9 | 22 | 23 | 28 | 30 | 34 | 36 | 61..=63 | 69 | 70 | 76 | 77 => 2,
            _ => 3,
        }
    }

    /// The sum of the vertex counts of all cells.
    pub fn get_total_vertex_count(&self) -> usize {
        match self {
            Self::Unstructured { vertices, .. } => vertices.len(),
            Self::Structured { point_counts } => {
                self.get_cell_count() << get_grid_dimension(*point_counts)
            }
        }
    }

    /// Whether this is a consistent mesh on `point_count` points: the offsets partition the
    /// vertices, all indices are in range, each linear cell has the vertex count of its type, and
    /// each type is supported. A grid must have exactly `point_count` points.
    pub fn is_valid_for(&self, point_count: usize) -> bool {
        match self {
            Self::Unstructured { offsets, vertices, cell_types } => {
                let is_valid_cell = |(&code, ends): (&u8, &[usize])| {
                    let expected_count = cell_type::get_vertex_count(code);
                    cell_type::is_supported(code)
                        && ends[0] <= ends[1]
                        && expected_count.is_none_or(|count| count == ends[1] - ends[0])
                };
                offsets.len() == cell_types.len() + 1
                    && (offsets[0], offsets[cell_types.len()]) == (0, vertices.len())
                    && cell_types.iter().zip(offsets.windows(2)).all(is_valid_cell)
                    && are_indices_below(vertices, point_count)
            }
            Self::Structured { point_counts } => {
                count_elements(point_counts) == point_count as u64
                    && u32::try_from(point_count).is_ok()
            }
        }
    }

    /// Calls `visit` with the VTK type and the vertices of each cell, in order, without allocating.
    ///
    /// # Panics
    /// If the offsets decrease or exceed the length of the vertices.
    pub fn for_each_cell(&self, mut visit: impl FnMut(u8, &[u32])) {
        let Ok(()) = self.try_for_each_cell::<Infallible>(|cell_type, vertices| {
            visit(cell_type, vertices);
            Ok(())
        });
    }

    /// Like [`for_each_cell`](Self::for_each_cell), but stops at the first error from `visit`.
    pub fn try_for_each_cell<E>(
        &self,
        mut visit: impl FnMut(u8, &[u32]) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Self::Unstructured { offsets, vertices, cell_types } => cell_types
                .iter()
                .zip(offsets.windows(2))
                .try_for_each(|(&cell_type, ends)| visit(cell_type, &vertices[ends[0]..ends[1]])),
            Self::Structured { point_counts } if point_counts.contains(&0) => Ok(()),
            Self::Structured { point_counts } => visit_grid_cells(*point_counts, visit),
        }
    }
}

pub(crate) fn are_indices_below(indices: &[u32], bound: usize) -> bool {
    // A reduction without early exit is vectorised.
    let Ok(bound) = u32::try_from(bound) else { return true };
    indices.iter().fold(true, |are_below, &index| are_below & (index < bound))
}

/// The number of cells along each index of a grid. An index with one point has one layer of cells.
pub(crate) fn count_grid_cells(point_counts: [usize; 3]) -> [usize; 3] {
    point_counts.map(|count| count.max(2) - 1)
}

fn get_grid_dimension(point_counts: [usize; 3]) -> usize {
    point_counts.into_iter().filter(|&count| count > 1).count()
}

fn visit_grid_cells<E>(
    point_counts: [usize; 3],
    mut visit: impl FnMut(u8, &[u32]) -> Result<(), E>,
) -> Result<(), E> {
    // Removing the indices of length 1 does not change the numbering of the points.
    let mut counts = point_counts;
    counts.sort_by_key(|&count| count == 1);
    let dimension = get_grid_dimension(counts);
    let cell_type =
        [cell_type::VERTEX, cell_type::LINE, cell_type::QUAD, cell_type::HEXAHEDRON][dimension];
    let (row, layer) = (counts[0], counts[0] * counts[1]);
    let corner_offsets = [0, 1, row + 1, row, layer, layer + 1, layer + row + 1, layer + row];
    let [x_count, y_count, z_count] = count_grid_cells(counts);
    for k in 0..z_count {
        for j in 0..y_count {
            for i in 0..x_count {
                let corners =
                    corner_offsets.map(|offset| (i + j * row + k * layer + offset) as u32);
                visit(cell_type, &corners[..1 << dimension])?;
            }
        }
    }
    Ok(())
}
