//! Iteration over the points in a ball.

use cubecl::prelude::*;

use super::grid::Grid;

/// The margin of the searched cells, in cells, which covers the rounding of cell indices.
const CELL_MARGIN: f64 = 1e-4;

/// Visits each periodic image of each point in a ball once, in an order that depends only on the
/// grid. The rejected candidates are skipped inside [`advance`](Self::advance), so the threads of a
/// warp enter the caller's loop body together.
#[derive(CubeType)]
pub(crate) struct Cursor {
    /// The neighbour's position minus the centre.
    pub offset: Array<f64>,
    squared_distance: RuntimeCell<f64>,
    squared_limit: f64,
    centre: Array<f64>,
    /// The centre, translated as the current run's image is to the box.
    image_centre: Array<f64>,
    first_cell: Array<i32>,
    last_cell: Array<i32>,
    next_cell: Array<i32>,
    /// The remaining sorted indices of the current run of cells along the first axis.
    next_index: RuntimeCell<u32>,
    run_end: RuntimeCell<u32>,
    candidate_count: RuntimeCell<u32>,
    candidate_limit: u32,
}

#[cube]
impl Cursor {
    /// The points at a squared distance of at most `squared_limit`, whose root must not exceed the
    /// lattice's maximum radius. It ends early if the ball's cells hold over `candidate_limit` points.
    pub fn new(
        grid: &Grid,
        target: &Array<f64>,
        squared_limit: f64,
        candidate_limit: u32,
    ) -> Cursor {
        let dimension = comptime!(grid.lattice.dimension);
        let radius = squared_limit.sqrt();
        let mut centre = Array::<f64>::new(dimension);
        let mut image_centre = Array::<f64>::new(dimension);
        let mut first_cell = Array::<i32>::new(dimension);
        let mut last_cell = Array::<i32>::new(dimension);
        let mut next_cell = Array::<i32>::new(dimension);
        #[unroll]
        for axis in 0..dimension {
            centre[axis] = target[axis];
            image_centre[axis] = target[axis];
            first_cell[axis] = grid.lattice.find_cell(target[axis] - radius, -CELL_MARGIN, axis);
            next_cell[axis] = first_cell[axis];
            last_cell[axis] = grid.lattice.find_cell(target[axis] + radius, CELL_MARGIN, axis);
        }
        Cursor {
            offset: Array::<f64>::new(dimension),
            squared_distance: RuntimeCell::<f64>::new(0.0),
            squared_limit,
            centre,
            image_centre,
            first_cell,
            last_cell,
            next_cell,
            next_index: RuntimeCell::<u32>::new(0),
            run_end: RuntimeCell::<u32>::new(0),
            candidate_count: RuntimeCell::<u32>::new(0),
            candidate_limit,
        }
    }

    /// Moves to the next neighbour, and returns whether there is one.
    pub fn advance(&mut self, grid: &Grid) -> bool {
        let dimension = comptime!(grid.lattice.dimension);
        let last_axis = comptime!(dimension - 1);
        let mut is_found = false;
        loop {
            let index = self.next_index.read();
            if index < self.run_end.read() {
                let mut square = 0.0f64;
                #[unroll]
                for axis in 0..dimension {
                    let offset =
                        grid.points[index as usize * dimension + axis] - self.image_centre[axis];
                    self.offset[axis] = offset;
                    square = fma(offset, offset, square);
                }
                self.next_index.store(index + 1);
                if square <= self.squared_limit {
                    self.squared_distance.store(square);
                    is_found = true;
                    break;
                }
            } else {
                if self.next_cell[last_axis] > self.last_cell[last_axis] {
                    break;
                }
                self.start_run(grid);
                if self.is_truncated() {
                    break;
                }
            }
        }
        is_found
    }

    /// Takes the next cells that are contiguous in the table.
    fn start_run(&mut self, grid: &Grid) {
        let lattice = &grid.lattice;
        let mut slot = 0u32;
        let mut stride = 1u32;
        #[unroll]
        for axis in 0..lattice.dimension {
            slot += stride * lattice.find_slot(self.next_cell[axis], axis) as u32;
            stride *= lattice.get_slot_count(axis) as u32;
            if lattice.is_periodic {
                self.image_centre[axis] =
                    self.centre[axis] - lattice.find_image_shift(self.next_cell[axis], axis);
            }
        }
        let remaining_slots =
            lattice.get_slot_count(0usize) - lattice.find_slot(self.next_cell[0], 0usize);
        let length = min(self.last_cell[0] - self.next_cell[0] + 1, remaining_slots);
        self.next_index.store(grid.starts[slot as usize]);
        self.run_end.store(grid.starts[slot as usize + length as usize]);
        self.candidate_count
            .store(self.candidate_count.read() + self.run_end.read() - self.next_index.read());
        self.next_cell[0] += length;
        #[unroll]
        for axis in 1..lattice.dimension {
            if self.next_cell[axis - 1] > self.last_cell[axis - 1] {
                self.next_cell[axis - 1] = self.first_cell[axis - 1];
                self.next_cell[axis] += 1;
            }
        }
    }

    /// The neighbour's sorted index.
    pub fn get_index(&self) -> usize {
        self.next_index.read() as usize - 1
    }

    pub fn get_squared_distance(&self) -> f64 {
        self.squared_distance.read()
    }

    /// Whether the iteration ended at the limit of candidates.
    pub fn is_truncated(&self) -> bool {
        self.candidate_count.read() > self.candidate_limit
    }
}
