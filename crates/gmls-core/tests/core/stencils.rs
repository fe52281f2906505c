use gmls_core::{Cloud, Gmls, Operator, Stencils, Support};
use ndarray::{Array2, Axis, array, concatenate, s};

use crate::fixtures::*;

fn build_three_point_rule() -> Stencils {
    let points = array![[0.0], [1.0], [2.0]];
    let cloud = Cloud::new(points.view()).unwrap();
    Gmls::order(2)
        .on(&cloud)
        .at(array![[1.0], [90.0]].view())
        .unwrap()
        .stencils(Operator::Laplacian)
        .unwrap()
}

#[test]
fn products_equal_those_of_the_dense_matrix_for_many_fields() {
    // The radius spans the box, so rows hold several images of a point.
    let cloud = Cloud::periodic(generate_random_points(40, 2, 1).view(), &[1.0, 0.0]).unwrap();
    let fit = Gmls::order(2)
        .support(Support::Radius(0.8))
        .on(&cloud)
        .at(generate_random_points(25, 2, 2).view())
        .unwrap();
    for (operator, last) in [(Operator::Gradient, &[][..]), (Operator::CurlCurl, &[2])] {
        let stencils = fit.stencils(operator).unwrap();
        let csr = stencils.to_csr::<f64>();
        assert!(
            csr.row_starts
                .windows(2)
                .all(|ends| csr.columns[ends[0]..ends[1]].is_sorted_by(|a, b| a < b))
        );
        let mut dense = Array2::zeros(csr.shape);
        csr.entries().for_each(|(row, column, value)| dense[[row, column]] = value);
        let (samples, results) =
            (generate_noise(&[&[40, 23], last].concat(), 3), generate_noise(&[25, 23, 2], 4));
        let (forward, transposed) = (
            stencils.apply(samples.view()).unwrap(),
            stencils.apply_transposed(results.view()).unwrap(),
        );
        for field in 0..23 {
            let of = |array: &ndarray::ArrayD<f64>| {
                array.index_axis(Axis(1), field).flatten().to_owned()
            };
            assert!(compute_relative_error(&of(&forward), &dense.dot(&of(&samples))) < 1e-12);
            assert!(
                compute_relative_error(&of(&transposed), &dense.t().dot(&of(&results))) < 1e-12
            );
        }
        let single_precision = stencils.apply(samples.mapv(|value| value as f32).view()).unwrap();
        assert!(compute_relative_error(&single_precision.mapv(f64::from), &forward) < 1e-5);
    }
}

#[test]
fn matrix_market_lists_the_three_point_rule_from_one() {
    let mut text = Vec::new();
    build_three_point_rule().to_csr::<f32>().write_matrix_market(&mut text).unwrap();
    let expected =
        "%%MatrixMarket matrix coordinate real general\n2 3 3\n1 1 1e0\n1 2 -2e0\n1 3 1e0\n";
    assert_eq!(String::from_utf8(text).unwrap(), expected);
}

const STORED_V1: &str = r#"{"version":1,"sources":3,"inputs":1,"shape":[],
    "parts":[{"targets":[0],"ends":[3],"neighbours":[0,1,2],"weights":[1.0,-2.0,1.0]}],
    "unsolved":[{"target":1,"cause":"Outside","neighbours":0,"radius":144.0}],"neumann_weights":null}"#;

#[test]
fn deserialized_stencils_give_the_same_results() {
    let round_trip = serde_json::to_string(&build_three_point_rule()).unwrap();
    for json in [STORED_V1, &round_trip] {
        let actual = serde_json::from_str::<Stencils>(json)
            .unwrap()
            .apply(array![0.0f64, 1.0, 4.0].view())
            .unwrap();
        assert!((actual[0] - 2.0).abs() < 1e-12 && actual[1].is_nan());
    }
}

#[test]
fn version_2_keeps_its_field_names_and_duplicate_targets() {
    let json = r#"{"version":2,"sources":3,"inputs":1,"shape":[],
        "parts":[{"targets":[1],"ends":[3],"neighbours":[0,1,2],"weights":[1.0,-2.0,1.0]}],
        "repeats":[[0,1]],"unsolved":[],"neumann_weights":null}"#;
    let stencils: Stencils = serde_json::from_str(json).unwrap();
    assert_eq!(stencils.apply(array![0.0, 1.0, 4.0].view()).unwrap(), array![2.0, 2.0].into_dyn());
    assert_eq!(stencils.get_stencil(0), stencils.get_stencil(1));
    assert_eq!(
        serde_json::to_string(&stencils).unwrap(),
        String::from_iter(json.split_whitespace())
    );
}

#[test]
fn newer_or_corrupt_stencils_are_rejected() {
    let get_error_message = |from, to| {
        serde_json::from_str::<Stencils>(&STORED_V1.replace(from, to)).unwrap_err().to_string()
    };
    assert!(get_error_message("\"version\":1", "\"version\":3").contains("upgrade"));
    for (from, to) in [
        ("[0,1,2]", "[0,1,3]"),
        ("\"target\":1", "\"target\":0"),
        ("[3]", "[4]"),
        ("\"inputs\":1", "\"inputs\":0"),
    ] {
        assert!(get_error_message(from, to).contains("damaged"));
    }
}

#[test]
fn diagnostics_give_the_neighbours_radius_and_conditioning() {
    let points = concatenate![Axis(0), (generate_grid(&[11], 0.0) * 11.0).floor(), array![[1e12]]];
    let cloud = Cloud::new(points.view()).unwrap();
    let gmls = Gmls::order(2).support(gmls_core::Support::Nearest { count: 3, factor: 1.6 });
    let actual = gmls.on(&cloud).compute_diagnostics().unwrap();
    assert_eq!((actual.neighbours[5], actual.radius[5], actual.radius[0]), (3, 1.6, 3.2));
    // With weights (w, 1, w), the functions 1 and x² have the squared cosine 2w / (1 + 2w).
    let weight = (1.0f64 - 1.0 / 1.6).powi(4);
    approx::assert_relative_eq!(
        actual.condition[5],
        1.0 + 2.0 * (1.0 + 2.0 * weight),
        max_relative = 1e-12
    );
    assert!(actual.condition[0] > actual.condition[5] && actual.condition[11].is_infinite());
    assert_eq!(actual.unsolved.len(), 1);
    let stencils = Gmls::order(2).stencils(&cloud, Operator::Value).unwrap();
    assert!(
        stencils.get_stencil(11).is_none()
            && compute_max_abs(&stencils.apply(points.view()).unwrap().slice(s![..11, ..])) < 11.0
    );
}
