//! A field on scattered points, in colour.
//!
//! Points are averaged into pixels, and each such pixel then colours the pixels nearest to it, up
//! to the local spacing. So a grid appears as tiles, a graded cloud has no gaps, and holes stay
//! blank.

use crate::{
    Error,
    colours::ColourMap,
    frame::{FONT, Frame, Labels, TEXT_SIZE, TICK_SPACING, sanitise_text},
    raster::{Raster, translate_rasters},
    scale::{Scale, compute_extent},
};
use ndarray::{Array2, ArrayView1, Zip};
use plotters::{
    coord::{Shift, ranged1d::Ranged, types::RangedCoordf64},
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};
use std::ops::RangeInclusive;

/// In pixels: the colour bar with its labels, the gap before it, and the bar alone.
pub(crate) const BAR_SPACE: i32 = 130;
const BAR_GAP: i32 = 20;
const BAR_WIDTH: i32 = 24;

/// The spacing is the half-width of the square that holds this many samples, as it does at the
/// edge of a grid.
const NEIGHBOUR_COUNT: u32 = 6;

/// A marker's radius in spacings: just past the corners of a grid's cell.
const MARKER_RADIUS: f64 = 0.8;

/// The maximum spacing in pixels, so that an isolated point stays a dot.
const MAX_SPACING: usize = 40;

/// The samples in one pixel.
#[derive(Clone, Copy, Default)]
struct Bin {
    /// The sum of their fractions of the colour scale.
    sum: f64,
    finite_count: u32,
    is_occupied: bool,
}

pub(crate) fn draw_field<B: DrawingBackend>(
    area: &DrawingArea<B, Shift>,
    labels: &Labels,
    [x, y]: [ArrayView1<f64>; 2],
    values: ArrayView1<f64>,
    label: &str,
) -> Result<Vec<Raster>, Error> {
    let (horizontal, vertical) =
        (compute_extent(x.iter().copied()), compute_extent(y.iter().copied()));
    let frame =
        Frame::new(area.dim_in_pixel(), BAR_SPACE, Scale::new(horizontal), Scale::new(vertical));
    let frame = frame.with_equal_aspect(horizontal, vertical);
    frame.draw_axes(area, labels, false)?;
    let colours = ColourMap::from_values(values);
    let mut bins = Array2::<Bin>::default((frame.size.1 as usize, frame.size.0 as usize));
    Zip::from(x).and(y).and(values).for_each(|&x, &y, &value| {
        if x.is_finite() && y.is_finite() {
            let (column, row) = frame.to_pixel((x, y));
            let bin = &mut bins[[row as usize, column as usize]];
            bin.is_occupied = true;
            if value.is_finite() {
                bin.sum += colours.scale.to_fraction(value);
                bin.finite_count += 1;
            }
        }
    });
    let field = Raster { corner: frame.corner, pixels: fill_nearest_pixels(&bins, &colours) };
    Ok(translate_rasters(
        vec![field, draw_colour_bar(area, &frame, &colours, label)?],
        area.get_base_pixel(),
    ))
}

/// Gives each pixel the colour of the nearest bin that reaches it. A bin of NaN keeps its pixels blank.
fn fill_nearest_pixels(bins: &Array2<Bin>, colours: &ColourMap) -> Array2<Option<[u8; 3]>> {
    let (rows, columns) = bins.dim();
    // A summed-area table of the occupied bins, which counts any rectangle in four reads.
    let mut counts = Array2::<u32>::zeros((rows + 1, columns + 1));
    for ((i, j), bin) in bins.indexed_iter() {
        counts[[i + 1, j + 1]] =
            counts[[i + 1, j]] + counts[[i, j + 1]] - counts[[i, j]] + u32::from(bin.is_occupied);
    }
    let around = |centre: usize, half: usize, end: usize| {
        centre.saturating_sub(half)..end.min(centre + half + 1)
    };
    let (within_rows, within_columns) = compute_clip_ranges(bins, counts[[rows, columns]]);
    let mut nearest = Array2::from_elem(bins.dim(), usize::MAX);
    let mut pixels = Array2::from_elem(bins.dim(), None);
    for ((row, column), bin) in bins.indexed_iter().filter(|(_, bin)| bin.is_occupied) {
        let holds_enough = |&half: &usize| {
            let (i, j) = (around(row, half, rows), around(column, half, columns));
            let outer = counts[[i.end, j.end]] + counts[[i.start, j.start]];
            outer - counts[[i.start, j.end]] - counts[[i.end, j.start]] >= NEIGHBOUR_COUNT
        };
        let radius =
            MARKER_RADIUS * (1..MAX_SPACING).find(holds_enough).unwrap_or(MAX_SPACING) as f64 + 0.7;
        let colour = (bin.finite_count > 0)
            .then(|| colours.get_colour(bin.sum / f64::from(bin.finite_count)));
        for i in around(row, radius as usize, rows).filter(|i| within_rows.contains(i)) {
            for j in around(column, radius as usize, columns).filter(|j| within_columns.contains(j))
            {
                let square = i.abs_diff(row).pow(2) + j.abs_diff(column).pow(2);
                if square < nearest[[i, j]] && square as f64 <= radius * radius {
                    (nearest[[i, j]], pixels[[i, j]]) = (square, colour);
                }
            }
        }
    }
    pixels
}

