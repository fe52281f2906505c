//! Raster images overlaid on a figure, so that the cost of dense data depends on the pixel count
//! and not on the point count.

use crate::Error;
use base64::prelude::{BASE64_STANDARD, Engine};
use ndarray::Array2;

pub(crate) struct Raster {
    /// The upper left pixel, within the figure.
    pub corner: (i32, i32),
    /// Rows from the top, with `None` for transparent pixels.
    pub pixels: Array2<Option<[u8; 3]>>,
}

impl Raster {
    pub fn paint_onto(&self, figure: &mut [u8], width: usize) {
        let (left, top) = (self.corner.0 as usize, self.corner.1 as usize);
        let figure = figure.as_chunks_mut().0;
        for ((row, column), colour) in self.pixels.indexed_iter() {
            if let Some(colour) = colour {
                figure[(top + row) * width + left + column] = *colour;
            }
        }
    }

    pub fn to_svg(&self) -> Result<String, Error> {
        let with_alpha =
            |pixel: &Option<[u8; 3]>| pixel.map_or([0; 4], |[r, g, b]| [r, g, b, u8::MAX]);
        let bytes: Vec<u8> = self.pixels.iter().flat_map(with_alpha).collect();
        let ((x, y), (height, width)) = (self.corner, self.pixels.dim());
        let data = BASE64_STANDARD.encode(encode_png(
            &bytes,
            (width as u32, height as u32),
            png::ColorType::Rgba,
        )?);
        Ok(format!(
            "<image x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" href=\"data:image/png;base64,{data}\"/>\n"
        ))
    }
}

/// Translates a panel's images by the panel's `base` position in the figure.
pub(crate) fn translate_rasters(mut rasters: Vec<Raster>, base: (i32, i32)) -> Vec<Raster> {
    for raster in &mut rasters {
        raster.corner = (raster.corner.0 + base.0, raster.corner.1 + base.1);
    }
    rasters
}

pub(crate) fn encode_png(
    pixels: &[u8],
    (width, height): (u32, u32),
    colour: png::ColorType,
) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.set_color(colour);
    let written = encoder.write_header().and_then(|mut writer| {
        writer.write_image_data(pixels)?;
        writer.finish()
    });
    written.map_err(|error| Error::Drawing(error.to_string()))?;
    Ok(bytes)
}
