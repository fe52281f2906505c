//! The protocol: the same tasks, starts and metrics for every predictor.

use std::{collections::BTreeMap, ops::Range, time::Instant};

use anyhow::{Context, Result, ensure};
use dd_baselines::{Error, Motion};
use metrics::{Cloud, Estimate, ForecastErrors, FrameErrors};
use ndarray::{Array1, Array3, ArrayView2, Axis, s};
use rayon::prelude::*;
use sciml_data::{Dataset, NumberKind, liquid::RunSplit};
use serde::Serialize;

use crate::{
    data::{BenchmarkData, get_first_start_frame},
    predictors::{ForecastFn, ForecastSource},
    scores::{ForecastTask, METRICS, MetricSample, Scores, WholeRunScore},
};

/// A forecast with a larger coordinate has diverged; its squared errors would soon overflow.
const MAX_COORDINATE: f64 = 1e100;
/// The number of particle errors that are stored per frame, for the histograms.
const MAX_STORED_ERRORS: usize = 100;
/// The step limit of a whole-run rollout.
const MAX_WHOLE_RUN_STEPS: usize = 1000;
/// More frames in an animation make the report too large, so no more are stored.
pub const MAX_ANIMATION_FRAMES: usize = 75;

#[derive(Serialize)]
pub struct Protocol {
    pub runs: Range<usize>,
    /// Whether all tasks and metrics are scored. The studies score only paired one-step errors.
    pub is_complete: bool,
    pub whole_run_count: usize,
}

/// The errors in each predicted frame that has particles to score; `None` if the forecast diverged.
type CaseErrors = Option<Vec<Option<FrameErrors>>>;

/// The points of a frame that a task scores.
pub fn create_masked_cloud<'a>(
    motion: &Motion,
    points: ArrayView2<'a, f64>,
    scored: &'a [bool],
) -> Cloud<'a> {
    Cloud::new(points).mask(scored).periodic(&motion.get_periods())
}

/// Only the last frame is compared as a set, since transport costs more than most models.
fn compute_case_errors(
    motion: &Motion,
    task: ForecastTask,
    start: usize,
    forecast: &Array3<f64>,
    bandwidth: Option<f64>,
) -> Result<CaseErrors> {
    let (frames, mut errors) = (task.get_target_frames(start, forecast.dim().0), Vec::new());
    for (frame, points) in frames.clone().zip(forecast.outer_iter()) {
        let scored = match task {
            ForecastTask::Inverse => motion.find_predicted_backwards(frame),
            _ => motion.predicted(frame),
        };
        let mut rows = points.outer_iter().zip(&scored).filter(|(_, is_scored)| **is_scored);
        if !rows.all(|(point, _)| point.iter().all(|x| x.abs() < MAX_COORDINATE)) {
            return Ok(None);
        }
        let truth = motion.get_frame(frame)?;
        let [predicted, truth] = [points.view(), truth.view()]
            .map(|points| create_masked_cloud(motion, points, &scored));
        let bandwidth = bandwidth.filter(|_| frame + 1 == frames.end);
        let compute_errors = || FrameErrors::from_clouds(&predicted, &truth, bandwidth);
        errors.push(scored.contains(&true).then(compute_errors).transpose()?);
    }
    Ok(Some(errors))
}

/// Calls the predictor, and represents a diverged forecast by frames of NaN.
fn request_forecast(
    predict: &ForecastFn,
    motion: &Motion,
    task: ForecastTask,
    start: usize,
    steps: usize,
) -> Result<Option<Array3<f64>>> {
    predict(task, start, steps).or_else(|error| match error.downcast_ref() {
        Some(Error::Diverged { .. } | Error::Integration { .. }) => {
            let shape = (steps, motion.get_particle_count(), motion.boundaries().len());
            Ok(Some(Array3::from_elem(shape, f64::NAN)))
        }
        _ => Err(error),
    })
}

/// The MMD's bandwidth comes from the truth alone, so that it is the same for all models.
fn compute_bandwidth(motion: &Motion, frame: usize) -> Result<f64> {
    let truth = motion.get_frame(frame)?;
    let present = Vec::from_iter(truth.column(0).iter().map(|x| !x.is_nan()));
    let truth = create_masked_cloud(motion, truth.view(), &present);
    Ok(if present.contains(&true) { metrics::median_bandwidth(&truth, &truth)? } else { 1.0 })
}

/// `None` if the cases hold nothing to score.
fn summarise_cases(cases: &[CaseErrors]) -> Option<BTreeMap<String, f64>> {
    if cases.iter().any(Option::is_none) {
        return Some(BTreeMap::new());
    }
    let errors =
        ForecastErrors::from_frames(&Vec::from_iter(cases.iter().flatten().flatten().flatten()))?;
    let sets =
        errors.sets.into_iter().flat_map(|sets| [sets.w1, sets.mmd, sets.hausdorff, sets.swapped]);
    let values = [errors.mse, errors.row_wise_mse, errors.uniform_mse, errors.supremum]
        .into_iter()
        .chain(sets);
    let named = METRICS.into_iter().chain(["swapped"]).map(String::from).zip(values);
    Some(named.filter(|(_, value)| value.is_finite()).collect())
}

