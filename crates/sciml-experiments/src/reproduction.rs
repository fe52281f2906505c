//! Runs a list of experiments into one report.

use std::{
    io::Write,
    path::{Path, PathBuf},
    time::Instant,
};

use sciml_data::write_atomically;
use sciml_report::{Cell, Page, Table};

use crate::{
    brownian,
    error::{Error, Result},
    liquid,
    measurement::{ExperimentOutput, Measurement},
    operators,
    options::{Experiment, ExperimentOptions},
    time_stepping,
};

/// The results of [`reproduce_experiments`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Reproduction {
    /// The experiments that finished.
    pub results: Vec<ExperimentResult>,
    /// The experiments that failed, each with its cause.
    pub failures: Vec<(Experiment, Error)>,
    /// The path of the HTML report, which is written only if an experiment finished.
    pub report: PathBuf,
}

/// The result of one experiment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExperimentResult {
    /// The experiment.
    pub experiment: Experiment,
    /// Its numbers.
    pub measurements: Vec<Measurement>,
    /// Assumptions about its data, and work that was skipped.
    pub notes: Vec<String>,
    /// Its wall-clock time.
    pub seconds: f64,
}

/// Runs the experiments in order, into `report.html` and `results.csv` in `output_directory`.
///
/// Both files are rewritten after each experiment, so a later failure or cancellation loses none.
///
/// # Errors
/// If the files cannot be written, or the run is cancelled. An experiment that fails is listed in
/// [`Reproduction::failures`] instead.
pub fn reproduce_experiments(
    experiments: &[Experiment],
    output_directory: impl AsRef<Path>,
    options: &ExperimentOptions,
) -> Result<Reproduction> {
    let (directory, mut options) = (output_directory.as_ref(), options.clone());
    if let Some(digits) =
        options.data_directory.take_if(|path| !path.join("manifest.json").exists())
    {
        options.mnist_directory = Some(digits);
    }
    sciml_data::create_directory(directory)?;
    let [report, csv_file] = ["report.html", "results.csv"].map(|name| directory.join(name));
    for output in [&report, &csv_file] {
        sciml_data::check_destination(output)?;
        if let Some(input) = &options.flows_file {
            sciml_data::check_input_preserved(input, output)?;
        }
    }
    let size_label = options.select_size("full", "quick");
    let title = format!("GMLS-Nets, reproduced ({size_label} run)");
    let mut page = create_introduction(&options);
    let mut csv_table = Table::new(["experiment", "name", "value", "paper", "run"]);
    let (mut results, mut failures) = (Vec::new(), Vec::new());
    for &experiment in experiments {
        let name = experiment.get_name();
        options.progress.start_stage(&format!("running {name}"), None).advance_by(0)?;
        let start_time = Instant::now();
        let output = match run_experiment(experiment, directory, &options) {
            Ok(output) => output,
            Err(error @ Error::Cancelled(_)) => return Err(error),
            Err(error) => {
                failures.push((experiment, error));
                continue;
            }
        };
        let seconds = start_time.elapsed().as_secs_f64();
        let mut page_table = Table::new(["result", "ours", "the paper", "meaning"]);
        for measurement in &output.measurements {
            let paper_value = measurement.paper_value.map_or("".into(), Cell::from);
            let cells = [measurement.name.as_str().into(), measurement.value.into(), paper_value];
            page_table
                .add_row(cells.iter().cloned().chain([measurement.description.as_str().into()]));
            csv_table.add_row([name.into()].into_iter().chain(cells).chain([size_label.into()]));
        }
        page.add_heading(name)
            .add_table(&page_table)
            .append_page(output.page)
            .add_paragraph(&format!("It took {seconds:.1} s."));
        let html = page.render_html(&title)?;
        write_atomically(&report, |file| file.write_all(html.as_bytes()))?;
        write_atomically(&csv_file, |file| file.write_all(&csv_table.to_csv()))?;
        let ExperimentOutput { measurements, notes, .. } = output;
        results.push(ExperimentResult { experiment, measurements, notes, seconds });
    }
    Ok(Reproduction { results, failures, report })
}

fn create_introduction(options: &ExperimentOptions) -> Page {
    let mut page = Page::default();
    page.add_paragraph(&format!(
        "Experiments of Trask, Patel, Gross and Atzberger, “GMLS-Nets: A framework for learning from unstructured data” (2019), with seed {}. Every score is on data that was not trained on. Except for MNIST, the paper's numbers come from other data than ours, so they are context and not a like-for-like comparison.",
        options.seed
    ));
    if options.is_quick {
        page.add_paragraph("This is a quick run, with less data and training. Its numbers are not those of the full experiments.");
    }
    page
}

fn run_experiment(
    experiment: Experiment,
    output_directory: &Path,
    options: &ExperimentOptions,
) -> Result<ExperimentOutput> {
    match experiment {
        Experiment::Operators => operators::run_experiment(options),
        Experiment::TimeStepping => time_stepping::run_experiment(options),
        Experiment::Brownian => brownian::run_experiment(options),
        Experiment::Liquid => liquid::run_experiment(output_directory, options),
        #[cfg(feature = "torch")]
        Experiment::Mnist => crate::mnist::run_experiment(output_directory, options),
        #[cfg(feature = "torch")]
        Experiment::Drag => crate::drag::run_experiment(options),
        #[cfg(not(feature = "torch"))]
        Experiment::Mnist | Experiment::Drag => Err(Error::NeedsTorch),
    }
}
