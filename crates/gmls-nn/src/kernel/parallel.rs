//! Parallel loops over rows. The partition into jobs depends only on the shapes, and results are
//! combined in job order, so they are independent of the thread count.

use std::{
    mem::{MaybeUninit, replace},
    ops::Range,
    slice::from_raw_parts_mut,
    sync::{
        OnceLock,
        atomic::{AtomicPtr, AtomicUsize, Ordering},
    },
};

use super::{BlockCsr, KernelFloat};

/// The number of multiplications that takes about as long as waking a thread.
const MIN_JOB_COST: usize = 1 << 20;

/// The approximate cost of one memory read or one comparison, in multiplications.
pub(super) const READ_COST: usize = 8;

/// Enough to balance many cores. Each job allocates its own weight gradient.
const MAX_JOB_COUNT: usize = 128;

/// Splits `0..count` into jobs and runs `work` on each. `total_cost` is in multiplications.
pub(super) fn run_jobs<R: Send + Sync>(
    count: usize,
    total_cost: usize,
    work: impl Fn(Range<usize>) -> R + Sync,
) -> Vec<R> {
    let job_count = (total_cost / MIN_JOB_COST).min(count).clamp(1, MAX_JOB_COUNT);
    let results: Vec<_> = (0..job_count).map(|_| OnceLock::new()).collect();
    let next_job = AtomicUsize::new(0);
    let run_remaining_jobs = || {
        loop {
            let job = next_job.fetch_add(1, Ordering::Relaxed);
            let Some(result) = results.get(job) else { break };
            result.get_or_init(|| work(job * count / job_count..(job + 1) * count / job_count));
        }
    };
    // The calling thread takes part: its cache holds the input, and it is already awake.
    let worker_count = job_count.min(rayon::current_num_threads()) - 1;
    rayon::in_place_scope(|scope| {
        (0..worker_count).for_each(|_| scope.spawn(|_| run_remaining_jobs()));
        run_remaining_jobs();
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// The unwritten remainder of one output row. It shrinks only by being written.
pub(super) struct RowWriter<'a, T>(&'a mut [MaybeUninit<T>]);

impl<T: Copy> RowWriter<'_, T> {
    /// Writes the row's next elements.
    #[inline]
    pub fn append_values(&mut self, values: &[T]) {
        let slots = self.0.split_off_mut(..values.len()).expect("the values fit in the row");
        // SAFETY: `slots` has the length of `values`, and `MaybeUninit<T>` has the layout of `T`.
        unsafe { values.as_ptr().copy_to_nonoverlapping(slots.as_mut_ptr().cast(), values.len()) };
    }
}

/// Whether `rows` lists each index below its length once.
fn is_permutation(rows: &[u32]) -> bool {
    let mut is_listed = vec![false; rows.len()];
    rows.iter().all(|&row| is_listed.get_mut(row as usize).is_some_and(|flag| !replace(flag, true)))
}

/// Runs `work` on ranges of the storage positions of `matrix`, with a writer for the row of
/// `output` at each position, or with no writers if `output` is empty. `entry_cost` is the number
/// of multiplications per matrix entry. Returns the initialised output and each job's result.
///
/// # Panics
/// If any element of `output` is left unwritten.
pub(super) fn write_rows<'a, T: KernelFloat, U: Send, R: Send + Sync>(
    matrix: &BlockCsr<T>,
    entry_cost: usize,
    output: &'a mut [MaybeUninit<U>],
    work: impl Fn(Range<usize>, &mut [RowWriter<U>]) -> R + Sync,
) -> (&'a mut [U], Vec<R>) {
    let row_len = output.len() / matrix.get_row_count().max(1);
    let is_partition = row_len * matrix.get_row_count() == output.len();
    assert!(is_partition && is_permutation(&matrix.row_order), "an output row belongs to no job");
    let (start, total_cost) =
        (AtomicPtr::new(output.as_mut_ptr()), matrix.columns.len() * entry_cost);
    let results = run_jobs(matrix.get_row_count(), total_cost, |positions| {
        let start = start.load(Ordering::Relaxed);
        // SAFETY: the jobs' ranges are disjoint and `row_order` is a permutation, so each row of
        // the exclusively borrowed `output` is borrowed once.
        let borrow_row =
            |&row: &u32| unsafe { from_raw_parts_mut(start.add(row as usize * row_len), row_len) };
        let rows = matrix.row_order[positions.clone()].iter().filter(|_| row_len > 0);
        let mut writers = Vec::from_iter(rows.map(borrow_row).map(RowWriter));
        let result = work(positions, &mut writers);
        assert!(writers.iter().all(|writer| writer.0.is_empty()), "an output row is incomplete");
        result
    });
    // SAFETY: the rows partition `output`. By the assertions each row went to a writer, and each
    // writer was exhausted, which only `append_values` can do, by writing every element.
    (unsafe { from_raw_parts_mut(output.as_mut_ptr().cast(), output.len()) }, results)
}

/// Sums the jobs' vectors, in order.
pub(super) fn sum_vectors<T: KernelFloat>(vectors: Vec<Vec<T>>) -> Vec<T> {
    let add_vector = |mut sum: Vec<T>, term: Vec<T>| {
        add_assign(&mut sum, &term);
        sum
    };
    vectors.into_iter().reduce(add_vector).unwrap_or_default()
}

#[inline(always)]
pub(super) fn add_assign<T: KernelFloat>(sum: &mut [T], term: &[T]) {
    sum.iter_mut().zip(term).for_each(|(sum, &term)| *sum += term);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Writes `written_len` copies of its row index to each of two output rows of length 2.
    fn write_two_rows(row_order: [usize; 2], written_len: usize) -> Vec<u32> {
        let mut matrix = BlockCsr::<f32>::new(1, 1);
        row_order.into_iter().for_each(|row| matrix.finish_row(row));
        let mut output = [MaybeUninit::uninit(); 4];
        let (output, _) = write_rows(&matrix, 1, &mut output, |positions, writers| {
            for (position, writer) in positions.zip(writers) {
                writer.append_values(&vec![matrix.row_order[position]; written_len]);
            }
        });
        output.to_vec()
    }

    #[test]
    fn rows_are_written_at_their_row_index() {
        assert_eq!(write_two_rows([1, 0], 2), [0, 0, 1, 1]);
    }

    #[test]
    #[should_panic(expected = "incomplete")]
    fn partially_written_row_panics() {
        write_two_rows([1, 0], 1);
    }

    #[test]
    #[should_panic(expected = "belongs to no job")]
    fn unclaimed_row_panics() {
        write_two_rows([0, 2], 2);
    }
}
