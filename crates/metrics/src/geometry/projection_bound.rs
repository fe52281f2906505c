//! Projection of clouds onto a few axes. Projected distances are lower bounds on the full ones, and
//! in high dimensions a tree over the projection is far cheaper to build and to search.

use super::{CloudPair, Points, Space};

/// With this many axes, the spacing of even 100,000 points exceeds the displacement of a near copy.
pub(crate) const PROJECTED_AXES: usize = 8;

/// The spread of an axis is estimated from about this many points.
const SAMPLE_SIZE: usize = 16;

impl CloudPair {
    /// Whether a projection drops enough axes to save time.
    pub fn has_many_axes(&self) -> bool {
        self.a.dimension > 2 * PROJECTED_AXES
    }

    /// Both clouds on the axes along which the second has the largest spread. The `rows` of a
    /// projection are indices into the full cloud.
    pub fn to_projection(&self) -> Self {
        let mut spreads = vec![0.0; self.b.dimension];
        let sample = self.b.iter().step_by((self.b.len() / SAMPLE_SIZE) | 1);
        sample.reduce(|last, point| {
            for ((spread, x), y) in spreads.iter_mut().zip(point).zip(last) {
                *spread += (x - y).abs();
            }
            point
        });
        let mut axes: Vec<usize> = (0..spreads.len()).collect();
        axes.sort_by(|&a, &b| spreads[b].total_cmp(&spreads[a]));
        axes.truncate(PROJECTED_AXES);
        let along = |points: &Points| {
            let mut coordinates = Vec::with_capacity(points.len() * axes.len());
            points.iter().for_each(|x| coordinates.extend(axes.iter().map(|&axis| x[axis])));
            let (weights, rows) = (points.weights.clone(), (0..points.len() as u32).collect());
            Points { dimension: axes.len(), coordinates, weights, rows }
        };
        let periods = axes.iter().map(|&axis| self.space.periods[axis]).collect();
        Self {
            backend: None,
            a: along(&self.a),
            b: along(&self.b),
            zero_weight: Default::default(),
            space: Space { periods, ..self.space },
            unit: self.unit,
            progress: self.progress.clone(),
        }
    }
}
