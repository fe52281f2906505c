//! One fit with given settings, on the CPU or on a GPU.

use gmls_core::{Basis, Estimates, Gmls, Operator, Stencils, Support, measured::FitChoice};
use gmls_gpu::HostPoints;
use ndarray::ArrayView2;

use super::{DeriveOptions, space::FitSpace};
use crate::{Diagnostic, Result};

/// On a lattice this radius factor suffices, and is more accurate than the default.
const LATTICE_RADIUS_FACTOR: f64 = 1.3;

/// The stencils of a series have at most this many weights, or 4 GB.
const MAX_STORED_WEIGHTS: f64 = 5e8;

/// Applies `operators` to `samples` in balls, at `targets` or else at the sources of `space`.
pub(super) fn evaluate_in_balls(
    (options, choice): (&DeriveOptions, FitChoice),
    (space, targets): (&FitSpace, Option<ArrayView2<f64>>),
    (samples, operators): (ArrayView2<f64>, &[Operator]),
    stored: Option<&mut Vec<(Vec<f64>, Vec<Stencils>)>>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Estimates<f64>> {
    let support = match (options.neighbours, space.is_lattice) {
        (Some(count), _) => Support::Nearest { count, factor: Support::DEFAULT_RADIUS_FACTOR },
        (None, true) => {
            Support::Nearest { count: choice.neighbours, factor: LATTICE_RADIUS_FACTOR }
        }
        (None, false) => Support::Adaptive,
    };
    let gmls = Gmls::order(choice.order).support(support).with_progress(options.progress.clone());
    if let Some(gpu) = options.device.select_gpu()? {
        let points = HostPoints {
            sources: space.sources.view(),
            targets: targets.as_ref().map(|targets| targets.view()),
            periods: space.cloud.get_periods().to_vec(),
            precision: space.precision,
        };
        match gpu.evaluate_operators(&gmls, &points, samples.into_dyn(), operators) {
            Err(error @ gmls_gpu::Error::Unsupported(_)) => {
                diagnostics.push(Diagnostic::CpuFallback { cause: error.to_string() });
            }
            result => return Ok(result?.estimates),
        }
    }
    let bind_targets =
        || targets.map_or(Ok(gmls.on(&space.cloud)), |it| gmls.on(&space.cloud).at(it));
    let basis = Basis::new(space.cloud.get_dimension(), choice.order)?;
    let target_count = targets.map_or(space.cloud.len(), |targets| targets.nrows());
    let term_count = basis.get_size() as f64 * choice.neighbours as f64 * target_count as f64;
    let Some(stored) = stored.filter(|_| samples.iter().all(|value| value.is_finite())) else {
        return Ok(bind_targets()?.evaluate_all(samples, operators)?);
    };
    let actions = operators.iter().map(|operator| Ok(operator.to_matrix(&basis)?.action));
    let key = actions.collect::<Result<Vec<_>>>()?.concat();
    // A support has about four times the nearest points that define it.
    if 4.0 * term_count * key.len() as f64 / basis.get_size().pow(2) as f64 > MAX_STORED_WEIGHTS {
        return Ok(bind_targets()?.evaluate_all(samples, operators)?);
    }
    let index = stored.iter().position(|entry| entry.0 == key).unwrap_or(stored.len());
    if index == stored.len() {
        stored.push((key, bind_targets()?.build_stencils_for(operators)?));
    }
    let stencils = &stored[index].1;
    let values = stencils.iter().map(|it| it.apply(samples)).collect::<Result<_, _>>()?;
    Ok(Estimates { values, unsolved: stencils[0].get_unsolved().to_vec() })
}
