//! Repeated readings: clusters of points that are far closer than their spacing.

use std::cell::OnceCell;

use ndarray::{Array2, ArrayView2};
use sciml_base::periodic::compute_minimum_image;

use super::probes::compute_median;
use crate::{
    Cloud, Result,
    principal_axes::{PointTable, PrincipalAxes, THIN_FRACTION},
};

const PROBE_COUNT: usize = 64;

/// The largest cluster that is recognised.
const MAX_REPEAT_COUNT: usize = 32;

/// A cluster of this many points on one line is a column of a thin layer, not of repeats.
const MIN_COLUMN_SIZE: usize = 5;

/// The minimum ratio of the distance to the next cluster to a cluster's size.
const MIN_GAP_RATIO: f64 = 50.0;

/// A cloud with each cluster replaced by its centroid.
#[derive(Clone, Debug)]
pub struct MergedPoints {
    /// [cluster, axis].
    pub centroids: Array2<f64>,
    /// The cluster of each row.
    pub clusters: Vec<usize>,
}

impl MergedPoints {
    /// `None` unless most points lie in clusters. Exact duplicates need no merging.
    ///
    /// # Errors
    /// If a search fails.
    pub fn detect(cloud: &Cloud) -> Result<Option<Self>> {
        if cloud.len() <= 2 * MAX_REPEAT_COUNT {
            return Ok(None);
        }
        let ((rows, probes), table) = (cloud.select_probe_points(PROBE_COUNT), OnceCell::new());
        let nearest = cloud.nearest(probes.view(), MAX_REPEAT_COUNT + 1)?;
        let find_gap = |probe: usize| {
            let is_gap = |pair: &&[f64]| {
                pair[0] > cloud.scale.compute_resolution(0.0) && pair[1] > MIN_GAP_RATIO * pair[0]
            };
            let distances = nearest.get_distances(probe);
            let size = 1 + distances.windows(2).rposition(|pair| is_gap(&pair))?;
            let is_column = || {
                let offsets = table
                    .get_or_init(|| PointTable::new(cloud, cloud.to_points().into()))
                    .list_offsets(rows[probe], &nearest.get_indices(probe)[..size]);
                PrincipalAxes::new(&offsets).count_wide_axes(THIN_FRACTION) == 1
            };
            let is_layered =
                size >= MIN_COLUMN_SIZE && (2..=3).contains(&cloud.get_dimension()) && is_column();
            (!is_layered).then(|| (distances[size - 1] * distances[size]).sqrt())
        };
        let gaps = Vec::from_iter((0..nearest.len()).filter_map(find_gap));
        if 2 * gaps.len() < nearest.len() {
            return Ok(None);
        }
        let radius = compute_median(gaps);
        let nearest = cloud.nearest(cloud.to_points().view(), MAX_REPEAT_COUNT)?;
        let (mut is_merged, mut groups) = (vec![false; cloud.len()], Vec::new());
        for row in 0..cloud.len() {
            if !is_merged[row] {
                let size =
                    nearest.get_distances(row).partition_point(|&distance| distance <= radius);
                let members = [row as u32]
                    .into_iter()
                    .chain(nearest.get_indices(row)[..size].iter().copied());
                groups.push(
                    members
                        .filter(|&it| !std::mem::replace(&mut is_merged[it as usize], true))
                        .collect(),
                );
            }
        }
        Ok(Some(Self::from_groups(cloud, &groups)))
    }

    /// Merges each of `groups`, which must hold every row of `cloud` once.
    ///
    /// # Panics
    /// If a group is empty, or has a row that the cloud lacks.
    pub fn from_groups(cloud: &Cloud, groups: &[Vec<u32>]) -> Self {
        let (points, periods) = (cloud.to_points(), cloud.get_periods());
        let centroids = Array2::from_shape_fn((groups.len(), periods.len()), |(cluster, axis)| {
            let (members, origin) = (&groups[cluster], points[[groups[cluster][0] as usize, axis]]);
            let offsets = members.iter().map(|&row| {
                compute_minimum_image(points[[row as usize, axis]] - origin, periods[axis])
            });
            origin + offsets.sum::<f64>() / members.len() as f64
        });
        let mut clusters = vec![0; cloud.len()];
        for (cluster, members) in groups.iter().enumerate() {
            members.iter().for_each(|&row| clusters[row as usize] = cluster);
        }
        Self { centroids, clusters }
    }

    /// The mean of each cluster's samples, without those that are NaN.
    pub fn average_samples(&self, samples: ArrayView2<f64>) -> Array2<f64> {
        let [mut sums, mut counts] =
            [(); 2].map(|()| Array2::<f64>::zeros((self.centroids.nrows(), samples.ncols())));
        for ((row, column), value) in samples.indexed_iter().filter(|(_, value)| !value.is_nan()) {
            sums[[self.clusters[row], column]] += value;
            counts[[self.clusters[row], column]] += 1.0;
        }
        sums / counts
    }
}
