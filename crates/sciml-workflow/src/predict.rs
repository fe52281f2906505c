//! Application of a learned model to new inputs: `sciml predict`.

use std::path::Path;

use ndarray::{Array4, ArrayD, ArrayView3, Axis};
use sciml_base::Progress;
use sciml_data::{Dataset, Geometry, NumberKind, has_extension};

use crate::{
    Diagnostic, Error, Result,
    error::check_parameter,
    fit_axes::WrappedAxis,
    learn::{ArrayNames, Domain, LearnedModel, Network, NetworkOutputs, ValidPoints},
};

/// The maximum of [`PredictOptions::frames`], far above what a plot or animation needs.
pub const MAX_FRAMES: usize = 100_000;

/// The options of [`predict_outputs`].
#[derive(Clone, Debug, Default)]
pub struct PredictOptions {
    /// The `points`, `inputs` and `targets`, if they do not have the default names.
    pub names: ArrayNames,
    /// Integrates an equation from each input to this time.
    pub until: Option<f64>,
    /// With `until`, gives this many evenly spaced frames after the start, not only the last.
    pub frames: Option<usize>,
    /// The periods for an equation. If empty, the file's box is used, or else the model's.
    pub periodic: Vec<f64>,
    /// Receives the progress, and can cancel.
    pub progress: Progress,
}

/// A model's outputs, with the samples on the first axis.
#[derive(Clone, Debug)]
pub struct PredictedOutputs {
    /// The field `outputs`, or the `labels` and, for classes, their `probabilities`.
    pub arrays: Dataset,
    /// The number of samples.
    pub sample_count: usize,
    /// What was assumed or could not be done.
    pub diagnostics: Vec<Diagnostic>,
}

impl PredictedOutputs {
    /// Writes the outputs. Only an `.npz` gets the `probabilities`.
    ///
    /// # Errors
    /// If the format is unknown or the file cannot be written.
    pub fn write_file(mut self, path: impl AsRef<Path>) -> Result<()> {
        if !has_extension(path.as_ref(), "npz") && self.arrays.contains("probabilities") {
            self.arrays.remove("probabilities")?;
        }
        Ok(sciml_data::write(path, &self.arrays)?)
    }
}

/// Applies a model to the `inputs` of `data`, or integrates an equation from them.
///
/// # Errors
/// If the data does not suit the model, or the integration fails.
pub fn predict_outputs(
    model: &LearnedModel,
    data: &Dataset,
    options: &PredictOptions,
) -> Result<PredictedOutputs> {
    let mut diagnostics = Vec::new();
    let data = &*data.to_fixed_points();
    let domain = Domain::new(data, &options.names, &mut diagnostics)?;
    let variable = options.names.get_inputs(data)?;
    let inputs = domain.resolve_fields(data, variable, None, false, &mut diagnostics)?;
    let mut arrays = Dataset::new();
    // One output channel has an axis only if the inputs have one for their single channel.
    let keeps_channel_axis = matches!(variable.values.shape(), [_, _, 1]);
    let mut insert_field = |field: ArrayD<f64>| {
        let channels = Axis(field.ndim() - 1);
        let is_scalar = field.len_of(channels) == 1 && !keeps_channel_axis;
        arrays.insert("outputs", if is_scalar { field.remove_axis(channels) } else { field });
    };
    match model {
        LearnedModel::Equation(equation) => {
            insert_field(apply_equation(
                equation,
                &domain,
                inputs.view(),
                options,
                &mut diagnostics,
            )?);
        }
        LearnedModel::Network(_) if options.until.is_some() => {
            return Err(Error::IntegrationNeedsEquation);
        }
        LearnedModel::Network(network) => {
            diagnostics
                .extend((!options.periodic.is_empty()).then_some(Diagnostic::NetworkPeriods));
            match apply_network(&**network, &domain, inputs.view())? {
                NetworkOutputs::Field(field) => insert_field(field.into_dyn()),
                NetworkOutputs::Quantity(values) if values.ncols() == 1 => {
                    arrays.insert("labels", values.remove_axis(Axis(1)));
                }
                NetworkOutputs::Quantity(values) => {
                    arrays.insert("labels", values);
                }
                NetworkOutputs::Class { labels, probabilities } => {
                    arrays.insert("labels", labels.mapv(|label| label as f64)).kind =
                        NumberKind::Integer;
                    arrays.insert("probabilities", probabilities);
                }
            }
        }
    }
    Ok(PredictedOutputs { arrays, sample_count: inputs.dim().0, diagnostics })
}

fn apply_network(
    network: &dyn Network,
    domain: &Domain,
    inputs: ArrayView3<f64>,
) -> Result<NetworkOutputs> {
    let valid = ValidPoints::new(inputs);
    let (points, inputs) =
        (valid.select_along(domain.points.view(), 0), valid.select_along(inputs, 1));
    let targets = domain.targets.as_ref().map(|targets| targets.view());
    Ok(match network.predict(points.view(), inputs.view(), targets)? {
        NetworkOutputs::Field(field) if targets.is_none() => {
            NetworkOutputs::Field(valid.expand_fields(field))
        }
        outputs => outputs,
    })
}

fn apply_equation(
    equation: &gmls_pde::Model,
    domain: &Domain,
    inputs: ArrayView3<f64>,
    options: &PredictOptions,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<ArrayD<f64>> {
    let (mut equation, points) = (equation.clone(), domain.points.view());
    if !options.periodic.is_empty() || matches!(domain.geometry, Geometry::Periodic(_)) {
        equation.periods = domain.resolve_periods(&options.periodic, diagnostics)?;
    } else if let Some(wrapped) = domain.axes.find_wrapped_axis(points, &equation.periods) {
        let WrappedAxis { axis, extent, period } = wrapped;
        return Err(Error::ExtentExceedsPeriod { axis, extent, period });
    }
    let Some(until) = options.until else {
        let targets = domain.targets.as_ref().map(|targets| targets.view());
        let outputs = equation.predict_with_progress(points, inputs, targets, &options.progress)?;
        let count = outputs.iter().filter(|value| value.is_nan()).count();
        diagnostics.extend((count > 0).then_some(Diagnostic::DeficientNeighbourhoods { count }));
        return Ok(outputs.into_dyn());
    };
    let frame_count = options.frames.unwrap_or(1);
    check_parameter((0.0..f64::INFINITY).contains(&until), "--until", until, "0 or more")?;
    check_parameter(
        (1..=MAX_FRAMES).contains(&frame_count),
        "--frames",
        frame_count,
        "1 to 100000",
    )?;
    diagnostics.extend(equation.periods.contains(&0.0).then_some(Diagnostic::FixedOpenEdges));
    let times =
        Vec::from_iter((1..=frame_count).map(|frame| until * frame as f64 / frame_count as f64));
    let mut runs = Array4::zeros((0, frame_count, inputs.dim().1, inputs.dim().2));
    for start in inputs.outer_iter() {
        let run = equation.integrate_with_progress(points, start, &times, &options.progress)?;
        runs.push(Axis(0), run.view())?;
    }
    Ok(match options.frames {
        Some(_) => runs.into_dyn(),
        None => runs.remove_axis(Axis(1)).into_dyn(),
    })
}
