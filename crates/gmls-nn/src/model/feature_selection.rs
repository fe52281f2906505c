//! Selects the features of a field-to-field model by short trial runs, on training samples only.
//!
//! Smooth data favour a high order, and noisy data a low order with many neighbours. The position
//! helps only an operator that varies in space; it would needlessly restrict any other to the
//! training region.

use gmls_core::Real;
use ndarray::ArrayView3;
use sciml_train::{
    Training,
    tch::{Device, nn::VarStore},
};

use super::{
    Learning, OutputKind,
    dataset::TrainingSplit,
    feature_options::{FeatureOptions, Supports},
    features::FeatureEncoder,
    network::Network,
    pointwise_training::{POINTWISE_BATCH_SIZE, POINTWISE_LEARNING_RATE, PointwiseData},
};
use crate::{Points, Result};

/// With these sizes a trial takes about half a second.
const MAX_TRIAL_ROWS: usize = 50_000;
const MAX_TRIAL_TARGETS: usize = 1024;
const TRIAL_STEP_COUNT: usize = 600;

/// A change must reduce the squared error below this fraction, which random variation seldom does.
const MAX_ERROR_RATIO: f64 = 0.7;

type OptionChange = fn(FeatureOptions) -> FeatureOptions;

/// The initial order. Higher orders need too many neighbours or amplify too much noise.
pub(super) fn get_initial_order(dimension: usize) -> usize {
    match dimension {
        1 | 2 => 4,
        3 => 3,
        _ => 2,
    }
}

/// Greedily tries each change to `options`, and keeps those that clearly reduce the error.
pub(super) fn select_features<T: Real>(
    learning: &Learning,
    mut options: FeatureOptions,
    (sources, targets): (&Points, &Points),
    arrays: [ArrayView3<T>; 2],
    split: &TrainingSplit,
) -> Result<FeatureOptions> {
    let run_trial = |options: FeatureOptions| -> Result<f64> {
        let encoder = FeatureEncoder::from_subsample(options, sources, targets, MAX_TRIAL_TARGETS)?;
        let data = PointwiseData::new(&encoder, arrays, split, MAX_TRIAL_ROWS, Device::Cpu)?;
        let store = VarStore::new(Device::Cpu);
        let widths = [data.feature_scaling.len(), data.output_scaling.len()];
        let network = Network::new(&store, OutputKind::Field, widths, &[])?;
        network.initialise_weights(&store, split.seed)?;
        let training = Training {
            epochs: TRIAL_STEP_COUNT.div_ceil(data.len().div_ceil(POINTWISE_BATCH_SIZE)),
            batch_size: POINTWISE_BATCH_SIZE,
            learning_rate: POINTWISE_LEARNING_RATE,
            seed: split.seed,
            ..Training::default()
        };
        let history = data.train_head(&training, &store, &network.head)?;
        Ok(history.get_best_validation().unwrap_or(history.loss[history.get_epoch_count() - 1]))
    };
    let is_order_free = learning.order.is_none();
    let is_position_free = learning.position.is_none() && !options.position;
    let changes: [(bool, OptionChange); 4] = [
        (is_position_free, |options| FeatureOptions { position: true, ..options }),
        (is_order_free, |options| FeatureOptions { supports: Supports::Wide, ..options }),
        (is_order_free && options.order > 2, |options| FeatureOptions { order: 2, ..options }),
        (is_order_free && sources.get_dimension() <= 2, |options| FeatureOptions {
            order: 6,
            ..options
        }),
    ];
    let changes = Vec::from_iter(changes.into_iter().filter(|&(is_allowed, _)| is_allowed));
    if changes.is_empty() {
        return Ok(options);
    }
    let trial_count = 1 + changes.len() as u64;
    let stage = learning.progress.start_stage("feature selection trials", Some(trial_count));
    stage.advance_by(0)?;
    let mut best_score = run_trial(options)?;
    stage.advance_by(1)?;
    for (_, apply_change) in changes {
        let candidate = apply_change(options);
        // A candidate that the cloud cannot support is rejected; that is not an error.
        if let Ok(score) = run_trial(candidate)
            && score < MAX_ERROR_RATIO * best_score
            && FeatureEncoder::new(candidate, sources, targets).is_ok()
        {
            (options, best_score) = (candidate, score);
        }
        stage.advance_by(1)?;
    }
    Ok(options)
}
