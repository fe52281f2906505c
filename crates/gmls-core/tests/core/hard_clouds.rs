//! Ill-conditioned and degenerate clouds, with default settings.

use std::f64::consts::TAU;

use gmls_core::{Cloud, Error, Gmls, Kernel, Operator, Support, UnsolvedCause};
use ndarray::{Array1, Array2, Axis, array, concatenate, s};

use crate::{fixtures::*, search::assert_matches_brute_force};

fn evaluate_wave(point: &[f64]) -> f64 {
    (3.0 * point[0]).sin() * (2.0 * point[1] + 0.3).cos()
}

fn rotate_points(points: &Array2<f64>) -> Array2<f64> {
    points.dot(&array![[0.8, 0.6], [-0.6, 0.8]])
}

fn list_unsolved(points: &Array2<f64>, targets: &Array2<f64>) -> Vec<(usize, UnsolvedCause)> {
    let cloud = Cloud::new(points.view()).unwrap();
    let actual =
        Gmls::default().on(&cloud).at(targets.view()).unwrap().compute_diagnostics().unwrap();
    actual
        .unsolved
        .iter()
        .map(|unsolved_target| (unsolved_target.target, unsolved_target.cause))
        .collect()
}

#[test]
fn a_wall_of_points_has_the_neighbours_of_brute_force() {
    let mut points = generate_random_points(6000, 2, 1);
    points.slice_mut(s![..4000, 0]).fill(0.25);
    assert_matches_brute_force(
        &points,
        &[0.0, 0.0],
        &points.slice(s![..;97, ..]).to_owned(),
        12,
        0.02,
    );
    assert!(compute_reproduction_error(&points, 2) < 1e-7);
}

#[test]
fn duplicates_within_an_ulp_count_as_one_neighbour() {
    let base = generate_grid(&[15, 15], 0.5);
    let mut near_duplicates = Array2::from_elem((300, 2), 0.5f64);
    for ((row, axis), x) in near_duplicates.indexed_iter_mut() {
        *x = f64::from_bits(x.to_bits() + [row % 3, row / 3 % 3][axis] as u64);
    }
    let all_repeated = concatenate(Axis(0), &[base.view(); 12]).unwrap();
    for points in
        [concatenate![Axis(0), base, base.mapv(f64::next_up), near_duplicates], all_repeated]
    {
        for order in [2, 4] {
            assert!(compute_reproduction_error(&points, order) < 1e-9);
        }
        let field = sample_field(&points, evaluate_wave);
        assert!(
            compute_relative_error(
                &estimate_laplacian(&points, &field, 4).unwrap(),
                &(field * -13.0)
            ) < 0.05
        );
    }
}

#[test]
fn repeating_every_point_changes_no_radius() {
    for cells in [&[30][..], &[12, 12], &[6, 6, 6], &[4; 4]] {
        let base = generate_grid(cells, 0.5);
        let repeated = concatenate(Axis(0), &[base.view(); 6]).unwrap();
        let radii = |points: &Array2<f64>| {
            let gmls = Gmls::order(1).support(Support::Nearest { count: 12, factor: 1.6 });
            gmls.on(&Cloud::new(points.view()).unwrap()).compute_diagnostics().unwrap().radius
        };
        assert_eq!(radii(&repeated), radii(&base).repeat(6));
    }
}

#[test]
fn map_coordinates_and_tiny_clouds_give_the_same_derivatives() {
    // On a lattice of 2⁻²⁰ the shift is exact.
    let points = generate_grid(&[30, 30], 0.7).mapv(|x| (x * 1048576.0).round() / 1048576.0);
    let field = sample_field(&points, evaluate_wave);
    let reference = estimate_laplacian(&points, &field, 2).unwrap();
    assert!(
        compute_relative_error(
            &estimate_laplacian(&(&points + array![5e5, 4e6]), &field, 2).unwrap(),
            &reference
        ) < 1e-12
    );
    assert!(
        compute_relative_error(
            &(estimate_laplacian(&(&points * 1e-9), &field, 2).unwrap() * 1e-18),
            &reference
        ) < 1e-10
    );
}

#[test]
fn an_outlier_is_unsolved_and_affects_no_other_target() {
    let points = generate_random_points(3000, 2, 1);
    let reference = estimate_laplacian(&points, &sample_field(&points, evaluate_wave), 2).unwrap();
    for outlier in [array![[1e7, 1e7]], array![[0.5, -1e7]]] {
        let all = concatenate![Axis(0), points, outlier];
        let actual = estimate_laplacian(&all, &sample_field(&all, evaluate_wave), 2).unwrap();
        assert!(actual[3000].is_nan());
        assert!(compute_relative_error(&actual.slice(s![..3000]), &reference) < 1e-10);
    }
}

