use std::{fs, ops::ControlFlow};

use gmls_nn::{
    Encoding, Error, Filter, Points, Progress, Stack, StackOutput, Stage,
    sciml_train::{Format, Training},
};
use ndarray::{Array1, Array2, Array3, Axis};
use serde_json::Value;

use crate::fixtures::assert_rejected;

/// A convolution on a 6 × 6 grid, followed by a GMLS layer on 16 of its points.
fn create_stack(output: StackOutput) -> Stack {
    let grid = Array2::from_shape_fn((36, 2), |(row, axis)| [row % 6, row / 6][axis] as f64);
    let points = Points::from_array(grid.view(), &[]).unwrap();
    let filters = [(Filter::Convolution(3), 16), (Filter::Gmls(Encoding::order(1)), 4)];
    let stages = filters.map(|(filter, target_count)| Stage {
        filter,
        channels: 5,
        targets: points.farthest(target_count).unwrap(),
        pool_size: 4,
    });
    Stack::new(&points, 2, &stages, output, 0).unwrap()
}

fn create_fields() -> Array3<f32> {
    Array3::from_shape_fn((8, 36, 2), |(sample, point, channel)| {
        (0.1 * (sample * point) as f32 + channel as f32).sin()
    })
}

#[test]
fn saved_stack_predicts_identically() {
    let (directory, fields) = (tempfile::tempdir().unwrap(), create_fields());
    let (path, training) =
        (directory.path().join("stack"), Training { epochs: 3, ..Training::default() });
    let mut classifier = create_stack(StackOutput::Classes(2));
    let labels = Array1::from_shape_fn(8, |sample| sample as i64 % 2);
    classifier.fit_classes(&training, fields.view(), labels.view()).unwrap();
    let mut regressor = create_stack(StackOutput::Quantities(2));
    let means = fields.mean_axis(Axis(1)).unwrap();
    regressor.fit_quantities(&training, fields.view(), means.view()).unwrap();
    for stack in [classifier, regressor] {
        stack.save(&path).unwrap();
        let loaded = Stack::load(&path).unwrap();
        assert_eq!(loaded.predict(fields.view()).unwrap(), stack.predict(fields.view()).unwrap());
    }
}

#[test]
fn stack_file_with_a_missing_or_inconsistent_tensor_is_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let (path, format) =
        (directory.path().join("stack"), Format { name: "GMLS stack", version: 1 });
    create_stack(StackOutput::Classes(2)).save(&path).unwrap();
    let (description, mut tensors): (Value, _) =
        format.deserialize_tensors(&fs::read(&path).unwrap()).unwrap();
    for name in Vec::from_iter(tensors.keys().cloned()) {
        let original = tensors.remove(&name).unwrap();
        let truncated = original.narrow(0, 1, original.size()[0] - 1);
        let shifted = (!original.is_floating_point()).then(|| &original + 1000);
        for replacement in [None, Some(truncated), shifted] {
            tensors.remove(&name);
            tensors.extend(replacement.map(|tensor| (name.clone(), tensor)));
            fs::write(&path, format.serialize_tensors(&description, &tensors).unwrap()).unwrap();
            assert_rejected(Stack::load(&path), "not a whole GMLS stack");
        }
        tensors.insert(name, original);
    }
}

#[test]
fn stack_training_and_prediction_can_be_cancelled() {
    let (progress, fields) = (Progress::new(|_| ControlFlow::Break(())), create_fields());
    let mut stack = create_stack(StackOutput::Classes(2)).with_progress(progress.clone());
    let training = Training { progress, ..Training::default() };
    let result = stack.fit_classes(&training, fields.view(), Array1::zeros(8).view());
    assert!(matches!(result, Err(Error::Cancelled)));
    assert!(matches!(stack.predict(fields.view()), Err(Error::Cancelled)));
}
