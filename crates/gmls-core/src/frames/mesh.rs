//! Neighbourhoods that follow a mesh's cells.

use rayon::prelude::*;

use crate::{
    Cloud, Result,
    least_squares::dot,
    principal_axes::{PointTable, PrincipalAxes, Vector, add_scaled, normalise_vector},
};

/// Cells are stretched if their spreads differ by more than this factor.
const MIN_ASPECT_RATIO: f64 = 4.0;

/// At a boundary, the unit offsets to a vertex's neighbours have a mean longer than this.
const MIN_BOUNDARY_IMBALANCE: f64 = 0.25;

/// A default support reaches fewer than this many cells from its target.
const SUPPORT_RINGS: usize = 4;

/// Which vertices share a cell.
#[derive(Clone, Debug)]
pub struct MeshGraph {
    adjacent: Vec<Vec<u32>>,
    /// The highest dimension of a cell.
    pub(super) dimension: usize,
    /// Whether any cell is other than a quadrilateral or a hexahedron.
    pub(super) has_simplices: bool,
}

impl MeshGraph {
    /// A graph without cells.
    pub fn new(point_count: usize) -> Self {
        Self { adjacent: vec![Vec::new(); point_count], dimension: 0, has_simplices: false }
    }

    /// Adds a cell of this `dimension`. Vertices and lines are ignored.
    ///
    /// # Panics
    /// If a vertex is not below the point count.
    pub fn add_cell(&mut self, dimension: usize, vertices: &[u32]) {
        if dimension < 2 {
            return;
        }
        self.dimension = self.dimension.max(dimension);
        self.has_simplices |= !matches!((dimension, vertices.len()), (2, 4) | (3, 8));
        assert!(vertices.iter().all(|&vertex| (vertex as usize) < self.adjacent.len()));
        for &vertex in vertices {
            let adjacent = &mut self.adjacent[vertex as usize];
            for &other in vertices {
                if other != vertex && !adjacent.contains(&other) {
                    adjacent.push(other);
                }
            }
        }
    }

    pub(super) fn len(&self) -> usize {
        self.adjacent.len()
    }

    /// Whether any cell was added.
    pub fn has_cells(&self) -> bool {
        self.dimension > 0
    }

    /// Whether cells share vertices, as those of a polygon soup do not.
    pub(super) fn is_connected(&self) -> bool {
        let grows = |row: usize| self.list_rings(row, 2, 0).len() > self.adjacent[row].len() + 1;
        crate::measured::select_probes(self.len(), 16).into_iter().any(grows)
    }

    pub(super) fn get_adjacent(&self, row: usize) -> &[u32] {
        &self.adjacent[row]
    }

    /// `row` and the vertices within `ring_count` cells of it, or more to reach `min_count` vertices.
    pub(super) fn list_rings(&self, row: usize, ring_count: usize, min_count: usize) -> Vec<u32> {
        let (mut members, mut ring) = (vec![row as u32], vec![row as u32]);
        for index in 0.. {
            if ring.is_empty() || index >= ring_count && members.len() >= min_count {
                break;
            }
            ring =
                ring.iter().flat_map(|&member| &self.adjacent[member as usize]).copied().collect();
            ring.sort_unstable();
            ring.dedup();
            ring.retain(|vertex| members.binary_search(vertex).is_err());
            members.extend(&ring);
            members.sort();
        }
        members
    }

    /// Whether each vertex lies in stretched cells, and its outward direction if it is on a boundary.
    fn classify_vertices(&self, table: &PointTable) -> (Vec<bool>, Vec<Option<Vector>>) {
        let classify_vertex = |(row, adjacent): (usize, &Vec<u32>)| {
            let offsets = table.list_offsets(row, adjacent);
            let axes = PrincipalAxes::new(&offsets);
            let outward = offsets
                .iter()
                .fold([0.0; 3], |sum, &offset| add_scaled(sum, -1.0, normalise_vector(offset)));
            let is_boundary =
                dot(&outward, &outward).sqrt() > MIN_BOUNDARY_IMBALANCE * offsets.len() as f64;
            let is_stretched = !offsets.is_empty()
                && axes.count_wide_axes(MIN_ASPECT_RATIO.recip()) < self.dimension;
            (is_stretched, is_boundary.then(|| normalise_vector(outward)))
        };
        self.adjacent.par_iter().enumerate().map(classify_vertex).unzip()
    }

    /// Whether each vertex lies in stretched cells, and whether it is near a thin wall:
    /// a boundary that faces another within the reach of a support.
    pub(super) fn flag_vertices(
        &self,
        cloud: &Cloud,
        table: &PointTable,
    ) -> Result<(Vec<bool>, Vec<bool>)> {
        let (is_stretched, normals) = self.classify_vertices(table);
        let boundary = Vec::from_iter(
            (0..self.len()).filter(|&row| normals[row].is_some()).map(|row| (row, [0.0; 3])),
        );
        let nearest = cloud.nearest(
            table.translate_rows(&boundary).view(),
            (12 << (self.dimension - 1)).min(cloud.len()),
        )?;
        let faces_wall = |&(index, &(row, _)): &(usize, &(usize, Vector))| {
            let outward = normals[row].unwrap_or_default();
            nearest.get_indices(index).iter().any(|&other| {
                let is_opposed =
                    normals[other as usize].is_some_and(|normal| dot(&normal, &outward) < -0.3);
                is_opposed && dot(&table.compute_offset(row, other), &outward) >= 0.0
            })
        };
        let mut ring = Vec::from_iter(
            boundary.iter().enumerate().filter(faces_wall).map(|(_, step)| step.0 as u32),
        );
        let mut is_near_wall = vec![false; self.len()];
        for _ in 0..=SUPPORT_RINGS {
            ring.retain(|&row| !std::mem::replace(&mut is_near_wall[row as usize], true));
            ring = ring.iter().flat_map(|&row| &self.adjacent[row as usize]).copied().collect();
        }
        Ok((is_stretched, is_near_wall))
    }
}
