//! Our side of the scoreboard: `race timed|feature JOB IN.npz OUT.npz`, with JOB in JSON.

mod features;
mod peaks;
#[path = "../../repeat.rs"]
mod repeat;
mod timed;

use anyhow::{Result, bail};
use ndarray::{ArrayView2, Ix2};
use sciml_data::Dataset;

fn get_matrix<'a>(input: &'a Dataset, name: &str) -> Result<ArrayView2<'a, f64>> {
    Ok(input.array(name)?.view().into_dimensionality::<Ix2>()?)
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [kind, job, input, output] = arguments.as_slice() else {
        bail!("usage: race timed|feature JOB IN.npz OUT.npz")
    };
    let input = sciml_data::read(input)?;
    let results = match kind.as_str() {
        "timed" => timed::run_job(serde_json::from_str(job)?, &input),
        "feature" => features::run_job(serde_json::from_str(job)?, &input),
        _ => bail!("{kind} is neither `timed` nor `feature`"),
    }?;
    Ok(sciml_data::write(output, &results)?)
}
