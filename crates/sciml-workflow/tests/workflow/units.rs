use sciml_workflow::{
    derive::{DeriveOperator, DeriveOptions},
    learn::{LearnOptions, MapKind, learn_model},
    ndarray::{Array2, Axis, array, stack},
    sciml_data::Dataset,
};

use crate::fixtures::*;

fn create_points(points: Array2<f64>, unit: &str) -> Dataset {
    let mut data = Dataset::new();
    data.insert("points", points).unit = Some(unit.into());
    data
}

#[test]
fn derive_converts_targets_to_the_unit_of_the_samples() {
    let points = create_cloud(10);
    let mut data = create_points(points.clone(), "mm");
    data.insert("u", points.column(0).to_owned());
    let targets = create_points(array![[0.0005, 0.0004]], "m").resolve_points(&[]).unwrap();
    let options =
        DeriveOptions { targets: Some(targets), ..create_options(DeriveOperator::Value, 2) };
    let result = derive_field(&data, &options).unwrap();
    assert!((result.outputs[0].values[0] - 0.5).abs() < 1e-12);
    assert_eq!(result.targets.coordinates, array![[0.0005, 0.0004]]);
}

#[test]
fn compare_converts_trajectories_and_their_boxes() {
    let frames = stack![Axis(0), create_cloud(5), create_cloud(5) + 0.1];
    let [mut metres, mut millimetres] = [Dataset::new(), Dataset::new()];
    metres.insert("points", frames.clone()).unit = Some("m".into());
    // One period away, and 3 mm further.
    millimetres.insert("points", frames * 1000.0 + array![2003.0, 0.0]).unit = Some("mm".into());
    millimetres.insert("periods", array![2000.0, 0.0]);
    assert!((compute_supremum(&metres, &millimetres).unwrap() - 0.003).abs() < 1e-12);
}

#[test]
fn compare_measures_longitude_and_latitude_in_metres() {
    let create_point = |longitude: f64| {
        create_dataset([
            ("lon", array![longitude, 0.0].into_dyn()),
            ("lat", array![60.0, 0.0].into_dyn()),
        ])
    };
    let distance = compute_supremum(&create_point(179.95), &create_point(-179.95)).unwrap();
    assert!((distance / (0.5 * 6371e3 * 0.1f64.to_radians()) - 1.0).abs() < 1e-6);
}

#[test]
fn learn_converts_targets_to_the_unit_of_the_points() {
    let heat = create_heat_data();
    let (x, inputs) = (heat.points(&[]).unwrap(), heat.array("snapshots").unwrap());
    let mut data = create_points(x.clone(), "m");
    data.insert("targets", x * 100.0).unit = Some("cm".into());
    data.insert("inputs", inputs.clone());
    data.insert("outputs", inputs * 3.0);
    let options = LearnOptions { map: Some(MapKind::Linear), ..LearnOptions::default() };
    let score = learn_model(&data, &options, None).unwrap().score;
    assert!(matches!(score, sciml_workflow::learn::HeldOutScore::RelativeL2(..1e-3)), "{score:?}");
}

#[test]
fn derive_converts_lengths_to_the_unit_of_the_field() {
    let points = create_cloud(8) * 20.0;
    let mut data = create_points(points.clone(), "mm");
    data.insert("u", points.dot(&array![[0.0, 5e-3], [-5e-3, 0.0]])).unit = Some("m/s".into());
    let curl = derive_field(&data, &DeriveOptions::new([DeriveOperator::Curl])).unwrap();
    assert!(compute_max_error(&curl.outputs[0].values, std::iter::repeat(&10.0)) < 1e-9);
}
