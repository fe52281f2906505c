//! Modes that stand out from noise of any level, colour and correlation between channels.
//!
//! A threshold on singular values takes such noise for modes. Here the residual is whitened across
//! its columns, the mode that most exceeds the noise at its own frequency is added, and all rates
//! are optimised, until no mode is significant.

use std::f64::consts::PI;

use ndarray::{Array1, Array2, Axis, array, s};
use num_complex::Complex64;

use crate::{
    Result,
    exponentials::{Fit, Samples, compute_exponentials},
    linalg::{
        compute_adjoint, compute_adjoint_product, compute_product, compute_squared_norm, scale_rows,
    },
    periodogram::Periodogram,
};

/// No direction is taken to have less noise than this fraction of the data's norm.
const MIN_RELATIVE_NOISE: f64 = 1e-5;

/// The rates are optimised after each removal only if this many times their number is cheap.
const MODE_REMOVAL_COST: usize = 8;

/// The rates of the significant modes in evenly spaced `samples`, which may include any of
/// `candidates`. `None` if they are none, or more than `max_rank`.
///
/// In many channels, the leading directions of coloured noise are narrow-band themselves. With the
/// `omitted_energy` of the other directions, the columns are pooled instead of whitened.
pub(crate) fn search_lines(
    samples: Samples,
    candidates: &Array1<Complex64>,
    max_rank: usize,
    omitted_energy: Option<f64>,
) -> Result<Option<Array1<Complex64>>> {
    let (time_count, is_real) = (samples.times.len(), is_real(samples));
    let min_norm = MIN_RELATIVE_NOISE * compute_squared_norm(samples.values).sqrt();
    let exponentials =
        compute_exponentials(candidates.view(), samples.times, samples.times[time_count - 1]);
    let energies = exponentials.mapv(|value| value.norm_sqr()).sum_axis(Axis(0));
    let (mut rates, mut residual) = (Vec::new(), samples.values.to_owned());
    loop {
        let (whitening, min_levels) = match omitted_energy {
            None => compute_whitening(samples, &residual, min_norm)?,
            Some(energy) => (
                Array2::eye(residual.ncols()),
                array![(energy + min_norm * min_norm) / time_count as f64],
            ),
        };
        let whitened = compute_product(residual.view(), compute_adjoint(whitening.view()).view());
        let periodogram = Periodogram::new(whitened.view(), min_levels.view());

        let (score, angle) = periodogram.find_peak();
        let powers =
            compute_adjoint_product(exponentials.view(), whitened.view()).mapv(|it| it.norm_sqr());
        let score_candidate = |(mode, &rate): (usize, &Complex64)| {
            (periodogram.score_powers(rate.im, powers.slice(s![mode, ..])) / energies[mode], rate)
        };
        let scores =
            candidates.iter().enumerate().map(score_candidate).filter(|it| it.0.is_finite());
        let (score, mut rate) =
            scores.fold((score, Complex64::new(0.0, angle)), |a, b| if b.0 > a.0 { b } else { a });
        let is_significant = score > periodogram.compute_threshold();
        if is_significant {
            // A real mode has no conjugate; the series cannot tell it from a pair this close.
            let nearest_real = PI * (rate.im / PI).round();
            if is_real && (rate.im - nearest_real).abs() < 1.0 / time_count as f64 {
                rate.im = nearest_real.abs();
            } else if is_real {
                rates.push(rate.conj());
            }
            rates.push(rate);
        }
        if rates.len() > max_rank || rates.is_empty() {
            return Ok(None);
        }
        let levels = periodogram.compute_typical_levels();
        let weights = compute_adjoint(
            scale_rows(whitening, |row| levels[row.min(levels.len() - 1)].sqrt().recip()).view(),
        );
        let weighted = compute_product(samples.values, weights.view());
        let weighted =
            Samples { context: samples.context, values: weighted.view(), times: samples.times };
        let fit = weighted.optimise_rates(rates.into())?;
        if !is_significant {
            return remove_redundant_modes(weighted, fit, periodogram.compute_threshold())
                .map(Some);
        }
        (rates, residual) = (fit.rates.to_vec(), samples.fit_modes(fit.rates)?.residual);
    }
}

/// The rows that map `residual` to uncorrelated columns of unit variance, and the least noise level
/// of each.
fn compute_whitening(
    samples: Samples,
    residual: &Array2<Complex64>,
    min_norm: f64,
) -> Result<(Array2<Complex64>, Array1<f64>)> {
    let svd = match is_real(samples) {
        true => samples.context.compute_svd(residual.mapv(|it| it.re).view())?.convert_to_complex(),
        false => samples.context.compute_svd(residual.view())?,
    };
    let norms = svd.values.mapv(|value| value.max(min_norm));
    let whitening = scale_rows(svd.right, |row| (residual.nrows() as f64).sqrt() / norms[row]);
    Ok((whitening, (min_norm / norms).pow2()))
}

/// Removes each mode, with its conjugate, without which the misfit grows by less than twice the
/// `threshold`. An early mode may only have corrected a rate that later converged.
fn remove_redundant_modes(
    whitened: Samples,
    mut fit: Fit,
    threshold: f64,
) -> Result<Array1<Complex64>> {
    for mode in (0..fit.rates.len()).rev() {
        let Some(&rate) = fit.rates.get(mode).filter(|rate| rate.im >= 0.0 || !is_real(whitened))
        else {
            continue;
        };
        let is_removed = |other: Complex64| other == rate || (other - rate.conj()).norm() < 1e-12;
        let others = Array1::from_iter(fit.rates.iter().copied().filter(|&it| !is_removed(it)));
        if others.is_empty() {
            continue;
        }
        let reduced = match whitened.can_optimise_cheaply(MODE_REMOVAL_COST * others.len()) {
            true => whitened.optimise_rates(others)?,
            false => whitened.fit_modes(others)?,
        };
        if reduced.misfit < fit.misfit + 2.0 * threshold {
            fit = reduced;
        }
    }
    Ok(fit.rates)
}

fn is_real(samples: Samples) -> bool {
    samples.values.iter().all(|value| value.im == 0.0)
}
