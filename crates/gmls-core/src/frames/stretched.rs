//! Points whose nearest points lie on a line or in a plane, and the steps to the next ones.

use rayon::prelude::*;

use crate::{
    Cloud, Result,
    least_squares::dot,
    principal_axes::{
        PointTable, PrincipalAxes, THIN_FRACTION, Vector, add_scaled, normalise_vector,
    },
};

/// The search for the next line doubles its reach at most this often: aspect ratios of ten million.
const MAX_DOUBLINGS: i32 = 24;

/// The neighbourhoods of this many points are searched at once.
const POINTS_PER_BATCH: usize = 1 << 14;

/// This many nearest points are a line too, if their width is below this fraction of their length.
pub(super) const LINE_POINT_COUNT: usize = 5;
const STRAIGHT_FRACTION: f64 = 0.01;

/// In a graded line, each gap differs from the last by more than this fraction.
const MIN_GRADING: f64 = 0.005;

/// A row, and the rows of its neighbourhood.
pub(super) type Neighbourhood = (usize, Vec<u32>);

/// The number of nearest points whose spreads tell a stretched neighbourhood.
pub(super) fn count_shape_points(cloud: &Cloud) -> usize {
    (if cloud.get_dimension() == 2 { 9 } else { 15 }).min(cloud.len())
}

/// A point whose nearest points lie on a line or in a plane.
#[derive(Clone)]
pub(super) struct StretchedPoint {
    pub row: usize,
    /// The directions of that line or plane, and then those of `steps`. They are orthonormal.
    pub spanned: Vec<Vector>,
    /// The offsets to the next lines or planes.
    pub steps: Vec<Vector>,
    /// The spacing within the line or plane.
    pub spacing: f64,
    /// Whether that spacing grows steadily.
    pub is_graded: bool,
}

impl StretchedPoint {
    fn remove_spanned(&self, vector: Vector) -> Vector {
        self.spanned.iter().fold(vector, |rest, &axis| add_scaled(rest, -dot(&rest, &axis), axis))
    }

    /// The spacing along each direction of `spanned`.
    pub fn list_spacings(&self) -> impl Iterator<Item = f64> {
        let own = std::iter::repeat_n(self.spacing, self.spanned.len() - self.steps.len());
        own.chain(self.steps.iter().map(|step| dot(step, step).sqrt()))
    }

    /// The offsets of up to `reach` of each step in both directions, with the point's row.
    pub fn list_sites(&self, reach: usize) -> impl Iterator<Item = (usize, Vector)> {
        let side = 2 * reach + 1;
        (0..side.pow(self.steps.len() as u32)).map(move |site| {
            let multiples = [site % side, site / side].map(|index| index as f64 - reach as f64);
            let terms = self.steps.iter().zip(multiples);
            (self.row, terms.fold([0.0; 3], |sum, (&step, factor)| add_scaled(sum, factor, step)))
        })
    }
}

/// Whether each gap between `offsets` along `direction` exceeds the last by about the same factor.
fn has_graded_gaps(offsets: &[Vector], direction: Vector) -> bool {
    let mut heights = Vec::from_iter(offsets.iter().map(|offset| dot(offset, &direction)));
    heights.sort_unstable_by(f64::total_cmp);
    let mut growths = heights.windows(3).map(|it| ((it[2] - it[1]) / (it[1] - it[0])).ln());
    let first = growths.next().unwrap_or(0.0);
    first.abs() > MIN_GRADING && growths.all(|growth| (0.5..2.0).contains(&(growth / first)))
}

