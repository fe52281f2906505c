//! `sciml convert`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{
    inputs::LayoutArguments,
    progress::create_progress,
    summary::{Summary, print_note},
};

#[derive(Args)]
#[command(after_help = "Example:\n  sciml convert cavity/case.foam cavity.nc")]
pub struct ConvertArguments {
    /// Any file, pattern or directory that the other commands read.
    #[arg(value_name = "IN")]
    input: PathBuf,

    /// A file of the format .npz, .npy, .h5, .nc, .csv, .tsv, .parquet, .vtu, .vti or .pvd.
    #[arg(value_name = "OUT")]
    output: PathBuf,

    #[command(flatten)]
    layout: LayoutArguments,
}

impl ConvertArguments {
    pub fn run_job(self) -> Result<Summary> {
        let progress = create_progress(|_| ());
        let conversion =
            sciml_workflow::convert_file(&self.input, &self.output, self.layout.into(), &progress)?;
        conversion.notes.iter().for_each(print_note);
        Ok(Summary::default()
            .with_value("frames", conversion.frame_count)
            .with_value("arrays", conversion.array_names))
    }
}
