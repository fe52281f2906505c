//! From a data set to a trained model, with defaults that suit any units and size.

use gmls_core::Real;
use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use sciml_train::{History, Training, require_parameter, tch::Device};

use super::{
    Architecture, Dataset, Learning, Model, OutputKind, Outputs, Scaling,
    dataset::TrainingSplit,
    description::Description,
    feature_options::{FeatureOptions, Supports, compute_spacing},
    feature_selection::{get_initial_order, select_features},
    features::FeatureEncoder,
    hierarchy::build_levels,
    pointwise_training::{
        POINTWISE_BATCH_SIZE, POINTWISE_LEARNING_RATE, PointwiseData, gather_outputs,
    },
};
use crate::{Points, Result, fits::try_descending_orders};

/// One in this many training samples is used for early stopping, if there are at least five.
const VALIDATION_DIVISOR: usize = 10;

/// About ten seconds on one core.
const POINTWISE_STEP_COUNT: usize = 15_000;

/// Limits on the precomputed feature table. The values take 128 MB in `f64`.
const MAX_TABLE_VALUES: usize = 1 << 24;
const MAX_TABLE_ROWS: usize = 1 << 20;
const MAX_TABLE_TARGETS: usize = 1 << 14;

/// The number of rows from which the scaling is estimated if features are encoded per batch.
const SCALING_ROW_COUNT: usize = 100_000;

/// A batch of complete samples has about this many points, in at most this many samples.
const BATCH_POINT_COUNT: usize = 4096;
const MAX_BATCH_SIZE: usize = 32;

/// A quantity or class has only one label per sample, so its batches have at least this many
/// samples, unless they would exceed this many points.
const MIN_LABELS_PER_BATCH: usize = 16;
const MAX_LABEL_BATCH_POINTS: usize = 1 << 17;

/// Training on complete samples processes this many points, about a minute on one core, within
/// these limits on the number of steps.
const TRAINING_POINT_COUNT: usize = 20_000_000;
const MIN_SAMPLE_STEPS: usize = 1500;
const MAX_SAMPLE_STEPS: usize = 8000;

const MIN_EPOCHS: usize = 3;
/// More passes over a tiny data set only overfit it.
const MAX_EPOCHS: usize = 1000;

const SAMPLE_LEARNING_RATE: f64 = 4e-3;
const SAMPLE_WEIGHT_DECAY: f64 = 0.01;

/// The result of [`Learning::fit`].
#[derive(Debug)]
pub struct TrainedModel {
    /// The model, with the weights of its best epoch.
    pub model: Model,
    /// The losses and validation scores, in standardised units.
    pub history: History,
}

impl Learning {
    /// Learns from the `training_samples` of `data`. No other sample affects the normalisation, the
    /// feature selection or early stopping, so [`Model::compute_score`] on the others is unbiased.
    ///
    /// # Errors
    /// If shapes disagree, a value is not finite, the cloud cannot support the order, the
    /// checkpoint is unusable, training diverges, or the call is cancelled.
    pub fn fit<T: Real>(
        &self,
        data: &Dataset<T>,
        training_samples: &[usize],
    ) -> Result<TrainedModel> {
        let sample_count = training_samples.len();
        require_parameter(sample_count > 0, "the number of training samples", 0, "at least 1")?;
        require_parameter(self.epochs != Some(0), "the number of epochs", 0, "at least 1")?;
        data.validate_samples(training_samples)?;
        let mut shuffled = training_samples.to_vec();
        shuffled.shuffle(&mut ChaCha8Rng::seed_from_u64(self.seed));
        let (validation, fitted) =
            shuffled.split_at((sample_count + VALIDATION_DIVISOR / 2) / VALIDATION_DIVISOR);
        self.train_model(data, &TrainingSplit { fitted, validation, seed: self.seed })
    }

