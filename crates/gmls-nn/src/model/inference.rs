//! A trained model, and its evaluation on given clouds.

use gmls_core::Real;
use ndarray::{Array3, ArrayView2, ArrayView3, Axis, s};
use sciml_train::{
    Progress, SharedTensors, require_parameter, run_single_threaded,
    tch::{self, Device, Tensor, nn::VarStore},
    to_array, to_tensor,
};

use super::{
    Dataset, HoldoutScore, OutputKind, Outputs, Prediction,
    dataset::validate_inputs,
    description::Description,
    features::FeatureEncoder,
    hierarchy::{Level, TransferOperators},
    network::{Network, NetworkInput},
    quadrature::compute_quadrature_weights,
};
use crate::{Error, Points, Result, subsample::find_maximum};

/// Up to this many points in a batch, libtorch gains little from a second thread.
pub(super) const MAX_SERIAL_POINTS: usize = 1 << 15;

/// A trained network with its normalisation, from [`Learning::fit`](crate::Learning::fit). Threads
/// can share it and predict concurrently.
#[derive(Debug)]
pub struct Model {
    pub(super) description: Description,
    pub(super) levels: Vec<Level>,
    /// The points of the training outputs, if they differ from those of the inputs.
    pub(super) targets: Option<Points>,
    pub(super) store: VarStore,
    pub(super) network: SharedTensors<Network>,
    progress: Progress,
}

/// A model with the operators that it needs on given source and target clouds.
pub(super) struct BoundModel<'a> {
    pub model: &'a Model,
    network: Network,
    sources: Points,
    target_encoder: FeatureEncoder,
    /// For a deep model whose targets are not the sources.
    source_encoder: Option<FeatureEncoder>,
    transfers: Option<TransferOperators>,
    quadrature_weights: Option<Tensor>,
}

/// Runs `work`, on one libtorch thread if its batches of `batch_point_count` points are small.
pub(super) fn run_serial_if_small<R>(batch_point_count: usize, work: impl FnOnce() -> R) -> R {
    if batch_point_count <= MAX_SERIAL_POINTS { run_single_threaded(work) } else { work() }
}

impl Model {
    pub(super) fn new(
        description: Description,
        levels: Vec<Level>,
        targets: Option<Points>,
        device: Device,
    ) -> Result<Self> {
        let store = VarStore::new(device);
        let widths = [description.feature_scaling.len(), description.get_output_width()];
        let network =
            SharedTensors::new(Network::new(&store, description.output_kind, widths, &levels)?);
        Ok(Self { description, levels, targets, store, network, progress: Progress::default() })
    }

    /// Reports the samples that [`predict`](Self::predict) and
    /// [`compute_score`](Self::compute_score) complete to `progress`, which can cancel them.
    #[must_use]
    pub fn with_progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// What the model predicts.
    pub fn get_output_kind(&self) -> OutputKind {
        self.description.output_kind
    }

    /// The number of coordinates of a point.
    pub fn get_dimension(&self) -> usize {
        self.description.periods.len()
    }

    /// The number of input channels.
    pub fn get_channel_count(&self) -> usize {
        self.description.channel_count
    }

    /// The order of the first layer's polynomials.
    pub fn get_order(&self) -> usize {
        self.description.feature_options.order
    }

    /// Whether the position is among the features.
    pub fn uses_position(&self) -> bool {
        self.description.feature_options.position
    }

