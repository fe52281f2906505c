//! Reductions over all pairs of two clouds, in `f64` and in linear memory.

use cubecl::prelude::*;
use metrics::{PairReduction, PairwiseBackend, PointPairs};
use sciml_base::ProgressStage;

use crate::{
    Error, Gpu, Result,
    error::{require_argument, require_length},
    runtime::{Constant, LaunchSize, launch},
};

/// The most coordinates of a point in a pairwise reduction, all of which a thread holds.
pub const MAX_PAIRWISE_DIMENSION: usize = 256;

const BLOCK_SIZE: usize = LaunchSize::BLOCK_SIZE;

/// The columns are split into segments, so that few rows still fill the device.
const MAX_SEGMENT_COUNT: usize = 64;
const MIN_SEGMENT_LENGTH: usize = 256;

/// The pairs of one launch: a few hundredths of a second, between which the call can be cancelled.
const PAIRS_PER_LAUNCH: usize = 1 << 35;

/// A term this many binary orders below the greatest does not change a log-sum-exp.
const NEGLIGIBLE_ORDERS: f64 = 70.0;

/// Adding this rounds a number to sixteenths, whose count is then in the low bits.
const ROUNDING_SHIFT: f64 = (3u64 << 47) as f64;

/// Below this power of two, an exponential counts as 0.
const MIN_EXPONENT: f64 = -1000.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct PairConfig {
    reduction: PairReduction,
    dimension: usize,
    rows_per_thread: usize,
    is_periodic: bool,
    is_triangular: bool,
}

/// The coefficient of xⁿ in 2ˣ.
fn compute_taylor_coefficient(degree: usize) -> f64 {
    (1..=degree).map(|n| std::f64::consts::LN_2 / n as f64).product()
}

/// 2^(`factor` · `x`) for a product from −1000 to 0, to 5e-16: a power of two, a sixteenth root from
/// the `table`, and a polynomial of degree 6. It takes half the operations of CUDA's `exp`.
#[cube]
fn compute_exp2(x: f64, factor: f64, table: &Array<f64>) -> f64 {
    let shifted = fma(x, factor, ROUNDING_SHIFT);
    let remainder = fma(x, factor, ROUNDING_SHIFT - shifted);
    let mut sum = comptime!(compute_taylor_coefficient(6)).runtime();
    #[unroll]
    for step in 0..6usize {
        sum = fma(sum, remainder, comptime!(compute_taylor_coefficient(5 - step)));
    }
    let sixteenths = u64::reinterpret(shifted);
    let root = table[(sixteenths & 15) as usize];
    sum * f64::reinterpret(u64::reinterpret(root) + ((sixteenths >> 4) << 52))
}

/// Writes `partials` [segment, row]. `cutoff` is the argument beyond which an exponential is 0.
#[cube]
#[allow(clippy::too_many_arguments, reason = "a kernel has no other inputs")]
fn reduce_segments(
    rows: &Array<f64>,
    columns: &Array<f64>,
    values: &Array<f64>,
    table: &Array<f64>,
    periods: &Sequence<f64>,
    factor: f64,
    cutoff: f64,
    sizes: &Sequence<usize>,
    partials: &mut Array<f64>,
    #[comptime] config: PairConfig,
) {
    let first_row = *sizes.index(0usize);
    let row_count = *sizes.index(1usize);
    let segment_count = *sizes.index(3usize);
    let segment_length = *sizes.index(4usize);
    let dimension = comptime!(config.dimension);
    let height = comptime!(config.rows_per_thread);
    let segment = CUBE_POS_X as usize % segment_count;
    let tile_start = CUBE_POS_X as usize / segment_count * comptime!(height * BLOCK_SIZE);
    let own_row = tile_start + UNIT_POS_X as usize;

    let mut points = Array::<f64>::new(comptime!(height * dimension));
    let mut sums = Array::<f64>::new(height);
    let mut extremes = Array::<f64>::new(height);
    #[unroll]
    for slot in 0..height {
        let row = first_row + min(own_row + slot * BLOCK_SIZE, row_count - 1);
        #[unroll]
        for axis in 0..dimension {
            points[slot * dimension + axis] = rows[row * dimension + axis];
        }
        sums[slot] = 0.0;
        extremes[slot] = comptime!(if config.reduction == PairReduction::LogSumExp {
            f64::MIN
        } else {
            f64::MAX
        });
    }
    let mut end = min((segment + 1) * segment_length, *sizes.index(2usize));
    if config.is_triangular {
        end = min(end, first_row + tile_start + comptime!(height * BLOCK_SIZE));
    }
    for column in segment * segment_length..end {
        let value = values[column];
        #[unroll]
        for slot in 0..height {
            let mut square = 0.0f64;
            #[unroll]
            for axis in 0..dimension {
                let mut offset =
                    points[slot * dimension + axis] - columns[column * dimension + axis];
                if config.is_periodic {
                    offset = min(offset.abs(), *periods.index(axis) - offset.abs());
                }
                square = fma(offset, offset, square);
            }
            if comptime!(config.reduction == PairReduction::MinimumSquare) {
                extremes[slot] = min(extremes[slot], square);
            } else if comptime!(config.reduction == PairReduction::LogSumExp) {
                let exponent = fma(square, factor, value);
                let excess = exponent - extremes[slot];
                if excess > -NEGLIGIBLE_ORDERS {
                    let ratio = compute_exp2(min(excess.abs(), -MIN_EXPONENT), -1.0, table);
                    sums[slot] =
                        select(excess > 0.0, fma(sums[slot], ratio, 1.0), sums[slot] + ratio);
                    extremes[slot] = select(excess > 0.0, exponent, extremes[slot]);
                }
            } else {
                let mut argument = square;
                if comptime!(config.reduction != PairReduction::GaussianSum) {
                    argument = square.sqrt();
                }
                let mut term = argument * factor;
                if comptime!(config.reduction != PairReduction::DistanceSum) {
                    // Non-negative floats order as their bits, which spares the floating-point units.
                    let is_near = u64::reinterpret(argument) <= u64::reinterpret(cutoff);
                    term = select(is_near, compute_exp2(argument, factor, table), 0.0);
                }
                if config.is_triangular {
                    term = select(column < first_row + own_row + slot * BLOCK_SIZE, term, 0.0);
                }
                sums[slot] = fma(term, value, sums[slot]);
            }
        }
    }
    #[unroll]
    for slot in 0..height {
        let row = own_row + slot * BLOCK_SIZE;
        if row < row_count {
            let mut result = sums[slot];
            if comptime!(config.reduction == PairReduction::MinimumSquare) {
                result = extremes[slot];
            } else if comptime!(config.reduction == PairReduction::LogSumExp) {
                result = extremes[slot] + result.ln() * std::f64::consts::LOG2_E;
            }
            partials[segment * row_count + row] = result;
        }
    }
}

