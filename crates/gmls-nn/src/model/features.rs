//! A model's first encoder on given clouds. It computes in `f64`, because differences of nearby
//! samples lose precision.

use std::sync::Arc;

use gmls_core::{Gmls, Operator, Real, Reconstruction, Stencils};
use ndarray::{Array1, Array2, Array3, ArrayView3, Axis, concatenate, s};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use sciml_train::to_array;

use super::{
    Scaling,
    feature_options::{FeatureOptions, compute_median},
};
use crate::{
    Error, Points, Result,
    fits::{build_complete_stencils, require_solved},
    point_index::PointIndex,
};

/// Stencils with more weights than this, 128 MB, are not cached; the fits are solved for each
/// batch.
const MAX_CACHED_WEIGHTS: usize = 1 << 24;

/// The number of targets from which the noise amplification is estimated.
const GAIN_TARGET_COUNT: usize = 256;

/// Scaling never amplifies the data's rounding error beyond this fraction of a standardised unit.
/// Otherwise a derivative that is zero in the data would become noise of magnitude 1.
const MAX_ROUNDING_FRACTION: f64 = 0.01;

/// Samples are encoded about this many targets at a time, to bound memory.
const CHUNK_ROWS: usize = 1 << 16;

/// A table encodes up to this many rows per row that it keeps, but at least [`MIN_TABLE_SAMPLES`]
/// samples. More would cost encoding time and add little.
const OVERSAMPLING: usize = 8;
const MIN_TABLE_SAMPLES: usize = 256;

#[derive(Debug)]
pub(super) struct FeatureEncoder {
    sources: Arc<PointIndex>,
    /// The rows of the targets in use.
    rows: Vec<usize>,
    target_coordinates: Array2<f64>,
    operator: Operator,
    /// One for each support.
    fits: Vec<(Gmls, Option<Stencils>)>,
    /// The number of derivatives per channel, over all supports.
    features_per_channel: usize,
    /// [M, channels], with no channels if the position is not a feature.
    position: Array2<f64>,
}

/// Features [row, F] in the data's units, and the (sample, target) of each row.
pub(super) struct FeatureTable {
    pub features: Array2<f64>,
    pub indices: Vec<(usize, usize)>,
}

impl FeatureEncoder {
    /// Encodes at all targets.
    pub fn new(options: FeatureOptions, sources: &Points, targets: &Points) -> Result<Self> {
        Self::from_rows(options, sources, targets, (0..targets.len()).collect())
    }

    /// Encodes at a random subset of at most `max_targets` targets, which suffices for a table.
    pub fn from_subsample(
        options: FeatureOptions,
        sources: &Points,
        targets: &Points,
        max_targets: usize,
    ) -> Result<Self> {
        let (mut rng, count) = (ChaCha8Rng::seed_from_u64(0), targets.len());
        let mut rows = rand::seq::index::sample(&mut rng, count, max_targets.min(count)).into_vec();
        rows.sort_unstable();
        Self::from_rows(options, sources, targets, rows)
    }

    fn from_rows(
        options: FeatureOptions,
        sources: &Points,
        targets: &Points,
        rows: Vec<usize>,
    ) -> Result<Self> {
        let position = match options.position {
            true => to_array::<f64, _>(&targets.compute_position_features()?)?,
            false => Array2::zeros((targets.len(), 0)),
        };
        let mut encoder = Self {
            sources: Arc::clone(&sources.index),
            target_coordinates: targets.index.get_host()?.coordinates.select(Axis(0), &rows),
            position: position.select(Axis(0), &rows),
            rows,
            operator: Operator::Derivatives(options.order),
            fits: Vec::new(),
            features_per_channel: FeatureOptions { position: false, ..options }
                .count_features(1, sources.get_periods())?,
        };
        for (gmls, weights) in options.list_fits(sources)? {
            let (fit, mut stencils) = (encoder.create_fit(&gmls)?, None);
            if weights.saturating_mul(encoder.get_target_count()) <= MAX_CACHED_WEIGHTS {
                stencils = Some(build_complete_stencils(&fit, encoder.operator.clone())?);
            } else {
                let zero_field = Array1::<f64>::zeros(sources.len());
                require_solved(&fit.evaluate_all(zero_field.view(), &[Operator::Value])?.unsolved)?;
            }
            encoder.fits.push((gmls, stencils));
        }
        Ok(encoder)
    }

