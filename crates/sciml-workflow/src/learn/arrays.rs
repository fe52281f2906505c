//! The arrays of a data set for learning, and the task that they define.

use std::borrow::Cow;

use ndarray::{Array1, Array2, Axis, CowArray, Ix1, Ix3};
use sciml_data::{Dataset, Geometry, Variable};

use crate::{Diagnostic, Error, Result, fit_axes::FitAxes};

/// The names of the arrays. Each that is unset has the name of its field here.
#[derive(Clone, Debug, Default)]
pub struct ArrayNames {
    /// The coordinates, if they are not `points` or x, y, z.
    pub points: Vec<String>,
    /// The input fields `[S, N]` or `[S, N, C]`.
    pub inputs: Option<String>,
    /// The points `[M, d]` of the outputs, if they are not those of the inputs.
    pub targets: Option<String>,
    /// The output fields `[S, M]` or `[S, M, K]`.
    pub outputs: Option<String>,
    /// The quantities (floats) or classes (integers), `[S]` or `[S, K]`.
    pub labels: Option<String>,
    /// The field `[T, N]` or `[T, N, C]` at each time.
    pub snapshots: Option<String>,
    /// The times `[T]` of the snapshots.
    pub times: Option<String>,
}

/// `[sample or time, point, channel]`, with NaN where masked.
pub(crate) type FieldBatch<'a> = CowArray<'a, f64, Ix3>;

/// The points and targets, on the axes that are fitted.
#[derive(Clone, Debug)]
pub(crate) struct Domain {
    pub axes: FitAxes,
    pub geometry: Geometry,
    /// `[N, d]`.
    pub points: Array2<f64>,
    /// `[M, d]`, if they are not the points.
    pub targets: Option<Array2<f64>>,
    grid_shape: Vec<usize>,
}

pub(super) enum LearningTask<'a> {
    Operator { inputs: FieldBatch<'a>, outputs: FieldBatch<'a> },
    Labels { inputs: FieldBatch<'a>, labels: &'a Variable },
    Evolution { times: Array1<f64>, snapshots: FieldBatch<'a> },
}

impl Domain {
    pub fn new(
        data: &Dataset,
        names: &ArrayNames,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Self> {
        let samples = data.resolve_points(&names.points)?;
        let axes =
            FitAxes::new(samples.coordinates.view(), samples.list_axis_names(), diagnostics)?;
        let targets = find_array(data, &names.targets, "targets")?.map(|targets| {
            let mut targets = data.resolve_points(std::slice::from_ref(&targets.name))?;
            axes.project_targets(&mut targets, &samples, diagnostics)
        });
        Ok(Self {
            targets: targets.transpose()?,
            points: axes.select_columns(samples.coordinates.view()).into_owned(),
            geometry: samples.geometry,
            grid_shape: samples.grid_shape,
            axes,
        })
    }

    pub fn resolve_periods(
        &self,
        requested: &[f64],
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Vec<f64>> {
        self.axes.resolve_periods(requested, &self.geometry, self.points.view(), diagnostics)
    }

    /// The fields in `variable`, on the targets if `is_on_targets` and there are any.
    pub fn resolve_fields<'a>(
        &self,
        data: &Dataset,
        variable: &'a Variable,
        sample_count: Option<usize>,
        is_on_targets: bool,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<FieldBatch<'a>> {
        let target_shape = self.targets.as_ref().map(|targets| [targets.nrows()]);
        let (shape, other_shape) = match &target_shape {
            Some(targets) if is_on_targets => (&targets[..], Some(&self.grid_shape[..])),
            targets => (&self.grid_shape[..], targets.as_ref().map(|shape| &shape[..])),
        };
        let fields = data.resolve_field_batch(variable, sample_count, shape, other_shape)?;
        if fields.dim().0 == fields.dim().1 && fields.dim().0 > 1 {
            diagnostics.push(Diagnostic::SquareBatch { name: variable.name.clone() });
        }
        Ok(fields)
    }
}

impl ArrayNames {
    /// The arrays that learning needs, unless the task is left to the file's arrays.
    pub fn list_requested(&self) -> Option<Vec<String>> {
        self.outputs.as_ref().or(self.labels.as_ref()).or(self.snapshots.as_ref())?;
        let names = [
            &self.inputs,
            &self.targets,
            &self.outputs,
            &self.labels,
            &self.snapshots,
            &self.times,
        ];
        let names = names.into_iter().flatten().chain(&self.points).cloned();
        Some(names.chain(["inputs".into(), "targets".into()]).collect())
    }

