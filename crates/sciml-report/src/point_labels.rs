//! Labels beside their points, positioned to overlap neither each other nor the points.

use crate::{
    Error,
    frame::{FONT, Frame, TEXT_SIZE},
};
use plotters::{coord::Shift, prelude::*};

/// Pixels from a point's centre to the edge of its dot, and to its label.
const DOT_RADIUS: i32 = 8;
const LABEL_GAP: i32 = 13;

/// Left, top, right and bottom.
type BoundingBox = [i32; 4];

/// Each label is a pixel of the plotting area, a text and a colour.
pub(crate) fn draw_labels<B: DrawingBackend>(
    area: &DrawingArea<B, Shift>,
    frame: &Frame,
    labelled_points: Vec<((i32, i32), String, RGBColor)>,
) -> Result<(), Error> {
    let dots = labelled_points
        .iter()
        .map(|((x, y), ..)| [x - DOT_RADIUS, y - DOT_RADIUS, x + DOT_RADIUS, y + DOT_RADIUS]);
    let mut occupied: Vec<BoundingBox> = dots.collect();
    for ((x, y), text, colour) in labelled_points {
        let style = TextStyle::from((FONT, TEXT_SIZE)).color(&colour);
        let width = area.estimate_text_size(&text, &style)?.0 as i32;
        let candidates = [0, -1, 1, -2, 2, -3, 3].into_iter().flat_map(|line| {
            let top = y - TEXT_SIZE / 2 + line * TEXT_SIZE;
            [x + LABEL_GAP, x - LABEL_GAP - width]
                .map(|left| [left, top, left + width, top + TEXT_SIZE])
        });
        let count_conflicts = |a: &BoundingBox| {
            let overlaps =
                |b: &&BoundingBox| a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];
            (
                a[0] < 0 || a[1] < -TEXT_SIZE / 2 || a[2] > frame.size.0 || a[3] > frame.size.1,
                occupied.iter().filter(overlaps).count(),
            )
        };
        let bounding_box = candidates.min_by_key(count_conflicts).expect("there are candidates");
        area.draw_text(
            &text,
            &style,
            (frame.corner.0 + bounding_box[0], frame.corner.1 + bounding_box[1]),
        )?;
        occupied.push(bounding_box);
    }
    Ok(())
}
