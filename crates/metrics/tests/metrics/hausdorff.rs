use approx::assert_relative_eq;
use metrics::{Cost, chamfer, directed_hausdorff, hausdorff, nearest_distances};
use ndarray::{Array2, array};
use proptest::prelude::*;

use crate::fixtures::{Case, create_seeded_config, generate_cases, generate_uniform, shuffle_rows};

/// Row and nearest distance of each point of one side that has weight.
fn search_brute_force(case: &Case, from: usize) -> Vec<(usize, f64)> {
    let distances = case.compute_distances(from, 1 - from);
    let present =
        |side: usize| (0..case.weights[side].len()).filter(move |&k| case.weights[side][k] > 0.0);
    let find_minimum = |i| present(1 - from).map(|j| distances[[i, j]]).fold(f64::MAX, f64::min);
    present(from).map(|i| (i, find_minimum(i))).collect()
}

fn assert_matches_all_pairs(case: &Case) {
    let (a, b) = (case.get_cloud(0), case.get_cloud(1));
    let expected = [search_brute_force(case, 0), search_brute_force(case, 1)];
    let actual = nearest_distances(&a, &b).unwrap();
    let actual: Vec<_> =
        actual.iter_first_to_second().chain(actual.iter_second_to_first()).collect();
    assert_eq!(actual.len(), expected.concat().len());
    for (actual, expected) in actual.iter().zip(expected.concat()) {
        assert_eq!(actual.0, expected.0);
        assert_relative_eq!(actual.1, expected.1, epsilon = 1e-14);
    }
    let [forward, backward] =
        [0, 1].map(|side| expected[side].iter().fold(0.0, |maximum, p| p.1.max(maximum)));
    let witnesses = [directed_hausdorff(&a, &b), hausdorff(&a, &b)].map(Result::unwrap);
    for (witness, expected) in witnesses.into_iter().zip([forward, forward.max(backward)]) {
        let (x, y) = (case.points[0].row(witness.first), case.points[1].row(witness.second));
        assert_relative_eq!(witness.distance, expected, epsilon = 1e-14);
        assert_relative_eq!(case.compute_distance(x, y), expected, epsilon = 1e-14);
    }
    let mean = |side: usize| {
        expected[side].iter().map(|&(k, r)| case.weights[side][k] * r * r).sum::<f64>()
    };
    let actual = chamfer(&a, &b, Cost::SquaredEuclidean).unwrap();
    assert_relative_eq!(actual, mean(0) + mean(1), epsilon = 1e-13);
}

proptest! {
    #![proptest_config(create_seeded_config(100))]

    #[test]
    fn equals_the_search_over_all_pairs(case in generate_cases(600)) {
        assert_matches_all_pairs(&case);
    }
}

#[test]
fn large_clouds_equal_the_search_over_all_pairs() {
    assert_matches_all_pairs(&Case::new_unweighted(
        generate_uniform(9000, 3, 1),
        generate_uniform(300, 3, 2),
    ));
    assert_matches_all_pairs(&Case::new_unweighted(
        generate_uniform(300, 2, 3) * 1.1,
        generate_uniform(9000, 2, 4),
    ));
}

#[test]
fn many_dimensions_equal_the_search_over_all_pairs() {
    let a = generate_uniform(203, 40, 1);
    for b in [
        generate_uniform(150, 40, 2),
        shuffle_rows(&(&a + generate_uniform(203, 40, 3) * 0.01)),
        shuffle_rows(&a),
    ] {
        let mut case = Case::new_unweighted(a.clone(), b);
        assert_matches_all_pairs(&case);
        case.periods = (0..40).map(|axis| f64::from(axis % 2)).collect();
        case.weights[0][0] = 0.0;
        case.weights[0] *= 203.0 / 202.0;
        assert_matches_all_pairs(&case);
    }
}

#[test]
fn percentiles_interpolate_between_ranks() {
    // The distances are 0, 1, 2, 3, 4 one way and 0 the other.
    let a = Array2::from_shape_fn((5, 1), |(k, _)| k as f64);
    let distances = nearest_distances(&a, &array![[0.0]]).unwrap();
    assert_relative_eq!(distances.percentile(95.0).unwrap(), 3.8);
    assert_relative_eq!(distances.pooled_percentile(95.0).unwrap(), 3.75);
    assert_eq!(distances.compute_directed_percentile(50.0).unwrap(), 2.0);
    assert_eq!(distances.percentile(100.0).unwrap(), 4.0);
}