    fn train_model<T: Real>(
        &self,
        data: &Dataset<T>,
        split: &TrainingSplit,
    ) -> Result<TrainedModel> {
        let device = self.device.resolve_device()?;
        let sources = Points::from_array(data.points, &self.periods)?;
        let separate_targets = data
            .get_targets()
            .map(|targets| Points::from_array(targets, sources.get_periods()))
            .transpose()?;
        let targets = separate_targets.as_ref().unwrap_or(&sources);
        let feature_options = self.select_feature_options(data, &sources, targets, split)?;
        let levels =
            if self.map == Architecture::Deep { build_levels(&sources)? } else { Vec::new() };
        let mut description = Description {
            output_kind: data.get_output_kind(),
            periods: sources.get_periods().to_vec(),
            channel_count: data.inputs.dim().2,
            feature_options,
            feature_scaling: Scaling::default(),
            output_scaling: Scaling::default(),
            labels: collect_labels(data, split)?,
            levels: levels.iter().map(|level| level.options).collect(),
            has_separate_targets: separate_targets.is_some(),
        };
        let encoder =
            FeatureEncoder::from_subsample(feature_options, &sources, targets, MAX_TABLE_TARGETS)?;
        let pointwise_data = self.fit_scalings(&mut description, encoder, data, split, device)?;
        let model = Model::new(description, levels, separate_targets, device)?;
        let network = model.network.clone_handles();
        network.initialise_weights(&model.store, self.seed)?;
        let common = self.create_training_options(data, split, &model.description);
        let history = if let Some(pointwise_data) = pointwise_data {
            let (batch_size, learning_rate) = (POINTWISE_BATCH_SIZE, POINTWISE_LEARNING_RATE);
            let mut training = Training { batch_size, learning_rate, ..common };
            self.set_epochs(&mut training, pointwise_data.len(), POINTWISE_STEP_COUNT);
            pointwise_data.train_head(&training, &model.store, &network.head)?
        } else {
            let bound = model.bind_clouds(sources, model.targets.as_ref())?;
            let (batch_size, step_count) =
                select_batch_size_and_steps(data.get_output_kind(), bound.count_sample_points());
            let (learning_rate, weight_decay) = (SAMPLE_LEARNING_RATE, SAMPLE_WEIGHT_DECAY);
            let mut training = Training { batch_size, learning_rate, weight_decay, ..common };
            self.set_epochs(&mut training, split.fitted.len(), step_count);
            bound.train_on_samples(&training, data, split)?
        };
        Ok(TrainedModel { model, history })
    }

    /// Sets the scalings of `description`. Returns the encoded data if training is pointwise.
    fn fit_scalings<T: Real>(
        &self,
        description: &mut Description,
        encoder: FeatureEncoder,
        data: &Dataset<T>,
        split: &TrainingSplit,
        device: Device,
    ) -> Result<Option<PointwiseData>> {
        if let (Outputs::Field { values, .. }, Architecture::Mlp) = (data.outputs, self.map) {
            let Description { feature_options, channel_count, periods, .. } = description;
            let feature_count = feature_options.count_features(*channel_count, periods)?;
            let max_rows =
                (MAX_TABLE_VALUES / feature_count).clamp(POINTWISE_BATCH_SIZE, MAX_TABLE_ROWS);
            let rows =
                PointwiseData::new(&encoder, [data.inputs, values], split, max_rows, device)?;
            description.feature_scaling = rows.feature_scaling.clone();
            description.output_scaling = rows.output_scaling.clone();
            return Ok(Some(rows));
        }
        let mut table =
            encoder.build_table(data.inputs, split.fitted, SCALING_ROW_COUNT, self.seed)?;
        description.feature_scaling = encoder.compute_scaling(data.inputs, &table)?;
        if data.get_output_kind() != OutputKind::Field {
            table.indices = split.fitted.iter().map(|&sample| (sample, 0)).collect();
        }
        if let Some(values) = data.get_output_values() {
            description.output_scaling =
                Scaling::from_table(gather_outputs(values, &table.indices).view());
        }
        Ok(None)
    }

