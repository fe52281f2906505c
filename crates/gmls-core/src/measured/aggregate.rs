//! The means of runs of neighbouring samples, on which a wide fit has a bounded cost.

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

use super::FitChoice;
use crate::{Basis, Cloud, Operator, Result, least_squares::dot};

/// The runs of a coarse aggregate are wide, so a fit of this order corrects their means.
const MAX_COARSE_RUN_COUNT: usize = 10_000;
const COARSE_PILOT_ORDER: usize = 4;

/// The means of runs of 2^level samples in spatial order.
#[derive(Debug)]
pub(super) struct Aggregate {
    pub cloud: Cloud,
    /// Estimates of the field at the centroids.
    pub values: Array2<f64>,
}

impl Aggregate {
    /// From the sources of `cloud`, whose rows index `samples`.
    pub fn new(cloud: &Cloud, samples: ArrayView2<f64>, level: u32) -> Result<Self> {
        let (cells, count, dimension) =
            (&cloud.index.cells, cloud.index.len(), cloud.get_dimension());
        let list_members = |run: usize| run << level..count.min((run + 1) << level);
        let average_run = |run: usize, get_value: &dyn Fn(usize) -> f64| {
            list_members(run).map(get_value).sum::<f64>() / list_members(run).len() as f64
        };
        let run_count = count.div_ceil(1 << level);
        let centroids = Array2::from_shape_fn((run_count, dimension), |(run, axis)| {
            average_run(run, &|index| cells.get_coordinate(index, axis))
        });
        let means = Array2::from_shape_fn((run_count, samples.ncols()), |(run, column)| {
            average_run(run, &|index| samples[[cells.rows[index] as usize, column]])
        });
        let means_cloud = Cloud::periodic(centroids.view(), cloud.get_periods())?;

        // A mean differs from the value at the centroid by the run's moments times the derivatives.
        let order = if run_count > MAX_COARSE_RUN_COUNT { 2 } else { COARSE_PILOT_ORDER };
        let is_supported = |order: usize| {
            Basis::new(dimension, order).is_ok_and(|it| 2 * it.get_size() <= run_count)
        };
        let basis = Basis::new(dimension, (2..=order).rfind(|&it| is_supported(it)).unwrap_or(2))?;
        let choice = FitChoice { order: basis.get_order(), neighbours: 3 * basis.get_size() / 2 };
        let operator = Operator::Derivatives(basis.get_order());
        let derivatives =
            choice.to_gmls().allow_unsolved().evaluate(&means_cloud, means.view(), operator)?;
        let (parents, size) = (basis.list_parents(), basis.get_size());
        let factorials = Vec::from_iter((0..size).map(|monomial| basis.get_factorial(monomial)));
        let derivatives =
            derivatives.as_slice().unwrap_or_default().par_chunks(samples.ncols() * size);
        let mut values = means;
        let rows = values.as_slice_mut().unwrap_or_default().par_chunks_mut(samples.ncols());
        rows.zip(derivatives).enumerate().for_each(|(run, (row, derivatives))| {
            let (mut powers, mut moments) = (vec![1.0; size], vec![0.0; size]);
            for index in list_members(run) {
                for (&(parent, axis), monomial) in parents.iter().zip(1..) {
                    powers[monomial] = powers[parent]
                        * (cells.get_coordinate(index, axis) - centroids[[run, axis]]);
                    moments[monomial] += powers[monomial];
                }
            }
            moments
                .iter_mut()
                .zip(&factorials)
                .for_each(|(sum, it)| *sum /= it * list_members(run).len() as f64);
            for (value, derivatives) in row.iter_mut().zip(derivatives.chunks(size)) {
                let excess = dot(&moments, derivatives);
                *value -= if excess.is_nan() { 0.0 } else { excess };
            }
        });
        Ok(Self { cloud: means_cloud, values })
    }
}
