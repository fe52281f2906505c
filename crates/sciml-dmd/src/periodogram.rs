//! The power of a residual at each frequency, and the level of the noise there.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use num_complex::Complex64;
use rustfft::FftPlanner;

/// The narrowest band, in frequencies that the series resolves. Bands double in width from zero,
/// where coloured noise varies most.
const MIN_BAND_WIDTH: usize = 16;

/// The widest band is this fraction of the spectrum, or [`MIN_BAND_WIDTH`] times four.
const MAX_BAND_FRACTION: usize = 32;

/// A line exceeds the noise by chance with a probability near exp(−this), over all frequencies.
const LOG_INVERSE_FALSE_ALARM: f64 = 7.0;

/// Allows for the sampling error of the noise levels.
const THRESHOLD_SAFETY_FACTOR: f64 = 1.3;

/// The sum of many columns' noise varies far less than this factor within a band.
const POOLED_THRESHOLD: f64 = 8.0;

pub(crate) struct Periodogram {
    /// [column, bin], in which white noise of unit variance has the mean 1.
    powers: Array2<f64>,
    /// The end of each band, in bins from zero frequency in either direction.
    band_ends: Vec<usize>,
    /// [column, band].
    noise_levels: Array2<f64>,
    time_count: usize,
    is_pooled: bool,
}

impl Periodogram {
    /// Of the columns of `series`, each with a lower bound on its noise level; or with one bound, of
    /// their sum.
    pub fn new(series: ArrayView2<Complex64>, min_levels: ArrayView1<f64>) -> Self {
        let (time_count, column_count) = (series.nrows(), min_levels.len());
        let bin_count = (2 * time_count).next_power_of_two();
        let (fft, mut powers) = (
            FftPlanner::new().plan_fft_forward(bin_count),
            Array2::zeros((column_count, bin_count)),
        );
        for (index, column) in series.columns().into_iter().enumerate() {
            let mut power = powers.row_mut(index.min(column_count - 1));
            let mut buffer = column.to_vec();
            buffer.resize(bin_count, Complex64::ZERO);
            fft.process(&mut buffer);
            power.zip_mut_with(&ndarray::aview1(&buffer), |p, value| {
                *p += value.norm_sqr() / time_count as f64
            });
        }
        let min_width = MIN_BAND_WIDTH * bin_count / time_count;
        let max_width = (bin_count / MAX_BAND_FRACTION).max(4 * min_width);
        let ends = std::iter::successors(Some(min_width), |end| Some(end + max_width.min(*end)));
        let mut band_ends = Vec::from_iter(ends.take_while(|end| end + min_width <= bin_count / 2));
        band_ends.push(bin_count / 2 + 1);
        let noise_levels =
            Array2::from_shape_fn((column_count, band_ends.len()), |(column, band)| {
                let bins =
                    band.checked_sub(1).map_or(0, |previous| band_ends[previous])..band_ends[band];
                let both_signs = bins.flat_map(|bin| [bin, (bin_count - bin) % bin_count]);
                let mut values: Vec<f64> = both_signs.map(|bin| powers[[column, bin]]).collect();
                let middle = values.len() / 2;
                // The median of an exponential distribution is its mean times ln 2.
                *values.select_nth_unstable_by(middle, f64::total_cmp).1 / std::f64::consts::LN_2
                    + min_levels[column]
            });
        Self {
            powers,
            band_ends,
            noise_levels,
            time_count,
            is_pooled: column_count < series.ncols(),
        }
    }

    /// The sum of `powers`, one for each column, over the noise levels at `angle` radians per step.
    pub fn score_powers(&self, angle: f64, powers: ArrayView1<f64>) -> f64 {
        let bin = angle.abs() / std::f64::consts::TAU * self.powers.ncols() as f64;
        let band =
            self.band_ends.partition_point(|&end| end as f64 <= bin).min(self.band_ends.len() - 1);
        powers
            .iter()
            .zip(self.noise_levels.column(band).iter().cycle())
            .map(|(power, level)| power / level)
            .sum()
    }

    /// The highest score, and its angle in (−π, π].
    pub fn find_peak(&self) -> (f64, f64) {
        let count = self.powers.ncols();
        let score_bin = |(bin, powers): (usize, ArrayView1<f64>)| {
            let turns = bin as f64 / count as f64 - f64::from(2 * bin > count);
            let angle = std::f64::consts::TAU * turns;
            (self.score_powers(angle, powers), angle)
        };
        let scores = self.powers.columns().into_iter().enumerate().map(score_bin);
        scores.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
    }

    /// A score that noise does not reach: a tail bound of the gamma distribution.
    pub fn compute_threshold(&self) -> f64 {
        if self.is_pooled {
            return POOLED_THRESHOLD;
        }
        let (count, tail) =
            (self.powers.nrows() as f64, (self.time_count as f64).ln() + LOG_INVERSE_FALSE_ALARM);
        THRESHOLD_SAFETY_FACTOR * (count + (2.0 * count * tail).sqrt() + tail)
    }

    /// The geometric mean of each column's noise levels.
    pub fn compute_typical_levels(&self) -> Array1<f64> {
        self.noise_levels.ln().mean_axis(ndarray::Axis(1)).unwrap_or_default().exp()
    }
}
