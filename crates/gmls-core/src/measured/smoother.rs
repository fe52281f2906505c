//! Fits in balls of any width, at a cost that does not grow with the neighbour count.

use std::sync::OnceLock;

use ndarray::{Array2, ArrayD, ArrayView2, Axis, Slice};

use super::{
    FitChoice, FitFamily, Trial, aggregate::Aggregate, expansion::Expansion, probes::select_probes,
};
use crate::{
    Basis, Cloud, Estimates, Kernel, Operator, Progress, Reconstruction, Result, UnsolvedTarget,
    error::require_shape,
};

/// A fit on means keeps at least this many nearest ones per unknown, in a small and in a large cloud.
/// Fewer lose accuracy at the boundary, which is a larger part of a small cloud.
const MIN_MEANS_PER_UNKNOWN: [f64; 2] = [4.5, 3.0];
const LARGE_POINT_COUNT: usize = 100_000;

/// The samples within one cell of eight are in no spatial order, so shorter runs are not compact.
const MIN_LEVEL: u32 = 3;

/// Up to this many samples are always fitted themselves, which is cheap and independent of their order.
const MAX_EXACT_COUNT: usize = 600;

/// Targets within a small part of a support share one fit, but there are at least this many fits.
const MIN_CENTRE_COUNT: usize = 2000;

/// The k nearest points contain this many centres of shared fits.
const CENTRES_PER_SUPPORT: usize = 32;

/// The stencils of this many targets are held at once.
const TARGETS_PER_BATCH: usize = 1 << 12;

/// Fits one field with any order and neighbour count.
#[derive(Debug)]
pub struct Smoother<'a> {
    cloud: &'a Cloud,
    samples: ArrayView2<'a, f64>,
    /// The cloud without the rows that have a NaN, if there are any.
    valid_cloud: Option<Cloud>,
    /// The index of each row in the spatial order of the valid rows.
    indices: Vec<u32>,
    aggregates: Vec<OnceLock<Aggregate>>,
}

/// A fit on the samples, or on their means at `level`.
struct LevelFit<'a> {
    level: u32,
    fit: Reconstruction<'a>,
    values: ArrayView2<'a, f64>,
}

impl<'a> Smoother<'a> {
    /// Binds samples [N, C] to their cloud.
    ///
    /// # Errors
    /// If there is not one row per point.
    pub fn new(cloud: &'a Cloud, samples: ArrayView2<'a, f64>) -> Result<Self> {
        require_shape("samples", &[samples.nrows()], &[cloud.len()])?;
        let valid_cloud = (!samples.fold(true, |all, value| all & value.is_finite())).then(|| {
            let rows = samples.outer_iter().map(|row| row.iter().all(|value| value.is_finite()));
            cloud.select_sources(&Vec::from_iter(rows))
        });
        let mut indices = vec![0; cloud.len()];
        let index = &valid_cloud.as_ref().unwrap_or(cloud).index;
        index
            .cells
            .rows
            .iter()
            .zip(0..index.len() as u32)
            .for_each(|(&row, rank)| indices[row as usize] = rank);
        let aggregates = (0..u32::BITS).map(|_| OnceLock::new()).collect();
        Ok(Self { cloud, samples, valid_cloud, indices, aggregates })
    }

    pub(super) fn get_valid_cloud(&self) -> &Cloud {
        self.valid_cloud.as_ref().unwrap_or(self.cloud)
    }

    pub(super) fn get_index(&self, row: u32) -> usize {
        self.indices[row as usize] as usize
    }

