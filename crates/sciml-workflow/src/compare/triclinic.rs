//! Distances between sets in a triclinic box, by the exact minimum image.

use metrics::{Cloud, Cost, Metric, Transport};
use ndarray::{Array1, Array2, ArrayView1, Axis};
use rayon::prelude::*;
use sciml_base::TriclinicBox;

use crate::{Error, Result};

/// The nearest points in a rectangular map of the box, among which the true nearest is sought.
const CANDIDATE_COUNT: usize = 24;

/// The largest matrix of costs: 1 GB.
const MAX_COST_ENTRIES: usize = 1 << 27;

/// Below this many pairs, all their costs are computed at once.
const MAX_DIRECT_ENTRIES: usize = 1 << 18;

/// The present points of two sets with their normalised weights, in one box.
pub(super) struct TriclinicPair<'a> {
    pub cell: &'a TriclinicBox,
    pub points: [Array2<f64>; 2],
    pub weights: [Array1<f64>; 2],
}

impl TriclinicPair<'_> {
    fn compute_distance(&self, from: ArrayView1<f64>, to: ArrayView1<f64>) -> f64 {
        let mut buffer = [0.0; 3];
        let mut offset = ndarray::aview_mut1(&mut buffer[..from.len()]);
        offset.assign(&to);
        offset -= &from;
        self.cell.reduce_to_minimum_image(offset.view_mut());
        offset.dot(&offset).sqrt()
    }

    /// For each point of `side`, the distance to the nearest of the other.
    fn find_nearest_distances(&self, side: usize) -> Result<Array1<f64>> {
        let (own, other) = (&self.points[side], &self.points[1 - side]);
        let (map, periods) = self.cell.create_rectangular_map();
        let cloud = gmls_core::Cloud::periodic(other.dot(&map.t()).view(), &periods)?;
        let nearest =
            cloud.nearest(own.dot(&map.t()).view(), CANDIDATE_COUNT.min(other.nrows()))?;
        // The map lengthens no distance by more than this bound on its spectral norm.
        let max_stretch =
            map.dot(&map.t()).abs().sum_axis(Axis(1)).fold(0.0, |max, &x| x.max(max)).sqrt();
        let find_distance = |row: usize| {
            let measure = |index: usize| self.compute_distance(own.row(row), other.row(index));
            let least = nearest
                .get_indices(row)
                .iter()
                .map(|&it| measure(it as usize))
                .fold(f64::MAX, f64::min);
            match nearest.get_distances(row).last().is_some_and(|&last| last >= max_stretch * least)
            {
                true => least,
                false => (0..other.nrows()).map(measure).fold(least, f64::min),
            }
        };
        Ok((0..own.nrows()).into_par_iter().map(find_distance).collect::<Vec<_>>().into())
    }

    /// The isometric map gives a lower bound, which is the optimum if its plan costs as much.
    fn solve_transport(&self, cost: Cost) -> Result<f64> {
        let ([a, b], power) = (&self.points, if cost == Cost::Euclidean { 1 } else { 2 });
        let compute_cost =
            |from: usize, to: usize| self.compute_distance(a.row(from), b.row(to)).powi(power);
        let entry_count = a.nrows().saturating_mul(b.nrows());
        if entry_count > MAX_DIRECT_ENTRIES {
            let (map, periods) = self.cell.create_isometric_map();
            let mapped = [a, b].map(|points| points.dot(&map.t()));
            let [first, second] = [0, 1]
                .map(|it| Cloud::new(&mapped[it]).weights(&self.weights[it]).periodic(&periods));
            let Transport { plan, cost: bound, distance, .. } =
                metrics::optimal_transport(first, second, cost)?;
            if plan.iter().map(|it| it.mass * compute_cost(it.from, it.to)).sum::<f64>()
                <= bound * (1.0 + 1e-9)
            {
                return Ok(distance);
            } else if entry_count > MAX_COST_ENTRIES {
                return Err(Error::TriclinicTransport { entry_count });
            }
        }
        let costs =
            (0..entry_count).into_par_iter().map(|it| compute_cost(it / b.nrows(), it % b.nrows()));
        let costs = Array2::from_shape_vec((a.nrows(), b.nrows()), costs.collect())?;
        let [rows, columns] = self.weights.each_ref().map(|weights| Some(weights.view()));
        Ok(metrics::optimal_transport_with_costs(&costs, rows, columns)?
            .cost
            .powf(f64::from(power).recip()))
    }

    /// The value of `metric`; `None` unless it is a transport or a nearest-point metric.
    pub fn compute_score(&self, metric: Metric) -> Result<Option<f64>> {
        let percent = match metric {
            Metric::Wasserstein(cost) => return self.solve_transport(cost).map(Some),
            Metric::Hausdorff => Some(100.0),
            Metric::HausdorffPercentile(percent) => Some(percent),
            Metric::Chamfer(_) => None,
            _ => return Ok(None),
        };
        let score_side = |side: usize| -> Result<f64> {
            let distances = self.find_nearest_distances(side)?;
            let Some(percent) = percent else { return Ok(distances.dot(&self.weights[side])) };
            // On a line, each distance is that of a point from the origin.
            let nearest = metrics::nearest_distances(
                &distances.insert_axis(Axis(1)),
                &ndarray::array![[0.0]],
            )?;
            Ok(nearest.compute_directed_percentile(percent)?)
        };
        let (first, second) = (score_side(0)?, score_side(1)?);
        Ok(Some(if percent.is_some() { first.max(second) } else { first + second }))
    }
}
