//! A transport plan as line segments.

use ndarray::Array2;

use super::Transport;
use crate::cloud::Cloud;
use crate::error::{CloudSide, Result, require_shape};
use crate::geometry::Space;

impl Transport {
    /// The start and end points of each entry of the plan between these clouds, as `[entries, d]`.
    /// In a periodic box the end point is the nearest image.
    ///
    /// # Errors
    /// If the shapes of the clouds differ from those that the plan was computed for.
    pub fn compute_segments<'a, 'b>(
        &self,
        a: impl Into<Cloud<'a>>,
        b: impl Into<Cloud<'b>>,
    ) -> Result<[Array2<f64>; 2]> {
        let (a, b) = (a.into(), b.into());
        let space = Space::from_clouds(&a, &b)?;
        let d = space.get_dimension();
        require_shape(
            CloudSide::First,
            "points",
            a.points.get_shape(),
            &[self.potentials[0].len(), d],
        )?;
        require_shape(
            CloudSide::Second,
            "points",
            b.points.get_shape(),
            &[self.potentials[1].len(), d],
        )?;
        let (a, b, shape) = (a.points.to_vec(), b.points.to_vec(), (self.plan.len(), d));
        let starts = Array2::from_shape_fn(shape, |(k, axis)| a[self.plan[k].from * d + axis]);
        let ends = Array2::from_shape_fn(shape, |(k, axis)| b[self.plan[k].to * d + axis]);
        let mut moves = ends - &starts;
        space.wrap_points(moves.as_slice_mut().unwrap_or_default());
        Ok([starts.clone(), starts + moves])
    }
}
