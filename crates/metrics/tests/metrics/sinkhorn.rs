use approx::assert_relative_eq;
use metrics::{Error, Metric, Sinkhorn, compute_score, default_epsilon, sinkhorn_divergence};
use ndarray::{Array1, Axis, array};
use proptest::prelude::*;

use crate::fixtures::{Case, create_seeded_config, generate_cases, generate_uniform};

/// OTε between two sides of `case` by the textbook iteration on the whole kernel.
fn compute_entropic_cost(case: &Case, from: usize, to: usize, epsilon: f64) -> f64 {
    let kernel = case.compute_distances(from, to).mapv(|r| (-r * r / epsilon).exp());
    let (a, b) = (&case.weights[from], &case.weights[to]);
    let mut v = Array1::<f64>::ones(b.len());
    loop {
        let u = kernel.dot(&(&v * b)).recip();
        let sums = (&u * a).dot(&kernel);
        if ((&sums * &v - 1.0).abs() * b).sum() < 1e-9 {
            return epsilon * (a.dot(&u.ln()) + b.dot(&v.ln()));
        }
        v = if from == to { (u * v).sqrt() } else { sums.recip() };
    }
}

fn assert_matches_textbook(case: &Case, epsilon: f64) {
    let cost = |from, to| compute_entropic_cost(case, from, to, epsilon);
    let actual =
        sinkhorn_divergence(case.get_cloud(0), case.get_cloud(1), Sinkhorn::new(epsilon)).unwrap();
    let cross = cost(0, 1);
    let expected = cross - 0.5 * (cost(0, 0) + cost(1, 1));
    assert!(actual.marginal_error <= 1e-6);
    assert_relative_eq!(actual.entropic_cost, cross, max_relative = 1e-6, epsilon = 1e-10);
    assert_relative_eq!(actual.value, expected, max_relative = 1e-5, epsilon = 1e-9);
}

proptest! {
    #![proptest_config(create_seeded_config(60))]

    #[test]
    fn equals_the_textbook_iteration(case in generate_cases(50), fraction in 0.05..1.0) {
        let widest = case.compute_distances(0, 1).fold(0.1, |maximum, &r| r.max(maximum));
        assert_matches_textbook(&case, fraction * widest * widest);
    }

    #[test]
    fn converges_at_the_default_epsilon(case in generate_cases(300)) {
        let epsilon = default_epsilon(case.get_cloud(0), case.get_cloud(1)).unwrap();
        let actual = sinkhorn_divergence(case.get_cloud(0), case.get_cloud(1), Sinkhorn::new(epsilon)).unwrap();
        let exact = compute_score(case.get_cloud(0), case.get_cloud(1), Metric::W2).unwrap().powi(2);
        // The exact plan has a relative entropy of at most ln N.
        prop_assert!(actual.entropic_cost >= exact * (1.0 - 1e-6));
        prop_assert!(actual.entropic_cost <= exact + epsilon * 300_f64.ln());
    }
}

#[test]
fn truncation_over_the_tree_changes_nothing() {
    for periods in [vec![0.0, 0.0], vec![1.0, 1.0]] {
        let case = Case::new_unweighted(
            generate_uniform(610, 2, 1),
            generate_uniform(530, 2, 2).powf(1.3),
        );
        assert_matches_textbook(&Case { periods, ..case }, 0.008);
    }
}

#[test]
fn a_tight_tolerance_is_met() {
    let case = Case::new_unweighted(generate_uniform(300, 2, 1), generate_uniform(280, 2, 2));
    let settings = Sinkhorn::new(0.02).with_tolerance(1e-10);
    let actual = sinkhorn_divergence(case.get_cloud(0), case.get_cloud(1), settings).unwrap();
    assert!(actual.marginal_error <= 1e-10);
    assert_relative_eq!(
        actual.entropic_cost,
        compute_entropic_cost(&case, 0, 1, 0.02),
        epsilon = 1e-11
    );
}

#[test]
fn an_outlier_is_scored_or_rejected_early() {
    let (mut a, b) = (generate_uniform(500, 2, 1), generate_uniform(500, 2, 2));
    a[[0, 0]] = 1e3;
    let actual = sinkhorn_divergence(&a, &b, Sinkhorn::new(0.003)).unwrap();
    assert_relative_eq!(
        actual.value,
        compute_score(&a, &b, Metric::W2).unwrap().powi(2),
        epsilon = 0.02
    );
    // Now the outlier's cost is rounded by more than ε.
    a[[0, 0]] = 1e7;
    let rejection = sinkhorn_divergence(&a, &b, Sinkhorn::new(0.003));
    assert!(matches!(rejection, Err(Error::EpsilonTooSmall { .. })));
}

#[test]
fn a_small_divergence_keeps_its_relative_accuracy() {
    // For small displacements the divergence is quadratic in them.
    let (a, noise) = (generate_uniform(400, 2, 1), generate_uniform(400, 2, 2) - 0.5);
    let scaled = |size: f64| {
        let actual = sinkhorn_divergence(&a, &(&a + &noise * size), Sinkhorn::new(0.01));
        actual.unwrap().value / (size * size)
    };
    assert_relative_eq!(scaled(1e-5), scaled(3e-5), max_relative = 1e-3);
}

#[test]
fn a_large_epsilon_gives_the_squared_distance_between_the_means() {
    let (a, b) = (generate_uniform(200, 2, 1), generate_uniform(150, 2, 2).powf(2.0));
    let shift = a.mean_axis(Axis(0)).unwrap() - b.mean_axis(Axis(0)).unwrap();
    let actual = sinkhorn_divergence(&a, &b, Sinkhorn::new(1e40)).unwrap();
    assert_relative_eq!(actual.value, shift.dot(&shift), max_relative = 1e-6);
}

#[test]
fn a_shifted_copy_scores_the_squared_shift() {
    let a = generate_uniform(300, 2, 3);
    let actual = sinkhorn_divergence(&a, &(&a + &array![3.0, 4.0]), Sinkhorn::new(0.01)).unwrap();
    assert_relative_eq!(actual.value, 25.0, max_relative = 1e-10);
}
