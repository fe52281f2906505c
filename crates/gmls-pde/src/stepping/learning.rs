//! Fits the coefficients of a scheme to data.

use faer::{Mat, Side};
use ndarray::{Array2, ArrayView2, Axis, s};

use super::{
    Discretisation, Stepper,
    discretisation::create_unit_vector,
    stability::{Objective, detect_growth},
    stepper::check_step,
};
use crate::{Error, Result};

/// Added to the scaled normal equations, so that a coefficient that the data does not determine is
/// zero.
const RIDGE: f64 = 1e-12;

/// The required damping of the shortest wave, tried in order until a long run shows no growth.
const DAMPING_MARGINS: [f64; 8] = [0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0];

impl Discretisation {
    /// The stable scheme that best takes each state `before` [S, N] to its state `after` one step.
    ///
    /// # Errors
    /// If the shapes differ from the mesh's, a value is not finite, or no stable scheme is found.
    pub fn learn_step(
        &self,
        before: ArrayView2<f64>,
        after: ArrayView2<f64>,
        step: f64,
    ) -> Result<Stepper<'_>> {
        check_step(step)?;
        self.check_states("earlier states", before, after.nrows())?;
        self.check_states("later states", after, after.nrows())?;
        self.learn_rates(after, ((&after - &before) / step).view(), step)
    }

    /// The scheme whose operator best gives the central differences of `snapshots` [T, N], which
    /// are a `step` apart.
    ///
    /// # Errors
    /// As for [`learn_step`](Self::learn_step), and with fewer than three snapshots.
    pub fn learn_series(&self, snapshots: ArrayView2<f64>, step: f64) -> Result<Stepper<'_>> {
        check_step(step)?;
        self.check_states("snapshots", snapshots, snapshots.nrows().max(3))?;
        let rates = (&snapshots.slice(s![2.., ..]) - &snapshots.slice(s![..-2, ..])) / (2.0 * step);
        self.learn_rates(snapshots.slice(s![1..snapshots.nrows() - 1, ..]), rates.view(), step)
    }

    /// The scheme whose operator best gives `rates` [S, N] on `states`, and is stable at `step`.
    ///
    /// # Errors
    /// As for [`learn_step`](Self::learn_step).
    pub fn learn_rates(
        &self,
        states: ArrayView2<f64>,
        rates: ArrayView2<f64>,
        step: f64,
    ) -> Result<Stepper<'_>> {
        check_step(step)?;
        self.check_states("states", states, states.nrows().max(1))?;
        self.check_states("rates", rates, states.nrows())?;
        let (count, sqrt_measures) = (self.get_term_count(), self.get_measures().sqrt());
        let mut sums = Array2::<f64>::zeros((count + 1, count + 1));
        for (state, rate) in states.outer_iter().zip(rates.outer_iter()) {
            let mut columns = Array2::zeros((0, self.len()));
            for column in (0..count)
                .map(|term| self.compute_rate(&create_unit_vector(count, term), state))
                .chain([rate.to_owned()])
            {
                columns.push(Axis(0), (column * &sqrt_measures).view()).expect("a value per cell");
            }
            sums += &columns.dot(&columns.t());
        }
        let add_ridge = |i: usize, j: usize| match i == j {
            true => sums[[i, i]] * (1.0 + RIDGE) + f64::from(sums[[i, i]] == 0.0),
            false => sums[[i, j]],
        };
        let factors =
            Mat::from_fn(count, count, add_ridge).llt(Side::Lower).map_err(|_| Error::Overflow)?;
        let objective = Objective::new(&factors, sums.column(count), self.compute_symbols(), step);
        let schemes =
            DAMPING_MARGINS.into_iter().filter_map(|margin| objective.fit_stable_scheme(margin));
        let stage = self.progress.start_stage("checking stability", None);
        for stepper in schemes.filter_map(|scheme| self.build_stepper(&scheme, step).ok()) {
            if !detect_growth(&stepper, &stage)? {
                return Ok(stepper);
            }
        }
        Err(Error::Unstable)
    }
}
