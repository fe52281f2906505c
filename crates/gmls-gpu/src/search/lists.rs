//! Neighbour lists: within a radius, and the k nearest.

use cubecl::prelude::*;
use gmls_core::rules::compute_squared_limit;
use sciml_base::periodic::compute_minimum_image;

use super::{
    cloud::DeviceCloud,
    cursor::Cursor,
    grid::Grid,
    levels::{Failure, Levels, Outcomes, SearchLevel},
};
use crate::{
    Buffer, Error, Result,
    error::require_argument,
    runtime::{Constant, LaunchSize::Threads, launch},
    sort::patch_rows,
    sparse::BlockMatrix,
};

/// The largest k, whose candidates a thread keeps in its own memory.
pub(crate) const MAX_RANK: usize = 256;

/// The first radius of a search for the k nearest, in cells, and its growth. A ball of one cell
/// holds k points on average, and one of 1.5 cells nearly always.
pub(crate) const SEARCH_GROWTH: f64 = 1.5;

/// A search for `rank` neighbours with more candidates than this moves to a finer level.
pub(crate) fn get_candidate_limit(rank: usize) -> u32 {
    256 * rank as u32
}

#[cube]
fn count_neighbours(sources: &Grid, targets: &Grid, squared_limit: f64, counts: &mut Array<u32>) {
    if ABSOLUTE_POS < targets.len {
        let mut cursor =
            Cursor::new(sources, &targets.load_point(ABSOLUTE_POS), squared_limit, u32::MAX);
        let mut count = 0u32;
        while cursor.advance(sources) {
            count += 1;
        }
        let row = targets.rows[ABSOLUTE_POS] as usize;
        counts[row] = count;
    }
}

/// The number of neighbours of each target row.
pub(crate) fn count_within(level: &SearchLevel, squared_limit: f64) -> Result<Buffer<u32>> {
    let targets = level.get_targets();
    let mut counts = targets.rows.get_gpu().allocate_buffer(targets.len())?;
    launch!(
        Threads(targets.len()),
        count_neighbours(&level.sources, targets, squared_limit, &mut counts)
    )?;
    Ok(counts)
}

#[cube]
fn list_neighbours(
    sources: &Grid,
    targets: &Grid,
    squared_limit: f64,
    row_offsets: &Array<u32>,
    columns: &mut Array<u32>,
    offsets: &mut Array<f64>,
) {
    if ABSOLUTE_POS < targets.len {
        let row = targets.rows[ABSOLUTE_POS] as usize;
        let mut cursor =
            Cursor::new(sources, &targets.load_point(ABSOLUTE_POS), squared_limit, u32::MAX);
        for entry in row_offsets[row] as usize..row_offsets[row + 1] as usize {
            cursor.advance(sources);
            columns[entry] = sources.rows[cursor.get_index()];
            #[unroll]
            for axis in 0..sources.lattice.dimension {
                offsets[entry * sources.lattice.dimension + axis] = cursor.offset[axis];
            }
        }
    }
}

/// Writes `rank` entries per target row, by insertion sort on (distance, row).
#[cube]
fn list_nearest(
    sources: &Grid,
    targets: &Grid,
    outcomes: &mut Outcomes,
    columns: &mut Array<u32>,
    offsets: &mut Array<f64>,
    #[comptime] rank: usize,
) {
    if ABSOLUTE_POS >= targets.len {
        terminate!();
    }
    let row = targets.rows[ABSOLUTE_POS] as usize;
    if !outcomes.is_pending(row) {
        terminate!();
    }
    let dimension = comptime!(sources.lattice.dimension);
    let centre = targets.load_point(ABSOLUTE_POS);
    let mut squares = Array::<f64>::new(comptime!(rank + 1));
    let mut neighbours = Array::<u32>::new(comptime!(rank + 1));
    let mut vectors = Array::<f64>::new(comptime!((rank + 1) * dimension));
    let mut radius = sources.lattice.cell_width * SEARCH_GROWTH;
    let mut failure = Failure::TOO_SPARSE.runtime();
    while failure == Failure::TOO_SPARSE && radius <= sources.lattice.get_max_radius() {
        let mut cursor =
            Cursor::new(sources, &centre, radius * radius, comptime!(get_candidate_limit(rank)));
        let mut count = 0usize;
        while cursor.advance(sources) {
            let square = cursor.get_squared_distance();
            let neighbour = sources.rows[cursor.get_index()];
            let mut slot = min(count, rank);
            while slot > 0 {
                if squares[slot - 1] < square
                    || squares[slot - 1] == square && neighbours[slot - 1] < neighbour
                {
                    break;
                }
                squares[slot] = squares[slot - 1];
                neighbours[slot] = neighbours[slot - 1];
                #[unroll]
                for axis in 0..dimension {
                    vectors[slot * dimension + axis] = vectors[(slot - 1) * dimension + axis];
                }
                slot -= 1;
            }
            squares[slot] = square;
            neighbours[slot] = neighbour;
            #[unroll]
            for axis in 0..dimension {
                vectors[slot * dimension + axis] = cursor.offset[axis];
            }
            count += 1;
        }
        if cursor.is_truncated() {
            failure = Failure::TOO_DENSE;
        } else if count >= rank {
            failure = 0;
        }
        radius *= SEARCH_GROWTH;
    }
    outcomes.record_outcome(row, failure);
    if failure == 0 {
        for slot in 0..rank {
            columns[row * rank + slot] = neighbours[slot];
            #[unroll]
            for axis in 0..dimension {
                offsets[(row * rank + slot) * dimension + axis] = vectors[slot * dimension + axis];
            }
        }
    }
}

