use approx::assert_relative_eq;
use metrics::{
    Cloud, Cost, Sliced, optimal_transport, optimal_transport_with_costs, sliced_wasserstein,
};
use ndarray::{Array2, array, s};
use proptest::prelude::*;

use crate::fixtures::{
    Case, assert_optimal, create_seeded_config, generate_cases, generate_uniform, shuffle_rows,
    solve_and_certify,
};

/// The cheapest way to match the rows from `row` on with the columns that are not `taken`.
fn find_best_matching(costs: &Array2<f64>, row: usize, taken: u32) -> f64 {
    let free = (0..costs.ncols()).filter(|j| taken >> j & 1 == 0);
    let totals = free.map(|j| costs[[row, j]] + find_best_matching(costs, row + 1, taken | 1 << j));
    totals.reduce(f64::min).unwrap_or(0.0)
}

proptest! {
    #![proptest_config(create_seeded_config(150))]

    #[test]
    fn equals_the_best_of_all_permutations(n in 1..7_usize, d in 1..4_usize, p in 1.0..4.0, seed in 0..999_u64) {
        let case = Case::new_unweighted(generate_uniform(n, d, seed), generate_uniform(n, d, seed + 1));
        let best = find_best_matching(&case.compute_distances(0, 1).powf(p), 0, 0) / n as f64;
        assert_relative_eq!(solve_and_certify(&case, p).distance, best.powf(1.0 / p), max_relative = 1e-12);
        // Doubling every point changes no measure, but takes the other solver.
        let [a, b] = case.points;
        let doubled = Case::new_unweighted(a, ndarray::concatenate![ndarray::Axis(0), b, b]);
        assert_relative_eq!(solve_and_certify(&doubled, p).cost, best, max_relative = 1e-12);
    }

    #[test]
    fn every_plan_is_certified(case in generate_cases(400), p in prop::sample::select(vec![1.0, 2.0, 2.0, 1.5, 3.0])) {
        solve_and_certify(&case, p);
    }

    #[test]
    fn any_matrix_is_certified(case in generate_cases(120), shift in -1.0..1.0, seed in 0..999_u64) {
        let [a, b] = &case.weights;
        let costs = generate_uniform(a.len(), b.len(), seed).mapv(|c| (c * 30.0).floor() + 20.0 * shift);
        let transport = optimal_transport_with_costs(&costs, Some(a.view()), Some(b.view())).unwrap();
        assert_optimal(&transport, &case.weights, |i, j| costs[[i, j]]);
    }

    #[test]
    fn slicing_a_line_is_exact(case in generate_cases(60), p in 1.0..3.0) {
        let points = case.points.map(|points| points.slice(s![.., ..1]).to_owned());
        let case = Case { points, periods: vec![0.0], ..case };
        let settings = Sliced { cost: Cost::Power(p), directions: 3, seed: 1 };
        let sliced = sliced_wasserstein(case.get_cloud(0), case.get_cloud(1), settings).unwrap();
        assert_relative_eq!(sliced.powf(p), solve_and_certify(&case, p).cost, max_relative = 1e-10, epsilon = 1e-13);
    }
}

#[test]
fn a_long_line_is_certified() {
    let case =
        Case::new_unweighted(generate_uniform(3000, 1, 0), generate_uniform(1700, 1, 1).powi(2));
    for p in [1.0, 2.0, 3.5] {
        solve_and_certify(&case, p);
    }
}

#[test]
fn a_sliced_shift_is_its_length_over_root_dimension() {
    let a = generate_uniform(50, 3, 0);
    let b = &a + &array![1.0, 2.0, 2.0];
    let settings = Sliced { directions: 4000, ..Sliced::default() };
    let sliced = sliced_wasserstein(&a, &b, settings).unwrap();
    assert_relative_eq!(sliced, 3.0_f64.sqrt(), max_relative = 0.02);
}

