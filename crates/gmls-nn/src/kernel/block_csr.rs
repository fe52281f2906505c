//! A block compressed sparse row matrix, with a short vector of weights per entry.

use gmls_gpu::HostMatrix;

use super::KernelFloat;

/// E[row, column, q]. The rows are stored in an order in which successive rows share most of their
/// columns. A row's index in that order is its storage position.
#[derive(Debug)]
pub(crate) struct BlockCsr<T> {
    /// The row index at each storage position.
    pub row_order: Vec<u32>,
    /// The first entry of each storage position, followed by the number of entries.
    pub row_offsets: Vec<usize>,
    pub columns: Vec<u32>,
    /// [entry, q].
    pub weights: Vec<T>,
    pub block_len: usize,
    pub column_count: usize,
}

impl<T: KernelFloat> BlockCsr<T> {
    pub fn new(block_len: usize, column_count: usize) -> Self {
        let (row_order, columns, weights) = Default::default();
        Self { row_order, row_offsets: vec![0], columns, weights, block_len, column_count }
    }

    /// Whether the arrays describe a non-empty matrix: each row is stored once, and each index is
    /// in range.
    pub fn is_consistent(&self) -> bool {
        let mut rows = self.row_order.clone();
        rows.sort_unstable();
        rows.len().min(self.block_len) > 0
            && rows.iter().copied().eq(0..rows.len() as u32)
            && self.row_offsets.len() == rows.len() + 1
            && self.row_offsets.is_sorted()
            && [self.row_offsets[0], self.row_offsets[rows.len()]] == [0, self.columns.len()]
            && self.columns.iter().all(|&column| (column as usize) < self.column_count)
            && self.columns.len().checked_mul(self.block_len) == Some(self.weights.len())
    }

    /// Completes `row`, which consists of the entries pushed since the previous call.
    pub fn finish_row(&mut self, row: usize) {
        self.row_order.push(row as u32);
        self.row_offsets.push(self.columns.len());
    }

    pub fn get_row_count(&self) -> usize {
        self.row_order.len()
    }

    /// The columns and weights of the row at a storage position.
    #[inline(always)]
    pub fn get_entries(&self, position: usize) -> (&[u32], &[T]) {
        let span = self.row_offsets[position]..self.row_offsets[position + 1];
        (
            &self.columns[span.clone()],
            &self.weights[span.start * self.block_len..span.end * self.block_len],
        )
    }

    /// From a GPU's layout, which stores the rows in their own order.
    pub fn from_row_major(source: &HostMatrix<T>) -> Self {
        let mut matrix = Self::new(source.block_len, source.column_count);
        for row in source.row_order.iter().map(|&row| row as usize) {
            let [start, end] = [row, row + 1].map(|row| source.row_offsets[row] as usize);
            matrix.columns.extend(&source.columns[start..end]);
            matrix
                .weights
                .extend(&source.weights[start * source.block_len..end * source.block_len]);
            matrix.finish_row(row);
        }
        matrix
    }

    /// The storage position of each row.
    pub fn list_positions(&self) -> Vec<usize> {
        let mut positions = vec![0; self.get_row_count()];
        self.row_order
            .iter()
            .enumerate()
            .for_each(|(position, &row)| positions[row as usize] = position);
        positions
    }

    /// The inverse of [`from_row_major`](Self::from_row_major).
    pub fn to_row_major(&self) -> gmls_gpu::Result<HostMatrix<T>> {
        let (mut row_offsets, mut columns, mut weights) = (vec![0], Vec::new(), Vec::new());
        let too_large = |_| gmls_gpu::Error::OutOfMemory { bytes: size_of_val(&self.weights[..]) };
        for (row_columns, row_weights) in
            self.list_positions().into_iter().map(|position| self.get_entries(position))
        {
            columns.extend(row_columns);
            weights.extend(row_weights);
            row_offsets.push(u32::try_from(columns.len()).map_err(too_large)?);
        }
        let Self { column_count, block_len, .. } = *self;
        Ok(HostMatrix {
            row_offsets,
            row_order: self.row_order.clone(),
            columns,
            weights,
            column_count,
            block_len,
        })
    }

    pub fn to_precision<U: KernelFloat>(&self) -> BlockCsr<U> {
        BlockCsr {
            row_order: self.row_order.clone(),
            row_offsets: self.row_offsets.clone(),
            columns: self.columns.clone(),
            weights: self.weights.iter().map(|weight| U::from_f64(weight.to_double())).collect(),
            block_len: self.block_len,
            column_count: self.column_count,
        }
    }

    /// The transpose. Its rows are stored in the order of their first use as columns, which
    /// preserves spatial locality.
    pub fn to_transposed(&self) -> Self {
        let (mut counts, mut row_order) = (vec![0; self.column_count], Vec::new());
        for &column in &self.columns {
            if counts[column as usize] == 0 {
                row_order.push(column);
            }
            counts[column as usize] += 1;
        }
        row_order
            .extend((0..self.column_count as u32).filter(|&column| counts[column as usize] == 0));
        let (mut row_offsets, mut next_entries) = (vec![0], vec![0; self.column_count]);
        for (position, &column) in row_order.iter().enumerate() {
            next_entries[column as usize] = row_offsets[position];
            row_offsets.push(row_offsets[position] + counts[column as usize]);
        }
        let (block_len, mut columns) = (self.block_len, vec![0; self.columns.len()]);
        let mut weights = vec![T::zero(); self.weights.len()];
        for (position, &row) in self.row_order.iter().enumerate() {
            let (old_columns, old_weights) = self.get_entries(position);
            for (&column, block) in old_columns.iter().zip(old_weights.chunks(block_len)) {
                let entry = &mut next_entries[column as usize];
                columns[*entry] = row;
                weights[*entry * block_len..][..block_len].copy_from_slice(block);
                *entry += 1;
            }
        }
        Self {
            row_order,
            row_offsets,
            columns,
            weights,
            block_len,
            column_count: self.get_row_count(),
        }
    }
}
