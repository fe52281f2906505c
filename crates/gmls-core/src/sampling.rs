//! Samples that are not point values.

use rayon::prelude::*;

use crate::{
    Basis, Cloud, Functional,
    lanes::{Lanes, resize_zeroed},
};

/// The action of each sample on monomials about its own site.
#[derive(Debug)]
pub(crate) struct Sampling {
    /// [sorted index, input, component, monomial].
    actions: Vec<f64>,
    per_site: usize,
    /// Per axis, the steps (monomial, monomial with that exponent lowered by 1) of a Taylor shift.
    shifts: Vec<Vec<(usize, usize)>>,
    components: usize,
}

impl Sampling {
    pub fn new(
        functional: &dyn Functional,
        cloud: &Cloud,
        basis: &Basis,
        components: usize,
    ) -> Self {
        let per_site = functional.get_output_count() * components * basis.get_size();
        let rows = &cloud.index.cells.rows;
        let mut actions = vec![0.0; rows.len() * per_site];
        let sites = actions.par_chunks_mut(per_site).zip(rows);
        sites.for_each(|(action, &row)| functional.apply_to_monomials(row as usize, basis, action));
        // Pascal's triangle by repeated sweeps: sweep k updates the exponents of k and above.
        let shifts_along = |axis: usize| {
            let sweep = |min_exponent: usize| {
                let touched = (0..basis.get_size())
                    .rev()
                    .filter(move |&m| basis.get_exponents(m)[axis] >= min_exponent);
                touched.filter_map(move |m| Some((m, basis.get_lowered(m, axis)?)))
            };
            (1..=basis.get_order()).flat_map(sweep).collect()
        };
        Self {
            actions,
            per_site,
            shifts: (0..basis.get_dimension()).map(shifts_along).collect(),
            components,
        }
    }

    pub fn get_action(&self, sorted_index: usize) -> &[f64] {
        &self.actions[sorted_index * self.per_site..][..self.per_site]
    }

    /// Converts actions [input, slot, component, monomial] on (x − xⱼ)^α into actions on ((x −
    /// xᵢ)/ε)^α, by the binomial theorem.
    #[inline(always)]
    pub fn recentre_actions(
        &self,
        basis: &Basis,
        offsets: &[Lanes],
        radius: Lanes,
        rows: &mut [Lanes],
        work: &mut Vec<Lanes>,
    ) {
        let slots = offsets.len() / basis.get_dimension();
        let scales = resize_zeroed(work, basis.get_order() + 1);
        fill_inverse_powers(radius, scales);
        for (index, row) in rows.chunks_mut(basis.get_size()).enumerate() {
            for (monomial, entry) in row.iter_mut().enumerate() {
                *entry = *entry * scales[basis.get_degree(monomial)];
            }
            for (axis, steps) in self.shifts.iter().enumerate() {
                let offset = offsets[axis * slots + index / self.components % slots];
                for &(monomial, lower) in steps {
                    row[monomial] += row[lower] * offset;
                }
            }
        }
    }
}

/// 1, 1/ε, 1/ε², …
#[inline(always)]
pub(crate) fn fill_inverse_powers(radius: Lanes, powers: &mut [Lanes]) {
    let (mut power, inverse) = (Lanes::splat(1.0), Lanes::splat(1.0) / radius);
    for entry in powers {
        (*entry, power) = (power, power * inverse);
    }
}