/// The rows and columns within half a mean spacing of the cloud's bounding box. Markers at the
/// boundary have few neighbours, and would otherwise extend far beyond it.
fn compute_clip_ranges(
    bins: &Array2<Bin>,
    occupied: u32,
) -> (RangeInclusive<usize>, RangeInclusive<usize>) {
    const MIN_MARGIN: f64 = 3.0;
    let indices = || bins.indexed_iter().filter(|(_, bin)| bin.is_occupied).map(|(index, _)| index);
    let rows = compute_extent(indices().map(|index| index.0 as f64));
    let columns = compute_extent(indices().map(|index| index.1 as f64));
    let spacing = ((rows.1 - rows.0) * (columns.1 - columns.0) / f64::from(occupied)).sqrt();
    let margin = MIN_MARGIN.max(spacing / 2.0);
    let span = |(low, high): (f64, f64)| (low - margin) as usize..=(high + margin) as usize;
    (span(rows), span(columns))
}

/// Draws the bar's tick labels, its title and an arrow at each end that is exceeded, and returns
/// its image.
pub(crate) fn draw_colour_bar<B: DrawingBackend>(
    area: &DrawingArea<B, Shift>,
    frame: &Frame,
    colours: &ColourMap,
    label: &str,
) -> Result<Raster, Error> {
    const ARROW_LENGTH: i32 = 14;
    let left = frame.corner.0 + frame.size.0 + BAR_GAP;
    let (right, top, height) =
        (left + BAR_WIDTH, frame.corner.1 + ARROW_LENGTH, frame.size.1 - 2 * ARROW_LENGTH);
    let bottom = top + height - 1;
    let text = TextStyle::from((FONT, TEXT_SIZE));
    let axis = RangedCoordf64::from(colours.scale.to_chart_range());
    for tick in axis.key_points((height / TICK_SPACING.1).max(4) as usize) {
        let y = axis.map(&tick, (bottom, top));
        area.draw(&PathElement::new([(right, y), (right + 5, y)], BLACK))?;
        area.draw_text(
            &colours.scale.format_tick(tick),
            &text.pos(Pos::new(HPos::Left, VPos::Center)),
            (right + 9, y),
        )?;
    }
    let rotated =
        text.transform(FontTransform::Rotate270).pos(Pos::new(HPos::Center, VPos::Center));
    area.draw_text(
        &colours.scale.format_title(&sanitise_text(label)),
        &rotated,
        (left + BAR_SPACE, top + height / 2),
    )?;
    for (exceeded, fraction, y, arrow) in [
        (colours.exceeded.0, 0.0, bottom, ARROW_LENGTH),
        (colours.exceeded.1, 1.0, top, -ARROW_LENGTH),
    ] {
        if exceeded {
            let [r, g, b] = colours.get_colour(fraction);
            area.draw(&Polygon::new(
                [(left, y), (right - 1, y), ((left + right) / 2, y + arrow)],
                RGBColor(r, g, b),
            ))?;
        }
    }
    let colour = |(row, _)| Some(colours.get_colour(1.0 - row as f64 / f64::from(height - 1)));
    Ok(Raster {
        corner: (left, top),
        pixels: Array2::from_shape_fn((height as usize, BAR_WIDTH as usize), colour),
    })
}
