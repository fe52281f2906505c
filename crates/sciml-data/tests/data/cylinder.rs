//! Flow past a cylinder, against published steady solutions.

use crate::{assert_error_contains, run_on_threads, values};
use ndarray::{Axis, s};
use sciml_data::cylinder::{CylinderFlow, Flows, OpenFoam, Solver};

/// The drag, in the middle of the published range.
const PUBLISHED: [(f64, f64); 3] = [(20.0, 2.025), (40.0, 1.51), (100.0, 1.06)];

/// The distance from the centre to the end of the reversed flow, in radii.
fn find_wake_end(flow: &CylinderFlow) -> f64 {
    let cells = flow.points.rows().into_iter().zip(flow.velocity.rows());
    cells.filter(|(_, velocity)| velocity[0] < 0.0).map(|(point, _)| point[0]).fold(0.0, f64::max)
}

#[test]
fn built_in_drag_matches_published_values() {
    for (reynolds, published) in PUBLISHED {
        let flow = Solver::BuiltIn.solve_flow(reynolds).unwrap();
        assert!(
            (flow.drag_coefficient / published - 1.0).abs() < 0.03,
            "{}",
            flow.drag_coefficient
        );
        // The bubble at Re 40 is known to be 2.25 diameters long; cells there are 0.6 radii apart.
        assert!(
            reynolds != 40.0 || (4.8..5.7).contains(&find_wake_end(&flow)),
            "{}",
            find_wake_end(&flow)
        );
    }
}

#[test]
fn creeping_flow_has_kapluns_drag_and_no_bubble() {
    let (flow, reynolds) = (Solver::BuiltIn.solve_flow(0.1).unwrap(), 0.1_f64);
    let small = 1.0 / (2.002 - reynolds.ln());
    let series = 8.0 * std::f64::consts::PI / reynolds * (small - 0.87 * small.powi(3));
    assert!((flow.drag_coefficient / series - 1.0).abs() < 0.02, "{}", flow.drag_coefficient);
    assert_eq!(find_wake_end(&flow), 0.0);
}

#[test]
fn data_set_holds_the_single_flows_at_their_speeds() {
    let flows = Flows { samples: 3, reynolds: [1.0, 10.0], ..Flows::new(Solver::BuiltIn) };
    let [data, other] =
        [1, 2].map(|threads| run_on_threads(threads, || flows.generate_dataset().unwrap()));
    assert_eq!(values(&data, "labels"), values(&other, "labels"));
    let last = |name| data.array(name).unwrap().index_axis(Axis(0), 2);
    let single = Solver::BuiltIn.solve_flow(last("reynolds").sum()).unwrap();
    assert_eq!(last("labels").sum(), single.drag_coefficient);
    assert_eq!(last("inputs"), (&single.velocity * last("speed").sum()).into_dyn());
    let upstream: ndarray::ArrayView1<f64> = single.velocity.slice(s![-1, ..]);
    assert!((upstream[0] - 1.0).abs() < 0.03 && upstream[1].abs() < 0.01, "{upstream}");
}

#[test]
fn reynolds_numbers_out_of_range_are_rejected() {
    for reynolds in [0.0, 201.0, f64::NAN] {
        assert_error_contains(Solver::BuiltIn.solve_flow(reynolds), "from 0.1 to 200");
    }
    assert_error_contains(
        Flows { samples: usize::MAX, ..Flows::new(Solver::BuiltIn) }.generate_dataset(),
        "samples",
    );
}

#[test]
#[ignore = "needs OpenFOAM: make check-openfoam"]
fn openfoam_has_the_published_laminar_drag_and_similar_turbulent_flows() {
    for (reynolds, published) in &PUBLISHED[..2] {
        let flow = OpenFoam { intensity: 0.0 }.solve_flow(*reynolds, 3.0).unwrap();
        println!("laminar at Re {reynolds}: {}", flow.drag_coefficient);
        assert!((flow.drag_coefficient / published - 1.0).abs() < 0.03);
        assert!(find_wake_end(&flow) > 2.0);
    }
    let directory = tempfile::Builder::new().prefix("my flows").tempdir().unwrap();
    OpenFoam::default().solve_flow_in(&directory, 20.0, 1.0).unwrap();
    assert!(directory.path().join("log.simpleFoam").is_file());
    let [slow, fast] =
        [0.1, 20.0].map(|speed| OpenFoam::default().solve_flow(1000.0, speed).unwrap());
    assert_eq!(slow.points.dim(), (2816, 2));
    assert!((slow.drag_coefficient / fast.drag_coefficient - 1.0).abs() < 1e-3);
    assert!((slow.velocity / 0.1 - fast.velocity / 20.0).abs().iter().all(|&gap| gap < 1e-3));
}
