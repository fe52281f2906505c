//! A fitted DMD.

use std::{f64::consts::TAU, path::Path};

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, Ix1, Ix2};
use num_complex::Complex64;
use serde::{Deserialize, Serialize};

use crate::{
    ChannelGroup, DmdMethod, ModelFile, ModelFileError, Result, SnapshotLayout,
    compression::CompressedSnapshots,
    error::{require_parameter, require_shape},
    exponentials::{compute_exponentials, get_reference_time},
    linalg::{Number, compute_product, compute_vector_norm},
    selection::Candidate,
    time_grid::TimeGrid,
};

const MODEL_NAME: &str = "modes";

/// The maximum number of times at which the energy of a rescaled mode is summed.
const MAX_ENERGY_SAMPLES: usize = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Description {
    method: DmdMethod,
    #[serde(rename = "delays")]
    delay_count: usize,
    rank: usize,
    #[serde(rename = "channels")]
    channel_count: usize,
    #[serde(rename = "real")]
    is_real: bool,
    #[serde(rename = "clock")]
    time_grid: TimeGrid,
    /// The time of the last snapshot, in steps.
    span: f64,
    #[serde(rename = "error")]
    reconstruction_error: f64,
    notes: Vec<String>,
    #[serde(rename = "masked", default, skip_serializing_if = "Vec::is_empty")]
    masked_channels: Vec<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    fields: Vec<ChannelGroup>,
    /// The shape of the array `points`, if there is one.
    #[serde(rename = "points", default, skip_serializing_if = "Option::is_none")]
    points_shape: Option<(usize, usize)>,
}

/// x(t) = Σⱼ bⱼ φⱼ exp(ωⱼ (t − t₀)), with the modes in decreasing order of their energy in the data.
#[derive(Clone, Debug)]
pub struct DmdModel {
    description: Description,
    /// ω, per step.
    rates: Array1<Complex64>,
    /// b at each mode's reference time, which unlike b at t₀ cannot underflow.
    weights: Array1<Complex64>,
    modes: Array2<Complex64>,
    layout: Option<SnapshotLayout>,
}

/// The indices of the modes in decreasing order of their norm over all snapshots.
fn order_modes(rates: &Array1<Complex64>, compute_norm: impl Fn(usize) -> f64) -> Vec<usize> {
    // Rounded, so that a conjugate pair ties and its positive frequency comes first.
    let create_key = |mode| ((compute_norm(mode).ln() * 1e4).round(), rates[mode].im, mode);
    let mut keys = Vec::from_iter((0..rates.len()).map(create_key));
    keys.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.total_cmp(&a.1)));
    keys.iter().map(|key| key.2).collect()
}

impl DmdModel {
    pub(crate) fn new<A: Number>(
        Candidate { fit, method, delay_count }: Candidate,
        data: &CompressedSnapshots<A>,
        time_grid: TimeGrid,
        span: f64,
        notes: Vec<String>,
    ) -> Self {
        let norms = Array1::from_iter(fit.modes.rows().into_iter().map(compute_vector_norm));
        let order = order_modes(&fit.rates, |mode| norms[mode] * fit.temporal_norms[mode]);
        let mut modes = fit.modes.select(Axis(0), &order);
        let weights = norms.select(Axis(0), &order).mapv(Complex64::from);
        for (mut mode, norm) in modes.rows_mut().into_iter().zip(&weights) {
            mode.mapv_inplace(|value| value.unscale(norm.re.max(f64::MIN_POSITIVE)));
        }
        let residual_energy = match A::IS_REAL {
            true => fit.residual.fold(0.0, |sum, value| sum + value.re * value.re),
            false => fit.misfit,
        };
        let squared_error =
            (residual_energy + data.discarded_energy) / data.total_energy.max(f64::MIN_POSITIVE);
        let description = Description {
            method,
            delay_count,
            rank: order.len(),
            channel_count: data.channel_count,
            is_real: A::IS_REAL,
            time_grid,
            span,
            reconstruction_error: squared_error.sqrt(),
            notes,
            masked_channels: Vec::new(),
            fields: Vec::new(),
            points_shape: None,
        };
        let rates = fit.rates.select(Axis(0), &order);
        Self {
            description,
            rates,
            weights,
            modes: data.lift_complex_rows(modes.view()),
            layout: None,
        }
    }

