//! `derive` on boundary layers, thin walls, scan lines and surfaces.

use std::{f64::consts::TAU, sync::Arc};

use sciml_workflow::{
    derive::{DeriveOperator, DeriveOptions},
    ndarray::{Array1, Array2, ArrayD, Axis, array, concatenate, s},
    sciml_data::{Connectivity, Dataset, EARTH_RADIUS, PointSet},
};

use crate::fixtures::*;

fn derive_values(data: &Dataset, operator: DeriveOperator) -> ArrayD<f64> {
    derive_field(data, &DeriveOptions::new([operator])).unwrap().outputs.remove(0).values
}

/// The quadrilaterals of lattices of `shape`, one after the other, or their triangles.
fn create_cells(
    [rows, columns]: [u32; 2],
    block_count: u32,
    is_split: bool,
) -> Option<Arc<Connectivity>> {
    let corners = (0..block_count * rows * columns)
        .filter(|it| it % columns + 1 < columns && it / columns % rows + 1 < rows);
    let quads = corners.map(|it| [it, it + columns, it + columns + 1, it + 1]);
    let (vertices, size, cell_type): (Vec<u32>, _, _) = match is_split {
        true => (quads.flat_map(|[a, b, c, d]| [a, b, c, a, c, d]).collect(), 3, 5),
        false => (quads.flatten().collect(), 4, 9),
    };
    let (offsets, cell_types) =
        ((0..=vertices.len()).step_by(size).collect(), vec![cell_type; vertices.len() / size]);
    Some(Arc::new(Connectivity::Unstructured { offsets, vertices, cell_types }))
}

#[test]
fn wall_gradients_hold_at_any_aspect_ratio_on_curved_walls() {
    for (dimension, aspect_ratio) in [(2, 30.0), (2, 1e5), (3, 1e3), (3, 1e5)] {
        let (first_height, along) = (0.05 / aspect_ratio, Array1::linspace(0.0, 0.55, 12));
        let heights =
            Array1::from_iter((0..25).map(|layer| first_height * (1.2f64.powi(layer) - 1.0) / 0.2));
        let mut points = create_lattice(&[along.clone(), heights, along][..dimension]);
        let (thickness, is_on_wall) = (30.0 * first_height, points.column(1).mapv(|y| y == 0.0));
        let values = points.column(1).mapv(|y| (y / thickness).tanh());
        // The wall is y = 0.1 sin(3x + 2z), so the gradient on it is along its normal.
        let phases = points.dot(&array![3.0, 0.0, 2.0].slice(s![..dimension]));
        points.column_mut(1).scaled_add(0.1, &phases.sin());
        let rows = Vec::from_iter((0..points.nrows()).filter(|&row| is_on_wall[row]));
        let expected = Array2::from_shape_fn((rows.len(), dimension), |(index, axis)| {
            [-0.3 * phases[rows[index]].cos(), 1.0, -0.2 * phases[rows[index]].cos()][axis]
                / thickness
        });
        let meshes = match dimension {
            2 => vec![None, create_cells([12, 25], 1, false), create_cells([12, 25], 1, true)],
            _ => {
                vec![None, Some(Arc::new(Connectivity::Structured { point_counts: [12, 25, 12] }))]
            }
        };
        for (index, connectivity) in meshes.into_iter().enumerate() {
            let mut data = create_samples(&points, &values);
            data.connectivity = connectivity;
            let gradient = derive_values(&data, DeriveOperator::Gradient).select(Axis(0), &rows);
            let error = compute_max_error(&gradient, &expected) * thickness;
            assert!(error < 0.02, "{error} in {dimension}D at {aspect_ratio}, mesh {index}");
        }
    }
}

#[test]
fn no_fit_crosses_a_thin_wall() {
    let upper = create_lattice(&[Array1::linspace(0.0, 1.0, 31), Array1::linspace(0.0, 0.5, 16)]);
    let points = concatenate![Axis(0), upper, &upper * &array![1.0, -1.0]];
    let jumps = Array1::from_shape_fn(points.nrows(), |row| f64::from(row < upper.nrows()));
    let mut data = create_samples(&points, &(points.sum_axis(Axis(1)) + jumps));
    data.connectivity = create_cells([31, 16], 2, false);
    let targets = PointSet::new(array![[0.5, 0.004], [0.41, -0.004], [0.3, 0.3]]);
    let default = DeriveOptions::new([DeriveOperator::Gradient]);
    for options in [
        DeriveOptions { targets: Some(targets), ..default.clone() },
        DeriveOptions { neighbours: Some(40), ..default.clone() },
        default,
    ] {
        let gradient = &derive_field(&data, &options).unwrap().outputs[0].values;
        assert!(compute_max_error(gradient, std::iter::repeat(&1.0)) < 1e-8);
    }
}

