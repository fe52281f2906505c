//! Expands a path of the config into the runs that it names.

use std::path::{Path, PathBuf};

use sciml_data::{
    Dataset, has_extension,
    liquid::{RunCollection, RunSplit},
};

use crate::error::Error;

/// LagrangeBench's files. Tuning runs are taken from the training runs, so both other files score.
const LAGRANGEBENCH_FILES: [(&str, RunSplit); 3] = [
    ("train.h5", RunSplit::Train),
    ("test.h5", RunSplit::Test),
    ("valid.h5", RunSplit::Validation),
];

/// One trajectory, with a path that `sciml_data::read` accepts.
pub struct RunSource {
    pub path: PathBuf,
    pub name: String,
    /// The split that the config or its directory's layout assigns.
    pub split: Option<RunSplit>,
    /// Whether `sciml simulate liquid` wrote it, with a scene file beside it.
    pub is_simulated: bool,
    /// Its contents, if it was already read to tell trajectories from single frames.
    pub preloaded: Option<Dataset>,
}

impl RunSource {
    fn new(path: PathBuf) -> Self {
        let is_pattern = !path.exists() && path.to_string_lossy().contains('*');
        let stem =
            if is_pattern { path.parent().and_then(Path::file_name) } else { path.file_stem() };
        let name = stem.map_or("run".into(), |name| name.to_string_lossy().into_owned());
        Self { path, name, split: None, is_simulated: false, preloaded: None }
    }
}

/// The runs of a file, a directory or a glob pattern, which is relative to `base_directory`.
pub fn find_sources(base_directory: &Path, pattern: &str) -> Result<Vec<RunSource>, Error> {
    let path = base_directory.join(pattern);
    if path.exists() || !pattern.contains(['*', '?', '[']) {
        return list_path_sources(path);
    }
    let escaped_base = glob::Pattern::escape(&base_directory.to_string_lossy());
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let mut matches =
        glob::glob_with(&Path::new(&escaped_base).join(pattern).to_string_lossy(), options)
            .map_err(|error| Error::InvalidPattern { pattern: pattern.into(), reason: error.msg })?
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| Error::Io { path: error.path().into(), cause: error.into() })?;
    let first_path = matches.first().cloned().ok_or_else(|| Error::NoMatch(path.clone()))?;
    let mut first_dataset =
        (!first_path.is_dir()).then(|| read_dataset(&first_path)).transpose()?;
    if first_dataset.take_if(|dataset| dataset.get_frame_count().is_none()).is_some() {
        // Each file is a frame, so each directory has one run.
        let frame_pattern = path.file_name().unwrap_or_default();
        matches.iter_mut().for_each(|file| file.set_file_name(frame_pattern));
        matches.dedup();
    }
    let mut sources = Vec::new();
    for path in matches {
        sources.extend(list_path_sources(path)?);
    }
    attach_dataset(&mut sources, &first_path, first_dataset);
    Ok(sources)
}

/// Reads a file, and a long table as a trajectory.
pub fn read_dataset(path: &Path) -> Result<Dataset, sciml_data::Error> {
    let dataset = sciml_data::read(path)?;
    Ok(dataset.stack_long_table()?.unwrap_or(dataset))
}

/// Hands a dataset to the source of that path, so that its file is not read again.
fn attach_dataset(sources: &mut [RunSource], path: &Path, dataset: Option<Dataset>) {
    if let Some(source) = sources.iter_mut().find(|source| source.path == path) {
        source.preloaded = source.preloaded.take().or(dataset);
    }
}

fn list_path_sources(path: PathBuf) -> Result<Vec<RunSource>, Error> {
    if path.is_dir() { list_directory_sources(&path) } else { list_file_sources(path) }
}

/// An HDF5 file has a run in each group.
fn list_file_sources(path: PathBuf) -> Result<Vec<RunSource>, Error> {
    let is_hdf5 = path.is_file() && (has_extension(&path, "h5") || has_extension(&path, "hdf5"));
    let groups = if is_hdf5 { sciml_data::list_hdf5_groups(&path)? } else { Vec::new() };
    let file = RunSource::new(path);
    if groups.len() < 2 {
        return Ok(vec![file]);
    }
    let create_source = |group| {
        let mut path = file.path.clone().into_os_string();
        path.push(format!("#{group}"));
        RunSource { name: format!("{}_{group}", file.name), ..RunSource::new(path.into()) }
    };
    Ok(groups.iter().map(create_source).collect())
}

fn list_directory_sources(directory: &Path) -> Result<Vec<RunSource>, Error> {
    let mut sources = Vec::new();
    if directory.join("manifest.json").is_file() {
        for record in RunCollection::open_directory(directory)?.runs {
            let source = RunSource::new(directory.join(format!("{}.npz", record.name)));
            sources.push(RunSource { split: Some(record.split), is_simulated: true, ..source });
        }
        if sources.is_empty() {
            return Err(Error::EmptyManifest(directory.into()));
        }
    } else if directory.join(LAGRANGEBENCH_FILES[0].0).is_file() {
        let files = LAGRANGEBENCH_FILES.map(|(name, split)| (directory.join(name), Some(split)));
        for (file, split) in files.into_iter().filter(|(file, _)| file.is_file()) {
            if !sciml_data::list_hdf5_groups(&file)?.is_empty() {
                let groups = list_file_sources(file)?.into_iter();
                sources.extend(groups.map(|source| RunSource { split, ..source }));
            }
        }
    } else {
        let entries =
            directory.read_dir().map_err(|cause| Error::Io { path: directory.into(), cause })?;
        let mut files = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
        files.sort();
        let first = files.iter().find_map(|file| Some((file, read_dataset(file).ok()?)));
        let Some((first_file, dataset)) =
            first.filter(|(_, dataset)| dataset.get_frame_count().is_some())
        else {
            return Ok(vec![RunSource::new(directory.into())]);
        };
        for file in files.iter().filter(|file| file.extension() == first_file.extension()) {
            sources.extend(list_file_sources(file.clone())?);
        }
        attach_dataset(&mut sources, first_file, Some(dataset));
    }
    Ok(sources)
}
