//! Products of a block matrix with dense tables, with one thread per row and table column.

use cubecl::prelude::*;

use super::matrix::{BlockMatrix, DeviceFloat, MatrixView};
use crate::{
    Buffer, Result,
    error::require_length,
    runtime::{LaunchSize::Threads, launch},
};

#[cube]
fn expand_blocks<F: Float>(
    matrix: &MatrixView<F>,
    input: &Array<F>,
    width: usize,
    output: &mut Array<F>,
) {
    if ABSOLUTE_POS < matrix.row_count * width {
        let row = matrix.row_order[ABSOLUTE_POS / width] as usize;
        let column = ABSOLUTE_POS % width;
        let mut sums = Array::<F>::new(matrix.block_len);
        #[unroll]
        for q in 0..matrix.block_len {
            sums[q] = F::new(0.0);
        }
        for entry in matrix.row_offsets[row] as usize..matrix.row_offsets[row + 1] as usize {
            let value = input[matrix.columns[entry] as usize * width + column];
            #[unroll]
            for q in 0..matrix.block_len {
                sums[q] += matrix.weights[entry * matrix.block_len + q] * value;
            }
        }
        #[unroll]
        for q in 0..matrix.block_len {
            output[(row * matrix.block_len + q) * width + column] = sums[q];
        }
    }
}

#[cube]
fn contract_blocks<F: Float>(
    matrix: &MatrixView<F>,
    input: &Array<F>,
    width: usize,
    output: &mut Array<F>,
) {
    if ABSOLUTE_POS < matrix.row_count * width {
        let row = matrix.row_order[ABSOLUTE_POS / width] as usize;
        let column = ABSOLUTE_POS % width;
        let mut sum = F::new(0.0);
        for entry in matrix.row_offsets[row] as usize..matrix.row_offsets[row + 1] as usize {
            let first = matrix.columns[entry] as usize * matrix.block_len;
            #[unroll]
            for q in 0..matrix.block_len {
                sum += matrix.weights[entry * matrix.block_len + q]
                    * input[(first + q) * width + column];
            }
        }
        output[row * width + column] = sum;
    }
}

impl<F: DeviceFloat> BlockMatrix<F> {
    /// output[i, q, f] = Σⱼ E[i, j, q] input[j, f], for `width` values of f.
    ///
    /// # Errors
    /// If a length or a device does not match.
    pub fn multiply_expanding(
        &self,
        input: &Buffer<F>,
        width: usize,
        output: &mut Buffer<F>,
    ) -> Result<()> {
        require_length("input", input.len(), self.column_count.saturating_mul(width))?;
        require_length(
            "output",
            output.len(),
            (self.get_row_count() * self.block_len).saturating_mul(width),
        )?;
        launch!(
            Threads(self.get_row_count() * width),
            expand_blocks::<F>(self, input, width, &mut *output)
        )
    }

    /// output[i, f] = Σⱼ Σ_q E[i, j, q] input[j, q, f]. On the transpose, it is the adjoint of
    /// [`multiply_expanding`](Self::multiply_expanding).
    ///
    /// # Errors
    /// If a length or a device does not match.
    pub fn multiply_contracting(
        &self,
        input: &Buffer<F>,
        width: usize,
        output: &mut Buffer<F>,
    ) -> Result<()> {
        require_length(
            "input",
            input.len(),
            (self.column_count * self.block_len).saturating_mul(width),
        )?;
        require_length("output", output.len(), self.get_row_count().saturating_mul(width))?;
        launch!(Threads(output.len()), contract_blocks::<F>(self, input, width, &mut *output))
    }
}
