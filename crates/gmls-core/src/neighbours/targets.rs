//! Targets in an order that keeps each group of eight close together.

use std::ops::Range;

use ndarray::ArrayView2;
use rayon::prelude::*;
use sciml_base::periodic::wrap_coordinate;

use super::{SpatialIndex, TargetGroup};
use crate::{
    Real,
    coordinates::check_coordinates,
    error::{Error, Result},
    lanes::{LANES, LaneMask, Lanes},
};

#[derive(Clone, Debug)]
pub(crate) enum Targets {
    /// The indexed points themselves.
    Samples,
    Other {
        /// [row, axis], wrapped.
        positions: Vec<f64>,
        /// (start cell, row), ascending.
        order: Vec<(u32, u32)>,
    },
}

impl Targets {
    pub fn new<T: Real>(index: &SpatialIndex, targets: ArrayView2<T>) -> Result<Self> {
        let dimension = index.periods.len();
        if targets.ncols() != dimension {
            let expected = format!("[M, {dimension}], as the samples are in {dimension}D");
            return Err(Error::from_shape("targets", targets.shape(), expected));
        }
        check_coordinates("targets", targets)?;
        let wrapped = |k: usize| {
            wrap_coordinate(
                targets[[k / dimension, k % dimension]].to_double(),
                index.periods[k % dimension],
            )
        };
        let positions = (0..targets.len()).into_par_iter().with_min_len(1 << 14).map(wrapped);
        Ok(Self::from_wrapped(index, positions.collect()))
    }

    /// As [`new`](Self::new), but targets that are the indexed points need no sorting.
    pub fn from_query_points<T: Real>(
        index: &SpatialIndex,
        targets: ArrayView2<T>,
    ) -> Result<Self> {
        let is_cloud_point = |(sorted_index, &row): (usize, &u32)| {
            (0..targets.ncols()).fold(true, |all, axis| {
                all & (targets[[row as usize, axis]].to_double()
                    == index.cells.get_coordinate(sorted_index, axis))
            })
        };
        let rows = index.cells.rows.par_iter().enumerate().with_min_len(1 << 14);
        match targets.dim() == (index.len(), index.periods.len()) && rows.all(is_cloud_point) {
            true => Ok(Self::Samples),
            false => Self::new(index, targets),
        }
    }

    /// From positions [row, axis] that are already validated and wrapped.
    pub fn from_wrapped(index: &SpatialIndex, positions: Vec<f64>) -> Self {
        let rows = positions.par_chunks(index.periods.len()).enumerate().with_min_len(1024);
        let mut order: Vec<_> =
            rows.map(|(row, x)| (index.cells.find_start_cell(x), row as u32)).collect();
        order.par_sort_unstable_by_key(|&(start_cell, row)| {
            u64::from(start_cell) << 32 | u64::from(row)
        });
        Self::Other { positions, order }
    }

    pub fn len(&self, index: &SpatialIndex) -> usize {
        match self {
            Self::Samples => index.len(),
            Self::Other { order, .. } => order.len(),
        }
    }

    /// Ranges of whole groups, one per parallel job. They depend only on the target count, so
    /// results are independent of the thread count.
    pub fn split_into_jobs(
        &self,
        index: &SpatialIndex,
    ) -> impl IndexedParallelIterator<Item = Range<usize>> + use<> {
        let len = self.len(index);
        let size = (len / 64).clamp(64, 2048).next_multiple_of(LANES);
        (0..len).into_par_iter().step_by(size).map(move |start| start..len.min(start + size))
    }

    /// Loads the targets from `start` on, in search order.
    pub fn load_group(&self, index: &SpatialIndex, start: usize, group: &mut TargetGroup) {
        let dimension = index.periods.len();
        let count = (self.len(index) - start).min(LANES);
        group.active = LaneMask::MAX >> (LANES - count);
        group.centre.resize(dimension, Lanes::ZERO);
        for lane in 0..LANES {
            let sorted_index = start + lane.min(count - 1);
            let (start_cell, row) = match self {
                Self::Samples => ((sorted_index / LANES) as u32, index.cells.rows[sorted_index]),
                Self::Other { order, .. } => order[sorted_index],
            };
            (group.start_cells[lane], group.rows[lane]) = (start_cell, row as usize);
            for (axis, centre) in group.centre.iter_mut().enumerate() {
                centre[lane] = match self {
                    Self::Samples => index.cells.get_coordinate(sorted_index, axis),
                    Self::Other { positions, .. } => positions[row as usize * dimension + axis],
                };
            }
        }
    }
}
