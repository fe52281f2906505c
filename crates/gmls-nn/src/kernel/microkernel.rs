//! The inner loop of all kernels. Gathering neighbours, mixing channels and summing a weight
//! gradient all have the form
//!
//!   output[r, v] = initial\[v\] + Σₜ scalars[sₜ + r·scalar_stride] · vectors[vₜ + v]
//!
//! for some list of offsets (sₜ, vₜ). A block of rows and vectors is accumulated in registers.

use std::borrow::Cow;

use fearless_simd::prelude::*;

use super::KernelFloat;

/// The maximum number of lanes in a vector. A row that is narrower than a vector is still read and
/// written as a full vector, so its buffer needs this many extra elements.
pub(super) const PADDING: usize = 16;

pub(super) fn get_lane_count<S: Simd, T: KernelFloat>(_: S) -> usize {
    T::Native::<S>::LEN
}

/// `values`, padded if necessary so that a [`Microkernel`] can read rows of this `width`.
pub(super) fn pad_if_narrow<T: KernelFloat>(values: &[T], width: usize) -> Cow<'_, [T]> {
    if width >= PADDING { values.into() } else { [values, &[T::zero(); PADDING]].concat().into() }
}

pub(super) fn allocate_padded<T: KernelFloat>(len: usize) -> Vec<T> {
    vec![T::zero(); len + PADDING]
}

pub(super) struct Microkernel<'coefficients, T, F> {
    pub scalars: &'coefficients [T],
    pub scalar_stride: usize,
    pub vectors: &'coefficients [T],
    pub initial: Option<&'coefficients [T]>,
    /// The lengths of the two indices of a term, from which `offsets` computes (sₜ, vₜ).
    pub term_counts: [usize; 2],
    pub offsets: F,
    pub row_count: usize,
    pub width: usize,
}

