//! Reads all runs, and assigns them to the training, tuning and scored splits.

use std::collections::{BTreeSet, HashSet};

use gmls_core::find_varying_axes;
use ndarray::arr2;
use rayon::prelude::*;
use sciml_data::liquid::RunSplit;

use crate::{
    config::Config,
    error::{Error, RunError},
    notes::NoteLog,
    runs::{MIN_FRAME_COUNT, Run, RunInfo, SPLITS, read_run},
    sources::{RunSource, find_sources},
    wrapping::wrap_undeclared_axes,
};

/// The frame intervals of two runs may differ by this fraction, which allows for rounded times.
const INTERVAL_TOLERANCE: f64 = 0.05;

/// The runs in the order of their splits, and the indices of the axes that are kept.
pub fn read_split_runs(
    config: &Config,
    log: &mut NoteLog,
) -> Result<(Vec<Run>, Vec<usize>), Error> {
    let sources = assign_splits(config)?.into_par_iter();
    // Collected before the errors are, so that the first run's error is the one reported.
    let runs: Vec<_> =
        sources.map(|(source, split)| read_run(source, split, &config.data)).collect();
    let mut runs = runs.into_iter().collect::<Result<Vec<_>, _>>()?;
    let has_split = |runs: &[Run], split| runs.iter().any(|(info, _)| info.split == split);
    if !has_split(&runs, RunSplit::Train) {
        return Err(Error::NoTrainingRuns);
    }
    let is_simulated = runs[0].0.is_simulated;
    runs[0].0.reader_notes.iter().filter(|_| !is_simulated).for_each(|note| log.add_note(note));
    check_frame_intervals(&runs)?;
    let axes = remove_constant_axes(&mut runs, log)?;
    if !is_simulated && config.data.periodic.is_none() {
        wrap_undeclared_axes(&mut runs, log)?;
    }
    if !has_split(&runs, RunSplit::Test) && !has_split(&runs, RunSplit::Validation) {
        log.add_note("no run is held out, so the last segments of the training runs are scored");
        hold_out_runs(&mut runs, RunSplit::Validation, 7)?;
        hold_out_runs(&mut runs, RunSplit::Test, 6)?;
    }
    if !has_split(&runs, RunSplit::Tuning) {
        hold_out_runs(&mut runs, RunSplit::Tuning, 7)?;
    }
    runs.sort_by_key(|(info, _)| info.split as usize);
    Ok((runs, axes))
}

/// Each run's source and split. A run that has no split gets one from its index.
fn assign_splits(config: &Config) -> Result<Vec<(RunSource, RunSplit)>, Error> {
    let data = &config.data;
    let lists = [&data.train, &data.tuning, &data.test, &data.validation];
    let mut sources = Vec::new();
    for (paths, split) in lists.into_iter().zip(SPLITS.map(Some)).chain([(&data.path, None)]) {
        for path in paths.as_slice() {
            let found = find_sources(config.get_directory(), path)?.into_iter();
            sources
                .extend(found.map(|source| RunSource { split: split.or(source.split), ..source }));
        }
    }
    sources.truncate(data.runs.unwrap_or(usize::MAX));
    let mut names = HashSet::new();
    let assign_split = |(index, mut source): (usize, RunSource)| {
        if !names.insert(source.name.clone()) {
            source.name = format!("{}_{index}", source.name);
        }
        let split = source.split.unwrap_or(RunSplit::from_run_index(index));
        (source, split)
    };
    Ok(sources.into_iter().enumerate().map(assign_split).collect())
}

fn check_frame_intervals(runs: &[Run]) -> Result<(), Error> {
    let mut intervals = runs.iter().filter_map(|(info, _)| Some((info, info.frame_interval?)));
    if let Some((first, expected)) = intervals.next()
        && let Some((info, found)) =
            intervals.find(|(_, interval)| (interval / expected - 1.0).abs() > INTERVAL_TOLERANCE)
    {
        let reference = first.name.clone();
        return Err(info.create_error(RunError::IntervalMismatch { found, expected, reference }));
    }
    Ok(())
}

/// Moves one in every `divisor` training runs to `split`. With fewer runs, it moves the last
/// `1 / divisor` of the frames of each.
fn hold_out_runs(runs: &mut Vec<Run>, split: RunSplit, divisor: usize) -> Result<(), Error> {
    let training_indices =
        Vec::from_iter((0..runs.len()).filter(|&index| runs[index].0.split == RunSplit::Train));
    if training_indices.len() >= divisor {
        for chunk in training_indices.chunks_exact(divisor) {
            runs[chunk[divisor - 1]].0.split = split;
        }
        return Ok(());
    }
    for index in training_indices {
        let (info, motion) = &runs[index];
        let frame_count = motion.get_frame_count();
        let held_out_count = MIN_FRAME_COUNT.max(frame_count / divisor);
        if frame_count < held_out_count + MIN_FRAME_COUNT {
            return Err(info.create_error(RunError::TooShortToSplit));
        }
        let frame_offset = frame_count - held_out_count;
        let held_out = (
            RunInfo { split, frame_offset, ..info.clone() },
            motion.slice_frames(frame_offset..frame_count)?,
        );
        runs[index].1 = motion.slice_frames(0..frame_offset)?;
        runs.push(held_out);
    }
    Ok(())
}

/// Returns the indices of the axes that remain.
fn remove_constant_axes(runs: &mut [Run], log: &mut NoteLog) -> Result<Vec<usize>, Error> {
    let run_bounds: Vec<_> = runs.par_iter().map(|(_, motion)| motion.compute_bounds()).collect();
    let dimension = run_bounds[0].len();
    if let Some(index) = run_bounds.iter().position(|bounds| bounds.len() != dimension) {
        let (found, reference) = (run_bounds[index].len(), runs[0].0.name.clone());
        let cause = RunError::DimensionMismatch { found, expected: dimension, reference };
        return Err(runs[index].0.create_error(cause));
    }
    let varying = run_bounds.iter().filter_map(|bounds| find_varying_axes(arr2(bounds).t()).ok());
    let axes = Vec::from_iter(BTreeSet::from_iter(varying.flatten()));
    if axes.is_empty() {
        return Err(Error::ConstantPositions);
    }
    if axes.len() < dimension {
        log.add_note(format!("the other axes are constant, so only {axes:?} (from 0) are kept"));
        for (_, motion) in runs {
            *motion = motion.select_axes(&axes)?;
        }
    }
    Ok(axes)
}
