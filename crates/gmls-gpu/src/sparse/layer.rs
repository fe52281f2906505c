//! The fused GMLS layer, which applies an encoder E and a linear map W in one pass:
//!
//!   a[i, b, c, q] = Σⱼ E[i, j, q] x[j, b, c]
//!   y[i, b, k]    = bias\[k\] + Σ a[i, b, c, q] W[k, c, q]
//!   G[k, c, q]    = Σ a[i, b, c, q] z[i, b, k]
//!
//! The backward pass is the same kernel with Eᵀ, with c and k exchanged, x = ȳ and the field as z.
//! A block computes a for a tile of (i, b) in shared memory, so a never reaches the device's memory.

use cubecl::prelude::*;

use super::matrix::{BlockMatrix, DeviceFloat, MatrixView};
use crate::{
    Buffer, Error, Result,
    error::require_length,
    runtime::{Constant, LaunchSize, launch},
};

const BLOCK_SIZE: usize = LaunchSize::BLOCK_SIZE;

/// The shared memory that every CUDA device gives a block.
const SHARED_BYTES: usize = 48 << 10;

/// With more weights than this, G does not fit in registers and a dense product is faster.
const MAX_WEIGHT_COUNT: usize = 4096;

/// The blocks of a backward pass, each of which writes one partial G.
const MAX_GRADIENT_BLOCKS: usize = 1024;

/// The lengths of the axes b, c and k of a layer.
#[derive(Clone, Copy, Debug)]
pub struct LayerShape {
    /// The samples.
    pub batch_size: usize,
    /// The input channels.
    pub input_width: usize,
    /// The output channels.
    pub output_width: usize,
}

/// The constants of one pass. In the backward pass, its inputs are the layer's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Tiling {
    input_width: usize,
    output_width: usize,
    block_len: usize,
    /// The channels that one thread holds in registers.
    inputs_per_thread: usize,
    outputs_per_thread: usize,
    tile_rows: usize,
    is_backward: bool,
}

impl Tiling {
    fn new<F>(shape: LayerShape, block_len: usize, is_backward: bool) -> Option<Self> {
        let mut widths = [shape.input_width, shape.output_width];
        widths.rotate_left(usize::from(is_backward));
        let [input_width, output_width] = widths;
        let weight_count = input_width.saturating_mul(output_width).saturating_mul(block_len);
        if !(1..=MAX_WEIGHT_COUNT).contains(&weight_count) {
            return None;
        }
        let [inputs_per_thread, outputs_per_thread] =
            widths.map(|width| 1 << width.trailing_zeros().min(2));
        let row_len = input_width * block_len + 1 + output_width;
        let max_rows = (SHARED_BYTES / size_of::<F>() - weight_count - 16) / row_len;
        let tile_rows = max_rows.min((BLOCK_SIZE * inputs_per_thread).div_ceil(input_width));
        (tile_rows > 0).then_some(Self {
            input_width,
            output_width,
            block_len,
            inputs_per_thread,
            outputs_per_thread,
            tile_rows,
            is_backward,
        })
    }

    fn get_feature_count(&self) -> usize {
        self.input_width * self.block_len
    }

    /// The stride of a row of a in shared memory: odd, against bank conflicts.
    fn get_row_stride(&self) -> usize {
        self.get_feature_count() | 1
    }

    fn count_output_groups(&self) -> usize {
        self.output_width / self.outputs_per_thread
    }

    /// The (feature, group of outputs) pairs of G that each thread accumulates.
    fn count_gradient_items(&self) -> usize {
        (self.get_feature_count() * self.count_output_groups()).div_ceil(BLOCK_SIZE)
    }
}

/// The index in W[k, c, q] of a pass's feature (input, q) and output.
#[cube]
fn find_weight_index(feature: usize, output: usize, #[comptime] tiling: Tiling) -> usize {
    if tiling.is_backward {
        (feature / tiling.block_len * tiling.output_width + output) * tiling.block_len
            + feature % tiling.block_len
    } else {
        output * comptime!(tiling.get_feature_count()) + feature
    }
}

/// The index of [i, b] for the `pair`-th of them in spatial order.
#[cube]
fn find_pair_index<F: Float>(matrix: &MatrixView<F>, pair: usize, batch_size: usize) -> usize {
    matrix.row_order[pair / batch_size] as usize * batch_size + pair % batch_size
}

