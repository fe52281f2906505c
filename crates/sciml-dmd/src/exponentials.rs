//! Fits of C ≈ E B, where E[t, j] = exp(ωⱼ (t − aⱼ)) and the rows of B are modes times amplitudes.
//!
//! Times start at 0. The reference time aⱼ is the last time for a growing mode and 0 for any other,
//! so no entry of E exceeds 1 in magnitude.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};
use num_complex::Complex64;

use crate::{
    Error, Result,
    context::Context,
    linalg::{
        RANK_TOLERANCE, compute_adjoint, compute_adjoint_product, compute_product,
        compute_squared_norm, compute_vector_norm, multiply_into,
    },
};

/// Levenberg–Marquardt either converges in about ten iterations or stagnates.
const MAX_ITERATIONS: usize = 40;
/// Up to this product of times and squared rank, optimising the rates takes about a second.
const MAX_OPTIMISATION_WORK: f64 = 1e7;
/// An iteration that reduces the misfit by less than this fraction is the last.
const MIN_RELATIVE_DECREASE: f64 = 1e-7;
/// Normal equations with at least this reciprocal condition number keep 13 digits.
const MIN_RECIPROCAL_CONDITION: f64 = 1e-3;

pub(crate) fn get_reference_time(rate: Complex64, span: f64) -> f64 {
    if rate.re > 0.0 { span } else { 0.0 }
}

/// E at any `times`, for a fit whose last time is `span`.
pub(crate) fn compute_exponentials(
    rates: ArrayView1<Complex64>,
    times: &[f64],
    span: f64,
) -> Array2<Complex64> {
    /// Along unit steps a multiplication replaces `exp`, which is re-evaluated at this interval.
    const RECURRENCE_LENGTH: usize = 64;
    let eigenvalues = rates.mapv(|rate| rate.exp());
    let mut exponentials = Array2::zeros((times.len(), rates.len()));
    let rows = exponentials.as_slice_mut().unwrap_or_default().chunks_exact_mut(rates.len().max(1));
    let mut previous: &[Complex64] = &[];
    for (index, (&time, row)) in times.iter().zip(rows).enumerate() {
        let use_recurrence = index % RECURRENCE_LENGTH > 0 && time - times[index - 1] == 1.0;
        for (mode, value) in row.iter_mut().enumerate() {
            let exponent = rates[mode] * (time - get_reference_time(rates[mode], span));
            *value = match use_recurrence && previous[mode] != Complex64::ZERO {
                // Subnormal numbers would slow down every product.
                _ if exponent.re < -150.0 => Complex64::ZERO,
                true => previous[mode] * eigenvalues[mode],
                false => exponent.exp(),
            };
        }
        previous = row;
    }
    exponentials
}

/// Rates ω with their rows of B, and the residual C − E B.
#[derive(Clone)]
pub(crate) struct Fit {
    pub rates: Array1<Complex64>,
    pub modes: Array2<Complex64>,
    pub residual: Array2<Complex64>,
    /// The squared norm of the residual.
    pub misfit: f64,
    /// The norm of each column of E.
    pub temporal_norms: Array1<f64>,
}

impl Fit {
    /// Whether the autocorrelation of the residual at lags 1 to 4 is that of white noise.
    pub fn has_white_residual(&self) -> bool {
        let compute_autocovariance = |lag: usize| {
            let pairs = self.residual.iter().zip(self.residual.slice(s![lag.., ..]));
            pairs.map(|(early, late)| early.conj() * late).sum::<Complex64>().norm()
        };
        // Allows for sampling error, and for the correlation that a fit induces in white noise.
        let tolerance = 0.15
            + 2.0 / (self.residual.len() as f64).sqrt()
            + self.rates.len() as f64 / self.residual.nrows() as f64;
        (1..self.residual.nrows().min(5))
            .all(|lag| compute_autocovariance(lag) <= tolerance.min(0.4) * self.misfit)
    }
}

