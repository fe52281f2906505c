//! The sorted neighbours of one group of targets.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use super::{
    NeighbourLists, Ranking, SpatialIndex, TargetGroup, UNFILLED_DISTANCE,
    knn_candidates::KnnCandidates, sorting::Sorter,
};
use crate::lanes::{LANES, Lanes, dispatch_simd, iter_lanes};

/// More ties for the last rank than any lattice produces.
const MAX_TIES: usize = 256;

#[derive(Clone, Debug, Default)]
pub(crate) struct NeighbourChunk {
    pub rows: Vec<u32>,
    pub distances: Vec<f64>,
}

impl NeighbourChunk {
    /// Appends squared distances; their roots are taken once the chunk is complete.
    #[inline(always)]
    fn extend(&mut self, sorted: impl Iterator<Item = (f64, u32)> + Clone) {
        self.rows.extend(sorted.clone().map(|(_, row)| row));
        self.distances.extend(sorted.map(|(square, _)| square));
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Query {
    Nearest(usize),
    /// A squared radius.
    Within(f64),
}

/// The sorted neighbours by target position, so that duplicate targets sort a large tie only once.
pub(crate) type TieCache = Mutex<HashMap<Vec<u64>, Vec<(f64, u32)>>>;

/// The end offset of each lane's neighbours in a chunk.
pub(crate) type EndOffsets = [usize; LANES];

/// One thread's scratch space.
#[derive(Default)]
pub(crate) struct Searcher {
    pub group: TargetGroup,
    candidates: KnnCandidates,
    ranking: Ranking,
    lists: [NeighbourLists; 2],
    sorter: Sorter,
}

impl Searcher {
    /// Appends each target's neighbours to `chunk`, and returns their end offsets.
    pub fn search_group(
        &mut self,
        index: &SpatialIndex,
        query: Query,
        ties: &TieCache,
        chunk: &mut NeighbourChunk,
    ) -> EndOffsets {
        match query {
            Query::Within(square) => {
                self.append_within_bound(index, Lanes::splat(square), usize::MAX, ties, chunk)
            }
            Query::Nearest(count) => {
                let use_candidates =
                    KnnCandidates::is_applicable(count, &index.periods) && index.kd_tree.is_none();
                if use_candidates
                    && index.find_knn_candidates(&self.group, count, &mut self.candidates)
                {
                    return self.append_candidates(count, chunk);
                }
                self.ranking.reset_ranks(count, Lanes::splat(-1.0), UNFILLED_DISTANCE);
                index.fill_ranks(&self.group, count, &mut self.ranking);
                self.append_within_bound(index, self.ranking.get_bound(), count, ties, chunk)
            }
        }
    }

    fn append_candidates(&mut self, count: usize, chunk: &mut NeighbourChunk) -> EndOffsets {
        let (tied, mut ends) = (dispatch_simd!(_ => self.candidates.find_tied_lanes()), [0; LANES]);
        for lane in iter_lanes(self.group.active) {
            if tied >> lane & 1 == 0 {
                chunk.extend(self.candidates.iter_nearest(lane));
            } else {
                let sorted = self.sorter.break_ties(&self.candidates, lane, count);
                chunk.extend(sorted.iter().copied());
            }
            ends[lane] = chunk.rows.len();
        }
        ends
    }

    /// Appends the `max_count` nearest of the points within `bound`.
    fn append_within_bound(
        &mut self,
        index: &SpatialIndex,
        bound: Lanes,
        max_count: usize,
        ties: &TieCache,
        chunk: &mut NeighbourChunk,
    ) -> EndOffsets {
        let (Self { group, lists: [lists, single_target], sorter, .. }, mut ends) =
            (self, [0; LANES]);
        lists.reset_lists(bound, max_count.saturating_add(MAX_TIES));
        index.fill_lists(group, max_count, lists);
        for lane in iter_lanes(group.active) {
            if lists.overflowed >> lane & 1 == 0 {
                chunk.extend(sorter.sort_list(index, lists, lane, max_count).iter().copied());
            } else {
                let position_bits = Vec::from_iter(group.centre.iter().map(|x| x[lane].to_bits()));
                let mut ties = ties.lock().unwrap_or_else(PoisonError::into_inner);
                let sorted = ties.entry(position_bits).or_insert_with(|| {
                    let bound = Lanes::from_fn(|other| if other == 0 { bound[lane] } else { -1.0 });
                    single_target.reset_lists(bound, usize::MAX);
                    index.fill_lists(&group.broadcast_lane(lane), max_count, single_target);
                    sorter.sort_list(index, single_target, 0, max_count).to_vec()
                });
                chunk.extend(sorted.iter().copied());
            }
            ends[lane] = chunk.rows.len();
        }
        ends
    }
}