    /// `data` with its points stored once, if it is a series or a long table on fixed points.
    pub(crate) fn to_fixed_points<'a>(&self, data: &'a Dataset) -> Result<Cow<'a, Dataset>> {
        let has_inputs = self.get_inputs(data).is_ok();
        Ok(match if has_inputs { None } else { data.stack_long_table()? } {
            Some(stacked) => Cow::Owned(stacked.to_fixed_points().into_owned()),
            None => data.to_fixed_points(),
        })
    }

    fn get_times<'a>(&self, data: &'a Dataset) -> Result<&'a Variable> {
        let default_name = ["times", "time", "t"].into_iter().find(|name| data.contains(name));
        Ok(data.get_variable(self.times.as_deref().or(default_name).unwrap_or("times"))?)
    }

    /// The only array, or cell array, that has a field for each time.
    fn detect_snapshots<'a>(
        &self,
        data: &'a Dataset,
        domain: &Domain,
    ) -> Option<Vec<&'a Variable>> {
        let time_count = self.get_times(data).ok()?.values.len();
        let has_snapshots = |variable: &&Variable| {
            let lengths =
                [time_count].into_iter().chain(domain.grid_shape.iter().copied()).map(Some);
            !variable.is_metadata()
                && variable.view_oriented(&Vec::from_iter(lengths.chain([None]))).is_ok()
        };
        let fields = Vec::from_iter(data.get_variables().iter().filter(has_snapshots));
        let stem = fields.first()?.name.split('{').next();
        (time_count > 1 && fields.iter().all(|it| it.name.split('{').next() == stem))
            .then_some(fields)
    }

    pub(crate) fn get_inputs<'a>(&self, data: &'a Dataset) -> Result<&'a Variable> {
        Ok(data.get_variable(self.inputs.as_deref().unwrap_or("inputs"))?)
    }

    pub(super) fn resolve_task<'a>(
        &self,
        data: &'a Dataset,
        domain: &Domain,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<LearningTask<'a>> {
        // An explicit name selects its task over arrays that have the default names.
        let is_explicit =
            [&self.outputs, &self.labels, &self.snapshots].iter().any(|it| it.is_some());
        let find = |name: &Option<String>, default_name| match name {
            None if is_explicit => Ok(None),
            _ => find_array(data, name, default_name),
        };
        let (outputs, labels) = (find(&self.outputs, "outputs")?, find(&self.labels, "labels")?);
        let snapshots = match &self.snapshots {
            Some(name) if !data.contains(name) => {
                Some(data.select_components(&Vec::from_iter(name.split(',').map(String::from)))?)
            }
            name => find(name, "snapshots")?.map(|variable| vec![variable]),
        };
        let snapshots = snapshots.or_else(|| {
            self.detect_snapshots(data, domain).filter(|_| outputs.or(labels).is_none())
        });
        let mut resolve = |variable, sample_count, is_on_targets| {
            domain.resolve_fields(data, variable, sample_count, is_on_targets, diagnostics)
        };
        match (outputs, labels, snapshots) {
            (Some(outputs), None, None) => {
                let inputs = resolve(self.get_inputs(data)?, None, false)?;
                let outputs = resolve(outputs, Some(inputs.dim().0), true)?;
                Ok(LearningTask::Operator { inputs, outputs })
            }
            (None, Some(labels), None) => Ok(LearningTask::Labels {
                inputs: resolve(self.get_inputs(data)?, None, false)?,
                labels,
            }),
            (None, None, Some(snapshots)) => {
                let times = self.get_times(data)?;
                let count = Some(times.values.len());
                let mut parts = Vec::new();
                for variable in snapshots {
                    parts.push(match variable.find_axis_of(times) {
                        Some(1..) => {
                            let mut variable = variable.clone();
                            variable.move_axis_first(times);
                            data.resolve_field_batch(&variable, count, &domain.grid_shape, None)?
                                .into_owned()
                                .into()
                        }
                        _ => domain.resolve_fields(data, variable, count, false, diagnostics)?,
                    });
                }
                let snapshots = match parts.len() {
                    1 => parts.remove(0),
                    _ => ndarray::concatenate(
                        Axis(2),
                        &Vec::from_iter(parts.iter().map(|it| it.view())),
                    )?
                    .into(),
                };
                let times = times.view_oriented(&[None])?.into_dimensionality::<Ix1>()?.to_owned();
                Ok(LearningTask::Evolution { times, snapshots })
            }
            (None, None, None) => Err(Error::NoLearningTask { available: data.list_names() }),
            _ => Err(Error::AmbiguousLearningTask),
        }
    }
}

/// The array that `name` names, which must exist, or else any array of the default name.
fn find_array<'a>(
    data: &'a Dataset,
    name: &Option<String>,
    default_name: &str,
) -> Result<Option<&'a Variable>> {
    let name = name.as_deref().or(data.contains(default_name).then_some(default_name));
    Ok(name.map(|name| data.get_variable(name)).transpose()?)
}
