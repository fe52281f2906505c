//! Frames without ids that list the same fixed points, in another order or with omissions.

use std::collections::HashMap;

use ndarray::{Array1, ArrayD, Axis};

use super::stack::LabelledCloud;

/// Coordinates are equal within about this fraction of the largest. It is irrational, so that the
/// points of a lattice do not lie where the rounding changes.
const RESOLUTION: f64 = std::f64::consts::SQRT_2 * 1e-10;

/// Frames that omit points have at most this many sites per point of the fullest frame.
const MAX_SITES_PER_POINT: f64 = 1.5;

/// For each frame the site of each row, numbered in order of appearance. `None` if the frames have
/// ids, if their rows already correspond, or if their points move.
fn number_sites(frames: &[LabelledCloud]) -> Option<Vec<Array1<f64>>> {
    let point_sets: Vec<&ArrayD<f64>> =
        frames.iter().map(|it| it.data.array("points").ok()).collect::<Option<_>>()?;
    let counts = Vec::from_iter(point_sets.iter().map(|points| points.len_of(Axis(0))));
    let max_count = *counts.iter().max()?;
    if frames.iter().zip(&counts).any(|(frame, &count)| frame.data.find_ids(count).is_some())
        || point_sets.iter().all(|&points| points.is_empty() || points == point_sets[0])
    {
        return None;
    }
    let has_omissions = counts.iter().any(|count| ![0, max_count].contains(count));
    let max_site_count = max_count as f64 * MAX_SITES_PER_POINT;
    let unit = RESOLUTION * point_sets[0].fold(0.0, |max, x| x.abs().max(max));
    // Each site's number, and the last frame that has it.
    let mut sites = HashMap::<Vec<i64>, (usize, usize)>::new();
    let number_frame = |(frame, points): (usize, &&ArrayD<f64>)| {
        let numbers = points.outer_iter().map(|point| {
            let (key, count) =
                (point.iter().map(|x| (x / unit).round() as i64).collect(), sites.len());
            let (number, last_frame) = sites.entry(key).or_insert((count, usize::MAX));
            let is_unique = std::mem::replace(last_frame, frame) != frame;
            (is_unique && (*number as f64) < max_site_count).then_some(*number as f64)
        });
        numbers.collect::<Option<Array1<_>>>()
    };
    let numbers: Vec<_> = point_sets.iter().enumerate().map(number_frame).collect::<Option<_>>()?;
    // Frames of moving particles share almost no site.
    let total_count: usize = counts.iter().sum();
    if 2 * (total_count - sites.len()) < total_count - max_count {
        return None;
    }
    // If only a few rows have new sites, those are particles that move among fixed ones.
    let count_displaced = |sites: &Array1<f64>| {
        sites.iter().zip(0..).filter(|(site, row)| **site != f64::from(*row)).count()
    };
    let displaced_count = numbers.iter().map(count_displaced).max()?;
    let is_permuted = sites.len() == max_count && displaced_count > 0;
    (has_omissions || is_permuted || 2 * displaced_count > max_count).then_some(numbers)
}

/// Gives the frames ids by their coordinates, if they need that. Returns whether they did.
pub(crate) fn identify_fixed_sites(frames: &mut [LabelledCloud]) -> bool {
    let Some(numbers) = number_sites(frames) else { return false };
    for (frame, ids) in frames.iter_mut().zip(numbers) {
        frame.data.insert("id", ids);
    }
    true
}
