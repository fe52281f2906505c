use std::f64::consts::TAU;

use sciml_workflow::{
    compare::{CompareOptions, MetricName},
    derive::{DeriveOperator, DeriveOptions},
    learn::LearnedModel,
    ndarray::{Array1, Array2, Axis, array, s},
    predict::{PredictOptions, predict_outputs},
};

use crate::fixtures::*;

#[test]
fn derive_uses_the_box_of_the_file() {
    let points = create_cloud(30);
    let mut data =
        create_dataset([("u", evaluate_wave(&points).into_dyn()), ("points", points.into_dyn())]);
    let options = create_options(DeriveOperator::Laplacian, 4);
    let explicit =
        derive_field(&data, &DeriveOptions { periodic: vec![1.0; 2], ..options.clone() }).unwrap();
    data.insert("periods", array![1.0, 1.0]);
    let stated = derive_field(&data, &options).unwrap();
    assert_eq!(stated.outputs[0].values, explicit.outputs[0].values);
    let expected = data.array("u").unwrap() * (-2.0 * TAU * TAU);
    assert!(compute_max_error(&stated.outputs[0].values, &expected) < 0.1);
}

#[test]
fn compare_uses_the_box_of_either_file_and_refuses_two() {
    let mut a = create_dataset([("points", array![[0.1, 0.0]].into_dyn())]);
    let mut b = create_dataset([
        ("points", array![[0.9, 0.0]].into_dyn()),
        ("periods", array![1.0, 0.0].into_dyn()),
    ]);
    assert!((compute_supremum(&a, &b).unwrap() - 0.2).abs() < 1e-12);
    assert!((compute_supremum(&b, &a).unwrap() - 0.2).abs() < 1e-12);
    a.insert("periods", array![2.0, 0.0]);
    assert_error(compute_supremum(&a, &b), "--periodic");
    let options = CompareOptions { periodic: vec![0.0; 2], ..select_metric(MetricName::Supremum) };
    assert!((compare_datasets(&a, &b, &options).unwrap().scores[0].value - 0.8).abs() < 1e-12);
    b.insert("periods", array![-1.0, 0.0]);
    assert_error(compute_supremum(&a, &b), "the period of axis 0 is -1");
}

#[test]
fn learn_and_predict_use_the_box_of_the_file() {
    let mut data = create_heat_data();
    let open_equation = learn_equation(&data);
    data.insert("periods", array![TAU]);
    assert_eq!(learn_equation(&data).periods, [TAU]);
    let snapshots = data.array("snapshots").unwrap().clone();
    data.insert("inputs", snapshots.slice(s![..1, ..]).to_owned());
    let options = PredictOptions { until: Some(2.0), ..PredictOptions::default() };
    let forecast =
        predict_outputs(&LearnedModel::Equation(open_equation), &data, &options).unwrap();
    assert!(
        compute_max_error(forecast.arrays.array("outputs").unwrap(), snapshots.slice(s![40, ..]))
            < 0.01
    );
}

fn create_tilted_box() -> Array2<f64> {
    array![[10.0, 0.0, 0.0], [14.0, 9.0, 0.0], [-3.0, 4.0, 8.0]]
}

#[test]
fn derive_uses_a_triclinic_box_and_refuses_a_tiny_period() {
    let fractions = create_cloud(40);
    let (edges, phases) = (array![[2.0, 0.0], [2.7, 1.5]], TAU * fractions.sum_axis(Axis(1)));
    let mut data = create_samples(&fractions.dot(&edges), &phases.sin());
    data.insert("cell_vectors", edges);
    // The wavevector k solves edges · k = (2π, 2π).
    let expected = -TAU * TAU * (0.25 + (0.35f64 / 1.5).powi(2)) * phases.sin();
    let options = create_options(DeriveOperator::Laplacian, 4);
    assert!(
        compute_relative_error(
            &derive_field(&data, &options).unwrap().outputs[0].values,
            &expected
        ) < 1e-3
    );
    assert_error(
        derive_field(&data, &DeriveOptions { periodic: vec![1e-9, 0.0], ..options }),
        "--periodic",
    );
}

#[test]
fn compare_takes_the_minimum_image_in_a_triclinic_box() {
    let (edges, multiples) = (create_tilted_box(), Array1::range(-4.0, 5.0, 1.0));
    let translations =
        create_lattice(&[multiples.clone(), multiples.clone(), multiples]).dot(&edges);
    let [a, b] = [(0.4, 1), (1.0, 2)]
        .map(|(size, seed)| (create_random_points(30, 3, seed) * size).dot(&edges));
    let distances = Array2::from_shape_fn((30, 30), |(i, j)| {
        (&translations + &a.row(i) - b.row(j))
            .pow2()
            .sum_axis(Axis(1))
            .fold(f64::MAX, |min, &it| it.min(min))
            .sqrt()
    });
    let nearest =
        [0, 1].map(|axis| distances.fold_axis(Axis(axis), f64::MAX, |min, &it| it.min(*min)));
    let transport = metrics::optimal_transport_with_costs(&distances.pow2(), None, None).unwrap();
    let [a, b] = [a, b].map(|it| {
        create_dataset([("points", it.into_dyn()), ("cell_vectors", edges.clone().into_dyn())])
    });
    for (metric, expected) in [
        (MetricName::Mse, distances.diag().pow2().sum() / 90.0),
        (MetricName::W2, transport.cost.sqrt()),
        (MetricName::Hausdorff, nearest.iter().flatten().copied().fold(0.0, f64::max)),
        (MetricName::Chamfer, nearest.iter().flatten().sum::<f64>() / 30.0),
    ] {
        let found = compare_datasets(&a, &b, &select_metric(metric)).unwrap().scores[0].value;
        assert!((found / expected - 1.0).abs() < 1e-10, "{metric:?}: {found} against {expected}");
    }
}

#[test]
fn a_small_shift_across_a_triclinic_box_has_its_length_as_transport_distance() {
    let (edges, fractions) = (create_tilted_box(), create_random_points(600, 3, 3));
    let create_side = |shift: f64| {
        let points = fractions.mapv(|it| (it + shift).fract()).dot(&edges);
        create_dataset([
            ("points", points.insert_axis(Axis(0)).into_dyn()),
            ("cell_vectors", edges.clone().into_dyn()),
        ])
    };
    let comparison =
        compare_datasets(&create_side(0.0), &create_side(0.002), &CompareOptions::default())
            .unwrap();
    let length = 0.002 * edges.sum_axis(Axis(0)).pow2().sum().sqrt();
    assert!((comparison.get_value(MetricName::W2).unwrap() / length - 1.0).abs() < 1e-9);
    assert!(
        (comparison.get_value(MetricName::Sinkhorn).unwrap() / (length * length) - 1.0).abs() < 1.0
    );
    assert!(comparison.get_value(MetricName::Mmd).unwrap() < 0.01);
}

#[test]
fn periodic_kernel_metrics_tell_shifted_stripes_apart() {
    let stripes =
        create_lattice(&[array![0.0, 0.05, 0.1, 0.5, 0.55, 0.6], Array1::range(0.0, 1.0, 0.05)]);
    let [a, b] = [0.0, 0.25]
        .map(|shift| create_dataset([("points", (&stripes + &array![shift, 0.0]).into_dyn())]));
    for metric in [MetricName::Mmd, MetricName::Energy] {
        let options = CompareOptions { periodic: vec![1.0; 2], ..select_metric(metric) };
        assert!(compare_datasets(&a, &b, &options).unwrap().scores[0].value > 0.01);
    }
}
