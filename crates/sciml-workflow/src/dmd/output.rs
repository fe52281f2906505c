//! A decomposition's modes and forecasts, as files.

use std::path::Path;

use ndarray::{Array1, Array2, ArrayD, ArrayView2, Axis, s};
use sciml_data::{Dataset, has_extension};
use sciml_dmd::{ChannelGroup, DmdModel};

use super::Decomposition;
use crate::{Error, Result, error::check_parameter, predict::MAX_FRAMES};

/// The formats of the modes.
const MODE_EXTENSIONS: [&str; 8] = ["npz", "nc", "h5", "csv", "tsv", "parquet", "vtu", "vti"];

/// Formats that a file of that extension would be expected to have.
const OTHER_EXTENSIONS: [&str; 14] = [
    "npy", "pvd", "vtk", "vtp", "h5", "hdf5", "mat", "nc", "json", "txt", "xlsx", "parquet", "png",
    "svg",
];

/// Whether `path` gets the modes on their points, rather than a model in safetensors format.
///
/// # Errors
/// If its extension names another format.
pub fn is_modes_file(path: &Path) -> Result<bool> {
    if OTHER_EXTENSIONS.iter().any(|extension| has_extension(path, extension)) {
        return Err(Error::ModesFormat { path: path.into() });
    }
    Ok(MODE_EXTENSIONS.iter().any(|extension| has_extension(path, extension)))
}

/// Each field of the model's layout, with its columns of `rows` as `[row, its shape]`.
fn split_fields(model: &DmdModel, rows: ArrayView2<f64>) -> Result<Vec<(String, ArrayD<f64>)>> {
    let whole = [ChannelGroup { name: "snapshots".into(), shape: vec![rows.ncols()] }];
    let (fields, mut end) = (model.get_layout().map_or(&whole[..], |layout| &layout.fields), 0);
    let take_field = |field: &ChannelGroup| {
        let start = end;
        end += field.shape.iter().product::<usize>();
        let values = rows
            .slice(s![.., start..end])
            .to_shape([&[rows.nrows()], &field.shape[..]].concat())?
            .into_owned();
        Ok((field.name.clone(), values))
    };
    fields.iter().map(take_field).collect()
}

/// Reshapes the axes from `first_axis` on to the points and any components.
fn flatten_points(
    values: ArrayD<f64>,
    first_axis: usize,
    points: Option<&Array2<f64>>,
) -> Result<ArrayD<f64>> {
    let (leading, size) =
        (&values.shape()[..first_axis], values.shape()[first_axis..].iter().product::<usize>());
    let count = points.map_or(size, Array2::nrows).max(1);
    let shape = [leading, &[count, size / count][..1 + usize::from(size > count)]].concat();
    Ok(values.to_shape(shape)?.into_owned())
}

impl Decomposition {
    /// Writes the modes on the input's points as `.vtu`, `.vti`, `.csv` or `.tsv`, with an array for
    /// each part of each mode; or as `.npz`, with arrays `[rank, …]` and the rates.
    ///
    /// # Errors
    /// If the format is another, needs points that the input lacks, or cannot be written.
    pub fn write_modes(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, model, mut data) = (path.as_ref(), &self.model, Dataset::new());
        let points = model.get_layout().and_then(|layout| layout.points.as_ref());
        if !is_modes_file(path)? {
            return Err(Error::ModesFormat { path: path.into() });
        } else if let Some(points) = points {
            data.insert("points", points.clone());
            data.connectivity.clone_from(&self.connectivity);
        } else if has_extension(path, "vtu") || has_extension(path, "vti") {
            return Err(Error::ModesWithoutPoints);
        }
        let parts = [
            ("real", model.get_modes().mapv(|it| it.re)),
            ("imag", model.get_modes().mapv(|it| it.im)),
        ];
        let [real, imaginary] =
            parts.each_ref().map(|(_, values)| split_fields(model, values.view()));
        let (real, imaginary) = (real?, imaginary?);
        for ((name, real), (_, imaginary)) in real.iter().zip(&imaginary) {
            let prefix = if model.get_layout().is_some_and(|it| it.fields.len() > 1) {
                format!("{name}_")
            } else {
                String::new()
            };
            for ((part, _), values) in parts.iter().zip([real, imaginary]) {
                if has_extension(path, "npz") {
                    data.insert(&format!("{prefix}modes_{part}"), values.clone());
                    continue;
                }
                for (number, mode) in (1..).zip(values.outer_iter()) {
                    data.insert(
                        &format!("{prefix}mode_{number}_{part}"),
                        flatten_points(mode.to_owned(), 0, points)?,
                    );
                }
            }
        }
        if has_extension(path, "npz") {
            data.insert("frequencies", model.frequencies());
            data.insert("growth_rates", model.get_growth_rates());
            data.insert("amplitudes", model.get_amplitudes().mapv(|it| it.norm()));
        }
        Ok(sciml_data::write(path, &data)?)
    }
}

