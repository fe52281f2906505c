//! The fit of each method from compressed snapshots, and the automatic selection among them.

use ndarray::{Array1, Array2, ArrayView2, s};
use num_complex::Complex64;

use crate::{
    DmdMethod, Result,
    compression::CompressedSnapshots,
    context::Context,
    embedding::{Embedding, Estimator, MAX_NARROW_CHANNELS},
    error::require_parameter,
    exponentials::{Fit, Samples},
    linalg::{
        Number, RANK_TOLERANCE, compute_adjoint, compute_product, compute_vector_norm,
        convert_to_complex, scale_rows,
    },
    line_search::search_lines,
    operator::{compute_rates, solve_exact_dmd},
    options::Options,
    rank::compute_rounding_level,
};

/// The maximum width of an automatic embedding, and the maximum multiplications to decompose it.
const MAX_EMBEDDING_COLUMNS: usize = 240;
const MAX_EMBEDDING_WORK: f64 = 5e8;
/// The maximum size of an embedding with a requested delay count.
const MAX_EMBEDDING_ENTRIES: usize = 1 << 28;
/// A mode with less energy than this many snapshots' residuals may be noise.
const MIN_MODE_ENERGY: f64 = 50.0;
/// The limits of the search for significant modes: on the times, on the leading directions that it
/// uses, on the modes, and on the product of times and squared modes.
const MIN_LINE_SEARCH_TIMES: usize = 48;
const MAX_LINE_SEARCH_WIDTH: usize = 48;
const MAX_LINE_COUNT: usize = 40;
const MAX_LINE_SEARCH_WORK: f64 = 1e8;
/// Further modes fit coloured noise, which lowers the misfit by at most this factor.
const MAX_MISFIT_RATIO: f64 = 30.0;
/// A sustained oscillation has this many periods, and at most this many e-foldings.
const MIN_PERIOD_COUNT: f64 = 1.5;
const MAX_EFOLDING_COUNT: f64 = 3.0;
/// A misfit within this factor of the lower bound for its rank is accepted as optimal.
const OPTIMALITY_FACTOR: f64 = 1.02;
/// The maximum rank that is tried on uneven times.
const MAX_UNEVEN_RANK: usize = 24;

/// A fit, and the method that gave it.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub fit: Fit,
    pub method: DmdMethod,
    pub delay_count: usize,
}

/// The orthonormal rows of coordinates that exact DMD keeps.
pub(crate) fn compute_leading_basis<A: Number>(
    context: &Context,
    data: &CompressedSnapshots<A>,
    rank: Option<usize>,
) -> Result<Array2<A>> {
    let embedding = Embedding::without_delays(context, data)?;
    Ok(embedding.get_basis(embedding.select_rank(rank)).to_owned())
}

pub(crate) struct Selector<'a, A> {
    context: &'a Context<'a>,
    options: &'a Options,
    data: &'a CompressedSnapshots<A>,
    samples: Samples<'a>,
    undelayed: Embedding<A>,
}

impl<'a, A: Number> Selector<'a, A> {
    pub fn new(
        options: &'a Options,
        data: &'a CompressedSnapshots<A>,
        samples: Samples<'a>,
    ) -> Result<Self> {
        let context = samples.context;
        let undelayed = Embedding::without_delays(context, data)?;
        Ok(Self { context, options, data, samples, undelayed })
    }

