//! The result of `derive` for one frame, as arrays and as a plot.

use std::path::Path;

use gmls_core::{UnsolvedCause, UnsolvedTarget};
use ndarray::{Array1, ArrayD, Axis};
use sciml_data::{Dataset, NumberKind, PointSet, Variable};
use sciml_report::Panel;

use super::{DeriveOperator, FitReport};
use crate::{Diagnostic, Result, fit_axes::FitAxes, output::write_panels};

/// One operator's values at all targets.
#[derive(Clone, Debug)]
pub struct OperatorOutput {
    /// The operator.
    pub operator: DeriveOperator,
    /// `[M, …]`, with NaN at unsolved targets. Planar data has directions for its varying axes only.
    pub values: ArrayD<f64>,
    /// The standard error of each value from the noise, if it was requested.
    pub standard_errors: Option<ArrayD<f64>>,
}

/// The derivatives of one field in one frame.
#[derive(Clone, Debug)]
pub struct Derivatives {
    /// The name of the field.
    pub field_name: String,
    /// The `M` targets.
    pub targets: PointSet,
    /// The results, in the order of the operators.
    pub outputs: Vec<OperatorOutput>,
    /// The targets without a fit, by row.
    pub unsolved: Vec<UnsolvedTarget>,
    /// The noise, the outliers, the order and the support.
    pub fit: FitReport,
    /// What was assumed or could not be done.
    pub diagnostics: Vec<Diagnostic>,
    /// The input's arrays, if the targets are its points.
    pub(super) input_arrays: Vec<Variable>,
    pub(super) axes: FitAxes,
}

impl Derivatives {
    /// Adds to the unsolved targets, and updates their diagnostics.
    pub(super) fn add_unsolved(&mut self, failures: impl IntoIterator<Item = UnsolvedTarget>) {
        self.unsolved.extend(failures);
        self.unsolved.sort_by_key(|failure| failure.target);
        self.unsolved.dedup_by_key(|failure| failure.target);
        let outside = self.unsolved.iter().filter(|it| it.cause == UnsolvedCause::Outside).count();
        let deficient = self.unsolved.len() - outside;
        self.diagnostics.retain(|it| {
            !matches!(
                it,
                Diagnostic::TargetsOutside { .. } | Diagnostic::DeficientNeighbourhoods { .. }
            )
        });
        self.diagnostics
            .extend((outside > 0).then_some(Diagnostic::TargetsOutside { count: outside }));
        self.diagnostics.extend(
            (deficient > 0).then_some(Diagnostic::DeficientNeighbourhoods { count: deficient }),
        );
    }

    /// Writes the targets and the results as `.npz`, `.csv`, `.tsv`, `.vtu` or `.vti`.
    ///
    /// # Errors
    /// If the format is unknown or the file cannot be written.
    pub fn write_file(self, path: impl AsRef<Path>) -> Result<()> {
        Ok(sciml_data::write(&path, &self.into_dataset(path.as_ref())?)?)
    }

    /// The arrays to write to `path`. Tables and VTK have a direction per column of the points.
    pub(super) fn into_dataset(self, path: &Path) -> Result<Dataset> {
        let has_all_axes = self.targets.axes.len() == self.axes.names.len();
        let is_padded = has_all_axes && !sciml_data::holds_any_arrays(path);
        let mut data = Dataset::new();
        let varying_names = self.axes.list_varying_names();
        data.set_axis_names(if has_all_axes { &self.axes.names } else { &varying_names });
        data.connectivity = self.targets.connectivity;
        data.insert("points", self.targets.coordinates);
        for OperatorOutput { operator, values, standard_errors } in self.outputs {
            let direction_count = if is_padded { operator.count_direction_axes() } else { 0 };
            data.insert(operator.get_name(), self.axes.pad_directions(values, direction_count)?);
            if let Some(errors) = standard_errors {
                let name = format!("{}_stderr", operator.get_name());
                data.insert(&name, self.axes.pad_directions(errors, direction_count)?);
            }
        }
        if let Some(ids) = self.targets.ids {
            let is_integer = ids.iter().all(|id| id.fract() == 0.0);
            let kind = if is_integer { NumberKind::Integer } else { NumberKind::Float64 };
            data.insert("id", Array1::from(ids)).kind = kind;
        }
        for mut array in self.input_arrays {
            if data.contains(&array.name) || self.axes.names.contains(&array.name) {
                array.name.insert_str(0, "input_");
            }
            data.insert_variable(array);
        }
        Ok(data)
    }

    /// Plots each operator, or the norm of one with several components, as `.png` or `.svg`.
    ///
    /// # Errors
    /// If the format is unknown or the file cannot be written.
    pub fn write_plot(&self, path: impl AsRef<Path>) -> Result<()> {
        let points = self.axes.select_columns(self.targets.coordinates.view());
        let reduce_to_scalar = |output: &OperatorOutput| -> Result<(String, Array1<f64>)> {
            let component_count = output.values.shape()[1..].iter().product::<usize>();
            let table = output.values.to_shape((points.nrows(), component_count))?;
            let name = output.operator.get_name();
            Ok(match component_count {
                1 => (name.into(), table.column(0).to_owned()),
                _ => (format!("|{name}|"), table.map_axis(Axis(1), |row| row.dot(&row).sqrt())),
            })
        };
        let scalars = self.outputs.iter().map(reduce_to_scalar).collect::<Result<Vec<_>>>()?;
        let axis_names = self.axes.list_varying_names();
        let panels = scalars.iter().map(|(label, values)| {
            let title = format!("{label} of {}", self.field_name);
            Panel::field(points.view(), values.view(), label).title(&title).axes(&axis_names)
        });
        write_panels(path.as_ref(), panels)
    }
}
