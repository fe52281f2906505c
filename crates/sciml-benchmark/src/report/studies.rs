//! Error against rank, neighbours and noise; one training run; and the ensemble.

use ndarray::Array1;
use sciml_data::liquid::RunSplit;
use sciml_report::{Figure, Page, Panel, Series, Table};

use super::{
    format::{format_duration, format_estimate, format_percentage, to_cell_or_dash},
    view::ReportView,
};
use crate::{
    error::Error,
    plan::{ENSEMBLE, MODES_ONLY, PROJECTION_FLOOR, Study},
    results::ResultRow,
    runs::get_split_name,
    scores::ForecastTask,
};

/// A curve of the one-step MSE for each model of a study.
fn collect_curves<'a>(
    view: &ReportView<'a>,
    study: &str,
    split: RunSplit,
) -> Vec<(&'a str, [Array1<f64>; 2])> {
    let mut curves: Vec<(&str, Vec<[f64; 2]>)> = Vec::new();
    for row in view.results.rows.iter().filter(|row| row.entry.study.get_name() == study) {
        let Some((value, error)) =
            row.entry.study.get_parameter().zip(row.compute_mse(ForecastTask::OneStep, split))
        else {
            continue;
        };
        match curves.iter_mut().find(|(name, _)| *name == row.get_name()) {
            Some((_, points)) => points.push([value, error]),
            None => curves.push((row.get_name(), vec![[value, error]])),
        }
    }
    let to_columns =
        |points: &[[f64; 2]]| [0, 1].map(|axis| points.iter().map(|point| point[axis]).collect());
    curves.into_iter().map(|(name, points)| (name, to_columns(&points))).collect()
}

fn create_panel<'a>(series: Vec<Series<'a>>, title: &str, x_label: &str) -> Option<Panel<'a>> {
    let sorted = Vec::from_iter(series.into_iter().map(Series::with_sorted_x));
    (!sorted.is_empty())
        .then(|| Panel::lines(sorted).title(title).axes(&[x_label, "MSE, one step"]))
}

pub fn add_studies(view: &ReportView, page: &mut Page) -> Result<(), Error> {
    let (results, mut section, split) = (view.results, Page::default(), get_split_name(view.split));
    let create_series = |label: &str, [x, y]: [Array1<f64>; 2]| Series::new(label, x, y);
    let (without_residual, with_residual): (Vec<_>, Vec<_>) =
        collect_curves(view, "rank", view.split)
            .into_iter()
            .partition(|(name, _)| [MODES_ONLY, PROJECTION_FLOOR].contains(name));
    let create_rank_series = |(name, points)| {
        if name == PROJECTION_FLOOR {
            create_series(name, points).with_dashes()
        } else {
            create_series(name, points)
        }
    };
    let by_split = results.data.list_scored_splits().into_iter().flat_map(|split| {
        collect_curves(view, "neighbours", split)
            .into_iter()
            .map(move |(_, points)| create_series(get_split_name(split), points))
    });
    let noisy = collect_curves(view, "noise", view.split)
        .into_iter()
        .map(|(name, points)| view.assign_colour(name, create_series(name, points)));
    let rank_panels = [
        create_panel(
            without_residual.into_iter().map(create_rank_series).collect(),
            "DMD's modes alone",
            "rank",
        ),
        create_panel(
            with_residual.into_iter().map(create_rank_series).collect(),
            "DMD with the residual kept",
            "rank",
        ),
    ];
    let other_panels = [
        create_panel(by_split.collect(), "The graph network against k", "nearest neighbours"),
        create_panel(noisy.collect(), "Noisy observations", "noise over the typical step")
            .map(Panel::with_log_y),
    ];
    let panels = Vec::from_iter(rank_panels.into_iter().chain(other_panels).flatten());
    let mut has_content = !panels.is_empty();
    let training_time_note =
        results.config.studies.training_seconds.map_or(String::new(), |seconds| {
            format!(
                " Networks that train by wall-clock time get {} here.",
                format_duration(seconds)
            )
        });
    if has_content {
        let caption = format!(
            "On the {split} runs. Noise is added to all that a model sees, in training too, and the error is against the clean truth.{training_time_note}"
        );
        section.add_figure(&Figure::new(panels), &caption)?;
    }

    let one_run = Vec::from_iter(results.iter_finished(Study::OneRun));
    if !one_run.is_empty() {
        let mut table = Table::new([
            "Model",
            "One run: test",
            "One run: validation",
            "All runs: test",
            "All runs: validation",
        ]);
        for row in one_run {
            let estimates = [Some(row), results.find_finished(Study::Main, row.get_name())]
                .into_iter()
                .flat_map(|row| {
                    [RunSplit::Test, RunSplit::Validation].map(|split| {
                        row?.estimate_metric(ForecastTask::OneStep, split, "mse")
                            .map(format_estimate)
                    })
                });
            table
                .add_row([row.get_name().into()].into_iter().chain(estimates.map(to_cell_or_dash)));
        }
        section.add_paragraph(&format!("The one-step MSE after training on one run, beside that after training on all. With one run, every other run that is not for validation is a test run.{training_time_note}"));
        section.add_table(&table);
        has_content = true;
    }
    if let Some(scores) =
        results.find_finished(Study::Main, ENSEMBLE).and_then(ResultRow::get_scores)
    {
        let used = scores.ensemble_weights.iter().filter(|(_, weight)| *weight > 0.0);
        let weights = Vec::from_iter(
            used.map(|(name, weight)| format!("{} {name}", format_percentage(*weight))),
        );
        section.add_paragraph(&format!(
            "The ensemble blends the models in every step, by the weights of least one-step error on the tuning runs: {}.",
            weights.join(", ")
        ));
        has_content = true;
    }
    if has_content {
        page.add_heading("Studies").append_page(section);
    }
    Ok(())
}