    pub fn fit_even_times(&self) -> Result<Candidate> {
        let Options { method, rank, delay_count, .. } = *self.options;
        let has_delays = delay_count.map_or(method == DmdMethod::Hankel, |count| count > 1);
        let delayed = match has_delays {
            true => self.build_delay_embedding(self.undelayed.states.view())?,
            false => None,
        };
        let embedding = delayed.as_ref().unwrap_or(&self.undelayed);
        let (rank, delay_count) = (embedding.select_rank(rank), embedding.delay_count);
        let estimator = match method {
            DmdMethod::Auto => return self.try_line_search(self.select_method(embedding)?),
            DmdMethod::Optimised => {
                let initial = self.try_line_search(self.select_method(embedding)?)?;
                let fit = self.samples.optimise_rates(initial.fit.rates)?;
                return Ok(Candidate { fit, method, ..initial });
            }
            DmdMethod::ForwardBackward => Estimator::ForwardBackward,
            _ => Estimator::Exact,
        };
        let (eigenvalues, modes) = embedding.estimate_eigenpairs(self.context, rank, estimator)?;
        let fit = match delay_count > 1 {
            true => self.samples.fit_modes(compute_rates(&eigenvalues))?,
            false => self.samples.fit_amplitudes(compute_rates(&eigenvalues), modes)?,
        };
        Ok(Candidate { fit, method, delay_count })
    }

    /// Optimised rates, starting from those of forward–backward DMD.
    fn fit_optimised(&self, embedding: &Embedding<A>, rank: usize) -> Result<Candidate> {
        let rates = embedding.estimate_rates(self.context, rank, Estimator::ForwardBackward)?;
        let (fit, delay_count) = (self.samples.optimise_rates(rates)?, embedding.delay_count);
        Ok(Candidate { fit, method: DmdMethod::Optimised, delay_count })
    }

    /// The rates of exact DMD, with least-squares modes.
    fn fit_exact(&self, embedding: &Embedding<A>, rank: usize) -> Result<Candidate> {
        let delay_count = embedding.delay_count;
        let method = if delay_count > 1 { DmdMethod::Hankel } else { DmdMethod::Exact };
        let rates = embedding.estimate_rates(self.context, rank, Estimator::Exact)?;
        Ok(Candidate { fit: self.samples.fit_modes(rates)?, method, delay_count })
    }

    /// Exact DMD, unless delays or optimised rates fit the data and it does not.
    fn select_method(&self, embedding: &Embedding<A>) -> Result<Candidate> {
        let requested_rank = self.options.rank;
        let rank = embedding.select_rank(requested_rank);
        let mut best = self.fit_exact(embedding, rank)?;
        let time_count = self.samples.times.len();
        if requested_rank.is_none()
            && !self.is_exact(&best.fit)
            && rank < embedding.numerical_rank
            && let Some(full_rank) = self.try_full_rank(embedding, &best.fit)?
        {
            return Ok(full_rank);
        }
        // No fit of this rank explains the energy of the truncated singular values.
        let truncated = self.undelayed.svd.values.iter().skip(rank).map(|value| value * value);
        let lower_bound = (truncated.sum::<f64>() + self.data.discarded_energy) * time_count as f64
            / (time_count - 1) as f64;
        let is_all_noise = requested_rank.is_some()
            && self.data.channel_count > time_count
            && lower_bound > self.data.total_energy / 2.0
            && embedding.signal_rank.is_none();
        let exact_error = self.compute_squared_error(&best.fit);
        let is_optimal = is_all_noise || exact_error <= OPTIMALITY_FACTOR * lower_bound;
        if self.is_exact(&best.fit) || rank == 0 || is_optimal && self.explains_data(&best.fit) {
            return Ok(best);
        }
        let mut delayed = match self.options.delay_count {
            None => self.build_delay_embedding(embedding.states.view())?,
            Some(_) => None,
        };
        if let Some(delayed) = &mut delayed {
            let mut candidate = self.fit_exact(delayed, delayed.select_rank(requested_rank))?;
            if self.is_exact(&candidate.fit) {
                return Ok(candidate);
            }
            delayed.exclude_noise_plateau(self.data.precision);
            if delayed.select_rank(requested_rank) < candidate.fit.rates.len() {
                candidate = self.fit_exact(delayed, delayed.select_rank(requested_rank))?;
            }
            let may_replace = requested_rank.is_none_or(|rank| rank > embedding.select_rank(None));
            if may_replace && self.compute_squared_error(&candidate.fit) < exact_error / 4.0 {
                best = candidate;
            }
        }
        // Optimised rates are the true rates only if the data is exponentials plus noise.
        for embedding in std::iter::once(embedding).chain(&delayed) {
            let rank = embedding.select_rank(requested_rank);
            if !self.samples.can_optimise_cheaply(rank) {
                continue;
            }
            let candidate = self.fit_optimised(embedding, rank)?;
            let is_better = match self.explains_data(&best.fit) {
                true => self.compute_bic(&candidate.fit) < self.compute_bic(&best.fit),
                false => candidate.fit.misfit < best.fit.misfit,
            };
            if is_better && self.explains_data(&candidate.fit) {
                best = candidate;
            }
        }
        Ok(best)
    }

