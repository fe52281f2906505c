use std::f64::consts::TAU;

use gmls_core::{Cloud, Gmls, Surface};
use ndarray::{Array1, Array2, Axis, array, concatenate};

use crate::fixtures::*;

/// A spiral of evenly spread points, each moved a little.
fn generate_sphere(count: usize) -> Array2<f64> {
    let spiral = Array2::from_shape_fn((count, 3), |(row, axis)| {
        let (z, angle) =
            ((2 * row + 1) as f64 / count as f64 - 1.0, row as f64 * 2.399963229728653);
        [(1.0 - z * z).sqrt() * angle.cos(), (1.0 - z * z).sqrt() * angle.sin(), z][axis]
    });
    let moved = spiral + (generate_random_points(count, 3, 1) - 0.5) * 2.0 / (count as f64).sqrt();
    &moved / moved.pow2().sum_axis(Axis(1)).sqrt().insert_axis(Axis(1))
}

/// Points, outward normals, and the angles around the tube, of a torus of radii 2 and 1.
fn generate_torus(cells: [usize; 2], jitter: f64) -> (Array2<f64>, Array2<f64>, Array1<f64>) {
    let angles = generate_grid(&cells, jitter) * TAU;
    let at = |ring: f64| {
        Array2::from_shape_fn((angles.nrows(), 3), |(row, axis)| {
            let (around, across) = (angles[[row, 0]], angles[[row, 1]]);
            [
                (ring + across.cos()) * around.cos(),
                (ring + across.cos()) * around.sin(),
                across.sin(),
            ][axis]
        })
    };
    (at(2.0), at(0.0), angles.column(1).to_owned())
}

#[test]
fn laplace_beltrami_of_a_spherical_harmonic_converges_at_order_minus_one() {
    for order in 2..=5 {
        let error_at = |count| {
            let points = generate_sphere(count);
            let harmonic =
                sample_field(&points, |x| x[0] * x[1] * x[2] + x[2] * (5.0 * x[2] * x[2] - 3.0));
            let cloud = Cloud::new(points.view()).unwrap();
            let stencils = Surface::new(&cloud, &Gmls::order(order))
                .unwrap()
                .build_laplace_beltrami_stencils()
                .unwrap();
            (stencils.apply(harmonic.view()).unwrap() + harmonic * 12.0)
                .pow2()
                .mean()
                .unwrap()
                .sqrt()
        };
        let rate = (error_at(2000) / error_at(8000)).log2();
        assert!(rate > order as f64 - 1.15, "order {order} converges at {rate}");
    }
}

#[test]
fn a_torus_has_its_normals_curvatures_and_gradient() {
    let (points, normals, across) = generate_torus([140, 70], 0.7);
    let cloud = Cloud::new(points.view()).unwrap();
    // Tilted planes exercise the terms of the metric.
    let tilted = &normals + (generate_random_points(9800, 3, 1) - 0.5) * 0.3;
    for surface in [
        Surface::new(&cloud, &Gmls::order(5)),
        Surface::with_normals(&cloud, &Gmls::order(5), tilted.view()),
    ] {
        let surface = surface.unwrap();
        let ring = across.cos() / (across.cos() + 2.0);
        assert!(compute_relative_error(&surface.normals(), &normals) < 1e-3);
        assert!(compute_relative_error(&surface.gaussian_curvature(), &ring) < 1e-2);
        assert!(compute_relative_error(&surface.mean_curvature(), &((&ring + 1.0) / 2.0)) < 1e-2);
        let (height, upward) = (points.column(2), normals.column(2));
        let gradient = array![0.0, 0.0, 1.0] - &normals * &upward.insert_axis(Axis(1));
        assert!(
            compute_relative_error(
                &surface.build_gradient_stencils().unwrap().apply(height).unwrap(),
                &gradient
            ) < 1e-3
        );
        assert!(
            compute_relative_error(
                &surface.build_laplace_beltrami_stencils().unwrap().apply(height).unwrap(),
                &(-(ring + 1.0) * upward)
            ) < 1e-2
        );
    }
}

#[test]
fn scan_lines_and_repeated_vertices_keep_their_normals() {
    let (lines, normals, _) = generate_torus([60, 500], 0.0);
    let cloud = Cloud::new(lines.view()).unwrap();
    assert!(
        compute_relative_error(&Surface::new(&cloud, &Gmls::order(2)).unwrap().normals(), &normals)
            < 0.05
    );
    let repeated = concatenate(Axis(0), &[generate_sphere(600).view(); 6]).unwrap();
    let cloud = Cloud::new(repeated.view()).unwrap();
    assert!(
        compute_relative_error(
            &Surface::new(&cloud, &Gmls::order(2)).unwrap().normals(),
            &repeated
        ) < 0.05
    );
}
