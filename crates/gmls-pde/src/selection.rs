//! Sparse least squares: stepwise selection of terms from their Gram matrix.

use ndarray::{Array1, Array2};

/// A term that explains less than this fraction of the output's norm is negligible.
pub(crate) const NEGLIGIBLE_FRACTION: f64 = 1e-3;

/// A term must reduce the squared residual by this fraction. Rows are correlated, so much smaller
/// gains pass a statistical test although they only fit the error of the derivatives.
const MIN_RELATIVE_GAIN: f64 = 0.01;

/// The best of many irrelevant terms reduces the squared residual by a fraction of up to about this
/// divided by the row count.
const SPURIOUS_GAIN: f64 = 25.0;

/// Two terms tie if the relative difference of their squared residuals is below this divided by the
/// row count: three standard deviations.
const TIE_GAIN: f64 = 9.0;

/// A term within this squared distance of the span of the selected terms adds only rounding noise.
const COLLINEARITY_TOLERANCE: f64 = 1e-11;

/// An equation with more terms is unreadable.
const MAX_SELECTED_TERMS: usize = 40;

/// Columns are scaled to unit norm; terms come first, then outputs.
pub(crate) struct GramMatrix {
    products: Array2<f64>,
    norms: Array1<f64>,
    term_count: usize,
    row_count: usize,
}

/// The state after projecting out some terms.
struct Projection {
    /// Per selected term, the inner product of its orthonormalised column with every column.
    rows: Vec<Array1<f64>>,
    /// Per column: its remaining squared norm, and its remaining product with the output.
    squared_norms: Array1<f64>,
    output_products: Array1<f64>,
    /// The squared residual, relative to the output's squared norm.
    residual: f64,
}

impl GramMatrix {
    pub fn new(mut sums: Array2<f64>, term_count: usize, rows: usize) -> Self {
        let norms = sums.diag().mapv(|square| if square > 0.0 { square.sqrt() } else { 1.0 });
        let gram = Self { products: Array2::zeros((0, 0)), norms, term_count, row_count: rows };
        gram.scale_products(&mut sums);
        Self { products: sums, ..gram }
    }

    /// Applies this matrix's column scaling to other `sums` over the same columns.
    pub fn scale_products(&self, sums: &mut Array2<f64>) {
        sums.indexed_iter_mut()
            .for_each(|((i, j), sum)| *sum = *sum / self.norms[i] / self.norms[j]);
    }

    pub fn get_products(&self) -> &Array2<f64> {
        &self.products
    }

    pub fn get_term_count(&self) -> usize {
        self.term_count
    }

    pub fn get_output_count(&self) -> usize {
        self.norms.len() - self.term_count
    }

    /// Gram–Schmidt on the products, in the order given.
    fn project_out_terms(&self, output: usize, selected: &[usize]) -> Projection {
        let output_column = self.term_count + output;
        let (mut squared_norms, mut output_products) =
            (self.products.diag().to_owned(), self.products.row(output_column).to_owned());
        let mut rows: Vec<Array1<f64>> = Vec::new();
        for &term in selected {
            let mut row = self.products.row(term).to_owned();
            rows.iter().for_each(|earlier| row.scaled_add(-earlier[term], earlier));
            row *= if squared_norms[term] > COLLINEARITY_TOLERANCE {
                squared_norms[term].sqrt().recip()
            } else {
                0.0
            };
            squared_norms.zip_mut_with(&row, |square, part| *square -= part * part);
            output_products.scaled_add(-row[output_column], &row);
            rows.push(row);
        }
        Projection {
            rows,
            residual: squared_norms[output_column].max(0.0),
            squared_norms,
            output_products,
        }
    }

    /// The squared residual, relative to the output's squared norm.
    pub fn compute_residual(&self, output: usize, selected: &[usize]) -> f64 {
        self.project_out_terms(output, selected).residual
    }

    /// The least-squares coefficients, in the data's units.
    pub fn compute_coefficients(&self, output: usize, selected: &[usize]) -> Vec<f64> {
        let (rows, output_column) =
            (self.project_out_terms(output, selected).rows, self.term_count + output);
        let mut scaled = vec![0.0; selected.len()];
        for (index, row) in
            rows.iter().enumerate().rev().filter(|(index, row)| row[selected[*index]] > 0.0)
        {
            let known: f64 =
                (index + 1..selected.len()).map(|later| row[selected[later]] * scaled[later]).sum();
            scaled[index] = (row[output_column] - known) / row[selected[index]];
        }
        scaled
            .iter()
            .zip(selected)
            .map(|(value, &term)| value * self.norms[output_column] / self.norms[term])
            .collect()
    }

    /// The term whose addition minimises the residual; among ties, the simplest.
    pub fn find_best_addition(&self, output: usize, selected: &[usize]) -> Option<(usize, f64)> {
        let Projection { squared_norms, output_products, residual, .. } =
            self.project_out_terms(output, selected);
        let independent =
            (0..self.term_count).filter(|&term| squared_norms[term] > COLLINEARITY_TOLERANCE);
        let residuals = independent.map(|term| {
            (term, (residual - output_products[term].powi(2) / squared_norms[term]).max(0.0))
        });
        residuals
            .reduce(|best, next| if is_significantly_less(next.1, best.1) { next } else { best })
    }