#[test]
fn scan_lines_and_dense_walls_are_accurate_and_keep_polynomials() {
    let lines = create_lattice(&[Array1::linspace(0.0, 1.0, 21), Array1::linspace(0.0, 1.0, 500)]);
    let mut irregular = lines.clone();
    irregular.column_mut(1).assign(&create_random_points(lines.nrows(), 1, 1).column(0));
    let wall = create_random_points(6000, 2, 2) * array![1.0, 0.0];
    let oblique = lines.dot(&array![[0.8, 0.6], [-0.6, 0.8]]);
    for points in
        [oblique, irregular, concatenate![Axis(0), create_random_points(1500, 2, 3), wall]]
    {
        let (values, expected) = evaluate_smooth_field(&points);
        let error = compute_relative_error(
            &derive_values(&create_samples(&points, &values), DeriveOperator::Gradient),
            &expected,
        );
        assert!(error < 0.015, "{error}");
        let quadratic = points.map_axis(Axis(1), |p| p[0] * p[0] + p[0] * p[1] - 3.0 * p[1]);
        let laplacian =
            derive_values(&create_samples(&points, &quadratic), DeriveOperator::Laplacian);
        assert!(compute_max_error(&laplacian, std::iter::repeat(&2.0)) < 1e-6);
    }
}

#[test]
fn a_sphere_with_rounded_coordinates_gets_the_laplace_beltrami_operator() {
    let directions = create_normal_noise(6000, 1).into_shape_with_order((2000, 3)).unwrap();
    let points = &directions / &directions.pow2().sum_axis(Axis(1)).sqrt().insert_axis(Axis(1));
    let harmonic = &points.column(0) * &points.column(1);
    let data = create_samples(&points.mapv(|x| (x * 1e4).round() / 1e4), &harmonic);
    assert!(
        compute_relative_error(
            &derive_values(&data, DeriveOperator::Laplacian),
            &(-6.0 * harmonic)
        ) < 0.03
    );
}

#[test]
fn a_plane_with_jitter_is_a_surface_but_a_slab_is_a_volume() {
    let points = create_random_points(1500, 3, 2) * array![1.0, 1.0, 1e-5];
    let values = evaluate_wave(&points);
    let laplacian = derive_values(&create_samples(&points, &values), DeriveOperator::Laplacian);
    assert!(compute_relative_error(&laplacian, &(-2.0 * TAU * TAU * values)) < 0.1);
    let gradient = derive_values(
        &create_samples(&points, &points.sum_axis(Axis(1))),
        DeriveOperator::Gradient,
    );
    assert!(compute_max_error(&gradient, std::iter::repeat(&1.0)) < 1e-5);
}

#[test]
fn longitude_and_latitude_get_spherical_operators() {
    let points =
        create_lattice(&[Array1::range(0.0, 360.0, 4.0), Array1::linspace(-60.0, 60.0, 61)]);
    let latitudes = points.column(1).to_radians();
    let mut data = create_dataset([
        ("lon", points.column(0).to_owned().into_dyn()),
        ("lat", points.column(1).to_owned().into_dyn()),
    ]);
    data.insert("u", latitudes.cos().insert_axis(Axis(1)).dot(&array![[30.0, 0.0]]));
    let vorticity = 60.0 / EARTH_RADIUS * latitudes.sin();
    assert!(compute_relative_error(&derive_values(&data, DeriveOperator::Curl), &vorticity) < 0.01);
    let harmonic = latitudes.cos() * points.column(0).to_radians().cos();
    data.insert("u", harmonic.clone());
    let expected = -2.0 / EARTH_RADIUS.powi(2) * harmonic;
    assert!(
        compute_relative_error(&derive_values(&data, DeriveOperator::Laplacian), &expected) < 0.02
    );
}
