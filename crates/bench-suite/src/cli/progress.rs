//! The progress bar on standard error.

use std::{
    ops::ControlFlow,
    sync::Mutex,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sciml_workflow::Progress;

/// Shorter jobs draw no bar.
const DISPLAY_DELAY: Duration = Duration::from_secs(1);

/// Draws the current stage, if standard error is a terminal. `on_stage` receives the name of each
/// stage that starts without a total.
pub fn create_progress(on_stage: fn(&str)) -> Progress {
    let (start, current_bar) = (Instant::now(), Mutex::new(None::<ProgressBar>));
    Progress::new(move |update| {
        let is_start = update.total.is_none() && update.completed == 0;
        if !is_start && start.elapsed() < DISPLAY_DELAY {
            return ControlFlow::Continue(());
        }
        let mut current_bar = current_bar.lock().expect("drawing a bar does not panic");
        let is_complete = update.total.is_some_and(|total| update.completed >= total);
        current_bar.take_if(|bar| is_start || is_complete || bar.message() != update.stage);
        if is_start {
            on_stage(update.stage);
        } else if !is_complete {
            let bar = current_bar.get_or_insert_with(|| create_bar(update.stage, update.total));
            bar.set_position(update.completed);
        }
        ControlFlow::Continue(())
    })
}

fn create_bar(stage: &str, total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{bar:30} {pos}/{len} {msg}, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {pos} {msg}, {elapsed}"),
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    bar.with_style(style).with_message(stage.to_owned()).with_finish(ProgressFinish::AndClear)
}
