//! The layout of panels, and its encoding as a file.

use crate::{
    Error, Panel,
    frame::FONT,
    raster::{Raster, encode_png},
};
use plotters::{coord::Shift, prelude::*, style::register_font};
use std::{path::Path, sync::Once};

/// The size of one panel in pixels: sharp on a page, and small enough for a screen.
const PANEL_SIZE: (u32, u32) = (900, 680);

/// A smaller panel, whose text stays readable with three in a row.
const COMPACT_SIZE: (u32, u32) = (660, 470);

/// An image file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A raster image.
    Png,
    /// Vectors and text.
    Svg,
}

impl Format {
    /// The format that a file's extension names, in any letter case.
    pub fn of(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("png") => Ok(Self::Png),
            Some("svg") => Ok(Self::Svg),
            _ => Err(Error::Extension(path.into())),
        }
    }
}

/// One or several panels, in a row up to three and in a grid beyond.
#[derive(Clone, Debug)]
pub struct Figure<'a> {
    panels: Vec<Panel<'a>>,
    panel_size: (u32, u32),
}

impl<'a> Figure<'a> {
    /// A figure of these panels, in reading order.
    pub fn new(panels: impl IntoIterator<Item = Panel<'a>>) -> Self {
        Self { panels: panels.into_iter().collect(), panel_size: PANEL_SIZE }
    }

    /// Makes the panels smaller, and keeps the size of their text.
    pub fn with_compact_layout(self) -> Self {
        Self { panel_size: COMPACT_SIZE, ..self }
    }

    /// The bytes of the image file.
    pub fn render(&self, format: Format) -> Result<Vec<u8>, Error> {
        let size = self.compute_size();
        match format {
            Format::Png => encode_png(&self.render_pixels()?, size, png::ColorType::Rgb),
            Format::Svg => {
                let mut svg = String::new();
                let rasters =
                    self.draw_panels(SVGBackend::with_string(&mut svg, size).into_drawing_area())?;
                let images: String =
                    rasters.iter().map(Raster::to_svg).collect::<Result<_, _>>()?;
                svg.insert_str(svg.rfind("</svg>").unwrap_or(svg.len()), &images);
                Ok(svg.into_bytes())
            }
        }
    }

    pub(crate) fn compute_size(&self) -> (u32, u32) {
        let (rows, columns) = self.compute_layout();
        (self.panel_size.0 * columns as u32, self.panel_size.1 * rows as u32)
    }

    /// Red, green and blue, row by row.
    pub(crate) fn render_pixels(&self) -> Result<Vec<u8>, Error> {
        let size = self.compute_size();
        let mut pixels = vec![0; 3 * size.0 as usize * size.1 as usize];
        let rasters =
            self.draw_panels(BitMapBackend::with_buffer(&mut pixels, size).into_drawing_area())?;
        rasters.iter().for_each(|raster| raster.paint_onto(&mut pixels, size.0 as usize));
        Ok(pixels)
    }

    fn compute_layout(&self) -> (usize, usize) {
        let count = self.panels.len().max(1);
        let columns = if count <= 3 { count } else { (count - 1).isqrt() + 1 };
        (count.div_ceil(columns), columns)
    }

    /// Draws everything but the raster images, which it returns to be overlaid.
    fn draw_panels<B: DrawingBackend>(
        &self,
        root: DrawingArea<B, Shift>,
    ) -> Result<Vec<Raster>, Error> {
        static REGISTERED: Once = Once::new();
        REGISTERED.call_once(|| {
            let registered = register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
            assert!(registered.is_ok(), "the built-in font is valid");
        });
        root.fill(&WHITE)?;
        let mut rasters = Vec::new();
        for (panel, area) in self.panels.iter().zip(root.split_evenly(self.compute_layout())) {
            rasters.extend(panel.draw_content(&area)?);
        }
        root.present()?;
        Ok(rasters)
    }
}