#[test]
fn thousandfold_grading_is_accurate_with_small_neighbourhoods() {
    let polar = generate_grid(&[110, 100], 0.7);
    let points = Array2::from_shape_fn(polar.dim(), |(row, axis)| {
        1000f64.powf(-polar[[row, 0]]) * (TAU * polar[[row, 1]] - axis as f64 * TAU / 4.0).cos()
    });
    let field = sample_field(&points, evaluate_wave);
    assert!(
        compute_relative_error(&estimate_laplacian(&points, &field, 4).unwrap(), &(field * -13.0))
            < 0.02
    );
    assert!(compute_reproduction_error(&points, 2) < 1e-5);
    let neighbours = Gmls::default()
        .on(&Cloud::new(points.view()).unwrap())
        .compute_diagnostics()
        .unwrap()
        .neighbours;
    assert!(neighbours.iter().sum::<usize>() < 16 * points.nrows());
}

#[test]
fn a_dense_patch_in_a_coarse_cloud_is_accurate() {
    let points = concatenate![
        Axis(0),
        generate_grid(&[20, 20], 0.5),
        generate_grid(&[60, 60], 0.5) * 0.003 + 0.5
    ];
    assert!(compute_reproduction_error(&points, 2) < 1e-5);
    let field = sample_field(&points, evaluate_wave);
    assert!(
        compute_relative_error(&estimate_laplacian(&points, &field, 2).unwrap(), &(field * -13.0))
            < 0.4
    );
    assert_eq!(list_unsolved(&points, &(generate_grid(&[30, 30], 0.0) * 0.1 + 0.45)), []);
}

#[test]
fn scan_lines_and_boundary_layers_grow_their_neighbourhoods() {
    let lines = generate_grid(&[400, 8], 0.0);
    let perturbed = &lines + generate_random_points(3200, 2, 1) * 1e-5;
    let layer = generate_grid(&[30, 60], 0.0) * array![1.0, 0.04];
    for points in [
        rotate_points(&lines),
        rotate_points(&layer),
        perturbed,
        layer,
        generate_grid(&[200, 4, 4], 0.0),
    ] {
        assert!(compute_reproduction_error(&points, 2) < 1e-8);
        let field = sample_field(&points, |x| x[0].exp() + x[1].exp());
        assert!(
            compute_relative_error(&estimate_laplacian(&points, &field, 2).unwrap(), &field) < 0.2
        );
    }
    assert!(compute_reproduction_error(&lines, 4) < 1e-9);
    assert_eq!(list_unsolved(&lines, &(generate_random_points(200, 2, 1) * 0.8 + 0.1)), []);
}

#[test]
fn rounded_scan_lines_still_trigger_radius_growth() {
    let lines = rotate_points(&generate_grid(&[500, 10], 0.0));
    let field = sample_field(&lines, |x| x[0].exp() + x[1].exp());
    let rounded = lines.mapv(|x| (x * 1e3).round() / 1e3);
    // A fit within one line would divide the rounding by its own square, and be off by thousands.
    let actual = compute_relative_error(&estimate_laplacian(&rounded, &field, 2).unwrap(), &field);
    assert!(actual < 20.0, "{actual}");
}

#[test]
fn degenerate_cloud_error_names_the_line_or_circle() {
    for count in [12, 300, 50_000] {
        let along = generate_random_points(count, 1, 1);
        let line = Array2::from_shape_fn((count, 2), |(row, axis)| {
            along[[row, 0]] * [1.0, 0.3][axis] + 0.1
        });
        let circle = Array2::from_shape_fn((count, 2), |(row, axis)| {
            (TAU * (along[[row, 0]] - axis as f64 / 4.0)).cos()
        });
        let level = &line * array![1.0, 0.0];
        let saved = |points: &Array2<f64>| points.mapv(|x| (x * 1e6).round() / 1e6);
        for (points, word) in [
            (saved(&line), "line"),
            (saved(&circle), "circle"),
            (line, "line"),
            (level, "line"),
            (circle, "circle"),
        ] {
            let error = estimate_laplacian(&points, &Array1::zeros(count), 2).unwrap_err();
            assert!(
                error.to_string().starts_with(&format!("all points lie on one {word}")),
                "{count}: {error}"
            );
        }
    }
}

#[test]
fn too_few_points_are_an_error_with_both_counts() {
    for actual in [0, 1, 5] {
        let error =
            estimate_laplacian(&generate_random_points(actual, 2, 1), &Array1::zeros(actual), 2)
                .unwrap_err();
        assert_eq!(
            error,
            Error::TooFewPoints { found: actual, required: 6, order: 2, dimension: 2 }
        );
    }
}

