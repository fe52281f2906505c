//! The cell widths and the fits of the levels, which the CPU and the GPU share.

use gmls_core::{Kernel, Support};

use super::Gmls;

/// The support radii of fits from a coarse cloud, in its cell widths: onto itself, and onto the
/// next finer cloud.
const COARSE_RADIUS: f64 = 2.2;
const INTERPOLATION_RADIUS: f64 = 1.6;
/// The support radius of a fit onto a coarse cloud from the next finer one, in coarse cell widths.
const RESTRICTION_RADIUS: f64 = 1.3;

/// In a liquid, density varies by a few percent and velocity differs little between neighbours.
pub(super) const FEATURE_GAIN: f32 = 4.0;

/// Combines a cell's indices into one key.
pub(super) const CELL_KEY_FACTOR: i64 = 0x9E37_79B9_7F4B;

/// The cell width along each axis: a period contains an integer number of cells.
pub(super) fn fit_cells_to_box(cell_width: f64, periods: &[f64]) -> Vec<f64> {
    let fit_cell = |&period: &f64| match period > 0.0 {
        true => period / (period / cell_width).round().max(1.0),
        false => cell_width,
    };
    periods.iter().map(fit_cell).collect()
}

/// The distinct source and target levels of the layers, and those of the particles' own fit.
pub(super) fn list_distinct_pairs(level_pairs: &[[usize; 2]]) -> Vec<[usize; 2]> {
    let mut pairs = [level_pairs, &[[0, 0]]].concat();
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}

impl Gmls {
    pub(super) fn get_cell_width(&self, level: usize) -> f64 {
        self.coarsening.powi(level as i32)
    }

    /// The fit from the points of one level to those of another.
    pub(super) fn configure_fit(
        &self,
        [source, target]: [usize; 2],
        periods: &[f64],
    ) -> gmls_core::Gmls {
        let radius = match source.cmp(&target) {
            std::cmp::Ordering::Equal if source == 0 => self.radius,
            std::cmp::Ordering::Equal => COARSE_RADIUS * self.get_cell_width(source),
            std::cmp::Ordering::Greater => INTERPOLATION_RADIUS * self.get_cell_width(source),
            std::cmp::Ordering::Less => RESTRICTION_RADIUS * self.get_cell_width(target),
        };
        // A radius beyond one period would only list the same points again.
        let radius = periods.iter().copied().filter(|&period| period > 0.0).fold(radius, f64::min);
        gmls_core::Gmls::order(self.order).kernel(Kernel::Wendland).support(Support::Radius(radius))
    }

    /// The scale of a level's moments: the kernel's integral in 2D, and an adequate approximation in
    /// 1D and 3D.
    pub(super) fn compute_kernel_integral(&self, level: usize, dimension: usize) -> f32 {
        let radius = if level == 0 { self.radius } else { RESTRICTION_RADIUS * self.coarsening };
        (0.6 * radius).powi(dimension as i32).max(1.0) as f32
    }
}
