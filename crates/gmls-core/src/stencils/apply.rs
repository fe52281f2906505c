//! Products of stencils, and of their transpose, with many fields.

use std::hint::black_box;

use ndarray::{ArrayD, ArrayView, ArrayViewD, Axis, Dimension, s};
use rayon::prelude::*;

use super::{Stencils, storage::Chunk};
use crate::{
    Real,
    error::{Error, Result},
    lanes::dispatch_simd,
    operator::get_field_axes,
    samples::as_table,
    scatter::Scatter,
};

/// The number of fields that are accumulated together in registers.
const FIELDS_PER_TILE: usize = 16;

/// The number of rows whose samples are prefetched together; they fit in the L2 cache.
const PREFETCHED_ROWS: usize = 1024;

/// The number of partial sums of the transpose, fixed so that results are independent of the thread
/// count.
const TRANSPOSE_PARTITIONS: usize = 4;

impl Stencils {
    /// Applies the operator to samples, with shapes as in
    /// [`Reconstruction`](crate::Reconstruction). Unsolved targets get NaN, and a NaN sample
    /// propagates to every target that has it as a neighbour.
    ///
    /// # Errors
    /// If the samples have another shape.
    pub fn apply<T: Real, D: Dimension>(&self, samples: ArrayView<T, D>) -> Result<ArrayD<T>> {
        self.multiply_dynamic(samples.into_dyn())
    }

    /// Applies the transpose: from an array shaped like a result to one shaped like samples.
    /// Unsolved targets add nothing.
    ///
    /// # Errors
    /// If the array has another shape.
    pub fn apply_transposed<T: Real, D: Dimension>(
        &self,
        results: ArrayView<T, D>,
    ) -> Result<ArrayD<T>> {
        self.multiply_transposed_dynamic(results.into_dyn())
    }

    fn multiply_dynamic<T: Real>(&self, samples: ArrayViewD<T>) -> Result<ArrayD<T>> {
        let field_axes = get_field_axes(samples.shape(), self.get_source_count(), self.inputs)?;
        let (fields, outputs): (usize, _) = (field_axes.iter().product(), self.get_output_count());
        let mut results =
            ArrayD::zeros([&[self.get_target_count()], field_axes, &self.shape].concat());
        let table = as_table(samples.view());
        let table = table.as_slice().unwrap_or_default();
        let scatter = Scatter::new(results.as_slice_mut().unwrap_or_default());
        self.storage.pattern.chunks.par_iter().enumerate().for_each(|(index, chunk)| {
            if fields == 1 && self.inputs == 1 {
                return sum_one_field(chunk, &self.storage.weights[index], outputs, table, scatter);
            }
            // Atomic stores inside the tiles' loop would prevent its vectorisation.
            let mut sums = vec![T::zero(); fields];
            dispatch_simd!(_ => for (row, &target) in chunk.targets.iter().enumerate() {
                let (neighbours, weights) = self.storage.get_row(index, row);
                for (output, weights) in weights.chunks(self.inputs * neighbours.len().max(1)).enumerate() {
                    let row = Row { neighbours, weights, inputs: self.inputs, fields };
                    let mut done = row.sum_tiles::<T, FIELDS_PER_TILE>(table, 0, &mut sums);
                    done = row.sum_tiles::<T, 4>(table, done, &mut sums);
                    row.sum_tiles::<T, 1>(table, done, &mut sums);
                    scatter.write_strided(target as usize * fields * outputs + output, outputs, &sums);
                }
            });
        });
        let (flat, width) = (results.as_slice_mut().unwrap_or_default(), fields * outputs);
        for &(row, first) in &self.storage.pattern.duplicates {
            flat.copy_within(first * width..(first + 1) * width, row * width);
        }
        for unsolved_target in self.get_unsolved() {
            results.index_axis_mut(Axis(0), unsolved_target.target).fill(T::nan());
        }
        Ok(results)
    }

