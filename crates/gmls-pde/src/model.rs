//! A learned operator: prediction and serialization.

use std::{fmt, io::Write, path::Path};

use gmls_core::{Cloud, MAX_ORDER, Real};
use ndarray::{Array3, ArrayView, ArrayView2, ArrayView3, Dimension};
use sciml_base::{Progress, atomic_write::write_atomically};
use serde::{Deserialize, Serialize};

use crate::{
    Equation, Error, Result,
    derivatives::{Differentiator, GmlsScheme, view_with_channels},
    design_matrix::DesignMatrix,
    terms::format_channel_name,
};

const FORMAT: &str = "sciml-equation";
const VERSION: u64 = 1;

/// The meaning of a model's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EquationKind {
    /// Another field.
    Operator,
    /// The inputs' rate of change.
    Evolution,
}

/// Equations in the derivatives of a field. They hold on any cloud that resolves the field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// The meaning of the output.
    pub task: EquationKind,
    /// The order of the GMLS fits.
    pub order: usize,
    /// Their support radius divided by the distance to the k-th neighbour, if not the default.
    pub radius_factor: Option<f64>,
    /// The names of the axes, as they appear in terms.
    pub axes: Vec<String>,
    /// The period of each axis, 0 where it is open.
    pub periods: Vec<f64>,
    /// The number of input channels.
    pub channels: usize,
    /// One per output channel.
    pub equations: Vec<Equation>,
}

#[derive(Serialize, Deserialize)]
struct ModelDocument<M> {
    format: String,
    version: u64,
    model: M,
}

impl Model {
    /// The outputs [S, M, K] for inputs [S, N] or [S, N, C] on points [N, d], at `targets` [M, d]
    /// or else at the points. NaN inputs are left out of the fits; unsolved targets get NaN.
    ///
    /// # Errors
    /// If the dimension or the channels differ from the model's, or the cloud cannot be fitted.
    pub fn predict<T: Real, D: Dimension>(
        &self,
        points: ArrayView2<T>,
        inputs: ArrayView<T, D>,
        targets: Option<ArrayView2<T>>,
    ) -> Result<Array3<T>> {
        self.predict_with_progress(points, inputs, targets, &Progress::default())
    }

    /// As [`predict`](Self::predict), reporting the stage `predicting samples` to `progress`.
    pub fn predict_with_progress<T: Real, D: Dimension>(
        &self,
        points: ArrayView2<T>,
        inputs: ArrayView<T, D>,
        targets: Option<ArrayView2<T>>,
        progress: &Progress,
    ) -> Result<Array3<T>> {
        let (cloud, inputs) = self.prepare_inputs(points, inputs)?;
        let targets = targets.map(|targets| targets.mapv(T::to_double));
        let scheme = GmlsScheme::from_order(self.order).with_radius_factor(self.radius_factor);
        let differentiator = Differentiator::new(
            &cloud,
            targets.as_ref().map(|targets| targets.view()),
            scheme,
            self.compute_max_degree(),
        )?;
        let samples: Vec<usize> = (0..inputs.dim().0).collect();
        let stage = progress.start_stage("predicting samples", Some(samples.len() as u64));
        DesignMatrix { differentiator: &differentiator, inputs: inputs.view(), stage: &stage }
            .predict_samples(&self.equations, &samples)
    }

    /// The cloud, and the inputs as [S, N, C], if both match the model.
    pub(crate) fn prepare_inputs<'a, T: Real, D: Dimension>(
        &self,
        points: ArrayView2<T>,
        inputs: ArrayView<'a, T, D>,
    ) -> Result<(Cloud, ArrayView3<'a, T>)> {
        if points.ncols() != self.axes.len() {
            return Err(Error::Dimension { learned: self.axes.len(), found: points.ncols() });
        }
        self.check_consistency()?;
        let cloud = Cloud::periodic(points, &self.periods)?;
        let inputs = view_with_channels("inputs", inputs, cloud.len())?;
        if inputs.dim().2 != self.channels {
            let expected = format!(
                "[S, {}, {}], with the channels that the model learned",
                cloud.len(),
                self.channels
            );
            return Err(Error::Shape { name: "inputs", found: inputs.shape().to_vec(), expected });
        }
        Ok((cloud, inputs))
    }

    /// The highest derivative in any term.
    pub(crate) fn compute_max_degree(&self) -> usize {
        self.equations
            .iter()
            .flat_map(|equation| &equation.terms)
            .map(|(term, _)| term.compute_max_degree())
            .max()
            .unwrap_or(0)
    }

    /// The left side of an output's equation, such as `u_t`.
    pub fn get_output_name(&self, output: usize) -> String {
        match (self.task, self.equations.len()) {
            (EquationKind::Evolution, _) => format_channel_name(output) + "_t",
            (EquationKind::Operator, 1) => "L[u]".into(),
            (EquationKind::Operator, _) => format!("L{output}[u]"),
        }
    }

    /// The model as versioned JSON, at full precision.
    pub fn to_json(&self) -> String {
        let file = ModelDocument { format: FORMAT.into(), version: VERSION, model: self };
        serde_json::to_string_pretty(&file).expect("all keys of a model are strings") + "\n"
    }

    /// Reads what [`to_json`](Self::to_json) wrote, in this or any earlier release.
    ///
    /// # Errors
    /// If the text is damaged, of another kind, or from a newer release.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let convert_error = |error: serde_json::Error| Error::Damaged(error.to_string());
        let file: ModelDocument<Option<serde_json::Value>> =
            serde_json::from_slice(json).map_err(convert_error)?;
        if file.format != FORMAT {
            return Err(Error::Damaged(format!("its format is {:?}", file.format)));
        }
        if file.version > VERSION {
            return Err(Error::NewerFormat { found: file.version, supported: VERSION });
        }
        let model: Self =
            serde_json::from_value(file.model.unwrap_or_default()).map_err(convert_error)?;
        model.check_consistency()?;
        Ok(model)
    }

    /// Writes [`to_json`](Self::to_json) to a file, atomically.
    ///
    /// # Errors
    /// If `path` cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        write_atomically(path, |file| file.write_all(self.to_json().as_bytes()))
            .map_err(|cause| Error::Write { path: path.into(), cause })
    }

    /// Reads a file that [`save`](Self::save) wrote.
    ///
    /// # Errors
    /// If `path` cannot be read, and as for [`from_json`](Self::from_json).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let json = std::fs::read(path).map_err(|cause| Error::Read { path: path.into(), cause })?;
        Self::from_json(&json)
    }

    fn check_consistency(&self) -> Result<()> {
        let mut factors = self
            .equations
            .iter()
            .flat_map(|equation| &equation.terms)
            .flat_map(|(term, _)| &term.0);
        let is_consistent = factors.all(|factor| {
            factor.channel < self.channels && factor.derivative.len() == self.axes.len()
        });
        if is_consistent
            && self.periods.len() == self.axes.len()
            && self.compute_max_degree() <= self.order
            && self.order <= MAX_ORDER
        {
            return Ok(());
        }
        Err(Error::Damaged("its terms do not match its axes, channels and order".into()))
    }
}

impl fmt::Display for Model {
    /// One line per output, such as `u_t = 0.1 u_xx − u·u_x`.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format_line = |(output, equation): (usize, &Equation)| {
            format!("{} = {}", self.get_output_name(output), equation.format_terms(&self.axes))
        };
        formatter.write_str(
            &self.equations.iter().enumerate().map(format_line).collect::<Vec<_>>().join("\n"),
        )
    }
}
