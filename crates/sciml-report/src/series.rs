//! Curves and sets of points, decimated to the resolution of the image.

use crate::{
    Error, colours,
    error::check_length,
    frame::{Chart, FONT, Frame, Labels, TEXT_SIZE, sanitise_text},
    point_labels,
    scale::{Scale, compute_extent},
};
use ndarray::{ArrayView1, Axis, CowArray, Ix1};
use plotters::{coord::Shift, prelude::*};

/// More segments than this hide each other and the points.
const MAX_SEGMENTS: usize = 4000;

type Point = (f64, f64);

/// One curve of a line plot.
#[derive(Clone, Debug)]
pub struct Series<'a> {
    pub(crate) label: String,
    pub(crate) x: CowArray<'a, f64, Ix1>,
    pub(crate) y: CowArray<'a, f64, Ix1>,
    mark: Mark,
    colour: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mark {
    Curve,
    Dashes,
    Dots,
    Labelled,
}

impl<'a> Series<'a> {
    /// A curve through the points in their order, broken at NaN. It takes views or owned arrays. An
    /// empty label is omitted from the legend.
    pub fn new(
        label: &str,
        x: impl Into<CowArray<'a, f64, Ix1>>,
        y: impl Into<CowArray<'a, f64, Ix1>>,
    ) -> Self {
        Self { label: label.into(), x: x.into(), y: y.into(), mark: Mark::Curve, colour: None }
    }

    /// Draws a dot for each point instead of a curve.
    pub fn with_markers(self) -> Self {
        Self { mark: Mark::Dots, ..self }
    }

    /// Draws the curve in dashes.
    pub fn with_dashes(self) -> Self {
        Self { mark: Mark::Dashes, ..self }
    }

    /// Draws large dots, with the label beside the first and not in the legend.
    pub fn with_labels(self) -> Self {
        Self { mark: Mark::Labelled, ..self }
    }

    /// Uses the colour of the series at this `index` in a plot, so that several plots can match.
    pub fn with_colour(self, index: usize) -> Self {
        Self { colour: Some(index), ..self }
    }

    fn is_joined(&self) -> bool {
        matches!(self.mark, Mark::Curve | Mark::Dashes)
    }

    fn is_in_legend(&self) -> bool {
        !self.label.is_empty() && self.mark != Mark::Labelled
    }

    /// Orders the points by x, as scattered samples of a function need.
    pub fn with_sorted_x(self) -> Self {
        if self.x.len() != self.y.len() {
            return self;
        }
        let mut order: Vec<(f64, usize)> = self.x.iter().copied().zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let order: Vec<usize> = order.into_iter().map(|(_, index)| index).collect();
        let reorder = |values: ArrayView1<f64>| values.select(Axis(0), &order).into();
        Self { x: reorder(self.x.view()), y: reorder(self.y.view()), ..self }
    }

