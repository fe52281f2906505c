//! Search with `kdtree`, for dimensions above the limit of the cell tree.

use kdtree::{KdTree, distance::squared_euclidean};
use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;

use super::{NeighbourLists, Ranking, cells::Cells};
use crate::lanes::{LANES, Lanes};

const COORDINATE_INVARIANT: &str = "coordinates were checked to be finite and of one dimension";

#[derive(Debug)]
pub(super) struct KdTreeIndex(KdTree<f64, u32, Box<[f64]>>);

fn extract_position(centre: &[Lanes], lane: usize) -> Vec<f64> {
    centre.iter().map(|axis| axis[lane]).collect()
}

impl KdTreeIndex {
    pub fn new(cells: &Cells) -> Self {
        // `kdtree` does not rebalance, so sorted input would degenerate it into a list.
        let mut sorted_indices: Vec<usize> = (0..cells.rows.len()).collect();
        sorted_indices.shuffle(&mut ChaCha8Rng::seed_from_u64(0));
        let mut tree = KdTree::new(cells.dimension);
        for sorted_index in sorted_indices {
            let point =
                (0..cells.dimension).map(|axis| cells.get_coordinate(sorted_index, axis)).collect();
            tree.add(point, sorted_index as u32).expect(COORDINATE_INVARIANT);
        }
        Self(tree)
    }

    pub fn rank_distances(&self, centre: &[Lanes], ranking: &mut Ranking) {
        for lane in 0..LANES {
            let (position, floor) = (extract_position(centre, lane), ranking.floor[lane]);
            let bound = ranking.get_bound()[lane];
            let nearest =
                self.0.iter_nearest_within_radius(&position, Some(bound), &squared_euclidean);
            let mut squares =
                nearest.expect(COORDINATE_INVARIANT).map(|(square, _)| square).peekable();
            ranking.coincident |=
                u8::from(squares.peek().is_some_and(|&first| first <= floor)) << lane;
            let squares = squares.filter(|&square| square > floor).take(ranking.smallest.len());
            ranking.merge_candidates(lane, squares.collect());
        }
    }

    pub fn list_neighbours(&self, centre: &[Lanes], lists: &mut NeighbourLists) {
        for lane in 0..LANES {
            let bound = lists.bound[lane];
            if bound >= 0.0 {
                let found =
                    self.0.within(&extract_position(centre, lane), bound, &squared_euclidean);
                found
                    .expect(COORDINATE_INVARIANT)
                    .into_iter()
                    .for_each(|(_, &sorted_index)| lists.push(lane, sorted_index));
            }
        }
    }
}
