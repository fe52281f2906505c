//! The general case of a [`FusedPass`], over tiles whose coefficients stay in the L1 cache.

use std::{mem::MaybeUninit, ops::Range};

use fearless_simd::Simd;
use sciml_base::dispatch_simd;

use super::{
    FusedPass, KernelFloat, LinearMap, PassShape,
    microkernel::{
        Microkernel, PADDING, allocate_padded, gather_neighbours, get_lane_count, pad_if_narrow,
    },
    parallel::{RowWriter, add_assign, sum_vectors, write_rows},
    single_channel::run_single_channel,
};

/// The number of (target, sample) pairs in a tile: a multiple of each register block's height, and
/// small enough that the coefficients of 16 channels fit in the L1 cache.
const TILE_ROWS: usize = 48;

/// A range of samples at a range of storage positions.
struct Tile {
    positions: Range<usize>,
    samples: Range<usize>,
}

impl Tile {
    fn get_row_count(&self) -> usize {
        self.positions.len() * self.samples.len()
    }
}

impl<T: KernelFloat> FusedPass<'_, T> {
    /// Writes y to `output`, which is empty if there is no map. Returns y and G.
    pub fn run_kernel(self, output: &mut [MaybeUninit<T>]) -> (&mut [T], Vec<T>) {
        let PassShape { batch_size, input_width, output_width } = self.shape;
        if input_width == 1 && output_width == 1 {
            return run_single_channel(self, output);
        }
        let field = pad_if_narrow(self.field, batch_size / self.count_batch_chunks() * input_width);
        let padded_map = self.map.map(|map| self.pad_map(map));
        let map =
            padded_map.as_ref().map(|(weights, bias)| LinearMap { weights, bias: Some(bias) });
        let (pass, block_len) = (FusedPass { field: &field, map, ..self }, self.matrix.block_len);
        let entry_cost = batch_size * input_width * block_len * (1 + output_width / 8);
        let (y, job_sums) = write_rows(self.matrix, entry_cost, output, |positions, writers| {
            pass.run_job(positions, writers)
        });
        let (sums, strides) = (sum_vectors(job_sums), self.get_gradient_strides());
        let get_sum = |index: usize| {
            let (q, c) = (index / (input_width * output_width), index / output_width % input_width);
            sums.get(q * strides[0] + c * strides[1] + index % output_width * strides[2]).copied()
        };
        (y, (0..block_len * input_width * output_width).map_while(get_sum).collect())
    }

    /// Whether y is narrow enough that two values of c are processed at a time.
    fn is_paired(&self) -> bool {
        let lane_count = dispatch_simd!(simd => get_lane_count::<_, T>(simd));
        2 * self.shape.output_width <= lane_count && self.shape.input_width.is_multiple_of(2)
    }

    /// W and the bias in the layout that [`mix_channels`](Self::mix_channels) reads.
    fn pad_map(&self, map: LinearMap<T>) -> (Vec<T>, Vec<T>) {
        let (output_width, terms) = (self.shape.output_width, 1 + usize::from(self.is_paired()));
        let (mut weights, mut bias) =
            (allocate_padded(map.weights.len()), allocate_padded(terms * output_width));
        for (row, values) in map.weights.chunks(output_width).enumerate() {
            let slots = weights[(row - row % terms) * output_width + row % terms..].iter_mut();
            slots.step_by(terms).zip(values).for_each(|(slot, &value)| *slot = value);
        }
        let slots = bias.iter_mut().step_by(terms);
        slots.zip(map.bias.unwrap_or_default()).for_each(|(slot, &value)| *slot = value);
        (weights, bias)
    }

    /// The strides of q, c and k in a job's G. Whichever of c and k fills more lanes is contiguous,
    /// in rows at least one vector long.
    fn get_gradient_strides(&self) -> [usize; 3] {
        let PassShape { input_width, output_width, .. } = self.shape;
        match input_width.min(PADDING) > output_width {
            true => [output_width * input_width.max(PADDING), 1, input_width.max(PADDING)],
            false => [input_width * output_width.max(PADDING), output_width.max(PADDING), 1],
        }
    }

    fn count_batch_chunks(&self) -> usize {
        self.shape.batch_size.div_ceil(TILE_ROWS)
    }

    /// The stride of q in a tile's coefficients.
    fn get_plane_stride(&self) -> usize {
        TILE_ROWS * self.shape.input_width + PADDING
    }

    fn run_job(&self, positions: Range<usize>, writers: &mut [RowWriter<T>]) -> Vec<T> {
        let (PassShape { batch_size, output_width, .. }, block_len) =
            (self.shape, self.matrix.block_len);
        let (mut coefficients, mut tile_buffer) = (
            allocate_padded(block_len * self.get_plane_stride()),
            allocate_padded(TILE_ROWS * output_width),
        );
        let sums_len =
            self.gradient_factor.map_or(0, |_| block_len * self.get_gradient_strides()[0]);
        let (mut sums, mut tile_sums) = (vec![T::zero(); sums_len], vec![T::zero(); sums_len]);
        let (chunk_count, tile_height) =
            (self.count_batch_chunks(), (TILE_ROWS / batch_size).max(1));
        let is_paired = self.is_paired();
        for first in positions.clone().step_by(tile_height) {
            for chunk in 0..chunk_count {
                let tile = Tile {
                    positions: first..positions.end.min(first + tile_height),
                    samples: chunk * batch_size / chunk_count
                        ..(chunk + 1) * batch_size / chunk_count,
                };
                let (offset, len) =
                    (tile.samples.start * output_width, tile.samples.len() * output_width);
                dispatch_simd!(simd => self.encode_tile(simd, &tile, &mut coefficients));
                if let Some(map) = self.map {
                    dispatch_simd!(simd => {
                        self.mix_channels(
                            simd, &tile, &coefficients, map, is_paired, &mut tile_buffer,
                        )
                    });
                    for (position, values) in tile.positions.clone().zip(tile_buffer.chunks(len)) {
                        writers[position - positions.start].append_values(values);
                    }
                }
                if let Some(gradient_factor) = self.gradient_factor {
                    for (position, values) in
                        tile.positions.clone().zip(tile_buffer.chunks_mut(len))
                    {
                        let row = self.matrix.row_order[position] as usize;
                        values.copy_from_slice(
                            &gradient_factor[row * batch_size * output_width + offset..][..len],
                        );
                    }
                    dispatch_simd!(simd => {
                        self.accumulate_gradient(
                            simd, &tile, &coefficients, &tile_buffer, &mut tile_sums, &mut sums,
                        )
                    });
                }
            }
        }
        sums
    }

    /// Computes the coefficients a, as [q, position, sample, c].
    #[inline(always)]
    fn encode_tile<S: Simd>(&self, simd: S, tile: &Tile, coefficients: &mut [T]) {
        let PassShape { batch_size, input_width, .. } = self.shape;
        let (field, width) =
            (&self.field[tile.samples.start * input_width..], tile.samples.len() * input_width);
        for (index, position) in tile.positions.clone().enumerate() {
            let sizes = [self.matrix.block_len, batch_size * input_width, width];
            gather_neighbours(
                simd,
                self.matrix.get_entries(position),
                sizes,
                field,
                &mut coefficients[index * width..],
                self.get_plane_stride(),
            );
        }
    }

    #[inline(always)]
    fn mix_channels<S: Simd>(
        &self,
        simd: S,
        tile: &Tile,
        coefficients: &[T],
        map: LinearMap<T>,
        is_paired: bool,
        y: &mut [T],
    ) {
        let (PassShape { input_width, output_width, .. }, get_plane_stride) =
            (self.shape, self.get_plane_stride());
        let terms = 1 + usize::from(is_paired);
        let kernel = Microkernel {
            scalars: coefficients,
            scalar_stride: input_width,
            vectors: map.weights,
            initial: map.bias,
            term_counts: [self.matrix.block_len, input_width / terms],
            offsets: |q, c| {
                (q * get_plane_stride + c * terms, (q * input_width + c * terms) * output_width)
            },
            row_count: tile.get_row_count(),
            width: output_width,
        };
        if is_paired {
            kernel.write_paired_product(simd, y, output_width)
        } else {
            kernel.write_product(simd, y, output_width)
        }
    }

    /// Computes the tile's contribution to G in `tile_sums`, and adds it to `sums`.
    #[inline(always)]
    fn accumulate_gradient<S: Simd>(
        &self,
        simd: S,
        tile: &Tile,
        coefficients: &[T],
        gradient_factor: &[T],
        tile_sums: &mut [T],
        sums: &mut [T],
    ) {
        let (PassShape { input_width, output_width, .. }, block_len) =
            (self.shape, self.matrix.block_len);
        let [q_stride, c_stride, k_stride] = self.get_gradient_strides();
        // Each axis as (length, stride in its operand, stride in G).
        let (c, q) = ((input_width, 1, c_stride), (block_len, self.get_plane_stride(), q_stride));
        let is_k_contiguous = k_stride == 1;
        // With k in the lanes, the longer of c and q is blocked in registers.
        let (register_axis, loop_axis) = match is_k_contiguous {
            true if input_width >= block_len => (c, q),
            true => (q, c),
            false => ((output_width, 1, k_stride), q),
        };
        for index in 0..loop_axis.0 {
            let (coefficients, gradient_factor) = (
                (&coefficients[index * loop_axis.1..], input_width),
                (gradient_factor, output_width),
            );
            let (scalars, vectors) = if is_k_contiguous {
                (coefficients, gradient_factor)
            } else {
                (gradient_factor, coefficients)
            };
            let kernel = Microkernel {
                scalars: scalars.0,
                scalar_stride: register_axis.1,
                vectors: vectors.0,
                initial: None,
                term_counts: [1, tile.get_row_count()],
                offsets: |_, row| (row * scalars.1, row * vectors.1),
                row_count: register_axis.0,
                width: vectors.1,
            };
            kernel.write_product(simd, &mut tile_sums[index * loop_axis.2..], register_axis.2);
        }
        add_assign(sums, tile_sums);
    }
}