impl Protocol {
    /// The scores, and the frames that the report plots.
    pub fn score_predictor(
        &self,
        predictor: &ForecastSource,
        data: &BenchmarkData,
    ) -> Result<(Scores, Dataset)> {
        let (mut scores, mut plotted_frames) = (Scores::default(), Dataset::new());
        let (mut step_times, mut curves) = (Vec::new(), Vec::new());
        let tasks = if self.is_complete { &ForecastTask::ALL[..] } else { &ForecastTask::ALL[..1] };
        let get_scored_split = |run: usize| match data.runs[run].split {
            RunSplit::Validation => RunSplit::Validation,
            _ => RunSplit::Test,
        };
        for run in self.runs.clone() {
            let (motion, split, starts) =
                (&data.motions[run], get_scored_split(run), data.list_start_frames(run));
            let predict = predictor.bind_to_run(data, run)?;
            let is_only_run =
                self.runs.clone().filter(|&other| get_scored_split(other) == split).count() == 1;
            let middle_start = starts[starts.len() / 2];
            let bandwidth =
                self.is_complete.then(|| compute_bandwidth(motion, middle_start)).transpose()?;
            for &task in tasks {
                let steps = if task == ForecastTask::Rollout { data.horizon } else { 1 };
                let start_time = Instant::now();
                let forecasts: Option<Vec<_>> = (starts.iter())
                    .map(|&start| request_forecast(&predict, motion, task, start, steps))
                    .collect::<Result<_>>()?;
                let seconds = start_time.elapsed().as_secs_f64();
                let Some(forecasts) = forecasts else { continue };
                let cases = (forecasts.par_iter().zip(&starts)).map(|(forecast, &start)| {
                    compute_case_errors(motion, task, start, forecast, bandwidth)
                });
                let cases: Vec<CaseErrors> = cases
                    .collect::<Result<_>>()
                    .with_context(|| format!("cannot score the run {:?}", data.runs[run].name))?;
                let groups = cases.chunks(if is_only_run { 1 } else { cases.len() });
                scores.samples.extend(
                    groups.filter_map(summarise_cases).map(|values| MetricSample {
                        task,
                        split,
                        values,
                    }),
                );
                if task == ForecastTask::Rollout && cases.iter().all(Option::is_some) {
                    step_times.push(seconds / (starts.len() * steps) as f64);
                }
                match task {
                    _ if split != data.get_ranking_split() || !self.is_complete => {}
                    ForecastTask::OneStep => scores.add_error_distributions(&cases),
                    ForecastTask::Rollout => curves.extend(cases.iter().map(compute_mse_curve)),
                    ForecastTask::Inverse => {}
                }
                if task == ForecastTask::Rollout && run == data.get_plotted_run() {
                    let index =
                        starts.iter().position(|&start| start == data.get_plotted_start_frame());
                    plotted_frames.insert("rollout", forecasts[index.unwrap_or(0)].clone()).kind =
                        NumberKind::Float32;
                }
            }
            if (data.get_plotted_run()..data.get_plotted_run() + self.whole_run_count)
                .contains(&run)
                && split == data.get_ranking_split()
            {
                scores.whole_runs.extend(score_whole_run(
                    &predict,
                    motion,
                    (run == data.get_plotted_run()).then_some(&mut plotted_frames),
                )?);
            }
        }
        ensure!(!scores.samples.is_empty(), "no free particle is present at the scored frames");
        if !matches!(predictor, ForecastSource::Projection(_) | ForecastSource::PredictionFiles(_))
        {
            scores.seconds_per_step = Estimate::from_samples(step_times).map(|time| time.mean);
        }
        if let Some(curves) = curves.into_iter().collect::<Option<Vec<_>>>() {
            let estimate_step =
                |step: usize| Estimate::from_samples(curves.iter().filter_map(|curve| curve[step]));
            scores.mse_by_step =
                (0..data.horizon).map_while(estimate_step).map(|error| error.mean).collect();
        }
        Ok((scores, plotted_frames))
    }
}

fn compute_mse_curve(case: &CaseErrors) -> Option<Vec<Option<f64>>> {
    Some(case.as_ref()?.iter().map(|frame| frame.as_ref().map(FrameErrors::mse)).collect())
}

impl Scores {
    fn add_error_distributions(&mut self, cases: &[CaseErrors]) {
        let [uniform, row_wise, supremum] = &mut self.error_distributions;
        for frame in cases.iter().flatten().flatten().flatten() {
            uniform.extend(
                frame.squares.iter().step_by(frame.squares.len().div_ceil(MAX_STORED_ERRORS)),
            );
            row_wise.push(frame.mse());
            supremum.push(frame.supremum);
        }
    }
}

fn score_whole_run(
    predict: &ForecastFn,
    motion: &Motion,
    plotted_frames: Option<&mut Dataset>,
) -> Result<Option<WholeRunScore>> {
    let start = get_first_start_frame(motion);
    let steps = MAX_WHOLE_RUN_STEPS.min(motion.get_frame_count() - 1 - start);
    let Some(forecast) = request_forecast(predict, motion, ForecastTask::Rollout, start, steps)?
    else {
        return Ok(None);
    };
    let last = forecast.slice(s![-1.., .., ..]).to_owned();
    let errors =
        compute_case_errors(motion, ForecastTask::OneStep, start + steps - 1, &last, Some(1.0))?;
    if let Some(plotted_frames) = plotted_frames {
        let stored_steps = Vec::from_iter((0..steps).step_by(steps.div_ceil(MAX_ANIMATION_FRAMES)));
        plotted_frames.insert("whole_run", forecast.select(Axis(0), &stored_steps)).kind =
            NumberKind::Float32;
        plotted_frames.insert(
            "frames",
            Array1::from_iter(stored_steps.iter().map(|step| (start + 1 + step) as f64)),
        );
    }
    let w1 = errors.and_then(|mut errors| errors.pop()??.sets).map(|sets| sets.w1);
    Ok(Some(WholeRunScore {
        steps,
        fraction_outside: motion.compute_fraction_outside(forecast.view()),
        w1,
    }))
}
