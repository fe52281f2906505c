//! Particles as discs in a fixed box, so that the frames of an animation share axes and colours.

use crate::{
    Error,
    colours::{self, ColourMap},
    error::check_length,
    field::{BAR_SPACE, draw_colour_bar},
    frame::{Frame, Labels},
    raster::{Raster, translate_rasters},
    scale::{Scale, compute_extent},
};
use ndarray::{Array2, ArrayView1, ArrayView2, arr1};
use plotters::{coord::Shift, prelude::*};

/// The minimum and maximum radius of a disc, in pixels.
const RADIUS_RANGE: (f64, f64) = (1.5, 30.0);

/// One frame of particles, for [`Panel::particles`](crate::Panel::particles).
#[derive(Clone, Debug)]
pub struct ParticleMarkers<'a> {
    points: ArrayView2<'a, f64>,
    bounds: [[f64; 2]; 2],
    radius: f64,
    colour: Option<(ArrayView1<'a, f64>, String, [f64; 2])>,
}

impl<'a> ParticleMarkers<'a> {
    /// The first two coordinates of `points` `[N, d]`, in a box with these bounds on each axis.
    /// Points outside it, or with NaN, are omitted.
    pub fn new(points: ArrayView2<'a, f64>, bounds: [[f64; 2]; 2]) -> Self {
        Self { points, bounds, radius: 0.0, colour: None }
    }

    /// Sets the discs' radius, in the units of the points.
    pub fn with_radius(self, radius: f64) -> Self {
        Self { radius, ..self }
    }

    /// Colours the discs by `values` `[N]`, on a bar named `label` that spans `range`.
    pub fn with_colour_values(
        self,
        values: ArrayView1<'a, f64>,
        label: &str,
        range: [f64; 2],
    ) -> Self {
        Self { colour: Some((values, label.into(), range)), ..self }
    }

    pub(crate) fn draw_markers<B: DrawingBackend>(
        &self,
        area: &DrawingArea<B, Shift>,
        labels: &Labels,
    ) -> Result<Vec<Raster>, Error> {
        if self.points.ncols() == 0 {
            return Err(Error::NoCoordinates("particles".into()));
        }
        let [horizontal, vertical] = self.bounds.map(compute_extent);
        let reserved = if self.colour.is_some() { BAR_SPACE } else { 0 };
        let frame =
            Frame::new(area.dim_in_pixel(), reserved, Scale::new(horizontal), Scale::new(vertical));
        let frame = frame.with_equal_aspect(horizontal, vertical);
        let walls = [(horizontal.0, vertical.0), (horizontal.1, vertical.1)]
            .map(|corner| frame.to_chart_coordinates(corner));
        frame
            .draw_axes(area, labels, false)?
            .draw_series([Rectangle::new(walls, RGBColor(120, 120, 120))])?;

        let (mut rasters, mut colouring) = (Vec::new(), None);
        if let Some((values, label, range)) = &self.colour {
            check_length(label, self.points.nrows(), values.len())?;
            let map = ColourMap::from_values(arr1(range).view());
            rasters.push(draw_colour_bar(area, &frame, &map, label)?);
            colouring = Some((values, map));
        }
        let colour = |index: usize| match &colouring {
            Some((values, map)) if values[index].is_finite() => {
                map.get_colour(map.scale.to_fraction(values[index]))
            }
            _ => colours::get_series_colour(0).rgb().into(),
        };
        let radius = (self.radius / frame.x.get_width() * f64::from(frame.size.0))
            .max(RADIUS_RANGE.0)
            .min(RADIUS_RANGE.1);
        let offsets = || -radius as i32..=radius as i32;
        let disc = offsets().flat_map(|i| offsets().map(move |j| (i, j)));
        let disc: Vec<_> =
            disc.filter(|&(i, j)| f64::from(i * i + j * j) <= radius * radius).collect();
        let mut pixels = Array2::from_elem((frame.size.1 as usize, frame.size.0 as usize), None);
        for (index, point) in self.points.rows().into_iter().enumerate() {
            let (x, y) =
                (point[0], point.get(1).copied().unwrap_or((vertical.0 + vertical.1) / 2.0));
            if (horizontal.0..=horizontal.1).contains(&x) && (vertical.0..=vertical.1).contains(&y)
            {
                let ((column, row), colour) = (frame.to_pixel((x, y)), colour(index));
                for (i, j) in &disc {
                    if let Some(pixel) = pixels.get_mut([(row + i) as usize, (column + j) as usize])
                    {
                        *pixel = Some(colour);
                    }
                }
            }
        }
        rasters.push(Raster { corner: frame.corner, pixels });
        Ok(translate_rasters(rasters, area.get_base_pixel()))
    }
}
