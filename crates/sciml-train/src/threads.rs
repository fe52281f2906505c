//! Thread counts: process-wide for a program, and thread-local for a library.

use std::ffi::c_int;

use crate::{Result, require_parameter};

/// The calling thread's limits, as `ThreadLimits` in `threads.cpp`.
#[repr(C)]
#[derive(Clone, Copy)]
struct ThreadLimits {
    openmp: c_int,
    /// 0 defers to MKL's process-wide setting.
    mkl: c_int,
}

// SAFETY: the signature is that of `threads.cpp`, which accepts any values and throws nothing.
unsafe extern "C" {
    safe fn sciml_replace_thread_limits(limits: ThreadLimits) -> ThreadLimits;
}

/// Sets the thread count of libtorch and of rayon's global pool, which never compute at the same
/// time. A `thread_count` of 0 selects rayon's default, one per core.
///
/// The setting is process-wide, so it is for a program to call, before any parallel work. No
/// library calls it.
///
/// # Errors
/// If rayon's global pool already runs with another thread count.
pub fn set_threads(thread_count: usize) -> Result<()> {
    // An existing pool is acceptable if it has the requested size.
    let _ = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build_global();
    let pool_size = rayon::current_num_threads();
    require_parameter(
        thread_count == 0 || thread_count == pool_size,
        "the number of threads",
        thread_count,
        format_args!("{pool_size}, since rayon's pool has started; set it earlier"),
    )?;
    tch::set_num_threads(pool_size as i32);
    Ok(())
}

/// Runs `work` with the calling thread's libtorch operations limited to one thread. This suits
/// small tensors: their operations finish before a second thread wakes, and libtorch's idle threads
/// busy-wait on cores that other work could use.
///
/// Other threads are unaffected, and the caller's limit is restored afterwards, also on a panic.
/// The limit applies to OpenMP builds of libtorch on Unix; elsewhere `work` runs without one.
pub fn run_single_threaded<R>(work: impl FnOnce() -> R) -> R {
    struct RestoreGuard(ThreadLimits);
    impl Drop for RestoreGuard {
        fn drop(&mut self) {
            sciml_replace_thread_limits(self.0);
        }
    }
    // libtorch initialises a thread's limits on first use, which would overwrite those set here.
    tch::get_num_threads();
    let _guard = RestoreGuard(sciml_replace_thread_limits(ThreadLimits { openmp: 1, mkl: 1 }));
    work()
}
