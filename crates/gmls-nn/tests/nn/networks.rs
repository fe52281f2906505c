use std::{f64::consts::TAU, ops::ControlFlow};

use gmls_nn::{
    Architecture, Dataset, DeviceChoice, Encoder, Error, HoldoutScore, Learning, Model, Outputs,
    Points, Pool, Prediction, Progress, Stack,
};
use ndarray::{Array1, Array2, Array3, Axis, s};
use rayon::prelude::*;
use sciml_data::fields::{RandomFields, jittered_grid, uniform_cloud};

use crate::fixtures::assert_rejected;

const SAMPLE_COUNT: usize = 240;
const TRAINING_COUNT: usize = 200;

/// The same random fields on a cloud of any size, as [S, N, 1].
struct Waves {
    points: Array2<f64>,
    u: Array3<f64>,
    u_x: Array3<f64>,
    u_xx: Array3<f64>,
}

impl Waves {
    fn new(count: usize) -> Self {
        let points = jittered_grid(&[count], &[1.0], 0.9, count as u64).unwrap();
        let fields = RandomFields::new(SAMPLE_COUNT, &[1.0], 0.4, 1).unwrap();
        Self {
            u: fields.values(points.view()).unwrap().insert_axis(Axis(2)),
            u_x: fields.compute_gradient(points.view()).unwrap(),
            u_xx: fields.compute_laplacian(points.view()).unwrap().insert_axis(Axis(2)),
            points,
        }
    }

    fn to_dataset<'a>(&'a self, outputs: Outputs<'a, f64>) -> Dataset<'a, f64> {
        Dataset { points: self.points.view(), inputs: self.u.view(), outputs }
    }
}

fn to_field_outputs(values: &Array3<f64>) -> Outputs<'_, f64> {
    Outputs::Field { values: values.view(), targets: None }
}

fn create_options(map: Architecture, epochs: usize) -> Learning {
    Learning { map, periods: vec![1.0], epochs: Some(epochs), ..Learning::default() }
}

/// Fits a model, and passes it through serialization.
fn fit_and_reload(learning: &Learning, data: &Dataset<f64>) -> Model {
    let model = learning.fit(data, &Vec::from_iter(0..TRAINING_COUNT)).unwrap().model;
    Model::from_bytes(&model.to_bytes().unwrap(), DeviceChoice::Cpu).unwrap()
}

#[track_caller]
fn assert_error_below(model: &Model, data: &Dataset<f64>, bound: f64) {
    let error =
        match model.compute_score(data, &Vec::from_iter(TRAINING_COUNT..SAMPLE_COUNT)).unwrap() {
            HoldoutScore::RelativeL2(error) => error,
            HoldoutScore::Accuracy(accuracy) => 1.0 - accuracy,
        };
    assert!(error < bound, "the held-out error is {error}");
}

#[test]
fn mlp_learns_an_operator_in_any_units_and_transfers_to_a_denser_cloud() {
    let [sparse, dense] = [64, 150].map(|count| {
        let waves = Waves::new(count);
        let outputs = (waves.u.mapv(f64::tanh) * &waves.u_x + &waves.u_xx / 100.0) * 1e-12;
        (Waves { points: waves.points * 1e-6, u: waves.u * 40.0 + 1e5, ..waves }, outputs)
    });
    let learning = Learning { periods: vec![1e-6], ..create_options(Architecture::Mlp, 60) };
    let model = fit_and_reload(&learning, &sparse.0.to_dataset(to_field_outputs(&sparse.1)));
    assert!(!model.uses_position());
    for (waves, outputs) in [sparse, dense] {
        assert_error_below(&model, &waves.to_dataset(to_field_outputs(&outputs)), 0.02);
    }
}

#[test]
fn noise_is_not_amplified_on_a_denser_cloud() {
    let [sparse, dense] = [64, 400].map(|count| {
        let waves = Waves::new(count);
        let noise =
            uniform_cloud(SAMPLE_COUNT, &vec![0.02; count], 3).unwrap().insert_axis(Axis(2));
        Waves { u: waves.u + noise, ..waves }
    });
    let learning =
        Learning { order: Some(4), position: Some(false), ..create_options(Architecture::Mlp, 20) };
    let model = fit_and_reload(&learning, &sparse.to_dataset(to_field_outputs(&sparse.u_x)));
    assert_error_below(&model, &dense.to_dataset(to_field_outputs(&dense.u_x)), 0.05);
}