#[cube]
fn encode_tile<F: Float>(
    matrix: &MatrixView<F>,
    input: &Array<F>,
    batch_size: usize,
    first_pair: usize,
    row_count: usize,
    features: &mut SharedMemory<F>,
    #[comptime] tiling: Tiling,
) {
    let width = comptime!(tiling.inputs_per_thread);
    let group_count = comptime!(tiling.input_width / width);
    let sum_count = comptime!(width * tiling.block_len);
    for item in range_stepped(UNIT_POS_X as usize, row_count * group_count, BLOCK_SIZE) {
        let pair = first_pair + item / group_count;
        let row = matrix.row_order[pair / batch_size] as usize;
        let first_channel = item % group_count * width;
        let offset = pair % batch_size * tiling.input_width + first_channel;
        let mut sums = Array::<F>::new(sum_count);
        #[unroll]
        for index in 0..sum_count {
            sums[index] = F::new(0.0);
        }
        for entry in matrix.row_offsets[row] as usize..matrix.row_offsets[row + 1] as usize {
            let start = matrix.columns[entry] as usize * batch_size * tiling.input_width + offset;
            #[unroll]
            for channel in 0..width {
                let value = input[start + channel];
                #[unroll]
                for q in 0..tiling.block_len {
                    sums[channel * tiling.block_len + q] +=
                        matrix.weights[entry * tiling.block_len + q] * value;
                }
            }
        }
        let start = item / group_count * comptime!(tiling.get_row_stride())
            + first_channel * tiling.block_len;
        #[unroll]
        for index in 0..sum_count {
            features[start + index] = sums[index];
        }
    }
}

/// `operand` is the bias in the forward pass, and z in the backward pass.
#[cube]
#[allow(clippy::too_many_arguments, reason = "a kernel has no other inputs")]
fn run_fused_pass<F: Float>(
    matrix: &MatrixView<F>,
    input: &Array<F>,
    weights: &Array<F>,
    operand: &Array<F>,
    batch_size: usize,
    output: &mut Array<F>,
    partial_gradients: &mut Array<F>,
    #[comptime] tiling: Tiling,
) {
    let feature_count = comptime!(tiling.get_feature_count());
    let weight_count = comptime!(feature_count * tiling.output_width);
    let row_stride = comptime!(tiling.get_row_stride());
    let width = comptime!(tiling.outputs_per_thread);
    let group_count = comptime!(tiling.count_output_groups());
    let item_count = comptime!(tiling.count_gradient_items());
    let thread = UNIT_POS_X as usize;
    let mut map = SharedMemory::<F>::new_aligned(weight_count, 16usize);
    let mut factors =
        SharedMemory::<F>::new_aligned(comptime!(tiling.tile_rows * tiling.output_width), 16usize);
    let mut features = SharedMemory::<F>::new(comptime!(tiling.tile_rows * row_stride));
    for index in range_stepped(thread, weight_count, BLOCK_SIZE) {
        map[index] = weights
            [find_weight_index(index / tiling.output_width, index % tiling.output_width, tiling)];
    }
    let mut gradient = Array::<F>::new(comptime!(item_count * width));
    #[unroll]
    for index in 0..comptime!(item_count * width) {
        gradient[index] = F::new(0.0);
    }

    let pair_count = matrix.row_count * batch_size;
    let step = CUBE_COUNT_X as usize * tiling.tile_rows;
    for first_pair in range_stepped(CUBE_POS_X as usize * tiling.tile_rows, pair_count, step) {
        let row_count = min(pair_count - first_pair, tiling.tile_rows);
        encode_tile::<F>(matrix, input, batch_size, first_pair, row_count, &mut features, tiling);
        sync_cube();
        for item in range_stepped(thread, row_count * group_count, BLOCK_SIZE) {
            let row = item / group_count;
            let first = item % group_count * width;
            let start = find_pair_index::<F>(matrix, first_pair + row, batch_size)
                * tiling.output_width
                + first;
            let mut sums = Array::<F>::new(width);
            #[unroll]
            for k in 0..width {
                if tiling.is_backward {
                    sums[k] = F::new(0.0);
                    factors[row * tiling.output_width + first + k] = operand[start + k];
                } else {
                    sums[k] = operand[first + k];
                }
            }
            for feature in 0..feature_count {
                let value = features[row * row_stride + feature];
                #[unroll]
                for k in 0..width {
                    sums[k] += value * map[feature * tiling.output_width + first + k];
                }
            }
            #[unroll]
            for k in 0..width {
                output[start + k] = sums[k];
            }
        }
        sync_cube();
        if tiling.is_backward {
            for row in 0..row_count {
                #[unroll]
                for index in 0..item_count {
                    let item =
                        (index * BLOCK_SIZE + thread) % comptime!(feature_count * group_count);
                    let value = features[row * row_stride + item / group_count];
                    #[unroll]
                    for k in 0..width {
                        gradient[index * width + k] += value
                            * factors[row * tiling.output_width + item % group_count * width + k];
                    }
                }
            }
            sync_cube();
        }
    }

    if tiling.is_backward {
        #[unroll]
        for index in 0..item_count {
            let item = index * BLOCK_SIZE + thread;
            if item < comptime!(feature_count * group_count) {
                #[unroll]
                for k in 0..width {
                    let weight = find_weight_index(
                        item / group_count,
                        item % group_count * width + k,
                        tiling,
                    );
                    partial_gradients[CUBE_POS_X as usize * weight_count + weight] =
                        gradient[index * width + k];
                }
            }
        }
    }
}

