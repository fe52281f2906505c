//! The state vectors that DMD regresses on, with or without delays, and their rank.

use ndarray::{Array1, Array2, ArrayView2, s};
use num_complex::Complex64;

use crate::{
    Result,
    compression::CompressedSnapshots,
    context::Context,
    linalg::{Eigenpairs, Number, Svd},
    operator::{compute_rates, embed_delays, solve_exact_dmd, solve_forward_backward_dmd},
    rank::Spectrum,
};

/// Up to this many channels are too few to estimate their noise level, so all of them are kept.
pub(crate) const MAX_NARROW_CHANNELS: usize = 16;
/// From this many delays, a signal rank as large as the delay count is probably one channel's noise.
const MIN_PLATEAU_DELAYS: usize = 48;

/// The estimator of the one-step map.
#[derive(Clone, Copy)]
pub(crate) enum Estimator {
    Exact,
    ForwardBackward,
}

pub(crate) struct Embedding<A> {
    /// One state per row.
    pub states: Array2<A>,
    /// Of all states but the last.
    pub svd: Svd<A>,
    pub delay_count: usize,
    pub numerical_rank: usize,
    pub signal_rank: Option<usize>,
}

impl<A: Number> Embedding<A> {
    pub fn with_delays(
        context: &Context,
        series: ArrayView2<A>,
        lags: &[usize],
        precision: f64,
    ) -> Result<Self> {
        let states = embed_delays(series, lags);
        let svd = context.compute_svd(states.slice(s![..-1, ..]))?;
        let shape = (states.nrows() - 1, states.ncols());
        let values = svd.values.view();
        let spectrum = Spectrum { values, discarded_energy: 0.0, shape, precision };
        let (numerical_rank, signal_rank) =
            (spectrum.compute_numerical_rank(), spectrum.estimate_signal_rank());
        Ok(Self { states, svd, delay_count: lags.len(), numerical_rank, signal_rank })
    }

    pub fn without_delays(context: &Context, data: &CompressedSnapshots<A>) -> Result<Self> {
        let svd = data.decompose_predecessors(context)?;
        let spectrum = data.get_spectrum(&svd);
        let (numerical_rank, signal_rank) =
            (spectrum.compute_numerical_rank(), spectrum.estimate_signal_rank());
        let states = data.coordinates.clone();
        Ok(Self { states, svd, delay_count: 1, numerical_rank, signal_rank })
    }

    /// The `requested` rank, or else the signal rank. If no singular value exceeds the noise, the
    /// rank is full where the channels are few or the times many, and 1 otherwise.
    pub fn select_rank(&self, requested: Option<usize>) -> usize {
        let (time_count, full_rank) = self.svd.left.dim();
        let is_narrow = self.delay_count == 1 && full_rank <= MAX_NARROW_CHANNELS;
        let is_tall = self.delay_count == 1 && 2 * full_rank <= time_count;
        let signal_rank = self.signal_rank.filter(|&rank| !is_narrow || self.is_flat_after(rank));
        let default_rank = if is_narrow || is_tall { full_rank } else { 1 };
        requested.or(signal_rank).unwrap_or(default_rank).min(self.numerical_rank)
    }

    /// If one channel is far noisier than another, its delayed noise forms a plateau of singular
    /// values that ends in a gap, and counts as signal. This ends the signal before such a plateau.
    pub fn exclude_noise_plateau(&mut self, precision: f64) {
        let includes_plateau =
            |&rank: &usize| self.delay_count >= MIN_PLATEAU_DELAYS && rank >= self.delay_count;
        if let Some(rank) = self.signal_rank.filter(includes_plateau) {
            let (values, shape) =
                (self.svd.values.slice(s![..rank]), (self.svd.left.nrows(), rank));
            let spectrum = Spectrum { values, discarded_energy: 0.0, shape, precision };
            self.signal_rank = spectrum.estimate_signal_rank().or(self.signal_rank);
        }
    }

    fn is_flat_after(&self, rank: usize) -> bool {
        let values = &self.svd.values;
        rank + 2 <= values.len() && values[rank] < 3.0 * values[values.len() - 1]
    }

    /// The first `rank` right singular vectors, as rows.
    pub fn get_basis(&self, rank: usize) -> ArrayView2<'_, A> {
        self.svd.right.slice(s![..rank, ..])
    }

    /// The eigenvalues of the one-step map, and its modes as rows.
    pub fn estimate_eigenpairs(
        &self,
        context: &Context,
        rank: usize,
        estimator: Estimator,
    ) -> Result<Eigenpairs> {
        let solve_dmd = match estimator {
            Estimator::Exact => solve_exact_dmd,
            Estimator::ForwardBackward => solve_forward_backward_dmd,
        };
        solve_dmd(context, &self.svd, rank, self.states.slice(s![1.., ..]))
    }

    pub fn estimate_rates(
        &self,
        context: &Context,
        rank: usize,
        estimator: Estimator,
    ) -> Result<Array1<Complex64>> {
        Ok(compute_rates(&self.estimate_eigenpairs(context, rank, estimator)?.0))
    }
}
