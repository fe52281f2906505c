//! Invalid input gives an error that identifies the offending value.

use metrics::{
    Cloud, CloudSide, Cost, Error, Kernel, Metric, Sinkhorn, Sliced, Trajectory, compute_score,
    optimal_transport_with_costs, score_frames,
};
use ndarray::{Array2, Array3, array};

use crate::fixtures::generate_uniform;
use crate::hard_inputs::list_unpaired_metrics;

#[test]
fn non_finite_coordinate_error_names_the_row() {
    let (a, mut b) = (generate_uniform(5, 2, 1), generate_uniform(5, 2, 2));
    b[[3, 1]] = f64::INFINITY;
    for metric in list_unpaired_metrics(1.0).into_iter().chain([Metric::Mse]) {
        let (side, row, value) = (CloudSide::Second, 3, f64::INFINITY);
        assert_eq!(compute_score(&a, &b, metric), Err(Error::Coordinate { side, row, value }));
    }
}

#[test]
fn mismatched_shapes_are_rejected() {
    let a = generate_uniform(5, 2, 1);
    let rejection = |b: Cloud<'_>, metric| compute_score(&a, b, metric).unwrap_err();
    let (wide, short) = (generate_uniform(5, 3, 1), generate_uniform(4, 2, 1));
    assert!(matches!(
        rejection((&wide).into(), Metric::W1),
        Error::Dimension { first: 2, second: 3 }
    ));
    assert!(matches!(
        rejection((&short).into(), Metric::Mse),
        Error::Unpaired { first: 5, second: 4, .. }
    ));
    assert!(matches!(rejection(Cloud::new(&a).weights(&[1.0]), Metric::W1), Error::Shape { .. }));
    assert!(matches!(rejection(Cloud::new(&a).mask(&[true]), Metric::W1), Error::Shape { .. }));
    for periods in [&[1.0][..], &[1.0, -1.0], &[f64::NAN, 1.0]] {
        assert!(matches!(
            rejection(Cloud::new(&a).periodic(periods), Metric::W1),
            Error::Periods { .. }
        ));
    }
    let boxed = |length| Cloud::new(&a).periodic(&[length, length]);
    assert_eq!(rejection(boxed(1.0), Metric::Sliced(Sliced::default())), Error::PeriodicSlices);
    assert!(matches!(
        compute_score(boxed(1.0), boxed(2.0), Metric::W1),
        Err(Error::DifferentBoxes { .. })
    ));
    assert_eq!(
        rejection((&Array2::<f64>::zeros((5, 2))).into(), Metric::RelativeL2),
        Error::ZeroReference
    );
}

#[test]
fn settings_out_of_range_are_rejected() {
    let (a, b) = (generate_uniform(5, 2, 1), generate_uniform(5, 2, 2));
    for metric in [
        Metric::Wasserstein(Cost::Power(0.5)),
        Metric::Chamfer(Cost::Power(f64::NAN)),
        Metric::Sinkhorn(Sinkhorn::new(0.0)),
        Metric::Sinkhorn(Sinkhorn::new(1e-300)),
        Metric::Sinkhorn(Sinkhorn::new(1.0).with_tolerance(0.0)),
        Metric::Mmd(Kernel::Gaussian(-1.0)),
        Metric::HausdorffPercentile(101.0),
    ] {
        assert!(
            matches!(compute_score(&a, &b, metric), Err(Error::Parameter { .. })),
            "{metric:?}"
        );
    }
    let result = compute_score(&a, &b, Metric::Wasserstein(Cost::Power(1e4)));
    assert_eq!(result, Err(Error::CostRange { exponent: 1e4 }));
}

#[test]
fn invalid_cost_error_names_the_entry() {
    let result = optimal_transport_with_costs(&array![[1.0, 2.0], [f64::NAN, 0.0]], None, None);
    assert!(matches!(result, Err(Error::CostEntry { row: 1, column: 0, .. })));
}

#[test]
fn invalid_frame_error_names_the_frame() {
    let mut a = Array3::<f64>::ones((4, 3, 2));
    let (b, short) = (a.clone(), Array2::from_elem((3, 3), true));
    let masked = Trajectory::new(&b).mask(&short);
    assert!(matches!(score_frames(masked, &b, Metric::W2), Err(Error::Shape { .. })));
    a[[2, 1, 0]] = f64::NAN;
    assert_eq!(
        score_frames(&a, &b, Metric::W2).unwrap_err().to_string(),
        "frame 2: row 1 of the first set has the coordinate NaN; remove or mask that row"
    );
}