    /// The fit at the numerical rank, if it is exact or much better than `truncated`. As many modes
    /// of similar amplitude as channels give a flat spectrum, which the threshold takes for noise.
    fn try_full_rank(
        &self,
        embedding: &Embedding<A>,
        truncated: &Fit,
    ) -> Result<Option<Candidate>> {
        let (rank, time_count) = (embedding.numerical_rank, self.samples.times.len());
        if rank + 2 >= time_count
            || embedding.signal_rank.is_some() && rank > 4 * MAX_NARROW_CHANNELS
        {
            return Ok(None);
        }
        let exact = self.fit_exact(embedding, rank)?;
        if self.is_exact(&exact.fit) {
            return Ok(Some(exact));
        }
        if 4 * rank >= time_count
            || rank <= MAX_NARROW_CHANNELS
            || !self.samples.can_optimise_cheaply(rank)
        {
            return Ok(None);
        }
        // This candidate is not compared with the later ones, so it must be better by a wide margin.
        let rates = embedding.estimate_rates(self.context, rank, Estimator::ForwardBackward)?;
        let debiased = self.samples.fit_modes(rates)?;
        let is_much_better = self.compute_bic(&debiased) < self.compute_bic(truncated)
            && debiased.misfit < truncated.misfit / 10.0;
        let optimised = is_much_better.then(|| self.fit_optimised(embedding, rank)).transpose()?;
        // If the weakest direction is at the noise level, the true rank is lower.
        let min_energy = embedding.svd.values[rank - 1].powi(2);
        Ok(optimised.filter(|Candidate { fit, .. }| {
            self.explains_data(fit) && min_energy > 4.0 * fit.misfit / rank as f64
        }))
    }

    /// The significant modes alone, if `best` has others or misses some, and they fit better.
    fn try_line_search(&self, best: Candidate) -> Result<Candidate> {
        let (fit, time_count) = (&best.fit, self.samples.times.len());
        let is_weak = |(mode, norm): (ndarray::ArrayView1<Complex64>, &f64)| {
            (compute_vector_norm(mode) * norm).powi(2)
                < MIN_MODE_ENERGY * fit.misfit / time_count as f64
        };
        let is_doubtful = !fit.has_white_residual()
            || self.data.channel_count <= MAX_NARROW_CHANNELS
            || fit.modes.rows().into_iter().zip(&fit.temporal_norms).any(is_weak);
        let is_automatic = self.options.rank.or(self.options.delay_count).is_none();
        if !is_automatic || !is_doubtful || self.is_exact(fit) || time_count < MIN_LINE_SEARCH_TIMES
        {
            return Ok(best);
        }
        let width = self.undelayed.numerical_rank.min(time_count / 4).min(MAX_LINE_SEARCH_WIDTH);
        let max_rank = ((MAX_LINE_SEARCH_WORK / time_count as f64).sqrt() as usize)
            .clamp(8, MAX_LINE_COUNT)
            .min(time_count / 4);
        let truncated_energy: f64 =
            self.undelayed.svd.values.iter().skip(max_rank).map(|it| it * it).sum();
        if width == 0 || truncated_energy > MAX_MISFIT_RATIO * fit.misfit {
            return Ok(best);
        }
        let basis = compute_adjoint(self.undelayed.get_basis(width));
        let leading =
            convert_to_complex(compute_product(self.undelayed.states.view(), basis.view()).view());
        let samples =
            Samples { context: self.context, values: leading.view(), times: self.samples.times };
        let mut rates = search_lines(samples, &fit.rates, max_rank, None)?;
        if rates.is_none() && 4 * self.data.channel_count > time_count {
            rates =
                search_lines(self.samples, &fit.rates, max_rank, Some(self.data.discarded_energy))?;
        }
        let Some(rates) = rates else { return Ok(best) };
        let lines = self.samples.fit_modes(rates)?;
        let is_better = lines.rates.len() != fit.rates.len()
            || !fit.has_white_residual()
            || lines.misfit < fit.misfit / OPTIMALITY_FACTOR;
        let is_sustained = |rate: &&Complex64| {
            let exponent = **rate * time_count as f64;
            exponent.re.abs() < MAX_EFOLDING_COUNT
                && exponent.im.abs() > MIN_PERIOD_COUNT * std::f64::consts::TAU
        };
        let leaves_noise = 2 * lines.rates.iter().filter(is_sustained).count() >= lines.rates.len()
            && lines.rates.len() < fit.rates.len()
            && lines.misfit < MAX_MISFIT_RATIO * fit.misfit;
        Ok(match is_better && (leaves_noise || self.compute_bic(&lines) < self.compute_bic(fit)) {
            true => Candidate { fit: lines, method: DmdMethod::Optimised, delay_count: 1 },
            false => best,
        })
    }

