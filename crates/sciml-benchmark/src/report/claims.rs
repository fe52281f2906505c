//! The liquid paper's claims, each checked against the results.

use metrics::Estimate;
use sciml_data::liquid::RunSplit;
use sciml_report::{Cell, Page, Table};

use super::{
    format::{format_duration, format_number, format_percentage},
    view::ReportView,
};
use crate::{
    plan::{ENSEMBLE, MODES_ONLY, Study},
    results::ResultRow,
    scores::ForecastTask,
};

/// The paper's five models.
const PAPER_MODELS: [&str; 5] = ["dmd", "node", "gnn", "node-dmd", "cnn-dmd"];
const PAPER_RANK: usize = 20;
/// "Not much better" is taken as a relative gain below this.
const SMALL_GAIN: f64 = 0.1;

/// Whether a claim holds, and the evidence. `None` if the results do not test it.
type Finding = Option<(bool, String)>;
/// A claim's statement and its finding.
type Claim = (&'static str, Finding);

fn compute_one_step_mse(row: &ResultRow) -> Option<f64> {
    row.compute_mse(ForecastTask::OneStep, RunSplit::Test)
}

fn format_noise_remark(difference: Estimate) -> &'static str {
    let is_within_noise =
        difference.standard_error.is_some_and(|error| difference.mean.abs() < 2.0 * error);
    if is_within_noise { " (within noise)" } else { "" }
}

/// Whether the first model's error grows more from the test runs to the validation runs.
fn compare_error_growth(first: &ResultRow, second: &ResultRow) -> Finding {
    let compute_growth = |row: &ResultRow| {
        Some(
            row.compute_mse(ForecastTask::OneStep, RunSplit::Validation)?
                / compute_one_step_mse(row)?,
        )
    };
    let (a, b) = (compute_growth(first)?, compute_growth(second)?);
    let estimate_log_ratio = |split| {
        let [a, b] =
            [first, second].map(|row| row.list_samples(ForecastTask::OneStep, split, "mse"));
        Estimate::from_log_ratio(a.into_iter().zip(b))
    };
    let remark = format_noise_remark(
        estimate_log_ratio(RunSplit::Validation)?
            .subtract_estimate(estimate_log_ratio(RunSplit::Test)?),
    );
    let [first, second] = [(first, a), (second, b)]
        .map(|(row, factor)| format!("{} {}×", row.get_name(), format_number(factor)));
    Some((a > b, format!("validation over test: {first}, {second}{remark}")))
}

/// Whether the first model has the lower MSE. The evidence notes a paired difference within noise.
fn compare_mse(
    first: &ResultRow,
    second: &ResultRow,
    task: ForecastTask,
    split: RunSplit,
) -> Finding {
    let (a, b) = (first.compute_mse(task, split)?, second.compute_mse(task, split)?);
    let pairs = first
        .list_samples(task, split, "mse")
        .into_iter()
        .zip(second.list_samples(task, split, "mse"));
    let difference = Estimate::from_samples(pairs.map(|(a, b)| a - b))?;
    let remark = format_noise_remark(difference);
    Some((
        a < b,
        format!(
            "{} {}, {} {}{remark}",
            first.get_name(),
            format_number(a),
            second.get_name(),
            format_number(b)
        ),
    ))
}

/// The claims that either protocol can test.
fn check_accuracy_claims(view: &ReportView, study: Study) -> [Claim; 4] {
    let find_row = |name| view.results.find_finished(study, name);
    let find_other_extremes = |subject: &str| {
        let rows = PAPER_MODELS
            .into_iter()
            .filter(|name| *name != subject)
            .map(|name| Some((compute_one_step_mse(find_row(name)?)?, find_row(name)?)));
        let mut rows = rows.collect::<Option<Vec<_>>>()?;
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        Some([rows[0].1, rows[rows.len() - 1].1])
    };
    let compare_one_step = |first: Option<&ResultRow>, second: Option<&ResultRow>| {
        compare_mse(first?, second?, ForecastTask::OneStep, RunSplit::Test)
    };
    let generalises =
        find_row("node-dmd").zip(find_row("gnn")).and_then(|(a, b)| compare_error_growth(a, b));
    [
        (
            "A neural ODE on DMD coefficients is the most accurate",
            compare_one_step(
                find_row("node-dmd"),
                find_other_extremes("node-dmd").map(|[best, _]| best),
            ),
        ),
        (
            "DMD is the least accurate",
            compare_one_step(find_other_extremes("dmd").map(|[_, worst]| worst), find_row("dmd")),
        ),
        (
            "Decomposition makes the neural ODE more accurate",
            compare_one_step(find_row("node-dmd"), find_row("node")),
        ),
        ("Decomposition generalises worse than locality", generalises),
    ]
}

