//! Operators on one field, fitted in local frames.

use ndarray::{Array2, ArrayD, ArrayView2, Axis};
use rayon::prelude::*;

use super::{LocalFrames, neighbourhoods::Anchor, stencil::FrameBases};
use crate::{
    Cloud, Error, Estimates, Operator, Progress, Result, UnsolvedCause, UnsolvedTarget,
    error::require_shape,
    least_squares::dot,
    measured::{FitChoice, FitFamily, ProbeStencil, Trial, select_probes},
    operator::OperatorMatrix,
    principal_axes::add_scaled,
};

/// A neighbourhood that supports no fit grows at most this often.
const MAX_GROWTH_STEPS: usize = 3;

/// The neighbourhoods of this many targets are held at once.
const TARGETS_PER_BATCH: usize = 1 << 12;

/// The cost of a fit in a frame grows with its neighbours, so the selection stops here.
const LIMITS: FitChoice = FitChoice { order: 4, neighbours: 600 };

/// Samples [N, C] on a cloud with [`LocalFrames`]. A row with a NaN is ignored.
#[derive(Clone, Copy, Debug)]
pub struct FramedField<'a> {
    cloud: &'a Cloud,
    frames: &'a LocalFrames,
    samples: ArrayView2<'a, f64>,
}

/// The results of [`FramedField::evaluate_operators`].
#[derive(Clone, Debug)]
pub struct FramedEstimates {
    /// The results at all targets.
    pub estimates: Estimates<f64>,
    /// Per operator, σ √Σw².
    pub standard_errors: Vec<ArrayD<f64>>,
    /// The targets that are left to fits in balls. They are NaN, but not listed as unsolved.
    pub remaining_targets: Vec<usize>,
}

impl<'a> FramedField<'a> {
    /// Binds `samples` to the `frames` of `cloud`.
    ///
    /// # Errors
    /// If they differ in their number of points, or a sample is infinite.
    pub fn new(
        cloud: &'a Cloud,
        frames: &'a LocalFrames,
        samples: ArrayView2<'a, f64>,
    ) -> Result<Self> {
        require_shape(
            "samples and frames",
            &[samples.nrows(), frames.table.len()],
            &[cloud.len(); 2],
        )?;
        match samples.outer_iter().position(|row| row.iter().any(|value| value.is_infinite())) {
            Some(row) => Err(Error::InfiniteSample { row }),
            None => Ok(Self { cloud, frames, samples }),
        }
    }

    fn is_valid(&self, row: usize) -> bool {
        !self.samples.row(row).iter().any(|value| value.is_nan())
    }

    fn create_bases(&self, choice: FitChoice) -> Result<FrameBases> {
        FrameBases::new(self.frames.dimension, self.cloud.get_dimension(), choice.order)
    }

    /// Applies `reduce` to the neighbours and the stencil of each anchor's first usable neighbourhood.
    fn map_stencils<T: Send>(
        &self,
        choice: FitChoice,
        anchors: &[Anchor],
        reduce: impl Fn(Vec<u32>, &[f64]) -> T + Sync,
    ) -> Result<Vec<Result<T, UnsolvedCause>>> {
        let bases = self.create_bases(choice)?;
        let mut results = Vec::from_iter(anchors.iter().map(|_| Err(UnsolvedCause::Degenerate)));
        for attempt in 0..=MAX_GROWTH_STEPS {
            let is_pending = |(_, result): &(_, &mut Result<T, _>)| {
                result.as_ref().is_err_and(|&cause| cause != UnsolvedCause::Outside)
            };
            let pending = Vec::from_iter(anchors.iter().zip(&mut results).filter(is_pending));
            let rows = Vec::from_iter(pending.iter().map(|(anchor, _)| anchor.row));
            let lists = self.frames.list_neighbourhoods(self.cloud, &rows, choice, attempt)?;
            pending.into_par_iter().zip(lists).for_each(|((anchor, result), mut neighbours)| {
                neighbours.retain(|&neighbour| self.is_valid(neighbour as usize));
                let mut offsets = self.frames.table.list_offsets(anchor.row, &neighbours);
                offsets
                    .iter_mut()
                    .for_each(|offset| *offset = add_scaled(*offset, -1.0, anchor.offset));
                let stencil = bases.compute_stencil(&offsets, self.frames.has_layers(anchor.row));
                *result = stencil.map(|stencil| reduce(neighbours, &stencil));
            });
        }
        Ok(results)
    }

    /// The value and the standard error of each output of each operator.
    fn apply_stencil(
        &self,
        matrices: &[OperatorMatrix],
        deviations: &[f64],
        neighbours: &[u32],
        stencil: &[f64],
    ) -> Vec<[f64; 2]> {
        let (size, mut results) = (stencil.len() / neighbours.len(), Vec::new());
        for OperatorMatrix { action, components, .. } in matrices {
            for first in (0..self.samples.ncols()).step_by(*components) {
                results.extend(action.chunks(components * size).map(|action| {
                    let (mut value, mut variance) = (0.0, 0.0);
                    for (column, action) in (first..).zip(action.chunks(size)) {
                        // Differences from one sample, so that a large mean causes no cancellation.
                        let base = self.samples[[neighbours[0] as usize, column]];
                        value += action[0] * base;
                        for (&neighbour, weights) in neighbours.iter().zip(stencil.chunks(size)) {
                            let weight = dot(action, weights);
                            value += weight * (self.samples[[neighbour as usize, column]] - base);
                            variance += (weight * deviations[column]).powi(2);
                        }
                    }
                    [value, variance.sqrt()]
                }));
            }
        }
        results
    }