#[test]
fn model_runs_on_a_cloud_too_large_to_cache_its_stencils() {
    let waves = Waves::new(64);
    let learning =
        Learning { order: Some(4), position: Some(false), ..create_options(Architecture::Mlp, 20) };
    let model = fit_and_reload(&learning, &waves.to_dataset(to_field_outputs(&waves.u_x)));
    let points = uniform_cloud(20_000, &[1.0], 1).unwrap();
    let angles = (&points * TAU).insert_axis(Axis(0));
    let (inputs, slopes) = (angles.sin(), angles.cos() * TAU);
    let data = Dataset {
        points: points.view(),
        inputs: inputs.view(),
        outputs: to_field_outputs(&slopes),
    };
    let score = model.compute_score(&data, &[0]).unwrap();
    assert!(matches!(score, HoldoutScore::RelativeL2(error) if error < 0.02), "{score:?}");
}

#[test]
fn position_is_selected_for_a_spatially_varying_operator() {
    let waves = Waves::new(48);
    let outputs = &waves.u * &waves.points.mapv(|x| 2.0 + (TAU * x).sin());
    let (data, learning) = (
        waves.to_dataset(to_field_outputs(&outputs)),
        Learning { order: Some(1), ..create_options(Architecture::Mlp, 30) },
    );
    assert_error_below(&fit_and_reload(&learning, &data), &data, 0.03);
}

#[test]
fn deep_network_learns_a_shift_by_half_the_domain_on_clouds_of_any_density() {
    let fields = RandomFields::new(SAMPLE_COUNT, &[1.0], 0.4, 1).unwrap();
    let [sparse, dense] = [48, 110].map(|count| {
        let waves = Waves::new(count);
        (fields.values((&waves.points + 0.5).view()).unwrap().insert_axis(Axis(2)), waves)
    });
    let model = fit_and_reload(
        &Learning { order: Some(2), ..create_options(Architecture::Deep, 40) },
        &sparse.1.to_dataset(to_field_outputs(&sparse.0)),
    );
    for (outputs, waves) in [&sparse, &dense] {
        assert_error_below(&model, &waves.to_dataset(to_field_outputs(outputs)), 0.1);
    }
    let subregion = &dense.1.points * 0.2;
    assert_rejected(model.predict(subregion.view(), dense.1.u.view(), None), "region");
}

#[test]
fn quantity_and_class_are_learned() {
    let waves = Waves::new(48);
    let energies = Waves::new(1000).u.pow2().mean_axis(Axis(1)).unwrap();
    let data = waves.to_dataset(Outputs::Quantity(energies.view()));
    assert_error_below(&fit_and_reload(&create_options(Architecture::Mlp, 60), &data), &data, 0.1);

    let bump = |(sample, point, _)| {
        let offset: f64 = waves.points[[point, 0]] - 0.2 - 0.3 * (sample % 3) as f64;
        waves.u[[sample, point, 0]] / 10.0 + (-(offset / 0.1).powi(2)).exp()
    };
    let inputs = Array3::from_shape_fn(waves.u.dim(), bump);
    let labels = Array1::from_shape_fn(SAMPLE_COUNT, |sample| [7, -1, 40][sample % 3]);
    let data = Dataset { inputs: inputs.view(), ..waves.to_dataset(Outputs::Class(labels.view())) };
    assert_error_below(
        &fit_and_reload(&create_options(Architecture::Deep, 10), &data),
        &data,
        0.05,
    );
}

#[test]
fn held_out_samples_do_not_affect_the_model() {
    let mut waves = Waves::new(32);
    let learning =
        Learning { order: Some(2), position: Some(false), ..create_options(Architecture::Mlp, 2) };
    let before = fit_and_reload(&learning, &waves.to_dataset(to_field_outputs(&waves.u_x)))
        .to_bytes()
        .unwrap();
    waves.u.slice_mut(s![TRAINING_COUNT.., .., ..]).fill(f64::NAN);
    assert_eq!(
        fit_and_reload(&learning, &waves.to_dataset(to_field_outputs(&waves.u_x)))
            .to_bytes()
            .unwrap(),
        before
    );
}

#[test]
fn prediction_defaults_to_the_training_targets() {
    let (waves, coarse, other) = (Waves::new(64), Waves::new(20), Waves::new(9));
    let data = waves.to_dataset(Outputs::Field {
        values: coarse.u_x.view(),
        targets: Some(coarse.points.view()),
    });
    let model = fit_and_reload(
        &Learning {
            order: Some(4),
            position: Some(false),
            ..create_options(Architecture::Mlp, 40)
        },
        &data,
    );
    for (targets, expected) in [(None, &coarse.u_x), (Some(other.points.view()), &other.u_x)] {
        let Prediction::Field(actual) = model.predict(data.points, data.inputs, targets).unwrap()
        else {
            panic!("the model gives no field")
        };
        assert!((actual - expected).pow2().sum() < 1e-3 * expected.pow2().sum());
    }
}

