//! The spatial index: searches over the cells and their periodic images.

use ndarray::ArrayView2;
use sciml_base::periodic::wrap_coordinate;

use super::{
    NeighbourLists, Ranking, TargetGroup, UNFILLED_DISTANCE,
    cells::{Cells, MAX_CELL_DIMENSION},
    kd_tree::KdTreeIndex,
    knn_candidates::KnnCandidates,
    traversal::{self, Visitor},
};
use crate::{
    Real,
    error::{Result, require_parameter},
    lanes::{LANES, Lanes},
};

/// The maximum number of periodic images that a radius may span.
pub const MAX_IMAGES: usize = 100_000;

/// Without a tree, a SIMD scan of up to this many points is faster than `kdtree`, even where that
/// prunes well.
const MAX_SCANNED_POINTS: usize = 30_000;

#[derive(Debug)]
pub(crate) struct SpatialIndex {
    pub cells: Cells,
    pub periods: Vec<f64>,
    pub(super) kd_tree: Option<KdTreeIndex>,
}

/// The largest squared distance whose root is at most `radius`.
pub fn compute_squared_limit(radius: f64) -> f64 {
    let mut limit = (radius * radius).min(UNFILLED_DISTANCE);
    while limit < UNFILLED_DISTANCE && limit.next_up().sqrt() <= radius {
        limit = limit.next_up();
    }
    limit
}

impl SpatialIndex {
    pub fn new<T: Real>(
        points: ArrayView2<T>,
        periods: &[f64],
        kept: impl Fn(usize) -> bool,
    ) -> Self {
        let cells = Cells::new(
            points.nrows(),
            periods.len(),
            kept,
            #[inline(always)]
            move |row, axis| wrap_coordinate(points[[row, axis]].to_double(), periods[axis]),
        );
        Self::from_cells(cells, periods)
    }

    pub(super) fn from_cells(cells: Cells, periods: &[f64]) -> Self {
        let use_kd_tree =
            periods.len() > MAX_CELL_DIMENSION && cells.rows.len() > MAX_SCANNED_POINTS;
        let kd_tree = use_kd_tree.then(|| KdTreeIndex::new(&cells));
        Self { cells, periods: periods.to_vec(), kd_tree }
    }

    /// The number of points that can be neighbours.
    pub fn len(&self) -> usize {
        self.cells.rows.len()
    }

    /// Finds the `count` smallest squared distances above `floor` from each target. In a periodic
    /// box, a distance of many periods is replaced by a lower bound.
    pub fn rank_distances(
        &self,
        group: &TargetGroup,
        count: usize,
        floor: Lanes,
        ranking: &mut Ranking,
    ) {
        // A point's own images bound the search along the shortest period.
        let shortest =
            self.periods.iter().filter(|&&period| period > 0.0).copied().reduce(f64::min);
        let max_distance = shortest
            .map_or(UNFILLED_DISTANCE, |period| compute_squared_limit(period * (count + 1) as f64));
        ranking.reset_ranks(count, floor, max_distance);
        self.fill_ranks(group, usize::MAX, ranking);
    }

    pub(super) fn fill_ranks(&self, group: &TargetGroup, count: usize, ranking: &mut Ranking) {
        let search = |centre: &[Lanes],
                      start_cells: Option<&[u32; LANES]>,
                      ranking: &mut Ranking| match &self.kd_tree {
            Some(tree) => tree.rank_distances(centre, ranking),
            None => traversal::search_cells(&self.cells, centre, start_cells, ranking),
        };
        search(&group.centre, Some(&group.start_cells), ranking);
        let bound = ranking.get_bound();
        self.visit_other_images(group, bound, count, |centre| search(centre, None, ranking));
    }

    /// Finds the `count` nearest points in one traversal. Returns false if the candidate slots
    /// overflow.
    pub(super) fn find_knn_candidates(
        &self,
        group: &TargetGroup,
        count: usize,
        candidates: &mut KnnCandidates,
    ) -> bool {
        candidates.reset_slots(count, self.periods.len());
        traversal::search_cells(&self.cells, &group.centre, Some(&group.start_cells), candidates);
        self.visit_other_images(group, candidates.get_bound(), count, |centre| {
            traversal::search_cells(&self.cells, centre, None, candidates);
        });
        candidates.convert_to_rows(&self.cells.rows);
        candidates.is_complete()
    }

