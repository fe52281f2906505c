//! The storage layout of all stencils: compressed sparse rows, in one chunk per parallel job.
//!
//! Rows stay in the spatial order in which they were solved. That saves a copy, and consecutive
//! rows read mostly the same samples, which stay in cache.

use std::sync::{Arc, OnceLock};

use crate::{
    UnsolvedTarget,
    lanes::{LaneMask, iter_lanes},
    local::LocalSolver,
    plan::Plan,
};

/// A sparsity pattern with `block_size` weights per neighbour. Operators from one fit share the
/// pattern.
#[derive(Clone, Debug)]
pub(super) struct StencilStorage<T> {
    pub pattern: Arc<Pattern>,
    /// Per chunk, the weights of its rows, concatenated.
    pub weights: Vec<Vec<T>>,
    pub block_size: usize,
}

impl<T> StencilStorage<T> {
    /// The neighbours and weights of one row of a chunk.
    #[inline(always)]
    pub fn get_row(&self, chunk: usize, row: usize) -> (&[u32], &[T]) {
        let Chunk { ends, neighbours, .. } = &self.pattern.chunks[chunk];
        let (start, end) = (row.checked_sub(1).map_or(0, |previous| ends[previous]), ends[row]);
        let weights = &self.weights[chunk][start * self.block_size..end * self.block_size];
        (&neighbours[start..end], weights)
    }

    /// The neighbours and weights of `target`; `None` if it is unsolved or out of bounds.
    #[inline]
    pub fn find_stencil(&self, target: usize) -> Option<(&[u32], &[T])> {
        self.pattern.find_row(target).map(|(chunk, row)| self.get_row(chunk, row))
    }
}

/// The neighbours of all targets. Each target is in exactly one of `chunks`, `duplicates` and
/// `unsolved`.
#[derive(Debug)]
pub(super) struct Pattern {
    pub source_count: usize,
    pub target_count: usize,
    pub chunks: Vec<Chunk>,
    /// (target, the coincident target whose stencil it uses).
    pub duplicates: Vec<(usize, usize)>,
    pub unsolved: Vec<UnsolvedTarget>,
    /// (chunk, row) per target, built on first use: products do not need it.
    locations: OnceLock<Vec<Option<(u32, u32)>>>,
}

impl Pattern {
    pub fn new(
        source_count: usize,
        chunks: Vec<Chunk>,
        duplicates: Vec<(usize, usize)>,
        unsolved: Vec<UnsolvedTarget>,
    ) -> Self {
        let row_count: usize = chunks.iter().map(|chunk| chunk.targets.len()).sum();
        let target_count = row_count + duplicates.len() + unsolved.len();
        Self {
            source_count,
            target_count,
            chunks,
            duplicates,
            unsolved,
            locations: OnceLock::new(),
        }
    }

    /// The chunk and row of `target`; `None` if it is unsolved or out of bounds.
    #[inline]
    pub fn find_row(&self, target: usize) -> Option<(usize, usize)> {
        let (chunk, row) = (*self.locations.get_or_init(|| self.locate_targets()).get(target)?)?;
        Some((chunk as usize, row as usize))
    }

    fn locate_targets(&self) -> Vec<Option<(u32, u32)>> {
        let mut locations = vec![None; self.target_count];
        for (chunk, chunk_index) in self.chunks.iter().zip(0..) {
            for (&target, row) in chunk.targets.iter().zip(0..) {
                locations[target as usize] = Some((chunk_index, row));
            }
        }
        self.duplicates.iter().for_each(|&(target, first)| locations[target] = locations[first]);
        locations
    }
}

/// The rows of one job.
#[derive(Clone, Debug, Default)]
pub(super) struct Chunk {
    /// The target of each row.
    pub targets: Vec<u32>,
    /// The end offset of each row in `neighbours`.
    pub ends: Vec<usize>,
    pub neighbours: Vec<u32>,
}

impl Chunk {
    /// Appends one row for each of the `lanes` of `local`.
    pub fn append_rows(&mut self, plan: &Plan, local: &LocalSolver, lanes: LaneMask) {
        let rows = &plan.cloud.index.cells.rows;
        for lane in iter_lanes(lanes) {
            let sorted_indices = local.patch.lists.get_sorted_indices(lane);
            self.neighbours.extend(sorted_indices.iter().map(|&index| rows[index as usize]));
            self.targets.push(local.group.rows[lane] as u32);
            self.ends.push(self.neighbours.len());
        }
    }
}
