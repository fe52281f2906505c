//! The cells of a grid.
//!
//! Cells are unbounded, and are folded into a table of slots modulo its size on each axis. So the
//! memory is bounded for any cell width and any outlier. Points that share a slot without sharing a
//! cell are too far apart to pass a distance test.

use cubecl::prelude::*;

use super::cloud::DeviceCloud;
use crate::runtime::{Argument, Bindings};

/// The widest search, in cells.
const MAX_RADIUS_CELLS: f64 = 6.0;

/// More than the cells that the widest search spans, so that it visits no slot twice.
const MIN_SLOT_COUNT: f64 = 16.0;

/// Cell indices saturate here, far enough from the range of `i32` for the sums of a search.
const MAX_CELL_INDEX: f64 = 268_435_456.0;

/// A search in a box that is narrower than a cell by more than this would visit too many images.
const MAX_PERIODS_PER_CELL: f64 = 8.0;

/// The geometry of a grid, on the host.
#[derive(Clone, Debug)]
pub(crate) struct HostLattice {
    /// Per axis: the origin, 1 / cell width, the period, and the two ends of the coverage.
    lengths: Vec<f64>,
    /// Per axis: the slots, and the cells per period, a multiple of the slots.
    counts: Vec<i32>,
    pub cell_width: f64,
    pub slot_count: usize,
}

/// The geometry of a grid, in a kernel.
#[derive(CubeType)]
pub(crate) struct Lattice {
    lengths: Sequence<f64>,
    counts: Sequence<i32>,
    pub cell_width: f64,
    #[cube(comptime)]
    pub dimension: usize,
    #[cube(comptime)]
    pub is_periodic: bool,
}

/// The slots per axis, at most two per point in all: in the proportions of the cloud's bulk, and as
/// far as possible one for each cell of its bounding box, since shared slots add candidates.
fn distribute_slots(cloud: &DeviceCloud, cell_width: f64) -> Vec<f64> {
    let count_cells = |width: f64| (width / cell_width + 1.0).clamp(1.0, MAX_CELL_INDEX);
    let (widths, bounds) = (cloud.estimate_widths(), &cloud.scale.bounds);
    let mut scale = MAX_CELL_INDEX;
    loop {
        let limit_axis = |(&width, [low, high]): (&f64, &[f64; 2])| {
            (scale * count_cells(width)).clamp(1.0, count_cells(high - low))
        };
        let slots = Vec::from_iter(widths.iter().zip(bounds).map(limit_axis));
        if slots.iter().product::<f64>() <= 2.0 * cloud.len() as f64 {
            return slots;
        }
        scale *= 0.8;
    }
}

impl HostLattice {
    /// Cells of about this width; `None` if that is far more than a period.
    pub fn new(cloud: &DeviceCloud, cell_width: f64) -> Option<Self> {
        let slots = distribute_slots(cloud, cell_width);
        let mut lattice =
            Self { lengths: Vec::new(), counts: Vec::new(), cell_width, slot_count: 1 };
        for (axis, &period) in cloud.periods.iter().enumerate() {
            let mut slot_count = slots[axis].ceil().max(MIN_SLOT_COUNT);
            let (mut origin, mut inverse_width, mut period_cells) =
                (cloud.sample[[cloud.sample.nrows() / 2, axis]], cell_width.recip(), 0.0);
            if period > 0.0 {
                if period * MAX_PERIODS_PER_CELL < cell_width {
                    return None;
                }
                let cell_count = (period / cell_width).floor().clamp(1.0, MAX_CELL_INDEX);
                slot_count = if cell_count < 1.5 * slot_count { cell_count } else { slot_count };
                period_cells = (cell_count / slot_count).floor() * slot_count;
                (origin, inverse_width) = (0.0, period_cells / period);
            }
            let [low, high] = cloud.coverage[axis];
            lattice.lengths.extend([origin, inverse_width, period, low, high]);
            lattice.counts.extend([slot_count as i32, period_cells as i32]);
            lattice.slot_count *= slot_count as usize;
        }
        Some(lattice)
    }

