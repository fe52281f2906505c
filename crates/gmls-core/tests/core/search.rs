use gmls_core::Cloud;
use ndarray::{Array2, ArrayView1, array};
use proptest::prelude::*;

use crate::fixtures::*;

/// Every (distance, row), over images up to two boxes away, in the documented order.
pub fn search_brute_force(
    points: &Array2<f64>,
    periods: &[f64],
    target: ArrayView1<f64>,
) -> Vec<(f64, u32)> {
    let mut centres = vec![target.to_owned()];
    for (axis, &period) in periods.iter().enumerate().filter(|(_, period)| **period > 0.0) {
        let moved = |centre: &ndarray::Array1<f64>, shift: i32| {
            let mut centre = centre.clone();
            centre[axis] -= f64::from(shift) * period;
            centre
        };
        centres =
            centres.iter().flat_map(|centre| (-2..=2).map(|shift| moved(centre, shift))).collect();
    }
    let mut all = Vec::new();
    for centre in centres {
        let square = |point: ArrayView1<f64>| {
            point.iter().zip(&centre).map(|(a, b)| (a - b) * (a - b)).sum::<f64>()
        };
        all.extend(points.outer_iter().map(square).zip(0..));
    }
    all.sort_by(|a, b| a.partial_cmp(b).unwrap());
    all.into_iter().map(|(square, row)| (square.sqrt(), row)).collect()
}

pub fn assert_matches_brute_force(
    points: &Array2<f64>,
    periods: &[f64],
    targets: &Array2<f64>,
    count: usize,
    radius: f64,
) {
    let cloud = Cloud::periodic(points.view(), periods).unwrap();
    let (nearest, within) = (
        cloud.nearest(targets.view(), count).unwrap(),
        cloud.within(targets.view(), radius).unwrap(),
    );
    for (row, target) in targets.outer_iter().enumerate() {
        let (distances, rows): (Vec<_>, Vec<_>) =
            search_brute_force(points, periods, target).into_iter().unzip();
        assert_eq!(
            (nearest.get_indices(row), nearest.get_distances(row)),
            (&rows[..count], &distances[..count])
        );
        assert_eq!(
            within.get_indices(row),
            &rows[..distances.partition_point(|&distance| distance <= radius)]
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn searches_equal_brute_force(
        len in 1..700usize, d in 1..=5usize, periodic in 0..=2usize, snapped: bool,
        fraction in 0.0..1.0f64, radius in 0.0..0.9f64, seed: u64,
    ) {
        // Snapping to eighths makes duplicates, ties and neighbours at exactly the radius.
        let snap = |x: f64| if snapped { (x * 8.0).floor() / 8.0 } else { x };
        let periods: Vec<f64> = (0..d).map(|axis| f64::from(axis < periodic)).collect();
        let count = 1 + (fraction.powi(3) * len as f64) as usize;
        let (points, targets) = (generate_random_points(len, d, seed).mapv(snap), generate_random_points(19, d, !seed).mapv(snap));
        assert_matches_brute_force(&points, &periods, &targets, count.min(len), snap(radius));
        if len < 100 {
            assert_matches_brute_force(&points, &periods, &points, count.min(len), snap(radius));
        }
    }
}

#[test]
fn many_dimensions_equal_brute_force() {
    for (len, d) in [(300, 7), (300, 16), (301, 17), (30_001, 17)] {
        assert_matches_brute_force(
            &generate_random_points(len, d, 1),
            &vec![0.0; d],
            &generate_random_points(11, d, 2),
            9,
            1.2,
        );
    }
}

#[test]
fn empty_cloud_and_empty_targets_give_empty_results() {
    let (none, one) = (Array2::<f64>::zeros((0, 2)), array![[0.0, 0.0]]);
    assert!(
        Cloud::new(none.view()).unwrap().within(one.view(), 1.0).unwrap().get_indices(0).is_empty()
    );
    assert!(Cloud::new(one.view()).unwrap().nearest(none.view(), 1).unwrap().is_empty());
}

#[test]
fn a_target_many_periods_from_a_slab_still_finds_its_nearest() {
    let cloud = Cloud::periodic(array![[0.25, 0.0], [0.5, -9.0]].view(), &[1.0, 0.0]).unwrap();
    for height in [100.0, 1e6] {
        let actual = cloud.nearest(array![[0.0, height]].view(), 2).unwrap();
        assert_eq!(actual.get_indices(0), [0, 0]);
        assert_eq!(
            actual.get_distances(0),
            [0.25f64, 0.75].map(|x| (x * x + height * height).sqrt())
        );
    }
    let many = Cloud::periodic(generate_random_points(300, 2, 1).view(), &[1.0, 0.0]).unwrap();
    assert_eq!(many.nearest(array![[0.0, 1e4]].view(), 200).unwrap().get_indices(0).len(), 200);
}

#[test]
fn nearest_search_is_exact_when_f32_keys_tie() {
    let (points, targets) = (generate_random_points(900, 3, 1), generate_random_points(20, 3, 2));
    for scale in [1e-30, 1e-21, 1e19, 1e40] {
        assert_matches_brute_force(&(&points * scale), &[0.0; 3], &(&targets * scale), 20, 0.0);
    }
    let far_apart = generate_random_points(100, 8, 3) * 1e22;
    let ring = Cloud::periodic(far_apart.view(), &[1e22; 8]).unwrap();
    assert_eq!(ring.nearest(far_apart.view(), 10).unwrap().get_indices(7)[0], 7);
    assert_matches_brute_force(&points, &[0.0; 3], &(targets + 3e4), 20, 0.0);
}
