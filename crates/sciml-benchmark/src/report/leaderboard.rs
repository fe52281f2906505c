//! Which model to trust, for how many steps, and at what cost.

use ndarray::{Array1, arr1};
use sciml_report::{Cell, Figure, Page, Panel, Series, Table};

use super::{
    format::{format_duration, format_estimate, format_number, to_cell_or_dash},
    view::ReportView,
};
use crate::{
    error::Error,
    models::ModelFamily,
    plan::{CHAOS_FLOOR, PredictorSpec, Study},
    predictors::CHAOS_PERTURBATION,
    results::ResultRow,
    runs::get_split_name,
    scores::{ForecastTask, METRICS},
};

/// The task and metric of each column of errors.
const ERROR_COLUMNS: [(ForecastTask, &str); 4] = [
    (ForecastTask::Rollout, "mse"),
    (ForecastTask::Rollout, "w1"),
    (ForecastTask::OneStep, "mse"),
    (ForecastTask::Inverse, "mse"),
];

/// The number of steps for which the root of the MSE stays below one particle spacing.
fn format_accurate_steps(view: &ReportView, row: &ResultRow) -> Option<String> {
    let (errors, spacing) = (&row.get_scores()?.mse_by_step, view.spacing?);
    let steps = errors.iter().take_while(|error| error.sqrt() < spacing).count();
    let prefix = if steps == errors.len() { "all " } else { "" };
    (!errors.is_empty()).then(|| format!("{prefix}{steps}"))
}

/// The findings, a sentence each.
pub fn list_findings(view: &ReportView) -> Vec<String> {
    let compute_error = |row: &ResultRow| {
        row.compute_mse(ForecastTask::Rollout, view.split).filter(|error| error.is_finite())
    };
    let is_single = |row: &&&ResultRow| !matches!(row.entry.predictor, PredictorSpec::Ensemble);
    let mut singles =
        view.ranked.iter().filter(is_single).filter_map(|&row| Some((row, compute_error(row)?)));
    let Some((best, min_error)) = singles.next() else { return Vec::new() };
    let next = singles.next().map_or(String::new(), |(row, error)| {
        format!(", against {} for {}, the next", format_number(error), row.get_name())
    });
    let horizon = view.results.data.horizon;
    let mut lines = vec![format!(
        "{} is the best single model over {horizon} steps: its MSE is {}{next}.",
        best.get_name(),
        format_number(min_error)
    )];
    lines.extend(format_accurate_steps(view, best).zip(view.spacing).map(|(steps, spacing)| {
        format!(
            "It stays within one particle spacing ({}) of the truth for {steps} of those steps.",
            format_number(spacing)
        )
    }));
    let simulator = view
        .results
        .find_finished(Study::Floor, CHAOS_FLOOR)
        .and_then(ResultRow::get_seconds_per_step);
    let simulator = simulator
        .map_or(String::new(), |time| format!("; the simulator takes {}", format_duration(time)));
    let training =
        best.get_training_seconds().filter(|_| best.get_family() != Some(ModelFamily::Trivial));
    let training =
        training.map_or(String::new(), |time| format!("trains in {} and ", format_duration(time)));
    lines
        .extend(best.get_seconds_per_step().map(|time| {
            format!("It {training}takes {} a step{simulator}.", format_duration(time))
        }));
    lines
}

fn iter_floors<'a>(view: &ReportView<'a>) -> impl Iterator<Item = &'a ResultRow<'a>> + Clone {
    view.results.iter_finished(Study::Floor)
}

/// An estimate, in bold if no model has a lower one.
fn create_estimate_cell(
    view: &ReportView,
    row: &ResultRow,
    get_estimate: impl Fn(&ResultRow) -> Option<metrics::Estimate>,
) -> Cell {
    let Some(value) = get_estimate(row) else { return to_cell_or_dash(None) };
    let has_better_model = view
        .ranked
        .iter()
        .filter_map(|other| get_estimate(other))
        .any(|other| other.mean < value.mean);
    let is_best = row.entry.study == Study::Main && !has_better_model && value.mean.is_finite();
    if is_best { Cell::Strong(format_estimate(value)) } else { format_estimate(value).into() }
}

