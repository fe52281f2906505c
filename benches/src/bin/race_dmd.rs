//! Times exact DMD of the snapshots in a file: `race_dmd REPEAT IN.npz RANK`, with REPEAT in JSON.
//!
//! It is separate from `race`, whose peak memory must not include LAPACK or libtorch.

#[path = "../repeat.rs"]
mod repeat;

use anyhow::{Result, bail};
use dd_baselines::{Dmd, DmdMethod};
use ndarray::Ix2;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [repeat, input, rank] = arguments.as_slice() else {
        bail!("usage: race_dmd REPEAT IN.npz RANK")
    };
    let data = sciml_data::read(input)?;
    let snapshots = data.array("snapshots")?.view().into_dimensionality::<Ix2>()?;
    let settings = Dmd::default().with_method(DmdMethod::Exact).with_rank(rank.parse::<usize>()?);
    let repeat: repeat::RepeatOptions = serde_json::from_str(repeat)?;
    repeat.time_best_run(|| Ok(settings.fit(snapshots)?)).map(drop)
}
