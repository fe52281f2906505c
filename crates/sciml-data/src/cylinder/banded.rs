//! A band matrix and its LU factors.
//!
//! There is no pivoting: the equations are elliptic, and Newton's method corrects the rounding
//! errors.

use sciml_base::dispatch_simd;

/// Pivots that are eliminated in one pass over the rows below, which reduces memory traffic.
const PANEL_SIZE: usize = 4;

pub(super) struct BandMatrix {
    size: usize,
    /// The maximum distance of an entry from the diagonal.
    half_bandwidth: usize,
    /// Each row, from `half_bandwidth` columns left of its diagonal to as many right of it.
    entries: Vec<f64>,
}

impl BandMatrix {
    /// The zero matrix.
    pub fn new(size: usize, half_bandwidth: usize) -> Self {
        // The padding lets all rows of a panel use one loop.
        let half_bandwidth = half_bandwidth + PANEL_SIZE - 1;
        Self { size, half_bandwidth, entries: vec![0.0; size * (2 * half_bandwidth + 1)] }
    }

    #[inline(always)]
    fn compute_offset(&self, row: usize, column: usize) -> usize {
        2 * self.half_bandwidth * row + self.half_bandwidth + column
    }

    pub fn add_entry(&mut self, row: usize, column: usize, value: f64) {
        let index = self.compute_offset(row, column);
        self.entries[index] += value;
    }

    pub fn into_lu(mut self) -> BandLu {
        dispatch_simd!(_ => self.eliminate_in_place());
        BandLu(self)
    }

    #[inline(always)]
    fn eliminate_in_place(&mut self) {
        for first in (0..self.size).step_by(PANEL_SIZE) {
            let width = (self.half_bandwidth + 1).min(self.size - first);
            let starts: [usize; PANEL_SIZE] =
                std::array::from_fn(|k| self.compute_offset(first + k, first));
            for below in 1..width {
                let start = self.compute_offset(first + below, first);
                let (above, remaining) = self.entries.split_at_mut(start);
                let row = &mut remaining[..width];
                let pivot_row = |k: usize| &above[starts[k]..][..width];
                // Rows within the panel are pivots themselves, and take one pivot at a time.
                let end = if below < PANEL_SIZE { width } else { PANEL_SIZE };
                for k in 0..below.min(PANEL_SIZE) {
                    let pivot = pivot_row(k);
                    row[k] /= pivot[k];
                    (k + 1..end).for_each(|column| row[column] -= row[k] * pivot[column]);
                }
                if below >= PANEL_SIZE {
                    let [a, b, c, d] = std::array::from_fn(pivot_row);
                    let [p, q, r, s] = std::array::from_fn(|k| row[k]);
                    for i in PANEL_SIZE..width {
                        row[i] -= (p * a[i] + q * b[i]) + (r * c[i] + s * d[i]);
                    }
                }
            }
        }
    }
}

pub(super) struct BandLu(BandMatrix);

impl BandLu {
    /// Replaces a right-hand side by the solution.
    pub fn solve_in_place(&self, x: &mut [f64]) {
        let lu = &self.0;
        let dot = |row, columns: std::ops::Range<usize>, x: &[f64]| {
            let entries = &lu.entries[lu.compute_offset(row, columns.start)..][..columns.len()];
            ndarray::aview1(entries).dot(&ndarray::aview1(&x[columns]))
        };
        for row in 0..lu.size {
            x[row] -= dot(row, row.saturating_sub(lu.half_bandwidth)..row, x);
        }
        for row in (0..lu.size).rev() {
            let known = dot(row, row + 1..lu.size.min(row + lu.half_bandwidth + 1), x);
            x[row] = (x[row] - known) / lu.entries[lu.compute_offset(row, row)];
        }
    }
}
