//! Reading of a file, a numbered series or one frame into a data set.

use std::{
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use ndarray::Array1;
use rayon::prelude::*;

use crate::{
    Dataset, Error, FileError, MAX_VALUES, ParticleTrajectory,
    format::{is_netcdf, list_linked_files, parse_file, split_selector},
    particles::clouds::{create_labelled_cloud, stack_clouds},
    request::ReadRequest,
    series_files::{FrameLocation, SeriesFile, count_file_steps, list_series_files},
};

/// Reads a file of any known format, which its extension names in any letter case.
///
/// A pattern such as `frame_*.vtk`, a directory with one numbered series, and a `.pvd` file each
/// give one trajectory. `FILE#PART` names a group of an HDF5 file, a sheet of a workbook, a slice of
/// a netCDF file or patches of an OpenFOAM case. `FILE@N` is frame N of a series as a cloud, counted
/// from 0, or from the end if N is negative.
pub fn read(path: impl AsRef<Path>) -> Result<Dataset, Error> {
    read_with(path.as_ref(), ReadRequest::default())
}

/// As [`read`], for the arrays in `names` with the coordinates, masks, ids, times and box. Others
/// are skipped if they are large or cannot be read. A position such as `3` selects a column of a
/// file's only matrix.
pub fn read_arrays(path: impl AsRef<Path>, names: &[String]) -> Result<Dataset, Error> {
    let mut data = read_with(path.as_ref(), ReadRequest::from_names(names))?;
    data.split_matrix_for(names);
    Ok(data)
}

pub(crate) fn read_with(name: &Path, mut request: ReadRequest) -> Result<Dataset, Error> {
    let path;
    (path, request.frame) = split_frame_index(name);
    let (origin, is_whole) =
        (path.display().to_string(), request.frame.is_none() && is_netcdf(path));
    let create_frame_error = |frames| Error::Frame {
        origin: origin.clone(),
        index: request.frame.unwrap_or(0).unsigned_abs(),
        frames,
    };
    let mut data = match if is_whole { None } else { list_series_files(path, &request)? } {
        None => {
            parse_file(path, &request).map_err(|cause| Error::Read { path: path.into(), cause })?
        }
        Some(files) => {
            let index = request
                .frame
                .map(|_| {
                    request
                        .find_frame_index(files.len())
                        .ok_or_else(|| create_frame_error(files.len()))
                })
                .transpose()?;
            let mut frame_request = request.clone();
            frame_request.frame = None;
            let data = match index.map_or(&files[..], |index| &files[index..=index]) {
                [only @ SeriesFile { location: FrameLocation::Container(..), .. }] => {
                    only.read_frame(&frame_request)?
                }
                files => read_files(path, files, &frame_request)?,
            };
            Dataset { loaded_frame: index, ..data }
        }
    };
    data.origin = Some(origin.clone());
    data.note_masked_samples();
    data.note_newer_version();
    let frame_count = data.get_frame_count().unwrap_or(1);
    match (request.frame, data.loaded_frame) {
        (None, _) => Ok(data),
        (_, Some(index)) => {
            let frame =
                if data.get_frame_count().is_some() { data.extract_frame(0)? } else { data };
            Ok(Dataset { origin: Some(format!("frame {index} of {origin}")), ..frame })
        }
        _ => {
            let index = request
                .find_frame_index(frame_count)
                .ok_or_else(|| create_frame_error(frame_count))?;
            Ok(Dataset {
                loaded_frame: data.get_frame_count().map(|_| index),
                ..data.extract_frame(index)?
            })
        }
    }
}

/// Reads the particles in any file, directory or pattern that [`read`] accepts. A cloud is one
/// frame. For other arrays too, such as `weights`, call [`read`] and [`Dataset::to_trajectory`].
pub fn read_trajectory(path: impl AsRef<Path>) -> Result<ParticleTrajectory, Error> {
    read(path)?.to_trajectory()
}

/// The files that [`read`] would open for this name.
pub fn list_source_files(path: impl AsRef<Path>) -> Vec<PathBuf> {
    let (path, _) = split_frame_index(path.as_ref());
    let mut files = vec![split_selector(path).0.to_owned()];
    for frame in
        list_series_files(path, &ReadRequest::default()).ok().flatten().into_iter().flatten()
    {
        match frame.location {
            FrameLocation::Parts(parts) => files.extend(parts),
            _ => files.push(frame.path),
        }
    }
    files.dedup();
    files.extend(Vec::from_iter(files.iter().flat_map(|file| list_linked_files(file))));
    files.retain(|file| file.is_file());
    files
}

/// Splits `FILE@N`, unless a file has that name.
pub(crate) fn split_frame_index(path: &Path) -> (&Path, Option<isize>) {
    let parts = path.to_str().and_then(|name| name.rsplit_once('@')).filter(|_| !path.exists());
    let parts = parts.and_then(|(file, index)| Some((Path::new(file), Some(index.parse().ok()?))));
    parts.unwrap_or((path, None))
}

/// Reads the `files` of the series `name` as one trajectory.
fn read_files(name: &Path, files: &[SeriesFile], request: &ReadRequest) -> Result<Dataset, Error> {
    let total_values = AtomicU64::new(0);
    let read_cloud = |file: &SeriesFile| {
        let attach_path = |cause| Error::Read { path: file.path.clone(), cause };
        let data = file.read_frame(request)?;
        let values = data.variables.iter().map(|variable| variable.values.len() as u64).sum();
        let values = total_values.fetch_add(values, Ordering::Relaxed) + values;
        if values > MAX_VALUES {
            return Err(attach_path(FileError::TooLarge { values }));
        }
        create_labelled_cloud(data.get_origin(), data)
    };
    let frames: Vec<_> = files.par_iter().map(read_cloud).collect();
    let frames = frames.into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut data =
        stack_clouds(frames).map_err(|cause| Error::Read { path: name.into(), cause })?;
    let steps = count_file_steps(files).filter(|_| !data.contains("times")).unwrap_or_default();
    if let Some(gap) = steps.windows(2).position(|pair| pair[1] - pair[0] > 1.0) {
        let previous = files[gap].path.display();
        data.notes.push(format!("files are missing after {previous}, so the times count them too"));
        data.insert("times", Array1::from(steps));
    }
    Ok(data)
}
