//! Duplicate points, which count as one point when a radius is selected.

use rayon::prelude::*;

use super::{SpatialIndex, cells::Cells};
use crate::lanes::{LANES, Lanes, dispatch_simd, select_lanes};

impl SpatialIndex {
    /// An index with one point of each set of duplicates, and the largest multiplicity; `None` if
    /// no two points are within `resolution`.
    pub fn remove_duplicates(&self, resolution: f64) -> Option<(Self, usize)> {
        let cells = &self.cells;
        if !dispatch_simd!(_ => has_duplicates(cells, resolution * resolution)) {
            return None;
        }
        let d = cells.dimension;
        let step = resolution / (d as f64).sqrt();
        let coordinates =
            (0..self.len() * d).into_par_iter().map(|k| cells.get_coordinate(k / d, k % d));
        let boxes: Vec<f64> =
            coordinates.map(|x| if step > 0.0 { (x / step).round() } else { x }).collect();
        let box_of = |sorted_index: usize| &boxes[sorted_index * d..][..d];
        let mut sorted_indices: Vec<usize> = (0..self.len()).collect();
        sorted_indices.par_sort_unstable_by(|&a, &b| {
            let by_box = box_of(a).partial_cmp(box_of(b)).filter(|order| order.is_ne());
            by_box.unwrap_or_else(|| cells.rows[a].cmp(&cells.rows[b]))
        });
        let sets = sorted_indices.chunk_by(|&a, &b| box_of(a) == box_of(b));
        let (firsts, sizes): (Vec<_>, Vec<_>) =
            sets.map(|members| (members[0], members.len())).unzip();
        let coordinate = |row: usize, axis| cells.get_coordinate(firsts[row], axis);
        let distinct = Cells::new(firsts.len(), d, |_| true, coordinate);
        Some((Self::from_cells(distinct, &self.periods), sizes.into_iter().max()?))
    }
}

/// Duplicates are sorted into one cell unless a split separates them, so only pairs within a cell
/// are compared. A pair that is missed only counts as two points.
#[inline(always)]
fn has_duplicates(cells: &Cells, squared_resolution: f64) -> bool {
    let mut found = 0;
    for cell in cells.points.chunks_exact(cells.dimension) {
        for shift in 1..=LANES / 2 {
            let mut squares = Lanes::ZERO;
            for &axis in cell {
                let offset = axis - Lanes::from_fn(|lane| axis[(lane + shift) % LANES]);
                squares += offset * offset;
            }
            found |= select_lanes(|lane| squares[lane] <= squared_resolution);
        }
    }
    found != 0
}