    /// Lists the points whose squared distance is at most `bound`, once per periodic image. A lane
    /// that exceeds `limit` points is emptied and marked as overflowed.
    pub fn list_neighbours(
        &self,
        group: &TargetGroup,
        bound: Lanes,
        limit: usize,
        lists: &mut NeighbourLists,
    ) {
        lists.reset_lists(bound, limit);
        self.fill_lists(group, usize::MAX, lists);
    }

    pub(super) fn fill_lists(&self, group: &TargetGroup, count: usize, lists: &mut NeighbourLists) {
        let bound = lists.bound;
        let mut search = |centre: &[Lanes]| {
            match &self.kd_tree {
                Some(tree) => tree.list_neighbours(centre, lists),
                None => traversal::search_cells(&self.cells, centre, None, lists),
            }
            lists.end_image(centre);
        };
        search(&group.centre);
        self.visit_other_images(group, bound, count, search);
    }

    /// Calls `visit` with the targets shifted by each non-zero multiple of the periods that leaves
    /// a target within `bound` of the box and can contribute one of its `count` nearest points.
    fn visit_other_images(
        &self,
        group: &TargetGroup,
        bound: Lanes,
        count: usize,
        mut visit: impl FnMut(&[Lanes]),
    ) {
        if self.periods.iter().all(|&period| period == 0.0) {
            return;
        }
        let search_radius = Lanes::from_fn(|lane| bound[lane].max(0.0).sqrt() * (1.0 + 1e-9));
        // Beyond this shift, `count` images of the same point are nearer.
        let max_shift = (count / 2 + 1) as f64;
        let shifts_along = |(&centre, &period): (&Lanes, &f64)| {
            if period == 0.0 {
                return (0, 0);
            }
            let low = (centre - search_radius).0.into_iter().fold(f64::MAX, f64::min);
            let high = (centre + search_radius).0.into_iter().fold(f64::MIN, f64::max);
            (
                (low / period).floor().max(-max_shift) as i64,
                (high / period).floor().min(max_shift) as i64,
            )
        };
        let ranges = group.centre.iter().zip(&self.periods).map(shifts_along);
        if ranges.clone().all(|range| range == (0, 0)) {
            return;
        }
        let ranges: Vec<_> = ranges.collect();
        let mut shifts: Vec<_> = ranges.iter().map(|range| range.0).collect();
        let mut shifted = group.centre.clone();
        loop {
            if shifts.iter().any(|&shift| shift != 0) {
                for (axis, shifted) in shifted.iter_mut().enumerate() {
                    *shifted = group.centre[axis] - shifts[axis] as f64 * self.periods[axis];
                }
                visit(&shifted);
            }
            let Some(axis) = (0..shifts.len()).find(|&axis| shifts[axis] < ranges[axis].1) else {
                return;
            };
            shifts[axis] += 1;
            (0..axis).for_each(|earlier| shifts[earlier] = ranges[earlier].0);
        }
    }

    /// The number of periodic images of the box that a ball of this radius can intersect.
    pub fn count_images_within(&self, radius: f64) -> f64 {
        let periodic = self.periods.iter().filter(|&&period| period > 0.0);
        periodic.map(|period| (2.0 * radius / period).ceil() + 1.0).product()
    }

    pub fn check_radius(&self, radius: f64) -> Result<()> {
        require_parameter(
            radius >= 0.0 && radius.is_finite(),
            "the radius",
            radius,
            "finite and not negative",
        )?;
        let is_within_limit = self.count_images_within(radius) <= MAX_IMAGES as f64;
        let expected = format_args!("small enough to span at most {MAX_IMAGES} periodic boxes");
        require_parameter(is_within_limit, "the radius", radius, expected)
    }

    /// A lane's listed points as (squared distance, sorted index), in list order.
    pub fn iter_squared_distances<'a>(
        &'a self,
        lists: &'a NeighbourLists,
        lane: usize,
    ) -> impl Iterator<Item = (f64, usize)> + 'a {
        lists.iter_images(lane).flat_map(move |(sorted_indices, centre)| {
            let sorted_indices = sorted_indices.iter().map(|&sorted_index| sorted_index as usize);
            sorted_indices.map(move |sorted_index| {
                (self.cells.compute_squared_distance(sorted_index, centre, lane), sorted_index)
            })
        })
    }
}