    fn multiply_transposed_dynamic<T: Real>(&self, results: ArrayViewD<T>) -> Result<ArrayD<T>> {
        let leading = results.shape().strip_suffix(self.shape.as_slice());
        let Some(field_axes) =
            leading.and_then(|leading| leading.strip_prefix(&[self.get_target_count()]))
        else {
            let expected = format!(
                "{} rows, then any axes of fields, then {:?}",
                self.get_target_count(),
                self.shape
            );
            return Err(Error::from_shape("results", results.shape(), expected));
        };
        let (fields, outputs, inputs): (usize, _, _) =
            (field_axes.iter().product(), self.get_output_count(), self.inputs);
        let last = if inputs > 1 { &[inputs][..] } else { &[] };
        let shape = [&[self.get_source_count()], field_axes, last].concat();
        let mut table = as_table(results.view());
        for &(row, first) in &self.storage.pattern.duplicates {
            let (mut sum, term) = table.multi_slice_mut((s![first, ..], s![row, ..]));
            sum += &term;
        }
        let table = table.as_slice().unwrap_or_default();
        let chunk_count = self.storage.pattern.chunks.len();
        let partition = |partition: usize| {
            let mut array = ArrayD::<T>::zeros(shape.as_slice());
            let sums = array.as_slice_mut().unwrap_or_default();
            let mut row_values = vec![T::zero(); fields];
            dispatch_simd!(_ => for index in chunk_count * partition / TRANSPOSE_PARTITIONS..chunk_count * (partition + 1) / TRANSPOSE_PARTITIONS {
                for (row, &target) in self.storage.pattern.chunks[index].targets.iter().enumerate() {
                    let (neighbours, weights) = self.storage.get_row(index, row);
                    for (block, weights) in weights.chunks(neighbours.len().max(1)).enumerate() {
                        let (output, input) = (block / inputs, block % inputs);
                        for (field, value) in row_values.iter_mut().enumerate() {
                            *value = table[(target as usize * fields + field) * outputs + output];
                        }
                        for (&neighbour, &weight) in neighbours.iter().zip(weights) {
                            let sums = &mut sums[neighbour as usize * fields * inputs..][..fields * inputs];
                            add_scaled(sums, (input, inputs), T::from_f64(weight), &row_values);
                        }
                    }
                }
            });
            array
        };
        let partial_sums: Vec<_> =
            (0..TRANSPOSE_PARTITIONS).into_par_iter().map(partition).collect();
        Ok(partial_sums.into_iter().fold(ArrayD::zeros(shape), |sum, partition| sum + &partition))
    }
}

/// The product with a single scalar field: the most common case, and faster without tiling.
fn sum_one_field<T: Real>(
    chunk: &Chunk,
    mut weights: &[f64],
    outputs: usize,
    table: &[T],
    results: Scatter<T>,
) {
    let (mut start, mut sums) = (0, vec![T::zero(); PREFETCHED_ROWS * outputs]);
    for (targets, ends) in
        chunk.targets.chunks(PREFETCHED_ROWS).zip(chunk.ends.chunks(PREFETCHED_ROWS))
    {
        // Samples and results are scattered in memory, and their cache misses overlap only in
        // separate loops. If the targets are the points, this prefetches most of the required
        // samples.
        let own_samples = targets.iter().filter_map(|&target| table.get(target as usize));
        black_box(own_samples.fold(T::zero(), |sum, &sample| sum + sample));
        for (&end, sums) in ends.iter().zip(sums.chunks_exact_mut(outputs.max(1))) {
            let neighbours = &chunk.neighbours[std::mem::replace(&mut start, end)..end];
            for sum in sums {
                *sum = neighbours.iter().zip(weights).fold(T::zero(), |sum, (&row, &weight)| {
                    sum + T::from_f64(weight) * table[row as usize]
                });
                weights = &weights[neighbours.len()..];
            }
        }
        for (&target, sums) in targets.iter().zip(sums.chunks(outputs.max(1))) {
            for (output, &sum) in sums.iter().enumerate() {
                results.write_at(target as usize * outputs + output, sum);
            }
        }
    }
}

/// sums[field, input] += weight · values[field].
#[inline(always)]
fn add_scaled<T: Real>(sums: &mut [T], (input, inputs): (usize, usize), weight: T, values: &[T]) {
    if inputs == 1 {
        sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += weight * value);
    } else {
        sums.chunks_exact_mut(inputs)
            .zip(values)
            .for_each(|(sums, &value)| sums[input] += weight * value);
    }
}

/// One output of one target.
struct Row<'a> {
    neighbours: &'a [u32],
    /// [input, neighbour].
    weights: &'a [f64],
    inputs: usize,
    fields: usize,
}

impl Row<'_> {
    /// Sums complete tiles of fields from `first` on, and returns the first remaining field.
    #[inline(always)]
    fn sum_tiles<T: Real, const WIDTH: usize>(
        &self,
        table: &[T],
        mut first: usize,
        results: &mut [T],
    ) -> usize {
        while first + WIDTH <= self.fields {
            let mut sums = [T::zero(); WIDTH];
            // Separate loops: with the branch inside, the compiler does not vectorise either case.
            if self.inputs == 1 {
                for (&neighbour, &weight) in self.neighbours.iter().zip(self.weights) {
                    let values = &table[neighbour as usize * self.fields + first..][..WIDTH];
                    add_scaled(&mut sums, (0, 1), T::from_f64(weight), values);
                }
                results[first..first + WIDTH].copy_from_slice(&sums);
                first += WIDTH;
                continue;
            }
            for (input, weights) in self.weights.chunks(self.neighbours.len().max(1)).enumerate() {
                for (&neighbour, &weight) in self.neighbours.iter().zip(weights) {
                    let values =
                        &table[(neighbour as usize * self.fields + first) * self.inputs + input..];
                    let weight = T::from_f64(weight);
                    (0..WIDTH)
                        .for_each(|field| sums[field] += weight * values[field * self.inputs]);
                }
            }
            results[first..first + WIDTH].copy_from_slice(&sums);
            first += WIDTH;
        }
        first
    }
}
