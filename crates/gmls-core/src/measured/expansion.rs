//! An operator near a centre, from the Taylor polynomial that was fitted there.

use ndarray::{ArrayD, ArrayView2, ArrayView3};
use rayon::prelude::*;
use sciml_base::periodic::compute_minimum_image;

use crate::{Basis, Operator, Result};

/// Targets, each with the centre whose polynomial it takes.
pub(super) struct Expansion<'a> {
    pub centres: ArrayView2<'a, f64>,
    pub targets: ArrayView2<'a, f64>,
    pub assignment: &'a [usize],
    pub periods: &'a [f64],
}

/// result[output] += factor · derivative[component, monomial] · offset^power.
struct Term {
    output: usize,
    component: usize,
    monomial: usize,
    power: usize,
    factor: f64,
}

impl Expansion<'_> {
    /// `derivatives` is [centre, component, monomial of `basis`].
    pub fn evaluate_operator(
        &self,
        basis: &Basis,
        derivatives: ArrayView3<f64>,
        operator: &Operator,
    ) -> Result<ArrayD<f64>> {
        let (matrix, size) = (operator.to_matrix(basis)?, basis.get_size());
        let (centre_count, column_count, _) = derivatives.dim();
        let row_shape = matrix.compute_row_shape(&[centre_count, column_count], centre_count)?;
        let output_count: usize = matrix.shape.iter().product();
        let mut terms = Vec::new();
        for (entry, &action) in matrix.action.iter().enumerate().filter(|it| *it.1 != 0.0) {
            let (output, component) =
                (entry / size / matrix.components, entry / size % matrix.components);
            let base = entry % size;
            terms.extend((0..size).filter_map(|power| {
                let monomial =
                    basis.find_product(basis.get_exponents(base), basis.get_exponents(power))?;
                let factor = action / basis.get_factorial(base) / basis.get_factorial(power);
                Some(Term { output, component, monomial, power, factor })
            }));
        }
        let parents = basis.list_parents();
        let mut results = ArrayD::zeros([&[self.targets.nrows()], &row_shape[..]].concat());
        let width = row_shape.iter().product::<usize>().max(1);
        let rows = results.as_slice_mut().unwrap_or_default().par_chunks_mut(width).enumerate();
        rows.for_each_init(
            || (vec![1.0; size], vec![0.0; self.periods.len()]),
            |(powers, offset), (target, row)| {
                let centre = self.assignment[target];
                for (axis, (x, &period)) in offset.iter_mut().zip(self.periods).enumerate() {
                    let difference = self.targets[[target, axis]] - self.centres[[centre, axis]];
                    *x = compute_minimum_image(difference, period);
                }
                for (&(parent, axis), monomial) in parents.iter().zip(1..) {
                    powers[monomial] = powers[parent] * offset[axis];
                }
                for (field, outputs) in row.chunks_mut(output_count).enumerate() {
                    for term in &terms {
                        let column = field * matrix.components + term.component;
                        let derivative = derivatives[[centre, column, term.monomial]];
                        outputs[term.output] += term.factor * derivative * powers[term.power];
                    }
                }
            },
        );
        Ok(results)
    }
}
