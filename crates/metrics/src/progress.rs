//! Progress reports of metrics, and of the frames of a trajectory.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use sciml_base::{Cancelled, Progress, ProgressStage};

/// Starts a stage and reports it with no work completed, so that even a short call can be cancelled.
pub(crate) fn begin_stage<'a>(
    progress: &'a Progress,
    name: &'a str,
    total: Option<usize>,
) -> Result<ProgressStage<'a>, Cancelled> {
    let stage = progress.start_stage(name, total.map(|total| total as u64));
    stage.advance_by(0)?;
    Ok(stage)
}

/// The count of completed frames. Unlike a [`ProgressStage`] it owns its sink, so the `'static`
/// callbacks of the frames can hold it.
pub(crate) struct FrameCounter {
    progress: Progress,
    frame_count: u64,
    completed: AtomicU64,
    is_cancelled: AtomicBool,
}

impl FrameCounter {
    pub fn new(progress: Progress, frame_count: usize) -> Arc<Self> {
        let frame_count = frame_count as u64;
        Arc::new(Self { progress, frame_count, completed: 0.into(), is_cancelled: false.into() })
    }

    pub fn advance_by(&self, count: u64) -> Result<(), Cancelled> {
        if self.is_cancelled.load(Relaxed) {
            return Err(Cancelled);
        }
        let completed = self.completed.fetch_add(count, Relaxed) + count;
        let stage = self.progress.start_stage("scoring frames", Some(self.frame_count));
        stage.advance_by(completed).inspect_err(|_| self.is_cancelled.store(true, Relaxed))
    }

    /// A sink for the work within one frame. It repeats the frame count instead of forwarding the
    /// update, so the caller sees a single stage and can still cancel in the middle of a frame.
    pub fn create_frame_progress(self: Arc<Self>) -> Progress {
        Progress::new(move |_| match self.advance_by(0) {
            Ok(()) => ControlFlow::Continue(()),
            Err(Cancelled) => ControlFlow::Break(()),
        })
    }
}
