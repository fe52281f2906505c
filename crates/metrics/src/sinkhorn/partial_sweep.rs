//! The results of the parallel jobs of a sweep.

use crate::geometry::Lanes;

/// The result of one job of a sweep: a value for each of its rows, and its partial column sums.
pub(super) struct PartialSweep {
    pub rows: Vec<f64>,
    pub columns: Vec<Lanes>,
}

/// The values of all rows, and the sums of all `columns`.
pub(super) fn combine_partials(parts: Vec<PartialSweep>, columns: usize) -> (Vec<f64>, Vec<f64>) {
    let (mut rows, mut sums) = (Vec::new(), vec![0.0; columns]);
    for part in parts {
        rows.extend(part.rows);
        (sums.iter_mut().zip(part.columns.as_flattened())).for_each(|(sum, part)| *sum += part);
    }
    (rows, sums)
}
