//! The decomposition, in the times of the data set.

use std::{sync::Arc, time::Instant};

use ndarray::{ArrayView2, CowArray};
use sciml_data::{Connectivity, Dataset, TimeSelection, count_whole_steps};
use sciml_dmd::{Dmd, DmdMethod, DmdModel, MeasuredFit, Number};

use super::{
    DmdOptions,
    scaling::compute_channel_scales,
    snapshots::{SnapshotMatrix, Snapshots, find_snapshots},
};
use crate::{Diagnostic, Result};

/// Above this relative error of the reconstruction, the modes explain little of the data.
const POOR_RECONSTRUCTION_ERROR: f64 = 0.5;

/// The result of [`decompose_snapshots`].
#[derive(Clone, Debug)]
pub struct Decomposition {
    /// The modes, rates and amplitudes.
    pub model: DmdModel,
    /// The time of the fit.
    pub seconds: f64,
    /// What was assumed or could not be done.
    pub diagnostics: Vec<Diagnostic>,
    pub(super) connectivity: Option<Arc<Connectivity>>,
}

/// Finds the snapshots and their times in `data`, and decomposes them.
///
/// # Errors
/// If the snapshots or the times are ambiguous, or the decomposition fails.
pub fn decompose_snapshots(data: &Dataset, options: &DmdOptions) -> Result<Decomposition> {
    let mut diagnostics = Vec::new();
    let stacked =
        if options.times == TimeSelection::Detect { data.stack_long_table()? } else { None };
    diagnostics
        .extend(stacked.iter().flat_map(Dataset::get_notes).cloned().map(Diagnostic::Reader));
    let data = stacked.as_ref().unwrap_or(data);
    let snapshots = find_snapshots(data, options, &mut diagnostics)?;
    let settings = Dmd::default()
        .with_method(options.method)
        .with_rank(options.rank)
        .with_delays(options.delays)
        .with_seed(options.seed)
        .with_precision(snapshots.precision)
        .with_progress(options.progress.clone());
    let settings = set_times(settings, snapshots.times.as_deref(), options.dt, &mut diagnostics);
    let start = Instant::now();
    let model = match &snapshots.matrix {
        SnapshotMatrix::Real(values) => {
            fit_fields(&settings, values.view(), &snapshots, options, &mut diagnostics)
        }
        SnapshotMatrix::Complex(values) => {
            fit_fields(&settings, values.view(), &snapshots, options, &mut diagnostics)
        }
    }?;
    let seconds = start.elapsed().as_secs_f64();
    diagnostics.extend(model.get_notes().iter().cloned().map(Diagnostic::Decomposition));
    if model.get_reconstruction_error() > POOR_RECONSTRUCTION_ERROR {
        diagnostics.push(Diagnostic::PoorReconstruction);
    }
    let model = model.with_layout(snapshots.layout)?;
    Ok(Decomposition { model, seconds, diagnostics, connectivity: data.connectivity.clone() })
}

/// Fits `values`, the matrix of `snapshots`, with its fields on one scale.
fn fit_fields<A: Number>(
    settings: &Dmd,
    values: ArrayView2<A>,
    snapshots: &Snapshots,
    options: &DmdOptions,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<DmdModel> {
    let widths = Vec::from_iter(snapshots.layout.fields.iter().map(|it| it.shape.iter().product()));
    let is_auto = options.method == DmdMethod::Auto;
    // Without units, a textbook method gets a table's columns as they are.
    let may_scale =
        is_auto || snapshots.fields.iter().any(|it| it.unit.is_some() || !it.is_vector());
    let scales = (may_scale && widths.len() == snapshots.fields.len())
        .then(|| compute_channel_scales(values, &snapshots.fields, &widths))
        .flatten();
    let mut values = CowArray::from(values);
    if let Some(scales) = &scales {
        diagnostics.push(Diagnostic::ScaledFields);
        values.zip_mut_with(scales, |value, scale| {
            *value = A::from_complex(value.to_complex() / scale)
        });
    }
    let MeasuredFit { model, gap_count, outlier_count } =
        settings.fit_measured(values.view(), is_auto && !options.keep_outliers)?;
    let masked_count = model.get_masked_channels().len();
    diagnostics
        .extend((masked_count > 0).then_some(Diagnostic::MaskedChannels { count: masked_count }));
    diagnostics.extend((gap_count > 0).then_some(Diagnostic::FilledGaps { count: gap_count }));
    diagnostics
        .extend((outlier_count > 0).then_some(Diagnostic::Outliers { count: outlier_count }));
    Ok(match scales {
        Some(scales) => model.scale_channels(scales.view())?,
        None => model,
    })
}

/// `time_step` replaces the step of the file's `times`, and keeps their gaps.
fn set_times(
    settings: Dmd,
    times: Option<&[f64]>,
    time_step: Option<f64>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Dmd {
    let (times, step) = match (times, time_step) {
        (None, step) => return settings.even_times(0.0, step.unwrap_or(1.0)),
        (Some(times), None) => return settings.with_times(times),
        (Some(times), Some(step)) => (times, step),
    };
    let start = times.first().copied().unwrap_or(0.0);
    let has_gaps =
        |steps: &Vec<f64>| step > 0.0 && steps.last() != Some(&(steps.len() as f64 - 1.0));
    if let Some(steps) = count_whole_steps(times).filter(has_gaps) {
        diagnostics.push(Diagnostic::ReplacedTimeStep);
        return settings
            .with_times(&Vec::from_iter(steps.iter().map(|count| start + count * step)));
    }
    diagnostics.push(Diagnostic::ReplacedTimes);
    settings.even_times(start, step)
}