#[test]
fn minimal_clouds_reproduce_polynomials_at_all_points() {
    for (points, order) in [
        (generate_grid(&[3, 3], 0.0), 2),
        (generate_grid(&[3], 0.0), 2),
        (generate_grid(&[3, 3, 3], 0.0), 2),
        (generate_grid(&[5, 5], 0.0), 4),
        (generate_random_points(6, 2, 1), 2),
    ] {
        assert!(compute_reproduction_error(&points, order) < 1e-10);
    }
}

#[test]
fn a_neighbour_at_exactly_the_radius_counts_on_every_path() {
    for d in [1, 2, 3, 4] {
        let points = (generate_grid(&vec![5; d], 0.0) * 5.0).floor();
        assert_matches_brute_force(&points, &vec![0.0; d], &points, 2, 2.0);
        let cloud = Cloud::new(points.view()).unwrap();
        let listed = cloud.within(points.view(), 2.0).unwrap();
        let fit = Gmls::order(1).support(Support::Radius(2.0)).kernel(Kernel::Power(0)).on(&cloud);
        let stencils = fit.stencils(Operator::Value).unwrap();
        assert!(
            (0..cloud.len())
                .all(|row| stencils.get_stencil(row).unwrap().0.len()
                    == listed.get_indices(row).len())
        );
    }
}

#[test]
fn periodic_boundary_is_as_accurate_as_the_interior() {
    let mut points = generate_grid(&[40, 40], 0.3);
    for (row, x) in [(0, 0.0), (40, 1.0), (80, -1e-17)] {
        points[[row, 0]] = x;
    }
    points.slice_mut(s![200..;3, 0]).mapv_inplace(|x| x - 5.0);
    let field = sample_field(&points, |x| (TAU * x[0]).sin());
    let cloud = Cloud::periodic(points.view(), &[1.0, 1.0]).unwrap();
    let wrapped = cloud.to_points();
    assert!(wrapped.iter().all(|x| (0.0..1.0).contains(x)));
    let at_boundary = Gmls::order(4).evaluate(&cloud, field.view(), Operator::Laplacian).unwrap();
    // Shifted by half a period, the same points lie in the interior.
    let moved = Cloud::periodic((&wrapped + 0.5).view(), &[1.0, 1.0]).unwrap();
    let inside = Gmls::order(4).evaluate(&moved, field.view(), Operator::Laplacian).unwrap();
    assert!(compute_relative_error(&at_boundary, &inside) < 1e-10);
    assert!(compute_relative_error(&at_boundary, &(field * -TAU * TAU)) < 1e-3);
}

#[test]
fn a_radius_over_half_the_period_includes_every_image() {
    let points = generate_random_points(30, 2, 1);
    assert_matches_brute_force(&points, &[1.0, 1.0], &points, 30, 1.4);
    let (gmls, field) = (Gmls::order(2).support(Support::Radius(0.9)), generate_noise(&[30], 2));
    let periodic = gmls.evaluate(
        &Cloud::periodic(points.view(), &[1.0, 0.0]).unwrap(),
        field.view(),
        Operator::Laplacian,
    );
    let tiled =
        concatenate![Axis(0), points, &points - array![1.0, 0.0], &points + array![1.0, 0.0]];
    let open = gmls.evaluate(
        &Cloud::new(tiled.view()).unwrap(),
        concatenate![Axis(0), field, field, field].view(),
        Operator::Laplacian,
    );
    assert!(compute_relative_error(&periodic.unwrap(), &open.unwrap().slice(s![..30])) < 1e-10);
    assert!(
        Cloud::periodic(points.view(), &[1.0, 1.0]).unwrap().within(points.view(), 1e9).is_err()
    );
}

#[test]
fn a_neighbourhood_of_5000_points_is_not_truncated() {
    let (points, field) = (generate_random_points(5000, 2, 1), generate_noise(&[5000], 2));
    let cloud = Cloud::new(points.view()).unwrap();
    let gmls = Gmls::order(0).kernel(Kernel::Power(0)).support(Support::Radius(2.0));
    let stencils =
        gmls.on(&cloud).at(array![[0.5, 0.5]].view()).unwrap().stencils(Operator::Value).unwrap();
    assert_eq!(stencils.get_stencil(0).unwrap().0.len(), 5000);
    approx::assert_relative_eq!(
        stencils.apply(field.view()).unwrap()[0],
        field.mean().unwrap(),
        max_relative = 1e-12
    );
    assert_matches_brute_force(&points, &[0.0, 0.0], &generate_random_points(3, 2, 2), 5000, 2.0);
}

