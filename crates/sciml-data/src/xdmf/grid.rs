//! One uniform grid: its geometry, topology and attributes.

use ndarray::Array2;

use super::document::Document;
use crate::{
    Dataset, FileError, Variable,
    cell_list::{CellList, CellTypes},
    connectivity::{cell_type, count_grid_cells},
    decoder::Index,
    limits::count_elements,
    mesh::{Mesh, create_axis_length_error, create_variable},
    request::{ArrayHeader, ReadRequest},
};

/// Each topology's name, code in a mixed list, VTK type, and vertex count if that is fixed.
const TOPOLOGIES: [(&str, u32, u8, usize); 18] = [
    ("POLYVERTEX", 1, cell_type::POLY_VERTEX, 0),
    ("POLYLINE", 2, cell_type::POLY_LINE, 0),
    ("POLYGON", 3, cell_type::POLYGON, 0),
    ("TRIANGLE", 4, cell_type::TRIANGLE, 3),
    ("QUADRILATERAL", 5, cell_type::QUAD, 4),
    ("TETRAHEDRON", 6, cell_type::TETRAHEDRON, 4),
    ("PYRAMID", 7, cell_type::PYRAMID, 5),
    ("WEDGE", 8, cell_type::WEDGE, 6),
    ("HEXAHEDRON", 9, cell_type::HEXAHEDRON, 8),
    ("EDGE_3", 34, 21, 3),
    ("QUADRILATERAL_9", 35, 28, 9),
    ("TRIANGLE_6", 36, 22, 6),
    ("QUADRILATERAL_8", 37, 23, 8),
    ("TETRAHEDRON_10", 38, 24, 10),
    ("PYRAMID_13", 39, 27, 13),
    ("WEDGE_15", 40, 26, 15),
    ("HEXAHEDRON_20", 48, 25, 20),
    ("HEXAHEDRON_27", 50, 29, 27),
];

/// The elements that describe one mesh at one time.
#[derive(Debug)]
pub(super) struct Grid {
    pub geometry: usize,
    pub topology: Option<usize>,
    pub attributes: Vec<usize>,
}

/// `variable` as `row_count` rows.
fn reshape_rows(variable: Variable, name: &str, row_count: usize) -> Result<Variable, FileError> {
    let (count, kind) = (variable.values.len(), variable.kind);
    if row_count == 0 || !count.is_multiple_of(row_count) {
        return Err(FileError::Damaged(format!(
            "`{name}` has {count} values for {row_count} points or cells"
        )));
    }
    let values = variable.values.into_flat().into_raw_vec_and_offset();
    let values = match values {
        (values, _) if values.len() == count => values,
        (values, offset) => values[offset.unwrap_or(0)..][..count].to_vec(),
    };
    Ok(Variable { unit: variable.unit, ..create_variable(name, values, count / row_count, kind)? })
}

impl Grid {
    pub fn read_mesh(&self, document: &Document, request: &ReadRequest) -> Result<Mesh, FileError> {
        let topology_name = self
            .topology
            .map(|it| document.get_keyword(it, &["TopologyType", "Type"]))
            .unwrap_or_default();
        let mut mesh = Mesh::default();
        if let Some(topology) = self.topology.filter(|_| topology_name.ends_with("MESH")) {
            let shape = document.parse_shape(topology, &["Dimensions", "NumberOfElements"])?;
            mesh.grid_shape = Some(
                [1, 2, 3].map(|index| shape.len().checked_sub(index).map_or(1, |it| shape[it])),
            );
        }
        let topology = self.topology.filter(|_| mesh.grid_shape.is_none());
        let items = document.list_children(self.geometry, "DataItem").into_iter().take(3);
        let (cells, items) = rayon::join(
            || topology.map(|it| read_cells(document, it, &topology_name)).transpose(),
            || items.map(|it| document.read_item(it)).collect::<Result<Vec<_>, _>>(),
        );
        mesh.cells = cells?.unwrap_or_default();
        let (mut items, geometry_name) =
            (items?, document.get_keyword(self.geometry, &["GeometryType", "Type"]));
        let is_generated = geometry_name.starts_with("ORIGIN") || geometry_name.starts_with("VX");
        let point_count = match mesh.grid_shape.filter(|_| is_generated) {
            Some(shape) => count_elements(&shape) as usize,
            None => mesh
                .points
                .insert(gather_points(std::mem::take(&mut items), &geometry_name)?)
                .values
                .shape()[0],
        };
        let cell_count = mesh
            .grid_shape
            .map_or(mesh.cells.len(), |shape| count_elements(&count_grid_cells(shape)) as usize);
        for (centres, row_count) in [(["", "NODE"], point_count), (["CELL"; 2], cell_count)] {
            let mut arrays = self.read_attributes(document, &centres, row_count, request)?;
            if centres[0].is_empty() { &mut mesh.point_data } else { &mut mesh.cell_data }
                .append(&mut arrays.variables);
            mesh.non_numeric.append(&mut arrays.non_numeric);
            mesh.notes.append(&mut arrays.notes);
        }
        if let (None, Some(shape)) = (&mesh.points, mesh.grid_shape) {
            let lists = Vec::from_iter(
                items.iter().map(|item| Vec::from_iter(item.values.iter().copied())),
            );
            match &lists[..] {
                // The origin and the spacing are in the order of the dimensions, slowest first.
                [origin, spacing]
                    if geometry_name.starts_with("ORIGIN") && origin.len() == spacing.len() =>
                {
                    mesh.generate_points(shape, |index, axis| {
                        origin
                            .len()
                            .checked_sub(axis + 1)
                            .map_or(0.0, |it| origin[it] + index[axis] as f64 * spacing[it])
                    })?
                }
                _ if lists.iter().zip(shape).any(|(axis, length)| axis.len() != length) => {
                    return Err(create_axis_length_error(shape));
                }
                _ => mesh.generate_points(shape, |index, axis| {
                    lists.get(axis).map_or(0.0, |it| it[index[axis]])
                })?,
            }
        }
        Ok(mesh)
    }