fn check_cost_and_study_claims(view: &ReportView) -> [Claim; 5] {
    let find_row = |name| view.results.find_finished(Study::Main, name);
    let check_fastest = |subject: &'static str,
                         others: &[&'static str],
                         get_time: fn(&ResultRow) -> Option<f64>| {
        let times = others
            .iter()
            .filter(|name| **name != subject)
            .map(|name| Some((get_time(find_row(name)?)?, name)));
        let (minimum, runner_up) =
            times.collect::<Option<Vec<_>>>()?.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
        let subject_time = get_time(find_row(subject)?)?;
        Some((
            subject_time < minimum,
            format!(
                "{subject} {}, {runner_up} {}",
                format_duration(subject_time),
                format_duration(minimum)
            ),
        ))
    };
    let cheapest = check_fastest("dmd", &PAPER_MODELS, |row| row.get_training_seconds())
        .zip(check_fastest("dmd", &PAPER_MODELS, |row| row.get_seconds_per_step()))
        .map(|(train, step)| {
            (train.0 && step.0, format!("training: {}; a step: {}", train.1, step.1))
        });
    let check_rank_gain = || {
        let compute_mse_at_rank =
            |rank| compute_one_step_mse(view.results.find_finished(Study::Rank(rank), MODES_ONLY)?);
        let higher = view.results.config.studies.ranks.iter().filter(|&&rank| rank > PAPER_RANK);
        let (minimum, rank) = higher
            .filter_map(|&rank| Some((compute_mse_at_rank(rank)?, rank)))
            .min_by(|a, b| a.0.total_cmp(&b.0))?;
        let paper_rank_mse = compute_mse_at_rank(PAPER_RANK)?;
        Some((
            minimum > (1.0 - SMALL_GAIN) * paper_rank_mse,
            format!(
                "modes alone: {} at rank {PAPER_RANK}, {} at {rank}",
                format_number(paper_rank_mse),
                format_number(minimum)
            ),
        ))
    };
    let get_swapped_fraction = |name| {
        Some(
            find_row(name)?.estimate_metric(ForecastTask::OneStep, RunSplit::Test, "swapped")?.mean,
        )
    };
    let mixing =
        get_swapped_fraction("node-dmd").zip(get_swapped_fraction("dmd")).map(|(node, dmd)| {
            (
                node < dmd,
                format!(
                    "swapped by the matching: node-dmd {}, dmd {}",
                    format_percentage(node),
                    format_percentage(dmd)
                ),
            )
        });
    let best_single = view
        .ranked
        .iter()
        .filter(|row| row.get_name() != ENSEMBLE)
        .filter_map(|&row| Some((compute_one_step_mse(row)?, row)));
    let best_single = best_single.min_by(|a, b| a.0.total_cmp(&b.0));
    let ensemble_finding = find_row(ENSEMBLE).zip(best_single).and_then(|(ensemble, (_, best))| {
        compare_mse(ensemble, best, ForecastTask::OneStep, RunSplit::Test)
    });
    [
        ("DMD is the fastest to train and to run", cheapest),
        (
            "The graph network is the fastest network to run",
            check_fastest("gnn", &PAPER_MODELS[1..], |row| row.get_seconds_per_step()),
        ),
        ("Ranks above 20 gain little (under 10%)", check_rank_gain()),
        ("The neural ODE on DMD coefficients mixes particles less than DMD", mixing),
        ("An ensemble can beat each model (a conjecture there)", ensemble_finding),
    ]
}

/// The verdicts on the paper's claims.
pub struct PaperClaims {
    main: Vec<Claim>,
    /// Under the paper's own protocol, which trains on one run.
    one_run: Vec<Claim>,
}

impl PaperClaims {
    /// `None` unless all of the paper's models have finished.
    pub fn check_results(view: &ReportView) -> Option<Self> {
        let has_finished = |name| view.results.find_finished(Study::Main, name).is_some();
        PAPER_MODELS.into_iter().all(has_finished).then(|| Self {
            main: check_accuracy_claims(view, Study::Main)
                .into_iter()
                .chain(check_cost_and_study_claims(view))
                .collect(),
            one_run: check_accuracy_claims(view, Study::OneRun).into(),
        })
    }

    pub fn format_summary(&self) -> String {
        let verdicts = self.main.iter().filter_map(|(_, finding)| finding.as_ref());
        let tested_count = verdicts.clone().count();
        let confirmed_count = verdicts.filter(|(holds, _)| *holds).count();
        format!(
            "Claims of the liquid paper that hold here: {confirmed_count} of {tested_count} tested."
        )
    }

    pub fn add_section(self, page: &mut Page) {
        page.add_heading("The paper's claims").add_paragraph(
            "The paper that compared dmd, node, gnn, node-dmd and cnn-dmd on two jets scored single steps, so the evidence is the one-step MSE on the test runs.",
        );
        page.add_table(&build_claims_table(self.main));
        if self.one_run.iter().any(|(_, finding)| finding.is_some()) {
            page.add_paragraph(
                "By the paper's own protocol, with one run to train on and all others scored:",
            );
            page.add_table(&build_claims_table(self.one_run));
        }
    }
}

fn build_claims_table(claims: Vec<Claim>) -> Table {
    let mut table = Table::new(["Claim", "Holds", "Evidence"]);
    for (statement, finding) in claims {
        let (verdict, evidence) = match finding {
            Some((holds, evidence)) => {
                (Cell::Strong(if holds { "yes" } else { "no" }.into()), evidence)
            }
            None => ("not tested".into(), String::new()),
        };
        table.add_row([statement.into(), verdict, evidence.into()]);
    }
    table
}
