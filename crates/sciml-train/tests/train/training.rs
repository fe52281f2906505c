use std::{
    cell::Cell,
    ops::ControlFlow,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use sciml_train::{
    Activation, Batch, DeviceChoice, Error, History, Mlp, Progress, Schedule, Training,
    draw_weights,
    tch::{
        Cuda, Device, Kind, Tensor,
        nn::{self, OptimizerConfig, VarStore},
    },
};

use crate::get_error_message;

const SAMPLE_COUNT: usize = 30;

fn create_network() -> (VarStore, Mlp) {
    let store = VarStore::new(Device::Cpu);
    let mlp = Mlp::new(store.root(), &[1, 8, 1], Activation::Tanh).unwrap();
    draw_weights(&store, 1).unwrap();
    (store, mlp)
}

fn compute_loss(mlp: &Mlp, samples: &[usize]) -> Tensor {
    let x: Vec<f32> = samples.iter().map(|&sample| sample as f32 / 10.0).collect();
    let x = Tensor::from_slice(&x).unsqueeze(1);
    (mlp.forward(&x).unwrap() - x.sin()).square().mean(None)
}

fn get_weights(store: &VarStore) -> Vec<f32> {
    Tensor::flatten_dense_tensors(&store.trainable_variables()).detach().try_into().unwrap()
}

/// A run with noise in its loss, which becomes NaN in `nan_epoch`.
fn run_training(
    training: &Training,
    nan_epoch: Option<usize>,
) -> Result<(Vec<f32>, History), Error> {
    let (store, mlp) = create_network();
    let loss = |batch: Batch| {
        let noise = 1.0 + (batch.seed % 7) as f64 / 10.0;
        Ok(compute_loss(&mlp, batch.samples)
            * if nan_epoch == Some(batch.epoch) { f64::NAN } else { noise })
    };
    let validate = || Ok::<_, Error>(Some(compute_loss(&mlp, &[31]).double_value(&[])));
    let history = training.fit(&store, SAMPLE_COUNT, loss, validate)?;
    Ok((get_weights(&store), history))
}

fn create_checkpointed_options(directory: &Path) -> Training {
    Training {
        epochs: 12,
        batch_size: 8,
        learning_rate: 0.05,
        checkpoint: Some(directory.join("run.checkpoint")),
        checkpoint_interval: Duration::ZERO,
        resume: true,
        ..Training::default()
    }
}

#[test]
fn steps_match_libtorch_adamw() {
    let all_samples: Vec<usize> = (0..SAMPLE_COUNT).collect();
    let (actual, mlp) = create_network();
    let constant_rate =
        Training { schedule: Schedule::Constant, clip_norm: None, ..Training::default() };
    let training = Training { epochs: 20, learning_rate: 0.01, ..constant_rate };
    training
        .fit(&actual, 1, |_| Ok::<_, Error>(compute_loss(&mlp, &all_samples)), || Ok(None))
        .unwrap();

    let (expected, mlp) = create_network();
    let mut adam = nn::adamw(0.9, 0.99, 0.0).build(&expected, 0.01).unwrap();
    (0..20).for_each(|_| adam.backward_step(&compute_loss(&mlp, &all_samples)));
    for (actual, expected) in get_weights(&actual).into_iter().zip(get_weights(&expected)) {
        assert!((actual - expected).abs() < 1e-5, "{actual} and {expected}");
    }
}

#[test]
fn nan_loss_stops_the_run_and_its_checkpoint_resumes_bitwise() {
    let directory = tempfile::tempdir().unwrap();
    let training = create_checkpointed_options(directory.path());
    let uninterrupted =
        run_training(&Training { checkpoint: None, resume: false, ..training.clone() }, None)
            .unwrap();

    let message = get_error_message(run_training(&training, Some(5)));
    assert!(
        message.contains("loss is NaN in epoch 6") && message.contains("run.checkpoint"),
        "{message}"
    );
    for resumed_after in [5, 12] {
        let resumed = run_training(&training, None).unwrap();
        assert_eq!(
            resumed,
            (uninterrupted.0.clone(), History { resumed_after, ..uninterrupted.1.clone() })
        );
    }
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);
}

#[test]
fn mismatched_or_damaged_checkpoint_is_rejected_and_kept() {
    let directory = tempfile::tempdir().unwrap();
    let (training, path) =
        (create_checkpointed_options(directory.path()), directory.path().join("run.checkpoint"));
    run_training(&training, None).unwrap();
    assert!(
        get_error_message(run_training(&Training { seed: 3, ..training.clone() }, None))
            .contains("seed is 0, not 3")
    );
    std::fs::write(&path, "notes").unwrap();
    assert!(get_error_message(run_training(&training, None)).contains("cannot resume from"));
    assert_eq!(std::fs::read(&path).unwrap(), b"notes");
    assert!(
        get_error_message(run_training(
            &create_checkpointed_options(&directory.path().join("absent")),
            None
        ))
        .contains("cannot write")
    );
}

