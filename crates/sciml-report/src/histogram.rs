//! Counts of values in bins.

use crate::{
    Error, Series, colours,
    frame::{Frame, Labels},
    scale::{Scale, compute_extent},
};
use ndarray::{Array1, ArrayView1};
use plotters::{coord::Shift, prelude::*};

/// More bars than this are too narrow to distinguish.
const MAX_BINS: usize = 80;

const BINS_PER_DECADE: f64 = 3.0;

impl Series<'_> {
    /// A histogram as a curve, for [`Panel::with_log_x`](crate::Panel::with_log_x): the fraction of
    /// the positive `values` in each third of a decade.
    pub fn from_log_histogram(label: &str, values: ArrayView1<f64>) -> Self {
        let bins = values.iter().map(|value| (BINS_PER_DECADE * value.log10()).floor());
        let bins = Vec::from_iter(bins.filter(|bin| bin.is_finite()));
        let (low, high) = compute_extent(bins.iter().copied());
        let mut fractions = vec![0.0; (high - low) as usize + 3];
        bins.iter().for_each(|bin| fractions[(bin - low) as usize + 1] += 1.0 / bins.len() as f64);
        fractions.truncate(if bins.is_empty() { 0 } else { fractions.len() });
        let middle = |bin: usize| 10f64.powf((low + bin as f64 - 0.5) / BINS_PER_DECADE);
        Self::new(label, Array1::from_shape_fn(fractions.len(), middle), Array1::from(fractions))
    }
}

pub(crate) fn draw_histogram<B: DrawingBackend>(
    area: &DrawingArea<B, Shift>,
    labels: &Labels,
    values: ArrayView1<f64>,
) -> Result<(), Error> {
    let range = Scale::new(compute_extent(values.iter().copied()));
    // Rice's rule, made odd so that constant data gets the middle bar.
    let bins = ((2.0 * (values.len() as f64).cbrt()) as usize).min(MAX_BINS) | 1;
    let mut counts = vec![0.0; bins];
    for &value in values.iter().filter(|value| value.is_finite()) {
        counts[((range.to_fraction(value) * bins as f64) as usize).min(bins - 1)] += 1.0;
    }
    let max_count = counts.iter().copied().fold(1.0, f64::max);
    let frame = Frame::new(
        area.dim_in_pixel(),
        0,
        range.with_padding(),
        Scale::new((0.0, 1.05 * max_count)),
    );
    let edge = |bin: usize| range.low + range.get_width() * (bin as f64 / bins as f64);
    let bars = counts.iter().enumerate().filter(|(_, count)| **count > 0.0).map(|(bin, &count)| {
        let corners = [
            frame.to_chart_coordinates((edge(bin), 0.0)),
            frame.to_chart_coordinates((edge(bin + 1), count)),
        ];
        let mut bar = Rectangle::new(corners, colours::get_series_colour(0).filled());
        bar.set_margin(0, 0, 1, 1);
        bar
    });
    frame.draw_axes(area, labels, true)?.draw_series(bars)?;
    Ok(())
}
