//! Isolated samples that contradict their neighbours.
//!
//! Candidates stand out from a smooth fit, both globally and among their neighbours. A candidate is
//! an outlier unless the neighbours on some side of it predict it, as they do at a shock or a kink.

use std::collections::BTreeSet;

use ndarray::{ArrayView1, ArrayView2, Axis};
use rayon::prelude::*;

use super::{
    FitChoice, FitFamily,
    outlier_test::OutlierTest,
    probes::{DEVIATION_PER_MEDIAN, compute_median},
};
use crate::{Basis, Cloud, Progress, Result, principal_axes::PointTable};

/// In standard deviations.
const CANDIDATE_THRESHOLD: f64 = 3.5;

/// A candidate's residual exceeds the median of its neighbours' by this factor.
const MIN_CONTRAST: f64 = 3.0;

/// Or its distance from their median exceeds theirs by this factor, for this fraction of them.
const MIN_MEDIAN_CONTRAST: f64 = 3.0;
const MIN_NEAR_FRACTION: f64 = 0.8;

/// Each pass removes candidates, which lowers the scale and exposes smaller ones.
const MAX_PASSES: usize = 5;

/// The passes end once one changes fewer than this fraction of the samples.
const CONVERGED_FRACTION: f64 = 2e-3;

/// A fit of this order exposes the outliers that the truncation error of order 2 hides.
const FINE_ORDER: usize = 4;

/// This many nearest neighbours of a candidate that is no outlier are tested in its stead.
const SUSPECT_COUNT: usize = 2;

/// Differences below this fraction of a component's range are never outliers.
const MIN_RELATIVE_DEVIATION: f64 = 1e-6;

/// Few residuals exceed the 90th percentile by more than these factors, in noisy and in clean data.
const SPIKE_FACTORS: [f64; 2] = [6.0, 100.0];

fn compute_floor(values: ArrayView1<f64>) -> f64 {
    let (low, high) =
        values.fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)));
    (MIN_RELATIVE_DEVIATION * (high - low)).max(1e-12 * high.abs()).max(f64::MIN_POSITIVE)
}

/// Whether any sample differs from its `fitted` value by far more than is usual. Without
/// such a spike, [`find_outliers`] can be skipped.
pub fn has_spikes(samples: ArrayView2<f64>, fitted: ArrayView2<f64>, is_clean: bool) -> bool {
    samples.columns().into_iter().zip(fitted.columns()).any(|(values, fitted)| {
        let residuals =
            || values.iter().zip(fitted).map(|(a, b)| (a - b).abs()).filter(|x| !x.is_nan());
        let mut sample = Vec::from_iter(residuals().step_by(values.len() / 997 + 1));
        sample.sort_unstable_by(f64::total_cmp);
        let usual = sample.get(sample.len() * 9 / 10).copied().unwrap_or(0.0);
        let limit = (SPIKE_FACTORS[usize::from(is_clean)] * usual).max(compute_floor(values));
        residuals().any(|residual| residual > limit)
    })
}

/// The rows of the outliers, ascending. A row is one if any of its components is.
///
/// # Errors
/// If a fit fails or is cancelled.
pub fn find_outliers(family: &dyn FitFamily, progress: &Progress) -> Result<Vec<usize>> {
    let (cloud, samples) = (family.get_cloud(), family.get_samples());
    let basis = Basis::new(family.get_dimension().min(4), 2)?;
    let patch_size = 8 * basis.get_size();
    let is_valid =
        samples.map_axis(Axis(1), |row| row.iter().all(|value| value.is_finite())).to_vec();
    if cloud.get_dimension() > 3 || is_valid.iter().filter(|&&flag| flag).count() < 2 * patch_size {
        return Ok(Vec::new());
    }
    let choice = FitChoice { order: 2, neighbours: 2 * basis.get_size() };
    let (points, floors) = (
        PointTable::new(cloud, cloud.to_points().into()),
        Vec::from_iter(samples.columns().into_iter().map(compute_floor)),
    );
    let (mut candidates, mut deviations, mut is_kept) =
        (Vec::new(), floors.clone(), is_valid.clone());
    for _ in 0..MAX_PASSES {
        let mut kept = samples.to_owned();
        candidates.iter().for_each(|&row| kept.row_mut(row).fill(f64::NAN));
        let residuals = (family.fit_values(choice, kept.view(), progress)? - samples).abs();
        for ((deviation, column), floor) in
            deviations.iter_mut().zip(residuals.columns()).zip(&floors)
        {
            *deviation = floor.max(
                DEVIATION_PER_MEDIAN
                    * compute_median(column.iter().step_by(column.len() / 9973 + 1).copied()),
            );
        }
        let score_row = |row: ArrayView1<f64>| {
            row.iter().zip(&deviations).fold(0.0, |max, (r, scale)| (r / scale).max(max))
        };
        let scores = residuals.map_axis(Axis(1), score_row);
        let rows = Vec::from_iter(
            (0..cloud.len()).filter(|&row| is_valid[row] && scores[row] > CANDIDATE_THRESHOLD),
        );
        let nearest = cloud.nearest(points.select_rows(&rows).view(), patch_size / 2)?;
        let stands_out = |&(index, row): &(usize, usize)| {
            let others = || nearest.get_indices(index).iter().map(|&other| other as usize);
            // Adjacent outliers at an edge attract the fit, but not the median.
            let fails_median_test = |(values, deviation): (ArrayView1<f64>, &f64)| {
                let median = compute_median(others().map(|other| values[other]));
                let is_near = |other: &usize| {
                    MIN_MEDIAN_CONTRAST * (values[*other] - median).abs().max(*deviation)
                        < (values[row] - median).abs()
                };
                others().filter(is_near).count() as f64
                    >= MIN_NEAR_FRACTION * others().count() as f64
            };
            scores[row] > MIN_CONTRAST * compute_median(others().map(|other| scores[other]))
                || samples.columns().into_iter().zip(&deviations).any(fails_median_test)
        };
        let previous_count = candidates.len();
        candidates = rows.into_iter().enumerate().filter(stands_out).map(|pair| pair.1).collect();
        let new_count = candidates.iter().filter(|&&row| is_kept[row]).count();
        let change_count = 2 * new_count + previous_count - candidates.len();
        is_kept.clone_from(&is_valid);
        candidates.iter().for_each(|&row| is_kept[row] = false);
        if (change_count as f64) < CONVERGED_FRACTION * cloud.len() as f64
            && (previous_count > 0 || scores.iter().all(|&score| score < 10.0))
        {
            break;
        }
    }
    let fine_basis = Basis::new(basis.get_dimension(), FINE_ORDER)?;
    let test = OutlierTest { basis, fine_basis, points, samples, deviations };
    confirm_candidates(cloud, &test, (candidates, is_kept), patch_size)
}

