//! M = L D Lᵀ for eight symmetric matrices at once, without pivoting.

use fearless_simd::{f64x8, prelude::*};

use crate::lanes::{Lanes, dispatch_simd};

/// The offset of a row in a packed lower triangle.
#[inline(always)]
pub(crate) fn get_row_start(row: usize) -> usize {
    row * (row + 1) / 2
}

#[derive(Default)]
pub(crate) struct Cholesky {
    /// The packed lower triangle of M; after `factorise` that of L, with D on the diagonal.
    pub matrix: Vec<Lanes>,
    /// The diagonal of M.
    pub diagonal: Vec<Lanes>,
    inverse_pivots: Vec<Lanes>,
    /// One row of L D.
    scaled_row: Vec<Lanes>,
}

/// start − Σ left·right, in two chains to hide the latency.
#[inline(always)]
fn subtract_dot<S: Simd>(simd: S, start: Lanes, left: &[Lanes], right: &[Lanes]) -> f64x8<S> {
    let ((left_pairs, left_rest), (right_pairs, right_rest)) =
        (left.as_chunks::<2>(), right.as_chunks::<2>());
    let mut sums = [f64x8::splat(simd, 0.0); 2];
    for (a, b) in left_pairs.iter().zip(right_pairs) {
        sums[0] = a[0].load(simd).mul_add(b[0].load(simd), sums[0]);
        sums[1] = a[1].load(simd).mul_add(b[1].load(simd), sums[1]);
    }
    let mut start = start.load(simd);
    if let ([a], [b]) = (left_rest, right_rest) {
        start = (-a.load(simd)).mul_add(b.load(simd), start);
    }
    start - (sums[0] + sums[1])
}

impl Cholesky {
    #[inline(always)]
    pub fn get_pivot(&self, row: usize) -> Lanes {
        self.matrix[get_row_start(row) + row]
    }

    /// A singular lane gets pivots that are tiny, negative or NaN; the other lanes are unaffected.
    pub fn factorise(&mut self, size: usize) {
        for buffer in [&mut self.diagonal, &mut self.inverse_pivots, &mut self.scaled_row] {
            buffer.resize(size, Lanes::ZERO);
        }
        dispatch_simd!(simd => self.eliminate_columns(simd, size));
    }

    #[inline(always)]
    fn eliminate_columns<S: Simd>(&mut self, simd: S, size: usize) {
        for column in 0..size {
            let row = &self.matrix[get_row_start(column)..][..=column];
            for (earlier, scaled) in self.scaled_row[..column].iter_mut().enumerate() {
                *scaled = (row[earlier].load(simd)
                    * self.matrix[get_row_start(earlier) + earlier].load(simd))
                .into();
            }
            let scaled = &self.scaled_row[..column];
            let pivot = subtract_dot(simd, row[column], &row[..column], scaled);
            let inverse = f64x8::splat(simd, 1.0) / pivot;
            (self.diagonal[column], self.inverse_pivots[column]) = (row[column], inverse.into());
            self.matrix[get_row_start(column) + column] = pivot.into();
            for below in column + 1..size {
                let row = &mut self.matrix[get_row_start(below)..][..=column];
                row[column] =
                    (subtract_dot(simd, row[column], &row[..column], scaled) * inverse).into();
            }
        }
    }

    /// Replaces `vector` by M⁻¹ `vector`.
    pub fn solve_in_place(&self, vector: &mut [Lanes]) {
        dispatch_simd!(simd => self.run_substitutions(simd, vector));
    }

    #[inline(always)]
    fn run_substitutions<S: Simd>(&self, simd: S, vector: &mut [Lanes]) {
        for row in 1..vector.len() {
            let factors = &self.matrix[get_row_start(row)..][..row];
            vector[row] = subtract_dot(simd, vector[row], factors, &vector[..row]).into();
        }
        for (entry, inverse) in vector.iter_mut().zip(&self.inverse_pivots) {
            *entry = (entry.load(simd) * inverse.load(simd)).into();
        }
        for row in (1..vector.len()).rev() {
            let known = -vector[row].load(simd);
            for (entry, factor) in vector[..row].iter_mut().zip(&self.matrix[get_row_start(row)..])
            {
                *entry = known.mul_add(factor.load(simd), entry.load(simd)).into();
            }
        }
    }
}