    fn get_constants(&self) -> (usize, bool) {
        (self.counts.len() / 2, self.counts.chunks(2).any(|counts| counts[1] > 0))
    }
}

impl Argument for &HostLattice {
    type Parameter = LatticeExpand;

    fn declare_parameter(&self, builder: &mut KernelBuilder) -> LatticeExpand {
        let (dimension, is_periodic) = self.get_constants();
        LatticeExpand {
            lengths: (&self.lengths[..]).declare_parameter(builder),
            counts: (&self.counts[..]).declare_parameter(builder),
            cell_width: self.cell_width.declare_parameter(builder),
            dimension,
            is_periodic,
        }
    }

    fn bind_value(&self, bindings: &mut Bindings) {
        (&self.lengths[..]).bind_value(bindings);
        (&self.counts[..]).bind_value(bindings);
        self.cell_width.bind_value(bindings);
        bindings.add_constant(&self.get_constants());
    }
}

#[cube]
impl Lattice {
    pub fn get_period(&self, #[comptime] axis: usize) -> f64 {
        *self.lengths.index(comptime!(5 * axis + 2))
    }

    pub fn get_slot_count(&self, #[comptime] axis: usize) -> i32 {
        *self.counts.index(comptime!(2 * axis))
    }

    pub fn get_max_radius(&self) -> f64 {
        self.cell_width * MAX_RADIUS_CELLS
    }

    /// Whether the cloud has all points of the ball around `centre`.
    pub fn covers_ball(&self, centre: &Array<f64>, radius: f64) -> bool {
        let mut is_covered = true;
        #[unroll]
        for axis in 0..self.dimension {
            is_covered = is_covered
                && centre[axis] - radius >= *self.lengths.index(comptime!(5 * axis + 3))
                && centre[axis] + radius <= *self.lengths.index(comptime!(5 * axis + 4));
        }
        is_covered
    }

    /// The image of `x` in [0, L), as `sciml_base::periodic::wrap_coordinate` gives it.
    pub fn wrap_coordinate(&self, x: f64, #[comptime] axis: usize) -> f64 {
        let period = self.get_period(axis);
        let mut wrapped = x;
        if period > 0.0 && (x < 0.0 || x >= period) {
            wrapped = fma(-(x / period).floor(), period, x);
            wrapped = select(wrapped < 0.0, wrapped + period, wrapped);
            wrapped = select(wrapped >= 0.0 && wrapped < period, wrapped, 0.0);
        }
        wrapped
    }

    /// The cell of the point that lies `margin` cells beyond `x`.
    pub fn find_cell(&self, x: f64, margin: f64, #[comptime] axis: usize) -> i32 {
        let origin = *self.lengths.index(comptime!(5 * axis));
        let cells = (x - origin) * *self.lengths.index(comptime!(5 * axis + 1)) + margin;
        i32::cast_from(clamp(cells.floor(), -2.0 * MAX_CELL_INDEX, 2.0 * MAX_CELL_INDEX))
    }

    /// The cell of a wrapped coordinate, which rounding must not move into the next image.
    pub fn find_own_cell(&self, x: f64, #[comptime] axis: usize) -> i32 {
        let cell = self.find_cell(x, 0.0, axis);
        let period_cells = *self.counts.index(comptime!(2 * axis + 1));
        select(period_cells > 0, min(cell, period_cells - 1), cell)
    }

    pub fn find_slot(&self, cell: i32, #[comptime] axis: usize) -> i32 {
        let remainder = cell % self.get_slot_count(axis);
        select(remainder < 0, remainder + self.get_slot_count(axis), remainder)
    }

    /// The translation from the box to its image that holds `cell`.
    pub fn find_image_shift(&self, cell: i32, #[comptime] axis: usize) -> f64 {
        let period_cells = max(*self.counts.index(comptime!(2 * axis + 1)), 1);
        let image = select(cell < 0, cell - period_cells + 1, cell) / period_cells;
        f64::cast_from(image) * self.get_period(axis)
    }
}
