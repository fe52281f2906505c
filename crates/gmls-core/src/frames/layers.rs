//! Coordinates that follow the layers of a boundary-layer mesh.
//!
//! If a neighbourhood consists of equally long columns, its coordinates are the column's position
//! and the layer's height. They form an exact tensor product, so with product weights the curvature
//! of the wall, which may exceed the cell height by far, does not leak into normal derivatives.

use crate::{
    Basis,
    least_squares::{PolynomialFit, dot},
    principal_axes::{PrincipalAxes, Vector, add_scaled, normalise_vector},
};

/// Two points are in one column if the tangent of the angle to its direction is below this.
const MAX_COLUMN_SLOPE: f64 = 0.3;

/// The members of each column, from the lowest along `direction`.
fn group_columns(offsets: &[Vector], direction: Vector) -> Vec<Vec<usize>> {
    let mut columns = Vec::<Vec<usize>>::new();
    for (index, &offset) in offsets.iter().enumerate() {
        let is_aligned = |column: &&mut Vec<usize>| {
            let difference = add_scaled(offset, -1.0, offsets[column[0]]);
            dot(&difference, &difference)
                < (1.0 + MAX_COLUMN_SLOPE.powi(2)) * dot(&difference, &direction).powi(2)
        };
        match columns.iter_mut().find(is_aligned) {
            Some(column) => column.push(index),
            None => columns.push(vec![index]),
        }
    }
    let get_height = |index: &usize| dot(&offsets[*index], &direction);
    columns
        .iter_mut()
        .for_each(|column| column.sort_by(|a, b| get_height(a).total_cmp(&get_height(b))));
    columns
}

/// ξ [neighbour, axis], with the height last; `None` unless the `offsets` form layers. `wall` has
/// the monomials of the layers' shape.
pub(super) fn compute_layer_coordinates(offsets: &[Vector], wall: &Basis) -> Option<Vec<f64>> {
    let find_nearest = |origin: Vector, excluded: Option<usize>| {
        let measure = |index: &usize| {
            let difference = add_scaled(offsets[*index], -1.0, origin);
            dot(&difference, &difference)
        };
        (0..offsets.len())
            .filter(|&index| Some(index) != excluded)
            .min_by(|a, b| measure(a).total_cmp(&measure(b)))
    };
    let own = find_nearest([0.0; 3], None)?;
    let direction = normalise_vector(add_scaled(
        offsets[find_nearest(offsets[own], Some(own))?],
        -1.0,
        offsets[own],
    ));
    let (columns, width) = (group_columns(offsets, direction), wall.get_dimension());
    let layer_count = columns[0].len();
    if layer_count < 3
        || columns.len() < 3usize.pow(width as u32)
        || columns.iter().any(|it| it.len() != layer_count)
    {
        return None;
    }
    let reference = columns.iter().position(|column| column.contains(&own))?;
    let own_layer = columns[reference].iter().position(|&index| index == own)?;
    let heights = Vec::from_iter(columns.iter().map(|it| dot(&offsets[it[own_layer]], &direction)));
    let feet = Vec::from_iter(
        columns
            .iter()
            .zip(&heights)
            .map(|(it, height)| add_scaled(offsets[it[own_layer]], -height, direction)),
    );
    let positions = PrincipalAxes::new(&feet).whiten_offsets(&feet, width);
    // A target between the columns is at another height above its layer than the nearest sample.
    let mut shift = 0.0;
    if feet[reference] != [0.0; 3] {
        let (centre, residuals) = PolynomialFit::new(wall, &positions, &vec![1.0; feet.len()])
            .compute_residuals(&heights);
        shift = centre - (heights[reference] - residuals[reference]);
    }
    let levels =
        Vec::from_iter(columns[reference].iter().map(|&it| dot(&offsets[it], &direction) + shift));
    let spread = (dot(&levels, &levels) / layer_count as f64).sqrt();
    let mut coordinates = vec![0.0; offsets.len() * (width + 1)];
    for (column, position) in columns.iter().zip(positions.chunks(width)) {
        for (&index, level) in column.iter().zip(&levels) {
            let point = &mut coordinates[index * (width + 1)..][..=width];
            point[..width].copy_from_slice(position);
            point[width] = level / spread;
        }
    }
    Some(coordinates)
}
