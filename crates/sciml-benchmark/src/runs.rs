//! Reads one run, and checks its box and its frame times.

use std::path::PathBuf;

use dd_baselines::Motion;
use ndarray::{arr1, arr2};
use sciml_data::{Dataset, count_whole_steps, liquid::RunSplit};

use crate::{
    config::DataConfig,
    error::{Error, RunError},
    sources::RunSource,
};

pub const SPLITS: [RunSplit; 4] =
    [RunSplit::Train, RunSplit::Tuning, RunSplit::Test, RunSplit::Validation];
/// Three frames make one training example, and a backward step needs one more.
pub const MIN_FRAME_COUNT: usize = 4;

/// The origin of a run, or of a segment of one.
#[derive(Clone)]
pub struct RunInfo {
    pub name: String,
    pub split: RunSplit,
    /// The index of its first frame in its file.
    pub frame_offset: usize,
    /// The time between its frames, if the file has times.
    pub frame_interval: Option<f64>,
    pub path: PathBuf,
    /// Whether the simulator can restart from its file.
    pub is_simulated: bool,
    pub digest: String,
    pub reader_notes: Vec<String>,
}

pub type Run = (RunInfo, Motion);

impl RunInfo {
    pub fn create_error(&self, cause: RunError) -> Error {
        Error::Run { path: self.path.clone(), cause }
    }
}

pub fn get_split_name(split: RunSplit) -> &'static str {
    match split {
        RunSplit::Train => "train",
        RunSplit::Tuning => "tuning",
        RunSplit::Test => "test",
        RunSplit::Validation => "validation",
    }
}

pub fn read_run(source: RunSource, split: RunSplit, config: &DataConfig) -> Result<Run, Error> {
    let RunSource { path, name, is_simulated, preloaded, .. } = source;
    let dataset = preloaded.map_or_else(|| crate::sources::read_dataset(&path), Ok)?;
    let reader_notes = dataset.get_notes().to_vec();
    let (motion, frame_interval) =
        build_motion(dataset, config).map_err(|cause| Error::Run { path: path.clone(), cause })?;
    let (frame_offset, digest) = (0, String::new());
    let info = RunInfo {
        name,
        split,
        frame_offset,
        frame_interval,
        path,
        is_simulated,
        digest,
        reader_notes,
    };
    Ok((info, motion))
}

/// The trajectory in the config's box, and its frame interval.
fn build_motion(
    mut dataset: Dataset,
    config: &DataConfig,
) -> Result<(Motion, Option<f64>), RunError> {
    dataset.get_frame_count().ok_or(RunError::SingleCloud)?;
    let trajectory = dataset.to_trajectory()?;
    let dimension = trajectory.points.dim().2;
    let lengths = [config.bounds.as_ref().map(Vec::len), config.periodic.as_ref().map(Vec::len)];
    if lengths.into_iter().flatten().any(|length| length != dimension) {
        return Err(RunError::BoxDimension(dimension));
    }
    if let Some(bounds) = &config.bounds {
        dataset.insert("bounds", arr2(bounds));
    }
    if let Some(periods) = &config.periodic {
        dataset.insert("periods", arr1(periods));
        dataset.insert("box_lengths", arr1(periods));
    }
    let frame_interval = find_frame_interval(&trajectory.times.unwrap_or_default())?;
    Ok((Motion::from_dataset(&dataset)?, frame_interval))
}

/// The first interval of evenly spaced times, which may also decrease or be constant.
fn find_frame_interval(times: &[f64]) -> Result<Option<f64>, RunError> {
    let [first, second, ..] = *times else { return Ok(None) };
    let increasing = Vec::from_iter(times.iter().map(|time| time * (second - first).signum()));
    let step_count = count_whole_steps(&increasing).and_then(|mut steps| steps.pop());
    let (min_interval, max_interval) = times
        .windows(2)
        .map(|pair| pair[1] - pair[0])
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(min, max), gap| (min.min(gap), max.max(gap)));
    if min_interval < max_interval && step_count != Some((times.len() - 1) as f64) {
        return Err(RunError::UnevenTimes { min_interval, max_interval });
    }
    Ok(Some(second - first))
}

#[cfg(test)]
mod tests {
    use super::find_frame_interval;

    #[test]
    fn rounded_times_are_even_and_a_missing_frame_is_not() {
        for times in [[0.0, 0.33, 0.67, 1.0], [1.0, 0.67, 0.33, 0.0], [5.0; 4]] {
            assert_eq!(find_frame_interval(&times).unwrap(), Some(times[1] - times[0]));
        }
        assert_eq!(find_frame_interval(&[]).unwrap(), None);
        for times in [[0.0, 1.0, 2.0, 4.0], [0.0, 1.0, 2.0, 3.5], [0.0, 0.0, 1.0, 2.0]] {
            assert!(find_frame_interval(&times).is_err(), "{times:?}");
        }
    }
}