/// One pass of the fused layer on a matrix.
#[derive(Debug)]
pub struct LayerPass<'a, F> {
    matrix: &'a BlockMatrix<F>,
    batch_size: usize,
    tiling: Tiling,
}

impl<'a, F: DeviceFloat> LayerPass<'a, F> {
    /// Whether both passes of a layer of this shape can be fused.
    pub fn is_supported(shape: LayerShape, block_len: usize) -> bool {
        [false, true]
            .into_iter()
            .all(|is_backward| Tiling::new::<F>(shape, block_len, is_backward).is_some())
    }

    /// The forward pass with the encoder E, or the backward pass with its transpose.
    ///
    /// # Errors
    /// Unless the shape [is supported](Self::is_supported).
    pub fn new(matrix: &'a BlockMatrix<F>, shape: LayerShape, is_backward: bool) -> Result<Self> {
        let tiling = Tiling::new::<F>(shape, matrix.block_len, is_backward);
        let tiling = tiling.ok_or(Error::Unsupported("a fused layer of this width"))?;
        Ok(Self { matrix, batch_size: shape.batch_size, tiling })
    }

    fn count_blocks(&self) -> usize {
        let tile_count = self
            .matrix
            .get_row_count()
            .saturating_mul(self.batch_size)
            .div_ceil(self.tiling.tile_rows);
        if self.tiling.is_backward { tile_count.min(MAX_GRADIENT_BLOCKS) } else { tile_count }
    }

    /// The number of partial sums of G that the pass writes; 0 for a forward pass.
    pub fn count_partial_gradients(&self) -> usize {
        usize::from(self.tiling.is_backward) * self.count_blocks()
    }

    /// Forward, it maps the field `input` [N, B, C] to `output` [M, B, K], with `weights` [K, C, Q]
    /// and the bias as `operand`. Backward, it maps ȳ to the field's gradient, with the field as
    /// `operand`, and writes `partial_gradients` [count, K, C, Q], which sum to the weights' gradient.
    ///
    /// # Errors
    /// If a length or a device does not match.
    pub fn run_kernel(
        &self,
        [input, weights, operand]: [&Buffer<F>; 3],
        output: &mut Buffer<F>,
        partial_gradients: &mut Buffer<F>,
    ) -> Result<()> {
        let Self { matrix, batch_size, tiling } = *self;
        let weight_count = tiling.get_feature_count() * tiling.output_width;
        require_length(
            "input",
            input.len(),
            (matrix.column_count * tiling.input_width).saturating_mul(batch_size),
        )?;
        require_length(
            "output",
            output.len(),
            (matrix.get_row_count() * tiling.output_width).saturating_mul(batch_size),
        )?;
        require_length("weights", weights.len(), weight_count)?;
        require_length(
            "operand",
            operand.len(),
            if tiling.is_backward { output.len() } else { tiling.output_width },
        )?;
        require_length(
            "partial_gradients",
            partial_gradients.len(),
            self.count_partial_gradients() * weight_count,
        )?;
        launch!(
            LaunchSize::Blocks(self.count_blocks()),
            run_fused_pass::<F>(
                matrix,
                input,
                weights,
                operand,
                batch_size,
                &mut *output,
                &mut *partial_gradients,
                Constant(tiling)
            )
        )
    }
}