    /// Operators of degree at most 2 at `targets` [M, d], or else at the samples, with the standard
    /// errors for noise of these `deviations`. Unless `is_exhaustive`, the targets that a ball suits
    /// are left out.
    ///
    /// # Errors
    /// If an operator or a shape does not match, or the call is cancelled.
    pub fn evaluate_operators(
        &self,
        (choice, is_exhaustive): (FitChoice, bool),
        targets: Option<ArrayView2<f64>>,
        operators: &[Operator],
        deviations: &[f64],
        progress: &Progress,
    ) -> Result<FramedEstimates> {
        require_shape("deviations", &[deviations.len()], &[self.samples.ncols()])?;
        if operators.iter().any(|it| matches!(it, Operator::Custom(_) | Operator::Coefficients)) {
            return Err(Error::Unsupported("a fit in local frames gives only derivatives"));
        }
        let anchors = match targets {
            Some(targets) => self.frames.find_anchors(self.cloud, targets)?,
            None => (0..self.cloud.len()).map(|row| Anchor { row, offset: [0.0; 3] }).collect(),
        };
        let taylor = self.create_bases(choice)?.taylor;
        let matrices =
            operators.iter().map(|it| it.to_matrix(&taylor)).collect::<Result<Vec<_>>>()?;
        let create_array = |matrix: &OperatorMatrix| {
            let row_shape = matrix.compute_row_shape(self.samples.shape(), self.cloud.len())?;
            Ok(ArrayD::from_elem([&[anchors.len()], &row_shape[..]].concat(), f64::NAN))
        };
        let mut values = matrices.iter().map(create_array).collect::<Result<Vec<_>>>()?;
        let (mut standard_errors, mut unsolved) = (values.clone(), Vec::new());
        let (framed, mut remaining_targets): (Vec<_>, Vec<_>) = (0..anchors.len())
            .partition(|&target| is_exhaustive || self.frames.needs_frame(anchors[target].row));
        let stage =
            progress.start_stage("fitting targets in their own frames", Some(framed.len() as u64));
        for batch in framed.chunks(TARGETS_PER_BATCH) {
            let batch_anchors = Vec::from_iter(batch.iter().map(|&target| anchors[target]));
            let reduce = |neighbours: Vec<u32>, stencil: &[f64]| {
                self.apply_stencil(&matrices, deviations, &neighbours, stencil)
            };
            for (&target, result) in
                batch.iter().zip(self.map_stencils(choice, &batch_anchors, reduce)?)
            {
                match result {
                    Ok(results) => {
                        for (part, arrays) in
                            [&mut values, &mut standard_errors].into_iter().enumerate()
                        {
                            let entries = arrays.iter_mut().flat_map(|array| {
                                let width = array.len() / anchors.len();
                                &mut array.as_slice_mut().unwrap_or_default()[target * width..]
                                    [..width]
                            });
                            entries.zip(&results).for_each(|(entry, result)| *entry = result[part]);
                        }
                    }
                    Err(cause) if cause == UnsolvedCause::Outside || self.frames.is_surface() => {
                        unsolved.push(UnsolvedTarget { target, cause, neighbours: 0, radius: 0.0 });
                    }
                    Err(_) => remaining_targets.push(target),
                }
            }
            stage.advance_by(batch.len() as u64)?;
        }
        remaining_targets.sort_unstable();
        Ok(FramedEstimates {
            estimates: Estimates { values, unsolved },
            standard_errors,
            remaining_targets,
        })
    }
}

impl FitFamily for FramedField<'_> {
    fn get_cloud(&self) -> &Cloud {
        self.cloud
    }

    fn get_samples(&self) -> ArrayView2<'_, f64> {
        self.samples.view()
    }

    fn get_dimension(&self) -> usize {
        self.frames.dimension
    }

    fn get_limits(&self) -> FitChoice {
        FitChoice { neighbours: LIMITS.neighbours.min(self.cloud.len() / 4), ..LIMITS }
    }

    fn select_probes(&self, count: usize) -> Vec<usize> {
        select_probes(self.cloud.len(), count)
            .into_iter()
            .filter(|&row| self.is_valid(row))
            .collect()
    }

    fn get_row(&self, index: usize) -> usize {
        index
    }

    fn run_trial(&self, choice: FitChoice, probes: &[usize], operator: &Operator) -> Result<Trial> {
        let taylor = self.create_bases(choice)?.taylor;
        let (action, size) = (operator.to_matrix(&taylor)?.action, taylor.get_size());
        let anchors = Vec::from_iter(probes.iter().map(|&row| Anchor { row, offset: [0.0; 3] }));
        let reduce = |neighbours: Vec<u32>, stencil: &[f64]| -> ProbeStencil {
            let weights = Array2::from_shape_fn(
                (action.len() / size, neighbours.len()),
                |(output, entry)| {
                    dot(&action[output * size..][..size], &stencil[entry * size..][..size])
                },
            );
            (neighbours, weights)
        };
        let stencils =
            self.map_stencils(choice, &anchors, reduce)?.into_iter().map(Result::ok).collect();
        let own_samples = self.samples.select(Axis(0), probes);
        Ok(Trial::new(0, stencils, own_samples.view(), |row| self.samples.row(row as usize)))
    }

    fn fit_values(
        &self,
        choice: FitChoice,
        samples: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Array2<f64>> {
        let (field, deviations) = (
            FramedField::new(self.cloud, self.frames, samples.view())?,
            vec![0.0; samples.ncols()],
        );
        let mut fitted = field.evaluate_operators(
            (choice, true),
            None,
            &[Operator::Value],
            &deviations,
            progress,
        )?;
        Ok(fitted
            .estimates
            .values
            .remove(0)
            .into_dimensionality()
            .expect("the samples have two axes"))
    }
}
