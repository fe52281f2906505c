//! Subsamples and robust statistics.

use ndarray::Array2;

use crate::Cloud;

/// The standard deviation of a normal distribution over its median absolute value.
pub(super) const DEVIATION_PER_MEDIAN: f64 = 1.4826;

/// At most `count` indices below `len`, at uneven strides so that they do not align with a lattice.
pub(crate) fn select_probes(len: usize, count: usize) -> Vec<usize> {
    let count = count.min(len);
    let select_index = |probe: usize| {
        let [start, end] = [probe, probe + 1].map(|edge| edge * len / count);
        start + ((probe as f64 * 0.618_033_988_75).fract() * (end - start) as f64) as usize
    };
    (0..count).map(select_index).collect()
}

/// 0 if there are no values other than NaN.
pub(crate) fn compute_median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values.into_iter().filter(|value| !value.is_nan()));
    let middle = values.len() / 2;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

impl Cloud {
    /// The sources at these indices of the spatial order.
    pub(crate) fn gather_sorted_points(&self, indices: &[usize]) -> Array2<f64> {
        Array2::from_shape_fn((indices.len(), self.get_dimension()), |(probe, axis)| {
            self.index.cells.get_coordinate(indices[probe], axis)
        })
    }

    /// Up to `count` rows that are spread over the sources, and their points.
    pub(crate) fn select_probe_points(&self, count: usize) -> (Vec<usize>, Array2<f64>) {
        let indices = select_probes(self.index.len(), count);
        let rows = indices.iter().map(|&index| self.index.cells.rows[index] as usize).collect();
        (rows, self.gather_sorted_points(&indices))
    }
}
