//! Time integration of a learned equation from a new initial condition.
//!
//! The method of lines on a uniform grid, with linearly implicit Euler steps u ← u + (I − hA)⁻¹ h
//! f(u) extrapolated to fourth order (Hairer and Wanner, *Solving Ordinary Differential Equations
//! II*, §IV.9). A is the linear part of f, so its stiffness does not limit the step.

use std::collections::HashMap;

use gmls_core::{Cloud, Real};
use ndarray::{Array1, Array2, Array3, ArrayD, ArrayView, ArrayView2, Axis, Dimension, Zip, s};
use sciml_base::{Progress, ProgressStage};

use crate::{
    EquationKind, Error, Model, Result,
    derivatives::{Differentiator, GmlsScheme},
    grid::{Differences, Grid, MAX_GRID_DIMENSION},
    implicit_euler::{ImplicitEulerLu, MatrixEntry},
    outflow_boundary::OutflowBoundary,
};

/// The tolerance on the error of one step, relative to the field's range.
const STEP_TOLERANCE: f64 = 1e-6;

/// Each step is computed with 1, 2, … up to this many substeps, and extrapolated from all.
const EXTRAPOLATION_ORDER: usize = 4;

/// Step lengths are the output interval divided by powers of two, up to this exponent, so that few
/// matrices need factoring.
const MAX_HALVINGS: u32 = 40;

/// An equation that needs more steps than this between two times blows up or is ill-posed.
const MAX_STEPS: usize = 20_000;

/// Progress counts this many units for each interval between output times.
const PROGRESS_UNITS: u64 = 1000;

/// The capacity of the cache of factorisations.
const MAX_CACHED_FACTORISATIONS: usize = 4 * EXTRAPOLATION_ORDER;

/// The orders of the fits between points and grid, in 1D, 2D and 3D.
const INTERPOLATION_ORDERS: [usize; MAX_GRID_DIMENSION] = [6, 4, 4];

impl Model {
    /// The field [T, N, C] at `times`, which ascend from 0, from the state `initial` \[N\] or [N,
    /// C] on points [N, d]. The boundary of an open cloud keeps its initial values, except at the
    /// outflow boundary of a single first-order equation.
    ///
    /// # Errors
    /// If the model is not an evolution in 1D to 3D, the shapes differ from the model's, or the
    /// solution blows up.
    pub fn integrate<T: Real, D: Dimension>(
        &self,
        points: ArrayView2<T>,
        initial: ArrayView<T, D>,
        times: &[f64],
    ) -> Result<Array3<f64>> {
        self.integrate_with_progress(points, initial, times, &Progress::default())
    }

    /// As [`integrate`](Self::integrate), reporting the stage `integrating in time` to `progress`
    /// after each step. The interval before each of the `times` counts as 1,000 units.
    pub fn integrate_with_progress<T: Real, D: Dimension>(
        &self,
        points: ArrayView2<T>,
        initial: ArrayView<T, D>,
        times: &[f64],
        progress: &Progress,
    ) -> Result<Array3<f64>> {
        if self.task != EquationKind::Evolution || self.equations.len() != self.channels {
            return Err(Error::NotAnEvolution);
        }
        let (cloud, initial) =
            self.prepare_inputs(points, initial.into_dyn().insert_axis(Axis(0)))?;
        let mut previous_time = 0.0;
        for (row, &value) in times.iter().enumerate() {
            if !(std::mem::replace(&mut previous_time, value)..f64::INFINITY).contains(&value) {
                return Err(Error::TimesNotAscending { row, value });
            }
        }
        let grid = Grid::from_cloud(&cloud).ok_or(Error::NoGrid)?;
        let scheme = GmlsScheme::from_order(INTERPOLATION_ORDERS[grid.axes.len() - 1]);
        let initial_state = grid.transfer_fields(
            &cloud,
            initial.slice(s![0, .., ..]).mapv(T::to_double).view(),
            scheme,
        )?;
        let initial_state = Array1::from_iter(initial_state.t().iter().copied());

        let total = PROGRESS_UNITS * times.len() as u64;
        let stage = progress.start_stage("integrating in time", Some(total));
        let mut system = MethodOfLines::new(self, &grid, &initial_state);
        let mut state = initial_state.mapv(|value| if value.is_nan() { 0.0 } else { value });
        let mut frames = Array2::zeros((times.len(), state.len()));
        for (mut frame, (&from, &to)) in
            frames.outer_iter_mut().zip([0.0].iter().chain(times).zip(times))
        {
            system.integrate_interval(&mut state, from, to, &stage)?;
            // Adding 0 times the initial state restores NaN at the nodes outside the samples.
            frame.assign(&(&state + &initial_state * 0.0));
        }

        let frames =
            frames.to_shape((times.len() * self.channels, grid.len())).expect("the lengths agree");
        let on_points = match &grid.point_nodes {
            Some(sites) => frames.t().select(Axis(0), sites),
            None => {
                let nodes = Cloud::periodic(grid.compute_nodes().view(), &self.periods)?;
                let interpolator =
                    Differentiator::new(&nodes, Some(cloud.to_points().view()), scheme, 0)?;
                interpolator.compute_derivatives(frames.t())?.remove_axis(Axis(2))
            }
        };
        let shape = (times.len(), cloud.len(), self.channels);
        Ok(Array3::from_shape_fn(shape, |(time, point, channel)| {
            on_points[[point, time * self.channels + channel]]
        }))
    }
}

