//! Verlet lists: for each group of eight particles, one list of all that are near any of them.
//!
//! A shared list holds about twice the pairs that interact, but each neighbour is then broadcast
//! to all lanes, which needs neither gathers nor shuffles.

use super::{
    particles::{Group, LANES, Particle, Particles},
    physics::SUPPORT_RADIUS,
};
use fearless_simd::{f32x8, prelude::*};
use sciml_base::dispatch_simd;

/// The lists are valid until a particle has moved half this distance.
pub(super) const SKIN: f32 = 0.6;
pub(super) const LIST_RADIUS: f32 = SUPPORT_RADIUS + SKIN;

/// The number of groups in one parallel task.
pub(super) const TILE_GROUPS: usize = 16;

/// Cells are one spacing wide and this high, so eight particles along a row form a square.
const ROW_HEIGHT: f32 = 2.83;

/// Cells over the box and its mirror images, and a counting sort into them.
pub(super) struct CellGrid {
    column_count: usize,
    row_count: usize,
    /// Where each cell starts in `order`.
    starts: Vec<u32>,
    keys: Vec<u32>,
    order: Vec<u32>,
    /// The position and index of each particle and image, by cell.
    binned: Vec<([f32; 2], u32)>,
}

impl CellGrid {
    pub fn new(size: [f32; 2]) -> Self {
        let columns = (size[0] + 2.0 * LIST_RADIUS) as usize + 1;
        let rows = ((size[1] + 2.0 * LIST_RADIUS) / ROW_HEIGHT) as usize + 1;
        let starts = vec![0; columns * rows + 2];
        Self {
            column_count: columns,
            row_count: rows,
            starts,
            keys: Vec::new(),
            order: Vec::new(),
            binned: Vec::new(),
        }
    }

    #[inline(always)]
    fn find_cell(&self, [x, y]: [f32; 2]) -> (usize, usize) {
        let (row, column) =
            (((y + LIST_RADIUS) * (1.0 / ROW_HEIGHT)) as u32, (x + LIST_RADIUS) as u32);
        ((row as usize).min(self.row_count - 1), (column as usize).min(self.column_count - 1))
    }

    /// A serpentine order through the rows, so that any eight consecutive particles are close
    /// together.
    pub fn compute_serpentine_order(&mut self, particles: &[Particle]) -> &[u32] {
        self.sort_by_cell(particles.iter().map(|particle| particle.position), true);
        &self.order
    }

    /// Sorts the liquid and its mirror images into the cells.
    pub fn bin_particles(&mut self, particles: &Particles, images: usize) {
        let first_image = particles.local_states.len() * LANES;
        let indices = (0..particles.count).chain(first_image..first_image + images);
        self.sort_by_cell(indices.map(|index| particles.get_position(index)), false);
        let padding = (first_image - particles.count) as u32;
        self.binned.clear();
        self.binned.extend(self.order.iter().map(|&rank| {
            let index = if (rank as usize) < particles.count { rank } else { rank + padding };
            (particles.get_position(index as usize), index)
        }));
    }

    fn sort_by_cell(&mut self, positions: impl Iterator<Item = [f32; 2]>, is_serpentine: bool) {
        self.keys.clear();
        self.starts.fill(0);
        positions.for_each(|position| {
            let (row, column) = self.find_cell(position);
            let column =
                if is_serpentine && row % 2 == 1 { self.column_count - 1 - column } else { column };
            let key = row * self.column_count + column;
            self.keys.push(key as u32);
            self.starts[key + 2] += 1;
        });
        let mut total = 0;
        for start in &mut self.starts {
            total += *start;
            *start = total;
        }
        self.order.resize(self.keys.len(), 0);
        for (index, &key) in self.keys.iter().enumerate() {
            let next = &mut self.starts[key as usize + 1];
            self.order[*next as usize] = index as u32;
            *next += 1;
        }
    }
}

/// The lists of up to [`TILE_GROUPS`] groups.
#[derive(Clone, Default)]
pub(super) struct Tile {
    neighbours: Vec<u32>,
    /// The offsets of each group's liquid and image neighbours, and the end of the last group's.
    offsets: Vec<usize>,
}

/// One group's neighbours.
#[derive(Clone, Copy)]
pub(super) struct Neighbours<'a> {
    pub liquid: &'a [u32],
    pub images: &'a [u32],
}

impl Tile {
    #[inline(always)]
    pub fn get_neighbours(&self, group: usize) -> Neighbours<'_> {
        let all = &self.neighbours[self.offsets[2 * group]..self.offsets[2 * group + 2]];
        let (liquid, images) = all.split_at(self.offsets[2 * group + 1] - self.offsets[2 * group]);
        Neighbours { liquid, images }
    }

    /// Lists the neighbours of `groups`. Indices from `first_image` on are images.
    pub fn build_lists(&mut self, grid: &CellGrid, groups: &[Group], first_image: u32) {
        self.offsets.clear();
        self.offsets.push(0);
        let mut start = 0;
        for group in groups {
            let end = dispatch_simd!(simd => self.search_cells(simd, grid, group, start));
            let found = &mut self.neighbours[start..end];
            let mut liquid = found.len();
            if found.iter().fold(0, |max, &index| index.max(max)) >= first_image {
                liquid = 0;
                for position_in_list in 0..found.len() {
                    let is_liquid = found[position_in_list] < first_image;
                    found.swap(liquid, position_in_list);
                    liquid += usize::from(is_liquid);
                }
            }
            self.offsets.extend([start + liquid, end]);
            start = end;
        }
    }

    #[inline(always)]
    fn search_cells<S: Simd>(
        &mut self,
        simd: S,
        grid: &CellGrid,
        group: &Group,
        mut end: usize,
    ) -> usize {
        let x = f32x8::load_array_ref(simd, &group.position[0]);
        let y = f32x8::load_array_ref(simd, &group.position[1]);
        let (bottom, left) =
            grid.find_cell([x.reduce_min() - LIST_RADIUS, y.reduce_min() - LIST_RADIUS]);
        let (top, right) =
            grid.find_cell([x.reduce_max() + LIST_RADIUS, y.reduce_max() + LIST_RADIUS]);
        for row in bottom..=top {
            let start = |column| grid.starts[row * grid.column_count + column] as usize;
            let candidates = &grid.binned[start(left)..start(right + 1)];
            if self.neighbours.len() < end + candidates.len() {
                self.neighbours.resize(end + candidates.len(), 0);
            }
            let list = &mut self.neighbours[..];
            for &(position, index) in candidates {
                let (dx, dy) = (x - position[0], y - position[1]);
                // An unconditional write with a conditional increment avoids an unpredictable
                // branch.
                list[end] = index;
                end += usize::from(
                    dx.mul_add(dx, dy * dy).simd_lt(LIST_RADIUS * LIST_RADIUS).any_true(),
                );
            }
        }
        end
    }
}
