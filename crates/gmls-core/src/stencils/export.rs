//! Stencils as a standard sparse matrix.

use std::io::{self, Write};

use super::Stencils;
use crate::Real;

/// A matrix in compressed sparse rows, with ascending and distinct columns in each row.
#[derive(Clone, Debug, PartialEq)]
pub struct Csr<T> {
    /// The numbers of rows and of columns.
    pub shape: (usize, usize),
    /// Row r holds the entries `row_starts[r]..row_starts[r + 1]`.
    pub row_starts: Vec<usize>,
    /// The column of each entry.
    pub columns: Vec<usize>,
    /// The value of each entry.
    pub values: Vec<T>,
}

impl Stencils {
    /// The matrix with each weight at row `target · outputs + output` and column
    /// `point · inputs + input`. The rows of an unsolved target are empty.
    pub fn to_csr<T: Real>(&self) -> Csr<T> {
        let shape = (
            self.get_target_count() * self.get_output_count(),
            self.get_source_count() * self.inputs,
        );
        let mut csr = Csr { shape, row_starts: vec![0], columns: Vec::new(), values: Vec::new() };
        let mut order = Vec::new();
        for target in 0..self.get_target_count() {
            if let Some((neighbours, weights)) = self.get_stencil(target) {
                order.clear();
                order.extend(0..neighbours.len());
                order.sort_unstable_by_key(|&member| (neighbours[member], member));
                for weights in weights.outer_iter() {
                    for images in order.chunk_by(|&a, &b| neighbours[a] == neighbours[b]) {
                        for input in 0..self.inputs {
                            csr.columns.push(neighbours[images[0]] as usize * self.inputs + input);
                            csr.values.push(T::from_f64(
                                images.iter().map(|&member| weights[[input, member]]).sum(),
                            ));
                        }
                    }
                    csr.row_starts.push(csr.columns.len());
                }
            }
            csr.row_starts.resize((target + 1) * self.get_output_count() + 1, csr.columns.len());
        }
        csr
    }
}

impl<T: Real> Csr<T> {
    /// The entries as (row, column, value).
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, T)> {
        let rows = self.row_starts.windows(2).enumerate();
        rows.flat_map(move |(row, ends)| {
            (ends[0]..ends[1]).map(move |entry| (row, self.columns[entry], self.values[entry]))
        })
    }

    /// Writes the Matrix Market coordinate format, with all digits.
    ///
    /// # Errors
    /// If `writer` fails.
    pub fn write_matrix_market(&self, writer: impl Write) -> io::Result<()> {
        let mut writer = io::BufWriter::new(writer);
        writeln!(writer, "%%MatrixMarket matrix coordinate real general")?;
        writeln!(writer, "{} {} {}", self.shape.0, self.shape.1, self.values.len())?;
        for (row, column, value) in self.entries() {
            writeln!(writer, "{} {} {value:e}", row + 1, column + 1)?;
        }
        writer.flush()
    }

    /// The same matrix for faer's sparse products and solvers. Needs the feature `faer`.
    ///
    /// # Panics
    /// If the fields were changed so that they no longer describe a matrix.
    #[cfg(feature = "faer")]
    pub fn into_faer(self) -> faer::sparse::SparseRowMat<usize, T> {
        let (rows, columns) = self.shape;
        let pattern = faer::sparse::SymbolicSparseRowMat::new_checked(
            rows,
            columns,
            self.row_starts,
            None,
            self.columns,
        );
        faer::sparse::SparseRowMat::new(pattern, self.values)
    }
}
