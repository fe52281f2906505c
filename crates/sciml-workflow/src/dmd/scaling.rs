//! Scales that make fields in different units comparable.

use ndarray::{Array1, ArrayView2, s};
use sciml_data::Variable;
use sciml_dmd::{Complex64, Number};

/// Arrays without units are scaled if their fluctuations differ by more than this factor.
const MAX_ARRAY_RATIO: f64 = 10.0;

/// Likewise for the columns of a table, if they are too few to be samples of one field.
const MAX_COLUMN_RATIO: f64 = 100.0;
const MAX_DISTINCT_COLUMNS: usize = 16;

/// A fluctuation with a lower autocorrelation at the lags 1 and 2 is noise.
const MIN_AUTOCORRELATION: f64 = 0.2;

const SAMPLED_CHANNEL_COUNT: usize = 256;

/// The mean absolute deviation of these `channels` from their means, and whether it is signal.
fn measure_fluctuation<A: Number>(snapshots: ArrayView2<A>, channels: &[usize]) -> (f64, bool) {
    let (mut total, mut count, mut products) = (0.0, 0.0, [Complex64::ZERO; 3]);
    for &channel in channels.iter().step_by((channels.len() / SAMPLED_CHANNEL_COUNT) | 1) {
        let values = snapshots.column(channel).mapv(A::to_complex);
        let valid = Array1::from_iter(values.iter().copied().filter(|value| value.is_finite()));
        let mean = valid.sum() / valid.len().max(1) as f64;
        let deviations = values.mapv(|it| if it.is_finite() { it - mean } else { Complex64::ZERO });
        (total, count) = (
            total + deviations.iter().map(|it| it.norm()).sum::<f64>(),
            count + valid.len() as f64,
        );
        // Square roots, so that outliers do not dominate the products.
        let roots = deviations.mapv(|it| it / it.norm().sqrt().max(f64::MIN_POSITIVE));
        for (lag, sum) in products.iter_mut().enumerate().take(roots.len()) {
            *sum += roots
                .iter()
                .zip(roots.slice(s![lag..]))
                .map(|(a, b)| a.conj() * b)
                .sum::<Complex64>();
        }
    }
    let is_signal =
        products[1].norm().max(products[2].norm()) > MIN_AUTOCORRELATION * products[0].re;
    (total / f64::max(count, 1.0), is_signal)
}

/// The scale of each channel, or `None` if the `fields` are comparable. Field `i` has `widths[i]`
/// channels. Fields of one unit share a scale, and noise is never amplified.
pub(super) fn compute_channel_scales<A: Number>(
    snapshots: ArrayView2<A>,
    fields: &[&Variable],
    widths: &[usize],
) -> Option<Array1<f64>> {
    let is_table = fields.iter().all(|field| field.is_vector());
    let is_one_field = is_table && fields.len() > MAX_DISTINCT_COLUMNS;
    let find_group = |index: usize| match &fields[index].unit {
        None if !is_one_field => index,
        unit => fields.iter().position(|other| other.unit == *unit).unwrap_or(index),
    };
    let (mut groups, mut start) = (vec![Vec::new(); fields.len()], 0);
    for (index, width) in widths.iter().enumerate() {
        groups[find_group(index)].extend(start..start + width);
        start += width;
    }
    groups.retain(|channels| !channels.is_empty());
    if groups.len() < 2 {
        return None;
    }
    let fluctuations = Vec::from_iter(groups.iter().map(|it| measure_fluctuation(snapshots, it)));
    let largest = fluctuations.iter().fold(0.0, |max, it| it.0.max(max));
    let scales = Vec::from_iter(
        fluctuations.iter().map(|&(size, is_signal)| if is_signal { size } else { largest }),
    );
    let max_ratio = match fields.iter().all(|field| field.unit.is_some()) {
        true => 1.0,
        false if is_table => MAX_COLUMN_RATIO,
        false => MAX_ARRAY_RATIO,
    };
    scales.iter().any(|&scale| largest > max_ratio * scale).then(|| {
        let mut result = Array1::ones(start);
        for (channels, scale) in groups.iter().zip(scales) {
            channels.iter().for_each(|&channel| result[channel] = scale / largest);
        }
        result
    })
}
