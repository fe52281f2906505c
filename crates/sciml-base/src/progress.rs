//! Progress reports and cooperative cancellation of long calls.

use std::{
    fmt,
    ops::ControlFlow,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

/// The state of one stage of a long call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProgressUpdate<'a> {
    /// What is counted, such as `fitting targets`.
    pub stage: &'a str,
    /// The units of work that are complete. Updates from parallel work may arrive out of order.
    pub completed: u64,
    /// The units of work in the stage, if known.
    pub total: Option<u64>,
}

/// The progress callback returned [`ControlFlow::Break`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the call was cancelled by its progress callback")]
pub struct Cancelled;

type Callback = dyn Fn(ProgressUpdate) -> ControlFlow<()> + Send + Sync;

/// A sink for progress updates, which can cancel the call. The default ignores all updates.
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<Callback>>);

impl Progress {
    /// Sends updates to `callback`, from any thread. If it returns [`ControlFlow::Break`], the call
    /// stops at its next unit of work and returns its crate's `Cancelled` error.
    pub fn new(
        callback: impl Fn(ProgressUpdate) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self(Some(Arc::new(callback)))
    }

    /// Starts counting the units of work of one stage.
    pub fn start_stage<'a>(&'a self, name: &'a str, total: Option<u64>) -> ProgressStage<'a> {
        let callback = self.0.as_deref();
        ProgressStage { callback, name, total, completed: 0.into(), is_cancelled: false.into() }
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Progress").field("has_callback", &self.0.is_some()).finish()
    }
}

/// The work counter of one stage. Threads share it by reference.
pub struct ProgressStage<'a> {
    callback: Option<&'a Callback>,
    name: &'a str,
    total: Option<u64>,
    completed: AtomicU64,
    is_cancelled: AtomicBool,
}

impl ProgressStage<'_> {
    /// Reports `count` further units of work as complete. Without a callback this costs one branch.
    ///
    /// # Errors
    /// If the callback has cancelled this stage, now or earlier.
    #[inline]
    pub fn advance_by(&self, count: u64) -> Result<(), Cancelled> {
        let Some(callback) = self.callback else { return Ok(()) };
        self.check_cancelled()?;
        let completed = self.completed.fetch_add(count, Relaxed) + count;
        if callback(ProgressUpdate { stage: self.name, completed, total: self.total }).is_break() {
            self.is_cancelled.store(true, Relaxed);
        }
        self.check_cancelled()
    }

    /// Checks for an earlier cancellation, without reporting.
    ///
    /// # Errors
    /// If the callback has cancelled this stage.
    #[inline]
    pub fn check_cancelled(&self) -> Result<(), Cancelled> {
        if self.is_cancelled.load(Relaxed) { Err(Cancelled) } else { Ok(()) }
    }
}
