//! The CPU's fits of the targets that the GPU rejected.

use gmls_core::{Cloud, Gmls, Reconstruction, Support, UnsolvedTarget, rules::FitRules};
use ndarray::{ArrayView2, Axis};

use crate::Result;

/// The whole problem, on the host.
pub(super) struct CpuFallback<'a> {
    pub gmls: &'a Gmls,
    pub rules: &'a FitRules,
    pub cloud: &'a Cloud,
    pub targets: ArrayView2<'a, f64>,
    pub are_targets_sources: bool,
}

/// What the CPU computed.
pub(super) struct FallbackResult<T> {
    /// The rows of the targets in `output`.
    pub rows: Vec<u32>,
    pub output: T,
    /// By their row among all targets.
    pub unsolved: Vec<UnsolvedTarget>,
}

impl CpuFallback<'_> {
    /// Runs `work` on the targets of these `rows`. Where the CPU might refuse the whole problem, it
    /// runs on all targets instead, so that the error is the CPU's.
    pub fn solve_rows<T>(
        &self,
        rows: &[u32],
        work: impl Fn(&Reconstruction) -> gmls_core::Result<(T, Vec<UnsolvedTarget>)>,
    ) -> Result<FallbackResult<T>> {
        if 2 * rows.len() <= self.targets.nrows() {
            let indices = Vec::from_iter(rows.iter().map(|&row| row as usize));
            let fit = self.gmls.clone().allow_unsolved().on(self.cloud);
            let (output, mut unsolved) =
                work(&fit.at(self.targets.select(Axis(0), &indices).view())?)?;
            let is_adaptive = matches!(self.rules.support, Support::Nearest { .. });
            if unsolved.is_empty() || is_adaptive || self.rules.allow_unsolved {
                unsolved.iter_mut().for_each(|failure| failure.target = indices[failure.target]);
                return Ok(FallbackResult { rows: rows.to_vec(), output, unsolved });
            }
        }
        let fit = self.gmls.on(self.cloud);
        let (output, unsolved) =
            work(&if self.are_targets_sources { fit } else { fit.at(self.targets)? })?;
        Ok(FallbackResult { rows: (0..self.targets.nrows() as u32).collect(), output, unsolved })
    }
}

impl super::device_fit::DeviceFit {
    /// Downloads the clouds, and runs [`CpuFallback::solve_rows`] on the rejected targets, if any.
    pub(super) fn run_fallback<T>(
        &self,
        work: impl Fn(&Reconstruction) -> gmls_core::Result<(T, Vec<UnsolvedTarget>)>,
    ) -> Result<Option<FallbackResult<T>>> {
        if self.get_fallback_rows().is_empty() {
            return Ok(None);
        }
        let host = self.sources.copy_to_host(self.targets.as_ref())?;
        let fallback = CpuFallback {
            gmls: &self.gmls,
            rules: &self.rules,
            cloud: &host.cloud,
            targets: host.targets.view(),
            are_targets_sources: self.targets.is_none(),
        };
        fallback.solve_rows(self.get_fallback_rows(), work).map(Some)
    }
}