/// The semi-discrete equation at the nodes of a grid. States are [channel, node], flattened.
struct MethodOfLines<'a> {
    model: &'a Model,
    shape: Vec<usize>,
    differences: Differences,
    /// The entries whose difference stencils extend beyond the samples.
    is_fixed: Vec<bool>,
    outflow: Option<OutflowBoundary<'a>>,
    linear_part: Vec<MatrixEntry>,
    /// Keyed by the step length as `f32` bits, so that intervals equal up to rounding match.
    factorisations: HashMap<u32, ImplicitEulerLu>,
    halving_count: u32,
}

impl<'a> MethodOfLines<'a> {
    fn new(model: &'a Model, grid: &Grid, initial_state: &Array1<f64>) -> Self {
        let terms = model.equations.iter().flat_map(|equation| &equation.terms);
        let mut system = Self {
            model,
            shape: grid.get_shape(),
            differences: Differences::new(grid, terms.map(|(term, _)| term)),
            is_fixed: vec![false; initial_state.len()],
            outflow: None,
            linear_part: Vec::new(),
            factorisations: HashMap::new(),
            halving_count: 0,
        };
        system.is_fixed = (system.compute_rate(initial_state) + initial_state)
            .iter()
            .map(|rate| rate.is_nan())
            .collect();
        system.outflow = OutflowBoundary::new(model, grid, initial_state, &system.is_fixed);
        for (output, equation) in model.equations.iter().enumerate() {
            for (term, coefficient) in &equation.terms {
                let [factor] = term.0.as_slice() else { continue };
                for (row, index) in (output * grid.len()..).zip(ndarray::indices(grid.get_shape()))
                {
                    let mut entries = vec![(factor.channel, *coefficient)];
                    for (axis, band) in system.differences.get_bands(factor).iter().enumerate() {
                        let expand_entry = |(column, value): (usize, f64)| {
                            band.iter_row(index[axis]).map(move |(node, weight)| {
                                (column * grid.axes[axis].len + node, value * weight)
                            })
                        };
                        entries = entries.into_iter().flat_map(expand_entry).collect();
                    }
                    let entries = entries.into_iter().map(|(column, value)| (row, column, value));
                    system.linear_part.extend(entries.filter(|_| !system.is_fixed[row]));
                }
            }
        }
        system
    }

