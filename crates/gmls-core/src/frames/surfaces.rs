//! Recognition of a surface in a cloud without cells.

use ndarray::ArrayView2;

use crate::{
    Basis, Cloud, Result,
    least_squares::{PolynomialFit, dot},
    measured::compute_median,
    principal_axes::{PointTable, PrincipalAxes, THIN_FRACTION},
};

const PROBE_COUNT: usize = 32;

/// The nearest points from which a sheet is recognised, and its maximum roughness over their spread.
pub(super) const SHEET_POINT_COUNT: usize = 24;
const MAX_SHEET_ROUGHNESS: f64 = 0.1;

/// In a thin slab, the height reduces the residual of the field's fit by more than this factor.
const SLAB_RESIDUAL_RATIO: f64 = 0.01;

/// A neighbourhood that lies on a smooth sheet.
struct Sheet {
    row: usize,
    axes: PrincipalAxes,
    /// Whether it is flat, and the field varies across its thickness.
    is_slab: bool,
}

fn measure_residual(basis: &Basis, coordinates: &[f64], values: &[f64]) -> f64 {
    let fit = PolynomialFit::new(basis, coordinates, &[1.0; SHEET_POINT_COUNT]);
    let residuals = fit.compute_residuals(values).1;
    (dot(&residuals, &residuals) / residuals.len() as f64).sqrt()
}

/// Whether the cloud lies on a surface in 3D, rather than in a volume, a slab or a stack of slices.
pub(super) fn is_surface(
    cloud: &Cloud,
    table: &PointTable,
    samples: ArrayView2<f64>,
) -> Result<bool> {
    if cloud.get_dimension() != 3 || cloud.len() < 2 * SHEET_POINT_COUNT {
        return Ok(false);
    }
    let (rows, probes) = cloud.select_probe_points(PROBE_COUNT);
    let nearest = cloud.nearest(probes.view(), SHEET_POINT_COUNT)?;
    let (plane_basis, volume_basis) = (Basis::new(2, 2)?, Basis::new(3, 2)?);
    let find_sheet = |(probe, &row): (usize, &usize)| {
        let offsets = table.list_offsets(row, nearest.get_indices(probe));
        let axes = PrincipalAxes::new(&offsets);
        let heights = Vec::from_iter(offsets.iter().map(|offset| dot(offset, &axes.directions[2])));
        let [in_plane, in_volume] = [2, 3].map(|count| axes.whiten_offsets(&offsets, count));
        let roughness = measure_residual(&plane_basis, &in_plane, &heights);
        let varies_with_height = |column: ndarray::ArrayView1<f64>| {
            let neighbours = nearest.get_indices(probe).iter();
            let values =
                Vec::from_iter(neighbours.map(|&other| column[other as usize] - column[row]));
            let residual = measure_residual(&plane_basis, &in_plane, &values);
            residual > 1e-9 * dot(&values, &values).sqrt()
                && measure_residual(&volume_basis, &in_volume, &values)
                    < SLAB_RESIDUAL_RATIO * residual
        };
        let is_sheet = axes.count_wide_axes(THIN_FRACTION) >= 2
            && roughness < MAX_SHEET_ROUGHNESS * axes.spreads[1];
        let is_slab = is_sheet
            && roughness > 0.3 * axes.spreads[2]
            && samples.columns().into_iter().any(varies_with_height);
        is_sheet.then_some(Sheet { row, axes, is_slab })
    };
    let sheets = Vec::from_iter(rows.iter().enumerate().filter_map(find_sheet));
    if 2 * sheets.len() < rows.len()
        || 2 * sheets.iter().filter(|it| it.is_slab).count() > sheets.len()
    {
        return Ok(false);
    }
    // The normal of a slice or a wall meets many other points; that of a surface crosses it few times.
    let count_crossings = |Sheet { row, axes, .. }: &Sheet| {
        let measure_crossings = |width: f64| {
            let offsets = (0..cloud.len() as u32).map(|other| table.compute_offset(*row, other));
            let near_line = offsets.filter(|offset| {
                (0..2).all(|axis| dot(offset, &axes.directions[axis]).abs() < width)
            });
            let mut heights =
                Vec::from_iter(near_line.map(|offset| dot(&offset, &axes.directions[2])));
            heights.sort_unstable_by(f64::total_cmp);
            heights.windows(2).filter(|pair| pair[1] - pair[0] > width).count() as f64
        };
        match axes.spreads[2] < 1e-3 * axes.spreads[1] {
            true => measure_crossings(axes.spreads[0]),
            false => measure_crossings(axes.spreads[0]) - 2.0,
        }
    };
    let has_slices = compute_median(sheets.iter().step_by(4).map(count_crossings)) >= 2.0;
    Ok(!has_slices && !has_volume_points(cloud, table)?)
}

/// Whether the points nearest to sites that are spread over the bounding box mostly fill a volume,
/// as beside a densely sampled wall.
fn has_volume_points(cloud: &Cloud, table: &PointTable) -> Result<bool> {
    /// An additive recurrence with these strides has a low discrepancy.
    const STRIDES: [f64; 3] = [0.819_172_513_4, 0.671_043_606_7, 0.549_700_477_9];
    let sites = ndarray::Array2::from_shape_fn((PROBE_COUNT, 3), |(site, axis)| {
        let [low, high] = cloud.scale.bounds[axis];
        low + (high - low) * (0.5 + site as f64 * STRIDES[axis]).fract()
    });
    let nearest = cloud.nearest(sites.view(), 1)?;
    let rows = Vec::from_iter((0..PROBE_COUNT).map(|site| nearest.get_indices(site)[0] as usize));
    let nearest = cloud.nearest(table.select_rows(&rows).view(), SHEET_POINT_COUNT)?;
    let fills_volume = |&(site, &row): &(usize, &usize)| {
        PrincipalAxes::new(&table.list_offsets(row, nearest.get_indices(site))).count_wide_axes(0.5)
            == 3
    };
    Ok(2 * rows.iter().enumerate().filter(fills_volume).count() > PROBE_COUNT)
}
