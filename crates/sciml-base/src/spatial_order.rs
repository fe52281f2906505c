//! k-d ordering: recursive splits along the widest axis, at power-of-two ranks.
//!
//! Every aligned run of 2ᵏ points is one cell of the k-d tree, so the permutation alone encodes the
//! tree: bounding boxes and coarser clouds follow from grouping consecutive points. The permutation
//! depends neither on the thread count nor on the instruction set.
//!
//! ```
//! use sciml_base::spatial_order::compute_spatial_order;
//!
//! let points = ndarray::array![[9.0, 0.0], [0.0, 0.5], [9.0, 0.5], [0.0, 0.0]];
//! assert_eq!(compute_spatial_order(points.view(), 1), [3, 1, 0, 2]);
//! ```

use ndarray::ArrayView2;

use crate::dispatch_simd;

/// Below this point count a second thread costs more than it saves.
pub const MIN_PARALLEL_POINTS: usize = 4096;

/// The widest axis of a cell is estimated from about this many of its points.
const AXIS_SAMPLE_SIZE: usize = 16;

/// A cell of up to `SMALL_CELL_SIZE` points is split into leaves of `SMALL_LEAF_SIZE` by a
/// branch-free rank sort, which takes about half the time of selection at this size.
const SMALL_CELL_SIZE: usize = 64;
const SMALL_LEAF_SIZE: usize = 8;

/// The rank sort keeps bounding boxes on the stack, with up to this many axes.
const MAX_SMALL_CELL_DIMENSION: usize = 16;

/// The row indices of `points` [N, d] in k-d order. The order within each aligned run of
/// `leaf_size` points is deterministic but not spatial; a `leaf_size` of 8 is the fastest.
///
/// Coordinates that are not finite give a valid permutation with poor locality.
///
/// # Panics
/// If N exceeds `u32::MAX`.
pub fn compute_spatial_order(points: ArrayView2<f64>, leaf_size: usize) -> Vec<u32> {
    let point_count = u32::try_from(points.nrows()).expect("row indices must fit in 32 bits");
    let mut indices: Vec<u32> = (0..point_count).collect();
    sort_spatially(&mut indices, points.ncols(), leaf_size, |row, axis| points[[row, axis]]);
    indices
}

/// As [`compute_spatial_order`], in place, for the rows in `indices`, whose coordinates are
/// `get_coordinate(row, axis)` for each `axis` below `dimension`.
///
/// Up to 3D the sort moves the coordinates too, and returns them as [sorted index, axis], which
/// saves the caller a gather. In more dimensions the returned vector is empty.
pub fn sort_spatially(
    indices: &mut [u32],
    dimension: usize,
    leaf_size: usize,
    get_coordinate: impl Fn(usize, usize) -> f64 + Sync,
) -> Vec<f64> {
    // Up to 3D the records carry their coordinates. Looking them up by row instead misses the cache
    // at every level, and takes 1.5 to 2.5 times as long on 200,000 to 2,000,000 unordered points.
    let rows = RowSorter { indices, dimension, leaf_size: leaf_size.max(1), get_coordinate };
    match dimension {
        0 => Vec::new(),
        1 => rows.sort_records::<1>(),
        2 => rows.sort_records::<2>(),
        3 => rows.sort_records::<3>(),
        _ => rows.sort_records::<0>(),
    }
}

/// A point being sorted. With `D` = 0 its coordinates are looked up by row.
#[derive(Clone, Copy)]
struct Record<const D: usize> {
    /// The sort key in the high 32 bits and the row in the low 32: one comparison per step.
    key_and_row: u64,
    position: [f64; D],
}

impl<const D: usize> Record<D> {
    #[inline(always)]
    fn get_row(&self) -> u32 {
        self.key_and_row as u32
    }
}

/// The minimum and maximum coordinate along one axis.
type Interval = [f64; 2];

type SmallBounds = [Interval; MAX_SMALL_CELL_DIMENSION];

struct RowSorter<'a, F> {
    indices: &'a mut [u32],
    dimension: usize,
    leaf_size: usize,
    get_coordinate: F,
}