    /// Predicts from `inputs` [S, N, C] on `points` [N, d], which may be any cloud that resolves
    /// the fields. A model that is deep or uses the position requires the region of its training
    /// points.
    ///
    /// A field is predicted at `targets` [M, d]. They default to the targets of the training data
    /// if it had any, and otherwise to `points`.
    ///
    /// # Errors
    /// If a shape differs from training, a value is not finite, a target has no fit, or the call is
    /// cancelled.
    pub fn predict<T: Real>(
        &self,
        points: ArrayView2<T>,
        inputs: ArrayView3<T>,
        targets: Option<ArrayView2<T>>,
    ) -> Result<Prediction<T>> {
        let samples: Vec<usize> = (0..inputs.len_of(Axis(0))).collect();
        let outputs = self.compute_outputs(points, inputs, targets, &samples)?;
        let to_sample_rows = || outputs.index_axis(Axis(1), 0).mapv(T::from_f64);
        Ok(match self.get_output_kind() {
            OutputKind::Field => Prediction::Field(outputs.mapv(T::from_f64)),
            OutputKind::Quantity => Prediction::Quantity(to_sample_rows()),
            OutputKind::Class => Prediction::Class {
                labels: self.select_labels(&outputs).collect(),
                probabilities: to_sample_rows(),
            },
        })
    }

    /// The relative L2 error or the accuracy on these `samples` of `data`.
    ///
    /// # Errors
    /// As for [`predict`](Self::predict), or if `data` has another output kind or `samples` is
    /// empty.
    pub fn compute_score<T: Real>(
        &self,
        data: &Dataset<T>,
        samples: &[usize],
    ) -> Result<HoldoutScore> {
        require_parameter(!samples.is_empty(), "the number of samples to score", 0, "at least 1")?;
        require_parameter(
            data.get_output_kind() == self.get_output_kind(),
            "the data's output kind",
            format_args!("{:?}", data.get_output_kind()),
            format_args!("{:?}", self.get_output_kind()),
        )?;
        data.validate_samples(samples)?;
        let targets = data.get_targets().or(self.targets.as_ref().map(|_| data.points));
        let outputs = self.compute_outputs(data.points, data.inputs, targets, samples)?;
        if let Outputs::Class(expected) = data.outputs {
            let pairs = self.select_labels(&outputs).zip(samples);
            let correct_count = pairs.filter(|&(label, &sample)| label == expected[sample]).count();
            return Ok(HoldoutScore::Accuracy(correct_count as f64 / samples.len() as f64));
        }
        let expected = data
            .get_output_values()
            .map(|values| values.select(Axis(0), samples))
            .unwrap_or_else(|| Array3::zeros((0, 0, 0)));
        if expected.shape() != outputs.shape() {
            let shape = format!("{:?}", outputs.shape());
            return Err(Error::from_shape("outputs", expected.shape(), shape));
        }
        let (mut error_norm, mut expected_norm) = (0f64, 0f64);
        for (expected, output) in expected.iter().zip(&outputs) {
            error_norm = error_norm.hypot(expected.to_double() - output);
            expected_norm = expected_norm.hypot(expected.to_double());
        }
        Ok(HoldoutScore::RelativeL2(if error_norm == 0.0 {
            0.0
        } else {
            error_norm / expected_norm
        }))
    }

    fn select_labels(&self, probabilities: &Array3<f64>) -> impl Iterator<Item = i64> {
        probabilities
            .outer_iter()
            .map(|sample| self.description.labels[find_maximum(sample.iter().copied()).0])
    }

