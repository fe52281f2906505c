use sciml_workflow::{
    compare::{CompareOptions, MetricName},
    derive::DeriveOperator,
    dmd::{DmdOptions, decompose_snapshots},
    learn::LearnedModel,
    ndarray::{Array1, Array2, Axis, s, stack},
    predict::{PredictOptions, predict_outputs},
};

use crate::fixtures::*;

const MASK_NAMES: [(&str, bool); 3] = [("mask", true), ("valid", false), ("is_valid", false)];

/// Every ninth of `count` points is invalid.
fn create_flags(count: usize, marks_invalid: bool) -> Array1<f64> {
    Array1::from_shape_fn(count, |row| f64::from((row % 9 == 4) == marks_invalid))
}

#[test]
fn derive_excludes_masked_samples() {
    let points = create_cloud(20);
    let values = points.column(0).pow2() + 1e6 * create_flags(400, true);
    for (name, marks_invalid) in MASK_NAMES {
        let mut data = create_dataset([
            ("points", points.clone().into_dyn()),
            ("u", values.clone().into_dyn()),
        ]);
        data.insert(name, create_flags(400, marks_invalid));
        let result = derive_field(&data, &create_options(DeriveOperator::Laplacian, 2)).unwrap();
        assert!(result.outputs[0].values.iter().all(|value| (value - 2.0).abs() < 1e-8), "{name}");
    }
}

#[test]
fn learn_and_predict_exclude_masked_samples() {
    for (name, marks_invalid) in MASK_NAMES {
        let mut data = create_heat_data();
        let clean = data.array("snapshots").unwrap().clone();
        data.insert("snapshots", &clean + 1e6 * create_flags(80, true));
        data.insert(name, create_flags(80, marks_invalid));
        let equation = learn_equation(&data);
        assert_eq!(equation.to_string(), "u_t = 0.1 u_xx", "{name}");
        let mut options = PredictOptions::default();
        options.names.inputs = Some("snapshots".into());
        let rates = predict_outputs(&LearnedModel::Equation(equation), &data, &options).unwrap();
        // The modes' rates sum to at most 0.1 (1 + 4 + 9).
        assert!(
            rates.arrays.array("outputs").unwrap().iter().all(|rate| rate.abs() < 1.5),
            "{name}"
        );
    }
}

#[test]
fn dmd_excludes_masked_channels() {
    let times = Array1::linspace(0.0, 5.9, 60);
    for (name, marks_invalid) in MASK_NAMES {
        let noise =
            Array2::from_shape_fn((60, 30), |(frame, x)| ((frame * frame * 31 + x) as f64).sin());
        let snapshots = create_wave_snapshots(&times) + 1e3 * noise * create_flags(30, true);
        let mut data =
            create_dataset([("times", times.clone().into_dyn()), ("u", snapshots.into_dyn())]);
        data.insert(name, create_flags(30, marks_invalid).broadcast((60, 30)).unwrap().to_owned());
        let model = decompose_snapshots(&data, &DmdOptions::default()).unwrap().model;
        assert!(
            model.get_rank() == 2 && (model.frequencies()[0].abs() - 0.7).abs() < 1e-8,
            "{name}"
        );
    }
}

#[test]
fn mask_of_another_shape_is_refused_by_every_workflow() {
    let mut data = create_heat_data();
    data.insert("mask", create_flags(77, true));
    data.insert("u", Array1::zeros(80));
    assert_error(
        derive_field(&data, &create_options(DeriveOperator::Value, 2)),
        "`mask` has shape [77]",
    );
    assert_error(compute_supremum(&data, &data), "`mask` has shape [77]");
    assert_error(decompose_snapshots(&data, &DmdOptions::default()), "`mask` has shape [77]");
    let options = sciml_workflow::learn::LearnOptions::default();
    assert_error(
        sciml_workflow::learn::learn_model(&data, &options, None),
        "`mask` has shape [77]",
    );
}

#[test]
fn missing_predictions_never_improve_a_score() {
    let reference = stack![Axis(0), create_cloud(4), create_cloud(4)];
    let mut predicted = reference.clone();
    predicted.slice_mut(s![1, 8.., 0]).mapv_inplace(|x| x + 0.01);
    let reference = create_dataset([("points", reference.into_dyn())]);
    let create_prediction = |first_masked: usize| {
        let mask = Array2::from_shape_fn((2, 16), |(frame, row)| {
            f64::from(frame == 1 && row >= first_masked)
        });
        create_dataset([("points", predicted.clone().into_dyn()), ("mask", mask.into_dyn())])
    };
    let compare_defaults = |first_masked| {
        compare_datasets(&create_prediction(first_masked), &reference, &CompareOptions::default())
    };
    let (full, partial) = (compare_defaults(16).unwrap(), compare_defaults(8).unwrap());
    assert_eq!(partial.get_value(MetricName::Mse), None);
    for metric in [MetricName::W2, MetricName::Hausdorff] {
        assert!(partial.get_value(metric).unwrap() > full.get_value(metric).unwrap());
    }
    assert_error(compute_supremum(&create_prediction(8), &reference), "--allow-missing");
    assert_error(compare_defaults(0), "frame 1 of the data is empty");
    let options = CompareOptions { allow_missing: true, ..select_metric(MetricName::Mse) };
    assert_eq!(
        compare_datasets(&create_prediction(8), &reference, &options).unwrap().scores[0].value,
        0.0
    );

    predicted.slice_mut(s![.., 2.., ..]).fill(f64::NAN);
    let mostly_nan = create_dataset([("points", predicted.into_dyn())]);
    assert_error(compute_supremum(&mostly_nan, &reference), "particle 2");
    assert_error(compute_supremum(&reference, &mostly_nan), "particle 2");
}
