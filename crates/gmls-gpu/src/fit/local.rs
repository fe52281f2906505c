//! One target's weighted least-squares problem: M = Σⱼ wⱼ pⱼ pⱼᵀ = L D Lᵀ, in a thread's own memory.

use cubecl::prelude::*;

use super::config::{FitConfig, compute_weight};
use crate::search::{Cursor, Grid};

#[derive(CubeType)]
pub(super) struct LocalFit {
    pub centre: Array<f64>,
    pub inverse_radius: f64,
    pub squared_limit: f64,
    /// Σⱼ wⱼ ξⱼ^α up to twice the order.
    pub moments: Array<f64>,
    /// The packed lower triangle of L, with 1/D on its diagonal.
    factors: Array<f64>,
    #[cube(comptime)]
    config: FitConfig,
}

#[cube]
fn find_entry(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

/// `scale` ξ^α for the monomials up to `multiple` times the order, at the cursor's neighbour.
#[cube]
fn evaluate_monomials(
    cursor: &Cursor,
    inverse_radius: f64,
    scale: f64,
    #[comptime] multiple: usize,
    #[comptime] config: FitConfig,
) -> Array<f64> {
    let basis = comptime!(config.get_basis(multiple));
    let stride = comptime!(basis.get_order() + 1);
    let mut powers = Array::<f64>::new(comptime!(config.dimension * stride));
    #[unroll]
    for axis in 0..config.dimension {
        let xi = cursor.offset[axis] * inverse_radius;
        powers[axis * stride] = if comptime!(axis == 0) { scale } else { 1.0f64.runtime() };
        #[unroll]
        for power in 1..stride {
            powers[axis * stride + power] = powers[axis * stride + power - 1] * xi;
        }
    }
    let mut values = Array::<f64>::new(comptime!(basis.get_size()));
    #[unroll]
    for monomial in 0..comptime!(basis.get_size()) {
        let mut product = powers[comptime!(basis.get_exponents(monomial)[0])];
        #[unroll]
        for axis in 1..config.dimension {
            product *= powers[comptime!(axis * stride + basis.get_exponents(monomial)[axis])];
        }
        values[monomial] = product;
    }
    values
}

#[cube]
pub(super) fn create_zeros(#[comptime] len: usize) -> Array<f64> {
    let mut zeros = Array::<f64>::new(len);
    #[unroll]
    for index in 0..len {
        zeros[index] = 0.0;
    }
    zeros
}

#[cube]
pub(super) fn compute_dot(first: &Array<f64>, second: &Array<f64>, #[comptime] len: usize) -> f64 {
    let mut sum = 0.0f64;
    #[unroll]
    for index in 0..len {
        sum += first[index] * second[index];
    }
    sum
}

#[cube]
impl LocalFit {
    /// The problem of the target at this sorted `index`, without its moments.
    pub fn new(
        targets: &Grid,
        index: usize,
        radius: f64,
        squared_limit: f64,
        #[comptime] config: FitConfig,
    ) -> LocalFit {
        LocalFit {
            centre: targets.load_point(index),
            inverse_radius: 1.0 / radius,
            squared_limit,
            moments: create_zeros(comptime!(config.get_basis(2).get_size())),
            factors: Array::<f64>::new(comptime!(config.size * (config.size + 1) / 2)),
            config,
        }
    }

    pub fn iter_neighbours(&self, sources: &Grid) -> Cursor {
        Cursor::new(sources, &self.centre, self.squared_limit, u32::MAX)
    }

    /// s = r/ε of the cursor's neighbour.
    pub fn get_scaled_distance(&self, cursor: &Cursor) -> f64 {
        min(cursor.get_squared_distance().sqrt() * self.inverse_radius, 1.0)
    }

    pub fn get_weight(&self, cursor: &Cursor) -> f64 {
        let profile = comptime!(self.config.profile);
        compute_weight(self.get_scaled_distance(cursor), profile)
    }

    /// `scale` pⱼ of the cursor's neighbour.
    pub fn evaluate_basis(&self, cursor: &Cursor, scale: f64) -> Array<f64> {
        evaluate_monomials(cursor, self.inverse_radius, scale, 1usize, self.config)
    }

    /// Sums the moments over the rest of `cursor`, and returns the number of neighbours.
    pub fn sum_moments(&mut self, sources: &Grid, cursor: &mut Cursor) -> u32 {
        let mut count = 0u32;
        while cursor.advance(sources) {
            let weight = self.get_weight(cursor);
            let terms =
                evaluate_monomials(cursor, self.inverse_radius, weight, 2usize, self.config);
            #[unroll]
            for monomial in 0..comptime!(self.config.get_basis(2).get_size()) {
                self.moments[monomial] += terms[monomial];
            }
            count += 1;
        }
        count
    }

    /// Factors M, with `ridge` on its diagonal unless that is empty. A singular matrix gets pivots
    /// that are tiny, negative or NaN.
    pub fn factorise_moments(&mut self, ridge: &Sequence<f64>) {
        let config = comptime!(self.config);
        let doubled = comptime!(config.get_basis(2));
        #[unroll]
        for row in 0..config.size {
            #[unroll]
            for column in 0..comptime!(row + 1) {
                self.factors[find_entry(row, column)] =
                    self.moments[comptime!(FitConfig::find_product(&doubled, row, column))];
            }
        }
        #[unroll]
        for row in 0..ridge.len() {
            self.factors[find_entry(row, row)] += *ridge.index(row);
        }
        let is_unrolled = comptime!(config.is_unrolled());
        #[unroll(is_unrolled)]
        for row in 0..config.size {
            // The row first holds L D, and then L.
            #[unroll(is_unrolled)]
            for column in 0..row {
                let mut sum = self.factors[find_entry(row, column)];
                #[unroll(is_unrolled)]
                for earlier in 0..column {
                    sum -= self.factors[find_entry(row, earlier)]
                        * self.factors[find_entry(column, earlier)];
                }
                self.factors[find_entry(row, column)] = sum;
            }
            let mut pivot = self.factors[find_entry(row, row)];
            #[unroll(is_unrolled)]
            for column in 0..row {
                let scaled = self.factors[find_entry(row, column)];
                let entry = scaled * self.factors[find_entry(column, column)];
                pivot -= scaled * entry;
                self.factors[find_entry(row, column)] = entry;
            }
            self.factors[find_entry(row, row)] = 1.0 / pivot;
        }
    }

    /// Sums the moments over all neighbours, and factors them.
    pub fn prepare_solver(&mut self, sources: &Grid, ridge: &Sequence<f64>) {
        let mut cursor = self.iter_neighbours(sources);
        self.sum_moments(sources, &mut cursor);
        self.factorise_moments(ridge);
    }

    pub fn get_inverse_pivot(&self, #[comptime] monomial: usize) -> f64 {
        self.factors[find_entry(monomial, monomial)]
    }

    /// The minimum ratio of a pivot to its diagonal entry; 0 if any is not positive.
    pub fn compute_independence(&self) -> f64 {
        let doubled = comptime!(self.config.get_basis(2));
        let mut worst = 1.0f64;
        #[unroll]
        for monomial in 0..comptime!(self.config.size) {
            let diagonal =
                self.moments[comptime!(FitConfig::find_product(&doubled, monomial, monomial))];
            let ratio = self.get_inverse_pivot(monomial) * diagonal;
            worst = max(worst, select(ratio > 0.0, ratio, f64::MAX));
        }
        1.0 / worst
    }

    /// Replaces `vector` by M⁻¹ `vector`.
    pub fn solve_in_place(&self, vector: &mut Array<f64>) {
        let size = comptime!(self.config.size);
        let is_unrolled = comptime!(self.config.is_unrolled());
        #[unroll(is_unrolled)]
        for row in 0..size {
            #[unroll(is_unrolled)]
            for column in 0..row {
                vector[row] -= self.factors[find_entry(row, column)] * vector[column];
            }
        }
        #[unroll(is_unrolled)]
        for step in 0..size {
            let row = size - 1 - step;
            vector[row] *= self.factors[find_entry(row, row)];
            #[unroll(is_unrolled)]
            for later_step in 0..step {
                let later = size - 1 - later_step;
                vector[row] -= self.factors[find_entry(later, row)] * vector[later];
            }
        }
    }

    /// Multiplies each entry by ε^−degree, which turns a coefficient of ξ into one of x − target.
    pub fn unscale_in_place(&self, vector: &mut Array<f64>) {
        let basis = comptime!(self.config.get_basis(1));
        #[unroll]
        for monomial in 0..comptime!(self.config.size) {
            vector[monomial] *= super::config::raise_to_power(
                self.inverse_radius,
                comptime!(basis.get_degree(monomial)),
            );
        }
    }
}
