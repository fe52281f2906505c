//! Least-distance programming: the nearest point that satisfies linear inequalities, by
//! non-negative least squares (Lawson and Hanson, *Solving Least Squares Problems*, chapter 23).

use faer::{Col, Mat, prelude::SolveLstsq};

/// A constraint may be violated by this fraction of the largest initial violation.
const TOLERANCE: f64 = 1e-11;

/// Each active-set iteration lowers the residual; in few dimensions about twelve are typical.
const MAX_ITERATIONS: usize = 200;

/// The y nearest to `centre` with normal·y ≥ bound for each (normal, bound), if there is one.
pub(super) fn find_nearest_feasible(
    centre: &Col<f64>,
    constraints: &[(Col<f64>, f64)],
) -> Option<Col<f64>> {
    let size = centre.nrows();
    let unit =
        constraints.iter().filter(|(normal, _)| normal.norm_l2() > 0.0).map(|(normal, bound)| {
            let norm = normal.norm_l2();
            (normal / norm, (bound - normal.transpose() * centre) / norm)
        });
    let unit: Vec<_> = unit.collect();
    let max_violation = unit.iter().map(|(_, violation)| *violation).fold(0.0, f64::max);
    if max_violation == 0.0 {
        return Some(centre.clone());
    }
    let stacked = |(normal, violation): &(Col<f64>, f64)| {
        Col::from_fn(
            size + 1,
            |row| if row < size { normal[row] } else { violation / max_violation },
        )
    };
    let residual = compute_nnls_residual(&unit.iter().map(stacked).collect::<Vec<_>>())?;
    (residual[size] > TOLERANCE)
        .then(|| centre - residual.subrows(0, size) * (max_violation / residual[size]))
}

/// The minimum-norm e − Σ uⱼ columnⱼ over u ≥ 0, where e is the last unit vector.
fn compute_nnls_residual(columns: &[Col<f64>]) -> Option<Col<f64>> {
    let size = columns.first()?.nrows();
    let target = Col::from_fn(size, |row| f64::from(row + 1 == size));
    let mut active: Vec<(usize, f64)> = Vec::new();
    for _ in 0..MAX_ITERATIONS {
        let residual = active.iter().fold(target.clone(), |remainder, &(index, weight)| {
            remainder - &columns[index] * weight
        });
        let gradients = columns.iter().map(|column| column.transpose() * &residual).enumerate();
        let (entering, gradient) = gradients.max_by(|a, b| a.1.total_cmp(&b.1))?;
        if gradient < TOLERANCE
            || active.len() == size
            || active.iter().any(|&(index, _)| index == entering)
        {
            return Some(residual);
        }
        active.push((entering, 0.0));
        while !active.is_empty() {
            let matrix =
                Mat::from_fn(size, active.len(), |row, index| columns[active[index].0][row]);
            let unconstrained = matrix.qr().solve_lstsq(&target);
            let blocked = active
                .iter()
                .zip(unconstrained.iter())
                .enumerate()
                .filter(|(_, (_, unconstrained))| **unconstrained <= 0.0);
            let fractions = blocked.map(|(index, (&(_, weight), unconstrained))| {
                (index, weight / (weight - unconstrained))
            });
            let first = fractions.min_by(|a, b| a.1.total_cmp(&b.1));
            let weight_fraction = first.map_or(1.0, |(_, weight_fraction)| weight_fraction);
            active.iter_mut().zip(unconstrained.iter()).for_each(|((_, weight), unconstrained)| {
                *weight += weight_fraction * (unconstrained - *weight)
            });
            let Some((leaving, _)) = first else { break };
            active.remove(leaving);
        }
    }
    None
}
