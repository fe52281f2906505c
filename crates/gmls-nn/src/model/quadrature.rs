//! Quadrature weights that average a field over the region that a cloud covers. The unweighted mean
//! of scattered samples is only a Monte Carlo estimate of that average, and depends on the cloud.
//!
//! The mean of the GMLS interpolant over a grid of probes is linear in the samples, so the weights
//! are the transposed stencils applied to ones.

use gmls_core::{Gmls, Operator};
use ndarray::{Array1, Array2, ArrayView2, Axis};

use crate::{Points, Result, fits::try_descending_orders};

/// The number of probes per point of the cloud, and their maximum total.
const PROBES_PER_POINT: usize = 4;
const MAX_PROBES: usize = 1 << 19;

const ORDER: usize = 2;

/// Weights whose absolute values sum to more than this come from extrapolation, and would amplify
/// noise.
const MAX_GAIN: f64 = 2.0;

/// One weight per point. They sum to 1, and are uniform if no interpolant is reliable.
pub(super) fn compute_quadrature_weights(points: &Points) -> Result<Array1<f64>> {
    let host = points.index.get_host()?;
    let probes = generate_probes(host.coordinates.view(), points.get_periods());
    let try_order = |order| -> Result<Array1<f64>> {
        let fit = Gmls::order(order).on(&host.clouds[0]).at(probes.view())?;
        // Probes in a hole or outside the cloud are unsolved, and contribute nothing.
        let ones = Array1::<f64>::ones(probes.nrows());
        let sums = fit.stencils(Operator::Value)?.apply_transposed(ones.view())?;
        let total = sums.sum();
        let weights: Array1<f64> = sums.iter().map(|sum| sum / total).collect();
        let gain = weights.abs().sum();
        sciml_train::require_parameter(
            gain <= MAX_GAIN,
            "the quadrature's gain",
            gain,
            format_args!("at most {MAX_GAIN}"),
        )?;
        Ok(weights)
    };
    let create_uniform_weights = |_| Array1::from_elem(points.len(), 1.0 / points.len() as f64);
    Ok(try_descending_orders(ORDER, try_order).unwrap_or_else(create_uniform_weights))
}

/// The cell centres of a grid over the period of each periodic axis and the extent of each open
/// one.
fn generate_probes(points: ArrayView2<f64>, periods: &[f64]) -> Array2<f64> {
    let lower = points.fold_axis(Axis(0), f64::MAX, |lower, x| x.min(*lower));
    let mut sides = points.fold_axis(Axis(0), f64::MIN, |upper, x| x.max(*upper)) - &lower;
    for (side, &period) in sides.iter_mut().zip(periods).filter(|pair| *pair.1 > 0.0) {
        *side = period;
    }
    // Shortest side first, since a side that is thinner than a cell leaves more cells for the
    // others.
    let mut axes: Vec<usize> = (0..sides.len()).collect();
    axes.sort_by(|&a, &b| sides[a].total_cmp(&sides[b]));
    let mut remaining_cells = (PROBES_PER_POINT * points.nrows()).min(MAX_PROBES) as f64;
    let mut cell_counts = vec![1; axes.len()];
    for (rank, &axis) in axes.iter().enumerate() {
        let aspect_ratio: f64 =
            axes[rank..].iter().map(|&other| sides[axis] / sides[other]).product();
        cell_counts[axis] =
            ((remaining_cells * aspect_ratio).powf(1.0 / (axes.len() - rank) as f64) as usize)
                .max(1);
        remaining_cells /= cell_counts[axis] as f64;
    }
    Array2::from_shape_fn((cell_counts.iter().product(), cell_counts.len()), |(probe, axis)| {
        let cell = probe / cell_counts[..axis].iter().product::<usize>() % cell_counts[axis];
        lower[axis] + sides[axis] * (cell as f64 + 0.5) / cell_counts[axis] as f64
    })
}
