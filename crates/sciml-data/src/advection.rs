//! The exact solution of u_t = −a u_x + ν u_xx from a point mass.

use crate::{
    Dataset, Error,
    checks::{check_size, require_finite, require_parameter, require_positive},
};
use ndarray::{Array1, Array2, ArrayView1, s};
use sciml_base::periodic::compute_minimum_image;
use std::f64::consts::PI;

/// Periodic images farther than this many pulse widths add less than 1e-21 of the peak.
const CUTOFF_WIDTHS: f64 = 7.0;

/// A pulse this many periods wide is constant to 1e-38.
const UNIFORM_WIDTH: f64 = 3.0;

/// A unit mass that starts at `origin`, and is advected and diffused:
///
/// u(x, t) = exp(−(x − x₀ − at)² / 4νt) / √(4πνt),
///
/// summed over its images if the line is periodic.
#[derive(Clone, Debug, PartialEq)]
pub struct AdvectionDiffusion {
    /// a.
    pub speed: f64,
    /// ν.
    pub diffusivity: f64,
    /// x₀.
    pub origin: f64,
    /// The period, or `None` for an infinite line.
    pub period: Option<f64>,
}

impl Default for AdvectionDiffusion {
    /// a = 1, ν = 0.1 and x₀ = 5, with period 30.
    fn default() -> Self {
        Self { speed: 1.0, diffusivity: 0.1, origin: 5.0, period: Some(30.0) }
    }
}

impl AdvectionDiffusion {
    /// The values at the positions `x`.
    pub fn evaluate_at(&self, x: ArrayView1<f64>, time: f64) -> Result<Array1<f64>, Error> {
        let width = self.compute_pulse_width(time)?;
        let pulse = |offset: f64| (-(offset / width).powi(2)).exp() / (width * PI.sqrt());
        x.iter().map(|&x| self.sum_images(x, time, width, pulse)).collect()
    }

    /// The means over the cells between increasing `edges`.
    pub fn compute_cell_averages(
        &self,
        edges: ArrayView1<f64>,
        time: f64,
    ) -> Result<Array1<f64>, Error> {
        let width = self.compute_pulse_width(time)?;
        let average = |(&left, &right): (&f64, &f64)| {
            let length = right - left;
            let is_valid = length > 0.0 && length <= self.period.unwrap_or(f64::MAX);
            require_parameter(
                is_valid,
                "a cell's length",
                length,
                "positive and at most the period",
            )?;
            // Evaluated on the decaying side, erfc keeps its relative accuracy in the tails.
            let tail =
                |offset: f64, side: f64| libm::erfc((offset.abs() + side * length / 2.0) / width);
            let mean = |offset| (tail(offset, -1.0) - tail(offset, 1.0)) / (2.0 * length);
            self.sum_images(left + length / 2.0, time, width, mean)
        };
        edges.iter().zip(edges.iter().skip(1)).map(average).collect()
    }

    /// The solution on the cells between `edges` at each of the `times`.
    ///
    /// The arrays are the cell centres `points` `[N]`, the values there `snapshots` `[T, N]`,
    /// `cell_averages` `[T, N]`, `edges` and `times`.
    pub fn generate_snapshots(
        &self,
        edges: ArrayView1<f64>,
        times: ArrayView1<f64>,
    ) -> Result<Dataset, Error> {
        require_parameter(
            edges.len() > 1,
            "the number of edges",
            edges.len() as f64,
            "at least 2",
        )?;
        check_size([2, times.len(), edges.len()])?;
        let centres = (&edges.slice(s![1..]) + &edges.slice(s![..-1])) / 2.0;
        let mut values = Array2::zeros((times.len(), centres.len()));
        let mut averages = values.clone();
        for (frame, &time) in times.iter().enumerate() {
            values.row_mut(frame).assign(&self.evaluate_at(centres.view(), time)?);
            averages.row_mut(frame).assign(&self.compute_cell_averages(edges, time)?);
        }
        let mut data = Dataset::with_version();
        data.insert("points", centres);
        data.insert("snapshots", values);
        data.insert("cell_averages", averages);
        data.insert("edges", edges.to_owned());
        data.insert("times", times.to_owned());
        Ok(data)
    }

    /// √(4νt), after validating the parameters.
    fn compute_pulse_width(&self, time: f64) -> Result<f64, Error> {
        require_positive("the time", time)?;
        require_positive("the diffusivity", self.diffusivity)?;
        require_finite("the speed", self.speed)?;
        require_finite("the origin", self.origin)?;
        self.period.map_or(Ok(()), |period| require_positive("the period", period))?;
        Ok(2.0 * self.diffusivity.sqrt() * time.sqrt())
    }

    fn sum_images(
        &self,
        x: f64,
        time: f64,
        width: f64,
        pulse: impl Fn(f64) -> f64,
    ) -> Result<f64, Error> {
        let offset = x - self.origin - self.speed * time;
        require_finite("the distance from a position to the pulse", offset)?;
        Ok(match self.period {
            None => pulse(offset),
            Some(period) if width > UNIFORM_WIDTH * period => 1.0 / period,
            Some(period) => {
                let (offset, image_count) = (
                    compute_minimum_image(offset, period),
                    (CUTOFF_WIDTHS * width / period) as i32 + 2,
                );
                (-image_count..=image_count)
                    .map(|image| pulse(offset + f64::from(image) * period))
                    .sum()
            }
        })
    }
}