    fn create_fit(&self, gmls: &Gmls) -> Result<Reconstruction<'_>> {
        let fit = gmls.on(&self.sources.get_host()?.clouds[0]);
        Ok(if self.target_coordinates == self.sources.get_host()?.coordinates {
            fit
        } else {
            fit.at(self.target_coordinates.view())?
        })
    }

    pub fn get_target_count(&self) -> usize {
        self.rows.len()
    }

    /// The features [M, B, F] of some samples, in the data's units.
    pub fn encode_samples<T: Real>(
        &self,
        inputs: ArrayView3<T>,
        samples: &[usize],
    ) -> Result<Array3<f64>> {
        let (_, points, channels) = inputs.dim();
        let mut fields = Array3::zeros((points, samples.len(), channels));
        for (mut field, &sample) in fields.axis_iter_mut(Axis(1)).zip(samples) {
            field.zip_mut_with(&inputs.index_axis(Axis(0), sample), |destination, value| {
                *destination = value.to_double()
            });
        }
        let width = channels * self.features_per_channel;
        let mut features =
            Array3::zeros((self.get_target_count(), samples.len(), width + self.position.ncols()));
        let parts = features.axis_chunks_iter_mut(Axis(2), width / self.fits.len());
        for (mut part, (gmls, stencils)) in parts.zip(&self.fits) {
            let derivatives = match stencils {
                Some(stencils) => stencils.apply(fields.view())?,
                None => self.create_fit(gmls)?.evaluate(fields.view(), self.operator.clone())?,
            };
            let create_shape_error =
                |_| Error::from_shape("derivatives", derivatives.shape(), "[M, B, C, Q]");
            derivatives.to_shape(part.dim()).map_err(create_shape_error)?.assign_to(&mut part);
        }
        features.slice_mut(s![.., .., width..]).assign(&self.position.view().insert_axis(Axis(1)));
        Ok(features)
    }

    /// The features of `samples` at all targets, or a random subset of about `max_rows` rows.
    pub fn build_table<T: Real>(
        &self,
        inputs: ArrayView3<T>,
        samples: &[usize],
        max_rows: usize,
        seed: u64,
    ) -> Result<FeatureTable> {
        let max_samples =
            (OVERSAMPLING * max_rows / self.get_target_count()).max(MIN_TABLE_SAMPLES);
        let samples = &samples[..samples.len().min(max_samples)];
        let kept_fraction = max_rows as f64 / (samples.len() * self.get_target_count()) as f64;
        let (mut rng, mut parts, mut indices) = (ChaCha8Rng::seed_from_u64(seed), vec![], vec![]);
        for chunk in samples.chunks(CHUNK_ROWS.div_ceil(self.get_target_count())) {
            let (features, rows) =
                (self.encode_samples(inputs, chunk)?, chunk.len() * self.get_target_count());
            let kept_count = ((kept_fraction * rows as f64).ceil() as usize).min(rows);
            let selected = rand::seq::index::sample(&mut rng, rows, kept_count).into_iter();
            let selected: Vec<_> =
                selected.map(|row| (row / chunk.len(), row % chunk.len())).collect();
            let get_feature = |(row, feature): (usize, usize)| {
                features[[selected[row].0, selected[row].1, feature]]
            };
            parts.push(Array2::from_shape_fn((kept_count, features.dim().2), get_feature));
            indices.extend(
                selected
                    .iter()
                    .map(|&(target, batch_index)| (chunk[batch_index], self.rows[target])),
            );
        }
        let parts: Vec<_> = parts.iter().map(|part| part.view()).collect();
        Ok(FeatureTable { features: concatenate(Axis(0), &parts).unwrap_or_default(), indices })
    }

    /// The scaling for a `table` of features of `inputs`.
    pub fn compute_scaling<T: Real>(
        &self,
        inputs: ArrayView3<T>,
        table: &FeatureTable,
    ) -> Result<Scaling> {
        let (mut scaling, mut first) = (Scaling::from_table(table.features.view()), 0);
        for (gmls, _) in &self.fits {
            let gains = self.compute_noise_gains(gmls)?;
            for values in inputs.index_axis(Axis(0), table.indices[0].0).columns() {
                let is_single_precision = values
                    .iter()
                    .all(|value| f64::from(value.to_double() as f32) == value.to_double());
                let precision =
                    if is_single_precision { f64::from(f32::EPSILON) } else { f64::EPSILON };
                let rounding =
                    precision * (scaling.means[first].abs() + scaling.standard_deviations[first]);
                for (deviation, noise_gain) in
                    scaling.standard_deviations[first..].iter_mut().zip(&gains)
                {
                    *deviation = deviation.max(noise_gain * rounding / MAX_ROUNDING_FRACTION);
                }
                first += gains.len();
            }
        }
        Ok(scaling)
    }

    /// For each derivative, the median factor by which its stencils amplify noise.
    fn compute_noise_gains(&self, gmls: &Gmls) -> Result<Vec<f64>> {
        let probe_targets = self
            .target_coordinates
            .slice(s![..;self.get_target_count().div_ceil(GAIN_TARGET_COUNT), ..]);
        let stencils = build_complete_stencils(
            &gmls.on(&self.sources.get_host()?.clouds[0]).at(probe_targets)?,
            self.operator.clone(),
        )?;
        let compute_gain = |output: usize| {
            let rows = (0..probe_targets.nrows()).filter_map(|target| stencils.get_stencil(target));
            let norms = rows.map(|(_, weights)| {
                weights.index_axis(Axis(0), output).fold(0.0, |norm, &weight| weight.hypot(norm))
            });
            compute_median(norms.collect())
        };
        Ok((0..stencils.get_output_count()).map(compute_gain).collect())
    }
}
