//! The integrals of all terms, and of the rates, against each test function.

use ndarray::{Array2, ArrayD, Axis};
use rayon::prelude::*;
use sciml_base::{Cancelled, ProgressStage};

use super::{integration_by_parts::integrate_by_parts, test_functions::Scales};
use crate::{
    Term,
    grid::{Band, Differences, Grid, GridAxis},
    terms::MAX_DERIVATIVE,
};

/// The columns that an integral is added to, with its weight in each.
type Columns = Vec<(usize, f64)>;

/// An outer derivative, and the columns that its integral is added to.
type OuterDerivative = (Vec<usize>, Columns);

/// A product that is formed on the grid, and the outer derivatives that are taken of it.
struct InnerProduct {
    term: Term,
    outer_derivatives: Vec<OuterDerivative>,
}

/// The bands of one size in time: for a term and for a rate, and then [size, axis, degree].
struct Bands {
    time: [Band; 2],
    space: Vec<Vec<Vec<Band>>>,
}

pub(crate) struct Integrator {
    products: Vec<InnerProduct>,
    differences: Differences,
    bands: Vec<Bands>,
    term_count: usize,
}

impl Integrator {
    pub fn new(terms: &[Term], grid: &Grid, time: &GridAxis, scales: &[Scales]) -> Self {
        let mut inner_products: Vec<InnerProduct> = Vec::new();
        for (column, term) in terms.iter().enumerate() {
            for summand in integrate_by_parts(term, grid.axes.len()) {
                let new =
                    InnerProduct { term: summand.inner.clone(), outer_derivatives: Vec::new() };
                let outer_derivatives = &mut find_or_insert(
                    &mut inner_products,
                    |inner| inner.term == summand.inner,
                    new,
                )
                .outer_derivatives;
                let new = (summand.outer.clone(), Vec::new());
                find_or_insert(outer_derivatives, |(outer, _)| *outer == summand.outer, new)
                    .1
                    .push((column, summand.weight));
            }
        }
        let degrees = |(grid_axis, window)| {
            (0..=MAX_DERIVATIVE).map(|k| Band::from_test_function(grid_axis, window, k)).collect()
        };
        let bands = scales.iter().map(|scales| Bands {
            time: [0, 1].map(|degree| Band::from_test_function(time, &scales.time, degree)),
            space: scales
                .space
                .iter()
                .map(|windows| grid.axes.iter().zip(windows).map(degrees).collect())
                .collect(),
        });
        Self {
            differences: Differences::new(grid, inner_products.iter().map(|inner| &inner.term)),
            bands: bands.collect(),
            term_count: terms.len(),
            products: inner_products,
        }
    }

    /// For each size, [terms and then rates, test function], from each channel's [nodes…, time].
    pub fn integrate_terms(
        &self,
        channels: &[ArrayD<f64>],
        stage: &ProgressStage,
    ) -> Result<Vec<Array2<f64>>, Cancelled> {
        let (factors, shape) = (self.differences.evaluate_factors(channels), channels[0].shape());
        let product_integrals = self.products.par_iter().map(|inner| {
            let values = self.differences.evaluate_term(1.0, &inner.term, &factors, shape);
            self.integrate_product(&values, 0, &inner.outer_derivatives)
        });
        let rates: Vec<_> = (0..channels.len())
            .map(|channel| [(vec![0; shape.len() - 1], vec![(self.term_count + channel, 1.0)])])
            .collect();
        let rate_integrals = channels.par_iter().zip(&rates).map(|(values, rate)| {
            // Subtracting the initial values makes the rate of a steady field exactly zero.
            let first_entries = values.slice_axis(Axis(shape.len() - 1), (..1).into());
            let first_entries =
                first_entries.mapv(|value| if value.is_nan() { 0.0 } else { value });
            self.integrate_product(&(values - &first_entries), 1, rate)
        });

        let mut tables: Vec<Array2<f64>> = Vec::new();
        let products = product_integrals
            .chain(rate_integrals)
            .map(|product| stage.advance_by(1).map(|()| product));
        for (size, columns, integrals) in
            products.collect::<Result<Vec<_>, _>>()?.into_iter().flatten()
        {
            if size == tables.len() {
                tables.push(Array2::zeros((self.term_count + channels.len(), integrals.len())));
            }
            for &(column, weight) in columns {
                tables[size].row_mut(column).scaled_add(weight, &integrals.flatten());
            }
        }
        Ok(tables)
    }

    /// (size, the columns to add to, the integrals), by ascending size.
    fn integrate_product<'u>(
        &self,
        values: &ArrayD<f64>,
        time_degree: usize,
        outer_derivatives: &'u [OuterDerivative],
    ) -> Vec<(usize, &'u Columns, ArrayD<f64>)> {
        let (mut results, mut size) = (Vec::new(), 0);
        for bands in &self.bands {
            let averaged = bands.time[time_degree].apply_along_axis(values, values.ndim() - 1);
            for space in &bands.space {
                for (outer, columns) in outer_derivatives {
                    let first = space[0][outer[0]].apply_along_axis(&averaged, 0);
                    let integrals = (1..outer.len()).fold(first, |partial, axis| {
                        space[axis][outer[axis]].apply_along_axis(&partial, axis)
                    });
                    results.push((size, columns, integrals));
                }
                size += 1;
            }
        }
        results
    }
}

/// The matching item, after appending `new` if there is none.
fn find_or_insert<T>(items: &mut Vec<T>, matches: impl Fn(&T) -> bool, new: T) -> &mut T {
    let index = items.iter().position(matches).unwrap_or(items.len());
    if index == items.len() {
        items.push(new);
    }
    &mut items[index]
}
