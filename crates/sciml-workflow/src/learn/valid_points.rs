//! The points that a network sees: those that are not masked or NaN in every sample.

use ndarray::{Array3, ArrayView, ArrayView3, Axis, CowArray, RemoveAxis};

pub(crate) struct ValidPoints {
    /// `None` if all points are valid, or none is.
    rows: Option<Vec<usize>>,
    point_count: usize,
}

impl ValidPoints {
    /// From fields `[S, N, C]`.
    pub fn new(fields: ArrayView3<f64>) -> Self {
        let point_count = fields.dim().1;
        let is_valid = |&row: &usize| fields.index_axis(Axis(1), row).iter().any(|u| !u.is_nan());
        let rows = Vec::from_iter((0..point_count).filter(is_valid));
        Self { rows: (1..point_count).contains(&rows.len()).then_some(rows), point_count }
    }

    /// The valid entries along `axis`.
    pub fn select_along<'a, D: RemoveAxis>(
        &self,
        array: ArrayView<'a, f64, D>,
        axis: usize,
    ) -> CowArray<'a, f64, D> {
        match &self.rows {
            Some(rows) => array.select(Axis(axis), rows).into(),
            None => array.into(),
        }
    }

    /// Expands fields on the valid points to all points, with NaN at the others.
    pub fn expand_fields(&self, fields: Array3<f64>) -> Array3<f64> {
        let Some(rows) = &self.rows else { return fields };
        let mut expanded =
            Array3::from_elem((fields.dim().0, self.point_count, fields.dim().2), f64::NAN);
        for (&row, values) in rows.iter().zip(fields.axis_iter(Axis(1))) {
            expanded.index_axis_mut(Axis(1), row).assign(&values);
        }
        expanded
    }
}
