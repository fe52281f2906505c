//! A sequence of figures as a looping GIF.

use crate::{Error, Figure, colours};
use gif::{DisposalMethod, Encoder, Frame, Repeat};
use std::collections::HashMap;

/// The transparent index, for pixels that are unchanged from the previous frame.
const TRANSPARENT_INDEX: u8 = u8::MAX;

/// In hundredths of a second. Browsers slow down faster frames.
const MIN_DELAY: f64 = 2.0;

/// The bytes of a GIF that shows each of the `figures` for `seconds`, and then starts again.
///
/// All need the same number of panels. They are drawn one at a time, so an iterator that creates
/// them lazily holds only one in memory.
pub fn animate<'a>(
    figures: impl IntoIterator<Item = Figure<'a>>,
    seconds: f64,
) -> Result<Vec<u8>, Error> {
    let convert_error = |error: gif::EncodingError| Error::Drawing(error.to_string());
    let mut figures = figures.into_iter().peekable();
    let size = figures.peek().ok_or(Error::Frames)?.compute_size();
    let narrow = |side: u32| u16::try_from(side).map_err(|error| Error::Drawing(error.to_string()));
    let (width, height, palette) = (narrow(size.0)?, narrow(size.1)?, colours::build_gif_palette());
    let mut encoder =
        Encoder::new(Vec::new(), width, height, palette.as_flattened()).map_err(convert_error)?;
    encoder.set_repeat(Repeat::Infinite).map_err(convert_error)?;

    let (mut indices, mut previous_pixels) = (HashMap::new(), Vec::new());
    for figure in figures {
        if figure.compute_size() != size {
            return Err(Error::Frames);
        }
        let pixels = figure.render_pixels()?;
        let old = previous_pixels.as_chunks::<3>().0;
        let index = |(offset, colour): (usize, &[u8; 3])| match old.get(offset) {
            Some(old) if old == colour => TRANSPARENT_INDEX,
            _ => *indices.entry(*colour).or_insert_with(|| find_nearest_colour(&palette, *colour)),
        };
        let frame = Frame {
            width,
            height,
            delay: (100.0 * seconds).round().max(MIN_DELAY) as u16,
            dispose: DisposalMethod::Keep,
            transparent: Some(TRANSPARENT_INDEX),
            buffer: pixels.as_chunks().0.iter().enumerate().map(index).collect(),
            ..Frame::default()
        };
        encoder.write_frame(&frame).map_err(convert_error)?;
        previous_pixels = pixels;
    }
    encoder.into_inner().map_err(convert_error)
}

fn find_nearest_colour(palette: &[[u8; 3]], colour: [u8; 3]) -> u8 {
    let distance = |&index: &usize| -> u32 {
        palette[index].iter().zip(colour).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
    };
    (0..palette.len()).min_by_key(distance).unwrap_or(0) as u8
}
