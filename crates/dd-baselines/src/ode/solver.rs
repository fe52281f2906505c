//! Stepping through a list of times.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::{
    Scheme, VectorField,
    system::{Host, NOT_FINITE_CAUSE, System},
};
use crate::{Error, Result, error::require};

/// The step aims at this fraction of the tolerance, and changes by at most these factors.
const SAFETY_FACTOR: f64 = 0.9;
const STEP_FACTOR_RANGE: [f64; 2] = [0.2, 10.0];

/// A scheme and its step control. The default is adaptive Dopri5.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Solver {
    /// The scheme.
    pub scheme: Scheme,
    /// The longest fixed step; each interval is cut evenly. `None` is adaptive for Dopri5, and
    /// one step an interval for the others.
    pub step: Option<f64>,
    /// The error allowed in an adaptive step, relative to the state; 1e-6 by default.
    #[serde(rename = "relative")]
    pub relative_tolerance: f64,
    /// The error allowed where the state is near zero; 1e-8 by default.
    #[serde(rename = "absolute")]
    pub absolute_tolerance: f64,
    /// The most steps beyond one for each time, rejected ones included; 100,000 by default.
    pub max_steps: usize,
}

impl Default for Solver {
    fn default() -> Self {
        Self::with_tolerances(1e-6, 1e-8)
    }
}

/// An accepted step, with what backpropagation needs of it.
pub(crate) struct Step<S = Vec<f64>> {
    pub time: f64,
    pub length: f64,
    /// The state at which each stage was taken.
    pub inputs: Vec<S>,
    /// The rows of the solution that it gave, each with its fraction of the step.
    pub outputs: Vec<(usize, f64)>,
}

impl Solver {
    /// Dopri5 with these tolerances.
    pub fn with_tolerances(relative: f64, absolute: f64) -> Self {
        Self {
            scheme: Scheme::Dopri5,
            step: None,
            relative_tolerance: relative,
            absolute_tolerance: absolute,
            max_steps: 100_000,
        }
    }

    /// A scheme with steps of at most this length.
    pub fn with_fixed_step(scheme: Scheme, step: f64) -> Self {
        Self { scheme, step: Some(step), ..Self::default() }
    }

    /// The states [times, n], from `start` at the first time. Times may fall, and may repeat.
    ///
    /// # Errors
    /// If the times are not monotonic, or the solution diverges or needs too many steps; the error then
    /// holds the time reached.
    pub fn solve(
        &self,
        field: &mut dyn VectorField,
        start: &[f64],
        times: &[f64],
    ) -> Result<Array2<f64>> {
        match field.solve_on_device(self, start, times, None) {
            Some(recording) => Ok(recording?.states),
            None => self.integrate(field, start, times, None),
        }
    }

    fn validate_inputs(&self, times: &[f64]) -> Result<()> {
        let sizes = [
            ("the step", self.step.unwrap_or(1.0)),
            ("the relative tolerance", self.relative_tolerance),
            ("the absolute tolerance", self.absolute_tolerance),
        ];
        for (name, size) in sizes {
            require(size > 0.0 && size.is_finite(), name, size, "positive and finite")?;
        }
        require(!times.is_empty(), "the number of times", 0, "at least 1, for the start")?;
        let direction = (times[times.len() - 1] - times[0]).signum();
        for (row, &time) in times.iter().enumerate() {
            let follows =
                time.is_finite() && (time - times[row.saturating_sub(1)]) * direction >= 0.0;
            require(follows, "a time", time, "finite, and in one order with the others")?;
        }
        Ok(())
    }

    pub(super) fn integrate(
        &self,
        field: &mut dyn VectorField,
        start: &[f64],
        times: &[f64],
        tape: Option<&mut Vec<Step>>,
    ) -> Result<Array2<f64>> {
        let mut host = Host { field, rows: Vec::with_capacity(times.len() * start.len()) };
        self.step_through_times(&mut host, start.to_vec(), times, tape)?;
        Ok(Array2::from_shape_vec((times.len(), start.len()), host.rows).expect("a row a time"))
    }