#[test]
fn invalid_data_and_damaged_models_are_rejected() {
    let (mut waves, learning) =
        (Waves::new(32), Learning { order: Some(2), ..create_options(Architecture::Deep, 1) });
    let model = fit_and_reload(&learning, &waves.to_dataset(to_field_outputs(&waves.u_x)));
    let (points, bytes) = (waves.points.view(), model.to_bytes().unwrap());
    assert_rejected(model.predict(points, Array3::zeros((1, 32, 2)).view(), None), "1 channels");
    let plane = uniform_cloud(32, &[1.0, 1.0], 0).unwrap();
    assert_rejected(model.predict(plane.view(), waves.u.view(), None), "[N, 1]");
    assert_rejected(Model::from_bytes(&bytes[..bytes.len() - 9], DeviceChoice::Cpu), "not a whole");
    assert_rejected(
        learning.fit(&waves.to_dataset(to_field_outputs(&Waves::new(9).u)), &[0]),
        "32 points",
    );
    let constant_labels = Array1::zeros(SAMPLE_COUNT);
    assert_rejected(
        learning.fit(&waves.to_dataset(Outputs::Class(constant_labels.view())), &[0, 1]),
        "classes",
    );
    waves.u[[1, 5, 0]] = f64::INFINITY;
    assert_rejected(
        learning.fit(&waves.to_dataset(to_field_outputs(&waves.u_x)), &[0, 1]),
        "inf at index [1, 5, 0]",
    );
}

#[test]
fn models_and_operators_are_send_and_sync() {
    fn assert_send_sync<T: Send + Sync + 'static>() {}
    assert_send_sync::<(Model, Stack, Points, Encoder, Pool)>();
}

#[test]
fn saved_model_predicts_identically_from_concurrent_rayon_tasks() {
    let (waves, directory) = (Waves::new(64), tempfile::tempdir().unwrap());
    let learning = Learning { order: Some(2), ..create_options(Architecture::Deep, 1) };
    let model =
        learning.fit(&waves.to_dataset(to_field_outputs(&waves.u_x)), &[0, 1, 2]).unwrap().model;
    let path = directory.path().join("model.safetensors");
    assert_rejected(Model::load(&path), "cannot read");
    model.save(&path).unwrap();
    let loaded = Model::load(&path).unwrap();
    let predict = |model: &Model| model.predict(waves.points.view(), waves.u.view(), None).unwrap();
    let expected = predict(&model);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    pool.install(|| (0..16).into_par_iter().for_each(|_| assert_eq!(predict(&loaded), expected)));
}

#[test]
fn each_stage_can_be_cancelled_and_training_resumes_bitwise() {
    let (waves, directory) = (Waves::new(32), tempfile::tempdir().unwrap());
    let (data, samples) = (waves.to_dataset(to_field_outputs(&waves.u_x)), Vec::from_iter(0..40));
    let cancel_at = |stage: &'static str, limit| {
        Progress::new(move |update| match update.stage == stage && update.completed >= limit {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        })
    };
    let selecting = Learning {
        progress: cancel_at("feature selection trials", 1),
        ..create_options(Architecture::Mlp, 1)
    };
    assert!(matches!(selecting.fit(&data, &samples), Err(Error::Cancelled)));

    let learning =
        Learning { order: Some(2), position: Some(false), ..create_options(Architecture::Mlp, 4) };
    let expected = learning.fit(&data, &samples).unwrap().model;
    let checkpoint = Some(directory.path().join("checkpoint"));
    let learning = Learning { checkpoint, resume: true, ..learning };
    let cancelling = Learning { progress: cancel_at("training steps", 5), ..learning.clone() };
    assert!(matches!(cancelling.fit(&data, &samples), Err(Error::Cancelled)));
    let resumed = learning.fit(&data, &samples).unwrap();
    assert_eq!(resumed.history.resumed_after, 1);
    assert_eq!(resumed.model.to_bytes().unwrap(), expected.to_bytes().unwrap());

    let model = resumed.model.with_progress(cancel_at("predicting samples", 1));
    assert!(matches!(model.predict(data.points, data.inputs, None), Err(Error::Cancelled)));
}
