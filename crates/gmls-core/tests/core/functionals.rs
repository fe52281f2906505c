//! Integrals as samples and targets, vector spaces, and the Neumann constraint.

use gmls_core::{Cloud, Error, Gmls, Integrals, Operator, Space};
use ndarray::{Array1, Array2, Array3, ArrayView1, ArrayView2, Axis, array, s, stack};

use crate::fixtures::*;

/// Small simplices around random centres.
fn generate_simplices(count: usize, vertices: usize, d: usize) -> Array3<f64> {
    let offsets =
        generate_noise(&[count, vertices, d], 2).into_dimensionality::<ndarray::Ix3>().unwrap();
    offsets * 0.1 + generate_random_points(count, d, 1).insert_axis(Axis(1))
}

/// The mean of a quadratic over a k-simplex, by the rule on its vertices and its centroid.
fn compute_quadratic_mean(polynomial: &Polynomial, simplex: ArrayView2<f64>) -> f64 {
    let at = |point: ArrayView1<f64>| polynomial.evaluate_derivative(&[], &point.to_vec());
    let n = simplex.nrows() as f64;
    (simplex.outer_iter().map(at).sum::<f64>() / n
        + n * at(simplex.mean_axis(Axis(0)).unwrap().view()))
        / (n + 1.0)
}

#[test]
fn averages_over_simplices_are_exact_as_samples_and_as_targets() {
    for (vertices, d) in [(2, 1), (2, 2), (3, 2), (3, 3), (4, 3)] {
        let (elements, polynomial) =
            (generate_simplices(300, vertices, d), Polynomial::new(d, 2, 1));
        let means: Array1<f64> = elements
            .outer_iter()
            .map(|simplex| compute_quadratic_mean(&polynomial, simplex))
            .collect();
        let cells = Integrals::simplices(elements.view()).unwrap().averages();
        let centres = cells.centres().to_owned();
        let cloud = Cloud::new(centres.view()).unwrap();
        let (fit, values) =
            (Gmls::order(2).on(&cloud), polynomial.sample_derivative(&centres, &[]));
        assert!(
            compute_relative_error(
                &fit.evaluate(values.view(), cells.clone().into()).unwrap(),
                &means
            ) < 1e-11
        );
        let stencils = fit.sampled_by(&cells).stencils(Operator::Value).unwrap();
        assert!(compute_relative_error(&stencils.apply(means.view()).unwrap(), &values) < 1e-11);
    }
}

#[test]
fn polygons_and_boxes_integrate_high_orders_exactly() {
    // An L of three unit squares, which is not convex, listed clockwise and padded.
    let l_shape = array![[[2., 1.], [2., 0.], [0., 0.], [0., 2.], [1., 2.], [1., 1.], [1., 1.]]];
    let points = generate_random_points(400, 2, 1) * 2.0;
    let (cloud, field) =
        (Cloud::new(points.view()).unwrap(), sample_field(&points, |x| x[0].powi(3) * x[1]));
    let integrate = |cells: Integrals| {
        let fit = Gmls::order(4).on(&cloud).at(cells.centres()).unwrap();
        fit.evaluate(field.view(), cells.into()).unwrap()[0]
    };
    approx::assert_relative_eq!(
        integrate(Integrals::from_polygons(l_shape.view()).unwrap()),
        2.375,
        max_relative = 1e-9
    );
    let square = Integrals::boxes(array![[0.0, 1.0]].view(), array![[2.0, 2.0]].view()).unwrap();
    approx::assert_relative_eq!(integrate(square), 6.0, max_relative = 1e-9);
}

#[test]
fn fluxes_and_circulations_reproduce_the_vector_field() {
    for (d, vertices, flux) in [(2, 2, true), (3, 3, true), (2, 2, false), (3, 2, false)] {
        let elements = generate_simplices(900, vertices, d);
        let parts: Vec<_> = (0..d).map(|seed| Polynomial::new(d, 2, seed as u64)).collect();
        let integral = |element: ArrayView2<f64>| {
            let (a, b) =
                (&element.row(1) - &element.row(0), &element.row(vertices - 1) - &element.row(0));
            let direction = |c: usize| match (flux, d) {
                (false, _) => a[c],
                (true, 2) => [a[1], -a[0]][c],
                _ => (a[(c + 1) % 3] * b[(c + 2) % 3] - a[(c + 2) % 3] * b[(c + 1) % 3]) / 2.0,
            };
            (0..d).map(|c| direction(c) * compute_quadratic_mean(&parts[c], element)).sum::<f64>()
        };
        let integrals: Array1<f64> = elements.outer_iter().map(integral).collect();
        let build =
            if flux { Integrals::from_face_fluxes } else { Integrals::from_edge_circulations };
        let elements = build(elements.view()).unwrap();
        let cloud = Cloud::new(elements.centres()).unwrap();
        let field = Array2::from_shape_fn((900, d), |(row, c)| {
            parts[c].evaluate_derivative(&[], &elements.centres().row(row).to_vec())
        });
        let fit = Gmls::order(2).on(&cloud);
        assert!(
            compute_relative_error(
                &fit.stencils(elements.clone().into()).unwrap().apply(field.view()).unwrap(),
                &integrals
            ) < 1e-10
        );
        let fit = fit.sampled_by(&elements);
        assert!(
            compute_relative_error(
                &fit.evaluate(integrals.view(), Operator::Value).unwrap(),
                &field
            ) < 1e-9
        );
        assert!(
            compute_relative_error(
                &fit.stencils(Operator::Value).unwrap().apply(integrals.view()).unwrap(),
                &field
            ) < 1e-9
        );
    }
}

