//! A [`FusedPass`] with one input and one output channel. There are no channels to fill the lanes,
//! but the map contracts to one stencil, Σ_q W\[q\] E[i, j, q], which saves a factor of the basis
//! size.

use std::{mem::MaybeUninit, ops::Range};

use fearless_simd::prelude::*;
use sciml_base::dispatch_simd;

use super::{
    FusedPass, KernelFloat,
    microkernel::{Microkernel, allocate_padded, pad_if_narrow},
    parallel::{READ_COST, RowWriter, sum_vectors, write_rows},
};

/// Returns y and G.
pub(super) fn run_single_channel<'a, T: KernelFloat>(
    pass: FusedPass<T>,
    output: &'a mut [MaybeUninit<T>],
) -> (&'a mut [T], Vec<T>) {
    let batch_size = pass.shape.batch_size;
    let field = pad_if_narrow(pass.field, batch_size);
    let pass = FusedPass { field: &field, ..pass };
    // An entry costs one read per sample, plus the contraction with W.
    let entry_cost = READ_COST * (batch_size + pass.matrix.block_len);
    let (y, job_sums) = write_rows(
        pass.matrix,
        entry_cost,
        output,
        |positions, writers| dispatch_simd!(simd => run_job(simd, pass, positions, writers)),
    );
    (y, sum_vectors(job_sums))
}

#[inline(always)]
fn run_job<S: Simd, T: KernelFloat>(
    simd: S,
    FusedPass { matrix, shape, field, map, gradient_factor }: FusedPass<T>,
    positions: Range<usize>,
    writers: &mut [RowWriter<T>],
) -> Vec<T> {
    let (batch_size, block_len) = (shape.batch_size, matrix.block_len);
    let (mut stencil, mut y, mut bias) =
        (Vec::new(), allocate_padded(batch_size), allocate_padded(batch_size));
    bias.fill(map.and_then(|map| map.bias).map_or(T::zero(), |bias| bias[0]));
    let mut sums = vec![T::zero(); gradient_factor.map_or(0, |_| block_len)];
    for (index, position) in positions.enumerate() {
        let (columns, weights) = matrix.get_entries(position);
        if let Some(map) = map {
            stencil.clear();
            stencil.extend(
                weights.chunks_exact(block_len).map(|block| compute_scalar_dot(block, map.weights)),
            );
            let kernel = Microkernel {
                scalars: &stencil,
                scalar_stride: 0,
                vectors: field,
                initial: Some(&bias),
                term_counts: [1, columns.len()],
                offsets: |_, entry: usize| (entry, columns[entry] as usize * batch_size),
                row_count: 1,
                width: batch_size,
            };
            kernel.write_product(simd, &mut y, 0);
            writers[index].append_values(&y[..batch_size]);
        }
        if let Some(gradient_factor) = gradient_factor {
            let factor_row =
                &gradient_factor[matrix.row_order[position] as usize * batch_size..][..batch_size];
            for (&column, block) in columns.iter().zip(weights.chunks_exact(block_len)) {
                let inner_product = compute_simd_dot(
                    simd,
                    factor_row,
                    &field[column as usize * batch_size..][..batch_size],
                );
                for (sum, &weight) in sums.iter_mut().zip(block) {
                    *sum += weight * inner_product;
                }
            }
        }
    }
    sums
}

#[inline(always)]
fn compute_scalar_dot<T: KernelFloat>(left: &[T], right: &[T]) -> T {
    left.iter().zip(right).fold(T::zero(), |sum, (&a, &b)| sum + a * b)
}

#[inline(always)]
fn compute_simd_dot<S: Simd, T: KernelFloat>(simd: S, left: &[T], right: &[T]) -> T {
    let lane_count = T::Native::<S>::LEN;
    let (left, right) = (left.chunks_exact(lane_count), right.chunks_exact(lane_count));
    let remainder = compute_scalar_dot(left.remainder(), right.remainder());
    let mut sum = T::Native::<S>::splat(simd, T::zero());
    for (a, b) in left.zip(right) {
        sum = T::Native::<S>::from_slice(simd, a).mul_add(T::Native::<S>::from_slice(simd, b), sum);
    }
    sum.reduce_sum() + remainder
}
