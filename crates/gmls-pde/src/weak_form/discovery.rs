//! Builds the weak-form systems under several interpolation schemes, and fits the best.

use gmls_core::Cloud;
use ndarray::{Array2, ArrayD, ArrayView3, Axis};
use rayon::prelude::*;

use super::{
    cross_validation::{CrossValidation, estimate_uncertainty},
    integrals::Integrator,
    system::WeakFormSystem,
    test_functions::build_scales,
};
use crate::{
    Equation, Result, Term,
    derivatives::GmlsScheme,
    grid::{Grid, MAX_GRID_DIMENSION},
    regression::{FittedEquations, RegressionOptions},
    selection::NEGLIGIBLE_FRACTION,
};

/// The (order, radius factor) of the fits that interpolate to the grid in 1D, 2D and 3D: from the
/// most accurate, which also keeps samples that lie on nodes, to the smoothest.
const SCHEMES: [&[(usize, Option<f64>)]; MAX_GRID_DIMENSION] = [
    &[(8, None), (6, None), (4, None), (6, Some(3.0)), (6, Some(6.0))],
    &[(6, None), (4, None), (4, Some(2.5))],
    &[(4, None), (2, None)],
];

/// The order of the fits that interpolate uneven snapshots to uniform times.
const TIME_ORDER: usize = 6;

pub(crate) struct Snapshots<'a> {
    pub cloud: &'a Cloud,
    pub time_cloud: &'a Cloud,
    /// [time, point, channel].
    pub values: ArrayView3<'a, f64>,
}

impl Snapshots<'_> {
    /// `None` if the points and times admit too few test functions.
    pub fn discover_equations(
        &self,
        terms: &[Term],
        subsets: &RegressionOptions,
    ) -> Result<Option<FittedEquations>> {
        let RegressionOptions { order, seed, ref progress, .. } = *subsets;
        let (Some(grid), Some(grid_axis)) =
            (Grid::from_cloud(self.cloud), Grid::from_cloud(self.time_cloud))
        else {
            return Ok(None);
        };
        let scales = build_scales(&grid.axes, &grid_axis.axes[0]);
        let windows: Vec<Vec<_>> = scales
            .iter()
            .flat_map(|scales| {
                scales.space.iter().map(|space| space.iter().chain([&scales.time]).collect())
            })
            .collect();
        if windows.is_empty() {
            return Ok(None);
        }
        let integrator = Integrator::new(terms, &grid, &grid_axis.axes[0], &scales);
        let schemes = SCHEMES[grid.axes.len() - 1].iter();
        let mut schemes: Vec<_> = schemes
            .map(|&(default_order, factor)| {
                GmlsScheme::from_order(order.unwrap_or(default_order)).with_radius_factor(factor)
            })
            .collect();
        schemes.dedup();

        let stage = progress.start_stage("fitting the weak form", None);
        let (mut systems, mut selected) = (Vec::new(), Vec::new());
        for (index, &scheme) in schemes.iter().enumerate() {
            // A cloud that cannot support one order may support the next.
            if let Ok(channels) = self.interpolate_to_grid(&grid, &grid_axis, scheme, index == 0) {
                let tables =
                    integrator.integrate_terms(&channels, &stage)?.into_par_iter().enumerate();
                systems.par_extend(tables.filter_map(|(size, table)| {
                    WeakFormSystem::new(&table, terms.len(), &windows[size], (size, index), seed)
                }));
            }
            if !systems.is_empty() && (index == 0 || index + 1 == schemes.len()) {
                let outputs = 0..self.values.dim().2;
                let select_terms = |output| {
                    stage
                        .advance_by(0)
                        .map(|()| CrossValidation::select_terms(&systems, terms, output))
                };
                selected = outputs.map(select_terms).collect::<Result<_, _>>()?;
                if systems.iter().any(|system| is_exact(system, &selected)) {
                    break;
                }
            }
        }
        let scored = systems.iter().map(|system| (estimate_uncertainty(system, &selected), system));
        let best = scored.min_by(|a, b| a.0.total_cmp(&b.0));
        Ok(best.map(|(_, best)| {
            extract_equations(best, terms, &selected, schemes[best.scheme_index].order)
        }))
    }

    /// Each channel as [nodes…, time].
    fn interpolate_to_grid(
        &self,
        grid: &Grid,
        grid_axis: &Grid,
        scheme: GmlsScheme,
        keeps_samples: bool,
    ) -> Result<Vec<ArrayD<f64>>> {
        let in_time = GmlsScheme::from_order(TIME_ORDER).limit_order(self.time_cloud.len() - 1);
        let shape = [grid.get_shape(), grid_axis.get_shape()].concat();
        let channel = |values: ndarray::ArrayView2<f64>| {
            let fill = if keeps_samples { Grid::transfer_fields } else { Grid::interpolate_fields };
            let in_space = fill(grid, self.cloud, values.t(), scheme)?;
            let uniform = grid_axis.transfer_fields(self.time_cloud, in_space.t(), in_time)?;
            Ok(uniform
                .t()
                .to_shape(shape.as_slice())
                .expect("a value per node and time")
                .into_owned())
        };
        self.values.axis_iter(Axis(2)).map(channel).collect()
    }
}

/// Whether the error is so small that smoother fits cannot improve it.
fn is_exact(system: &WeakFormSystem, selected: &[Vec<usize>]) -> bool {
    let error = |(output, selected): (usize, &Vec<usize>)| {
        system.compute_validation_error(output, selected)
    };
    selected.iter().enumerate().map(error).all(|error| error < (0.1 * NEGLIGIBLE_FRACTION).powi(2))
}

/// The held-out values are [test function, 1, channel].
fn extract_equations(
    system: &WeakFormSystem,
    terms: &[Term],
    selected: &[Vec<usize>],
    order: usize,
) -> FittedEquations {
    let mut coefficients = Array2::zeros((selected.len(), terms.len()));
    let equation = |(output, selected): (usize, &Vec<usize>)| {
        let results = selected.iter().zip(system.gram.compute_coefficients(output, selected));
        let results = results.inspect(|&(&term, value)| coefficients[[output, term]] = value);
        Equation { terms: results.map(|(&term, value)| (terms[term].clone(), value)).collect() }
    };
    let equations = selected.iter().enumerate().map(equation).collect();
    let (term_integrals, rate_integrals) = system.held_out.view().split_at(Axis(0), terms.len());
    let [expected, predicted] = [rate_integrals.to_owned(), coefficients.dot(&term_integrals)]
        .map(|table| table.t().insert_axis(Axis(1)).as_standard_layout().into_owned());
    let order = selected
        .iter()
        .flatten()
        .map(|&term| terms[term].compute_max_degree())
        .fold(order, usize::max);
    FittedEquations {
        equations,
        scheme: GmlsScheme::from_order(order),
        channel_count: selected.len(),
        expected,
        predicted,
    }
}
