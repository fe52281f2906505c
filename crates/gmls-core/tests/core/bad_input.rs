use gmls_core::{Cloud, Gmls, Kernel, Operator, Support, Surface, find_varying_axes};
use ndarray::{Array2, array};

use crate::fixtures::*;

#[test]
fn each_invalid_setting_is_named_in_its_error() {
    let cloud = Cloud::new(generate_grid(&[10, 10], 0.0).view()).unwrap();
    let with = |support| Gmls::order(2).support(support);
    let cases = [
        (
            with(Support::Radius(0.11)),
            Operator::Value,
            "point 0 has 3 neighbours within radius 0.11, but order 2 in 2D needs 6",
        ),
        (with(Support::Radius(f64::NAN)), Operator::Value, "the radius is NaN"),
        (with(Support::Radii(vec![1.0])), Operator::Value, "radii is [1], but it must be [100]"),
        (with(Support::Nearest { count: 0, factor: 1.6 }), Operator::Value, "count is 0"),
        (Gmls::order(1), Operator::Laplacian, "the Laplacian needs order 2"),
        (Gmls::order(usize::MAX), Operator::Value, "at most 10"),
        (Gmls::order(2), Operator::Partial(vec![1]), "must be [2]"),
        (Gmls::order(2), Operator::Curl, "a vector field of 2 components"),
        (Gmls::order(2).kernel(Kernel::Gaussian(f64::NAN)), Operator::Value, "kernel is NaN"),
    ];
    for (gmls, operator, expected_text) in cases {
        let message = gmls
            .evaluate(&cloud, generate_noise(&[100], 1).view(), operator)
            .unwrap_err()
            .to_string();
        assert!(message.contains(expected_text), "{message}");
    }
    assert!(Surface::new(&cloud, &Gmls::default()).unwrap_err().to_string().contains("must be 3"));
    assert!(
        Cloud::periodic(generate_random_points(9, 2, 1).view(), &[1.0, -1.0])
            .unwrap_err()
            .to_string()
            .contains("period is -1")
    );
}

#[test]
fn invalid_samples_are_rejected() {
    let points = generate_random_points(20, 2, 1);
    let get_error_message = |value: f64| {
        estimate_laplacian(&points, &ndarray::Array1::from_elem(20, value), 2)
            .unwrap_err()
            .to_string()
    };
    assert!(get_error_message(f64::INFINITY).starts_with("row 0 of the samples is infinite"));
    assert!(get_error_message(f64::NAN).starts_with("found 0 usable points"));
    assert!(
        estimate_laplacian(&points, &array![1.0], 2)
            .unwrap_err()
            .to_string()
            .contains("must be [20]")
    );
    assert!(
        estimate_laplacian(&Array2::ones((20, 2)), &points.column(0).to_owned(), 2)
            .unwrap_err()
            .to_string()
            .contains("all points lie on")
    );
}

#[test]
fn a_radius_that_is_too_small_can_be_allowed() {
    let cloud = Cloud::new(generate_grid(&[10, 10], 0.0).view()).unwrap();
    let stencils = Gmls::order(2)
        .support(Support::Radius(0.15))
        .allow_unsolved()
        .stencils(&cloud, Operator::Value);
    assert_eq!(stencils.unwrap().get_unsolved().len(), 36);
}

#[test]
fn an_axis_of_rounding_noise_does_not_vary() {
    let mut points = generate_random_points(100, 3, 1) * array![1.0, 1e-16, 1e-4];
    points[[0, 0]] = 1e12;
    assert_eq!(find_varying_axes(points.view()).unwrap(), [0, 2]);
}
