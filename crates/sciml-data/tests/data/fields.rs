use crate::assert_error_contains;
use ndarray::{Array2, Axis};
use sciml_data::fields::{RandomFields, jittered_grid, uniform_cloud};

fn assert_close(actual: &Array2<f64>, expected: &Array2<f64>, tolerance: f64) {
    let norm = |array: &Array2<f64>| array.pow2().sum().sqrt();
    assert!(norm(&(actual - expected)) < tolerance * norm(expected));
}

#[test]
fn operators_agree_with_finite_differences_and_fields_are_periodic() {
    const STEP: f64 = 1e-4;
    for lengths in [&[2.0][..], &[1.0, 3.0], &[1.0, 2.0, 1.5]] {
        let fields = RandomFields::new(3, lengths, 0.5, 1).unwrap();
        let points = uniform_cloud(150, lengths, 2).unwrap();
        let shifted = |axis, by| {
            let mut moved = points.clone();
            moved.column_mut(axis).mapv_inplace(|x| x + by);
            fields.values(moved.view()).unwrap()
        };
        let (u, gradient) = (shifted(0, 0.0), fields.compute_gradient(points.view()).unwrap());
        let mut laplacian = Array2::zeros(u.dim());
        for (axis, &length) in lengths.iter().enumerate() {
            let (ahead, behind) = (shifted(axis, STEP), shifted(axis, -STEP));
            assert_close(
                &gradient.index_axis(Axis(2), axis).to_owned(),
                &((&ahead - &behind) / (2.0 * STEP)),
                1e-5,
            );
            assert_close(&shifted(axis, length), &u, 1e-12);
            laplacian += &((ahead + behind - 2.0 * &u) / (STEP * STEP));
        }
        assert_close(&fields.compute_laplacian(points.view()).unwrap(), &laplacian, 1e-5);
        let burgers = 0.1 * laplacian - u * gradient.sum_axis(Axis(2));
        assert_close(&fields.burgers(points.view(), 0.1).unwrap(), &burgers, 1e-5);
    }
}

#[test]
fn variance_is_the_sum_of_the_squared_amplitudes() {
    let point = uniform_cloud(1, &[1.0], 0).unwrap();
    let u = RandomFields::new(20_000, &[1.0], 0.1, 3).unwrap().values(point.view()).unwrap();
    let expected: f64 = (0..20).map(|k| (-0.2 * f64::from(k * k)).exp()).sum();
    assert!((u.pow2().mean().unwrap() / expected - 1.0).abs() < 0.04);
}

#[test]
fn jittered_grid_has_one_point_in_each_cell_and_follows_its_seed() {
    let grid = |seed| jittered_grid(&[4, 5], &[4.0, 5.0], 1.0, seed).unwrap();
    let mut cells: Vec<_> =
        grid(1).rows().into_iter().map(|p| p[0] as usize + 4 * p[1] as usize).collect();
    assert!(!cells.is_sorted());
    cells.sort_unstable();
    assert!(cells.into_iter().eq(0..20));
    assert_eq!(grid(1), grid(1));
    assert_ne!(grid(1), grid(2));
}

#[test]
fn errors_name_the_invalid_parameter() {
    assert_error_contains(RandomFields::new(1, &[1.0], 0.0, 0), "alpha");
    assert_error_contains(RandomFields::new(1, &[1.0; 3], 1e-300, 0), "at most");
    assert_error_contains(uniform_cloud(1, &[f64::NAN], 0), "side");
}