    pub(crate) fn with_masked_channels(mut self, channels: Vec<usize>) -> Self {
        self.description.masked_channels = channels;
        self
    }

    /// Records what the channels stand for, which [`save`](Self::save) then stores.
    ///
    /// # Errors
    /// If the fields have another number of channels.
    pub fn with_layout(mut self, layout: SnapshotLayout) -> Result<Self> {
        let count = self.description.channel_count;
        require_parameter(
            layout.has_channel_count(count),
            "the number of channels",
            count,
            "that of the layout's fields",
        )?;
        self.description.fields.clone_from(&layout.fields);
        self.description.points_shape = layout.points.as_ref().map(Array2::dim);
        Ok(Self { layout: Some(layout), ..self })
    }

    /// The model of snapshots whose channels are `scales` times those that were fitted. The
    /// reconstruction error stays that of the fit.
    ///
    /// # Errors
    /// Unless there is one scale for each channel.
    pub fn scale_channels(mut self, scales: ArrayView1<f64>) -> Result<Self> {
        require_shape(
            scales.len() == self.modes.ncols(),
            "scales",
            scales.shape(),
            "one for each channel",
        )?;
        for (mut mode, weight) in self.modes.rows_mut().into_iter().zip(&mut self.weights) {
            mode.zip_mut_with(&scales, |value, scale| *value *= scale);
            let norm = compute_vector_norm(mode.view()).max(f64::MIN_POSITIVE);
            mode.mapv_inplace(|value| value.unscale(norm));
            *weight *= norm;
        }
        let span = self.description.span;
        let times =
            Array1::linspace(0.0, span, (span as usize + 1).min(MAX_ENERGY_SAMPLES)).to_vec();
        let exponentials = compute_exponentials(self.rates.view(), &times, span);
        let order = order_modes(&self.rates, |mode| {
            self.weights[mode].norm() * compute_vector_norm(exponentials.column(mode))
        });
        self.rates = self.rates.select(Axis(0), &order);
        self.weights = self.weights.select(Axis(0), &order);
        self.modes = self.modes.select(Axis(0), &order);
        Ok(self)
    }

    /// What the channels stand for, if it was recorded.
    pub fn get_layout(&self) -> Option<&SnapshotLayout> {
        self.layout.as_ref()
    }

    /// The channels that had too few values, and are 0 in the modes.
    pub fn get_masked_channels(&self) -> &[usize] {
        &self.description.masked_channels
    }

    /// The time of the first snapshot.
    pub fn get_start_time(&self) -> f64 {
        self.description.time_grid.start
    }

    /// ω per step, of the modes with `min_energy` at these `steps` and of the strongest.
    pub(crate) fn select_strong_rates(&self, steps: &[f64], min_energy: f64) -> Array1<Complex64> {
        let energies = self.compute_coefficients(steps).mapv(|it| it.norm_sqr()).sum_axis(Axis(0));
        let min_energy = min_energy.min(energies.fold(0.0, |max, &it| it.max(max)) / 16.0);
        self.rates.iter().zip(energies).filter(|it| it.1 >= min_energy).map(|it| *it.0).collect()
    }

    /// [time, mode]: the factor of each mode, at times in steps.
    pub(crate) fn compute_coefficients(&self, steps: &[f64]) -> Array2<Complex64> {
        compute_exponentials(self.rates.view(), steps, self.description.span) * &self.weights
    }

    /// The number of modes.
    pub fn get_rank(&self) -> usize {
        self.description.rank
    }

    /// The method that gave the fit; never [`DmdMethod::Auto`].
    pub fn get_method(&self) -> DmdMethod {
        self.description.method
    }

    /// The number of snapshots that formed one state; 1 without delays.
    pub fn get_delay_count(&self) -> usize {
        self.description.delay_count
    }

    /// The time step, or the mean of uneven steps.
    pub fn get_time_step(&self) -> f64 {
        self.description.time_grid.step
    }

