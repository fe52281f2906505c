//! The sources of forecasts: a model, a projection, the simulator, or files.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dd_baselines::{Forecaster, Linear, Motion, Reduced};
use ndarray::{Array3, ArrayViewD, Axis, Ix3, Slice};
use sciml_data::{Dataset, liquid::Scene};
use serde_json::{Value, json};

use crate::{data::BenchmarkData, scores::ForecastTask};

/// The chaos floor's perturbation, in particle spacings: far below any model's one-step error.
pub const CHAOS_PERTURBATION: f64 = 1e-3;

/// Noise on the positions that a model observes.
#[derive(Clone, Copy, Default)]
pub struct ObservationNoise {
    pub deviation: f64,
    pub seed: u64,
}

pub enum ForecastSource<'a> {
    Model(&'a dyn Forecaster, ObservationNoise),
    Projection(&'a Reduced<Linear>),
    Simulator { seed: u64 },
    PredictionFiles(&'a Path),
}

/// Maps a task, a start frame and a step count to the predicted frames, or to `None` if the
/// predictor does not support the task.
pub type ForecastFn<'a> =
    Box<dyn Fn(ForecastTask, usize, usize) -> Result<Option<Array3<f64>>> + 'a>;

impl ObservationNoise {
    /// The run as models observe it. It is the same in every job.
    pub fn apply_to_run(self, data: &BenchmarkData, run: usize) -> Result<Cow<'_, Motion>> {
        let motion = &data.motions[run];
        if self.deviation == 0.0 {
            return Ok(Cow::Borrowed(motion));
        }
        let run_seed = self.seed.rotate_left(32) ^ run as u64;
        Ok(Cow::Owned(motion.add_observation_noise(self.deviation, run_seed)?))
    }

    pub fn to_key_json(self) -> Value {
        json!([self.deviation, self.seed])
    }
}

impl ForecastSource<'_> {
    pub fn bind_to_run<'a>(
        &'a self,
        data: &'a BenchmarkData,
        run: usize,
    ) -> Result<ForecastFn<'a>> {
        let (motion, info) = (&data.motions[run], &data.runs[run]);
        Ok(match *self {
            Self::Model(model, noise) => {
                let observed = noise.apply_to_run(data, run)?;
                Box::new(move |task, start, steps| {
                    Ok(Some(match task {
                        ForecastTask::Inverse => {
                            model.predict_previous_frame(&observed, start + 1)?.insert_axis(Axis(0))
                        }
                        _ => model.roll_out(&observed, start, steps)?,
                    }))
                })
            }
            Self::Projection(modes) => Box::new(move |task, start, steps| {
                let frames =
                    task.get_target_frames(start, steps).map(|frame| modes.project(motion, frame));
                let frames = frames.collect::<Result<Vec<_>, _>>()?;
                let views = Vec::from_iter(frames.iter().map(|frame| frame.view()));
                Ok(Some(ndarray::stack(Axis(0), &views)?))
            }),
            Self::Simulator { seed } => {
                ensure!(info.is_simulated, "{:?} was not written by the simulator", info.path);
                let scene = Scene::read_toml(info.path.with_extension("toml"))?;
                let stored = sciml_data::read(&info.path)?;
                Box::new(move |task, start, steps| {
                    let start = info.frame_offset + start;
                    let restart = || scene.run_on(&stored, start, steps, CHAOS_PERTURBATION, seed);
                    Ok((task != ForecastTask::Inverse).then(restart).transpose()?)
                })
            }
            Self::PredictionFiles(pattern) => {
                let path = resolve_prediction_path(pattern, data, run)?;
                let file = sciml_data::read(&path)?;
                ensure!(
                    file.get_frame_count().is_some()
                        || file.contains("rollout")
                        || file.contains("inverse"),
                    "{path:?} has none of the arrays `points`, `rollout` and `inverse`"
                );
                Box::new(move |task, start, steps| {
                    let select_axes = |frames| select_run_axes(frames, motion, &data.axes);
                    extract_predictions(&file, task, info.frame_offset + start, steps)
                        .and_then(|frames| frames.map(select_axes).transpose())
                        .with_context(|| format!("in {path:?}"))
                })
            }
        })
    }
}

/// The file of predictions for one run.
pub fn resolve_prediction_path(
    pattern: &Path,
    data: &BenchmarkData,
    run: usize,
) -> Result<PathBuf> {
    let (pattern, name) = (pattern.to_string_lossy(), &data.runs[run].name);
    ensure!(
        pattern.contains("{run}")
            || data.get_scored_range().all(|other| data.runs[other].name == *name),
        "several runs are scored, so `predictions` needs the placeholder {{run}} for a run's name"
    );
    Ok(pattern.replace("{run}", name).into())
}

/// Checks the shape of predicted frames, which may have the file's axes or only the kept `axes`.
fn select_run_axes(frames: Array3<f64>, motion: &Motion, axes: &[usize]) -> Result<Array3<f64>> {
    let (_, particle_count, dimension) = frames.dim();
    let expected = [motion.get_particle_count(), axes.len()];
    let has_axes = dimension == axes.len() || axes.iter().all(|&axis| axis < dimension);
    ensure!(
        particle_count == expected[0] && has_axes,
        "its frames are [{particle_count}, {dimension}], but the run's are {expected:?}"
    );
    Ok(if dimension == axes.len() { frames } else { frames.select(Axis(2), axes) })
}

fn extract_predictions(
    file: &Dataset,
    task: ForecastTask,
    start: usize,
    steps: usize,
) -> Result<Option<Array3<f64>>> {
    let slice_frames = |name: &str, array: ArrayViewD<f64>, first: usize| {
        let (end, shape) = (first + steps, array.shape());
        ensure!(
            shape.len() == 3 && end <= shape[0],
            "`{name}` needs {end} frames [N, d], but has {shape:?}"
        );
        let frames = array.slice_axis(Axis(0), Slice::from(first..end));
        Ok(Some(frames.into_dimensionality::<Ix3>()?.to_owned()))
    };
    match task {
        ForecastTask::Inverse if file.contains("inverse") => {
            slice_frames("inverse", file.array("inverse")?.view(), start)
        }
        ForecastTask::Rollout if file.contains("rollout") => {
            let (rollouts, starts) = (file.array("rollout")?, file.array("starts")?);
            ensure!(
                rollouts.ndim() == 4 && rollouts.shape()[0] == starts.len(),
                "`rollout` is {:?}, but must be [{}, horizon, N, d]",
                rollouts.shape(),
                starts.len()
            );
            let index = (starts.iter().position(|&frame| frame == start as f64))
                .with_context(|| format!("`starts` lacks frame {start}; starts.csv lists them"))?;
            slice_frames("rollout", rollouts.index_axis(Axis(0), index), 0)
        }
        ForecastTask::OneStep
            if file.get_frame_count().is_some() && file.list_names() != ["inverse"] =>
        {
            slice_frames("points", file.to_trajectory()?.points.view().into_dyn(), start + 1)
        }
        ForecastTask::OneStep if file.contains("rollout") => {
            extract_predictions(file, ForecastTask::Rollout, start, steps)
        }
        _ => Ok(None),
    }
}
