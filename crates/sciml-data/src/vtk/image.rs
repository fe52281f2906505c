//! Recovery of the origin and spacing of a uniform axis-aligned grid from its points.

use crate::mesh::unravel_index;
use ndarray::ArrayView2;

/// The maximum distance of a point from its grid position, as a fraction of the spacing. It admits
/// single-precision coordinates up to about 10⁴ spacings from zero.
const TOLERANCE: f64 = 1e-3;

/// The geometry of VTK's image data: point `index` is at `origin + index * spacing`.
pub(super) struct ImageGeometry {
    pub shape: [usize; 3],
    pub origin: [f64; 3],
    pub spacing: [f64; 3],
}

impl ImageGeometry {
    /// Fits the geometry to the `points` of a non-empty structured grid of `grid_shape`, in up to
    /// three dimensions. An error describes the first deviation from a uniform grid.
    pub fn from_points(points: ArrayView2<f64>, grid_shape: [usize; 3]) -> Result<Self, String> {
        let get_point = |row: usize| [0, 1, 2].map(|axis| *points.get((row, axis)).unwrap_or(&0.0));
        let origin = get_point(0);
        let mut image = Self { shape: [1; 3], origin, spacing: [1.0; 3] };
        let (mut stride, mut next_axis, mut min_spacing) = (1, 0, f64::INFINITY);
        // Each grid index maps to the axis along which it moves: a 2D grid may be in the xz plane.
        for count in grid_shape.into_iter().filter(|&count| count > 1) {
            let end = get_point(stride * (count - 1));
            let steps = [0, 1, 2].map(|axis| (end[axis] - origin[axis]) / (count - 1) as f64);
            let axis = (0..3).max_by(|&a, &b| steps[a].abs().total_cmp(&steps[b].abs()));
            let axis = axis.expect("there are three axes");
            if !steps[axis].is_normal() {
                return Err(format!("the grid has a spacing of {}", steps[axis]));
            }
            if axis < next_axis {
                let [faster, slower] = [next_axis - 1, axis].map(|axis| ["x", "y", "z"][axis]);
                return Err(format!("{faster} varies faster than {slower}"));
            }
            (image.shape[axis], image.spacing[axis]) = (count, steps[axis]);
            (stride, next_axis) = (stride * count, axis + 1);
            min_spacing = min_spacing.min(steps[axis].abs());
        }
        let tolerances = [0, 1, 2].map(|axis| match image.shape[axis] {
            1 => TOLERANCE * min_spacing,
            _ => TOLERANCE * image.spacing[axis].abs(),
        });
        for row in 0..points.nrows() {
            let (point, index) = (get_point(row), unravel_index(row, image.shape));
            let expected = [0, 1, 2].map(|a| origin[a] + index[a] as f64 * image.spacing[a]);
            if !(0..3).all(|axis| (point[axis] - expected[axis]).abs() <= tolerances[axis]) {
                return Err(format!("point {row} is at {point:?} instead of {expected:?}"));
            }
        }
        Ok(image)
    }
}
