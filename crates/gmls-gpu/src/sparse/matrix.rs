//! Block compressed sparse rows in device memory.

use std::sync::Arc;

use cubecl::prelude::*;

use crate::{
    Buffer, Element, Gpu, Result,
    error::require_argument,
    runtime::{Argument, Bindings, LaunchSize::Threads, launch},
    sort::{compute_prefix_sums, gather_rows, sort_by_key},
};

/// `f32` or `f64`.
pub trait DeviceFloat: Element + Float {
    /// Rounds a number to this type.
    fn from_double(value: f64) -> Self;
}

impl DeviceFloat for f32 {
    fn from_double(value: f64) -> Self {
        value as Self
    }
}

impl DeviceFloat for f64 {
    fn from_double(value: f64) -> Self {
        value
    }
}

/// E[row, column, q] on a device: stencils with one weight per output q, or neighbour lists with
/// their offsets.
#[derive(Debug)]
pub struct BlockMatrix<F> {
    pub(crate) row_offsets: Buffer<u32>,
    pub(crate) row_order: Arc<Buffer<u32>>,
    pub(crate) columns: Buffer<u32>,
    pub(crate) weights: Buffer<F>,
    pub(crate) column_count: usize,
    pub(crate) block_len: usize,
}

/// The arrays of a [`BlockMatrix`] on the host.
#[derive(Clone, Debug, PartialEq)]
pub struct HostMatrix<F> {
    /// The first entry of each row, followed by the number of entries.
    pub row_offsets: Vec<u32>,
    /// All rows, in an order in which successive ones share most of their columns.
    pub row_order: Vec<u32>,
    /// The column of each entry.
    pub columns: Vec<u32>,
    /// [entry, q].
    pub weights: Vec<F>,
    /// The number of columns.
    pub column_count: usize,
    /// The length of q.
    pub block_len: usize,
}

/// A [`BlockMatrix`] in a kernel.
#[derive(CubeType)]
pub(crate) struct MatrixView<F: Float> {
    pub row_offsets: Array<u32>,
    pub row_order: Array<u32>,
    pub columns: Array<u32>,
    pub weights: Array<F>,
    pub row_count: usize,
    #[cube(comptime)]
    pub block_len: usize,
}

impl<F: DeviceFloat> Argument for &BlockMatrix<F> {
    type Parameter = MatrixViewExpand<F>;

    fn declare_parameter(&self, builder: &mut KernelBuilder) -> Self::Parameter {
        MatrixViewExpand {
            row_offsets: (&self.row_offsets).declare_parameter(builder),
            row_order: (&*self.row_order).declare_parameter(builder),
            columns: (&self.columns).declare_parameter(builder),
            weights: (&self.weights).declare_parameter(builder),
            row_count: self.get_row_count().declare_parameter(builder),
            block_len: self.block_len,
        }
    }

    fn bind_value(&self, bindings: &mut Bindings) {
        [&self.row_offsets, &self.row_order, &self.columns]
            .into_iter()
            .for_each(|buffer| bindings.add_buffer(buffer));
        bindings.add_buffer(&self.weights);
        self.get_row_count().bind_value(bindings);
        bindings.add_constant(&self.block_len);
    }
}

#[cube]
fn write_entry_rows(row_offsets: &Array<u32>, row_count: usize, rows: &mut Array<u32>) {
    if ABSOLUTE_POS < row_count {
        for entry in row_offsets[ABSOLUTE_POS]..row_offsets[ABSOLUTE_POS + 1] {
            rows[entry as usize] = ABSOLUTE_POS as u32;
        }
    }
}

#[cube]
fn convert_elements<From: Numeric, To: Numeric>(
    input: &Array<From>,
    len: usize,
    output: &mut Array<To>,
) {
    if ABSOLUTE_POS < len {
        output[ABSOLUTE_POS] = To::cast_from(input[ABSOLUTE_POS]);
    }
}

impl<T: Element> Buffer<T> {
    /// Writes the elements to `output`, converted to its type.
    ///
    /// # Errors
    /// If the lengths or the devices differ.
    pub fn convert_into<U: Element>(&self, output: &mut Buffer<U>) -> Result<()> {
        crate::error::require_length("output", output.len(), self.len())?;
        launch!(Threads(self.len()), convert_elements::<T, U>(self, self.len(), &mut *output))
    }

