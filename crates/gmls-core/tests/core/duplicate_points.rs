//! Duplicate targets are fitted once. Radii that differ in their last bits disable that, and so give
//! the reference results.

use gmls_core::{Cloud, Gmls, Operator, Stencils, Support};
use ndarray::{Array1, Array2, Axis, concatenate};

use crate::{fixtures::*, search::assert_matches_brute_force};

fn generate_with_duplicates(count: usize) -> Array2<f64> {
    concatenate![Axis(0), Array2::from_elem((count, 2), 0.43), generate_grid(&[10, 10], 0.5)]
}

fn generate_distinct_radii() -> Support {
    Support::Radii(std::iter::successors(Some(0.35f64), |r| Some(r.next_up())).take(140).collect())
}

#[test]
fn duplicates_are_grouped_only_with_equal_neumann_data() {
    let cloud = Cloud::new(generate_with_duplicates(40).view()).unwrap();
    let normals = Array2::from_shape_fn((140, 2), |(row, axis)| f64::from(row % 2 == axis));
    let (slopes, field) =
        (Array1::from_shape_fn(140, |row| (row % 3) as f64), generate_noise(&[140], 1));
    let [actual, expected] =
        [Support::Radii(vec![0.35; 140]), generate_distinct_radii()].map(|support| {
            let fit = Gmls::order(2).support(support).on(&cloud).neumann(normals.view()).unwrap();
            let weights = fit.stencils(Operator::Laplacian).unwrap();
            let fit = fit.with_normal_derivatives(slopes.view());
            let values = fit.evaluate(field.view(), Operator::Laplacian).unwrap();
            [values, weights.get_neumann_weights().unwrap().to_owned().into_dyn()]
        });
    assert!(actual.iter().zip(&expected).all(|(a, b)| compute_relative_error(a, b) < 1e-12));
}

#[test]
fn grouped_duplicates_match_separate_fits() {
    let cloud = Cloud::new(generate_with_duplicates(40).view()).unwrap();
    let [shared, separate] = [Support::Radius(0.35), generate_distinct_radii()]
        .map(|support| Gmls::order(2).support(support).on(&cloud));
    let (field, incoming) = (generate_noise(&[140, 2], 1), generate_noise(&[140, 2, 2], 2));

    let [actual, expected] =
        [&shared, &separate].map(|fit| fit.stencils(Operator::Gradient).unwrap());
    let actual: Stencils = serde_json::from_str(&serde_json::to_string(&actual).unwrap()).unwrap();
    let [products, true_products] = [&actual, &expected].map(|stencils| {
        [stencils.apply(field.view()).unwrap(), stencils.apply_transposed(incoming.view()).unwrap()]
    });
    assert!(products.iter().zip(&true_products).all(|(a, b)| compute_relative_error(a, b) < 1e-12));
    assert_eq!(actual.to_csr::<f64>().columns, expected.to_csr::<f64>().columns);

    let [actual, expected] = [&shared, &separate]
        .map(|fit| fit.backward(field.view(), Operator::Gradient, incoming.view()).unwrap());
    assert!(compute_relative_error(&actual.samples, &expected.samples) < 1e-11);
    assert!(compute_relative_error(&actual.sources, &expected.sources) < 1e-11);
    assert!(compute_relative_error(&actual.targets, &expected.targets) < 1e-11);
    assert!(compute_relative_error(&actual.radii, &expected.radii) < 1e-11);
    assert_eq!(
        shared.compute_diagnostics().unwrap().neighbours,
        separate.compute_diagnostics().unwrap().neighbours
    );
}

#[test]
fn stencil_size_is_linear_in_the_duplicate_count() {
    let size = |count| {
        let cloud = Cloud::new(generate_with_duplicates(count).view()).unwrap();
        let own = Gmls::order(2).support(Support::Radii(vec![0.35; cloud.len()]));
        let stencils =
            [Gmls::order(2), own].map(|it| it.stencils(&cloud, Operator::Laplacian).unwrap());
        serde_json::to_vec(&stencils).unwrap().len()
    };
    assert!(size(2000) < 5 * size(500));
}

#[test]
fn nearest_search_returns_the_lowest_rows_of_duplicates() {
    let points = generate_with_duplicates(400);
    assert_matches_brute_force(&points, &[0.0; 2], &points, 7, 0.1);
}