#[test]
fn fluxes_on_a_staggered_grid_give_the_divergence() {
    let centres = generate_grid(&[12, 12], 0.0);
    let face = |from: [f64; 2], to: [f64; 2]| {
        let end = |corner: [f64; 2]| &centres + array![corner[0], corner[1]] / 24.0;
        stack![Axis(1), end(from), end(to)]
    };
    let faces =
        ndarray::concatenate![Axis(0), face([1., -1.], [1., 1.]), face([1., 1.], [-1., 1.])];
    let faces = Integrals::from_face_fluxes(faces.view()).unwrap().averages();
    // The field (x², y²) is constant along each face.
    let fluxes = Array1::from_shape_fn(288, |row| faces.centres()[[row, row / 144]].powi(2));
    let cloud = Cloud::new(faces.centres()).unwrap();
    let fit = Gmls::order(2).on(&cloud).sampled_by(&faces).at(centres.view()).unwrap();
    assert!(
        compute_relative_error(
            &fit.evaluate(fluxes.view(), Operator::Divergence).unwrap(),
            &(centres.sum_axis(Axis(1)) * 2.0)
        ) < 1e-10
    );
}

#[test]
fn a_divergence_free_fit_of_any_data_has_no_divergence() {
    for d in [2, 3] {
        let points = generate_random_points(500, d, 1);
        let cloud = Cloud::new(points.view()).unwrap();
        let fit = Gmls::order(3).with_space(Space::DivergenceFree).on(&cloud);
        let actual = fit
            .evaluate_all(
                generate_random_points(500, d, 2).view(),
                &[Operator::Divergence, Operator::Gradient],
            )
            .unwrap()
            .values;
        assert!(compute_max_abs(&actual[0]) < 1e-14 * compute_max_abs(&actual[1]));

        let stream = Polynomial::new(d, 4, 1);
        let mut field = Array2::zeros((500, d));
        field.column_mut(0).assign(&stream.sample_derivative(&points, &[d - 1]));
        field.column_mut(d - 1).assign(&-stream.sample_derivative(&points, &[0]));
        assert!(
            compute_relative_error(&fit.evaluate(field.view(), Operator::Value).unwrap(), &field)
                < 1e-11
        );
    }
}

#[test]
fn the_neumann_condition_holds_exactly_and_only_where_it_is_set() {
    let (points, field, prescribed) =
        (generate_random_points(200, 2, 1), generate_noise(&[200], 2), generate_noise(&[200], 3));
    let mut normals = Array2::zeros((200, 2));
    normals.slice_mut(s![..50, ..]).assign(&array![3.0, 4.0]);
    let cloud = Cloud::new(points.view()).unwrap();
    let free = Gmls::order(4).on(&cloud);
    let fit =
        free.clone().neumann(normals.view()).unwrap().with_normal_derivatives(prescribed.view());
    let gradient = fit.evaluate(field.view(), Operator::Gradient).unwrap();
    assert!(
        compute_relative_error(
            &gradient.slice(s![..50, ..]).dot(&array![0.6, 0.8]),
            &prescribed.slice(s![..50])
        ) < 1e-10
    );
    let unconstrained = free.evaluate(field.view(), Operator::Gradient).unwrap();
    assert!(
        compute_relative_error(&gradient.slice(s![50.., ..]), &unconstrained.slice(s![50.., ..]))
            < 1e-10
    );

    let stencils = fit.stencils(Operator::Gradient).unwrap();
    let data_part =
        &stencils.get_neumann_weights().unwrap() * &prescribed.to_shape((200, 1)).unwrap();
    assert!(
        compute_relative_error(&(stencils.apply(field.view()).unwrap() + data_part), &gradient)
            < 1e-10
    );
}

#[test]
fn mismatched_sites_and_empty_elements_are_rejected() {
    let mut elements = generate_simplices(40, 3, 2);
    let cells = Integrals::simplices(elements.view()).unwrap();
    let cloud = Cloud::new(elements.index_axis(Axis(1), 0)).unwrap();
    let error =
        Gmls::default().on(&cloud).sampled_by(&cells).stencils(Operator::Value).unwrap_err();
    assert_eq!(error, Error::SiteMismatch { name: "cloud", row: 0 });
    elements.index_axis_mut(Axis(0), 7).fill(0.5);
    assert_eq!(Integrals::simplices(elements.view()).unwrap_err(), Error::EmptyElement { row: 7 });
}