impl<F: Fn(usize, usize) -> f64 + Sync> RowSorter<'_, F> {
    fn sort_records<const D: usize>(self) -> Vec<f64> {
        let Self { indices, dimension, leaf_size, get_coordinate } = self;
        let create_record = |&row: &u32| Record::<D> {
            key_and_row: row.into(),
            position: std::array::from_fn(|axis| get_coordinate(row as usize, axis)),
        };
        let mut records: Vec<_> = indices.iter().map(create_record).collect();
        if D == 0 {
            Splitter { dimension, leaf_size, get_coordinate }.split_cell(&mut records);
        } else {
            // A function pointer, so that all callers share one instance of the splitter.
            let get_coordinate: fn(usize, usize) -> f64 = |_, _| 0.0;
            Splitter { dimension, leaf_size, get_coordinate }.split_cell(&mut records);
        }
        indices.iter_mut().zip(&records).for_each(|(row, record)| *row = record.get_row());
        // Collecting from `into_iter` reuses the allocation of the records.
        Vec::from_iter(records.into_iter().map(|record| record.position)).into_flattened()
    }
}

struct Splitter<F, const D: usize> {
    dimension: usize,
    leaf_size: usize,
    get_coordinate: F,
}

impl<F: Fn(usize, usize) -> f64 + Sync, const D: usize> Splitter<F, D> {
    #[inline(always)]
    fn get_dimension(&self) -> usize {
        if D == 0 { self.dimension } else { D }
    }

    #[inline(always)]
    fn read_coordinate(&self, record: &Record<D>, axis: usize) -> f64 {
        match D {
            0 => (self.get_coordinate)(record.get_row() as usize, axis),
            _ => record.position[axis],
        }
    }

    fn split_cell(&self, records: &mut [Record<D>]) {
        let len = records.len();
        if len <= self.leaf_size {
            return;
        }
        if len <= SMALL_CELL_SIZE
            && self.leaf_size == SMALL_LEAF_SIZE
            && self.get_dimension() <= MAX_SMALL_CELL_DIMENSION
        {
            return dispatch_simd!(_ => self.split_small_cell(records));
        }
        let (width, axis) = match self.find_widest_axis(records, compute_sample_step(len)) {
            (0.0, _) => self.find_widest_axis(records, 1),
            widest => widest,
        };
        let (origin, scale) = (self.read_coordinate(&records[len / 2], axis), compute_scale(width));
        for record in records.iter_mut() {
            let key = compute_key((self.read_coordinate(record, axis) - origin) * scale);
            record.key_and_row = u64::from(key) << 32 | u64::from(record.get_row());
        }
        let rank = len.next_power_of_two() / 2;
        records.select_nth_unstable_by_key(rank, |record| record.key_and_row);
        let (lower, upper) = records.split_at_mut(rank);
        if len >= MIN_PARALLEL_POINTS {
            rayon::join(|| self.split_cell(lower), || self.split_cell(upper));
        } else {
            self.split_cell(lower);
            self.split_cell(upper);
        }
    }

    /// The interval that every `step`-th record spans along `axis`.
    #[inline(always)]
    fn compute_interval(&self, records: &[Record<D>], step: usize, axis: usize) -> Interval {
        let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
        for record in records.iter().step_by(step) {
            let x = self.read_coordinate(record, axis);
            (low, high) = (if x < low { x } else { low }, if x > high { x } else { high });
        }
        [low, high]
    }

    fn find_widest_axis(&self, records: &[Record<D>], step: usize) -> (f64, usize) {
        let axes = 0..self.get_dimension();
        find_widest(axes.map(|axis| self.compute_interval(records, step, axis)))
    }

