//! The files, or the parts of a file, that hold the frames of a series.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    Dataset, Error, FileError,
    calendar::parse_time_unit,
    container::FrameContainer,
    file_list::{count_whole_steps, list_numbered_files},
    format::{contain_panics, has_known_format, is_dataset_directory, open_container, parse_file},
    has_extension,
    request::ReadRequest,
    vtk::{composite, pvd},
};

/// One frame of a series.
#[derive(Clone, Debug)]
pub(crate) struct SeriesFile {
    pub path: PathBuf,
    /// The time, if it is known before the frame is read.
    pub time: Option<f64>,
    pub time_unit: Option<String>,
    /// The last number in the name of a numbered file.
    number: Option<f64>,
    pub location: FrameLocation,
}

#[derive(Clone, Debug)]
pub(crate) enum FrameLocation {
    /// The whole file.
    File,
    /// Several VTK files.
    Parts(Vec<PathBuf>),
    /// A frame of the file.
    Container(Arc<dyn FrameContainer>, usize),
}

impl SeriesFile {
    fn new(path: PathBuf, time: Option<f64>, number: Option<f64>) -> Self {
        Self { path, time, time_unit: None, number, location: FrameLocation::File }
    }

    /// Reads the frame as a cloud.
    pub fn read_frame(&self, request: &ReadRequest) -> Result<Dataset, Error> {
        let data = match &self.location {
            FrameLocation::File => parse_file(&self.path, request),
            FrameLocation::Parts(paths) => composite::read(paths),
            FrameLocation::Container(container, index) => {
                contain_panics(|| container.read_frame(*index, request))
            }
        };
        let mut data = data.map_err(|cause| Error::Read { path: self.path.clone(), cause })?;
        data.origin = Some(self.path.display().to_string());
        if let Some(time) = self.time {
            data.set_time(time);
        }
        Ok(data)
    }

    /// This file, or each frame of it if it is a container.
    fn list_frames(self, request: &ReadRequest) -> Result<Vec<Self>, Error> {
        let container = open_container(&self.path, request);
        let Some(container) =
            container.map_err(|cause| Error::Read { path: self.path.clone(), cause })?
        else {
            return Ok(vec![self]);
        };
        let times = container.list_times();
        let create_frame = |(index, &time): (usize, &Option<f64>)| Self {
            time_unit: container.get_time_unit(),
            location: FrameLocation::Container(container.clone(), index),
            ..Self::new(self.path.clone(), time, self.number.filter(|_| times.len() == 1))
        };
        Ok(times.iter().enumerate().map(create_frame).collect())
    }
}

/// The frames of a pattern, a directory, a `.pvd` file or a container; `None` for any other file.
pub(crate) fn list_series_files(
    path: &Path,
    request: &ReadRequest,
) -> Result<Option<Vec<SeriesFile>>, Error> {
    let attach_path = |cause| Error::Read { path: path.into(), cause };
    let is_pattern = !path.exists() && path.to_string_lossy().contains('*');
    if is_pattern || path.is_dir() && !is_dataset_directory(path) {
        let mut frames = Vec::new();
        for (file, number) in list_numbered_files(path, has_known_format).map_err(attach_path)? {
            frames.extend(SeriesFile::new(file, None, Some(number)).list_frames(request)?);
        }
        convert_time_units(&mut frames).map_err(attach_path)?;
        Ok(Some(frames))
    } else if has_extension(path, "pvd") {
        let create_frame = |(time, mut parts): (Option<f64>, Vec<PathBuf>)| match parts.len() {
            1 => SeriesFile::new(parts.remove(0), time, None),
            _ => SeriesFile {
                location: FrameLocation::Parts(parts),
                ..SeriesFile::new(path.into(), time, None)
            },
        };
        Ok(Some(
            pvd::read_index(path).map_err(attach_path)?.into_iter().map(create_frame).collect(),
        ))
    } else {
        let frames = SeriesFile::new(path.into(), None, None).list_frames(request)?;
        Ok(Some(frames).filter(|frames| !matches!(frames[0].location, FrameLocation::File)))
    }
}

/// Converts all times to the unit and the epoch of the first frame.
fn convert_time_units(frames: &mut [SeriesFile]) -> Result<(), FileError> {
    let Some(common) = frames.first().and_then(|first| first.time_unit.clone()) else {
        return Ok(());
    };
    for frame in frames {
        let Some(unit) = frame.time_unit.replace(common.clone()).filter(|unit| *unit != common)
        else {
            continue;
        };
        let (own, target) =
            parse_time_unit(&unit).zip(parse_time_unit(&common)).ok_or_else(|| {
                FileError::Series(format!(
                    "its times are in `{common}` and in `{unit}`; give them one unit"
                ))
            })?;
        frame.time = frame.time.map(|time| (time * own.0 + (own.1 - target.1)) / target.0);
    }
    Ok(())
}

/// The step of each file, if they are evenly numbered apart from missing files.
pub(crate) fn count_file_steps(files: &[SeriesFile]) -> Option<Vec<f64>> {
    count_whole_steps(&files.iter().map(|file| file.number).collect::<Option<Vec<_>>>()?)
}
