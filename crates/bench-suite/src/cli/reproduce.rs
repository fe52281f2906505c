//! The arguments of `sciml reproduce`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::{Device, simulate::SolverChoice};

#[derive(Args)]
#[command(after_help = "Example:\n  sciml reproduce time-stepping --out report")]
pub struct ReproduceArguments {
    /// The experiment.
    #[arg(ignore_case = true)]
    pub name: ExperimentName,

    /// The directory for report.html and results.csv; it is created if it is missing.
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,

    /// A smaller run of the same code.
    #[arg(long)]
    pub quick: bool,

    /// The seed of the data, the weights and the batches.
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub seed: u64,

    /// The directory of MNIST's four IDX files. Those that it lacks are downloaded [default: DIR/mnist].
    #[arg(long, env = "SCIML_MNIST", value_name = "DIRECTORY")]
    pub mnist: Option<PathBuf>,

    /// A directory from `sciml simulate liquid`, instead of new runs in DIR/data. For `mnist`, as --mnist.
    #[arg(long, value_name = "DIRECTORY")]
    pub data: Option<PathBuf>,

    /// The solver for the flows of `drag`.
    #[arg(long, default_value = "built-in", ignore_case = true)]
    pub solver: SolverChoice,

    /// Flows for `drag` from `sciml simulate cylinder --samples N`, instead of new ones.
    #[arg(long, value_name = "FILE", conflicts_with = "solver")]
    pub flows: Option<PathBuf>,

    /// Where the MLP layers of `operators` are trained; for `liquid` it is as in `sciml bench`.
    #[arg(long, ignore_case = true, default_value = "auto")]
    pub device: Device,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ExperimentName {
    /// §2.1: differential operators.
    Operators,
    /// §2.2: implicit schemes with long steps.
    TimeStepping,
    /// §2.3: a flux from particles.
    Brownian,
    /// §2.4: digits.
    Mnist,
    /// §2.5: the drag of a cylinder from its flow.
    Drag,
    /// The liquid paper: particle models on two colliding jets.
    Liquid,
    /// Each of these.
    All,
}
