//! The contents of one plot.

use crate::{
    Error, ParticleMarkers, Series,
    error::check_length,
    field,
    frame::Labels,
    histogram,
    raster::Raster,
    scale::compute_extent,
    series::{self, Style},
};
use ndarray::{Array1, ArrayView1, ArrayView2, CowArray, Ix1};
use plotters::{coord::Shift, prelude::*};

/// One plot. It borrows its arrays, which are checked when the figure is rendered.
#[derive(Clone, Debug)]
pub struct Panel<'a> {
    content: Content<'a>,
    title: String,
    axes: Vec<String>,
    style: Style,
}

#[derive(Clone, Debug)]
enum Content<'a> {
    Lines(Vec<Series<'a>>),
    Scatter { sets: Vec<(String, ArrayView2<'a, f64>)>, segments: Option<[ArrayView2<'a, f64>; 2]> },
    Field { points: ArrayView2<'a, f64>, values: ArrayView1<'a, f64>, label: String },
    Histogram(ArrayView1<'a, f64>),
    Particles(ParticleMarkers<'a>),
}

impl<'a> Panel<'a> {
    /// Curves with a legend.
    pub fn lines(series: impl IntoIterator<Item = Series<'a>>) -> Self {
        Self::from_content(Content::Lines(series.into_iter().collect()))
    }

    /// Labelled sets of points `[N, d]`, at equal aspect. Sets in 1D lie on a row each, and sets
    /// beyond 2D are projected on their two widest axes.
    pub fn from_point_sets<'l>(
        sets: impl IntoIterator<Item = (&'l str, ArrayView2<'a, f64>)>,
    ) -> Self {
        let sets = sets.into_iter().map(|(label, points)| (label.into(), points)).collect();
        Self::from_content(Content::Scatter { sets, segments: None })
    }

    /// As [`from_point_sets`](Self::from_point_sets), with a segment from each row of `from` to that of `to`.
    pub fn from_matching<'l>(
        sets: impl IntoIterator<Item = (&'l str, ArrayView2<'a, f64>)>,
        from: ArrayView2<'a, f64>,
        to: ArrayView2<'a, f64>,
    ) -> Self {
        let mut panel = Self::from_point_sets(sets);
        if let Content::Scatter { segments, .. } = &mut panel.content {
            *segments = Some([from, to]);
        }
        panel
    }

    /// `values` `[N]` on `points` `[N, d]`, in colour, with a colour bar named `label`.
    ///
    /// A field in 1D is a line. Beyond 2D the points are projected on their two widest axes, and
    /// values that fall on one pixel are averaged.
    pub fn field(points: ArrayView2<'a, f64>, values: ArrayView1<'a, f64>, label: &str) -> Self {
        Self::from_content(Content::Field { points, values, label: label.into() })
    }

    /// The counts of `values` in bins of equal width.
    pub fn from_histogram(values: ArrayView1<'a, f64>) -> Self {
        Self::from_content(Content::Histogram(values)).axes(&["value", "count"])
    }

    /// Discs in a fixed box, for the frames of an animation.
    pub fn particles(particles: ParticleMarkers<'a>) -> Self {
        Self::from_content(Content::Particles(particles))
    }

    /// Sets the title.
    pub fn title(self, title: &str) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Names the horizontal and vertical axes, or for points each coordinate, instead of x, y, z.
    pub fn axes(mut self, names: &[impl AsRef<str>]) -> Self {
        let replaced = ..names.len().min(self.axes.len());
        self.axes.splice(replaced, names.iter().map(|name| name.as_ref().into()));
        self
    }

    /// Gives [`lines`](Self::lines) a logarithmic vertical axis, which shows only positive values.
    pub fn with_log_y(self) -> Self {
        Self {
            style: Style { logarithmic: [self.style.logarithmic[0], true], ..self.style },
            ..self
        }
    }

    /// As [`with_log_y`](Self::with_log_y), for the horizontal axis.
    pub fn with_log_x(self) -> Self {
        Self {
            style: Style { logarithmic: [true, self.style.logarithmic[1]], ..self.style },
            ..self
        }
    }

    /// Shows [`lines`](Self::lines) or points at equal aspect in a box with these bounds on each
    /// axis. Points outside it are omitted.
    pub fn with_bounds(self, bounds: [[f64; 2]; 2]) -> Self {
        Self { style: Style { bounds: Some(bounds), equal_aspect: true, ..self.style }, ..self }
    }

    fn from_content(content: Content<'a>) -> Self {
        Self {
            content,
            title: String::new(),
            axes: ["x", "y", "z"].map(String::from).into(),
            style: Style::default(),
        }
    }

    pub(crate) fn draw_content<B: DrawingBackend>(
        &self,
        area: &DrawingArea<B, Shift>,
    ) -> Result<Vec<Raster>, Error> {
        match &self.content {
            Content::Lines(lines) => {
                series::draw_all_series(area, &self.build_labels([0, 1]), lines, None, self.style)?;
            }
            Content::Histogram(values) => {
                histogram::draw_histogram(area, &self.build_labels([0, 1]), values.view())?
            }
            Content::Particles(particles) => {
                return particles.draw_markers(area, &self.build_labels([0, 1]));
            }
            Content::Scatter { sets, segments } => {
                self.draw_scatter(area, sets, segments.as_ref())?
            }
            Content::Field { points, values, label } => {
                check_length(label, points.nrows(), values.len())?;
                let [horizontal, vertical] = find_widest_axes([(label.as_str(), points.view())])?;
                let mut labels = self.build_labels([horizontal, vertical]);
                if horizontal != vertical {
                    let plane = [points.column(horizontal), points.column(vertical)];
                    return field::draw_field(area, &labels, plane, values.view(), label);
                }
                labels.y = label.clone();
                let line =
                    Series::new("", points.column(horizontal), values.view()).with_sorted_x();
                series::draw_all_series(area, &labels, &[line], None, Style::default())?;
            }
        }
        Ok(Vec::new())
    }

    fn draw_scatter<B: DrawingBackend>(
        &self,
        area: &DrawingArea<B, Shift>,
        sets: &[(String, ArrayView2<f64>)],
        segments: Option<&[ArrayView2<f64>; 2]>,
    ) -> Result<(), Error> {
        let sets = sets.iter().map(|(label, points)| (label.as_str(), points.view()));
        let ends = segments.into_iter().flatten().map(|points| ("segments", points.view()));
        let [horizontal, vertical] = find_widest_axes(sets.clone().chain(ends.clone()))?;
        let mut labels = self.build_labels([horizontal, vertical]);
        let style = Style {
            equal_aspect: horizontal != vertical,
            bounds: self.style.bounds,
            ..Style::default()
        };
        if horizontal == vertical {
            labels.y = "set".into();
        }
        let project = |(row, (label, points)): (usize, (&str, _))| {
            let points: ArrayView2<f64> = points;
            let column = |axis| points.index_axis_move(ndarray::Axis(1), axis);
            let y: CowArray<f64, Ix1> = if horizontal == vertical {
                Array1::from_elem(points.nrows(), row as f64 + 1.0).into()
            } else {
                column(vertical).into()
            };
            Series::new(label, column(horizontal), y).with_markers()
        };
        let sets: Vec<_> = sets.enumerate().map(project).collect();
        let ends: Vec<_> = ends.enumerate().map(project).collect();
        series::draw_all_series(area, &labels, &sets, ends.first().zip(ends.last()), style)
    }

    fn build_labels(&self, [horizontal, vertical]: [usize; 2]) -> Labels {
        let name = |axis: usize| self.axes.get(axis).cloned().unwrap_or_else(|| format!("x{axis}"));
        Labels { title: self.title.clone(), x: name(horizontal), y: name(vertical) }
    }
}

