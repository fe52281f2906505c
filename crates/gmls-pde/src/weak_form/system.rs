//! The least-squares problem of one size of test function, in folds.

use faer::{Col, Mat, Side, prelude::Solve};
use ndarray::{Array2, Axis, Dimension, s};
use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;

use super::test_functions::estimate_independent_count;
use crate::{grid::Window, selection::GramMatrix};

/// One fold is held out for the reported error; the others cross-validate the selection of terms.
const FOLD_COUNT: usize = 5;

/// Added to the scaled diagonal, so that collinear terms get finite coefficients.
const RIDGE: f64 = 1e-13;

/// With fewer rows in a fold, its error is dominated by sampling noise.
const MIN_FOLD_ROWS: usize = 4;

pub(crate) struct WeakFormSystem {
    /// The index of the size of test function, and that of the scheme that filled the grid.
    pub size_index: usize,
    pub scheme_index: usize,
    /// The approximate number of test functions with independent noise.
    pub independent_count: f64,
    /// [terms and then rates, test function], in the data's units.
    pub held_out: Array2<f64>,
    /// Over all other folds.
    pub gram: GramMatrix,
    /// Each of those folds, scaled as `gram` is.
    folds: Vec<Array2<f64>>,
}

impl WeakFormSystem {
    /// `None` if too few test functions are free of NaN.
    pub fn new(
        table: &Array2<f64>,
        terms: usize,
        windows: &[&Window],
        (size, scheme): (usize, usize),
        seed: u64,
    ) -> Option<Self> {
        let folds = assign_folds(table, terms, windows, seed);
        if folds.iter().any(|rows| rows.len() < MIN_FOLD_ROWS) {
            return None;
        }
        let rows: usize = folds.iter().map(Vec::len).sum();
        let mut parts = folds.iter().map(|rows| table.select(Axis(1), rows));
        let held_out = parts.next()?;
        let mut folds: Vec<_> = parts.map(|part| part.dot(&part.t())).collect();
        let sums =
            folds.iter().fold(Array2::<f64>::zeros(folds[0].dim()), |sums, fold| sums + fold);
        if sums.iter().any(|sum| !sum.is_finite()) {
            return None;
        }
        let gram = GramMatrix::new(sums, terms, rows - held_out.ncols());
        folds.iter_mut().for_each(|fold| gram.scale_products(fold));
        let independent = estimate_independent_count(windows.iter().copied()) * rows as f64
            / table.ncols() as f64;
        Some(Self {
            size_index: size,
            scheme_index: scheme,
            independent_count: independent,
            held_out,
            gram,
            folds,
        })
    }

    /// The squared error on each fold of a fit to the others, relative to the squared norm of the
    /// rate.
    pub fn compute_validation_error(&self, output: usize, selected: &[usize]) -> f64 {
        let (all, rate, count) =
            (self.gram.get_products(), self.gram.get_term_count() + output, selected.len());
        let error = |fold: &Array2<f64>| {
            let remainder = |i: usize, j: usize| all[[i, j]] - fold[[i, j]];
            let matrix = Mat::from_fn(count, count, |i, j| {
                remainder(selected[i], selected[j]) + RIDGE * f64::from(i == j)
            });
            let Ok(factors) = matrix.llt(Side::Lower) else { return f64::INFINITY };
            let fit = factors.solve(Col::from_fn(count, |i| remainder(selected[i], rate)));
            let parts = || selected.iter().copied().zip(fit.iter().copied()).chain([(rate, -1.0)]);
            parts().flat_map(|(i, a)| parts().map(move |(j, b)| a * b * fold[[i, j]])).sum()
        };
        self.folds.iter().map(error).sum::<f64>().max(0.0)
    }
}

/// Assigns the test functions without NaN to folds. Adjacent ones overlap, so whole tiles are
/// assigned. A few tiles may hold most of the rate's energy, so the folds are stratified by that
/// energy.
fn assign_folds(
    table: &Array2<f64>,
    terms: usize,
    windows: &[&Window],
    seed: u64,
) -> [Vec<usize>; FOLD_COUNT] {
    let counts: Vec<usize> = windows.iter().map(|window| window.first_nodes.len()).collect();
    let mut tiles = std::collections::BTreeMap::<Vec<usize>, (f64, Vec<usize>)>::new();
    for (row, translate) in ndarray::indices(counts).into_iter().enumerate() {
        if table.column(row).iter().all(|value| !value.is_nan()) {
            let tile = windows
                .iter()
                .zip(translate.slice())
                .map(|(window, &translate)| window.first_nodes[translate] / window.half_width);
            let (rate_energy, rows) = tiles.entry(tile.collect()).or_default();
            *rate_energy += table.slice(s![terms.., row]).pow2().sum();
            rows.push(row);
        }
    }
    let mut tiles: Vec<_> = tiles.into_values().collect();
    tiles.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut rng, mut folds) =
        (ChaCha8Rng::seed_from_u64(seed), [const { Vec::new() }; FOLD_COUNT]);
    for stratum in tiles.chunks_mut(FOLD_COUNT) {
        stratum.shuffle(&mut rng);
        stratum.iter_mut().zip(&mut folds).for_each(|((_, rows), fold)| fold.append(rows));
    }
    folds
}