#[cube]
fn combine_segments(
    partials: &Array<f64>,
    row_count: usize,
    segment_count: usize,
    results: &mut Array<f64>,
    #[comptime] reduction: PairReduction,
) {
    if ABSOLUTE_POS < row_count {
        let mut result = partials[ABSOLUTE_POS];
        for segment in 1..segment_count {
            let partial = partials[segment * row_count + ABSOLUTE_POS];
            if comptime!(reduction == PairReduction::MinimumSquare) {
                result = min(result, partial);
            } else if comptime!(reduction == PairReduction::LogSumExp) {
                let ratio = (-(result - partial).abs() * std::f64::consts::LN_2).exp();
                result = max(result, partial) + (1.0 + ratio).ln() * std::f64::consts::LOG2_E;
            } else {
                result += partial;
            }
        }
        results[ABSOLUTE_POS] = result;
    }
}

impl Gpu {
    fn reduce_pairs(&self, pairs: &PointPairs, stage: &ProgressStage) -> Result<Vec<f64>> {
        let &PointPairs { periods, reduction, factor, is_triangular, .. } = pairs;
        let (dimension, column_count) = (periods.len(), pairs.column_values.len());
        require_argument(dimension > 0 && column_count > 0, "the columns", "at least one point")?;
        require_length("columns", pairs.columns.len(), column_count * dimension)?;
        if dimension > MAX_PAIRWISE_DIMENSION {
            return Err(Error::Unsupported("points of more than 256 coordinates"));
        }
        let is_periodic = periods.iter().any(|period| period.is_finite());
        let rows_per_thread = (16 / dimension).clamp(1, 4);
        let config =
            PairConfig { reduction, dimension, rows_per_thread, is_periodic, is_triangular };
        let periods = if is_periodic { periods } else { &[] };
        let (rows, columns) = (self.upload_slice(pairs.rows)?, self.upload_slice(pairs.columns)?);
        let values = self.upload_slice(pairs.column_values)?;
        let table = self
            .upload_slice(&Vec::from_iter((0..16).map(|step| (f64::from(step) / 16.0).exp2())))?;
        let segment_length = column_count.div_ceil(MAX_SEGMENT_COUNT).max(MIN_SEGMENT_LENGTH);
        let segment_count = column_count.div_ceil(segment_length);
        let (total_rows, batch_rows) =
            (pairs.rows.len() / dimension, (PAIRS_PER_LAUNCH / column_count).min(1 << 20));
        let (mut results, cutoff) = (Vec::with_capacity(total_rows), (MIN_EXPONENT / factor).abs());
        for first_row in (0..total_rows).step_by(batch_rows) {
            let row_count = batch_rows.min(total_rows - first_row);
            let sizes = [first_row, row_count, column_count, segment_count, segment_length];
            let (mut partials, mut batch) = (
                self.allocate_buffer(segment_count * row_count)?,
                self.allocate_buffer(row_count)?,
            );
            launch!(
                LaunchSize::Blocks(
                    row_count.div_ceil(rows_per_thread * BLOCK_SIZE) * segment_count
                ),
                reduce_segments(
                    &rows,
                    &columns,
                    &values,
                    &table,
                    periods,
                    factor,
                    cutoff,
                    &sizes[..],
                    &mut partials,
                    Constant(config)
                )
            )?;
            launch!(
                LaunchSize::Threads(row_count),
                combine_segments(
                    &partials,
                    row_count,
                    segment_count,
                    &mut batch,
                    Constant(reduction)
                )
            )?;
            results.extend(batch.download_all()?);
            stage.advance_by(row_count as u64)?;
        }
        Ok(results)
    }
}

impl PairwiseBackend for Gpu {
    fn reduce_rows(&self, pairs: &PointPairs, stage: &ProgressStage) -> metrics::Result<Vec<f64>> {
        self.reduce_pairs(pairs, stage).map_err(|error| match error {
            Error::Fit(gmls_core::Error::Cancelled) => metrics::Error::Cancelled,
            other => metrics::Error::Backend(other.to_string()),
        })
    }
}