#[test]
fn distant_clusters_are_solved_as_precisely_as_alone() {
    let (mut a, mut b) = (generate_uniform(700, 2, 1), generate_uniform(700, 2, 2));
    for far in [1, 300] {
        for points in [&mut a, &mut b] {
            points.slice_mut(s![..far, ..]).mapv_inplace(|x| x + 1e7);
        }
        for p in [1.0, 2.0] {
            let cost = |rows| {
                let (a, b) = (a.slice(rows), b.slice(rows));
                let transport = optimal_transport(a, b, Cost::Power(p)).unwrap();
                transport.cost * a.nrows() as f64
            };
            let separate = cost(s![..1, ..])
                + cost(s![far.., ..])
                + if far > 1 { cost(s![1..far, ..]) } else { 0.0 };
            assert_relative_eq!(cost(s![.., ..]), separate, max_relative = 1e-9);
        }
    }
}

#[test]
fn large_costs_forbid_pairs_without_loss_of_precision() {
    for (n, m) in [(90, 90), (120, 60)] {
        let case = Case::new_unweighted(generate_uniform(n, 2, 3), generate_uniform(m, 2, 4));
        let mut costs = case.compute_distances(0, 1);
        for ((i, j), cost) in costs.indexed_iter_mut() {
            *cost = if i % 3 == j % 3 { *cost } else { 1e30 };
        }
        let transport = optimal_transport_with_costs(&costs, None, None).unwrap();
        assert_optimal(&transport, &case.weights, |i, j| costs[[i, j]]);
        assert!(transport.cost < 1.0);
    }
}

#[test]
fn large_exponents_are_certified() {
    for (n, p) in [(100, 10.0), (400, 10.0), (400, 40.0)] {
        let transport = solve_and_certify(
            &Case::new_unweighted(generate_uniform(n, 2, 5), generate_uniform(n, 2, 6)),
            p,
        );
        assert!(
            transport.duality_gap <= 1e-8 * transport.cost,
            "{:e}",
            transport.duality_gap / transport.cost
        );
    }
}

#[test]
fn many_dimensions_are_certified_when_paths_grow_long_or_costs_are_not_stored() {
    for (n, m) in [(2500, 2500), (6000, 5600)] {
        solve_and_certify(
            &Case::new_unweighted(generate_uniform(n, 10, 1), generate_uniform(m, 10, 2)),
            2.0,
        );
    }
}

#[test]
fn near_copies_are_certified_at_every_noise_level() {
    for (n, dimension) in [(1, 30), (60, 30), (400, 30), (400, 2)] {
        for noise in [0.0, 1e-4, 0.03, 0.1, 1.0] {
            let a = generate_uniform(n, dimension, 1);
            let b = shuffle_rows(&(&a + generate_uniform(n, dimension, 2) * noise));
            let (case, periods) = (Case::new_unweighted(a, b), vec![1.0; dimension]);
            solve_and_certify(&case, 2.0);
            solve_and_certify(&Case { periods, ..case }, 1.0);
        }
    }
}

#[test]
fn masked_rows_keep_input_row_indices() {
    let a = array![[f64::NAN], [0.0], [5.0]];
    let present = array![false, true, true];
    let b = array![[6.0_f32], [1.0]];
    let transport = optimal_transport(Cloud::new(&a).mask(&present), &b, Cost::Euclidean).unwrap();
    let moves: Vec<_> = transport.plan.iter().map(|f| (f.from, f.to, f.mass)).collect();
    assert_eq!(moves, [(1, 1, 0.5), (2, 0, 0.5)]);
    assert_eq!(transport.distance, 1.0);
}

#[test]
fn segment_across_a_periodic_boundary_ends_at_the_nearest_image() {
    let (a, b) = (ndarray::array![[0.5, 1.0]], ndarray::array![[9.5, 7.0]]);
    let boxed = metrics::Cloud::new(&a).periodic(&[10.0, 0.0]);
    let transport = metrics::optimal_transport(&boxed, &b, metrics::Cost::Euclidean).unwrap();
    assert_eq!(
        transport.compute_segments(&boxed, &b).unwrap(),
        [a.clone(), ndarray::array![[-0.5, 7.0]]]
    );
}
