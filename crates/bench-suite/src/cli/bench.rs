//! The arguments of `sciml bench`.

use std::path::PathBuf;

use clap::Args;

use super::Device;

#[derive(Args)]
#[command(after_help = "Example:\n  sciml bench bench.toml --out report")]
pub struct BenchArguments {
    /// A TOML file with the data, the models and the studies.
    pub config: PathBuf,

    /// The directory for report.html, results.csv and the jobs; it is created if it is missing.
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,

    /// Run only shard I of N. Run once more without it to merge the shards.
    #[arg(long, value_name = "I/N")]
    pub shard: Option<String>,

    /// Run nothing, and write a Slurm job array with its merge step into DIR/slurm.
    #[arg(long, conflicts_with = "shard")]
    pub slurm: bool,

    /// The seed of the weights, the batches and the noise [default: the config's, or 0].
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,

    /// With cuda, networks that support it train on the GPU. Otherwise all use the CPU, for comparable times.
    #[arg(long, ignore_case = true, default_value = "auto")]
    pub device: Device,
}
