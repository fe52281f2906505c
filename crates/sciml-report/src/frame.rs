//! The title, axes and grid around a plot.

use crate::{Error, scale::Scale};
use plotters::{
    coord::{Shift, types::RangedCoordf64},
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

/// The name under which the built-in font is known; an SVG viewer falls back to its own.
pub(crate) const FONT: &str = "DejaVu Sans, sans-serif";
pub(crate) const TEXT_SIZE: i32 = 22;
const TITLE_SIZE: i32 = 26;

/// Pixels around the plotting area.
const LEFT: i32 = 105;
const BOTTOM: i32 = 75;
const TOP: i32 = 60;
const RIGHT: i32 = 40;

/// Pixels left of the vertical axis's name.
const MARGIN: i32 = 20;

/// The minimum distance between ticks in pixels, so that their labels do not overlap.
pub(crate) const TICK_SPACING: (i32, i32) = (85, 45);

/// The maximum aspect ratio. A thinner cloud is padded, so that its short axis stays readable.
const MAX_ASPECT_RATIO: f64 = 4.0;

pub(crate) type Chart<'a, B> = ChartContext<'a, B, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

pub(crate) struct Labels {
    pub title: String,
    pub x: String,
    pub y: String,
}

/// Where a plot lies in its panel, and what its axes span.
pub(crate) struct Frame {
    pub x: Scale,
    pub y: Scale,
    /// The upper left pixel of the plotting area, within the panel.
    pub corner: (i32, i32),
    pub size: (i32, i32),
}

impl Frame {
    /// The frame that fills a panel, minus `reserved` pixels on the right.
    pub fn new(panel: (u32, u32), reserved: i32, x: Scale, y: Scale) -> Self {
        let size =
            (panel.0 as i32 - MARGIN - LEFT - RIGHT - reserved, panel.1 as i32 - TOP - BOTTOM);
        Self { x, y, corner: (MARGIN + LEFT, TOP), size }
    }

    /// The largest frame within this one in which both axes have one scale.
    pub fn with_equal_aspect(self, x: (f64, f64), y: (f64, f64)) -> Self {
        let longest = Scale::new(if x.1 - x.0 >= y.1 - y.0 { x } else { y }).get_width();
        let span = |(low, high): (f64, f64)| {
            let more = (longest / MAX_ASPECT_RATIO - (high - low)).max(0.0) / 2.0 + 0.03 * longest;
            Scale::new((low - more, high + more))
        };
        let (x, y) = (span(x), span(y));
        let (width, height) = (f64::from(self.size.0), f64::from(self.size.1));
        let ratio = (x.get_width() / y.get_width()).clamp(1.0 / MAX_ASPECT_RATIO, MAX_ASPECT_RATIO);
        let size = (width.min(height * ratio) as i32, height.min(width / ratio) as i32);
        let corner = (
            self.corner.0 + (self.size.0 - size.0) / 2,
            self.corner.1 + (self.size.1 - size.1) / 2,
        );
        Self { x, y, corner, size }
    }

    /// The pixel of a point, from the corner of the plotting area.
    pub fn to_pixel(&self, (x, y): (f64, f64)) -> (i32, i32) {
        let along = |fraction: f64, pixels: i32| (fraction * f64::from(pixels - 1) + 0.5) as i32;
        (along(self.x.to_fraction(x), self.size.0), along(1.0 - self.y.to_fraction(y), self.size.1))
    }

    /// The point in the chart's coordinates.
    pub fn to_chart_coordinates(&self, (x, y): (f64, f64)) -> (f64, f64) {
        (self.x.to_chart_value(x), self.y.to_chart_value(y))
    }

    pub fn draw_axes<'a, B: DrawingBackend>(
        &self,
        area: &'a DrawingArea<B, Shift>,
        labels: &Labels,
        grid: bool,
    ) -> Result<Chart<'a, B>, Error> {
        let (width, height) = area.dim_in_pixel();
        let title = sanitise_text(&labels.title);
        let text_width = area.estimate_text_size(&title, &(FONT, TITLE_SIZE).into())?.0.max(1);
        let size = (TITLE_SIZE * (width as i32 - 2 * RIGHT) / text_width as i32)
            .clamp(TITLE_SIZE / 2, TITLE_SIZE);
        let centred = TextStyle::from((FONT, size)).pos(Pos::new(HPos::Center, VPos::Center));
        area.draw_text(&title, &centred, (width as i32 / 2, self.corner.1 - TOP / 2))?;

        let mut chart = ChartBuilder::on(area)
            .margin_left(self.corner.0 - LEFT)
            .margin_top(self.corner.1)
            .margin_right(width as i32 - self.corner.0 - self.size.0)
            .margin_bottom(height as i32 - self.corner.1 - self.size.1 - BOTTOM)
            .y_label_area_size(LEFT)
            .x_label_area_size(BOTTOM)
            .build_cartesian_2d(self.x.to_chart_range(), self.y.to_chart_range())?;
        let (x_tick, y_tick) =
            (|value: &f64| self.x.format_tick(*value), |value: &f64| self.y.format_tick(*value));
        let mut mesh = chart.configure_mesh();
        if !grid {
            mesh.disable_mesh();
        }
        mesh.max_light_lines(0)
            .bold_line_style(RGBColor(228, 228, 228))
            .label_style((FONT, TEXT_SIZE))
            .axis_desc_style((FONT, TEXT_SIZE))
            .x_labels((self.size.0 / TICK_SPACING.0 + 1).max(3) as usize)
            .y_labels((self.size.1 / TICK_SPACING.1).max(4) as usize)
            .x_label_formatter(&x_tick)
            .y_label_formatter(&y_tick)
            .x_desc(self.x.format_title(&sanitise_text(&labels.x)))
            .y_desc(self.y.format_title(&sanitise_text(&labels.y)))
            .draw()?;
        Ok(chart)
    }
}

/// Users' text on one line of bounded length, without the characters that XML forbids.
pub(crate) fn sanitise_text(text: &str) -> String {
    const MAX_LENGTH: usize = 120;
    let allowed = |c: char| {
        if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { ' ' } else { c }
    };
    let more = text.chars().nth(MAX_LENGTH).map(|_| '…');
    text.chars().take(MAX_LENGTH).map(allowed).chain(more).collect()
}