    fn select_feature_options<T: Real>(
        &self,
        data: &Dataset<T>,
        sources: &Points,
        targets: &Points,
        split: &TrainingSplit,
    ) -> Result<FeatureOptions> {
        let is_field = data.get_output_kind() == OutputKind::Field;
        let position = self.position.unwrap_or(!(is_field && self.map == Architecture::Mlp));
        // Trials select the support for a field. One label per sample is too little data for that,
        // so quantities and classes use both supports.
        let supports = if is_field { Supports::Narrow } else { Supports::Both };
        let spacing = compute_spacing(sources)?;
        let try_order = |order| {
            let options = FeatureOptions { order, supports, position, spacing };
            FeatureEncoder::new(options, sources, targets).map(|_| options)
        };
        let options = match self.order {
            Some(order) => try_order(order)?,
            None if is_field => {
                try_descending_orders(get_initial_order(sources.get_dimension()), try_order)?
            }
            None => try_descending_orders(2, try_order)?,
        };
        match data.outputs {
            Outputs::Field { values, .. } => {
                select_features(self, options, (sources, targets), [data.inputs, values], split)
            }
            _ => Ok(options),
        }
    }

    fn create_training_options<T: Real>(
        &self,
        data: &Dataset<T>,
        split: &TrainingSplit,
        description: &Description,
    ) -> Training {
        let hash_samples =
            |samples| if self.checkpoint.is_some() { data.compute_hash(samples) } else { 0 };
        let data_hash = hash_samples(split.fitted) ^ hash_samples(split.validation);
        let FeatureOptions { order, supports, position, spacing } = description.feature_options;
        Training {
            seed: self.seed,
            // Checkpoints store this text, so changing it prevents resuming them.
            fingerprint: format!(
                "data {data_hash:016x}, {:?}, Stem {{ order: {order}, supports: {supports:?}, \
                 position: {position}, spacing: {spacing:?} }}, periods {:?}",
                self.map, description.periods
            ),
            checkpoint: self.checkpoint.clone(),
            resume: self.resume,
            progress: self.progress.clone(),
            ..Training::default()
        }
    }

    /// Sets the epochs for about `step_count` steps, unless the options give their number.
    fn set_epochs(&self, training: &mut Training, sample_count: usize, step_count: usize) {
        let required_epochs = step_count.div_ceil(sample_count.div_ceil(training.batch_size));
        training.epochs = self.epochs.unwrap_or(required_epochs.clamp(MIN_EPOCHS, MAX_EPOCHS));
        // Scores are noisy at a high learning rate, and most of the gain comes as it decays.
        training.early_stopping_epochs = Some((training.epochs / 2).max(MIN_EPOCHS));
    }
}

fn select_batch_size_and_steps(output_kind: OutputKind, point_count: usize) -> (usize, usize) {
    let min_batch_size = match output_kind {
        OutputKind::Field => 1,
        _ => (MAX_LABEL_BATCH_POINTS / point_count).clamp(1, MIN_LABELS_PER_BATCH),
    };
    let batch_size = (BATCH_POINT_COUNT / point_count).clamp(min_batch_size, MAX_BATCH_SIZE);
    let step_count = TRAINING_POINT_COUNT / (batch_size * point_count);
    (batch_size, step_count.clamp(MIN_SAMPLE_STEPS, MAX_SAMPLE_STEPS))
}

/// The distinct labels of the training samples, in ascending order.
fn collect_labels<T>(data: &Dataset<T>, split: &TrainingSplit) -> Result<Vec<i64>> {
    let Outputs::Class(sample_labels) = data.outputs else { return Ok(Vec::new()) };
    let samples = split.fitted.iter().chain(split.validation);
    let mut labels = Vec::from_iter(samples.map(|&sample| sample_labels[sample]));
    labels.sort_unstable();
    labels.dedup();
    let name = "the number of classes in the training samples";
    require_parameter(labels.len() > 1, name, 1, "at least 2")?;
    Ok(labels)
}