    fn compute_rate(&self, state: &Array1<f64>) -> Array1<f64> {
        let nodes = state.len() / self.model.channels;
        let reshape = |values: ndarray::ArrayView1<f64>| {
            ArrayD::from_shape_vec(self.shape.as_slice(), values.to_vec())
                .expect("a value per node")
        };
        let channels: Vec<_> = state.exact_chunks(nodes).into_iter().map(reshape).collect();
        let (factors, mut rate) =
            (self.differences.evaluate_factors(&channels), Array1::zeros(state.len()));
        for (mut rate, equation) in
            rate.exact_chunks_mut(nodes).into_iter().zip(&self.model.equations)
        {
            for (term, coefficient) in &equation.terms {
                rate += &self
                    .differences
                    .evaluate_term(*coefficient, term, &factors, &self.shape)
                    .flatten();
            }
        }
        Zip::from(&mut rate)
            .and(&self.is_fixed)
            .for_each(|rate, &is_fixed| *rate = if is_fixed { 0.0 } else { *rate });
        self.outflow.iter().for_each(|outflow| outflow.set_boundary_rates(state, &mut rate));
        rate
    }

    /// The state after one step, and the step's error divided by the tolerance.
    fn take_step(&mut self, state: &Array1<f64>, length: f64) -> Option<(Array1<f64>, f64)> {
        if self.factorisations.len() > MAX_CACHED_FACTORISATIONS {
            self.factorisations.clear();
        }
        let mut table: Vec<Array1<f64>> = Vec::new();
        for substep_count in 1..=EXTRAPOLATION_ORDER {
            let (step, mut estimate) = (length / substep_count as f64, state.clone());
            let key = (step as f32).to_bits();
            if !self.factorisations.contains_key(&key) {
                self.factorisations
                    .insert(key, ImplicitEulerLu::new(state.len(), &self.linear_part, step)?);
            }
            for _ in 0..substep_count {
                estimate +=
                    &self.factorisations[&key].solve_system(self.compute_rate(&estimate) * step);
            }
            // Aitken–Neville: entry k becomes the extrapolation from k + 1 to `substep_count`
            // substeps.
            table.push(estimate);
            for k in (0..substep_count - 1).rev() {
                let gain = (k + 1) as f64 / (substep_count - k - 1) as f64;
                table[k] = &table[k + 1] + (&table[k + 1] - &table[k]) * gain;
            }
        }
        let nodes = state.len() / self.model.channels;
        let errors = (&table[0] - &table[1]).abs();
        let per_channel = errors.exact_chunks(nodes).into_iter().zip(table[0].exact_chunks(nodes));
        let scaled_errors = per_channel.map(|(errors, values)| {
            let [low, high] =
                values.fold([f64::MAX, f64::MIN], |[low, high], &x| [low.min(x), high.max(x)]);
            let scale = high - low + STEP_TOLERANCE * high.abs() + f64::MIN_POSITIVE;
            errors.fold(0.0, |max, &error| error.max(max)) / (STEP_TOLERANCE * scale)
        });
        let error = scaled_errors.fold(0.0, f64::max);
        errors.sum().is_finite().then(|| (table.swap_remove(0), error))
    }

    fn integrate_interval(
        &mut self,
        state: &mut Array1<f64>,
        from: f64,
        to: f64,
        stage: &ProgressStage,
    ) -> Result<()> {
        // Time is counted in units of the shortest step.
        let (mut elapsed, interval) = (0u64, 1u64 << MAX_HALVINGS);
        if from == to {
            return Ok(stage.advance_by(PROGRESS_UNITS)?);
        }
        let mut reported_units = 0;
        for _ in 0..MAX_STEPS {
            let units = PROGRESS_UNITS * elapsed / interval;
            stage.advance_by(units - std::mem::replace(&mut reported_units, units))?;
            if elapsed == interval {
                return Ok(());
            }
            let stride = interval >> self.halving_count;
            match self.take_step(state, (to - from) * stride as f64 / interval as f64) {
                Some((next, error)) if error <= 1.0 => {
                    (*state, elapsed) = (next, elapsed + stride);
                    // Twice the step has 2^STAGES times the error.
                    if error * f64::from(2 << EXTRAPOLATION_ORDER) < 1.0
                        && elapsed.is_multiple_of(2 * stride)
                    {
                        self.halving_count = self.halving_count.saturating_sub(1);
                    }
                }
                _ if self.halving_count == MAX_HALVINGS => break,
                _ => self.halving_count += 1,
            }
        }
        Err(Error::BlowUp { time: from + (to - from) * elapsed as f64 / interval as f64 })
    }
}
