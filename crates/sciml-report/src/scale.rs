//! Ranges of data, and their mapping to numbers that are short enough for ticks.

use std::ops::Range;

/// A range narrower than this, relative to its ends, is rounding noise about a constant.
const MIN_RELATIVE_WIDTH: f64 = 1e-14;

/// Tick labels are relative to an offset if they have more than this many leading digits in common.
const MAX_COMMON_DIGITS: i32 = 4;

/// Magnitudes that are labelled without a power of ten.
const UNSCALED_RANGE: Range<f64> = 1e-2..1e5;

/// Larger or smaller magnitudes are clamped to these, so that no sum or ratio overflows.
const MAX_MAGNITUDE: f64 = f64::MAX / 64.0;
const MIN_MAGNITUDE: f64 = f64::MIN_POSITIVE * 1e4;

/// The minimum and maximum finite value, or zeros if there is none.
pub(crate) fn compute_extent(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let finite = values.into_iter().filter(|value| value.is_finite());
    let (low, high) =
        finite.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    if low <= high {
        (low.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE), high.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE))
    } else {
        (0.0, 0.0)
    }
}

/// A range of positive width. A value v is shown as (v − offset) / unit.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub low: f64,
    pub high: f64,
    offset: f64,
    unit: f64,
    /// The values are decimal logarithms.
    pub logarithmic: bool,
}

impl Scale {
    pub fn new((mut low, mut high): (f64, f64)) -> Self {
        let magnitude = low.abs().max(high.abs());
        if high - low <= (MIN_RELATIVE_WIDTH * magnitude).max(MIN_MAGNITUDE) {
            let half = if magnitude > 100.0 * MIN_MAGNITUDE { 0.1 * magnitude } else { 1.0 };
            (low, high) = (low - half, high + half);
        }
        let decade = |value: f64| value.log10().floor() as i32;
        let power = |exponent: i32| {
            format!("1e{exponent}").parse::<f64>().expect("the text is a formatted number")
        };
        let mut offset = 0.0;
        if magnitude > power(MAX_COMMON_DIGITS) * (high - low) {
            let step = power(decade(high - low) + 1);
            let digits = (decade(magnitude) - decade(high - low)) as usize;
            offset = format!("{:.digits$e}", (low / step).round() * step)
                .parse()
                .expect("the text is a formatted number");
        }
        let shown = (low - offset).abs().max((high - offset).abs());
        let unit = if UNSCALED_RANGE.contains(&shown) { 1.0 } else { power(decade(shown)) };
        Self { low, high, offset, unit, logarithmic: false }
    }

    /// A range of decimal logarithms, widened to whole decades.
    pub fn from_decades((low, high): (f64, f64)) -> Self {
        let low = low.floor();
        Self { low, high: high.ceil().max(low + 1.0), offset: 0.0, unit: 1.0, logarithmic: true }
    }

    pub fn get_width(&self) -> f64 {
        self.high - self.low
    }

    /// The range of this width about the same centre.
    pub fn with_width(&self, width: f64) -> Self {
        let more = (width - self.get_width()).max(0.0) / 2.0;
        Self::new((self.low - more, self.high + more))
    }

    /// With a margin, so that markers at the ends do not touch the axes.
    pub fn with_padding(&self) -> Self {
        self.with_width(1.06 * self.get_width())
    }

    pub fn to_chart_value(self, value: f64) -> f64 {
        (value.clamp(self.low, self.high) - self.offset) / self.unit
    }

    pub fn to_chart_range(self) -> Range<f64> {
        self.to_chart_value(self.low)..self.to_chart_value(self.high)
    }

    /// From 0 at the low end to 1 at the high end.
    pub fn to_fraction(self, value: f64) -> f64 {
        ((value - self.low) / self.get_width()).clamp(0.0, 1.0)
    }

    pub fn format_tick(&self, shown: f64) -> String {
        // Ticks are round numbers, up to the error of adding their steps.
        let round = (shown * 1e8).round() / 1e8 + 0.0;
        let text = match self.logarithmic {
            false => round.to_string(),
            true if round.fract() == 0.0 => format!("1e{round}"),
            true => String::new(),
        };
        text.replace('-', "−")
    }

    /// The axis title: the formula for its tick labels.
    pub fn format_title(&self, name: &str) -> String {
        let sign = if self.offset < 0.0 { '+' } else { '−' };
        let offset = self.offset.abs();
        let offset =
            if (1e-3..1e9).contains(&offset) { offset.to_string() } else { format!("{offset:e}") };
        let unit = format!("{:e}", self.unit).replace('-', "−");
        match (self.offset != 0.0, self.unit != 1.0) {
            (false, false) => name.into(),
            (true, false) => format!("{name} {sign} {offset}"),
            (false, true) => format!("{name}  (×{unit})"),
            (true, true) => format!("{name} {sign} {offset}  (×{unit})"),
        }
    }
}