    /// Gives the system a row for each time.
    pub(crate) fn step_through_times<S: System>(
        &self,
        system: &mut S,
        mut state: S::State,
        times: &[f64],
        mut tape: Option<&mut Vec<Step<S::State>>>,
    ) -> Result<()> {
        self.validate_inputs(times)?;
        let tableau = self.scheme.get_tableau();
        let is_adaptive = self.step.is_none() && !tableau.error.is_empty();
        let (mut time, end) = (times[0], times[times.len() - 1]);
        let mut row = times.iter().take_while(|&&other| other == time).count();
        (0..row).for_each(|_| system.push_row(&state));
        // Between steps it holds the next one's first rate, if that is known.
        let mut rates = Vec::with_capacity(tableau.b.len());
        let (mut steps, mut proposed) = (0, 0.0);
        if is_adaptive && row < times.len() {
            rates.push(system.compute_rate(time, &state)?);
            proposed = self.estimate_first_step(system, time, end, &state, &rates)?;
        }
        while row < times.len() {
            let failure = move |cause| Error::Integration { time, steps, cause };
            if steps >= self.max_steps.saturating_add(times.len()) {
                return Err(failure("the step limit was reached"));
            }
            let target_time = if is_adaptive { end } else { times[row] };
            let remaining = (target_time - time).abs();
            let length = match self.step {
                // The slack keeps rounding from adding a step.
                Some(step) => remaining / (remaining / step - 1e-9).ceil().max(1.0),
                None if is_adaptive => remaining.min(proposed),
                None => remaining,
            };
            let reached = if length == remaining {
                target_time
            } else {
                time + length.copysign(target_time - time)
            };
            let length = reached - time;
            if length == 0.0 {
                return Err(failure("the step fell below rounding, as at a singularity"));
            }
            let mut inputs = Vec::with_capacity(tableau.b.len());
            for (stage, weights) in tableau.a.iter().enumerate() {
                let input = S::combine_rates(Some(&state), length, weights, &rates)?;
                if stage == rates.len() {
                    rates.push(
                        system
                            .compute_rate(time + tableau.get_stage_time(stage) * length, &input)?,
                    );
                }
                inputs.push(input);
            }
            let next = match tableau.error {
                [] => S::combine_rates(Some(&state), length, tableau.b, &rates)?,
                _ => inputs[inputs.len() - 1].clone(),
            };
            steps += 1;
            if is_adaptive {
                let error = S::combine_rates(None, length, tableau.error, &rates)?;
                let error = S::norm(self, &error, [&state, &next])?;
                let factor = if error.is_nan() { 0.0 } else { SAFETY_FACTOR * error.powf(-0.2) };
                proposed = length.abs() * factor.clamp(STEP_FACTOR_RANGE[0], STEP_FACTOR_RANGE[1]);
                if error > 1.0 || error.is_nan() {
                    rates.truncate(1);
                    continue;
                }
            }
            if S::is_non_finite(&next) {
                return Err(failure(NOT_FINITE_CAUSE));
            }
            let mut outputs = Vec::new();
            while times.get(row).is_some_and(|other| (reached - other) / length >= 0.0) {
                let fraction = (times[row] - time) / length;
                let within = || {
                    S::combine_rates(
                        Some(&state),
                        length,
                        &tableau.compute_dense_weights(fraction),
                        &rates,
                    )
                };
                system.push_row(
                    (fraction != 1.0).then(within).transpose()?.as_ref().unwrap_or(&next),
                );
                outputs.push((row, fraction));
                row += 1;
            }
            if let Some(tape) = &mut tape {
                tape.push(Step { time, length, inputs, outputs });
            }
            rates.rotate_right(1);
            rates.truncate(usize::from(!tableau.error.is_empty()));
            (time, state) = (reached, next);
        }
        Ok(())
    }

    /// Hairer, Nørsett and Wanner's guess, from the first two derivatives.
    fn estimate_first_step<S: System>(
        &self,
        system: &mut S,
        time: f64,
        end: f64,
        state: &S::State,
        rates: &[S::State],
    ) -> Result<f64> {
        let norm = |change: &S::State| S::norm(self, change, [state, state]);
        let (size, speed, span) = (norm(state)?, norm(&rates[0])?, (end - time).abs());
        let probe =
            if size.min(speed) > 1e-5 { 0.01 * size / speed } else { 1e-6 * span }.min(span);
        let signed = probe.copysign(end - time);
        let later = system
            .compute_rate(time + signed, &S::combine_rates(Some(state), signed, &[1.0], rates)?)?;
        let curvature = norm(&S::combine_rates(Some(&later), -1.0, &[1.0], rates)?)? / probe;
        let guess = (0.01 / speed.max(curvature)).powf(0.2).min(100.0 * probe);
        Ok(guess.max(100.0 * f64::EPSILON * time.abs()))
    }
}
