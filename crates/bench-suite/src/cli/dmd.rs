//! `sciml dmd`.

use std::{fmt::Write, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use sciml_workflow::{
    check_output_paths,
    dmd::{DmdMethod, DmdModel, DmdOptions, decompose_snapshots, is_modes_file},
};
use serde_json::json;

use super::{
    inputs::{parse_times, read_dataset},
    progress::create_progress,
    summary::{Summary, print_note},
};

/// The table shows this many modes; JSON has all.
const MAX_LISTED_MODES: usize = 20;

#[derive(Args)]
#[command(after_help = "Examples:\n  sciml dmd snapshots.npy --dt 0.01 --plot modes.png\n  \
                        sciml dmd 'flow_*.vtu' --field velocity --rank 10")]
pub struct DmdArguments {
    /// An array or table with a row for each time, or a numbered series of files.
    file: PathBuf,

    /// The number of modes [default: those above the noise].
    #[arg(long, value_name = "R")]
    rank: Option<usize>,

    /// The time between snapshots [default: from the file's times, or 1].
    #[arg(long, allow_negative_numbers = true)]
    dt: Option<f64>,

    /// How the eigenvalues are found.
    #[arg(long, ignore_case = true, default_value = "auto", value_name = "NAME")]
    method: MethodChoice,

    /// How many successive snapshots make one state; 1 forbids delays [default: as needed].
    #[arg(long, value_name = "D")]
    delays: Option<usize>,

    /// The seed of the subspace iteration on large data.
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,

    /// The model for `sciml predict`, as .safetensors; or, by its extension, a file like --modes.
    #[arg(long, value_name = "MODEL")]
    out: Option<PathBuf>,

    /// The modes on the input's points, as .vtu, .vti, .npz, .nc, .h5, .csv, .tsv or .parquet.
    #[arg(long, value_name = "FILE")]
    modes: Option<PathBuf>,

    /// Fit every valid value, instead of replacing outliers.
    #[arg(long)]
    keep_outliers: bool,

    /// A plot of the spectrum and the leading modes, as .png or .svg.
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,

    /// The axis of the array that is time [default: the one as long as the times, or 0].
    #[arg(long, value_name = "AXIS")]
    time_axis: Option<usize>,

    /// The arrays or columns to decompose [default: `snapshots`, the largest array, or all columns].
    #[arg(long, alias = "snapshots", value_delimiter = ',', value_name = "NAME")]
    field: Vec<String>,

    /// The array or column of times, or `none` [default: `times`, `time`, `t`, or a first column
    /// that rises evenly].
    #[arg(long, value_name = "NAME")]
    times: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum MethodChoice {
    /// Exact, with delays or optimised where the data calls for it.
    Auto,
    /// The least-squares map from each snapshot to the next.
    Exact,
    /// The mean of the forward and backward maps, against noise.
    #[value(alias = "fb", alias = "fbdmd")]
    ForwardBackward,
    /// Exact, on a random sketch.
    #[value(alias = "randomized")]
    Randomised,
    /// Exact, on delayed copies.
    #[value(alias = "delays")]
    Hankel,
    /// The best-fitting exponentials, for noise and uneven times.
    #[value(alias = "optimized")]
    Optimised,
}

impl DmdArguments {
    pub fn run_job(self) -> Result<Summary> {
        check_output_paths(&[&self.file], self.out.as_deref(), self.plot.as_deref())?;
        check_output_paths(&[&self.file], self.modes.as_deref(), self.plot.as_deref())?;
        ensure!(
            self.out.is_none() || self.out != self.modes,
            "--out and --modes name the same file; give each its own"
        );
        self.modes.as_deref().map(sciml_data::check_writable).transpose()?;
        let is_out_modes = self.out.as_deref().map(is_modes_file).transpose()? == Some(true);
        let names = Vec::from_iter(self.field.iter().chain(&self.times).cloned());
        let data = read_dataset(&self.file, (!self.field.is_empty()).then_some(&names))?;
        let options = DmdOptions {
            fields: self.field,
            times: parse_times(self.times),
            time_axis: self.time_axis,
            dt: self.dt,
            rank: self.rank,
            method: match self.method {
                MethodChoice::Auto => DmdMethod::Auto,
                MethodChoice::Exact => DmdMethod::Exact,
                MethodChoice::ForwardBackward => DmdMethod::ForwardBackward,
                MethodChoice::Randomised => DmdMethod::Randomised,
                MethodChoice::Hankel => DmdMethod::Hankel,
                MethodChoice::Optimised => DmdMethod::Optimised,
            },
            delays: self.delays,
            keep_outliers: self.keep_outliers,
            seed: self.seed,
            progress: create_progress(|_| ()),
        };
        let decomposition = decompose_snapshots(&data, &options)
            .with_context(|| self.file.display().to_string())?;
        decomposition.diagnostics.iter().for_each(print_note);
        for path in self.modes.iter().chain(self.out.iter().filter(|_| is_out_modes)) {
            decomposition.write_modes(path)?;
        }
        if let Some(path) = self.out.as_ref().filter(|_| !is_out_modes) {
            decomposition.model.save(path)?;
        }
        if let Some(path) = &self.plot {
            decomposition.write_plot(path)?;
        }
        Ok(summarise_model(&decomposition.model).with_value("seconds", decomposition.seconds))
    }
}

fn summarise_model(model: &DmdModel) -> Summary {
    let (eigenvalues, amplitudes) =
        (model.get_eigenvalues(), model.get_amplitudes().mapv(|b| b.norm()));
    let (frequencies, growth_rates) = (model.frequencies(), model.get_growth_rates());
    let mut table = format!(
        "mode  {:>23}  {:>13}  {:>13}  {:>10}",
        "eigenvalue", "frequency", "growth rate", "amplitude"
    );
    for (mode, value) in eigenvalues.iter().enumerate().take(MAX_LISTED_MODES) {
        let (frequency, rate, amplitude) =
            (frequencies[mode], growth_rates[mode], amplitudes[mode]);
        let (number, value) = (mode + 1, format!("{:.6} {:+.6}i", value.re, value.im));
        let _ = write!(
            table,
            "\n{number:4}  {value:>23}  {frequency:13.5e}  {rate:13.5e}  {amplitude:10.3e}"
        );
    }
    if model.get_rank() > MAX_LISTED_MODES {
        table += "\n   …  (--json lists all)";
    }
    Summary::default()
        .with_headline(table)
        .with_value("method", json!(model.get_method()))
        .with_value("rank", model.get_rank())
        .with_value("delays", model.get_delay_count())
        .with_value("dt", model.get_time_step())
        .with_value("reconstruction_relative_l2", model.get_reconstruction_error())
        .with_json_value(
            "eigenvalues",
            Vec::from_iter(eigenvalues.iter().map(|z| vec![z.re, z.im])),
        )
        .with_json_value("frequencies", frequencies.to_vec())
        .with_json_value("growth_rates", growth_rates.to_vec())
        .with_json_value("amplitudes", amplitudes.to_vec())
}