    /// Optimises from several initial guesses, and selects the fit with the lowest BIC.
    pub fn fit_uneven_times(&self) -> Result<Candidate> {
        let (requested_rank, times) = (self.options.rank, self.samples.times);
        let states = self.undelayed.states.view();
        let basis = self.undelayed.get_basis(self.undelayed.select_rank(requested_rank));
        let reduced = compute_product(states, compute_adjoint(basis).view());
        let rates = estimate_trapezoid_rates(self.context, reduced.view(), times)?;
        let mut best = self.samples.optimise_rates(rates)?;
        let delayed = self.build_delay_embedding(resample_uniformly(states, times).view())?;
        if let Some(delayed) = delayed.filter(|_| !self.is_exact(&best)) {
            let automatic_rank = (delayed.select_rank(None).max(2) + 2).min(MAX_UNEVEN_RANK);
            let max_rank = requested_rank.unwrap_or(automatic_rank);
            let max_rank = max_rank.min(delayed.numerical_rank).min(times.len() / 2);
            let min_rank = if requested_rank.is_some() { max_rank } else { 1 };
            let mut rejected_count = 0;
            for rank in min_rank..=max_rank {
                let fit = self.fit_optimised(&delayed, rank)?.fit;
                rejected_count += usize::from(self.explains_data(&best) && rank > best.rates.len());
                if self.compute_bic(&fit) < self.compute_bic(&best) {
                    (best, rejected_count) = (fit, 0);
                }
                if self.is_exact(&best) || rejected_count > 2 {
                    break;
                }
            }
        }
        Ok(Candidate { fit: best, method: DmdMethod::Optimised, delay_count: 1 })
    }

    /// ‖X − X̂‖².
    fn compute_squared_error(&self, fit: &Fit) -> f64 {
        fit.misfit + self.data.discarded_energy
    }

    /// The squared error that rounding alone can cause.
    fn compute_rounding_misfit(&self) -> f64 {
        let level = compute_rounding_level(self.undelayed.states.dim(), self.data.precision);
        // The rounding error of an eigenvalue is amplified in each step.
        (10.0 * level).max(1e-10).powi(2) * self.data.total_energy
    }

    fn is_exact(&self, fit: &Fit) -> bool {
        self.compute_squared_error(fit) <= self.compute_rounding_misfit()
    }

    fn explains_data(&self, fit: &Fit) -> bool {
        self.is_exact(fit) || fit.has_white_residual()
    }

    /// The Bayesian information criterion; lower is better.
    fn compute_bic(&self, fit: &Fit) -> f64 {
        let (count, width) = (fit.residual.len() as f64, fit.residual.ncols() as f64);
        let misfit = fit.misfit.max(self.compute_rounding_misfit());
        count * misfit.ln() + fit.rates.len() as f64 * (width + 2.0) * count.ln()
    }

