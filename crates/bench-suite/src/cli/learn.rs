//! `sciml learn`.

use std::{num::NonZeroUsize, path::PathBuf, time::Instant};

use anyhow::{Context, Result};
use clap::Args;
use sciml_workflow::{
    Error, check_output_paths,
    learn::{
        ArrayNames, HeldOutScore, LearnOptions, LearnReport, LearnedModel, MapKind, learn_model,
    },
};
use serde_json::Value;

use super::{
    Device, Runtime,
    inputs::read_dataset,
    progress::create_progress,
    summary::{Summary, print_note},
};

#[derive(Args)]
#[command(
    after_help = "Example:\n  sciml learn burgers.mat --points x --times t --snapshots usol --map quadratic --out burgers.json"
)]
pub struct LearnArguments {
    /// The points, with inputs and outputs, inputs and labels, or snapshots and times.
    data: PathBuf,

    /// The model file to write.
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,

    /// The map from GMLS coefficients to the output [default: cubic for snapshots, else quadratic].
    #[arg(long, ignore_case = true)]
    map: Option<MapKind>,

    /// The degree of the local polynomials [default: chosen from the data].
    #[arg(long, value_name = "N")]
    order: Option<usize>,

    /// The period of each axis; 0 leaves it open [default: the file's own box].
    #[arg(long, value_delimiter = ',', value_name = "L", allow_negative_numbers = true)]
    periodic: Vec<f64>,

    /// The seed of the held-out fifth, and of a network's weights and batches.
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,

    /// The maximum number of a network's passes over the samples [default: chosen from the data].
    #[arg(long, value_name = "N")]
    epochs: Option<NonZeroUsize>,

    /// Resume a network's interrupted training from MODEL.checkpoint.
    #[arg(long)]
    resume: bool,

    /// Where a network is trained.
    #[arg(long, ignore_case = true, default_value = "auto")]
    device: Device,

    /// A plot of the held-out fit, as .png or .svg.
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,

    #[command(flatten)]
    input_names: InputNames,

    /// The output fields [S, M] or [S, M, K].
    #[arg(long, value_name = "NAME", conflicts_with_all = ["labels", "snapshots"])]
    outputs: Option<String>,

    /// The quantities (floats) or classes (integers), [S] or [S, K].
    #[arg(long, value_name = "NAME", conflicts_with = "snapshots")]
    labels: Option<String>,

    /// The field [T, N] or [T, N, C] at each time.
    #[arg(long, value_name = "NAME", conflicts_with = "inputs")]
    snapshots: Option<String>,

    /// The times [T] of the snapshots.
    #[arg(long, value_name = "NAME")]
    times: Option<String>,
}

/// The arrays that `learn` and `predict` share.
#[derive(Args)]
#[command(next_help_heading = "Names of arrays")]
pub struct InputNames {
    /// The coordinates, if they are not `points` or x, y, z.
    #[arg(long, visible_alias = "coords", value_delimiter = ',', value_name = "NAME")]
    points: Vec<String>,

    /// The input fields [S, N] or [S, N, C].
    #[arg(long, value_name = "NAME")]
    inputs: Option<String>,

    /// The points [M, d] of the outputs, if they lie elsewhere.
    #[arg(long, value_name = "NAME")]
    targets: Option<String>,
}

impl From<InputNames> for ArrayNames {
    fn from(InputNames { points, inputs, targets }: InputNames) -> Self {
        Self { points, inputs, targets, ..Self::default() }
    }
}

impl LearnArguments {
    pub fn run_job(self, runtime: &dyn Runtime) -> Result<Summary> {
        let backend = match self.map.is_some_and(MapKind::is_network) {
            true => {
                Some(runtime.load_network_backend(self.device)?.ok_or(Error::NoNetworkBackend)?)
            }
            false => None,
        };
        let mut checkpoint = self.out.clone();
        checkpoint.as_mut_os_string().push(".checkpoint");
        check_output_paths(&[&self.data], Some(&self.out), self.plot.as_deref())?;
        sciml_data::check_input_preserved(&self.data, &checkpoint)?;
        let Self { outputs, labels, snapshots, times, .. } = self;
        let names = ArrayNames { outputs, labels, snapshots, times, ..self.input_names.into() };
        let data = read_dataset(&self.data, names.list_requested().as_deref())?;
        let options = LearnOptions {
            names,
            map: self.map,
            order: self.order,
            periodic: self.periodic,
            seed: self.seed,
            epochs: self.epochs.map(usize::from),
            checkpoint: Some(checkpoint.clone()),
            resume: self.resume,
            keep_predictions: self.plot.is_some(),
            progress: create_progress(|_| ()),
        };
        let start = Instant::now();
        let report = learn_model(&data, &options, backend.as_deref())
            .with_context(|| self.data.display().to_string())?;
        let seconds = start.elapsed().as_secs_f64();
        report.diagnostics.iter().for_each(print_note);
        report.model.save(&self.out)?;
        if backend.is_some() {
            // The model is written, so a failure to remove the checkpoint loses nothing.
            let _ = std::fs::remove_file(checkpoint);
        }
        if let Some(path) = &self.plot {
            report.write_plot(path)?;
        }
        Ok(summarise_report(&report).with_value("seconds", seconds))
    }
}

fn summarise_report(report: &LearnReport) -> Summary {
    let mut summary = match report.score {
        HeldOutScore::RelativeL2(error) => Summary::default().with_value("test_relative_l2", error),
        HeldOutScore::Accuracy(accuracy) => {
            Summary::default().with_value("test_accuracy", accuracy)
        }
    };
    summary = summary
        .with_optional_value("sparse_law", report.is_sparse_law)
        .with_value("order", report.order);
    if let LearnedModel::Equation(model) = &report.model {
        // From term to coefficient; with several outputs, one such object per output.
        let list_terms = |output: usize| {
            let terms = model.equations[output].terms.iter();
            Value::from_iter(terms.map(|(term, value)| (term.format_name(&model.axes), *value)))
        };
        let equation = match model.equations.len() {
            1 => list_terms(0),
            count => (0..count)
                .map(|output| (model.get_output_name(output), list_terms(output)))
                .collect(),
        };
        summary = summary.with_headline(model).with_json_value("equation", equation);
    }
    match &report.network {
        Some(network) => summary
            .with_value("uses_position", network.uses_position)
            .with_value("epochs", network.training_losses.len())
            .with_json_value("resumed_after", network.resumed_after),
        None => summary,
    }
}
