//! Extreme sizes, weights, scales and ties.

use approx::assert_relative_eq;
use metrics::{
    Cloud, Cost, Error, Kernel, Metric, Sinkhorn, Sliced, compute_score, hausdorff, mmd,
    sinkhorn_divergence,
};
use ndarray::{Array1, Array2, array, s};

use crate::fixtures::{Case, generate_grid, generate_uniform, shuffle_rows, solve_and_certify};

/// Every metric that needs no pairing, set for clouds of this `size`.
pub fn list_unpaired_metrics(size: f64) -> [Metric; 10] {
    [
        Metric::W1,
        Metric::W2,
        Metric::Wasserstein(Cost::Power(3.0)),
        Metric::Sliced(Sliced::default()),
        Metric::Sinkhorn(Sinkhorn::new(0.01 * size * size)),
        Metric::Mmd(Kernel::Gaussian(0.2 * size)),
        Metric::Mmd(Kernel::Laplacian(0.2 * size)),
        Metric::Hausdorff,
        Metric::HausdorffPercentile(95.0),
        Metric::Chamfer(Cost::Euclidean),
    ]
}

#[test]
fn unbalanced_sizes_reach_the_certified_optimum() {
    for (n, m, p) in [(1500, 50_000, 2.0), (5, 960, 1.0), (960, 5, 2.0), (1, 1, 2.0), (1, 700, 1.0)]
    {
        solve_and_certify(
            &Case::new_unweighted(generate_uniform(n, 2, 1), generate_uniform(m, 2, 2)),
            p,
        );
    }
}

#[test]
fn weights_are_normalised_and_zero_weights_have_no_effect() {
    let (mut a, b) = (generate_uniform(330, 2, 1), generate_uniform(300, 2, 2));
    a.slice_mut(s![300.., ..]).fill(50.0);
    let weights = Array1::from_shape_fn(330, |k| if k < 300 { 0.003_333_f32 } else { 0.0 });
    for metric in list_unpaired_metrics(1.0) {
        let weighted = compute_score(Cloud::new(&a).weights(&weights), &b, metric).unwrap();
        assert_eq!(weighted, compute_score(a.slice(s![..300, ..]), &b, metric).unwrap());
    }
}

#[test]
fn bad_weights_and_empty_sets_are_errors() {
    let (a, none) = (generate_uniform(3, 2, 1), generate_uniform(0, 2, 1));
    for metric in list_unpaired_metrics(1.0) {
        for bad in [-0.1, f64::NAN, f64::INFINITY] {
            let result = compute_score(&a, Cloud::new(&a).weights(&[1.0, 1.0, bad]), metric);
            assert!(matches!(result, Err(Error::Weight { row: 2, .. })));
        }
        let zero_weight = Cloud::new(&a).weights(&[0.0; 3]);
        assert!(matches!(compute_score(zero_weight, &a, metric), Err(Error::Empty { .. })));
        assert!(matches!(compute_score(&a, &none, metric), Err(Error::Empty { .. })));
    }
}

#[test]
fn values_are_equivariant_under_translation_and_scaling() {
    // On this lattice the shift by 1e8 is exact.
    let lattice = |x: f64| (x * 1e6).floor() / 1_048_576.0;
    for (n, m) in [(80, 80), (400, 350)] {
        let (a, b) =
            (generate_uniform(n, 2, 1).mapv(lattice), generate_uniform(m, 2, 2).mapv(lattice));
        for (shift, size) in [(1e8, 1.0), (0.0, 1e-9), (0.0, 1e-120), (0.0, 1e120)] {
            let (far_a, far_b) = (&a * size + shift, &b * size + shift);
            for (plain, moved) in
                list_unpaired_metrics(1.0).into_iter().zip(list_unpaired_metrics(size))
            {
                let unit = match plain {
                    Metric::Mmd(_) => 1.0,
                    Metric::Sinkhorn(_) => size * size,
                    _ => size,
                };
                let actual = compute_score(&far_a, &far_b, moved).unwrap() / unit;
                let tolerance = if matches!(plain, Metric::Sinkhorn(_)) { 1e-6 } else { 1e-10 };
                assert_relative_eq!(
                    actual,
                    compute_score(&a, &b, plain).unwrap(),
                    max_relative = tolerance
                );
            }
        }
    }
}