/// The two axes, in order, along which the points spread most; in 1D the only axis twice.
fn find_widest_axes<'p>(
    sets: impl IntoIterator<Item = (&'p str, ArrayView2<'p, f64>)>,
) -> Result<[usize; 2], Error> {
    let sets: Vec<_> = sets.into_iter().collect();
    let dimension = match sets.iter().min_by_key(|(_, points)| points.ncols()) {
        Some((label, points)) if points.ncols() == 0 => {
            return Err(Error::NoCoordinates(label.to_string()));
        }
        Some((_, points)) => points.ncols(),
        None => 2,
    };
    if dimension <= 2 {
        return Ok([0, dimension - 1]);
    }
    let width = |axis| {
        let (low, high) =
            compute_extent(sets.iter().flat_map(|(_, points)| points.column(axis)).copied());
        (axis, high - low)
    };
    let mut widths: Vec<_> = (0..dimension).map(width).collect();
    // Widths above half the largest tie, so that a cube is projected along its last axis despite
    // sampling noise.
    let widest = widths.iter().fold(0.0, |max, &(_, width)| width.max(max));
    widths.sort_by(|a, b| b.1.min(widest / 2.0).total_cmp(&a.1.min(widest / 2.0)));
    let (first, second) = (widths[0].0, widths[1].0);
    Ok([first.min(second), first.max(second)])
}
