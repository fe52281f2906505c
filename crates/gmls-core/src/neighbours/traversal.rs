//! Traversal of the cell tree, for eight targets at once.

use fearless_simd::{f64x8, prelude::*};

use super::cells::{Cells, MAX_CELL_DIMENSION};
use crate::lanes::{LANES, LaneMask, Lanes, dispatch_simd, iter_lanes};

/// Up to seven pending siblings on each of at most ten levels.
const STACK_SIZE: usize = 80;

/// The action of a search on the cells that it reaches.
pub(super) trait Visitor {
    /// Whether points at exactly the bound are included.
    const TAKES_TIES: bool;

    /// The current squared search radius of each lane.
    fn get_bound(&self) -> Lanes;

    /// Processes a cell whose box is within the bound of `lanes`.
    fn visit_cell<S: Simd>(
        &mut self,
        simd: S,
        centre: &[Lanes],
        cell: usize,
        points: &[Lanes],
        lanes: LaneMask,
    );

    #[inline(always)]
    fn finish_search<S: Simd>(&mut self, _simd: S) {}
}

/// Visits every cell within the visitor's bound. Cells near `start_cells` come first, so that a
/// shrinking bound shrinks early.
pub(super) fn search_cells(
    cells: &Cells,
    centre: &[Lanes],
    start_cells: Option<&[u32; LANES]>,
    visitor: &mut impl Visitor,
) {
    if cells.levels.is_empty() {
        return dispatch_simd!(simd => scan_cells(simd, cells, centre, visitor));
    }
    // Constant lengths unroll the loops over the axes.
    match *centre {
        [x] => dispatch_simd!(simd => traverse_tree(simd, cells, &[x], start_cells, visitor)),
        [x, y] => dispatch_simd!(simd => traverse_tree(simd, cells, &[x, y], start_cells, visitor)),
        [x, y, z] => {
            dispatch_simd!(simd => traverse_tree(simd, cells, &[x, y, z], start_cells, visitor))
        }
        _ => dispatch_simd!(simd => traverse_tree(simd, cells, centre, start_cells, visitor)),
    }
}

/// Visits all cells, where there are too many axes for a tree of boxes.
#[inline(always)]
fn scan_cells<S: Simd>(simd: S, cells: &Cells, centre: &[Lanes], visitor: &mut impl Visitor) {
    for (cell, points) in cells.points.chunks_exact(centre.len()).enumerate() {
        visitor.visit_cell(simd, centre, cell, points, LaneMask::MAX);
    }
    visitor.finish_search(simd);
}

/// Squared distances from one lane of `from` to all lanes of `to`. No fused multiply-add, so that
/// ties are identical on every code path.
#[inline(always)]
pub(super) fn compute_squared_distances<S: Simd>(
    simd: S,
    from: &[Lanes],
    lane: usize,
    to: &[Lanes],
) -> f64x8<S> {
    let offset = to[0].load(simd) - from[0][lane];
    let mut sum = offset * offset;
    for axis in 1..to.len() {
        let offset = to[axis].load(simd) - from[axis][lane];
        sum += offset * offset;
    }
    sum
}

#[inline(always)]
fn compute_squared_gap<S: Simd>(below: f64x8<S>, above: f64x8<S>) -> f64x8<S> {
    let gap = below.max(above).max(0.0);
    gap * gap
}

#[inline(always)]
fn select_within_bound<S: Simd, V: Visitor>(box_distances: f64x8<S>, bound: f64x8<S>) -> LaneMask {
    (if V::TAKES_TIES { box_distances.simd_le(bound) } else { box_distances.simd_lt(bound) })
        .to_bitmask() as LaneMask
}

#[inline(always)]
fn traverse_tree<S: Simd, V: Visitor>(
    simd: S,
    cells: &Cells,
    centre: &[Lanes],
    start_cells: Option<&[u32; LANES]>,
    visitor: &mut V,
) {
    let d = centre.len();
    let (mut lower_corner, mut upper_corner) =
        ([0.0; MAX_CELL_DIMENSION], [0.0; MAX_CELL_DIMENSION]);
    for axis in 0..d {
        lower_corner[axis] = centre[axis].load(simd).reduce_min();
        upper_corner[axis] = centre[axis].load(simd).reduce_max();
    }

    // Entries are (level, node, the child to visit first).
    let mut members = [(0u8, 0u32, 0u8); STACK_SIZE];
    let mut seeded = [u32::MAX; LANES];
    let root = cells.levels.len() - 1;
    members[0] = (root as u8, 0, 0);
    let mut height = 1;
    if let Some(start_cells) = start_cells.filter(|_| root > 0) {
        for (lane, &start_cell) in start_cells.iter().enumerate() {
            let node = start_cell / LANES as u32;
            if !seeded.contains(&node) {
                seeded[lane] = node;
                members[height] = (0, node, (start_cell % LANES as u32) as u8);
                height += 1;
            }
        }
    }

    while height > 0 {
        height -= 1;
        let (level, node, first) = members[height];
        let corners = &cells.levels[level as usize][node as usize * 2 * d..][..2 * d];
        // Test all children against the targets' bounding box, then those that pass against each
        // target.
        let mut box_distances = f64x8::splat(simd, 0.0);
        for axis in 0..d {
            let (low, high) = (corners[axis].load(simd), corners[d + axis].load(simd));
            box_distances += compute_squared_gap(
                low - upper_corner[axis],
                f64x8::splat(simd, lower_corner[axis]) - high,
            );
        }
        let widest = visitor.get_bound().load(simd).reduce_max();
        let children = select_within_bound::<S, V>(box_distances, f64x8::splat(simd, widest));
        for step in iter_lanes(reorder_nearest_first(children, first)) {
            let child = (step ^ first as usize) % LANES;
            let mut box_distances = f64x8::splat(simd, 0.0);
            for axis in 0..d {
                let x = centre[axis].load(simd);
                let low = f64x8::splat(simd, corners[axis][child]);
                box_distances += compute_squared_gap(low - x, x - corners[d + axis][child]);
            }
            let lanes = select_within_bound::<S, V>(box_distances, visitor.get_bound().load(simd));
            let below = node as usize * LANES + child;
            if level > 0 {
                members[height] = (level - 1, below as u32, 0);
                let done = level == 1 && seeded.contains(&(below as u32));
                height += usize::from(lanes != 0 && !done);
            } else if lanes != 0 {
                visitor.visit_cell(simd, centre, below, &cells.points[below * d..][..d], lanes);
            }
        }
    }
    visitor.finish_search(simd);
}

/// Moves bit i to bit i ^ `first`, so that children nearer to `first` in the k-d order come
/// earlier.
#[inline(always)]
fn reorder_nearest_first(mut children: LaneMask, first: u8) -> LaneMask {
    for (distance, lower) in [(1, 0x55), (2, 0x33), (4, 0x0f)] {
        let swapped = (children & lower) << distance | (children & !lower) >> distance;
        children = if first & distance == 0 { children } else { swapped };
    }
    children
}
