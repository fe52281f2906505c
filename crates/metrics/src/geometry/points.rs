//! Validated points in the solvers' internal layout.

use std::sync::Arc;

use sciml_base::Progress;

use super::{LANES, Space, dispatch_simd};
use crate::backend::{PairReduction, PairwiseBackend, PointPairs};
use crate::cloud::{Cloud, require_finite};
use crate::error::{CloudSide, Error, Result};
use crate::parallel::join_if_large;
use crate::statistics::{normalise_weights, sum_compensated};

/// Weighted points, row-major.
#[derive(Clone, Debug, Default)]
pub(crate) struct Points {
    pub dimension: usize,
    pub coordinates: Vec<f64>,
    pub weights: Vec<f64>,
    /// The caller's row of each point.
    pub rows: Vec<u32>,
}

impl Points {
    /// The points of `cloud` with positive weight, and the unmasked finite points with zero weight.
    fn from_cloud(cloud: &Cloud<'_>, side: CloudSide, space: &Space) -> Result<(Self, Self)> {
        let mut all = Self {
            dimension: cloud.get_dimension(),
            weights: cloud.compute_masses(side)?,
            coordinates: cloud.points.to_vec(),
            rows: (0..cloud.get_row_count() as u32).collect(),
        };
        let mut zero_weight_points = all.select_points(&[]);
        if all.weights.contains(&0.0) {
            let unmasked = |row: usize| cloud.mask.is_none_or(|mask| mask[row]);
            let has_position =
                |row: usize| unmasked(row) && all.get_point(row).iter().all(|x| x.is_finite());
            let (kept, mut zero_weight): (Vec<u32>, Vec<u32>) =
                (all.rows.iter()).partition(|&&row| all.weights[row as usize] > 0.0);
            zero_weight.retain(|&row| has_position(row as usize));
            zero_weight_points = all.select_points(&zero_weight);
            all = all.select_points(&kept);
        }
        if all.rows.is_empty() {
            return Err(Error::Empty { side });
        }
        if !dispatch_simd!(_ => all.coordinates.iter().fold(true, |all, x| all & x.is_finite())) {
            for (point, &row) in all.iter().zip(&all.rows) {
                require_finite(side, row as usize, point)?;
            }
        }
        normalise_weights(&mut all.weights);
        space.wrap_points(&mut all.coordinates);
        space.wrap_points(&mut zero_weight_points.coordinates);
        Ok((all, zero_weight_points))
    }

    pub fn len(&self) -> usize {
        self.weights.len()
    }

    #[inline(always)]
    pub fn get_point(&self, index: usize) -> &[f64] {
        &self.coordinates[index * self.dimension..][..self.dimension]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[f64]> {
        self.coordinates.chunks_exact(self.dimension)
    }

    pub fn select_points(&self, indices: &[u32]) -> Self {
        let mut coordinates = vec![0.0; indices.len() * self.dimension];
        for (point, &index) in coordinates.chunks_exact_mut(self.dimension).zip(indices) {
            for (to, from) in point.iter_mut().zip(self.get_point(index as usize)) {
                *to = *from;
            }
        }
        Self {
            dimension: self.dimension,
            coordinates,
            weights: indices.iter().map(|&i| self.weights[i as usize]).collect(),
            rows: indices.iter().map(|&i| self.rows[i as usize]).collect(),
        }
    }

    /// All pairs of these points with `columns`, whose weights are the column values.
    pub fn pair_with<'a>(
        &'a self,
        columns: &'a Self,
        space: &'a Space,
        reduction: PairReduction,
        factor: f64,
    ) -> PointPairs<'a> {
        PointPairs {
            rows: &self.coordinates,
            columns: &columns.coordinates,
            periods: &space.periods,
            column_values: &columns.weights,
            reduction,
            factor,
            is_triangular: false,
        }
    }

    /// These points, then the `others`.
    pub fn concatenate_with(&self, others: &Self) -> Self {
        Self {
            dimension: self.dimension,
            coordinates: [&self.coordinates[..], &others.coordinates].concat(),
            weights: [&self.weights[..], &others.weights].concat(),
            rows: [&self.rows[..], &others.rows].concat(),
        }
    }

    /// Each run of `run` points merged into its centre of mass. Spatial order is kept.
    pub fn to_coarser(&self, run: usize) -> Self {
        let firsts: Vec<u32> = (0..self.len() as u32).step_by(run).collect();
        let mut coarse = self.select_points(&firsts);
        let centres = coarse.coordinates.chunks_exact_mut(self.dimension);
        for ((centre, mass), first) in centres.zip(&mut coarse.weights).zip(firsts) {
            for member in first as usize + 1..self.len().min(first as usize + run) {
                *mass += self.weights[member];
                let fraction = self.weights[member] / *mass;
                for (centre, x) in centre.iter_mut().zip(self.get_point(member)) {
                    *centre += fraction * (x - *centre);
                }
            }
        }
        coarse
    }

    /// The centre of mass, relative to `origin`.
    pub fn compute_mean_from(&self, origin: &[f64]) -> Vec<f64> {
        let mut mean = vec![0.0; self.dimension];
        for (point, weight) in self.iter().zip(&self.weights) {
            for ((mean, x), origin) in mean.iter_mut().zip(point).zip(origin) {
                *mean += weight * (x - origin);
            }
        }
        mean
    }

    /// The maximum absolute difference between a coordinate and that of `origin`.
    fn compute_max_offset(&self, origin: &[f64]) -> f64 {
        // Several points at a time fill the vectors in any dimension.
        let origins = origin.repeat((4 * LANES).div_ceil(self.dimension));
        let mut maximum = vec![0.0; origins.len()];
        dispatch_simd!(_ => for run in self.coordinates.chunks(origins.len()) {
            for ((maximum, x), origin) in maximum.iter_mut().zip(run).zip(&origins) {
                let gap = (x - origin).abs();
                *maximum = if gap > *maximum { gap } else { *maximum };
            }
        });
        maximum.into_iter().fold(0.0, f64::max)
    }

    /// The sum of the squared weights.
    pub fn sum_squared_weights(&self) -> f64 {
        sum_compensated(self.weights.iter().map(|weight| weight * weight))
    }

    pub fn subtract_offset(&mut self, shift: &[f64]) {
        for point in self.coordinates.chunks_exact_mut(self.dimension) {
            point.iter_mut().zip(shift).for_each(|(x, by)| *x -= by);
        }
    }
}

