//! The HTML report: first the findings, then the evidence.

mod claims;
mod format;
mod leaderboard;
mod plots;
mod studies;
mod view;

use sciml_data::liquid::RunSplit;
use sciml_report::Page;

use self::{claims::PaperClaims, view::ReportView};
use crate::{
    error::Error,
    plan::Study,
    results::{EntryState, Results},
    runs::get_split_name,
};

pub fn build_page(results: &Results, check_paper_claims: bool) -> Result<Page, Error> {
    let (view, mut page) = (ReportView::new(results)?, Page::default());
    let claims = check_paper_claims.then(|| PaperClaims::check_results(&view)).flatten();
    page.add_paragraph(&describe_setup(results));
    let pending_count = results.count_pending();
    let pending = (pending_count > 0)
        .then(|| format!("This report is partial: {pending_count} jobs are pending."));
    let unfinished = (results.rows.iter())
        .filter(|row| row.as_finished().is_none())
        .filter(|row| row.entry.study == Study::Main || matches!(row.state, EntryState::Failed(_)))
        .map(|row| format!("{}: {}", row.entry, row.state));
    let findings = leaderboard::list_findings(&view);
    let claims_summary = claims.as_ref().map(PaperClaims::format_summary);
    page.add_list(pending.into_iter().chain(findings).chain(claims_summary).chain(unfinished));
    if !view.ranked.is_empty() {
        leaderboard::add_leaderboard(&view, &mut page)?;
        plots::add_animations(&view, &mut page)?;
        if let Some(claims) = claims {
            claims.add_section(&mut page);
        }
        plots::add_error_histograms(&view, &mut page)?;
        plots::add_paths_and_matchings(&view, &mut page)?;
    }
    studies::add_studies(&view, &mut page)?;
    leaderboard::add_all_metrics(&view, &mut page);
    Ok(page)
}

fn describe_setup(results: &Results) -> String {
    let data = results.data;
    let count_runs = |split| data.get_split_range(split).len();
    let scored = (data.list_scored_splits().into_iter())
        .map(|split| format!("{} {}", count_runs(split), get_split_name(split)));
    let particle_count =
        data.motions.iter().map(|motion| motion.get_particle_count()).max().unwrap_or(0);
    let is_split_in_time = data.get_scored_range().any(|run| data.runs[run].frame_offset > 0);
    format!(
        "Up to {particle_count} particles in {}D. Runs: {} training, {} tuning, {}. Each scored run has {} starts. Seed {}.{}",
        data.axes.len(),
        count_runs(RunSplit::Train),
        count_runs(RunSplit::Tuning),
        Vec::from_iter(scored).join(", "),
        data.list_start_frames(data.get_plotted_run()).len(),
        results.config.seed,
        if is_split_in_time {
            " The scored runs are later segments of the training runs."
        } else {
            ""
        },
    )
}
