use gmls_core::{Basis, Cloud, Gmls, Operator, Support};
use ndarray::{Array2, ArrayView1, Axis, ShapeBuilder, s, stack};

use crate::fixtures::*;

#[test]
fn polynomials_are_reproduced_at_every_order_boundaries_included() {
    for (cells, max_order) in [(&[40][..], 8), (&[16, 16], 8), (&[9, 9, 9], 6), (&[4; 5], 2)] {
        let (d, count) = (cells.len(), cells.iter().product());
        for points in [
            generate_grid(cells, 0.0),
            generate_grid(cells, 0.8),
            generate_random_points(count, d, 3),
        ] {
            let cloud = Cloud::new(points.view()).unwrap();
            for order in 0..=max_order {
                let polynomial = Polynomial::new(d, order, 2);
                let field = polynomial.sample_derivative(&points, &[]);
                let mut cases = vec![(Operator::Value, field.clone().into_dyn())];
                if order >= 1 {
                    let parts: Vec<_> =
                        (0..d).map(|axis| polynomial.sample_derivative(&points, &[axis])).collect();
                    let parts: Vec<ArrayView1<f64>> =
                        parts.iter().map(|part| part.view()).collect();
                    cases.push((Operator::Gradient, stack(Axis(1), &parts).unwrap().into_dyn()));
                }
                if order >= 2 {
                    cases.push((
                        Operator::Laplacian,
                        polynomial.sample_laplacian(&points).into_dyn(),
                    ));
                }
                let operators: Vec<_> = cases.iter().map(|case| case.0.clone()).collect();
                let fit = Gmls::order(order).on(&cloud);
                let direct = fit.evaluate_all(field.view(), &operators).unwrap().values;
                let stencils = fit.build_stencils_for(&operators).unwrap();
                for (((operator, exact), direct), stencils) in
                    cases.iter().zip(direct).zip(stencils)
                {
                    for actual in [direct, stencils.apply(field.view()).unwrap()] {
                        let error = compute_relative_error(&actual, exact);
                        assert!(error < 1e-9, "{operator:?}, {d}D, order {order}: {error:e}");
                    }
                }
            }
        }
    }
}

#[test]
fn a_derivative_of_degree_k_converges_at_order_plus_one_minus_k() {
    for (d, coarse, orders) in [(1, 24, 2..=6), (2, 16, 2..=5), (3, 9, 2..=3)] {
        for order in orders {
            let errors = |cells: usize| {
                let points = generate_grid(&vec![cells; d], 0.6);
                let phase = sample_field(&points, |x| 1.5 * x.iter().sum::<f64>());
                let cloud = Cloud::new(points.view()).unwrap();
                let actual = Gmls::order(order)
                    .evaluate(&cloud, phase.exp().view(), Operator::Derivatives(2))
                    .unwrap();
                // Columns 1 and d + 1 hold u_x and u_xx.
                [(1, 1.5), (d + 1, 2.25)].map(|(column, factor)| {
                    let errors = &actual.slice(s![.., column]) / phase.exp() - factor;
                    errors.pow2().mean().unwrap().sqrt()
                })
            };
            let (before, after) = (errors(coarse), errors(2 * coarse));
            for k in 1..=2 {
                let rate = (before[k - 1] / after[k - 1]).log2();
                assert!(
                    rate > (order + 1 - k) as f64 - 0.35,
                    "{d}D, order {order}, degree {k}: {rate}"
                );
            }
        }
    }
}

#[test]
fn vector_operators_and_the_hessian_are_exact_at_other_targets() {
    let (points, targets) = (generate_random_points(400, 3, 1), generate_random_points(50, 3, 2));
    let parts = [0, 1, 2].map(|seed| Polynomial::new(3, 3, seed));
    let field = Array2::from_shape_fn((400, 3), |(row, c)| {
        parts[c].evaluate_derivative(&[], &points.row(row).to_vec())
    });
    let exact = |row: usize, c: usize, axes: &[usize]| {
        parts[c % 3].evaluate_derivative(axes, &targets.row(row).to_vec())
    };
    let table = |entry: &dyn Fn(usize, usize) -> f64| {
        Array2::from_shape_fn((50, 3), |(row, c)| entry(row, c))
    };
    let cases = [
        (Operator::Divergence, table(&|row, c| exact(row, c, &[c])).sum_axis(Axis(1)).into_dyn()),
        (
            Operator::Curl,
            table(&|row, c| exact(row, c + 2, &[(c + 1) % 3]) - exact(row, c + 1, &[(c + 2) % 3]))
                .into_dyn(),
        ),
        (
            Operator::CurlCurl,
            table(&|row, c| (0..3).map(|j| exact(row, j, &[c, j]) - exact(row, c, &[j, j])).sum())
                .into_dyn(),
        ),
        (Operator::Partial(vec![1, 0, 2]), table(&|row, c| exact(row, c, &[0, 2, 2])).into_dyn()),
        (
            Operator::Hessian,
            ndarray::Array4::from_shape_fn((50, 3, 3, 3), |(row, c, i, j)| exact(row, c, &[i, j]))
                .into_dyn(),
        ),
    ];
    let cloud = Cloud::new(points.view()).unwrap();
    let fit = Gmls::order(3).on(&cloud).at(targets.view()).unwrap();
    for (operator, exact) in cases {
        assert!(
            compute_relative_error(&fit.evaluate(field.view(), operator.clone()).unwrap(), &exact)
                < 1e-9,
            "{operator:?}"
        );
        assert!(
            compute_relative_error(
                &fit.stencils(operator).unwrap().apply(field.view()).unwrap(),
                &exact
            ) < 1e-9
        );
    }
}