/// Writes the forecast at the time `until`, or at `frames` evenly spaced times that follow the first
/// snapshot and end there. An `.npy` gets one array; an `.npz` or `.pvd` also the points and times.
///
/// # Errors
/// If the data was complex, a mode overflows, or the file cannot be written.
pub fn write_forecast(
    model: &DmdModel,
    until: f64,
    frames: Option<usize>,
    path: &Path,
) -> Result<()> {
    let (start, count) = (model.get_start_time(), frames.unwrap_or(1));
    check_parameter((1..=MAX_FRAMES).contains(&count), "--frames", count, "1 to 100000")?;
    let value_count = count as u64 * model.get_modes().ncols() as u64;
    check_parameter(
        value_count <= sciml_data::MAX_VALUES,
        "--frames",
        count,
        "lower, for the forecast to fit in memory",
    )?;
    let times = Vec::from_iter(
        (1..=count).map(|frame| start + (until - start) * frame as f64 / count as f64),
    );
    let forecast = model.forecast_complex(&times)?;
    let mut parts = vec![("", forecast.mapv(|value| value.re))];
    if !model.is_real() {
        parts = vec![("_real", parts.remove(0).1), ("_imag", forecast.mapv(|value| value.im))];
    }
    let is_single = ["vtu", "vti"].iter().any(|it| has_extension(path, it))
        || sciml_data::is_table_format(path);
    check_parameter(
        frames.is_none() || !is_single,
        "--out",
        path.display(),
        ".pvd, .npz or .npy with --frames",
    )?;
    let (is_array, is_archive) = (has_extension(path, "npy"), has_extension(path, "npz"));
    let has_time_axis = frames.is_some() || has_extension(path, "pvd");
    let points = model.get_layout().and_then(|layout| layout.points.as_ref()).filter(|_| !is_array);
    let mut data = Dataset::new();
    match points {
        Some(points) if has_time_axis && !is_archive => {
            let repeated =
                points.broadcast((count, points.nrows(), points.ncols())).expect("it adds an axis");
            data.insert("points", repeated.to_owned());
        }
        Some(points) => _ = data.insert("points", points.clone()),
        None => {}
    }
    if has_time_axis && !is_array {
        data.insert("times", Array1::from(times));
    }
    for (suffix, mut values) in parts {
        model
            .get_masked_channels()
            .iter()
            .for_each(|&channel| values.column_mut(channel).fill(f64::NAN));
        let mut fields = split_fields(model, values.view())?;
        if is_array && fields.len() > 1 {
            fields = vec![(String::new(), values.into_dyn())];
        }
        for (name, values) in fields {
            let values =
                if is_array || is_archive { values } else { flatten_points(values, 1, points)? };
            let name = if name == "points" { "positions".into() } else { name };
            data.insert(
                &(name + suffix),
                if has_time_axis { values } else { values.remove_axis(Axis(0)) },
            );
        }
    }
    Ok(sciml_data::write(path, &data)?)
}