    /// `None` for a point that cannot be drawn.
    fn iter_points(&self, style: Style) -> impl Iterator<Item = Option<Point>> {
        self.x.iter().zip(&self.y).map(move |(&x, &y)| {
            let index = |axis: usize, value: f64| {
                let [low, high] = style.bounds.map_or([f64::MIN, f64::MAX], |bounds| bounds[axis]);
                let value = if style.logarithmic[axis] { value.log10() } else { value };
                (low..=high).contains(&value).then_some(value)
            };
            index(0, x).zip(index(1, y))
        })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Style {
    pub logarithmic: [bool; 2],
    pub equal_aspect: bool,
    pub bounds: Option<[[f64; 2]; 2]>,
}

pub(crate) fn draw_all_series<B: DrawingBackend>(
    area: &DrawingArea<B, Shift>,
    labels: &Labels,
    all: &[Series],
    segments: Option<(&Series, &Series)>,
    style: Style,
) -> Result<(), Error> {
    for series in all {
        check_length(&series.label, series.x.len(), series.y.len())?;
    }
    let points = || all.iter().flat_map(|series| series.iter_points(style)).flatten();
    let [x, y] = match style.bounds {
        Some(bounds) => bounds.map(compute_extent),
        None => [
            compute_extent(points().map(|point| point.0)),
            compute_extent(points().map(|point| point.1)),
        ],
    };
    let scale = |axis: usize, ends| match style.logarithmic[axis] {
        true => Scale::from_decades(ends),
        false => Scale::new(ends).with_padding(),
    };
    let mut frame = Frame::new(area.dim_in_pixel(), 0, scale(0, x), scale(1, y));
    if style.equal_aspect {
        frame = frame.with_equal_aspect(x, y);
    }
    let mut chart = frame.draw_axes(area, labels, true)?;
    if let Some((from, to)) = segments {
        check_length("segments", from.x.len(), to.x.len())?;
        let ends = from
            .iter_points(style)
            .zip(to.iter_points(style))
            .step_by(from.x.len() / MAX_SEGMENTS + 1);
        let segment = |(from, to): (Option<Point>, Option<Point>)| {
            Some(PathElement::new(
                [frame.to_chart_coordinates(from?), frame.to_chart_coordinates(to?)],
                RGBColor(150, 150, 150),
            ))
        };
        chart.draw_series(ends.filter_map(segment))?;
    }
    let mut labelled_points = Vec::new();
    for (index, series) in all.iter().enumerate() {
        let colour = colours::get_series_colour(series.colour.unwrap_or(index));
        draw_one_series(&mut chart, &frame, series, style, colour)?;
        let first =
            series.iter_points(style).flatten().next().filter(|_| series.mark == Mark::Labelled);
        labelled_points.extend(
            first.map(|point| (frame.to_pixel(point), sanitise_text(&series.label), colour)),
        );
    }
    point_labels::draw_labels(area, &frame, labelled_points)?;
    if all.iter().any(Series::is_in_legend) {
        chart
            .configure_series_labels()
            .position(find_emptiest_corner(&frame, points()))
            .label_font((FONT, TEXT_SIZE))
            .background_style(WHITE.mix(0.85))
            .border_style(RGBColor(190, 190, 190))
            .draw()?;
    }
    Ok(())
}

fn draw_one_series<'a, B: DrawingBackend + 'a>(
    chart: &mut Chart<'a, B>,
    frame: &Frame,
    series: &Series,
    style: Style,
    colour: RGBColor,
) -> Result<(), Error> {
    let mut radius = 3;
    let dots = if series.is_joined() {
        let (isolated, curves): (Vec<_>, Vec<_>) =
            build_polylines(frame, series.iter_points(style))
                .into_iter()
                .partition(|c| c.len() == 1);
        for curve in curves {
            let shown: Vec<_> =
                curve.into_iter().map(|point| frame.to_chart_coordinates(point)).collect();
            let stroke = colour.stroke_width(2);
            match series.mark {
                Mark::Dashes => chart.draw_series(DashedLineSeries::new(shown, 8, 6, stroke))?,
                _ => chart.draw_series([PathElement::new(shown, stroke)])?,
            };
        }
        isolated.concat()
    } else {
        // Together the dots cover about a tenth of the plot.
        radius = (100.0 / (series.x.len() as f64).sqrt()).clamp(1.0, 5.0) as i32;
        radius += 3 * i32::from(series.mark == Mark::Labelled);
        series.iter_points(style).flatten().filter(create_decimation_filter(frame)).collect()
    };
    let dots = dots.into_iter().filter(create_decimation_filter(frame));
    let drawn =
        chart.draw_series(dots.map(|point| {
            Circle::new(frame.to_chart_coordinates(point), radius, colour.filled())
        }))?;
    if series.is_in_legend() {
        let (width, height) = if series.is_joined() { (10, 1) } else { (4, 4) };
        let key = move |(x, y)| {
            Rectangle::new(
                [(x + 10 - width, y - height), (x + 10 + width, y + height)],
                colour.filled(),
            )
        };
        drawn.label(sanitise_text(&series.label)).legend(key);
    }
    Ok(())
}

/// A filter that keeps one point in each square of a few pixels.
fn create_decimation_filter(frame: &Frame) -> impl FnMut(&Point) -> bool {
    const CELL_SIZE: i32 = 3;
    let columns = frame.size.0 / CELL_SIZE + 1;
    let mut occupied = vec![false; (columns * (frame.size.1 / CELL_SIZE + 1)) as usize];
    move |&point| {
        let (x, y) = frame.to_pixel(point);
        !std::mem::replace(&mut occupied[(y / CELL_SIZE * columns + x / CELL_SIZE) as usize], true)
    }
}

/// Splits the points into polylines at each gap. Of consecutive points in one pixel column, the
/// lowest and highest are kept in order, so that no spike is lost.
fn build_polylines(frame: &Frame, points: impl Iterator<Item = Option<Point>>) -> Vec<Vec<Point>> {
    let (mut curves, mut curve, mut column) = (Vec::new(), Vec::<Point>::new(), None);
    let mut in_column = 0;
    for point in points.chain([None]) {
        let Some(point) = point else {
            curves.extend((!curve.is_empty()).then(|| std::mem::take(&mut curve)));
            column = None;
            continue;
        };
        let here = Some(frame.to_pixel(point).0);
        in_column = if here == column { in_column + 1 } else { 1 };
        column = here;
        match &mut curve[..] {
            [.., earlier, later] if in_column > 2 => {
                if (point.1 > later.1) == (later.1 > earlier.1) {
                    *later = point;
                } else if (point.1 > earlier.1) == (earlier.1 >= later.1) {
                    (*earlier, *later) = (*later, point);
                }
            }
            _ => curve.push(point),
        }
    }
    // Points in one pixel form a path of zero length, which would be invisible.
    for curve in &mut curves {
        curve.dedup_by_key(|point| frame.to_pixel(*point));
    }
    curves
}

fn find_emptiest_corner(frame: &Frame, points: impl Iterator<Item = Point>) -> SeriesLabelPosition {
    use SeriesLabelPosition::{LowerLeft, LowerRight, UpperLeft, UpperRight};
    let mut corners = [(0, UpperRight), (0, UpperLeft), (0, LowerRight), (0, LowerLeft)];
    for (x, y) in points {
        let (x, y) = (frame.x.to_fraction(x) - 0.5, frame.y.to_fraction(y) - 0.5);
        // A wide legend extends further inwards, so points there break ties.
        if x.abs() > 0.05 && y.abs() > 0.25 {
            corners[usize::from(x < 0.0) + 2 * usize::from(y < 0.0)].0 +=
                if x.abs() > 0.2 { 100 } else { 1 };
        }
    }
    corners.into_iter().min_by_key(|(count, _)| *count).map_or(UpperRight, |(_, corner)| corner)
}
