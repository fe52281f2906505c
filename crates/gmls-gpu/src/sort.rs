//! Prefix sums, a stable counting sort, and gathers.

use cubecl::prelude::*;

use crate::{
    Buffer, Element, Result,
    runtime::{Atomics, LaunchSize::Threads, launch},
};

/// The consecutive values that one thread sums.
const SCAN_TILE: usize = 32;

/// Ordering a larger set of equal keys would cost more than any search that accepts it.
const MAX_STABLE_BUCKET: u32 = 1 << 16;

#[cube]
fn add_saturating(sum: u32, term: u32) -> u32 {
    min(sum, u32::MAX - term) + term
}

#[cube]
fn sum_tiles(values: &Array<u32>, len: usize, sums: &mut Array<u32>) {
    let start = ABSOLUTE_POS * SCAN_TILE;
    if start < len {
        let mut sum = 0u32;
        for index in start..min(start + SCAN_TILE, len) {
            sum = add_saturating(sum, values[index]);
        }
        sums[ABSOLUTE_POS] = sum;
    }
}

#[cube]
fn scan_tiles(values: &Array<u32>, len: usize, tile_starts: &Array<u32>, starts: &mut Array<u32>) {
    let start = ABSOLUTE_POS * SCAN_TILE;
    if start < len {
        let end = min(start + SCAN_TILE, len);
        let mut sum = tile_starts[ABSOLUTE_POS];
        for index in start..end {
            starts[index] = sum;
            sum = add_saturating(sum, values[index]);
        }
        if end == len {
            starts[len] = sum;
        }
    }
}

/// The sum of the earlier `counts` for each, followed by the total, which saturates.
pub(crate) fn compute_prefix_sums(counts: &Buffer<u32>) -> Result<Buffer<u32>> {
    let (gpu, len, tile_count) = (counts.get_gpu(), counts.len(), counts.len().div_ceil(SCAN_TILE));
    let mut sums = gpu.allocate_zeros(tile_count.max(1))?;
    if len == 0 {
        return Ok(sums);
    } else if tile_count > 1 {
        launch!(Threads(tile_count), sum_tiles(counts, len, &mut sums))?;
        sums = compute_prefix_sums(&sums)?;
    }
    let mut starts = gpu.allocate_buffer(len + 1)?;
    launch!(Threads(tile_count), scan_tiles(counts, len, &sums, &mut starts))?;
    Ok(starts)
}

#[cube]
fn count_keys(
    keys: &Array<u32>,
    len: usize,
    counts: &mut Array<Atomic<u32>>,
    ranks: &mut Array<u32>,
) {
    if ABSOLUTE_POS < len {
        ranks[ABSOLUTE_POS] = counts[keys[ABSOLUTE_POS] as usize].fetch_add(1);
    }
}

#[cube]
fn fill_buckets(
    keys: &Array<u32>,
    len: usize,
    starts: &Array<u32>,
    ranks: &Array<u32>,
    order: &mut Array<u32>,
) {
    if ABSOLUTE_POS < len {
        let position = starts[keys[ABSOLUTE_POS] as usize] + ranks[ABSOLUTE_POS];
        order[position as usize] = ABSOLUTE_POS as u32;
    }
}

/// The atomics fill each bucket in any order; this sorts it, so that every run gives equal sums.
#[cube]
fn order_buckets(
    keys: &Array<u32>,
    len: usize,
    starts: &Array<u32>,
    unordered: &Array<u32>,
    order: &mut Array<u32>,
) {
    if ABSOLUTE_POS < len {
        let index = unordered[ABSOLUTE_POS];
        let key = keys[index as usize] as usize;
        let mut position = ABSOLUTE_POS as u32;
        if starts[key + 1] - starts[key] <= MAX_STABLE_BUCKET {
            position = starts[key];
            for other in starts[key]..starts[key + 1] {
                position += u32::cast_from(unordered[other as usize] < index);
            }
        }
        order[position as usize] = index;
    }
}

/// Sorts the indices of `keys`, each below `key_count`. Returns the start of each key's range,
/// followed by the total, and the indices.
pub(crate) fn sort_by_key(keys: &Buffer<u32>, key_count: usize) -> Result<[Buffer<u32>; 2]> {
    let (gpu, len) = (keys.get_gpu(), keys.len());
    let (mut counts, mut ranks) = (gpu.allocate_zeros(key_count)?, gpu.allocate_buffer(len)?);
    launch!(Threads(len), count_keys(keys, len, Atomics(&mut counts), &mut ranks))?;
    let (starts, mut unordered) = (compute_prefix_sums(&counts)?, gpu.allocate_buffer(len)?);
    launch!(Threads(len), fill_buckets(keys, len, &starts, &ranks, &mut unordered))?;
    let mut order = ranks;
    launch!(Threads(len), order_buckets(keys, len, &starts, &unordered, &mut order))?;
    Ok([starts, order])
}

#[cube]
fn gather_elements<T: Numeric>(
    table: &Array<T>,
    rows: &Array<u32>,
    width: usize,
    len: usize,
    output: &mut Array<T>,
) {
    if ABSOLUTE_POS < len {
        let row = rows[ABSOLUTE_POS / width] as usize;
        output[ABSOLUTE_POS] = table[row * width + ABSOLUTE_POS % width];
    }
}

/// These `rows` of a table of this `width`.
pub(crate) fn gather_rows<T: Element>(
    table: &Buffer<T>,
    width: usize,
    rows: &Buffer<u32>,
) -> Result<Buffer<T>> {
    let len = rows.len() * width;
    let mut output = table.get_gpu().allocate_buffer(len)?;
    launch!(Threads(len), gather_elements::<T>(table, rows, width, len, &mut output))?;
    Ok(output)
}

#[cube]
fn scatter_elements<T: Numeric>(
    values: &Array<T>,
    rows: &Array<u32>,
    width: usize,
    len: usize,
    table: &mut Array<T>,
) {
    if ABSOLUTE_POS < len {
        let row = rows[ABSOLUTE_POS / width] as usize;
        table[row * width + ABSOLUTE_POS % width] = values[ABSOLUTE_POS];
    }
}

/// Overwrites these `rows` of a table of this `width` with `values` from the host.
pub(crate) fn patch_rows<T: Element>(
    table: &mut Buffer<T>,
    width: usize,
    rows: &[u32],
    values: &[T],
) -> Result<()> {
    let len = rows.len() * width;
    assert!(
        values.len() == len && rows.iter().all(|&row| (row as usize + 1) * width <= table.len())
    );
    let (rows, values) =
        (table.get_gpu().upload_slice(rows)?, table.get_gpu().upload_slice(values)?);
    launch!(Threads(len), scatter_elements::<T>(&values, &rows, width, len, &mut *table))
}
