//! `sciml compare`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use sciml_data::{FramePairing, FrameSeries, Selection};
use sciml_workflow::{
    check_output_paths,
    compare::{CompareOptions, Comparison, MetricName, ScoreDetail, compare_series},
};
use serde_json::Map;

use super::{
    Device,
    inputs::parse_times,
    progress::create_progress,
    summary::{Summary, print_note},
};

#[derive(Args)]
#[command(
    after_help = "Example:\n  sciml compare predicted.npy true.npy --metric mse,w2 --plot errors.png"
)]
pub struct CompareArguments {
    /// The prediction: a cloud [N, d] or a trajectory [T, N, d].
    a: PathBuf,

    /// The reference, of the same kind.
    b: PathBuf,

    /// The metrics [default: those up to hausdorff that apply].
    #[arg(long, value_delimiter = ',', ignore_case = true, value_name = "M")]
    metric: Vec<MetricName>,

    /// Sinkhorn's regularisation, a squared length [default: (median distance / 10)²].
    #[arg(long, value_name = "E", allow_negative_numbers = true)]
    epsilon: Option<f64>,

    /// The width of MMD's Gaussian kernel [default: the median distance].
    #[arg(long, value_name = "S", allow_negative_numbers = true)]
    bandwidth: Option<f64>,

    /// The period of each axis; 0 leaves it open [default: the files' own box].
    #[arg(long, value_delimiter = ',', value_name = "L", allow_negative_numbers = true)]
    periodic: Vec<f64>,

    /// The columns of the coordinates, if they are not `points` or x, y, z.
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    coords: Vec<String>,

    /// The column that divides a table into frames, or `none` [default: `frame`, `time` or `t`].
    #[arg(long, value_name = "NAME")]
    times: Option<String>,

    /// How to pair the frames of series whose times differ.
    #[arg(long, ignore_case = true, value_name = "BY")]
    pair_frames: Option<PairingChoice>,

    /// Score only the positions that both files have.
    #[arg(long)]
    allow_missing: bool,

    /// The seed of the directions of `sliced`.
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,

    /// Where mmd, energy, sinkhorn, chamfer and hausdorff95 are computed.
    #[arg(long, default_value = "auto", ignore_case = true)]
    device: Device,

    /// A plot of the matching and the errors, as .png or .svg.
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum PairingChoice {
    /// At their common times.
    Time,
    /// By their index, whatever their times.
    Index,
}

impl CompareArguments {
    pub fn run_job(self) -> Result<Summary> {
        check_output_paths(&[&self.a, &self.b], None, self.plot.as_deref())?;
        let selection = Selection {
            coordinates: self.coords,
            fields: Vec::new(),
            times: parse_times(self.times),
        };
        let open = |path| FrameSeries::open(path, selection.clone());
        let (prediction, reference) = rayon::join(|| open(&self.a), || open(&self.b));
        let (prediction, reference) = (prediction?, reference?);
        prediction.get_notes().iter().chain(reference.get_notes()).for_each(print_note);
        let options = CompareOptions {
            metrics: self.metric,
            epsilon: self.epsilon,
            bandwidth: self.bandwidth,
            periodic: self.periodic,
            pair_frames: self.pair_frames.map(|choice| match choice {
                PairingChoice::Time => FramePairing::Time,
                PairingChoice::Index => FramePairing::Index,
            }),
            allow_missing: self.allow_missing,
            seed: self.seed,
            device: self.device.into(),
            progress: create_progress(|_| ()),
        };
        let describe_job = || format!("comparing {} with {}", self.a.display(), self.b.display());
        let comparison =
            compare_series(&prediction, &reference, &options).with_context(describe_job)?;
        comparison.diagnostics.iter().for_each(print_note);
        if let Some(path) = &self.plot {
            comparison.write_plot(path).with_context(describe_job)?;
        }
        Ok(summarise_comparison(comparison))
    }
}

fn summarise_comparison(comparison: Comparison) -> Summary {
    let (mut summary, mut gaps, mut per_frame) = (Summary::default(), Map::new(), Map::new());
    for score in comparison.scores {
        let name = score.metric.as_str();
        summary = summary.with_value(name, score.value);
        match score.detail {
            ScoreDetail::None => None,
            ScoreDetail::Transport(transport) => {
                gaps.insert(name.into(), transport.duality_gap.into())
            }
            ScoreDetail::PerFrame(values) => per_frame.insert(name.into(), values.into()),
        };
    }
    for (name, entries) in [("duality_gap", gaps), ("per_frame", per_frame)] {
        if !entries.is_empty() {
            summary = summary.with_json_value(name, entries);
        }
    }
    summary
        .with_optional_value("epsilon", comparison.epsilon)
        .with_optional_value("bandwidth", comparison.bandwidth)
        .with_value("seconds", comparison.seconds)
}
