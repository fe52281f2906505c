//! A compressed sparse row matrix on any device. Products use libtorch's `embedding_bag`, which
//! computes weighted sums of rows in one kernel launch, without set-up and in a fixed order.

use sciml_train::tch::{Device, Kind, Tensor};

use crate::{
    Result,
    kernel::{BlockCsr, KernelFloat},
};

/// The reduction mode of `embedding_bag` that sums.
const SUM_MODE: i64 = 0;

/// Scalar entries, with the rows in their natural order.
#[derive(Debug)]
pub(crate) struct DeviceCsr {
    row_offsets: Tensor,
    columns: Tensor,
    weights: Tensor,
}

impl DeviceCsr {
    /// Expands the blocks to a matrix [rows·block_len, columns] or, if `is_transposed`, to a matrix
    /// [rows, columns·block_len].
    pub fn new<T: KernelFloat>(
        matrix: &BlockCsr<T>,
        is_transposed: bool,
        device: Device,
    ) -> Result<Self> {
        let (block_len, positions) = (matrix.block_len, matrix.list_positions());
        let (mut row_offsets, mut columns, mut weights) = (vec![0], Vec::new(), Vec::new());
        for (neighbours, values) in
            positions.into_iter().map(|position| matrix.get_entries(position))
        {
            let neighbours = neighbours.iter().map(|&column| i64::from(column));
            if is_transposed {
                columns.extend(
                    neighbours.flat_map(|column| {
                        column * block_len as i64..(column + 1) * block_len as i64
                    }),
                );
                weights.extend_from_slice(values);
                row_offsets.push(columns.len() as i64);
                continue;
            }
            for q in 0..block_len {
                columns.extend(neighbours.clone());
                weights.extend(values.iter().skip(q).step_by(block_len));
                row_offsets.push(columns.len() as i64);
            }
        }
        let fits_in_i32 = i32::try_from(columns.len().max(matrix.column_count * block_len)).is_ok();
        let kind = if fits_in_i32 { Kind::Int } else { Kind::Int64 };
        let upload_indices =
            |indices: &[i64]| Tensor::f_from_slice(indices)?.f_to_kind(kind)?.f_to_device(device);
        let weights = Tensor::f_from_slice(&weights)?.f_to_device(device)?;
        Ok(Self {
            row_offsets: upload_indices(&row_offsets)?,
            columns: upload_indices(&columns)?,
            weights,
        })
    }

    /// The product with an `input` that requires no gradient.
    pub fn multiply_matrix(&self, input: &Tensor) -> Result<Tensor> {
        let Self { row_offsets, columns, weights } = self;
        let weights = Some(weights);
        Ok(Tensor::f_embedding_bag(
            input,
            columns,
            row_offsets,
            false,
            SUM_MODE,
            false,
            weights,
            true,
        )?
        .0)
    }

    /// The differentiable maximum of a field [N, B, C] over the columns of each row.
    pub fn compute_maxima(&self, field: &Tensor) -> Result<Tensor> {
        let neighbours = field.f_index_select(0, &self.columns)?;
        let (mut shape, row_ends) =
            (field.size(), self.row_offsets.f_narrow(0, 1, self.get_row_count())?);
        let entries =
            Tensor::f_arange(self.columns.numel() as i64, (row_ends.f_kind()?, field.device()))?;
        let rows = entries.f_bucketize(&row_ends, false, true)?.f_view([-1, 1, 1])?;
        shape[0] = self.get_row_count();
        let initial = Tensor::f_full(shape, f64::NEG_INFINITY, (field.f_kind()?, field.device()))?;
        Ok(initial.f_internal_scatter_reduce(
            0,
            &rows.f_expand_as(&neighbours)?,
            &neighbours,
            "amax",
            true,
        )?)
    }

    fn get_row_count(&self) -> i64 {
        self.row_offsets.numel() as i64 - 1
    }
}