    /// Outputs [S, M, K] in the data's units, or probabilities. M is 1 unless the output is a
    /// field.
    fn compute_outputs<T: Real>(
        &self,
        points: ArrayView2<T>,
        inputs: ArrayView3<T>,
        targets: Option<ArrayView2<T>>,
        samples: &[usize],
    ) -> Result<Array3<f64>> {
        let (is_field, dimension) =
            (self.get_output_kind() == OutputKind::Field, self.get_dimension());
        require_parameter(
            is_field || targets.is_none(),
            "the cloud of targets",
            "given",
            "omitted, since this model gives no field",
        )?;
        let index_cloud = |name, cloud: ArrayView2<T>| match cloud.ncols() == dimension {
            true => Points::from_array(cloud, &self.description.periods),
            false => {
                let expected = format!("[N, {dimension}], as in training");
                Err(Error::from_shape(name, cloud.shape(), expected))
            }
        };
        let sources = index_cloud("points", points)?;
        validate_inputs(inputs, sources.len(), Some(self.get_channel_count()), samples)?;
        let targets = targets.map(|targets| index_cloud("targets", targets)).transpose()?;
        let bound = self.bind_clouds(sources, targets.as_ref().or(self.targets.as_ref()))?;
        let row_count = if is_field { bound.target_encoder.get_target_count() } else { 1 };
        let mut outputs =
            Array3::zeros((samples.len(), row_count, self.description.get_output_width()));
        let batch_size = (MAX_SERIAL_POINTS / bound.count_sample_points()).max(1);
        let stage = self.progress.start_stage("predicting samples", Some(samples.len() as u64));
        run_serial_if_small(batch_size * bound.count_sample_points(), || {
            for (start, batch) in (0..).step_by(batch_size).zip(samples.chunks(batch_size)) {
                let mut output = tch::no_grad(|| bound.forward(inputs, batch))?;
                if self.get_output_kind() == OutputKind::Class {
                    output = output.f_softmax(2, None)?;
                }
                let output: Array3<f64> = to_array(&output)?;
                outputs.slice_mut(s![start..start + batch.len(), .., ..]).assign(&output);
                stage.advance_by(batch.len() as u64)?;
            }
            Ok::<_, Error>(())
        })?;
        let scaling = &self.description.output_scaling;
        for (column, mut values) in outputs.axis_iter_mut(Axis(2)).enumerate().take(scaling.len()) {
            values.mapv_inplace(|value| scaling.restore_value(column, value));
        }
        Ok(outputs)
    }

    pub(super) fn bind_clouds(
        &self,
        sources: Points,
        targets: Option<&Points>,
    ) -> Result<BoundModel<'_>> {
        let options = self.description.feature_options;
        let is_field = self.get_output_kind() == OutputKind::Field;
        let needs_source_features = targets.is_some() && !self.levels.is_empty();
        let targets = targets.unwrap_or(&sources);
        let build_quadrature = || -> Result<Tensor> {
            let weights = compute_quadrature_weights(&sources)?.mapv(|weight| weight as f32);
            Ok(to_tensor(weights.view())?.f_to_device(self.store.device())?)
        };
        Ok(BoundModel {
            model: self,
            network: self.network.clone_handles(),
            quadrature_weights: (!is_field).then(build_quadrature).transpose()?,
            target_encoder: FeatureEncoder::new(options, &sources, targets)?,
            source_encoder: needs_source_features
                .then(|| FeatureEncoder::new(options, &sources, &sources))
                .transpose()?,
            transfers: TransferOperators::new(&self.levels, &sources, is_field.then_some(targets))?,
            sources,
        })
    }
}

impl BoundModel<'_> {
    /// The number of points at which one sample is encoded.
    pub fn count_sample_points(&self) -> usize {
        let source_count = self.source_encoder.as_ref().map_or(0, FeatureEncoder::get_target_count);
        self.target_encoder.get_target_count() + source_count
    }

    /// Standardised outputs or logits [B, M, K].
    pub fn forward<T: Real>(&self, inputs: ArrayView3<T>, samples: &[usize]) -> Result<Tensor> {
        let Model { description, store, levels, .. } = self.model;
        let encode_standardised = |encoder: &FeatureEncoder| {
            let features = encoder.encode_samples(inputs, samples)?;
            description.feature_scaling.to_standardised_tensor(features.view(), store.device())
        };
        let target_features = &encode_standardised(&self.target_encoder)?;
        let source_features = self.source_encoder.as_ref().map(encode_standardised).transpose()?;
        self.network.forward(&NetworkInput {
            sources: &self.sources,
            source_features: source_features.as_ref().unwrap_or(target_features),
            target_features,
            levels,
            transfers: self.transfers.as_ref(),
            quadrature_weights: self.quadrature_weights.as_ref(),
        })
    }
}
