//! Initial estimates of a surface's normals, consistently oriented.

use std::{cmp::Reverse, collections::BinaryHeap};

use ndarray::{Array2, Axis};

use super::vector::{Vector, cross, dot, normalise_vector};
use crate::{
    Cloud, Gmls, Progress, Result, Support,
    duplicate_targets::DuplicateTargets,
    lanes::{LANES, as_flat, iter_lanes},
    local::LocalSolver,
    plan::Plan,
};

/// The initial k: two rings of neighbours on a uniformly sampled surface.
const INITIAL_NEIGHBOUR_COUNT: usize = 12;

/// The maximum k, which spans scan lines whose spacing is hundreds of times that along a line.
const MAX_NEIGHBOUR_COUNT: usize = 4096;

/// A neighbourhood whose second principal variance is below this fraction of its first is a line,
/// not a patch.
const MIN_VARIANCE_RATIO: f64 = 0.05;

/// The graph edges per point for orienting normals, sampled evenly from its neighbourhood.
const EDGES_PER_POINT: usize = 24;

#[derive(Clone, Default)]
struct NormalEstimate {
    normal: Vector,
    is_patch: bool,
    edges: Vec<u32>,
}

/// The direction of least variance of each neighbourhood, oriented to agree with its neighbours and
/// to point away from the centroid of its connected component.
pub(super) fn estimate_normals(
    cloud: &Cloud,
    points: &Array2<f64>,
    progress: &Progress,
) -> Result<Vec<Vector>> {
    let mut estimates = vec![NormalEstimate::default(); cloud.len()];
    let mut pending_rows: Vec<usize> = (0..cloud.len()).collect();
    let mut count = INITIAL_NEIGHBOUR_COUNT;
    while !pending_rows.is_empty() && count <= MAX_NEIGHBOUR_COUNT {
        let gmls = Gmls::order(0).support(Support::Nearest { count, factor: 1.6 }).allow_unsolved();
        let fit = gmls
            .with_progress(progress.clone())
            .on(cloud)
            .at(points.select(Axis(0), &pending_rows).view())?;
        let plan = Plan::new(&fit)?;
        let visit =
            |found: &mut Vec<_>, local: &mut LocalSolver| {
                found.extend(iter_lanes(local.solved).map(|lane| {
                    (local.group.rows[lane], estimate_local_normal(cloud, local, lane))
                }));
            };
        for (target, estimate) in plan
            .sweep_targets(&DuplicateTargets::default(), visit, std::mem::take)?
            .0
            .into_iter()
            .flatten()
        {
            estimates[pending_rows[target]] = estimate;
        }
        pending_rows.retain(|&row| !estimates[row].is_patch);
        count *= 2;
    }
    Ok(orient_normals(points, estimates))
}

fn estimate_local_normal(cloud: &Cloud, local: &LocalSolver, lane: usize) -> NormalEstimate {
    let patch = &local.patch;
    let (offsets, weights) = (as_flat(&patch.offsets), as_flat(&patch.weights));
    let (mut total, mut mean, mut covariance) = (0.0, [0.0; 3], [[0.0; 3]; 3]);
    for (entry, _) in patch.iter_members(lane) {
        let offset = [0, 1, 2].map(|axis| offsets[axis * patch.slots * LANES + entry]);
        total += weights[entry];
        for i in 0..3 {
            mean[i] += weights[entry] * offset[i];
            (0..3).for_each(|j| covariance[i][j] += weights[entry] * offset[i] * offset[j]);
        }
    }
    let covariance =
        [0, 1, 2].map(|i| [0, 1, 2].map(|j| covariance[i][j] - mean[i] * mean[j] / total));
    // The adjugate's dominant eigenvector is the direction of least variance; repeated squaring
    // isolates it.
    let mut power = [0, 1, 2].map(|i| cross(covariance[(i + 1) % 3], covariance[(i + 2) % 3]));
    let trace = |matrix: [Vector; 3]| matrix[0][0] + matrix[1][1] + matrix[2][2];
    let is_patch = trace(power) > MIN_VARIANCE_RATIO * trace(covariance).powi(2);
    for _ in 0..8 {
        let scale = trace(power).powi(2);
        power = power.map(|row| power.map(|column| dot(row, column) / scale));
    }
    let longest = (0..3).fold(0, |best, i| if power[i][i] > power[best][best] { i } else { best });
    let members = patch.iter_members(lane);
    let step = members.len().div_ceil(EDGES_PER_POINT);
    let edges = members
        .step_by(step)
        .map(|(_, sorted_index)| cloud.index.cells.rows[sorted_index])
        .collect();
    NormalEstimate { normal: normalise_vector(power[longest]), is_patch, edges }
}

/// Propagates the orientation along a minimum spanning tree, most nearly parallel pairs first
/// (Hoppe et al., 1992).
fn orient_normals(points: &Array2<f64>, mut estimates: Vec<NormalEstimate>) -> Vec<Vector> {
    let mut normals: Vec<Vector> = estimates.iter().map(|estimate| estimate.normal).collect();
    let mut edges: Vec<Vec<u32>> =
        estimates.iter().map(|estimate| estimate.edges.clone()).collect();
    for (row, estimate) in estimates.drain(..).enumerate() {
        estimate.edges.into_iter().for_each(|other| edges[other as usize].push(row as u32));
    }
    let point = |row: usize| [0, 1, 2].map(|axis| points[[row, axis]]);
    let mut min_misalignment = vec![Some(u64::MAX); normals.len()];
    for seed in 0..normals.len() {
        let mut component = Vec::new();
        let mut frontier = BinaryHeap::from([(Reverse(0), seed, seed)]);
        while let Some((_, row, from)) = frontier.pop() {
            if min_misalignment[row].take().is_none() {
                continue;
            }
            if dot(normals[row], normals[from]) < 0.0 {
                normals[row] = normals[row].map(|x| -x);
            }
            component.push(row);
            for other in edges[row].iter().map(|&other| other as usize) {
                let misalignment = (1.0 - dot(normals[row], normals[other]).abs()).abs().to_bits();
                if let Some(minimum) =
                    min_misalignment[other].as_mut().filter(|minimum| misalignment < **minimum)
                {
                    *minimum = misalignment;
                    frontier.push((Reverse(misalignment), other, row));
                }
            }
        }
        let centroid = [0, 1, 2].map(|axis| {
            component.iter().map(|&row| point(row)[axis]).sum::<f64>() / component.len() as f64
        });
        let outwards = component
            .iter()
            .map(|&row| dot(normals[row], point(row)) - dot(normals[row], centroid));
        if outwards.filter(|amount| amount.is_finite()).sum::<f64>() < 0.0 {
            component.iter().for_each(|&row| normals[row] = normals[row].map(|x| -x));
        }
    }
    normals
}
