//! The entry point: options, then `fit`.

use ndarray::{Array1, Array2, ArrayView2};
use num_complex::Complex64;
use sciml_base::Progress;

use crate::{
    ControlledDmd, DmdMethod, DmdModel, Number, Result, SnapshotValue,
    compression::{CompressedSnapshots, CompressionOptions},
    context::Context,
    exponentials::Samples,
    linalg::{Faer, LinalgBackend, compute_adjoint, compute_product, convert_to_complex},
    options::Options,
    selection::{Candidate, Selector, compute_leading_basis},
    time_grid::{ResolvedTimes, TimeGrid, Times},
};

/// The options of a dynamic mode decomposition, with faer's matrix decompositions. By default the
/// rank and the method are selected from the data, and the times are 0, 1, 2, ….
pub type Dmd = GenericDmd<Faer>;

/// As [`Dmd`], with the matrix decompositions of the backend `B`.
#[derive(Clone, Debug, Default)]
pub struct GenericDmd<B> {
    pub(crate) options: Options,
    backend: B,
}

/// The subspace that the projected DMD modes span.
#[derive(Clone, Debug)]
pub struct Subspace<A> {
    /// Orthonormal rows [rank, N].
    pub basis: Array2<A>,
    /// The coordinates [T, rank] of the snapshots in that basis.
    pub coordinates: Array2<A>,
}

impl<B: LinalgBackend> GenericDmd<B> {
    /// Sets the method.
    pub fn with_method(mut self, method: DmdMethod) -> Self {
        self.options.method = method;
        self
    }

    /// Sets the number of modes. It is reduced to the numerical rank of the data.
    pub fn with_rank(mut self, rank: impl Into<Option<usize>>) -> Self {
        self.options.rank = rank.into();
        self
    }

    /// Sets how many successive snapshots form one state, with any method; 1 disables delays.
    pub fn with_delays(mut self, delay_count: impl Into<Option<usize>>) -> Self {
        self.options.delay_count = delay_count.into();
        self
    }

    /// Sets the first time and the time step.
    pub fn even_times(mut self, start: f64, step: f64) -> Self {
        self.options.times = Times::Uniform(TimeGrid { start, step });
        self
    }

    /// Sets the time of each snapshot. The times must increase, and may be uneven.
    pub fn with_times(mut self, times: &[f64]) -> Self {
        self.options.times = Times::Explicit(times.to_vec());
        self
    }

    /// Sets the relative rounding error of values that were stored in a narrower type.
    pub fn with_precision(mut self, precision: f64) -> Self {
        self.options.precision = precision;
        self
    }

    /// Seeds the random start of the subspace iteration on large data.
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// Reports the stages `compressing snapshots` and `fitting modes` to `progress`, which can
    /// cancel the fit. They count matrix decompositions and blocks of channels, without a total.
    pub fn with_progress(mut self, progress: Progress) -> Self {
        self.options.progress = progress;
        self
    }

    /// Fits snapshots [T, N], one per row, in any memory order.
    ///
    /// # Errors
    /// If a value is not finite, an option is out of range, there are fewer than two snapshots, the
    /// times are uneven and the method requires even ones, or the fit is cancelled.
    pub fn fit<S: SnapshotValue>(&self, snapshots: ArrayView2<S>) -> Result<DmdModel> {
        let ResolvedTimes { grid, steps, uneven_error } =
            self.options.times.resolve_steps(snapshots.nrows())?;
        let data = self.compress_snapshots(snapshots)?;
        let (context, values) = (self.start_fitting(), convert_to_complex(data.coordinates.view()));
        let samples = Samples { context: &context, values: values.view(), times: &steps };
        let selector = Selector::new(&self.options, &data, samples)?;
        let candidate = match (uneven_error, self.options.method) {
            (None, _) => selector.fit_even_times()?,
            (Some(_), DmdMethod::Auto | DmdMethod::Optimised) => selector.fit_uneven_times()?,
            (Some(error), _) => return Err(error),
        };
        let notes = match (self.options.rank, candidate.fit.rates.len()) {
            (_, 0) => vec!["the snapshots before the last are zero, so there are no modes".into()],
            (Some(requested), rank) if rank < requested => vec![format!(
                "the rank is cut from {requested} to {rank}, the data's numerical rank"
            )],
            _ => vec![],
        };
        Ok(DmdModel::new(candidate, &data, grid, steps[steps.len() - 1], notes))
    }