/// A fit with the least-squares B, and the matrices that its Jacobian needs.
struct Projection {
    fit: Fit,
    exponentials: Array2<Complex64>,
    /// An orthonormal basis of the columns of E.
    range: Array2<Complex64>,
}

/// The coordinates C and their times.
#[derive(Clone, Copy)]
pub(crate) struct Samples<'a> {
    pub context: &'a Context<'a>,
    pub values: ArrayView2<'a, Complex64>,
    pub times: &'a [f64],
}

impl Samples<'_> {
    fn compute_exponentials(&self, rates: &Array1<Complex64>) -> Array2<Complex64> {
        compute_exponentials(rates.view(), self.times, self.times[self.times.len() - 1])
    }

    fn evaluate_fit(
        &self,
        rates: Array1<Complex64>,
        exponentials: &Array2<Complex64>,
        modes: Array2<Complex64>,
    ) -> Fit {
        let mut residual = self.values.to_owned();
        multiply_into(residual.view_mut(), true, exponentials.view(), (-&modes).view());
        let mut sums = vec![0.0; rates.len()];
        for row in exponentials.as_slice().unwrap_or_default().chunks_exact(rates.len().max(1)) {
            sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value.norm_sqr());
        }
        let temporal_norms = sums.into_iter().map(f64::sqrt).collect();
        let misfit = compute_squared_norm(residual.view());
        Fit { rates, modes, residual, misfit, temporal_norms }
    }

    pub fn can_optimise_cheaply(&self, rank: usize) -> bool {
        (self.times.len() * rank * rank) as f64 <= MAX_OPTIMISATION_WORK
    }

    /// The least-squares B for these rates.
    pub fn fit_modes(&self, rates: Array1<Complex64>) -> Result<Fit> {
        Ok(self.project_onto_rates(rates)?.fit)
    }

    fn project_onto_rates(&self, rates: Array1<Complex64>) -> Result<Projection> {
        let exponentials = self.compute_exponentials(&rates);
        let svd = self.context.compute_svd(exponentials.view())?;
        let modes = svd.solve_least_squares(RANK_TOLERANCE, self.values);
        let fit = self.evaluate_fit(rates, &exponentials, modes);
        let range = svd.left.slice(s![.., ..svd.compute_rank(RANK_TOLERANCE)]).to_owned();
        Ok(Projection { fit, exponentials, range })
    }

    /// The least-squares amplitudes over all snapshots for these modes (Jovanović et al.).
    pub fn fit_amplitudes(
        &self,
        rates: Array1<Complex64>,
        mut modes: Array2<Complex64>,
    ) -> Result<Fit> {
        for mut mode in modes.rows_mut() {
            let norm = compute_vector_norm(mode.view()).max(f64::MIN_POSITIVE);
            mode.mapv_inplace(|value| value.unscale(norm));
        }
        let exponentials = self.compute_exponentials(&rates);
        let svd = self.context.compute_svd(compute_normal_matrix(&exponentials, &modes).view())?;
        let scale_modes_to = |target: ArrayView2<Complex64>| {
            let right_side = apply_adjoint_jacobian(&exponentials, &modes, target);
            &modes * &svd.solve_least_squares(RANK_TOLERANCE, right_side.view())
        };
        let fit = self.evaluate_fit(rates, &exponentials, scale_modes_to(self.values));
        if svd.compute_rank(MIN_RECIPROCAL_CONDITION) == modes.nrows() {
            return Ok(fit);
        }
        // One step of iterative refinement recovers the digits that the normal equations lose.
        let refined = scale_modes_to(fit.residual.view()) + fit.modes;
        Ok(self.evaluate_fit(fit.rates, &exponentials, refined))
    }

    /// Optimised DMD (Askham and Kutz): the rates that minimise the residual of the least-squares B,
    /// by Levenberg–Marquardt with Kaufman's Jacobian, whose column j is (I − E E⁺)(t ∘ eⱼ) bⱼ.
    pub fn optimise_rates(&self, initial: Array1<Complex64>) -> Result<Fit> {
        // The rates of real data are conjugate pairs, which rounding errors would separate.
        let is_real = self.values.iter().all(|value| value.im == 0.0);
        let find_conjugate = |mode: usize| {
            let is_conjugate = |&other: &usize| {
                other != mode
                    && initial[mode].im != 0.0
                    && (initial[other] - initial[mode].conj()).norm() < 1e-12
            };
            (0..initial.len()).find(is_conjugate).unwrap_or(mode)
        };
        let conjugates = Vec::from_iter((0..initial.len()).map(find_conjugate));
        let mut current = self.project_onto_rates(initial)?;
        let times = ArrayView1::from(self.times).insert_axis(Axis(1)).mapv(Complex64::from);
        let min_misfit = RANK_TOLERANCE.powi(2) * compute_squared_norm(self.values);
        let mut damping = 1e-4;
        for _ in 0..MAX_ITERATIONS {
            let Projection { fit, exponentials, range } = &current;
            let derivatives = exponentials * &times;
            let in_range = compute_adjoint_product(range.view(), derivatives.view());
            let derivatives = derivatives - compute_product(range.view(), in_range.view());
            // Marquardt's scaling, to a unit diagonal.
            let normal = compute_normal_matrix(&derivatives, &fit.modes);
            let scales = normal.diag().mapv(|entry| match entry.re > f64::MIN_POSITIVE {
                true => Complex64::from(entry.re.sqrt().recip()),
                false => Complex64::ZERO,
            });
            let row_scales = scales.view().insert_axis(Axis(1));
            let normal = normal * &scales * row_scales;
            let gradient =
                apply_adjoint_jacobian(&derivatives, &fit.modes, fit.residual.view()) * row_scales;
            let previous_misfit = fit.misfit;
            while current.fit.misfit >= previous_misfit
                && previous_misfit > min_misfit
                && damping < 1e6
            {
                let damped =
                    &normal + &Array2::from_diag_elem(scales.len(), Complex64::from(damping));
                let svd = self.context.compute_svd(damped.view())?;
                let step = svd.solve_least_squares(RANK_TOLERANCE, gradient.view());
                let mut step = &step.column(0) * &scales;
                if is_real {
                    step = (step.select(Axis(0), &conjugates).mapv(|z| z.conj()) + step) * 0.5;
                }
                match self.project_onto_rates(&current.fit.rates + &step) {
                    Ok(trial) if trial.fit.misfit < previous_misfit => {
                        current = trial;
                        damping /= 10.0;
                    }
                    Err(Error::Cancelled) => return Err(Error::Cancelled),
                    _ => damping *= 10.0,
                }
            }
            if current.fit.misfit >= (1.0 - MIN_RELATIVE_DECREASE) * previous_misfit {
                break;
            }
        }
        Ok(current.fit)
    }
}

/// Jᴴ J, where column j of J is the outer product of column j of `columns` and row j of `rows`.
fn compute_normal_matrix(
    columns: &Array2<Complex64>,
    rows: &Array2<Complex64>,
) -> Array2<Complex64> {
    compute_adjoint_product(columns.view(), columns.view())
        * compute_product(rows.view(), compute_adjoint(rows.view()).view()).t()
}

/// Jᴴ times `residual`, as a column, with J as in [`compute_normal_matrix`].
fn apply_adjoint_jacobian(
    columns: &Array2<Complex64>,
    rows: &Array2<Complex64>,
    residual: ArrayView2<Complex64>,
) -> Array2<Complex64> {
    let projection = compute_adjoint_product(columns.view(), residual);
    (projection * rows.mapv(|value| value.conj())).sum_axis(Axis(1)).insert_axis(Axis(1))
}
