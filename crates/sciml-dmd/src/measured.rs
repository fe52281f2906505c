//! The fit of snapshots with masks, gaps and outliers.

use ndarray::ArrayView2;

use crate::{
    DmdMethod, DmdModel, Error, GenericDmd, Number, Result,
    gaps::FilledSnapshots,
    linalg::{LinalgBackend, compute_squared_norm},
    outliers::examine_residuals,
};

/// Each round selects the model anew, since fewer errors in the data expose weaker modes.
const MAX_ROUNDS: usize = 5;

/// Filling converges geometrically, about as fast as the powers of the missing fraction.
const MAX_FILL_ITERATIONS: usize = 100;

/// Filling ends once its mean squared change is below this fraction of the mean squared residual.
const FILL_TOLERANCE: f64 = 1e-3;

/// Filled values have at best this relative precision.
const FILL_PRECISION: f64 = 1e-10;

/// Fewer times do not determine the scale of a channel's residuals.
const MIN_OUTLIER_TIMES: usize = 16;

/// A model with a smaller relative error leaves no room for an outlier.
const EXACT_ERROR: f64 = 1e-7;

/// A mode that grows or decays by more than this exponent in a step is an impulse.
const MAX_RATE_PER_STEP: f64 = 3.0;

/// Spikes were the signal, such as travelling pulses, if without them the model leaves more than
/// this fraction of the variance.
const MAX_UNEXPLAINED_VARIANCE: f64 = 0.8;

/// The result of [`GenericDmd::fit_measured`].
#[derive(Clone, Debug)]
pub struct MeasuredFit {
    /// The fit of the repaired snapshots. It lists the masked channels.
    pub model: DmdModel,
    /// The number of NaNs that were filled in.
    pub gap_count: usize,
    /// The number of values that were replaced as outliers.
    pub outlier_count: usize,
}

impl<B: LinalgBackend + Clone> GenericDmd<B> {
    /// As [`fit`](Self::fit), but NaN marks a missing value.
    ///
    /// A channel that is mostly missing is 0 in the modes, and other gaps are filled from the model.
    /// With `rejects_outliers`, so are isolated values that contradict it.
    ///
    /// # Errors
    /// As for [`fit`](Self::fit), and if no channel has two values.
    pub fn fit_measured<A: Number>(
        &self,
        snapshots: ArrayView2<A>,
        rejects_outliers: bool,
    ) -> Result<MeasuredFit> {
        let steps = self.options.times.resolve_steps(snapshots.nrows())?.steps;
        let rejects_outliers = rejects_outliers && steps.len() >= MIN_OUTLIER_TIMES;
        let is_auto = self.options.method == DmdMethod::Auto;
        let may_have_outliers =
            |model: &DmdModel| rejects_outliers && model.get_reconstruction_error() > EXACT_ERROR;
        let mut unrepaired = match self.fit(snapshots) {
            Err(Error::NotFinite { row, column, .. })
                if snapshots[[row, column]].to_complex().is_nan() =>
            {
                None
            }
            result => Some(MeasuredFit { model: result?, gap_count: 0, outlier_count: 0 }),
        };
        if let Some(fit) = unrepaired.take_if(|fit| {
            !may_have_outliers(&fit.model)
                || examine_residuals(snapshots, &fit.model, &steps)
                    .iter()
                    .all(|it| it.outliers.is_empty())
        }) {
            return Ok(fit);
        }
        let mut filled = FilledSnapshots::new(snapshots, &steps)?;
        let requested = self.clone().with_precision(self.options.precision.max(FILL_PRECISION));
        let automatic = requested.clone().with_method(DmdMethod::Auto);
        let gap_count = filled.count_gaps();
        let mut model = automatic.fit(filled.values.view())?;
        let mut fill_error = None;
        for _ in 0..MAX_ROUNDS {
            let (previous_count, previous_rank) = (filled.count_gaps(), model.get_rank());
            // A mode that lives for a single step absorbs the outliers of the first or last snapshot.
            let mut rates = model.select_strong_rates(&steps, 0.0).to_vec();
            rates.retain(|rate| rate.re.abs() < MAX_RATE_PER_STEP);
            let has_impulse = (1..model.get_rank()).contains(&rates.len());
            if rejects_outliers && has_impulse && previous_count > gap_count {
                model = self.refit_model(filled.values.view(), rates.into())?;
            }
            if may_have_outliers(&model) {
                let channels = examine_residuals(filled.values.view(), &model, &steps);
                channels
                    .iter()
                    .enumerate()
                    .for_each(|(channel, it)| filled.add_gaps(channel, &it.outliers));
            }
            let has_new_gaps = filled.count_gaps() > previous_count;
            if has_new_gaps {
                (model, fill_error) = (automatic.fit(filled.values.view())?, None);
            }
            let [model_error, interpolation_error] = filled.estimate_errors(&model);
            if filled.count_gaps() > 0 && model.get_rank() > 0 && model_error <= interpolation_error
            {
                // A mode that is weaker than the errors in the gaps may only reproduce them.
                let min_energy =
                    filled.count_gaps() as f64 * fill_error.unwrap_or(interpolation_error);
                fill_error =
                    Some(self.iterate_filling(&mut filled, (model, min_energy), &steps)?);
                model = automatic.fit(filled.values.view())?;
            }
            if !has_new_gaps && model.get_rank() == previous_rank {
                break;
            }
        }
        let outlier_count = filled.count_gaps() - gap_count;
        if outlier_count > 0 {
            let channels = examine_residuals(filled.values.view(), &model, &steps);
            let [residual, total] =
                [0, 1].map(|part| channels.iter().map(|it| it.variances[part]).sum::<f64>());
            if residual >= MAX_UNEXPLAINED_VARIANCE * total {
                return self.fit_measured(snapshots, false);
            }
        }
        let model = if is_auto { model } else { requested.fit(filled.values.view())? };
        Ok(MeasuredFit {
            model: model.with_masked_channels(filled.masked_channels),
            gap_count,
            outlier_count,
        })
    }

    /// Alternates between refitting the modes with `min_energy` and filling the gaps from them.
    /// Returns their mean squared error.
    fn iterate_filling<A: Number>(
        &self,
        filled: &mut FilledSnapshots<A>,
        (mut model, min_energy): (DmdModel, f64),
        steps: &[f64],
    ) -> Result<f64> {
        let mean_square = compute_squared_norm(filled.values.view()) / filled.values.len() as f64;
        let compute_error =
            |model: &DmdModel| model.get_reconstruction_error().max(1e-13).powi(2) * mean_square;
        for _ in 0..MAX_FILL_ITERATIONS {
            model = self
                .refit_model(filled.values.view(), model.select_strong_rates(steps, min_energy))?;
            if filled.fill_from_model(&model) <= FILL_TOLERANCE * compute_error(&model) {
                break;
            }
        }
        Ok(compute_error(&model))
    }
}