    /// Fits other snapshots at the same times, starting from these `rates` per step.
    pub(crate) fn refit_model<A: Number>(
        &self,
        snapshots: ArrayView2<A>,
        rates: Array1<Complex64>,
    ) -> Result<DmdModel> {
        let ResolvedTimes { grid, steps, .. } =
            self.options.times.resolve_steps(snapshots.nrows())?;
        let context = self.start_fitting();
        let Options { seed, precision, .. } = self.options;
        let options =
            CompressionOptions { rank: Some(rates.len()), is_randomised: true, seed, precision };
        let data = CompressedSnapshots::new(&context, snapshots, options)?;
        let values = convert_to_complex(data.coordinates.view());
        let samples = Samples { context: &context, values: values.view(), times: &steps };
        let fit = match samples.can_optimise_cheaply(rates.len()) {
            true => samples.optimise_rates(rates)?,
            false => samples.fit_modes(rates)?,
        };
        let candidate = Candidate { fit, method: DmdMethod::Optimised, delay_count: 1 };
        Ok(DmdModel::new(candidate, &data, grid, steps[steps.len() - 1], Vec::new()))
    }

    /// Fits x' = x A + u B to snapshots [T, N] and inputs [T − 1, P], where row t of the inputs
    /// acts between snapshots t and t + 1. The method and the delays do not apply.
    ///
    /// # Errors
    /// As for [`fit`](Self::fit), and if the inputs are linearly dependent on the state.
    pub fn fit_controlled<S: SnapshotValue>(
        &self,
        snapshots: ArrayView2<S>,
        inputs: ArrayView2<S>,
    ) -> Result<ControlledDmd<S::Promoted>> {
        let context = self.start_fitting();
        let Subspace { basis, coordinates } = self.project_snapshots(&context, snapshots)?;
        if let Some(error) = self.options.times.resolve_steps(snapshots.nrows())?.uneven_error {
            return Err(error);
        }
        ControlledDmd::new(&context, basis, coordinates.view(), S::promote_values(inputs).view())
    }

    /// Projects snapshots [T, N] onto the subspace that exact DMD keeps.
    ///
    /// # Errors
    /// As for [`fit`](Self::fit), except that the times do not apply.
    pub fn compute_subspace<S: SnapshotValue>(
        &self,
        snapshots: ArrayView2<S>,
    ) -> Result<Subspace<S::Promoted>> {
        self.project_snapshots(&self.start_fitting(), snapshots)
    }

    fn start_fitting(&self) -> Context<'_> {
        Context::new(&self.backend, &self.options.progress, "fitting modes")
    }

    fn project_snapshots<S: SnapshotValue>(
        &self,
        context: &Context,
        snapshots: ArrayView2<S>,
    ) -> Result<Subspace<S::Promoted>> {
        let data = self.compress_snapshots(snapshots)?;
        let rows = compute_leading_basis(context, &data, self.options.rank)?;
        let coordinates =
            compute_product(data.coordinates.view(), compute_adjoint(rows.view()).view());
        Ok(Subspace { basis: data.lift_rows(rows.view()), coordinates })
    }

    fn compress_snapshots<S: SnapshotValue>(
        &self,
        snapshots: ArrayView2<S>,
    ) -> Result<CompressedSnapshots<S::Promoted>> {
        self.options.validate_for_shape(snapshots.dim())?;
        let options = CompressionOptions {
            rank: self.options.rank,
            is_randomised: self.options.method == DmdMethod::Randomised,
            seed: self.options.seed,
            precision: self.options.precision.max(S::EPSILON),
        };
        let context = Context::new(&self.backend, &self.options.progress, "compressing snapshots");
        CompressedSnapshots::new(&context, S::promote_values(snapshots).view(), options)
    }
}