impl<T: KernelFloat, F: Fn(usize, usize) -> (usize, usize)> Microkernel<'_, T, F> {
    /// Writes rows `stride` apart, in ascending order, so that a row that is narrower than a vector
    /// overwrites only elements that are written later.
    #[inline(always)]
    pub fn write_product<S: Simd>(&self, simd: S, output: &mut [T], stride: usize) {
        let is_single_vector = self.width <= T::Native::<S>::LEN;
        // Only AVX-512 has the 32 registers that a block of 6 × 4 vectors needs.
        let has_wide_blocks =
            size_of::<T::Native<S>>() == 64 && self.width >= 4 * T::Native::<S>::LEN;
        let mut row = 0;
        while row < self.row_count {
            // Eight accumulators hide the latency of a multiply-add; twelve fit in 16 registers.
            row += match self.row_count - row {
                8.. if is_single_vector => self.write_band::<S, 8, 1>(simd, row, output, stride),
                6 | 7 | 9.. if has_wide_blocks => {
                    self.write_band::<S, 6, 4>(simd, row, output, stride)
                }
                6 | 7 | 9.. => self.write_band::<S, 6, 2>(simd, row, output, stride),
                4 | 5 | 8 => self.write_band::<S, 4, 2>(simd, row, output, stride),
                3 => self.write_band::<S, 3, 4>(simd, row, output, stride),
                _ => self.write_band::<S, 1, 4>(simd, row, output, stride),
            };
        }
    }

    /// As [`write_product`](Self::write_product), for rows of at most half a vector, which take two
    /// terms at a time to fill the lanes. A term is then two successive scalars and two interleaved
    /// vectors; `initial` is interleaved too.
    #[inline(always)]
    pub fn write_paired_product<S: Simd>(&self, simd: S, output: &mut [T], stride: usize) {
        let blocked_row_count = self.row_count - self.row_count % 8;
        for row in (0..blocked_row_count).step_by(8) {
            self.write_block::<S, 8, 1, 2>(simd, row, 0, &mut output[row * stride..], stride);
        }
        for row in blocked_row_count..self.row_count {
            self.write_block::<S, 1, 1, 2>(simd, row, 0, &mut output[row * stride..], stride);
        }
    }

    /// Writes `R` rows, `V` vectors at a time. Returns `R`.
    #[inline(always)]
    fn write_band<S: Simd, const R: usize, const V: usize>(
        &self,
        simd: S,
        row: usize,
        output: &mut [T],
        stride: usize,
    ) -> usize {
        let (lane_count, output) = (T::Native::<S>::LEN, &mut output[row * stride..]);
        let mut column = 0;
        // The last block overlaps the previous one, so that it ends with the row.
        while V > 1 && V * lane_count <= self.width && column + V / 2 * lane_count < self.width {
            self.write_block::<S, R, V, 1>(
                simd,
                row,
                column.min(self.width - V * lane_count),
                output,
                stride,
            );
            column += V * lane_count;
        }
        while column < self.width {
            self.write_block::<S, R, 1, 1>(
                simd,
                row,
                column.min(self.width.saturating_sub(lane_count)),
                output,
                stride,
            );
            column += lane_count;
        }
        R
    }

    /// Writes `R` rows of `V` vectors, accumulating `N` terms at a time.
    #[inline(always)]
    fn write_block<S: Simd, const R: usize, const V: usize, const N: usize>(
        &self,
        simd: S,
        row: usize,
        column: usize,
        output: &mut [T],
        stride: usize,
    ) {
        let lane_count = T::Native::<S>::LEN;
        let mut sums = [[T::Native::<S>::splat(simd, T::zero()); V]; R];
        if let Some(initial) = self.initial {
            for v in 0..V {
                let vector = T::Native::<S>::from_slice(
                    simd,
                    &initial[column + v * lane_count..][..lane_count],
                );
                for sums in &mut sums {
                    sums[v] = vector;
                }
            }
        }
        let (scalars, vectors) =
            (self.scalars.get(row * self.scalar_stride..), &self.vectors[column..]);
        let scalars = scalars.unwrap_or_default();
        let scalar_limit = scalars.len().saturating_sub((R - 1) * self.scalar_stride + N - 1);
        let vector_limit = vectors.len().saturating_sub(V * lane_count - 1);
        for outer in 0..self.term_counts[0] {
            for inner in 0..self.term_counts[1] {
                let (scalar_offset, vector_offset) = (self.offsets)(outer, inner);
                assert!(scalar_offset < scalar_limit && vector_offset < vector_limit);
                let mut loaded = sums[0];
                for (v, loaded) in loaded.iter_mut().enumerate() {
                    let first = vector_offset + v * lane_count;
                    // SAFETY: `vector_offset < vector_limit` was asserted, so all V vectors are in
                    // bounds.
                    let values = unsafe { vectors.get_unchecked(first..first + lane_count) };
                    *loaded = T::Native::<S>::from_slice(simd, values);
                }
                for (r, sums) in sums.iter_mut().enumerate() {
                    // SAFETY: `scalar_offset < scalar_limit` was asserted, so N scalars are in
                    // bounds in each of the R rows. `[T; N]` has the alignment of `T`.
                    let first = unsafe {
                        &*scalars.as_ptr().add(scalar_offset + r * self.scalar_stride).cast()
                    };
                    let scalar = broadcast_scalars::<S, T, N>(simd, first);
                    for v in 0..V {
                        sums[v] = loaded[v].mul_add(scalar, sums[v]);
                    }
                }
            }
        }
        for (r, sums) in sums.iter().enumerate() {
            let output = &mut output[r * stride + column..][..V * lane_count];
            for (v, &sum) in sums.iter().enumerate() {
                let sum = if N == 2 { sum.unzip_low(sum) + sum.unzip_high(sum) } else { sum };
                sum.store_slice(&mut output[v * lane_count..][..lane_count]);
            }
        }
    }
}

#[inline(always)]
fn broadcast_scalars<S: Simd, T: KernelFloat, const N: usize>(
    simd: S,
    values: &[T; N],
) -> T::Native<S> {
    match N {
        1 => T::Native::<S>::splat(simd, values[0]),
        _ => T::Native::<S>::from_fn(simd, |lane| values[lane % N]),
    }
}

/// coefficients[q, v] = Σⱼ weights[j, q] · field[columnsⱼ·`row_len` + v] for v below `width`, with
/// the rows of `coefficients` `stride` apart.
#[inline(always)]
pub(super) fn gather_neighbours<S: Simd, T: KernelFloat>(
    simd: S,
    (columns, weights): (&[u32], &[T]),
    [block_len, row_len, width]: [usize; 3],
    field: &[T],
    coefficients: &mut [T],
    stride: usize,
) {
    let offsets = |_, entry: usize| (entry * block_len, columns[entry] as usize * row_len);
    let term_counts = [1, columns.len()];
    Microkernel {
        scalars: weights,
        scalar_stride: 1,
        vectors: field,
        initial: None,
        term_counts,
        offsets,
        row_count: block_len,
        width,
    }
    .write_product(simd, coefficients, stride);
}