#[test]
fn a_coordinate_that_is_not_finite_is_an_error_that_names_the_row() {
    for bad in [f64::NAN, f64::INFINITY, -1e200] {
        let mut points = generate_random_points(50, 2, 1);
        let cloud = Cloud::new(points.view()).unwrap();
        points[[17, 1]] = bad;
        assert!(
            Cloud::new(points.view()).unwrap_err().to_string().starts_with("row 17 of the points")
        );
        assert!(
            Gmls::default()
                .on(&cloud)
                .at(points.view())
                .unwrap_err()
                .to_string()
                .starts_with("row 17 of the targets")
        );
    }
}

#[test]
fn targets_far_outside_or_deep_in_a_hole_are_unsolved() {
    let square = generate_grid(&[60, 60], 0.5);
    let kept: Vec<usize> = (0..3600)
        .filter(|&row| (square[[row, 0]] - 0.5).hypot(square[[row, 1]] - 0.5) > 0.25)
        .collect();
    let points = square.select(Axis(0), &kept);
    let targets = array![
        [0.1, 0.1],
        [1.0, 1.0],
        [0.5, 0.26],
        [0.5, 0.5],
        [1.2, 0.5],
        [3.0, 3.0],
        [-1e9, 0.0]
    ];
    assert_eq!(
        list_unsolved(&points, &targets),
        [3, 4, 5, 6].map(|row| (row, UnsolvedCause::Outside))
    );
    assert_eq!(
        list_unsolved(
            &generate_random_points(2000, 1, 1),
            &(generate_grid(&[20_000], 0.0) * 0.99 + 0.005)
        ),
        []
    );

    let cloud = Cloud::new(points.view()).unwrap();
    let at = |targets: &Array2<f64>| {
        Gmls::default().on(&cloud).at(targets.view())?.evaluate(points.column(0), Operator::Value)
    };
    assert_eq!(
        at(&targets).unwrap().mapv(f64::is_nan),
        array![false, false, false, true, true, true, true].into_dyn()
    );
    assert_eq!(at(&(targets + 50.0)).unwrap_err(), Error::TargetsOutside { targets: 7 });
}

#[test]
fn masked_points_are_solved_in_gaps_but_not_extrapolated() {
    let points = generate_grid(&[40, 40], 0.0);
    let cell = |row: usize| (row % 40, row / 40);
    let in_gap = |(x, y): (usize, usize)| (9..12).contains(&x) && (19..22).contains(&y);
    let mut field = sample_field(&points, |x| x[0] * x[0]);
    for row in (0..1600).filter(|&row| cell(row).0 >= 30 || in_gap(cell(row))) {
        field[row] = f64::NAN;
    }
    for (row, actual) in estimate_laplacian(&points, &field, 2).unwrap().iter().enumerate() {
        match cell(row) {
            (..=30, _) => assert!((actual - 2.0).abs() < 1e-8, "{:?}", cell(row)),
            (32.., _) | (31, 1..39) => assert!(actual.is_nan(), "{:?}", cell(row)),
            _ => {}
        }
    }
}

#[test]
fn padding_rows_use_one_fit_and_duplicate_outliers_are_all_listed() {
    let outliers = array![[1e7, 1e7], [1e7, 1e7]];
    let points =
        concatenate![Axis(0), outliers, generate_grid(&[20, 20], 0.5), Array2::zeros((300_000, 2))];
    let (cloud, field) =
        (Cloud::new(points.view()).unwrap(), sample_field(&points, |x| x[0] * x[0]));
    let actual =
        Gmls::default().on(&cloud).evaluate_all(field.view(), &[Operator::Laplacian]).unwrap();
    assert_eq!(
        actual.unsolved.iter().map(|unsolved_target| unsolved_target.target).collect::<Vec<_>>(),
        [0, 1]
    );
    assert!(compute_max_abs(&(&actual.values[0].slice(s![2..]) - 2.0)) < 1e-6);
}

#[test]
fn an_outlier_does_not_make_a_uniform_line_degenerate() {
    for count in [20, 200, 256] {
        let points = concatenate![
            Axis(0),
            generate_grid(&[count], 0.0) * count as f64 / 16.0,
            array![[1e7]]
        ];
        let actual =
            estimate_laplacian(&points, &sample_field(&points, |x| x[0] * x[0]), 2).unwrap();
        assert!(compute_max_abs(&(&actual.slice(s![..count]) - 2.0)) < 1e-8);
    }
}
