//! Boundary layers without cells: columns of points that stand on a wall.
//!
//! Between two columns a curved wall departs from its tangent by many cell heights. So neighbours
//! are matched by their layer above the wall, not by their distance.

use std::ops::Range;

use rayon::prelude::*;

use super::stretched::{LINE_POINT_COUNT, Neighbourhood, StretchedPoint, find_steps};
use crate::{
    Cloud, Result,
    least_squares::dot,
    principal_axes::{PointTable, Vector, normalise_vector},
};

/// A line ends on a wall if its spacing there is below this fraction of its largest, or if it is
/// shorter than this many steps to the next line.
const MAX_WALL_SPACING_FRACTION: f64 = 0.5;
const MAX_UNGRADED_STEPS: f64 = 3.0;

/// The directions of adjacent columns have a cosine above this, unlike those of opposite walls.
const MIN_COSINE: f64 = 0.3;

/// A line of points, from one of its ends.
struct Column {
    /// The end, with its steps to other columns.
    foot: StretchedPoint,
    direction: Vector,
    /// Each point's distance from the foot, ascending, and its row.
    members: Vec<(f64, u32)>,
}

impl Column {
    fn is_on_wall(&self) -> bool {
        let gaps = Vec::from_iter(self.members.windows(2).map(|pair| pair[1].0 - pair[0].0));
        let step = self.foot.steps.first().map_or(0.0, |step| dot(step, step).sqrt());
        self.foot.spanned.len() > 1
            && (gaps.iter().any(|gap| gaps[0] < MAX_WALL_SPACING_FRACTION * gap)
                && gaps.iter().take(4).is_sorted_by(|a, b| **a < 1.01 * **b)
                || gaps.iter().sum::<f64>() < MAX_UNGRADED_STEPS * step)
    }

    /// The rows of these `layers`, if the column has them all.
    fn select_layers(&self, layers: Range<usize>) -> impl Iterator<Item = u32> {
        self.members.get(layers).unwrap_or_default().iter().map(|member| member.1)
    }
}

/// Groups `points` into lines: the connected components of their nearest points.
fn group_lines<'a>(
    cloud: &Cloud,
    table: &PointTable,
    points: &[&'a StretchedPoint],
) -> Result<Vec<Vec<&'a StretchedPoint>>> {
    let rows = Vec::from_iter(points.iter().map(|point| point.row));
    let nearest = cloud.nearest(table.select_rows(&rows).view(), LINE_POINT_COUNT)?;
    let mut parents = Vec::from_iter(0..cloud.len());
    let find_root = |parents: &mut [usize], mut row: usize| {
        while parents[row] != row {
            (parents[row], row) = (parents[parents[row]], parents[row]);
        }
        row
    };
    for (index, &row) in rows.iter().enumerate() {
        for &other in nearest.get_indices(index) {
            let roots = [row, other as usize].map(|row| find_root(&mut parents, row));
            parents[roots[0].max(roots[1])] = roots[0].min(roots[1]);
        }
    }
    let mut keyed =
        Vec::from_iter(points.iter().map(|&point| (find_root(&mut parents, point.row), point)));
    keyed.sort_by_key(|entry| entry.0);
    Ok(keyed.chunk_by(|a, b| a.0 == b.0).map(|line| line.iter().map(|it| it.1).collect()).collect())
}

/// Each line of `points`, once from each of its ends that is on a wall.
fn find_columns(
    cloud: &Cloud,
    table: &PointTable,
    points: &[StretchedPoint],
) -> Result<Vec<Column>> {
    let on_lines = Vec::from_iter(points.iter().filter(|point| point.spanned.len() == 1));
    let mut columns = Vec::new();
    for mut line in group_lines(cloud, table, &on_lines)?.into_iter().filter(|line| line.len() > 4)
    {
        let (origin, axis) = (line[0].row, line[0].spanned[0]);
        let project =
            |point: &StretchedPoint| dot(&table.compute_offset(origin, point.row as u32), &axis);
        line.sort_by(|a, b| project(a).total_cmp(&project(b)));
        for _ in 0..2 {
            let offsets =
                line.iter().map(|point| table.compute_offset(line[0].row, point.row as u32));
            let heights = offsets.map(|offset| dot(&offset, &offset).sqrt());
            columns.push(Column {
                foot: line[0].clone(),
                direction: normalise_vector(table.compute_offset(line[0].row, line[2].row as u32)),
                members: heights.zip(line.iter().map(|point| point.row as u32)).collect(),
            });
            line.reverse();
        }
    }
    let mut feet = Vec::from_iter(columns.iter().map(|column| column.foot.clone()));
    find_steps(cloud, table, &mut feet)?;
    columns.iter_mut().zip(feet).for_each(|(column, foot)| column.foot = foot);
    columns.retain(Column::is_on_wall);
    Ok(columns)
}

/// For each of `points` that is in a column: the points within `order` layers and `order`
/// columns of it.
pub(super) fn list_column_neighbourhoods(
    cloud: &Cloud,
    table: &PointTable,
    points: &[StretchedPoint],
    order: usize,
) -> Result<Vec<Neighbourhood>> {
    let columns = find_columns(cloud, table, points)?;
    if columns.len() < 2 {
        return Ok(Vec::new());
    }
    let rows = Vec::from_iter(columns.iter().map(|column| column.foot.row));
    let feet = Cloud::periodic(table.select_rows(&rows).view(), &table.periods)?;
    let sites = Vec::from_iter(columns.iter().flat_map(|column| column.foot.list_sites(order)));
    let found = feet.nearest(table.translate_rows(&sites).view(), 2)?;
    let (mut site_indices, mut adjacent) = (0.., Vec::new());
    // A line between two walls is in two columns, and each point takes the nearer foot.
    let mut lowest = vec![(f64::INFINITY, 0, 0); cloud.len()];
    for (index, column) in columns.iter().enumerate() {
        let is_parallel = |&&other: &&u32| {
            dot(&columns[other as usize].direction, &column.direction) > MIN_COSINE
        };
        let own_sites = site_indices.by_ref().take(column.foot.list_sites(order).count());
        let mut others = Vec::from_iter(
            own_sites.filter_map(|site| found.get_indices(site).iter().find(is_parallel)),
        );
        others.sort_unstable();
        others.dedup();
        if others.len() >= 3usize.pow(table.get_dimension() as u32 - 1) {
            for (layer, &(height, row)) in column.members.iter().enumerate() {
                if height < lowest[row as usize].0 {
                    lowest[row as usize] = (height, index, layer);
                }
            }
        }
        adjacent.push(others);
    }
    let list_neighbourhood = |(row, &(height, index, layer)): (usize, &(f64, usize, usize))| {
        let others = || adjacent[index].iter().map(|&&other| &columns[other as usize]);
        let end = others().map(|other| other.members.len()).fold(layer + order + 1, usize::min);
        let layers = layer.saturating_sub(order)..end;
        (height.is_finite() && end > layer)
            .then(|| (row, others().flat_map(|it| it.select_layers(layers.clone())).collect()))
    };
    Ok(lowest.par_iter().enumerate().filter_map(list_neighbourhood).collect())
}