impl DeviceCloud {
    /// The points within `radius` of each target, by default of each point. Each entry's block is
    /// the offset from the target to the point, which appears once per periodic image.
    ///
    /// # Errors
    /// If the radius is not positive, or the memory is exhausted.
    pub fn find_within(&self, targets: Option<&Self>, radius: f64) -> Result<BlockMatrix<f64>> {
        let (level, limit) =
            (SearchLevel::from_radius(self, targets, radius)?, compute_squared_limit(radius));
        let counts = count_within(&level, limit)?;
        let mut matrix = BlockMatrix::allocate_rows(
            &counts,
            level.get_target_order(),
            self.len(),
            self.get_dimension(),
        )?;
        launch!(
            Threads(counts.len()),
            list_neighbours(
                &level.sources,
                level.get_targets(),
                limit,
                &matrix.row_offsets,
                &mut matrix.columns,
                &mut matrix.weights
            )
        )?;
        Ok(matrix)
    }

    /// As [`find_within`](Self::find_within), for the `rank` nearest points, sorted by distance and
    /// then by row.
    ///
    /// # Errors
    /// If `rank` is 0, or exceeds 256 or the number of points.
    pub fn find_nearest(&self, targets: Option<&Self>, rank: usize) -> Result<BlockMatrix<f64>> {
        require_argument(
            (1..=self.len()).contains(&rank),
            "rank",
            "from 1 to the number of points",
        )?;
        if rank > MAX_RANK {
            return Err(Error::Unsupported("more than 256 nearest neighbours"));
        }
        let (gpu, dimension, row_count) =
            (self.get_gpu(), self.get_dimension(), targets.unwrap_or(self).len());
        let mut columns = gpu.allocate_buffer(row_count * rank)?;
        let mut weights = gpu.allocate_buffer(row_count * rank * dimension)?;
        let found =
            Levels::search_all(self, targets, self.estimate_radius(rank), |level, pass| {
                launch!(
                    Threads(row_count),
                    list_nearest(
                        &level.sources,
                        level.get_targets(),
                        pass,
                        &mut columns,
                        &mut weights,
                        Constant(rank)
                    )
                )
            })?;
        if let rows @ [_, ..] = &found.failed_rows[..] {
            let host = self.copy_to_host(targets)?;
            let (centres, points) = (host.select_targets(rows), host.cloud.to_points());
            let nearest = host.cloud.nearest(centres.view(), rank)?;
            let indices = Vec::from_iter(
                (0..rows.len()).flat_map(|index| nearest.get_indices(index)).copied(),
            );
            let compute_offset = |index: usize| {
                let (entry, axis) = (index / dimension, index % dimension);
                let offset =
                    points[[indices[entry] as usize, axis]] - centres[[entry / rank, axis]];
                compute_minimum_image(offset, self.periods[axis])
            };
            let offsets = Vec::from_iter((0..indices.len() * dimension).map(compute_offset));
            patch_rows(&mut columns, rank, rows, &indices)?;
            patch_rows(&mut weights, rank * dimension, rows, &offsets)?;
        }
        Ok(BlockMatrix {
            row_offsets: gpu
                .upload_slice(&Vec::from_iter((0..=row_count).map(|row| (row * rank) as u32)))?,
            row_order: found.levels[0].get_target_order(),
            columns,
            weights,
            column_count: self.len(),
            block_len: dimension,
        })
    }
}