    /// The requested embedding, or else an automatic one if there are enough snapshots.
    fn build_delay_embedding(&self, series: ArrayView2<A>) -> Result<Option<Embedding<A>>> {
        let (time_count, undelayed) = (series.nrows(), &self.undelayed);
        let CompressedSnapshots { channel_count, precision, .. } = *self.data;
        let precision = compute_rounding_level((time_count, channel_count), precision);
        if let Some(delay_count) = self.options.delay_count.filter(|&count| count > 1) {
            require_parameter(
                series.len().saturating_mul(delay_count) <= MAX_EMBEDDING_ENTRIES,
                "the number of delays",
                delay_count,
                format_args!("at most {}, to fit in memory", MAX_EMBEDDING_ENTRIES / series.len()),
            )?;
            let lags = Vec::from_iter(0..delay_count);
            return Embedding::with_delays(self.context, series, &lags, precision).map(Some);
        }
        let requested_rank = self.options.rank.unwrap_or(0);
        let is_narrow =
            undelayed.svd.values.len() <= MAX_NARROW_CHANNELS && channel_count <= time_count;
        let width = match is_narrow {
            true => undelayed.numerical_rank,
            false => undelayed.select_rank(None).max(requested_rank).min(undelayed.numerical_rank),
        };
        let affordable_columns = (MAX_EMBEDDING_WORK / time_count as f64).sqrt() as usize;
        let column_count = affordable_columns.clamp(24, MAX_EMBEDDING_COLUMNS);
        let column_count = column_count.max(requested_rank.min(time_count) * 2);
        // More channels resolve the same number of modes with a shorter window.
        let max_lag = (time_count / (width + 1).clamp(2, 3)).min(time_count.saturating_sub(3));
        let delay_count = (column_count / width.max(1)).min(max_lag + 1);
        if delay_count < 2 || width == 0 {
            return Ok(None);
        }
        // Quadratically spaced lags resolve slow modes without aliasing fast ones.
        let extra_lag = (max_lag + 1 - delay_count) as f64;
        let lags = Vec::from_iter((0..delay_count).map(|index| {
            index + (extra_lag * (index as f64 / delay_count as f64).powi(2)) as usize
        }));
        let reduced = compute_product(series, compute_adjoint(undelayed.get_basis(width)).view());
        Embedding::with_delays(self.context, reduced.view(), &lags, precision).map(Some)
    }
}

/// The eigenvalues of the map from midpoints to difference quotients.
fn estimate_trapezoid_rates<A: Number>(
    context: &Context,
    series: ArrayView2<A>,
    times: &[f64],
) -> Result<Array1<Complex64>> {
    let (early, late) = (series.slice(s![..-1, ..]), series.slice(s![1.., ..]));
    let half_step = |row: usize| (times[row + 1] - times[row]) / 2.0;
    // Rows are scaled by their step, so that short steps do not amplify noise. Long steps have a
    // large truncation error, and get a low weight.
    let weight = |row: usize| (1.0 + 4.0 * half_step(row).powi(2)).recip();
    let midpoints = scale_rows(&early + &late, |row| half_step(row) * weight(row));
    let differences = scale_rows(&late - &early, weight);
    let svd = context.compute_svd(midpoints.view())?;
    Ok(solve_exact_dmd(context, &svd, svd.compute_rank(RANK_TOLERANCE), differences.view())?.0)
}

/// The series at the times 0, 1, 2, …, by linear interpolation.
fn resample_uniformly<A: Number>(series: ArrayView2<A>, times: &[f64]) -> Array2<A> {
    Array2::from_shape_fn(series.dim(), |(time, column)| {
        let next = times.partition_point(|&other| other < time as f64).clamp(1, times.len() - 1);
        let fraction = (time as f64 - times[next - 1]) / (times[next] - times[next - 1]);
        let [from, to] = [next - 1, next].map(|row| series[[row, column]].to_complex());
        A::from_complex(from + (to - from) * fraction)
    })
}