    /// Exchanges selected terms for better ones until no exchange helps.
    fn exchange_terms(&self, output: usize, selected: &mut [usize]) {
        let mut improved = true;
        while std::mem::take(&mut improved) {
            for index in 0..selected.len() {
                let current = self.compute_residual(output, selected);
                let best = self.find_best_addition(output, &copy_without(selected, index));
                if let Some((term, _)) = best {
                    let previous = std::mem::replace(&mut selected[index], term);
                    if is_significantly_less(self.compute_residual(output, selected), current) {
                        improved = true;
                    } else {
                        selected[index] = previous;
                    }
                }
            }
        }
    }

    /// The reduction of this squared residual that a term must give to be kept.
    pub fn compute_penalty(&self, residual: f64) -> f64 {
        NEGLIGIBLE_FRACTION.powi(2)
            + residual * MIN_RELATIVE_GAIN.max(SPURIOUS_GAIN / self.row_count as f64)
    }

    /// Forward selection of more terms than are needed, since some help only in combination.
    fn select_forward(&self, output: usize, max_count: usize) -> Vec<usize> {
        let mut selected = Vec::new();
        while selected.len() < max_count.min(self.row_count / 2)
            && self.compute_residual(output, &selected) > (0.1 * NEGLIGIBLE_FRACTION).powi(2)
        {
            let Some((term, _)) = self.find_best_addition(output, &selected) else { break };
            selected.push(term);
        }
        selected
    }

    /// The smallest residual after removing one term, and the remaining terms.
    fn find_best_removal(&self, output: usize, selected: &[usize]) -> Option<(f64, Vec<usize>)> {
        let removals = (0..selected.len()).map(|index| copy_without(selected, index));
        removals
            .map(|remaining| (self.compute_residual(output, &remaining), remaining))
            .min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// Locally optimal subsets of `max_count` terms, of one fewer, and so on down to none.
    pub fn find_best_subsets(&self, output: usize, max_count: usize) -> Vec<Vec<usize>> {
        let (mut selected, mut subsets) =
            (self.select_forward(output, 3 * max_count / 2), Vec::new());
        loop {
            if selected.len() <= max_count {
                self.exchange_terms(output, &mut selected);
                selected.sort_unstable();
                subsets.push(self.simplify_terms(output, selected.clone()));
            }
            let Some((_, remaining)) = self.find_best_removal(output, &selected) else {
                return subsets;
            };
            selected = remaining;
        }
    }

    /// The terms whose gain exceeds the penalty.
    pub fn select_terms(&self, output: usize) -> Vec<usize> {
        self.prune_terms(output, self.select_forward(output, MAX_SELECTED_TERMS))
    }

    fn prune_terms(&self, output: usize, mut selected: Vec<usize>) -> Vec<usize> {
        loop {
            let residual = self.compute_residual(output, &selected);
            let Some((min_residual, mut remaining)) = self.find_best_removal(output, &selected)
            else {
                break;
            };
            if min_residual - residual >= self.compute_penalty(residual) {
                self.exchange_terms(output, &mut remaining);
                if self.compute_residual(output, &remaining) - residual
                    >= self.compute_penalty(residual)
                {
                    let previous = selected.clone();
                    self.exchange_terms(output, &mut selected);
                    if selected == previous {
                        break;
                    }
                    continue;
                }
            }
            selected = remaining;
        }
        self.simplify_terms(output, selected)
    }

    /// Replaces each term by the simplest one that ties with it, such as u·u_xx by u_xx where u is
    /// nearly constant. Returns the terms sorted.
    fn simplify_terms(&self, output: usize, mut selected: Vec<usize>) -> Vec<usize> {
        let max_residual =
            self.compute_residual(output, &selected) * (1.0 + TIE_GAIN / self.row_count as f64);
        for index in 0..selected.len() {
            let Projection { squared_norms, output_products, residual, .. } =
                self.project_out_terms(output, &copy_without(&selected, index));
            let is_tie = |&term: &usize| {
                squared_norms[term] > COLLINEARITY_TOLERANCE
                    && residual - output_products[term].powi(2) / squared_norms[term] < max_residual
            };
            if residual >= max_residual {
                selected[index] = (0..selected[index]).find(is_tie).unwrap_or(selected[index]);
            }
        }
        selected.sort_unstable();
        selected
    }
}

/// Whether `residual` is below `other` by more than rounding error, and by enough to justify a more
/// complex term.
fn is_significantly_less(residual: f64, other: f64) -> bool {
    residual + (0.1 * NEGLIGIBLE_FRACTION).powi(2) < other * (1.0 - 1e-4)
}

pub(crate) fn copy_without(selected: &[usize], index: usize) -> Vec<usize> {
    [&selected[..index], &selected[index + 1..]].concat()
}