    /// The fit at `targets` on the coarsest means that suffice for `choice`.
    fn prepare_fit(
        &self,
        choice: FitChoice,
        targets: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<LevelFit<'_>> {
        let unknowns = Basis::new(self.get_dimension(), choice.order)?.get_size();
        let neighbours = choice.neighbours.min(self.get_valid_cloud().index.len());
        let min_means = MIN_MEANS_PER_UNKNOWN[usize::from(self.cloud.len() > LARGE_POINT_COUNT)];
        let level = ((neighbours as f64 / min_means) as usize / unknowns).max(1).ilog2();
        let (level, cloud, values) = if level < MIN_LEVEL || self.cloud.len() <= MAX_EXACT_COUNT {
            (0, self.get_valid_cloud(), self.samples.view())
        } else {
            // `get_or_init` could deadlock, since the construction is parallel.
            let slot = &self.aggregates[level as usize];
            let aggregate = match slot.get() {
                Some(aggregate) => aggregate,
                None => Aggregate::new(self.get_valid_cloud(), self.samples, level)
                    .map(|aggregate| slot.get_or_init(|| aggregate))?,
            };
            (level, &aggregate.cloud, aggregate.values.view())
        };
        let gmls = FitChoice { neighbours: neighbours >> level, ..choice }.to_gmls();
        let gmls = gmls.allow_unsolved().with_progress(progress.clone());
        Ok(LevelFit { level, fit: gmls.on(cloud).at(targets)?, values })
    }

    /// Centres that are far fewer than `targets`, and the nearest one to each target.
    fn select_centres(
        &self,
        choice: FitChoice,
        targets: ArrayView2<f64>,
    ) -> Result<Option<(Array2<f64>, Vec<usize>)>> {
        let cloud = self.get_valid_cloud();
        let count = cloud.index.len() / (choice.neighbours / CENTRES_PER_SUPPORT).max(1);
        let count = count.max(MIN_CENTRE_COUNT);
        if targets.nrows() < 2 * count {
            return Ok(None);
        }
        let centres = cloud.select_probe_points(count).1;
        let nearest = Cloud::periodic(centres.view(), cloud.get_periods())?.nearest(targets, 1)?;
        let assignment = (0..nearest.len()).map(|target| nearest.get_indices(target)[0] as usize);
        Ok(Some((centres, assignment.collect())))
    }

    /// The operators at `targets`. Targets outside the samples may be extrapolated.
    ///
    /// # Errors
    /// As for [`Reconstruction::evaluate_all`].
    pub fn evaluate_operators(
        &self,
        choice: FitChoice,
        targets: ArrayView2<f64>,
        operators: &[Operator],
        progress: &Progress,
    ) -> Result<Estimates<f64>> {
        let evaluate = |targets: ArrayView2<f64>, operators: &[Operator]| {
            let LevelFit { level, fit, values } = self.prepare_fit(choice, targets, progress)?;
            // The ignored rows are in no stencil, but a NaN would select the sources again.
            let is_masked = level == 0 && self.valid_cloud.is_some();
            let zeroed = is_masked.then(|| values.mapv(|x| if x.is_finite() { x } else { 0.0 }));
            fit.evaluate_all(zeroed.as_ref().map_or(values, |it| it.view()), operators)
        };
        let Some((centres, assignment)) = self.select_centres(choice, targets)? else {
            return evaluate(targets, operators);
        };
        let basis = Basis::new(self.get_dimension(), choice.order)?;
        let fitted = evaluate(centres.view(), &[Operator::Derivatives(choice.order)])?;
        let derivatives = fitted.values[0].view().into_dimensionality().expect("it has three axes");
        let expansion = Expansion {
            centres: centres.view(),
            targets: targets.view(),
            assignment: &assignment,
            periods: self.cloud.get_periods(),
        };
        let values =
            operators.iter().map(|it| expansion.evaluate_operator(&basis, derivatives, it));
        let find_failure = |(target, centre): (usize, &usize)| {
            let index = fitted.unsolved.binary_search_by_key(centre, |it| it.target).ok()?;
            Some(UnsolvedTarget { target, ..fitted.unsolved[index] })
        };
        let unsolved = assignment.iter().enumerate().filter_map(find_failure).collect();
        Ok(Estimates { values: values.collect::<Result<_>>()?, unsolved })
    }