#[test]
fn a_rigid_rotation_has_vorticity_two() {
    let points = generate_random_points(100, 2, 1);
    let field = stack![Axis(1), -&points.column(1), points.column(0)];
    let curl = Gmls::default()
        .evaluate(&Cloud::new(points.view()).unwrap(), field.view(), Operator::Curl)
        .unwrap();
    assert_eq!(curl.shape(), [100]);
    assert!(compute_max_abs(&(curl - 2.0)) < 1e-10);
}

#[test]
fn coefficients_are_those_of_the_basis_scaled_by_the_radius() {
    let points = generate_random_points(200, 2, 1);
    let (polynomial, basis) = (Polynomial::new(2, 2, 1), Basis::new(2, 2).unwrap());
    let gmls = Gmls::order(2).support(Support::Radius(0.4));
    let actual = gmls.evaluate(
        &Cloud::new(points.view()).unwrap(),
        polynomial.sample_derivative(&points, &[]).view(),
        Operator::Coefficients,
    );
    let actual = actual.unwrap();
    for (monomial, axes) in [&[][..], &[0], &[1], &[0, 0], &[0, 1], &[1, 1]].into_iter().enumerate()
    {
        let exact = polynomial.sample_derivative(&points, axes) * 0.4f64.powi(axes.len() as i32)
            / basis.get_factorial(monomial);
        assert!(compute_relative_error(&actual.slice(s![.., monomial]), &exact) < 1e-11);
    }
}

#[test]
fn single_precision_and_any_memory_order_give_the_same_numbers() {
    let single_precision = generate_random_points(300, 2, 1).mapv(|x| x as f32);
    let field = single_precision.mapv(f32::sin);
    let actual = Gmls::default()
        .evaluate(&Cloud::new(single_precision.view()).unwrap(), field.view(), Operator::Gradient)
        .unwrap();
    let fortran =
        |array: &Array2<f32>| Array2::from_shape_fn((300, 2).f(), |index| f64::from(array[index]));
    let cloud = Cloud::new(fortran(&single_precision).view()).unwrap();
    let double_precision =
        Gmls::default().evaluate(&cloud, fortran(&field).view(), Operator::Gradient).unwrap();
    assert_eq!(actual, double_precision.mapv(|value| value as f32));
}

#[test]
fn nan_samples_are_excluded_and_still_get_results() {
    let points = generate_grid(&[20, 20], 0.3);
    let polynomial = Polynomial::new(2, 2, 1);
    let mut field = polynomial.sample_derivative(&points, &[]);
    field.slice_mut(s![..;7]).fill(f64::NAN);
    assert!(
        compute_relative_error(
            &estimate_laplacian(&points, &field, 2).unwrap(),
            &polynomial.sample_laplacian(&points)
        ) < 1e-9
    );
}

#[test]
fn results_are_independent_of_the_thread_count() {
    let (points, field) = (generate_random_points(9000, 2, 1), generate_noise(&[9000], 2));
    let run = |threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let cloud = Cloud::new(points.view()).unwrap();
            let fit = Gmls::order(3).on(&cloud);
            let transposed =
                fit.stencils(Operator::Laplacian).unwrap().apply_transposed(field.view()).unwrap();
            let gradients = fit.backward(field.view(), Operator::Laplacian, field.view()).unwrap();
            (fit.evaluate(field.view(), Operator::Hessian).unwrap(), transposed, gradients.sources)
        })
    };
    assert_eq!(run(1), run(3));
}
