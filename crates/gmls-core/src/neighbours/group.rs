//! Groups of targets that are searched and solved together.

use sciml_base::periodic::wrap_coordinate;

use super::cells::Cells;
use crate::lanes::{LANES, LaneMask, Lanes};

/// Up to eight targets, one per lane. Unused lanes repeat the last target.
#[derive(Clone, Default)]
pub(crate) struct TargetGroup {
    /// [axis].
    pub centre: Vec<Lanes>,
    pub rows: [usize; LANES],
    pub start_cells: [u32; LANES],
    pub active: LaneMask,
}

impl TargetGroup {
    /// One lane's target, broadcast to all lanes.
    pub fn broadcast_lane(&self, lane: usize) -> Self {
        Self {
            centre: self.centre.iter().map(|axis| Lanes::splat(axis[lane])).collect(),
            rows: [self.rows[lane]; LANES],
            start_cells: [self.start_cells[lane]; LANES],
            active: 1,
        }
    }

    /// The same targets, for a search in other `cells`.
    pub fn with_cells(&self, cells: &Cells) -> Self {
        // The targets are close together, so they use the same start cell.
        let first: Vec<f64> = self.centre.iter().map(|axis| axis[0]).collect();
        Self { start_cells: [cells.find_start_cell(&first); LANES], ..self.clone() }
    }

    /// `position` broadcast to all lanes, attributed to the target in `row`.
    pub fn from_position(cells: &Cells, periods: &[f64], position: &[f64], row: usize) -> Self {
        let wrapped: Vec<_> =
            position.iter().zip(periods).map(|(&x, &l)| wrap_coordinate(x, l)).collect();
        Self {
            start_cells: [cells.find_start_cell(&wrapped); LANES],
            centre: wrapped.into_iter().map(Lanes::splat).collect(),
            rows: [row; LANES],
            active: 1,
        }
    }
}