    /// The last three levels of splits, which permute positions and move each record once.
    #[inline(always)]
    fn split_small_cell(&self, records: &mut [Record<D>]) {
        let len = records.len();
        let mut bounds = [SmallBounds::default(); SMALL_CELL_SIZE / SMALL_LEAF_SIZE];
        for (axis, interval) in bounds[0][..self.get_dimension()].iter_mut().enumerate() {
            *interval = self.compute_interval(records, compute_sample_step(len / 2), axis);
        }
        let mut cell = [records[0]; SMALL_CELL_SIZE];
        cell[..len].copy_from_slice(records);
        let mut order: [u32; SMALL_CELL_SIZE] = std::array::from_fn(|position| position as u32);
        self.bisect_runs::<SMALL_CELL_SIZE>(&cell, &mut order[..len], &mut bounds);
        self.bisect_runs::<{ SMALL_CELL_SIZE / 2 }>(&cell, &mut order[..len], &mut bounds);
        self.bisect_runs::<{ SMALL_CELL_SIZE / 4 }>(&cell, &mut order[..len], &mut bounds);
        for (record, position) in records.iter_mut().zip(order) {
            *record = cell[position as usize % SMALL_CELL_SIZE];
        }
    }

    /// Sorts each run of `N` positions in `order` along its widest axis. `bounds` holds the bounding
    /// box of a run at the index of its first leaf.
    #[inline(always)]
    fn bisect_runs<const N: usize>(
        &self,
        cell: &[Record<D>; SMALL_CELL_SIZE],
        order: &mut [u32],
        bounds: &mut [SmallBounds],
    ) {
        const POSITION_MASK: u32 = SMALL_CELL_SIZE as u32 - 1;
        let dimension = self.get_dimension();
        for (run, bounds) in order.chunks_mut(N).zip(bounds.chunks_mut(N / SMALL_LEAF_SIZE)) {
            if run.len() <= N / 2 {
                continue;
            }
            let (width, axis) = find_widest(bounds[0][..dimension].iter().copied());
            let read = |position: u32| {
                self.read_coordinate(&cell[(position & POSITION_MASK) as usize], axis)
            };
            // The position in the low bits makes the keys distinct, so the ranks are a permutation.
            // The keys are signed because SSE and AVX2 have no unsigned comparison.
            let (origin, scale, mut keys) = (read(run[0]), compute_scale(width), [0; N]);
            for (key, &position) in keys.iter_mut().zip(&*run) {
                let bits = compute_key((read(position) - origin) * scale);
                *key = (bits & !POSITION_MASK | position) as i32 ^ i32::MIN;
            }
            let mut ranks = [0_u32; N];
            for &other in &keys[..run.len()] {
                for (rank, &key) in ranks.iter_mut().zip(&keys) {
                    *rank += u32::from(other < key);
                }
            }
            for (&rank, &key) in ranks.iter().zip(&keys[..run.len()]) {
                run[rank as usize] = key as u32 & POSITION_MASK;
            }
            let median = read(run[N / 2]);
            let (lower, upper) = bounds.split_at_mut(N / 2 / SMALL_LEAF_SIZE);
            upper[0][..dimension].copy_from_slice(&lower[0][..dimension]);
            (lower[0][axis][1], upper[0][axis][0]) = (median, median);
        }
    }
}

/// An odd step does not alias with the columns of a power-of-two grid.
fn compute_sample_step(len: usize) -> usize {
    (len / AXIS_SAMPLE_SIZE) | 1
}

/// The width and the index of the first widest interval.
#[inline(always)]
fn find_widest(intervals: impl Iterator<Item = Interval>) -> (f64, usize) {
    let mut widest = (0.0, 0);
    for (axis, [low, high]) in intervals.enumerate() {
        widest = if high - low > widest.0 { (high - low, axis) } else { widest };
    }
    widest
}

/// A power of two near 1 / `width`, which brings a cell of any size into the range of `f32` without
/// rounding.
#[inline(always)]
fn compute_scale(width: f64) -> f64 {
    let biased_exponent = (width.to_bits() >> 52).min(2045);
    f64::from_bits((2046 - biased_exponent) << 52)
}

/// An integer that orders as `offset` does in `f32`. Offsets are relative to a point of the cell, so
/// that `f32` resolves a small cell far from the origin.
#[inline(always)]
fn compute_key(offset: f64) -> u32 {
    let bits = (offset as f32).to_bits();
    bits ^ (((bits as i32) >> 31) as u32 | 1 << 31)
}
