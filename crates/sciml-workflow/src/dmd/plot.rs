//! The plot of a spectrum and its leading modes.

use std::{f64::consts::TAU, path::Path};

use ndarray::{Array1, Array2, s};
use sciml_report::{Panel, Series};

use super::Decomposition;
use crate::{Result, output::write_panels};

const PLOTTED_MODE_COUNT: usize = 4;
const CIRCLE_POINT_COUNT: usize = 720;

/// A mode of fewer channels is drawn with markers.
const MIN_CURVE_LENGTH: usize = 16;

impl Decomposition {
    /// Plots the eigenvalues, the spectrum and the leading modes, as `.png` or `.svg`.
    ///
    /// # Errors
    /// If the format is unknown or the file cannot be written.
    pub fn write_plot(&self, path: impl AsRef<Path>) -> Result<()> {
        let model = &self.model;
        let (eigenvalues, frequencies) = (model.get_eigenvalues(), model.frequencies());
        let spectrum = Array2::from(Vec::from_iter(eigenvalues.iter().map(|z| [z.re, z.im])));
        let angles =
            (0..CIRCLE_POINT_COUNT).map(|step| TAU * step as f64 / CIRCLE_POINT_COUNT as f64);
        let circle = Array2::from(Vec::from_iter(angles.map(|angle| [angle.cos(), angle.sin()])));
        let point_sets = [("unit circle", circle.view()), ("eigenvalues", spectrum.view())];
        let panel = Panel::from_point_sets(point_sets).title("Eigenvalues");
        let mut panels = vec![panel.axes(&["real part", "imaginary part"])];
        if model.get_rank() > 0 {
            let amplitudes =
                Series::new("", frequencies.view(), model.get_amplitudes().mapv(|b| b.norm()));
            let panel = Panel::lines([amplitudes.with_markers()]).title("Spectrum");
            panels.push(panel.axes(&["frequency", "amplitude"]));
        }
        let modes = model.get_modes();
        let layout =
            model.get_layout().and_then(|it| Some((it.points.as_ref()?, it.fields.first()?)));
        let (channel_count, stride) = layout.map_or((modes.ncols(), 1), |(points, field)| {
            let count: usize = field.shape.iter().product();
            (count, (count / points.nrows().max(1)).max(1))
        });
        // One mode of a conjugate pair determines the other.
        let distinct =
            (0..model.get_rank()).filter(|&mode| !model.is_real() || frequencies[mode] >= 0.0);
        let shapes = Vec::from_iter(distinct.take(PLOTTED_MODE_COUNT).map(|mode| {
            let shape = modes.slice(s![mode, ..channel_count;stride]);
            (mode, shape.mapv(|value| value.re), shape.mapv(|value| value.im))
        }));
        for (mode, real, imaginary) in &shapes {
            let panel = match layout {
                Some((points, _)) => Panel::field(points.view(), real.view(), "real part"),
                None => {
                    let curves =
                        [("real part", real), ("imaginary part", imaginary)].map(|(name, part)| {
                            let curve = Series::new(
                                name,
                                Array1::range(0.0, part.len() as f64, 1.0),
                                part.view(),
                            );
                            if part.len() < MIN_CURVE_LENGTH { curve.with_markers() } else { curve }
                        });
                    Panel::lines(curves).axes(&["channel", "mode"])
                }
            };
            panels.push(panel.title(&format!(
                "Mode {}, frequency {:.4}",
                mode + 1,
                frequencies[*mode]
            )));
        }
        write_panels(path.as_ref(), panels)
    }
}
