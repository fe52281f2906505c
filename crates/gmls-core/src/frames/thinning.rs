//! Lines and sheets that are sampled far more densely than the fits can use.

use std::collections::HashSet;

use ndarray::{Array1, ArrayView1, ArrayView2, Axis};
use rayon::prelude::*;

use super::stretched::{StretchedPoint, classify_points, count_shape_points};
use crate::{
    Cloud, Result,
    least_squares::dot,
    measured::compute_median,
    principal_axes::{PointTable, PrincipalAxes},
};

/// A wall is left behind after this many steps to the nearest point outside it.
const WALL_CLEARANCE_STEPS: f64 = 4.0;

/// A dense wall is thinned to this multiple of the spread of the volume's nearest points.
const WALL_SPACING_FACTOR: f64 = 0.7;

/// Scan lines are thinned to this fraction of the distance between them.
const LINE_SPACING_FRACTION: f64 = 0.5;

/// The distances between scan lines vary by less than this factor around their median.
const MAX_STEP_VARIATION: f64 = 3.0;

/// The thinned lines resolve a field whose linear interpolation errs by less than this fraction of
/// its spread, beyond the noise.
const MAX_INTERPOLATION_ERROR: f64 = 0.1;

/// A voxel with fewer points is never thinned.
const MIN_CROWDED_COUNT: usize = 3;

/// The spacing to which to thin, if most `probes` lie on or near a wall beside a regular cloud.
pub(super) fn measure_volume_beside_wall(
    cloud: &Cloud,
    table: &PointTable,
    probes: &[StretchedPoint],
) -> Result<Option<f64>> {
    let leave_wall =
        |probe: &StretchedPoint| (probe.row, probe.steps[0].map(|x| WALL_CLEARANCE_STEPS * x));
    let sites = table.translate_rows(&Vec::from_iter(probes.iter().map(leave_wall)));
    let nearest = cloud.nearest(sites.view(), 1)?;
    let mut rows =
        Vec::from_iter((0..nearest.len()).map(|site| nearest.get_indices(site)[0] as usize));
    let stretched =
        HashSet::<usize>::from_iter(classify_points(cloud, table, &rows)?.iter().map(|it| it.row));
    rows.retain(|row| !stretched.contains(row));
    if 2 * rows.len() <= probes.len() {
        return Ok(None);
    }
    let nearest = cloud.nearest(table.select_rows(&rows).view(), count_shape_points(cloud))?;
    let measure_spread = |(index, &row): (usize, &usize)| {
        PrincipalAxes::new(&table.list_offsets(row, nearest.get_indices(index))).spreads[1]
    };
    Ok(Some(WALL_SPACING_FACTOR * compute_median(rows.iter().enumerate().map(measure_spread))))
}

/// The spacing to which to thin, if `probes` lie on evenly spread lines or sheets along which the
/// `samples` vary no faster than their distance resolves.
pub(super) fn measure_oversampled_lines(
    cloud: &Cloud,
    table: &PointTable,
    probes: &[StretchedPoint],
    samples: ArrayView2<f64>,
) -> Result<Option<f64>> {
    let steps = || probes.iter().flat_map(|probe| &probe.steps).map(|step| dot(step, step).sqrt());
    let (step, spacing) =
        (compute_median(steps()), LINE_SPACING_FRACTION * compute_median(steps()));
    if steps().filter(|other| (other / step).ln().abs() > MAX_STEP_VARIATION.ln()).count() * 10
        > probes.len()
    {
        return Ok(None);
    }
    let list_sites = |probe: &StretchedPoint| {
        [spacing, -spacing, 2.0 * probe.spacing, -2.0 * probe.spacing]
            .map(|reach| (probe.row, probe.spanned[0].map(|x| reach * x)))
    };
    let nearest = cloud.nearest(
        table.translate_rows(&Vec::from_iter(probes.iter().flat_map(list_sites))).view(),
        1,
    )?;
    let is_resolved = |values: ArrayView1<f64>| {
        let measure_error = |first_site: usize| {
            let squares = probes.iter().enumerate().map(|(index, probe)| {
                let rows = [0, 1].map(|side| nearest.get_indices(4 * index + first_site + side)[0]);
                let [ahead, behind] =
                    rows.map(|row| dot(&table.compute_offset(probe.row, row), &probe.spanned[0]));
                let [first, second] = rows.map(|row| values[row as usize] - values[probe.row]);
                ((first * behind - second * ahead) / (behind - ahead)).powi(2)
            });
            squares.filter(|square| square.is_finite()).sum::<f64>() / probes.len() as f64
        };
        let own = Array1::from_iter(
            probes.iter().map(|probe| values[probe.row]).filter(|it| it.is_finite()),
        );
        own.is_empty()
            || measure_error(0)
                <= 4.0 * measure_error(2) + MAX_INTERPOLATION_ERROR.powi(2) * own.var(0.0)
    };
    Ok(samples.axis_iter(Axis(1)).all(is_resolved).then_some(spacing))
}

/// Groups of rows, each with its representative first: the points of a voxel of this `size` if they
/// are many and on a line or sheet, and else single points.
pub(super) fn group_by_voxels(
    cloud: &Cloud,
    table: &PointTable,
    size: f64,
) -> Result<Vec<Vec<u32>>> {
    let locate_point = |row: u32| {
        let scaled = table.get_point(row as usize).map(|x| x / size);
        let offset = scaled.map(|x| x - x.floor() - 0.5);
        (scaled.map(|x| x.floor() as i64), dot(&offset, &offset).to_bits(), row)
    };
    let mut entries: Vec<_> = (0..table.len() as u32).into_par_iter().map(locate_point).collect();
    entries.par_sort_unstable();
    let voxels = entries.chunk_by(|a, b| a.0 == b.0);
    let crowded = voxels.clone().filter(|voxel| voxel.len() >= MIN_CROWDED_COUNT);
    // The point nearest to the centre may be a lone one beside the sheet.
    let rows = Vec::from_iter(
        crowded.flat_map(|voxel| [voxel.len() / 2, voxel.len() - 1].map(|it| voxel[it].2 as usize)),
    );
    let mut is_stretched = vec![false; table.len()];
    classify_points(cloud, table, &rows)?.iter().for_each(|point| is_stretched[point.row] = true);
    let mut groups = Vec::new();
    for voxel in voxels {
        let is_thinned = voxel.iter().any(|entry| is_stretched[entry.2 as usize]);
        let parts = voxel.chunks(if is_thinned { voxel.len() } else { 1 });
        groups.extend(parts.map(|part| Vec::from_iter(part.iter().map(|entry| entry.2))));
    }
    Ok(groups)
}
