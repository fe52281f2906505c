use std::f64::consts::PI;

use approx::assert_relative_eq;
use metrics::{Cloud, Kernel, median_bandwidth, mmd, mmd_test};
use ndarray::{Array2, array};
use proptest::prelude::*;

use crate::fixtures::{Case, create_seeded_config, generate_cases, generate_uniform};

fn assert_matches_double_sums(case: &Case, kernel: Kernel) {
    let profile = |r: f64| match kernel {
        Kernel::Gaussian(s) => (-r * r / (2.0 * s * s)).exp(),
        Kernel::Laplacian(s) => (-r / s).exp(),
        Kernel::Energy => -r,
    };
    let w = &case.weights;
    let compute_chord = |gap: f64, period: f64| match kernel {
        _ if period == 0.0 => gap,
        Kernel::Gaussian(s) if period >= 17.0 * s => gap - period * (gap / period).round(),
        _ => period / PI * (PI * gap / period).sin(),
    };
    let sum = |i: usize, j: usize| {
        let (a, b) = (&case.points[i], &case.points[j]);
        let values = Array2::from_shape_fn((a.nrows(), b.nrows()), |(m, n)| {
            let chords =
                (0..a.ncols()).map(|k| compute_chord(a[[m, k]] - b[[n, k]], case.periods[k]));
            profile(chords.map(|chord| chord * chord).sum::<f64>().sqrt())
        });
        w[i].dot(&values.dot(&w[j]))
    };
    let distinct =
        |i: usize| (sum(i, i) - profile(0.0) * w[i].dot(&w[i])) / (1.0 - w[i].dot(&w[i]));
    let actual = mmd(case.get_cloud(0), case.get_cloud(1), kernel).unwrap();
    let cross = 2.0 * sum(0, 1);
    assert_relative_eq!(actual.biased_squared, sum(0, 0) + sum(1, 1) - cross, epsilon = 1e-12);
    let is_single = w.iter().any(|w| w.iter().filter(|&&w| w > 0.0).count() == 1);
    assert_eq!(actual.unbiased_squared.is_none(), is_single);
    if let Some(unbiased) = actual.unbiased_squared {
        assert_relative_eq!(unbiased, distinct(0) + distinct(1) - cross, epsilon = 1e-11);
    }
}

proptest! {
    #![proptest_config(create_seeded_config(60))]

    #[test]
    fn equals_the_double_sums(case in generate_cases(150), bandwidth in 0.01..2.0) {
        for kernel in [Kernel::Gaussian(bandwidth), Kernel::Laplacian(bandwidth), Kernel::Energy] {
            assert_matches_double_sums(&case, kernel);
        }
    }
}

#[test]
fn sums_span_panels_and_jobs() {
    let case = Case::new_unweighted(generate_uniform(1100, 2, 1), generate_uniform(1030, 2, 2));
    assert_matches_double_sums(&case, Kernel::Laplacian(0.1));
}

#[test]
fn the_quadrature_of_large_gaussian_sums_is_exact_to_rounding() {
    for (points, dimension, bandwidth) in [(400, 1, 0.003), (900, 2, 0.05), (900, 2, 3.0)] {
        let b = generate_uniform(points, dimension, 2).powf(2.0);
        let case = Case::new_unweighted(generate_uniform(points + 1, dimension, 1), b);
        assert_matches_double_sums(&case, Kernel::Gaussian(bandwidth));
    }
    // A box too large to matter makes the sums direct.
    let (a, b) = (generate_uniform(8000, 3, 1), generate_uniform(7000, 3, 2).powf(1.1));
    let clouds = [Cloud::new(&a), Cloud::new(&a).periodic(&[9.0; 3])];
    let [quadrature, direct] = clouds.map(|a| mmd(a, &b, Kernel::Gaussian(0.4)).unwrap());
    assert_relative_eq!(quadrature.biased_squared, direct.biased_squared, epsilon = 5e-15);
}

#[test]
fn the_median_heuristic_is_the_median_distance() {
    // The distances are 1, 2, 3, 4, 6 and 7.
    let median = median_bandwidth(&array![[0.0], [1.0]], &array![[3.0], [7.0]]).unwrap();
    assert_eq!(median, 3.5);
    // Two uniform points on a unit line lie within 1 − √½ of each other half the time.
    let median =
        median_bandwidth(&generate_uniform(9000, 1, 1), &generate_uniform(9000, 1, 2)).unwrap();
    assert_relative_eq!(median, 1.0 - 0.5_f64.sqrt(), max_relative = 0.01);
}

#[test]
fn the_permutation_test_finds_the_exact_p_value() {
    // Of the six partitions into two pairs, two keep the neighbours together.
    let (a, b) = (array![[0.0], [0.1]], array![[5.0], [5.1]]);
    let test = mmd_test(&a, &b, Kernel::Gaussian(1.0), 5000, 0).unwrap();
    assert_relative_eq!(test.p_value, 1.0 / 3.0, epsilon = 0.02);
}

#[test]
fn the_permutation_test_has_its_level_and_its_power() {
    let p_value = |seed: u64, shift: f64| {
        let (a, b) =
            (generate_uniform(150, 2, 2 * seed), generate_uniform(121, 2, 2 * seed + 1) + shift);
        mmd_test(&a, &b, Kernel::Energy, 99, seed).unwrap().p_value
    };
    let mean = (0..60).map(|seed| p_value(seed, 0.0)).sum::<f64>() / 60.0;
    assert_relative_eq!(mean, 0.5, epsilon = 0.1);
    assert_eq!(p_value(0, 0.2), 0.01);
}