    /// A copy with elements of the type `U`.
    ///
    /// # Errors
    /// If the memory is exhausted.
    pub fn to_converted<U: Element>(&self) -> Result<Buffer<U>> {
        let mut output = self.get_gpu().allocate_buffer(self.len())?;
        self.convert_into(&mut output).map(|()| output)
    }
}

impl<F: DeviceFloat> BlockMatrix<F> {
    /// A matrix with `counts` entries per row, whose columns and weights a kernel is to write.
    pub(crate) fn allocate_rows(
        counts: &Buffer<u32>,
        row_order: Arc<Buffer<u32>>,
        column_count: usize,
        block_len: usize,
    ) -> Result<Self> {
        let (gpu, row_offsets) = (counts.get_gpu(), compute_prefix_sums(counts)?);
        let entry_count = row_offsets.download_from(counts.len())?[0] as usize;
        let (columns, weights) =
            (gpu.allocate_buffer(entry_count)?, gpu.allocate_buffer(entry_count * block_len)?);
        Ok(Self { row_offsets, row_order, columns, weights, column_count, block_len })
    }

    /// Uploads a matrix.
    ///
    /// # Errors
    /// If its arrays are inconsistent, or the memory is exhausted.
    pub fn from_host(gpu: &Gpu, host: &HostMatrix<F>) -> Result<Self> {
        let &HostMatrix {
            ref row_offsets,
            ref row_order,
            ref columns,
            ref weights,
            column_count,
            block_len,
        } = host;
        let is_consistent = row_offsets.len() == row_order.len() + 1
            && row_offsets.is_sorted()
            && [row_offsets[0], row_offsets[row_order.len()]].map(|offset| offset as usize)
                == [0, columns.len()]
            && row_order.iter().all(|&row| (row as usize) < row_order.len())
            && columns.iter().all(|&column| (column as usize) < column_count)
            && block_len > 0
            && columns.len().checked_mul(block_len) == Some(weights.len());
        require_argument(
            is_consistent,
            "the matrix",
            "consistent in its offsets, indices and lengths",
        )?;
        Ok(Self {
            row_offsets: gpu.upload_slice(row_offsets)?,
            row_order: gpu.upload_slice(row_order)?.into(),
            columns: gpu.upload_slice(columns)?,
            weights: gpu.upload_slice(weights)?,
            column_count,
            block_len,
        })
    }

    /// Downloads the matrix.
    ///
    /// # Errors
    /// If earlier work on the device failed.
    pub fn to_host(&self) -> Result<HostMatrix<F>> {
        Ok(HostMatrix {
            row_offsets: self.row_offsets.download_all()?,
            row_order: self.row_order.download_all()?,
            columns: self.columns.download_all()?,
            weights: self.weights.download_all()?,
            column_count: self.column_count,
            block_len: self.block_len,
        })
    }

    /// The number of rows.
    pub fn get_row_count(&self) -> usize {
        self.row_order.len()
    }

    /// The number of columns.
    pub fn get_column_count(&self) -> usize {
        self.column_count
    }

    /// The length of q.
    pub fn get_block_len(&self) -> usize {
        self.block_len
    }

    /// The column of each entry.
    pub fn get_columns(&self) -> &Buffer<u32> {
        &self.columns
    }

    /// [entry, q].
    pub fn get_weights(&self) -> &Buffer<F> {
        &self.weights
    }

    /// The row of each entry.
    ///
    /// # Errors
    /// If the memory is exhausted.
    pub fn list_entry_rows(&self) -> Result<Buffer<u32>> {
        let (mut rows, row_count) =
            (self.columns.get_gpu().allocate_buffer(self.columns.len())?, self.get_row_count());
        launch!(Threads(row_count), write_entry_rows(&self.row_offsets, row_count, &mut rows))?;
        Ok(rows)
    }

    /// E[column, row, q].
    ///
    /// # Errors
    /// If the memory is exhausted.
    pub fn to_transposed(&self) -> Result<Self> {
        let [row_offsets, entries] = sort_by_key(&self.columns, self.column_count)?;
        // The rows of a square matrix are usually its columns' points, and so share their order.
        let row_order = match self.column_count == self.get_row_count() {
            true => Arc::clone(&self.row_order),
            false => {
                entries.get_gpu().upload_slice(&Vec::from_iter(0..self.column_count as u32))?.into()
            }
        };
        Ok(Self {
            row_offsets,
            row_order,
            columns: gather_rows(&self.list_entry_rows()?, 1, &entries)?,
            weights: gather_rows(&self.weights, self.block_len, &entries)?,
            column_count: self.get_row_count(),
            block_len: self.block_len,
        })
    }
}
