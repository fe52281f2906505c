//! Spatial ordering and the wrapped forms of the minimum image, against their definitions.

use ndarray::{Array2, Axis};
use sciml_base::{
    dispatch_simd,
    periodic::{
        compute_minimum_image, compute_wrapped_distance, compute_wrapped_distances,
        wrap_coordinate_centred,
    },
    simd::fearless_simd::{f64x8, prelude::*},
    spatial_order::compute_spatial_order,
};

/// A Kronecker sequence in the unit cube, whose coordinates are distinct along each axis.
fn generate_points(point_count: usize, dimension: usize) -> Array2<f64> {
    Array2::from_shape_fn((point_count, dimension), |(row, axis)| {
        (row as f64 * (axis as f64 + 2.0).powf(0.3).exp()).fract()
    })
}

/// Checks that an axis-aligned plane separates the two halves of each cell.
fn assert_is_kd_tree(points: &Array2<f64>, rows: &[u32], leaf_size: usize) {
    if rows.len() <= leaf_size {
        return;
    }
    let (lower, upper) = rows.split_at(rows.len().next_power_of_two() / 2);
    let is_separated = points.axis_iter(Axis(1)).any(|x| {
        let lower_max = lower.iter().map(|&row| x[row as usize]).fold(f64::MIN, f64::max);
        // The keys of a small cell keep 17 bits of a coordinate.
        upper.iter().all(|&row| x[row as usize] >= lower_max - 1e-5)
    });
    assert!(is_separated, "cell of {} points in {}D", rows.len(), points.ncols());
    assert_is_kd_tree(points, lower, leaf_size);
    assert_is_kd_tree(points, upper, leaf_size);
}

#[test]
fn spatial_order_is_a_kd_tree_in_any_dimension() {
    for dimension in [1, 2, 3, 4, 16, 17] {
        for point_count in [0, 1, 9, 33, 64, 65, 5001] {
            for leaf_size in [0, 1, 8, 16] {
                let points = generate_points(point_count, dimension);
                let mut order = compute_spatial_order(points.view(), leaf_size);
                assert_is_kd_tree(&points, &order, leaf_size.max(1));
                order.sort_unstable();
                assert!(order.into_iter().eq(0..point_count as u32));
            }
        }
    }
}

#[test]
fn spatial_order_is_independent_of_scale_and_memory_layout() {
    let points = generate_points(700, 2);
    let expected = compute_spatial_order(points.view(), 8);
    for exponent in [-400, 400] {
        assert_eq!(compute_spatial_order((&points * 2f64.powi(exponent)).view(), 8), expected);
    }
    assert_eq!(compute_spatial_order(points.t().as_standard_layout().t(), 8), expected);
}

#[test]
fn duplicate_and_non_finite_coordinates_give_a_permutation() {
    for value in [0.5, f64::NAN, f64::INFINITY] {
        let points = generate_points(300, 2).mapv(|x| if x < 0.7 { value } else { x });
        let mut order = compute_spatial_order(points.view(), 8);
        order.sort_unstable();
        assert!(order.into_iter().eq(0..300));
    }
}

#[test]
fn wrapped_distance_equals_the_length_of_the_minimum_image() {
    for (period, wrapped_period) in [(2.0, 2.0), (0.0, f64::INFINITY)] {
        for x in (-40..40).map(|step| f64::from(step) / 8.0) {
            let expected = compute_minimum_image(x - 0.75, period).abs();
            let offset = wrap_coordinate_centred(x, period) - 0.75;
            assert_eq!(compute_wrapped_distance(offset, wrapped_period), expected);
            let lanes = dispatch_simd!(simd => {
                compute_wrapped_distances(simd, f64x8::splat(simd, offset), wrapped_period).to_array()
            });
            assert_eq!(lanes, [expected; 8]);
        }
    }
    assert_eq!(wrap_coordinate_centred(-1e-17, 1.0), -1e-17);
}