/// `is_kept` marks the valid samples that are not candidates.
fn confirm_candidates(
    cloud: &Cloud,
    test: &OutlierTest,
    (candidates, mut is_kept): (Vec<usize>, Vec<bool>),
    patch_size: usize,
) -> Result<Vec<usize>> {
    // Each row with its nearest other kept samples, and whether `is_outlier` holds for them.
    let test_rows = |rows: &[usize],
                     is_kept: &[bool],
                     is_outlier: &(dyn Fn(usize, &[u32]) -> bool + Sync)| {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let nearest = cloud
            .select_sources(is_kept)
            .nearest(test.points.select_rows(rows).view(), patch_size + 1)?;
        let test_row = |(index, &row): (usize, &usize)| {
            let others =
                nearest.get_indices(index).iter().copied().filter(|&other| other as usize != row);
            let patch = Vec::from_iter(others.take(patch_size));
            (row, is_outlier(row, &patch), patch)
        };
        Result::<Vec<_>>::Ok(rows.par_iter().enumerate().map(test_row).collect())
    };
    let (mut outliers, mut suspects) = (Vec::new(), BTreeSet::new());
    for (row, is_outlier, patch) in
        test_rows(&candidates, &is_kept, &|row, patch| test.is_outlier(row, patch))?
    {
        is_kept[row] = !is_outlier;
        match is_outlier {
            true => outliers.push(row),
            // At an edge a fit can pass through an outlier, and miss its neighbour instead.
            false => suspects
                .extend(patch.iter().take(SUSPECT_COUNT).map(|&it| it as usize).chain([row])),
        }
    }
    let mut suspects = Vec::from_iter(suspects);
    for _ in 0..MAX_PASSES {
        let results =
            test_rows(&suspects, &is_kept, &|row, patch| test.contradicts_fine_fit(row, patch))?;
        let (found, others): (Vec<_>, Vec<_>) = results.into_iter().partition(|result| result.1);
        found.iter().for_each(|result| is_kept[result.0] = false);
        outliers.extend(found.iter().map(|result| result.0));
        // An outlier may have hidden another in whose patch it lay.
        let is_affected = |patch: &[u32]| patch.iter().any(|&other| !is_kept[other as usize]);
        suspects = others.iter().filter(|it| is_affected(&it.2)).map(|it| it.0).collect();
    }
    // The candidates that proved valid may show that the ones beside them belong to a feature too.
    let mut restored = Vec::from_iter(candidates.into_iter().filter(|&row| is_kept[row]));
    for _ in 0..MAX_PASSES {
        if restored.is_empty() || outliers.is_empty() {
            break;
        }
        let nearest = cloud.nearest(test.points.select_rows(&restored).view(), patch_size)?;
        let affected = BTreeSet::from_iter(
            (0..restored.len())
                .flat_map(|it| nearest.get_indices(it))
                .filter(|&&it| !is_kept[it as usize]),
        );
        let affected = Vec::from_iter(
            outliers.iter().copied().filter(|&row| affected.contains(&(row as u32))),
        );
        let is_outlier = |row, patch: &[u32]| {
            test.is_outlier(row, patch) || test.contradicts_fine_fit(row, patch)
        };
        restored = test_rows(&affected, &is_kept, &is_outlier)?
            .iter()
            .filter(|it| !it.1)
            .map(|it| it.0)
            .collect();
        restored.iter().for_each(|&row| is_kept[row] = true);
        outliers.retain(|&row| !is_kept[row]);
    }
    outliers.sort_unstable();
    Ok(outliers)
}