/// Two validated clouds in one space, scaled so that squared distances neither overflow nor
/// underflow.
pub(crate) struct CloudPair {
    pub a: Points,
    pub b: Points,
    /// The unmasked points of weight zero in each cloud.
    pub zero_weight: [Points; 2],
    pub space: Space,
    /// The internal length unit in the caller's units; in it no coordinates differ by more than 4.
    /// It is a power of two, so scaling is exact.
    pub unit: f64,
    pub progress: Progress,
    pub backend: Option<Arc<dyn PairwiseBackend>>,
}

impl CloudPair {
    pub fn new(a: &Cloud<'_>, b: &Cloud<'_>) -> Result<Self> {
        let mut space = Space::from_clouds(a, b)?;
        let progress = a.progress.clone().or_else(|| b.progress.clone()).unwrap_or_default();
        let backend = a.backend.clone().or_else(|| b.backend.clone());
        let (first, second) = join_if_large(
            a.get_row_count().saturating_mul(a.get_dimension()),
            || Points::from_cloud(a, CloudSide::First, &space),
            || Points::from_cloud(b, CloudSide::Second, &space),
        );
        let ((mut a, mut zero_weight_a), (mut b, mut zero_weight_b)) = (first?, second?);
        let reach = |points: &Points| points.compute_max_offset(a.get_point(0));
        let reaches = join_if_large(a.coordinates.len(), || reach(&a), || reach(&b));
        // A coordinate that is equal for all points may be very large, and must not overflow when
        // scaled.
        let minimum = a.get_point(0).iter().fold(0.0, |maximum, x| x.abs().max(maximum)) * 1e-280;
        let unit = match reaches.0.max(reaches.1) {
            0.0 => 1.0,
            reach => reach.max(minimum).log2().floor().clamp(-1000.0, 1023.0).exp2(),
        };
        let lengths = [&mut a, &mut b, &mut zero_weight_a, &mut zero_weight_b]
            .map(|set| &mut set.coordinates);
        for lengths in lengths.into_iter().chain([&mut space.periods]).filter(|_| unit != 1.0) {
            dispatch_simd!(_ => lengths.iter_mut().for_each(|x| *x *= unit.recip()));
        }
        Ok(Self {
            a,
            b,
            zero_weight: [zero_weight_a, zero_weight_b],
            space,
            unit,
            progress,
            backend,
        })
    }

    /// Whether the clouds are equal up to a permutation of their rows.
    pub fn is_copy(&self) -> bool {
        let sorted = |points: &Points| {
            let bits = |(x, w): (&[f64], &f64)| x.iter().chain([w]).map(|x| x.to_bits()).collect();
            let mut rows: Vec<Vec<u64>> = points.iter().zip(&points.weights).map(bits).collect();
            rows.sort_unstable();
            rows
        };
        sorted(&self.a) == sorted(&self.b)
    }

    /// Puts both clouds in spatial order.
    pub fn sort_spatially(&mut self) {
        self.reorder_points(Points::to_sorted);
    }

    pub fn reorder_points(&mut self, order: fn(&Points) -> Points) {
        let work = 32 * self.a.len().min(self.b.len());
        (self.a, self.b) = join_if_large(work, || order(&self.a), || order(&self.b));
    }
}