    /// σ √Σw² for each result of `operator`, for independent noise of these `deviations`.
    ///
    /// # Errors
    /// As for [`evaluate_operators`](Self::evaluate_operators).
    pub fn compute_standard_errors(
        &self,
        choice: FitChoice,
        targets: ArrayView2<f64>,
        operator: &Operator,
        deviations: &[f64],
        progress: &Progress,
    ) -> Result<ArrayD<f64>> {
        require_shape("deviations", &[deviations.len()], &[self.samples.ncols()])?;
        let shared = self.select_centres(choice, targets)?;
        let targets = shared.as_ref().map_or(targets.view(), |it| it.0.view());
        let matrix = operator.to_matrix(&Basis::new(self.get_dimension(), choice.order)?)?;
        let row_shape = matrix.compute_row_shape(self.samples.shape(), self.samples.nrows())?;
        let mut errors = ArrayD::from_elem([&[targets.nrows()], &row_shape[..]].concat(), f64::NAN);
        let stage = progress.start_stage("computing standard errors", Some(targets.nrows() as u64));
        for (batch, points) in targets.axis_chunks_iter(Axis(0), TARGETS_PER_BATCH).enumerate() {
            let LevelFit { level, fit, .. } =
                self.prepare_fit(choice, points, &Progress::default())?;
            let stencils = fit.stencils(operator.clone())?;
            let mut rows = errors.slice_axis_mut(Axis(0), Slice::from(batch * TARGETS_PER_BATCH..));
            for (target, mut row) in rows.outer_iter_mut().take(points.nrows()).enumerate() {
                let Some((_, weights)) = stencils.get_stencil(target) else { continue };
                let gains = weights.map_axis(Axis(2), |w| w.dot(&w) / f64::from(1u32 << level));
                let variances = deviations.chunks(matrix.components).flat_map(|field| {
                    gains.outer_iter().map(move |gain| {
                        gain.iter().zip(field).map(|(g, s)| g * s * s).sum::<f64>()
                    })
                });
                row.iter_mut()
                    .zip(variances)
                    .for_each(|(error, variance)| *error = variance.sqrt());
            }
            stage.advance_by(points.nrows() as u64)?;
        }
        Ok(match &shared {
            Some((_, assignment)) => errors.select(Axis(0), assignment),
            None => errors,
        })
    }
}

impl FitFamily for Smoother<'_> {
    fn get_cloud(&self) -> &Cloud {
        self.cloud
    }

    fn get_samples(&self) -> ArrayView2<'_, f64> {
        self.samples.view()
    }

    fn get_dimension(&self) -> usize {
        self.cloud.get_dimension()
    }

    fn get_limits(&self) -> FitChoice {
        let order = if self.get_dimension() < 3 { 6 } else { 5 };
        FitChoice { order, neighbours: self.get_valid_cloud().index.len() }
    }

    fn select_probes(&self, count: usize) -> Vec<usize> {
        select_probes(self.get_valid_cloud().index.len(), count)
    }

    fn get_row(&self, index: usize) -> usize {
        self.get_valid_cloud().index.cells.rows[index] as usize
    }

    fn run_trial(&self, choice: FitChoice, probes: &[usize], operator: &Operator) -> Result<Trial> {
        let points = self.get_valid_cloud().gather_sorted_points(probes);
        let LevelFit { level, fit, values } =
            self.prepare_fit(choice, points.view(), &Progress::default())?;
        let stencils = fit.stencils(operator.clone())?;
        let copy_stencil = |probe: usize| {
            let (rows, weights) = stencils.get_stencil(probe)?;
            let sources =
                rows.iter().map(|&row| if level == 0 { self.indices[row as usize] } else { row });
            Some((sources.collect(), weights.index_axis(Axis(1), 0).to_owned()))
        };
        let rows = Vec::from_iter(probes.iter().map(|&index| self.get_row(index)));
        let get_source = |source: u32| {
            values.row(if level == 0 { self.get_row(source as usize) } else { source as usize })
        };
        let stencils = (0..probes.len()).map(copy_stencil).collect();
        Ok(Trial::new(level, stencils, self.samples.select(Axis(0), &rows).view(), get_source))
    }

    fn fit_values(
        &self,
        choice: FitChoice,
        samples: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Array2<f64>> {
        // A flat kernel, so that no sample dominates its own fit.
        let gmls = choice.to_gmls().kernel(Kernel::Power(1)).allow_unsolved();
        let values =
            gmls.with_progress(progress.clone()).evaluate(self.cloud, samples, Operator::Value)?;
        Ok(values.into_dimensionality().expect("the samples have two axes"))
    }
}