    fn read_attributes(
        &self,
        document: &Document,
        centres: &[&str],
        row_count: usize,
        request: &ReadRequest,
    ) -> Result<Dataset, FileError> {
        let (mut headers, mut items) = (Vec::new(), Vec::new());
        for &attribute in self
            .attributes
            .iter()
            .filter(|&&it| centres.contains(&document.get_keyword(it, &["Center"]).as_str()))
        {
            let item = document.list_children(attribute, "DataItem").first().copied();
            let name = document.elements[attribute].get_attribute("Name").unwrap_or("array");
            let item =
                item.ok_or_else(|| FileError::Damaged(format!("`{name}` has no data item")))?;
            headers.push(ArrayHeader::new(
                name,
                vec![count_elements(&document.parse_shape(item, &["Dimensions"])?) as usize],
            ));
            items.push(item);
        }
        request.load_arrays(&headers, |index, _| {
            let variable =
                reshape_rows(document.read_item(items[index])?, &headers[index].name, row_count)?;
            Ok(Dataset { variables: vec![variable], ..Dataset::default() })
        })
    }
}

/// The points of the geometries `XYZ` and `XY`, or of `X_Y_Z` with an item per axis.
fn gather_points(mut items: Vec<Variable>, geometry_name: &str) -> Result<Variable, FileError> {
    let count = items.first().map(|first| first.values.len());
    let is_valid = !geometry_name.starts_with(['O', 'V'])
        && items.iter().all(|item| Some(item.values.len()) == count);
    let count = count.filter(|_| is_valid).ok_or_else(|| {
        FileError::Damaged(format!("the geometry {geometry_name} does not fit its arrays"))
    })?;
    if items.len() == 1 {
        let dimension = match geometry_name {
            "X" => 1,
            "XY" => 2,
            _ => 3,
        };
        return reshape_rows(items.remove(0), "points", count / dimension);
    }
    let mut points = Array2::zeros((count, items.len()));
    points
        .columns_mut()
        .into_iter()
        .zip(&items)
        .for_each(|(mut column, item)| column.assign(&item.values.flatten()));
    Ok(Variable { kind: items[0].kind, ..Variable::new("points", points) })
}

/// The cells, which are empty for a topology that is not known.
fn read_cells(document: &Document, topology: usize, name: &str) -> Result<CellList, FileError> {
    let (mut cells, element) = (CellList::default(), &document.elements[topology]);
    let Some(&item) = document.list_children(topology, "DataItem").first() else {
        return Ok(cells);
    };
    let (values, base) = (
        document.read_item(item)?.values,
        element.parse_attribute::<f64>("BaseOffset")?.unwrap_or(0.0),
    );
    let entries = Vec::from_iter(
        values
            .as_standard_layout()
            .as_slice()
            .unwrap_or_default()
            .iter()
            .map(|&entry| u32::from_f64(entry - base)),
    );
    if let Some(&(_, _, cell_type, width)) = TOPOLOGIES.iter().find(|it| it.0 == name) {
        let stated = element.parse_attribute("NodesPerElement")?.or(values.shape().get(1).copied());
        let width = Some(width).filter(|&width| width > 0).or(stated).unwrap_or(1).max(1);
        let ends = Vec::from_iter((1..=entries.len() / width).map(|cell| (cell * width) as u32));
        cells.append_section(&CellTypes::Listed(vec![cell_type; ends.len()]), &ends, entries)?;
    } else if name == "MIXED" {
        let mut remaining = &entries[..];
        while let [code, tail @ ..] = remaining {
            let Some(&(_, _, cell_type, width)) = TOPOLOGIES.iter().find(|it| it.1 == *code) else {
                return Ok(CellList::default());
            };
            let (width, tail) = match tail {
                [count, tail @ ..] if width == 0 => (*count as usize, tail),
                _ => (width, tail),
            };
            let vertices;
            (vertices, remaining) = tail
                .split_at_checked(width)
                .ok_or_else(|| FileError::Damaged("the last cell is incomplete".into()))?;
            cells.push(cell_type, vertices.iter().copied());
        }
    }
    Ok(cells)
}
