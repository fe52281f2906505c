//! Spatial ordering of point sets, and a counting sort.

use sciml_base::spatial_order::sort_spatially;

use super::{LANES, Points};
use crate::statistics::compute_quantile;

/// The approximate size of the sample from which heuristics estimate properties of a cloud.
const SAMPLE_SIZE: usize = 128;

/// A cloud is diffuse if the median squared distance between neighbours in k-d order exceeds this
/// fraction of that between arbitrary pairs. At 5,000 points that happens from about seven
/// dimensions.
const DIFFUSE_FRACTION: f64 = 0.1;

impl Points {
    /// Whether these points, in k-d order, have so high an intrinsic dimension that a tree prunes
    /// little. A thin sheet does not, whatever its embedding dimension.
    pub fn is_diffuse(&self) -> bool {
        let typical = |partner: fn(usize, usize) -> usize| {
            let square = |k: usize| -> f64 {
                let other = self.get_point(partner(k, self.len()) % self.len());
                self.get_point(k).iter().zip(other).map(|(x, y)| (x - y).powi(2)).sum()
            };
            let mut squares: Vec<f64> =
                (0..self.len()).step_by(self.get_sample_step()).map(square).collect();
            compute_quantile(&mut squares, 0.5, |square| square)
        };
        self.dimension > 3
            && typical(|k, _| k ^ 1) > DIFFUSE_FRACTION * typical(|k, len| k + len / 2)
    }

    pub(super) fn get_sample_step(&self) -> usize {
        (self.len() / SAMPLE_SIZE) | 1
    }

    /// The same points in k-d order.
    pub fn to_sorted(&self) -> Self {
        self.to_sorted_with_leaf_size(1)
    }

    /// The same points in k-d order, but in any order within a block.
    pub fn to_sorted_by_block(&self) -> Self {
        self.to_sorted_with_leaf_size(LANES)
    }

    fn to_sorted_with_leaf_size(&self, run: usize) -> Self {
        let mut order: Vec<u32> = (0..self.len() as u32).collect();
        self.sort_indices(&mut order, run);
        self.select_points(&order)
    }

    /// Puts `indices` in k-d order, down to runs of `leaf_size` points.
    pub(super) fn sort_indices(&self, indices: &mut [u32], leaf_size: usize) {
        let (coordinates, dimension) = (&self.coordinates[..], self.dimension);
        sort_spatially(indices, dimension, leaf_size, move |index, axis| {
            coordinates[index * dimension + axis]
        });
    }
}

/// A counting sort of (key, value) `pairs`. Returns the values, and the start offset of each key
/// followed by the total count.
pub(crate) fn group_by_key(
    pairs: impl Iterator<Item = (u32, u32)> + Clone,
    keys: usize,
) -> (Vec<u32>, Vec<usize>) {
    let mut starts = vec![0; keys + 2];
    (pairs.clone()).for_each(|(key, _)| starts[key as usize + 2] += 1);
    (2..keys + 2).for_each(|k| starts[k] += starts[k - 1]);
    let mut values = vec![0; starts[keys + 1]];
    for (key, value) in pairs {
        values[starts[key as usize + 1]] = value;
        starts[key as usize + 1] += 1;
    }
    starts.pop();
    (values, starts)
}
