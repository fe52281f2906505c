//! The frames of a simulated trajectory, as panels and as an animation.

use ndarray::{Array2, ArrayView1, ArrayView3, Axis, Ix2, Ix3};
use sciml_data::Dataset;
use sciml_report::{Cell, Figure, Panel, ParticleMarkers, animate};

use super::profiles::{sample_frames, view_array};
use crate::Result;

/// Fifteen seconds at this rate, so that the two jets play in real time.
const MAX_FRAMES: usize = 301;
const FRAME_SECONDS: f64 = 0.05;

/// The colour bar ends at this quantile, since a few drops are far faster than the bulk.
const SPEED_QUANTILE: f64 = 0.995;

/// Discs of this radius, in particle spacings, just cover the liquid.
const MARKER_RADIUS: f64 = 0.62;

pub(super) struct ParticleAnimation<'a> {
    points: ArrayView3<'a, f64>,
    times: ArrayView1<'a, f64>,
    bounds: [[f64; 2]; 2],
    radius: f64,
    /// The speeds `[T, N]`, and the maximum of their colour bar.
    speeds: Option<(Array2<f64>, f64)>,
}

impl<'a> ParticleAnimation<'a> {
    pub fn new(data: &'a Dataset) -> Result<Self> {
        let bounds = view_array::<Ix2>(data, "bounds")?;
        let speeds = view_array::<Ix3>(data, "velocity").ok().map(|velocity| {
            let speeds = velocity.map_axis(Axis(2), |v| v[0].hypot(v[1]));
            let mut finite =
                Vec::from_iter(speeds.iter().copied().filter(|speed| speed.is_finite()));
            finite.push(0.0);
            let rank = (SPEED_QUANTILE * finite.len() as f64) as usize;
            (speeds, *finite.select_nth_unstable_by(rank, f64::total_cmp).1)
        });
        Ok(Self {
            points: view_array(data, "points")?,
            times: view_array(data, "times")?,
            bounds: [0, 1].map(|axis| [bounds[[axis, 0]], bounds[[axis, 1]]]),
            radius: data.array("spacing").map_or(0.0, |spacing| MARKER_RADIUS * spacing.sum()),
            speeds,
        })
    }

    fn plot_frame(&self, frame: usize) -> Panel<'_> {
        let points = self.points.index_axis(Axis(0), frame);
        let mut markers = ParticleMarkers::new(points, self.bounds).with_radius(self.radius);
        if let Some((speeds, max_speed)) = &self.speeds {
            markers = markers.with_colour_values(speeds.row(frame), "speed", [0.0, *max_speed]);
        }
        Panel::particles(markers).title(&format!("t = {}", Cell::from(self.times[frame])))
    }

    /// Plots the frames at these fractions of the duration.
    pub fn plot_frames<const N: usize>(&self, fractions: [f64; N]) -> [Panel<'_>; N] {
        let last_frame = (self.times.len() - 1) as f64;
        fractions.map(|fraction| self.plot_frame((fraction * last_frame).round() as usize))
    }

    pub fn render_gif(&self) -> Result<Vec<u8>> {
        let frames = sample_frames(self.times.len(), MAX_FRAMES);
        Ok(animate(frames.map(|frame| Figure::new([self.plot_frame(frame)])), FRAME_SECONDS)?)
    }
}
