//! Permutation of the axes of an array by their known lengths.

use crate::{Dataset, Error, Variable};
use ndarray::{ArrayD, ArrayViewD, Axis};

impl Dataset {
    /// The named array in row-major order, with one axis for each entry of `lengths`.
    ///
    /// An axis of known length is found wherever it lies, the other axes fill the `None` entries
    /// in order, and entries left over get length 1. So `[Some(t), Some(n)]` transposes snapshots
    /// saved as `[N, T]`, and `[None, Some(n), None]` makes `[S, N, C]` of `[N]`, `[S, N]` or
    /// `[S, N, C]`. Axes of equal length keep their order.
    pub fn get_oriented(
        &self,
        name: &str,
        lengths: &[Option<usize>],
    ) -> Result<ArrayD<f64>, Error> {
        Ok(self.get_variable(name)?.view_oriented(lengths)?.as_standard_layout().into_owned())
    }
}

impl Variable {
    /// As [`Dataset::get_oriented`], but a view, in any memory order.
    pub fn view_oriented(&self, lengths: &[Option<usize>]) -> Result<ArrayViewD<'_, f64>, Error> {
        orient_view(self.get_real_values()?.view(), lengths).ok_or_else(|| {
            let format_length =
                |length: &Option<usize>| length.map_or("any".into(), |n| n.to_string());
            let lengths: Vec<String> = lengths.iter().map(format_length).collect();
            self.create_shape_error(format!("[{}]", lengths.join(", ")))
        })
    }
}

fn orient_view<'a>(
    mut view: ArrayViewD<'a, f64>,
    lengths: &[Option<usize>],
) -> Option<ArrayViewD<'a, f64>> {
    let fits = |(&found, expected): (&usize, &Option<usize>)| expected.is_none_or(|n| n == found);
    if view.ndim() == lengths.len() && view.shape().iter().zip(lengths).all(fits) {
        return Some(view);
    }
    for axis in (0..view.ndim()).rev() {
        if view.shape()[axis] == 1 {
            view = view.remove_axis(Axis(axis));
        }
    }
    if view.ndim() > lengths.len() {
        return None;
    }
    while view.ndim() < lengths.len() {
        view.insert_axis_inplace(Axis(view.ndim()));
    }
    let mut unused: Vec<usize> = (0..view.ndim()).collect();
    let mut order = vec![None; lengths.len()];
    for (target_axis, length) in lengths.iter().enumerate() {
        if let Some(length) = *length {
            let matching = unused.iter().copied().filter(|&axis| view.shape()[axis] == length);
            let is_unique = lengths.iter().filter(|&&other| other == Some(length)).count() == 1;
            let axis = matching.min_by_key(|&axis| is_unique && axis != target_axis)?;
            unused.retain(|&other| other != axis);
            order[target_axis] = Some(axis);
        }
    }
    let mut unused = unused.into_iter();
    let order: Option<Vec<usize>> =
        order.into_iter().map(|axis| axis.or_else(|| unused.next())).collect();
    Some(view.permuted_axes(order?))
}