pub fn add_leaderboard(view: &ReportView, page: &mut Page) -> Result<(), Error> {
    let (horizon, split) = (view.results.data.horizon, get_split_name(view.split));
    let (mse_label, transport_label) =
        (format!("MSE over {horizon} steps"), format!("OT at step {horizon}"));
    let mut table = Table::new([
        "",
        "Model",
        &mse_label,
        &transport_label,
        "MSE, one step",
        "MSE, one step back",
        "Steps within a spacing",
        "Training",
        "Time a step",
    ]);
    let rows = view.ranked.iter().copied().chain(iter_floors(view));
    for (index, row) in rows.clone().enumerate() {
        let is_model = row.entry.study == Study::Main;
        let rank = if is_model { (index + 1).to_string() } else { String::new() };
        let errors = ERROR_COLUMNS.map(|(task, metric)| {
            create_estimate_cell(view, row, |row| row.estimate_metric(task, view.split, metric))
        });
        let training = row
            .get_training_seconds()
            .filter(|_| is_model && row.get_family() != Some(ModelFamily::Trivial));
        let cost_cells = [
            format_accurate_steps(view, row),
            training.map(format_duration),
            row.get_seconds_per_step().map(format_duration),
        ];
        table.add_row(
            [rank.into(), row.get_name().into()]
                .into_iter()
                .chain(errors)
                .chain(cost_cells.map(to_cell_or_dash)),
        );
    }
    let mut notes = format!(
        "On the {split} runs, in the data's units; lower is better, and ± is the standard error."
    );
    if iter_floors(view).any(|row| row.get_name() == CHAOS_FLOOR) {
        notes += &format!(
            " The chaos floor is the simulator itself, restarted with each particle moved by up to {CHAOS_PERTURBATION} spacings."
        );
    }
    if iter_floors(view).any(|row| row.get_name() != CHAOS_FLOOR) {
        notes += " The projection floor is the truth projected onto the DMD modes; a reduced model can beat it by keeping the residual.";
    }
    page.add_heading("Leaderboard").add_table(&table).add_paragraph(&notes);

    // The chaos floor starts so low that it would compress the models' curves on the log axis.
    let first_step_errors =
        view.ranked.iter().filter_map(|row| row.get_scores()?.mse_by_step.first().copied());
    let min_plotted_error = first_step_errors.reduce(f64::min).unwrap_or(0.0) / 100.0;
    let curves = rows.clone().filter_map(|row| {
        let errors = &row.get_scores()?.mse_by_step;
        let steps = Array1::from_shape_fn(errors.len(), |step| step as f64 + 1.0);
        let plotted =
            arr1(errors).mapv(|error| if error < min_plotted_error { f64::NAN } else { error });
        let curve = view.assign_colour(row.get_name(), Series::new(row.get_name(), steps, plotted));
        (!errors.is_empty())
            .then(|| if row.entry.study == Study::Main { curve } else { curve.with_dashes() })
    });
    let costs = rows.filter_map(|row| {
        let (time, error) =
            (row.get_seconds_per_step()?, row.compute_mse(ForecastTask::Rollout, view.split)?);
        let name = if row.get_name() == CHAOS_FLOOR { "the simulator" } else { row.get_name() };
        Some(view.assign_colour(
            row.get_name(),
            Series::new(name, arr1(&[1e3 * time]), arr1(&[error])).with_labels(),
        ))
    });
    let figure = Figure::new([
        Panel::lines(curves).with_log_y().title("Error against horizon").axes(&["step", "MSE"]),
        Panel::lines(costs)
            .with_log_x()
            .with_log_y()
            .title("Accuracy against cost")
            .axes(&["milliseconds a step", &mse_label]),
    ]);
    page.add_figure(&figure, "Left: how the error grows as a model runs on its own output. Right: the lower left corner is best.")?;
    Ok(())
}

pub fn add_all_metrics(view: &ReportView, page: &mut Page) {
    page.add_heading("All metrics").add_paragraph(
        "mse is the mean over particles, coordinates and frames; row_wise_mse the mean of the frames' own; uniform_mse the median over particles and frames; supremum the mean of each frame's worst distance. w1 (optimal transport), mmd and hausdorff compare the sets of particles in the last predicted frame. results.csv, studies.csv and costs.csv hold every number.",
    );
    for task in ForecastTask::ALL {
        for split in view.results.data.list_scored_splits() {
            let (mut table, mut section) =
                (Table::new(["Model"].into_iter().chain(METRICS)), Page::default());
            for row in view.ranked.iter().copied().chain(iter_floors(view)) {
                let errors = METRICS.map(|metric| {
                    create_estimate_cell(view, row, |row| row.estimate_metric(task, split, metric))
                });
                table.add_row([row.get_name().into()].into_iter().chain(errors));
            }
            section.add_table(&table);
            page.add_collapsed_section(
                &format!("{}, {}", task.get_name(), get_split_name(split)),
                section,
            );
        }
    }
}
