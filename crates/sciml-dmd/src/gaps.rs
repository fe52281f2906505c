//! Snapshots whose missing values are filled in.

use ndarray::{Array2, ArrayView2};
use num_complex::Complex64;

use crate::{DmdModel, Number, Result, error::require_parameter};

/// A channel with fewer values than this fraction of the fullest channel's is masked.
const MIN_VALID_FRACTION: f64 = 0.5;

/// The errors of interpolation and of a model are compared on at most this many channels.
const SAMPLED_CHANNEL_COUNT: usize = 64;

pub(crate) struct FilledSnapshots<'a, A> {
    pub values: Array2<A>,
    steps: &'a [f64],
    /// The rows that are filled in, ascending, for each channel.
    gaps: Vec<Vec<usize>>,
    /// The channels that are set to zero.
    pub masked_channels: Vec<usize>,
}

impl<'a, A: Number> FilledSnapshots<'a, A> {
    /// Interpolates each NaN in time.
    pub fn new(snapshots: ArrayView2<A>, steps: &'a [f64]) -> Result<Self> {
        let mut gaps = vec![Vec::new(); snapshots.ncols()];
        let missing = snapshots.indexed_iter().filter(|(_, value)| value.to_complex().is_nan());
        missing.for_each(|((row, channel), _)| gaps[channel].push(row));
        let max_count = steps.len() - gaps.iter().map(Vec::len).min().unwrap_or(0);
        require_parameter(
            max_count >= 2,
            "the number of valid times of the fullest channel",
            max_count,
            "at least 2; check the masks",
        )?;
        let (values, masked_channels) = (snapshots.as_standard_layout().into_owned(), Vec::new());
        let mut filled = Self { values, steps, gaps, masked_channels };
        for channel in 0..snapshots.ncols() {
            if ((steps.len() - filled.gaps[channel].len()) as f64)
                < MIN_VALID_FRACTION * max_count as f64
            {
                filled.values.column_mut(channel).fill(0.0.into());
                filled.gaps[channel].clear();
                filled.masked_channels.push(channel);
            }
            filled.interpolate_gaps(channel);
        }
        Ok(filled)
    }

    pub fn count_gaps(&self) -> usize {
        self.gaps.iter().map(Vec::len).sum()
    }

    /// Discards and interpolates further `rows` of a channel.
    pub fn add_gaps(&mut self, channel: usize, rows: &[usize]) {
        if !rows.is_empty() && self.gaps[channel].len() + rows.len() < self.steps.len() {
            self.gaps[channel].extend(rows);
            self.gaps[channel].sort_unstable();
            self.gaps[channel].dedup();
            self.interpolate_gaps(channel);
        }
    }

    /// The line through two rows of a channel, at `row`.
    fn interpolate_value(
        &self,
        channel: usize,
        [before, after]: [usize; 2],
        row: usize,
    ) -> Complex64 {
        let [from, to] = [before, after].map(|row| self.values[[row, channel]].to_complex());
        let span = (self.steps[after] - self.steps[before]).max(f64::MIN_POSITIVE);
        if before == after {
            from
        } else {
            from + (to - from) * (self.steps[row] - self.steps[before]) / span
        }
    }

    fn interpolate_gaps(&mut self, channel: usize) {
        for run in self.gaps[channel].chunk_by(|a, b| a + 1 == *b) {
            let after = Some(run[run.len() - 1] + 1).filter(|&row| row < self.steps.len());
            let before = run[0].checked_sub(1);
            let Some(ends) = before.or(after).zip(after.or(before)) else { continue };
            for &row in run {
                self.values[[row, channel]] =
                    A::from_complex(self.interpolate_value(channel, ends.into(), row));
            }
        }
    }

    /// The mean squared errors with which known values are predicted: by `model`, and by
    /// interpolation across the longest gap.
    pub fn estimate_errors(&self, model: &DmdModel) -> [f64; 2] {
        let (coefficients, mut errors) = (model.compute_coefficients(self.steps), [0.0; 2]);
        let mut count = 0.0;
        let channels = Vec::from_iter((0..self.gaps.len()).filter(|&it| !self.gaps[it].is_empty()));
        for &channel in channels.iter().step_by(channels.len() / SAMPLED_CHANNEL_COUNT + 1) {
            let runs = self.gaps[channel].chunk_by(|a, b| a + 1 == *b);
            let reach =
                runs.map(<[_]>::len).max().unwrap_or(1).div_ceil(2).min(self.steps.len() / 4 + 1);
            let fitted = coefficients.dot(&model.get_modes().column(channel));
            for row in (reach..self.steps.len() - reach)
                .filter(|row| self.gaps[channel].binary_search(row).is_err())
            {
                let value = self.values[[row, channel]].to_complex();
                count += 1.0;
                errors[0] += (value - fitted[row]).norm_sqr();
                errors[1] += (value
                    - self.interpolate_value(channel, [row - reach, row + reach], row))
                .norm_sqr();
            }
        }
        errors.map(|sum| sum / f64::max(count, 1.0))
    }

    /// Sets each gap to the value of `model`, and returns the mean squared change.
    pub fn fill_from_model(&mut self, model: &DmdModel) -> f64 {
        let (coefficients, mut change) = (model.compute_coefficients(self.steps), 0.0);
        for (channel, rows) in self.gaps.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            let modes = model.get_modes().column(channel).to_owned();
            for &row in rows {
                let value = A::from_complex(coefficients.row(row).dot(&modes));
                change += (std::mem::replace(&mut self.values[[row, channel]], value) - value)
                    .to_complex()
                    .norm_sqr();
            }
        }
        change / self.count_gaps().max(1) as f64
    }
}
