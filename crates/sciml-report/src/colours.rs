//! Colours that colour-blind readers can tell apart.

use crate::scale::{Scale, compute_extent};
use ndarray::ArrayView1;
use plotters::style::RGBColor;

/// The palette of Okabe and Ito, strongest on white first.
const PALETTE: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(240, 228, 66),
];

/// Wine, olive, indigo and grey from Tol's muted scheme, for plots of many series.
const EXTRA_COLOURS: [RGBColor; 4] =
    [RGBColor(136, 34, 85), RGBColor(153, 153, 51), RGBColor(51, 34, 136), RGBColor(140, 140, 140)];

/// The fraction of values beyond each end of the colour scale, so that outliers do not compress the
/// others.
const TAIL_FRACTION: f64 = 0.01;

/// The sample size for estimating the percentiles.
const MAX_SAMPLE_SIZE: usize = 100_000;

/// A field gets a diverging map if the smaller of its positive and negative extents reaches this
/// fraction of the larger.
const MIN_DIVERGING_RATIO: f64 = 0.02;

pub(crate) fn get_series_colour(index: usize) -> RGBColor {
    // Yellow is faint on white, so it comes after the extra colours.
    let (strong, faint) = PALETTE.split_at(PALETTE.len() - 1);
    let all = [strong, &EXTRA_COLOURS, faint].concat();
    all[index % all.len()]
}

/// The GIF palette: 255 colours that approximate the greys, the series and both colour maps.
pub(crate) fn build_gif_palette() -> Vec<[u8; 3]> {
    let ramp = |is_diverging, count: u8| {
        let map =
            ColourMap { scale: Scale::new((0.0, 1.0)), exceeded: (false, false), is_diverging };
        (0..count).map(move |step| map.get_colour(f64::from(step) / f64::from(count - 1)))
    };
    let greys = (0..=15).map(|level| [17 * level; 3]);
    let series = PALETTE.map(|RGBColor(r, g, b)| [r, g, b]);
    greys.chain(series).chain(ramp(false, 128)).chain(ramp(true, 103)).collect()
}

/// The mapping from a field's values to colours.
pub(crate) struct ColourMap {
    pub scale: Scale,
    /// Whether values lie below and above the scale.
    pub exceeded: (bool, bool),
    is_diverging: bool,
}

impl ColourMap {
    pub fn from_values(values: ArrayView1<f64>) -> Self {
        let (min, max) = compute_extent(values.iter().copied());
        // Golden-ratio sampling cannot alias with the rows of a grid.
        let sample_index = |sample_number: usize| {
            ((sample_number as f64 * 0.618_033_988_749_895).fract() * values.len() as f64) as usize
        };
        let index = |sample_number| {
            if values.len() > MAX_SAMPLE_SIZE { sample_index(sample_number) } else { sample_number }
        };
        let sampled_values = (0..values.len().min(MAX_SAMPLE_SIZE))
            .map(|sample_number| values[index(sample_number)]);
        let mut sample: Vec<f64> = sampled_values.filter(|value| value.is_finite()).collect();
        sample.sort_unstable_by(f64::total_cmp);
        let cut = (TAIL_FRACTION * sample.len() as f64) as usize;
        let (mut low, mut high) = compute_extent(sample[cut..sample.len() - cut].iter().copied());
        if low == high {
            (low, high) = (min, max);
        }
        let max_magnitude = high.max(-low);
        let is_diverging = high.min(-low) > MIN_DIVERGING_RATIO * max_magnitude;
        let scale =
            Scale::new(if is_diverging { (-max_magnitude, max_magnitude) } else { (low, high) });
        Self { scale, exceeded: (min < scale.low, max > scale.high), is_diverging }
    }

    /// The colour at a fraction of the scale.
    pub fn get_colour(&self, fraction: f64) -> [u8; 3] {
        if !self.is_diverging {
            return colorous::VIRIDIS.eval_continuous(fraction).into_array();
        }
        // The middle is darkened to a light grey, so that zero differs from blank.
        let shade = 1.0 - 0.1 * (1.0 - (2.0 * fraction - 1.0).abs());
        let colour = colorous::RED_BLUE.eval_continuous(1.0 - fraction).into_array();
        colour.map(|channel| (f64::from(channel) * shade) as u8)
    }
}
