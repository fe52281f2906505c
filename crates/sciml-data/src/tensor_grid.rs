//! Recognition of points that form a rectilinear grid.

use ndarray::ArrayView2;

/// Each varying axis with its values, from the fastest to the slowest, if `points` lists a
/// rectilinear grid in such an order.
pub(crate) fn find_grid_axes(points: ArrayView2<f64>) -> Option<Vec<(usize, Vec<f64>)>> {
    let (mut axes, mut stride) = (Vec::<(usize, Vec<f64>)>::new(), 1);
    while stride < points.nrows() {
        let axis = (0..points.ncols()).find(|&axis| points[[stride, axis]] != points[[0, axis]])?;
        let is_on_line = |&row: &usize| {
            (0..points.ncols())
                .all(|other| other == axis || points[[row, other]] == points[[0, other]])
        };
        let rows = (0..points.nrows()).step_by(stride).take_while(is_on_line);
        let values = Vec::from_iter(rows.map(|row| points[[row, axis]]));
        if values.len() < 2 || axes.iter().any(|other| other.0 == axis) {
            return None;
        }
        stride *= values.len();
        axes.push((axis, values));
    }
    let is_on_grid = |(row, point): (usize, ndarray::ArrayView1<f64>)| {
        let (mut expected, mut index) = (points.row(0).to_vec(), row);
        for (axis, values) in &axes {
            (expected[*axis], index) = (values[index % values.len()], index / values.len());
        }
        point.iter().eq(&expected)
    };
    (stride == points.nrows() && points.outer_iter().enumerate().all(is_on_grid)).then_some(axes)
}
