//! ParaView's index of a series, with one file per time.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use ndarray::{Array1, Axis};
use quick_xml::escape::escape;
use rayon::prelude::*;

use crate::{
    Dataset, Error, FileError, NumberKind, create_directory, dom, scanner::read_all,
    write_atomically,
};

/// The time of a frame, and the files of its parts.
pub(crate) type IndexEntry = (Option<f64>, Vec<PathBuf>);

/// The frames that an index lists, in order of time.
pub(crate) fn read_index(path: &Path) -> Result<Vec<IndexEntry>, FileError> {
    let (text, mut entries) = (read_all(File::open(path)?, 0)?, Vec::new());
    for entry in
        dom::parse_elements(&text, false)?.iter().filter(|element| element.name == "DataSet")
    {
        let name =
            entry.get_attribute("file").ok_or_else(|| entry.create_attribute_error("file"))?;
        let part = ["group", "part"].map(|key| entry.get_attribute(key).map(String::from));
        entries.push((
            entry.parse_attribute::<f64>("timestep")?,
            part,
            path.with_file_name(name.replace('\\', "/")),
        ));
    }
    if entries.iter().any(|entry| crate::has_extension(&entry.2, "pvd")) {
        let message = "a series cannot contain another; list its files instead";
        return Err(FileError::Series(message.into()));
    }
    entries.sort_by(|a, b| a.0.unwrap_or(0.0).total_cmp(&b.0.unwrap_or(0.0)));
    // A restarted run lists a file again.
    entries.dedup();
    // Without times, a frame ends where the first part recurs.
    let first_part = entries.first().ok_or(FileError::Empty)?.1.clone();
    let frames = entries.chunk_by(|a, b| a.0 == b.0 && (a.0.is_some() || b.1 != first_part));
    Ok(frames
        .map(|parts| (parts[0].0, parts.iter().map(|part| part.2.clone()).collect()))
        .collect())
}

/// The name of a frame's file, relative to the index `path`: `NAME/NAME_0000.vtu`.
pub(crate) fn format_frame_name(path: &Path, index: usize) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    format!("{stem}/{stem}_{index:04}.vtu")
}

/// Writes the index of frames at these times.
pub(crate) fn write_index(path: &Path, times: &[f64]) -> Result<(), Error> {
    write_atomically(path, |out| {
        writeln!(out, "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"1.0\">")?;
        writeln!(out, "<Collection>")?;
        for (index, time) in times.iter().enumerate() {
            let file = escape(format_frame_name(path, index));
            writeln!(out, "<DataSet timestep=\"{time}\" part=\"0\" file=\"{file}\"/>")?;
        }
        writeln!(out, "</Collection>\n</VTKFile>")
    })
}

/// Writes each frame of a trajectory with `write_frame`, then their index.
pub(crate) fn write_trajectory(
    path: &Path,
    data: &Dataset,
    write_frame: impl Fn(&Path, &Dataset) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    let trajectory = data.to_trajectory()?;
    let (frame_count, particle_count) = trajectory.present.dim();
    create_directory(path.with_extension(""))?;
    (0..frame_count).into_par_iter().try_for_each(|index| {
        let mut frame = data.extract_frame(index)?;
        if data.get_frame_count().is_some() && !frame.contains("id") {
            let ids = (0..particle_count).filter(|&particle| trajectory.present[[index, particle]]);
            frame.insert("id", Array1::from_iter(ids.map(|id| id as f64))).kind =
                NumberKind::Integer;
        }
        let point_count = frame.array("points")?.len_of(Axis(0));
        frame.variables.retain(|variable| variable.is_on_points(point_count));
        write_frame(&path.with_file_name(format_frame_name(path, index)), &frame)
    })?;
    let indices = || (0..frame_count).map(|index| index as f64).collect();
    write_index(path, &trajectory.times.unwrap_or_else(indices))
}
