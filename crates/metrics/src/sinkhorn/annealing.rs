//! ε-scaling: initial potentials from larger ε and coarser clouds.

use super::ascent::DualProblem;
use super::sweep::{Accuracy, GibbsKernel};
use crate::error::Result;
use crate::geometry::{Points, Space};

/// ε falls by this factor from stage to stage, and clouds grow by it from level to level.
const SCALING_FACTOR: usize = 4;

/// Clouds of up to this size are neither coarsened nor sorted.
pub(super) const MAX_COARSEST_POINTS: usize = 128;

/// A stage only initialises the next, whose change of ε would undo a tighter convergence.
const STAGE_TOLERANCE: f64 = 3e-3;
const STAGE_SWEEPS: usize = 200;
const STAGE_TRUNCATION: f64 = 1e-5;

/// At the final ε a coarse level converges further, because it removes smooth errors far more
/// cheaply.
const LEVEL_TOLERANCE: f64 = 1e-4;

/// Both clouds at one resolution.
struct Level {
    a: Points,
    b: Points,
    /// The mean squared displacement of the points from the next finer level. A narrower kernel
    /// resolves the difference between the levels.
    blur: f64,
}

/// Potentials (f, g) near the optimum of the `finest` kernel at `epsilon`.
pub(super) fn compute_warm_start(
    finest: &GibbsKernel<'_>,
    epsilon: f64,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let space = finest.context.space;
    let levels = build_hierarchy(finest.rows, finest.columns, space);
    let spread = compute_mean_square(finest.rows, finest.columns.get_point(0), space)
        + compute_mean_square(finest.columns, finest.rows.get_point(0), space);
    let mut stage = epsilon;
    while stage * (SCALING_FACTOR * SCALING_FACTOR * SCALING_FACTOR) as f64 <= spread {
        stage *= SCALING_FACTOR as f64;
    }
    let accuracy = |epsilon| Accuracy { epsilon, truncation: STAGE_TRUNCATION };
    let (mut f, mut g) = (Vec::new(), Vec::new());
    let mut solved: Option<(&Points, f64)> = None;
    for level in levels.iter().rev().map(Some).chain([None]) {
        let coarse = level.map(|level| GibbsKernel::new(&level.a, &level.b, finest.context));
        let gibbs_kernel = coarse.as_ref().unwrap_or(finest);
        let mut is_new = true;
        loop {
            let is_last = level.map_or(stage <= epsilon, |level| stage < level.blur);
            if is_last && level.is_some() {
                break;
            }
            if std::mem::take(&mut is_new) {
                g = vec![solved.map_or(0.0, |_| f64::NAN); gibbs_kernel.columns.len()];
                if let Some((rows, at)) = solved {
                    g = GibbsKernel::new(gibbs_kernel.columns, rows, finest.context)
                        .run_sweep(accuracy(at), &g, &f, false)?
                        .0;
                }
                f = vec![f64::NAN; gibbs_kernel.rows.len()];
            }
            if is_last {
                break;
            }
            let mut dual = DualProblem::new(gibbs_kernel, false, accuracy(stage), f);
            let start = dual.evaluate_at(g)?;
            let tolerance = if stage > epsilon { STAGE_TOLERANCE } else { LEVEL_TOLERANCE };
            g = dual.run_ascent(start, tolerance, STAGE_SWEEPS)?.g;
            f = dual.f;
            solved = Some((level.map_or(finest.rows, |level| &level.a), stage));
            if stage <= epsilon {
                break;
            }
            stage /= SCALING_FACTOR as f64;
        }
    }
    Ok((f, g))
}

/// Successively coarser versions of the clouds, excluding the originals.
fn build_hierarchy(a: &Points, b: &Points, space: &Space) -> Vec<Level> {
    let coarsen = |fine: &Points| {
        let run = if fine.len() > MAX_COARSEST_POINTS { SCALING_FACTOR } else { 1 };
        let coarse = fine.to_coarser(run);
        let moved = |(k, x): (usize, &[f64])| {
            fine.weights[k] * space.compute_squared_distance(x, coarse.get_point(k / run))
        };
        let blur: f64 = fine.iter().enumerate().map(moved).sum();
        (coarse, blur)
    };
    let mut levels: Vec<Level> = Vec::new();
    loop {
        let (a, b) = levels.last().map_or((a, b), |level| (&level.a, &level.b));
        if a.len().max(b.len()) <= MAX_COARSEST_POINTS {
            return levels;
        }
        let ((a, blur_a), (b, blur_b)) = (coarsen(a), coarsen(b));
        let blur = blur_a + blur_b;
        levels.push(Level { a, b, blur });
    }
}

fn compute_mean_square(points: &Points, from: &[f64], space: &Space) -> f64 {
    let term = |(x, weight): (&[f64], f64)| weight * space.compute_squared_distance(x, from);
    points.iter().zip(points.weights.iter().copied()).map(term).sum::<f64>()
}
