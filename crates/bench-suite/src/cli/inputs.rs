//! Reading of a job's input files.

use std::path::Path;

use anyhow::Result;
use sciml_data::{Dataset, FrameSeries, Selection, TimeSelection};

use super::summary::print_note;

/// The arrays of a file's layout, where they are not the default ones.
#[derive(clap::Args)]
pub struct LayoutArguments {
    /// The columns of the coordinates, if they are not `points` or x, y, z.
    #[arg(long, value_delimiter = ',', value_name = "NAME")]
    coords: Vec<String>,

    /// The column or array that divides the file into frames, or `none` [default: `frame`, `time` or `t`].
    #[arg(long, value_name = "NAME")]
    times: Option<String>,
}

impl From<LayoutArguments> for Selection {
    fn from(layout: LayoutArguments) -> Self {
        Self { coordinates: layout.coords, fields: Vec::new(), times: parse_times(layout.times) }
    }
}

/// Reads the arrays in `names` of a data file, or all, and prints the reader's notes.
pub fn read_dataset(path: &Path, names: Option<&[String]>) -> Result<Dataset> {
    let data =
        names.map_or_else(|| sciml_data::read(path), |it| sciml_data::read_arrays(path, it))?;
    data.get_notes().iter().for_each(print_note);
    Ok(data)
}

/// Opens a series, and prints the reader's notes.
pub fn open_series(path: &Path, selection: Selection) -> Result<FrameSeries> {
    let series = FrameSeries::open(path, selection)?;
    series.get_notes().iter().for_each(print_note);
    Ok(series)
}

/// Parses `--times NAME|none`.
pub fn parse_times(name: Option<String>) -> TimeSelection {
    match name {
        None => TimeSelection::Detect,
        Some(name) if name == "none" => TimeSelection::Ignore,
        Some(name) => TimeSelection::Named(name),
    }
}