/// Those of `rows` that are stretched, without their steps.
pub(super) fn classify_points(
    cloud: &Cloud,
    table: &PointTable,
    rows: &[usize],
) -> Result<Vec<StretchedPoint>> {
    let count = count_shape_points(cloud);
    let nearest = cloud.nearest(table.select_rows(rows).view(), count)?;
    let classify_point = |(index, &row): (usize, &usize)| {
        let offsets = table.list_offsets(row, nearest.get_indices(index));
        let (few, mut axes) = (&offsets[..LINE_POINT_COUNT], PrincipalAxes::new(&offsets));
        let (mut wide_count, mut count) = (axes.count_wide_axes(THIN_FRACTION), count);
        if wide_count > 1 {
            let line = PrincipalAxes::new(few);
            if line.count_wide_axes(STRAIGHT_FRACTION) == 1 {
                (axes, wide_count, count) = (line, 1, LINE_POINT_COUNT);
            }
        }
        // The root mean square of `count` points of unit spacing, along a line or across a disc.
        let unit_spread = match wide_count {
            1 => ((count * count - 1) as f64 / 12.0).sqrt(),
            _ => (count as f64 / (4.0 * std::f64::consts::PI)).sqrt(),
        };
        (1..cloud.get_dimension()).contains(&wide_count).then(|| StretchedPoint {
            row,
            spanned: axes.directions[..wide_count].to_vec(),
            steps: Vec::new(),
            spacing: axes.spreads[0] / unit_spread,
            is_graded: has_graded_gaps(few, axes.directions[0]),
        })
    };
    Ok(rows.par_iter().enumerate().filter_map(classify_point).collect())
}

/// Finds the shortest steps to other lines or planes, until each point spans all axes or fails.
pub(super) fn find_steps(
    cloud: &Cloud,
    table: &PointTable,
    points: &mut [StretchedPoint],
) -> Result<()> {
    (1..cloud.get_dimension()).try_for_each(|_| find_next_steps(cloud, table, points))
}

fn find_next_steps(cloud: &Cloud, table: &PointTable, points: &mut [StretchedPoint]) -> Result<()> {
    let dimension = cloud.get_dimension();
    let mut pending =
        Vec::from_iter(points.iter_mut().filter(|point| point.spanned.len() < dimension));
    for doubling in 1..=MAX_DOUBLINGS {
        let create_queries = |point: &&mut StretchedPoint| {
            let axes = (0..dimension).map(|axis| {
                point.remove_spanned(std::array::from_fn(|other| f64::from(other == axis)))
            });
            let free = axes.max_by(|a, b| dot(a, a).total_cmp(&dot(b, b))).unwrap_or_default();
            let reach = point.spacing * 2f64.powi(doubling);
            [reach, -reach].map(|factor| (point.row, normalise_vector(free).map(|x| factor * x)))
        };
        let queries = Vec::from_iter(pending.iter().flat_map(create_queries));
        let nearest = cloud.nearest(table.translate_rows(&queries).view(), 1)?;
        let mut end = 0;
        pending.retain_mut(|point| {
            end += 2;
            let find_step = |query: usize| {
                let step = point
                    .remove_spanned(table.compute_offset(point.row, nearest.get_indices(query)[0]));
                (dot(&step, &step) > 0.25 * dot(&queries[query].1, &queries[query].1))
                    .then_some(step)
            };
            let Some(step) = (end - 2..end).find_map(find_step) else { return true };
            point.spanned.push(normalise_vector(step));
            point.steps.push(step);
            false
        });
    }
    Ok(())
}

/// For each point with all its steps, the nearest points on its own line or plane and on the
/// `order` next ones on each side.
pub(super) fn list_lattice_neighbourhoods(
    cloud: &Cloud,
    table: &PointTable,
    points: &[StretchedPoint],
    order: usize,
) -> Result<Vec<Neighbourhood>> {
    let (dimension, side, mut neighbourhoods) = (cloud.get_dimension(), 2 * order + 1, Vec::new());
    for step_count in 1..dimension {
        let is_complete = |point: &&StretchedPoint| {
            point.spanned.len() == dimension && point.steps.len() == step_count
        };
        let site_count = side.pow(step_count as u32);
        let count = if dimension - step_count == 1 { side } else { side * side / 2 + 1 };
        for batch in Vec::from_iter(points.iter().filter(is_complete)).chunks(POINTS_PER_BATCH) {
            let sites = Vec::from_iter(batch.iter().flat_map(|point| point.list_sites(order)));
            let found =
                cloud.nearest(table.translate_rows(&sites).view(), count.min(cloud.len()))?;
            neighbourhoods.par_extend(batch.par_iter().enumerate().map(|(index, point)| {
                let sites = index * site_count..(index + 1) * site_count;
                let mut rows =
                    Vec::from_iter(sites.flat_map(|site| found.get_indices(site)).copied());
                rows.sort_unstable();
                rows.dedup();
                (point.row, rows)
            }));
        }
    }
    Ok(neighbourhoods)
}
