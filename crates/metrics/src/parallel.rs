//! Parallel loops whose partition depends only on the size, so that sums are independent of the
//! thread count.

use std::ops::Range;

use rayon::prelude::*;
use sciml_base::{Cancelled, ProgressStage};

/// The minimum work per job, in simple operations: tens of microseconds, the cost of waking a
/// thread.
pub(crate) const MIN_JOB_WORK: usize = 1 << 16;

/// Runs `job` on consecutive ranges of `0..len`, each `size` long. A single range runs on the
/// calling thread.
pub(crate) fn map_ranges<R: Send>(
    len: usize,
    size: usize,
    job: impl Fn(Range<usize>) -> R + Sync,
) -> Vec<R> {
    let size = size.max(1);
    if len <= size {
        return vec![job(0..len)];
    }
    (0..len.div_ceil(size))
        .into_par_iter()
        .map(|job_index| job(job_index * size..len.min((job_index + 1) * size)))
        .collect()
}

/// As [`map_ranges`], and advances `stage` by the length of each completed range.
pub(crate) fn try_map_ranges<R: Send>(
    len: usize,
    size: usize,
    stage: &ProgressStage,
    job: impl Fn(Range<usize>) -> R + Sync,
) -> Result<Vec<R>, Cancelled> {
    let run_job = |range: Range<usize>| {
        stage.check_cancelled()?;
        let result = job(range.clone());
        stage.advance_by(range.len() as u64).map(|()| result)
    };
    map_ranges(len, size, run_job).into_iter().collect()
}

/// Runs both jobs, in parallel if `work`, in simple operations, is at least [`MIN_JOB_WORK`].
pub(crate) fn join_if_large<A: Send, B: Send>(
    work: usize,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if work < MIN_JOB_WORK { (first(), second()) } else { rayon::join(first, second) }
}
