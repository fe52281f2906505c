//! Sparse products without a linear map, and reductions. A field has rows of `row_len` values.

use std::mem::MaybeUninit;

use sciml_base::dispatch_simd;

use super::{
    BlockCsr, KernelFloat,
    microkernel::{Microkernel, allocate_padded, gather_neighbours, pad_if_narrow},
    parallel::{READ_COST, add_assign, run_jobs, sum_vectors, write_rows},
};

/// At least this many columns are summed at a time, to fill the SIMD lanes.
const MIN_SUM_WIDTH: usize = 128;

/// output[i, q, v] = Σⱼ E[i, j, q] field[j, v].
pub(crate) fn multiply_expanding<'a, T: KernelFloat>(
    matrix: &BlockCsr<T>,
    field: &[T],
    row_len: usize,
    output: &'a mut [MaybeUninit<T>],
) -> &'a mut [T] {
    let (field, block_len) = (pad_if_narrow(field, row_len), matrix.block_len);
    let (output, _) = write_rows(matrix, block_len * row_len, output, |positions, writers| {
        let (mut sums, sizes) =
            (allocate_padded(block_len * row_len), [block_len, row_len, row_len]);
        dispatch_simd!(simd => for (position, writer) in positions.zip(writers) {
            let entries = matrix.get_entries(position);
            gather_neighbours(simd, entries, sizes, &field, &mut sums, row_len);
            writer.append_values(&sums[..block_len * row_len]);
        });
    });
    output
}

/// output[i, v] = Σⱼ Σ_q E[i, j, q] field[j, q, v]. With the transposed matrix this is the adjoint
/// of [`multiply_expanding`].
pub(crate) fn multiply_contracting<'a, T: KernelFloat>(
    matrix: &BlockCsr<T>,
    field: &[T],
    row_len: usize,
    output: &'a mut [MaybeUninit<T>],
) -> &'a mut [T] {
    let (field, block_len) = (pad_if_narrow(field, row_len), matrix.block_len);
    let (output, _) = write_rows(matrix, block_len * row_len, output, |positions, writers| {
        let mut sums = allocate_padded(row_len);
        dispatch_simd!(simd => for (position, writer) in positions.zip(writers) {
            let (columns, weights) = matrix.get_entries(position);
            let kernel = Microkernel {
                scalars: weights,
                scalar_stride: 0,
                vectors: &field,
                initial: None,
                term_counts: [columns.len(), block_len],
                offsets: |entry: usize, q| {
                    (entry * block_len + q, (columns[entry] as usize * block_len + q) * row_len)
                },
                row_count: 1,
                width: row_len,
            };
            kernel.write_product(simd, &mut sums, 0);
            writer.append_values(&sums[..row_len]);
        });
    });
    output
}

/// output[i, v] = the column j of row i that maximises field[j, v]. NaN exceeds every number.
pub(crate) fn find_row_maxima<'a, T: KernelFloat>(
    matrix: &BlockCsr<T>,
    field: &[T],
    row_len: usize,
    output: &'a mut [MaybeUninit<i64>],
) -> &'a mut [i64] {
    let (output, _) = write_rows(matrix, READ_COST * row_len, output, |positions, writers| {
        let (mut indices, mut maxima) = (vec![0; row_len], vec![T::zero(); row_len]);
        dispatch_simd!(_ => for (position, writer) in positions.zip(writers) {
            for (entry, &column) in matrix.get_entries(position).0.iter().enumerate() {
                let values = &field[column as usize * row_len..][..row_len];
                for ((index, maximum), &value) in indices.iter_mut().zip(&mut maxima).zip(values) {
                    let is_greater = (entry == 0) | (value > *maximum) | value.is_nan();
                    *index = if is_greater { i64::from(column) } else { *index };
                    *maximum = if is_greater { value } else { *maximum };
                }
            }
            writer.append_values(&indices);
        });
    });
    output
}

/// The sum of each column of a row-major matrix.
pub(crate) fn sum_columns<T: KernelFloat>(values: &[T], column_count: usize) -> Vec<T> {
    let width = MIN_SUM_WIDTH.next_multiple_of(column_count);
    let job_sums = run_jobs(values.len().div_ceil(width), READ_COST * values.len(), |chunks| {
        let (mut sums, end) = (vec![T::zero(); width], values.len().min(chunks.end * width));
        dispatch_simd!(_ => for chunk in values[chunks.start * width..end].chunks(width) {
            add_assign(&mut sums, chunk);
        });
        sums
    });
    sum_vectors(sum_vectors(job_sums).chunks(column_count).map(<[T]>::to_vec).collect())
}