#[test]
fn early_stopping_restores_the_best_epoch() {
    let (store, mlp) = create_network();
    let (epoch, mut epoch_weights) = (Cell::new(0), Vec::new());
    let loss = |batch: Batch| {
        epoch.set(batch.epoch);
        Ok::<_, Error>(compute_loss(&mlp, batch.samples))
    };
    let validate = || {
        epoch_weights.push(get_weights(&store));
        Ok(Some((epoch.get() as f64 - 4.0).abs()))
    };
    let training = Training { early_stopping_epochs: Some(3), ..Training::default() };
    let history = training.fit(&store, SAMPLE_COUNT, loss, validate).unwrap();
    assert_eq!((history.get_epoch_count(), history.best_epoch), (8, Some(4)));
    assert_eq!(get_weights(&store), epoch_weights[4]);
}

#[test]
fn each_epoch_visits_each_sample_once_in_a_new_order() {
    let (store, mlp) = create_network();
    let mut visited_samples = [Vec::new(), Vec::new()];
    let loss = |batch: Batch| {
        visited_samples[batch.epoch].extend_from_slice(batch.samples);
        Ok::<_, Error>(compute_loss(&mlp, batch.samples))
    };
    let training = Training { epochs: 2, batch_size: 7, ..Training::default() };
    training.fit(&store, SAMPLE_COUNT, loss, || Ok(None)).unwrap();
    assert_ne!(visited_samples[0], visited_samples[1]);
    for mut order in visited_samples {
        order.sort_unstable();
        assert!(order.into_iter().eq(0..SAMPLE_COUNT));
    }
}

#[test]
fn invalid_options_tensors_and_devices_are_named() {
    let zero_batch = Training { batch_size: 0, ..Training::default() };
    assert!(get_error_message(run_training(&zero_batch, None)).contains("batch size is 0"));
    let (_, mlp) = create_network();
    assert!(
        get_error_message(mlp.forward(&Tensor::ones([4, 2], (Kind::Float, Device::Cpu))))
            .contains("[4, 2]")
    );
    assert!(get_error_message(mlp.forward(&Tensor::from_slice(&[1f64]))).contains("Double"));
    assert!(get_error_message(mlp.forward(&Tensor::new())).contains("undefined"));
    assert_eq!(DeviceChoice::Cuda.resolve_device().is_ok(), Cuda::is_available());
}

#[test]
fn timed_run_lasts_its_duration_and_takes_at_least_one_step_per_epoch() {
    let create_timed_options =
        |duration| Training { epochs: 2, duration: Some(duration), ..Training::default() };
    assert_eq!(run_training(&create_timed_options(Duration::ZERO), None).unwrap().1.steps, 2);
    let (start, duration) = (std::time::Instant::now(), Duration::from_millis(200));
    assert_eq!(run_training(&create_timed_options(duration), None).unwrap().1.get_epoch_count(), 2);
    assert!(start.elapsed() >= duration);
}

/// Records each update as (completed, total), and cancels once `limit` units are complete.
fn create_recorder(limit: u64) -> (Progress, Arc<Mutex<Vec<[u64; 2]>>>) {
    let updates = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&updates);
    let progress = Progress::new(move |update| {
        sink.lock().unwrap().push([update.completed, update.total.unwrap()]);
        if update.completed >= limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    (progress, updates)
}

#[test]
fn cancelled_run_keeps_its_last_checkpoint_and_resumes_bitwise() {
    let directory = tempfile::tempdir().unwrap();
    let training = create_checkpointed_options(directory.path());
    let (weights, history) =
        run_training(&Training { checkpoint: None, resume: false, ..training.clone() }, None)
            .unwrap();

    // An epoch has 4 steps, so step 22 is in the sixth of 12 epochs.
    let (progress, updates) = create_recorder(22);
    let result = run_training(&Training { progress, ..training.clone() }, None);
    assert!(matches!(result, Err(Error::Cancelled)));
    assert_eq!(*updates.lock().unwrap(), Vec::from_iter((0..=22).map(|step| [step, 48])));

    let (progress, updates) = create_recorder(u64::MAX);
    let resumed = run_training(&Training { progress, ..training }, None).unwrap();
    assert_eq!(resumed, (weights, History { resumed_after: 5, ..history }));
    assert_eq!(*updates.lock().unwrap(), Vec::from_iter((20..=48).map(|step| [step, 48])));
}

#[test]
fn timed_run_reports_progress_up_to_its_total() {
    let (progress, updates) = create_recorder(u64::MAX);
    let duration = Some(Duration::from_millis(20));
    run_training(&Training { epochs: 2, duration, progress, ..Training::default() }, None).unwrap();
    let updates = updates.lock().unwrap();
    assert!(updates.is_sorted());
    assert_eq!(updates.last(), Some(&[20_002; 2]));
}