#[test]
fn a_tiny_displacement_of_a_unit_cloud_is_measured() {
    let a = generate_uniform(600, 2, 1);
    let b = shuffle_rows(&(&a + &array![6e-10, 8e-10]));
    for metric in [Metric::W1, Metric::W2, Metric::Hausdorff] {
        assert_relative_eq!(compute_score(&a, &b, metric).unwrap(), 1e-9, max_relative = 1e-6);
    }
}

#[test]
fn distance_of_shifted_grids_equals_the_shift() {
    for side in [10, 45] {
        for shift in [array![0.3, 0.4], array![2.0 / side as f64, 0.0], array![30.0, 30.0]] {
            let case = Case::new_unweighted(
                generate_grid(side),
                shuffle_rows(&(generate_grid(side) + &shift)),
            );
            for p in [1.0, 2.0] {
                let length = shift.dot(&shift).sqrt();
                assert_relative_eq!(
                    solve_and_certify(&case, p).distance,
                    length,
                    max_relative = 1e-10
                );
            }
        }
    }
}

#[test]
fn a_shuffled_copy_scores_zero() {
    let duplicates = Array2::ones((400, 2));
    for a in [
        generate_uniform(50, 2, 1),
        generate_uniform(1000, 3, 2),
        generate_uniform(300, 20, 3),
        generate_grid(25),
        duplicates,
    ] {
        let weights = generate_uniform(a.nrows(), 1, 4);
        let (b, moved) = (shuffle_rows(&a), shuffle_rows(&weights));
        for metric in list_unpaired_metrics(1.0).into_iter().chain([Metric::Mmd(Kernel::Energy)]) {
            assert_eq!(compute_score(&a, &b, metric).unwrap(), 0.0, "{metric:?}");
            let a = Cloud::new(&a).weights(weights.column(0));
            let b = Cloud::new(&b).weights(moved.column(0));
            assert_eq!(compute_score(a, b, metric).unwrap(), 0.0, "weighted {metric:?}");
        }
    }
}

#[test]
fn a_tiny_epsilon_converges_or_is_an_error() {
    let (a, b) = (generate_uniform(400, 2, 1), generate_uniform(400, 2, 2).powf(2.0));
    let settings = Sinkhorn::new(1e-4 * 2.0);
    let actual = sinkhorn_divergence(&a, &b, settings).unwrap();
    assert!(actual.marginal_error <= 1e-6);
    let exact = compute_score(&a, &b, Metric::W2).unwrap().powi(2);
    assert_relative_eq!(actual.value, exact, max_relative = 0.01);
    let truncated = sinkhorn_divergence(&a, &b, settings.with_max_iterations(5));
    assert!(matches!(truncated, Err(Error::NotConverged { .. })));
}

#[test]
fn unbiased_mmd_of_one_distribution_has_zero_mean() {
    let estimate = |seed: u64| {
        let (a, b) = (generate_uniform(40, 2, 2 * seed), generate_uniform(50, 2, 2 * seed + 1));
        mmd(&a, &b, Kernel::Gaussian(0.3)).unwrap().unbiased_squared.unwrap()
    };
    let estimates: Array1<f64> = (0..400).map(estimate).collect();
    assert!(estimates.iter().filter(|&&value| value < 0.0).count() > 150);
    assert!(estimates.mean().unwrap().abs() < 3.0 * estimates.std(1.0) / 20.0);
}

#[test]
fn hausdorff_witness_uses_input_row_indices() {
    let (mut a, mut b) = (generate_uniform(3000, 2, 1), generate_uniform(2000, 2, 2));
    a.row_mut(1234).assign(&array![1.5, 1.5]);
    b.row_mut(777).assign(&array![4.5, 5.5]);
    let present = Array1::from_shape_fn(3000, |row| row % 3 > 0);
    let witness = hausdorff(Cloud::new(&a).mask(&present), &b).unwrap();
    assert_eq!((witness.distance, witness.first, witness.second), (5.0, 1234, 777));
}
