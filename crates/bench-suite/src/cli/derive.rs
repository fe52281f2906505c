//! `sciml derive`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use sciml_data::{PointSet, Selection};
use sciml_workflow::{
    check_output_paths,
    derive::{DeriveOperator, DeriveOptions, write_derivatives},
};

use super::{
    Device,
    inputs::{LayoutArguments, open_series, read_dataset},
    progress::create_progress,
    summary::{Summary, print_note},
};

#[derive(Args)]
#[command(
    after_help = "Example:\n  sciml derive flow.csv --field u,v --op curl --out vorticity.csv --plot vorticity.png"
)]
pub struct DeriveArguments {
    /// The points and the field: a cloud, a trajectory, numbered files or a long table.
    file: PathBuf,

    /// The columns or the array of the field; several make a vector.
    #[arg(long, required = true, value_delimiter = ',', value_name = "NAME")]
    field: Vec<String>,

    /// The operators.
    #[arg(long, required = true, value_delimiter = ',', ignore_case = true)]
    op: Vec<DeriveOperator>,

    /// The results, as .npz, .nc, .h5, .csv, .tsv, .parquet or .vtu; for a series also .pvd, and with --grid .vti.
    #[arg(long)]
    out: PathBuf,

    /// The degree of the local polynomials [default: 2, or selected for noisy data].
    #[arg(long)]
    order: Option<usize>,

    /// Widen each fit to reach well past its K nearest points, against noise [default: selected
    /// from the data].
    #[arg(long, visible_alias = "neighbors", value_name = "K")]
    neighbours: Option<usize>,

    /// Fit every valid sample, instead of rejecting outliers.
    #[arg(long)]
    keep_outliers: bool,

    /// Add the standard errors, as an array OP_stderr for each operator.
    #[arg(long)]
    uncertainty: bool,

    /// Targets on a regular grid over the data, with this many points along each axis.
    #[arg(long, value_delimiter = ',', value_name = "N", conflicts_with = "at")]
    grid: Vec<usize>,

    /// The velocity of the material derivative [default: the field itself].
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    velocity: Vec<String>,

    /// The time between frames, for derivatives in time [default: from the file's times].
    #[arg(long, allow_negative_numbers = true)]
    dt: Option<f64>,

    /// The period of each axis; 0 leaves it open [default: the file's own box].
    #[arg(long, value_delimiter = ',', value_name = "L", allow_negative_numbers = true)]
    periodic: Vec<f64>,

    /// A file of other targets than the samples.
    #[arg(long, value_name = "FILE")]
    at: Option<PathBuf>,

    #[command(flatten)]
    layout: LayoutArguments,

    /// Where the fits are computed.
    #[arg(long, default_value = "auto", ignore_case = true)]
    device: Device,

    /// A plot of the results, as .png or .svg.
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

impl DeriveArguments {
    pub fn run_job(self) -> Result<Summary> {
        let inputs = Vec::from_iter([Some(&*self.file), self.at.as_deref()].into_iter().flatten());
        check_output_paths(&inputs, Some(&self.out), self.plot.as_deref())?;
        sciml_data::check_writable(&self.out)?;
        let selection = Selection {
            fields: [self.field, self.velocity].into_iter().filter(|it| !it.is_empty()).collect(),
            ..self.layout.into()
        };
        let targets = self
            .at
            .as_deref()
            .map(|path| read_targets(path, &selection.coordinates))
            .transpose()?;
        let series = open_series(&self.file, selection)?;
        let options = DeriveOptions {
            operators: self.op,
            order: self.order,
            neighbours: self.neighbours,
            keep_outliers: self.keep_outliers,
            uncertainty: self.uncertainty,
            grid: self.grid,
            dt: self.dt,
            periodic: self.periodic,
            targets,
            device: self.device.into(),
            progress: create_progress(|_| ()),
        };
        let report = write_derivatives(&series, &options, &self.out, self.plot.as_deref())
            .with_context(|| self.file.display().to_string())?;
        report.diagnostics.iter().for_each(print_note);
        Ok(Summary::default()
            .with_value("targets", report.target_count)
            .with_value("unsolved", report.unsolved)
            .with_value("order", report.fit.order)
            .with_value("neighbours", report.fit.neighbours)
            .with_value("noise", report.fit.noise)
            .with_json_value("outliers", report.fit.outliers)
            .with_value("seconds", report.seconds))
    }
}

/// `--coords` applies to the targets too, if their file has those columns.
fn read_targets(path: &Path, coords: &[String]) -> Result<PointSet> {
    let data = read_dataset(path, Some(coords))?;
    let has_columns = coords.iter().all(|name| data.contains(name));
    Ok(data.to_fixed_points().resolve_targets(if has_columns { coords } else { &[] })?)
}