    /// Whether the data was real.
    pub fn is_real(&self) -> bool {
        self.description.is_real
    }

    /// Warnings about the fit, for display to the user.
    pub fn get_notes(&self) -> &[String] {
        &self.description.notes
    }

    /// ‖X − X̂‖ / ‖X‖, where X̂ is the forecast at the times of the snapshots.
    pub fn get_reconstruction_error(&self) -> f64 {
        self.description.reconstruction_error
    }

    /// The eigenvalues of the map over one [time step](Self::get_time_step).
    pub fn get_eigenvalues(&self) -> Array1<Complex64> {
        self.rates.mapv(Complex64::exp)
    }

    /// The signed frequencies Im ω / 2π, in cycles per unit time.
    pub fn frequencies(&self) -> Array1<f64> {
        self.rates.mapv(|rate| rate.im / TAU / self.get_time_step())
    }

    /// Re ω, per unit time.
    pub fn get_growth_rates(&self) -> Array1<f64> {
        self.rates.mapv(|rate| rate.re / self.get_time_step())
    }

    /// The modes φ as rows [rank, N] of unit norm.
    pub fn get_modes(&self) -> ArrayView2<'_, Complex64> {
        self.modes.view()
    }

    /// The amplitudes b at the first time.
    pub fn get_amplitudes(&self) -> Array1<Complex64> {
        let span = self.description.span;
        self.rates.mapv(|rate| (-rate * get_reference_time(rate, span)).exp()) * &self.weights
    }

    /// The real part of the state [times, N] at any `times`, in the time unit of the fit.
    ///
    /// # Errors
    /// If a time is not finite, or so distant that a mode overflows.
    pub fn forecast(&self, times: &[f64]) -> Result<Array2<f64>> {
        Ok(self.forecast_complex(times)?.mapv(|value| value.re))
    }

    /// As [`forecast`](Self::forecast), for complex data.
    pub fn forecast_complex(&self, times: &[f64]) -> Result<Array2<Complex64>> {
        let coefficients =
            self.compute_coefficients(&self.description.time_grid.convert_to_steps(times));
        for (row, time) in coefficients.rows().into_iter().zip(times) {
            let is_finite = time.is_finite() && row.iter().all(|value| value.is_finite());
            let expected = "finite, and near enough to the snapshots that no mode overflows";
            require_parameter(is_finite, "a forecast time", time, expected)?;
        }
        Ok(compute_product(coefficients.view(), self.modes.view()))
    }

    /// Writes the model atomically.
    ///
    /// # Errors
    /// If `path` cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut file = ModelFile::new(MODEL_NAME, &self.description)?
            .with_array("modes", self.modes.view())
            .with_array("rates", self.rates.view())
            .with_array("weights", self.weights.view());
        if let Some(points) = self.layout.as_ref().and_then(|layout| layout.points.as_ref()) {
            file = file.with_array("points", points.view());
        }
        Ok(file.write(path.as_ref())?)
    }

    /// Reads a model that [`save`](Self::save) wrote.
    ///
    /// # Errors
    /// If the file is unreadable, damaged or newer, or holds another model.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let file = ModelFile::read(path.as_ref())?;
        let description: Description = file.parse_description(MODEL_NAME)?;
        if description.time_grid.step <= 0.0 {
            return Err(ModelFileError::from_defect("its time step is not positive").into());
        }
        if description.masked_channels.iter().any(|&channel| channel >= description.channel_count) {
            return Err(ModelFileError::from_defect("it masks a channel that it lacks").into());
        }
        let points = description
            .points_shape
            .map(|(rows, columns)| file.get_array("points", Ix2(rows, columns)));
        let layout =
            SnapshotLayout { fields: description.fields.clone(), points: points.transpose()? };
        let model = Self {
            modes: file.get_array("modes", Ix2(description.rank, description.channel_count))?,
            rates: file.get_array("rates", Ix1(description.rank))?,
            weights: file.get_array("weights", Ix1(description.rank))?,
            description,
            layout: None,
        };
        if layout.fields.is_empty() { Ok(model) } else { model.with_layout(layout) }
    }
}
