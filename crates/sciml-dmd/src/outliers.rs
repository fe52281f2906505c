//! Isolated values that contradict a model.

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};
use num_complex::Complex64;
use rayon::prelude::*;

use crate::{
    DmdModel,
    linalg::{Number, compute_product, compute_squared_norm},
};

/// In standard deviations of a channel's residual. Normal noise exceeds it once in 500 million.
const OUTLIER_THRESHOLD: f64 = 6.0;

/// An outlier's residual exceeds the median of those around it by this factor, unlike a front's.
const MIN_CONTRAST: f64 = 5.0;
const NEIGHBOUR_REACH: usize = 3;

/// Residuals below this fraction of a channel's spread are never outliers.
const MIN_RELATIVE_RESIDUAL: f64 = 1e-4;

/// The standard deviation of a normal distribution over its median absolute value.
const DEVIATION_PER_MEDIAN: f64 = 1.4826;

/// All channels are examined only if this many show an outlier, or less error than the others.
const SCREENING_CHANNEL_COUNT: usize = 128;
const MAX_UNEXPLAINED_RATIO: f64 = 2.0;

const CHANNELS_PER_BLOCK: usize = 64;

/// How a model fits one channel.
#[derive(Default)]
pub(crate) struct ChannelResiduals {
    /// The rows of the outliers.
    pub outliers: Vec<usize>,
    /// Robust variances: of the residual, and of the values.
    pub variances: [f64; 2],
    squared_error: f64,
}

fn compute_median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

fn examine_channel(values: &[Complex64], fitted: ArrayView1<Complex64>) -> ChannelResiduals {
    let centre = Complex64::new(
        compute_median(values.iter().map(|it| it.re)),
        compute_median(values.iter().map(|it| it.im)),
    );
    let from_model =
        Vec::from_iter(values.iter().zip(fitted).map(|(a, b)| (a - b).norm_sqr().sqrt()));
    let from_centre = Vec::from_iter(values.iter().map(|value| (value - centre).norm_sqr().sqrt()));
    let [deviation, spread] = [&from_model, &from_centre]
        .map(|it| DEVIATION_PER_MEDIAN * compute_median(it.iter().copied()));
    // A very large outlier leaves a model that is worse than a constant.
    let (residuals, scale) =
        if deviation > spread { (&from_centre, spread) } else { (&from_model, deviation) };
    let limit =
        (OUTLIER_THRESHOLD * scale).max(MIN_RELATIVE_RESIDUAL * spread).max(1e-6 * centre.norm());
    let is_isolated = |row: usize| {
        let rows = row.saturating_sub(NEIGHBOUR_REACH)..values.len().min(row + NEIGHBOUR_REACH + 1);
        residuals[row] > MIN_CONTRAST * compute_median(rows.map(|other| residuals[other]))
    };
    ChannelResiduals {
        outliers: (0..values.len())
            .filter(|&row| residuals[row] > limit && is_isolated(row))
            .collect(),
        variances: [deviation * deviation, spread * spread],
        squared_error: from_model.iter().map(|residual| residual * residual).sum(),
    }
}

/// The residuals of these `channels` of `snapshots`. `coefficients` is [time, mode].
fn examine_channels<A: Number>(
    snapshots: ArrayView2<A>,
    (model, coefficients): (&DmdModel, &Array2<Complex64>),
    channels: &[usize],
) -> Vec<ChannelResiduals> {
    let examine_block = |block: &[usize]| {
        let fitted =
            compute_product(model.get_modes().select(Axis(1), block).t(), coefficients.t());
        let get_values = |channel: usize| {
            Vec::from_iter(snapshots.column(channel).iter().map(|it| it.to_complex()))
        };
        Vec::from_iter(
            block
                .iter()
                .zip(fitted.rows())
                .map(|(&it, fitted)| examine_channel(&get_values(it), fitted)),
        )
    };
    channels.par_chunks(CHANNELS_PER_BLOCK).flat_map_iter(examine_block).collect()
}

/// The residuals of each channel, or of a sample of them if that shows no sign of an outlier.
pub(crate) fn examine_residuals<A: Number>(
    snapshots: ArrayView2<A>,
    model: &DmdModel,
    steps: &[f64],
) -> Vec<ChannelResiduals> {
    let (fit, channel_count) = ((model, &model.compute_coefficients(steps)), snapshots.ncols());
    if channel_count > 2 * SCREENING_CHANNEL_COUNT {
        let stride = (channel_count / SCREENING_CHANNEL_COUNT) | 1;
        let sample =
            examine_channels(snapshots, fit, &Vec::from_iter((0..channel_count).step_by(stride)));
        let sampled_error = stride as f64 * sample.iter().map(|it| it.squared_error).sum::<f64>();
        let error = model.get_reconstruction_error().powi(2) * compute_squared_norm(snapshots);
        if sample.iter().all(|it| it.outliers.is_empty())
            && error <= MAX_UNEXPLAINED_RATIO * sampled_error
        {
            return sample;
        }
    }
    examine_channels(snapshots, fit, &Vec::from_iter(0..channel_count))
}
