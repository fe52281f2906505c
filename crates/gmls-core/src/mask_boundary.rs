//! Classification of masked points: in a gap of the data, or beyond its boundary.

use ndarray::{Array1, ArrayView2, Axis};
use sciml_base::periodic::compute_minimum_image;

use crate::{Cloud, Result};

/// The size of a grid point's Moore neighbourhood, itself included: up to 2D, and above 2D.
const ADJACENT_COUNTS: [usize; 2] = [9, 27];

/// Unit vectors whose mean is longer than this lie within about 80° of that mean.
const ONE_SIDED_THRESHOLD: f64 = 0.7;

/// Per point: whether it is masked, is adjacent to no kept point, and has its nearest kept points
/// all on one side. A fit there would extrapolate, and amplify the noise at the mask's boundary.
pub(crate) fn find_extrapolated_points(
    cloud: &Cloud,
    points: ArrayView2<f64>,
    kept: &[bool],
    kept_cloud: &Cloud,
) -> Result<Vec<bool>> {
    let (adjacent_count, mut is_extrapolated) =
        (ADJACENT_COUNTS[usize::from(cloud.get_dimension() > 2)], vec![false; kept.len()]);
    if kept_cloud.index.len() < 2 * adjacent_count {
        return Ok(is_extrapolated);
    }
    let masked_rows: Vec<usize> = (0..kept.len()).filter(|&row| !kept[row]).collect();
    let adjacent = cloud.nearest(points.select(Axis(0), &masked_rows).view(), adjacent_count)?;
    let isolated =
        |index: &usize| adjacent.get_indices(*index).iter().all(|&row| !kept[row as usize]);
    let interior_rows: Vec<usize> =
        (0..masked_rows.len()).filter(isolated).map(|index| masked_rows[index]).collect();

    let nearest =
        kept_cloud.nearest(points.select(Axis(0), &interior_rows).view(), 2 * adjacent_count)?;
    let mut directions = Array1::<f64>::zeros(cloud.get_dimension());
    for (index, &row) in interior_rows.iter().enumerate() {
        directions.fill(0.0);
        for (&other, distance) in
            nearest.get_indices(index).iter().zip(nearest.get_distances(index))
        {
            for (axis, &period) in cloud.get_periods().iter().enumerate() {
                let offset = points[[other as usize, axis]] - points[[row, axis]];
                directions[axis] += compute_minimum_image(offset, period) / distance;
            }
        }
        is_extrapolated[row] =
            directions.dot(&directions).sqrt() > ONE_SIDED_THRESHOLD * (2 * adjacent_count) as f64;
    }
    Ok(is_extrapolated)
}
