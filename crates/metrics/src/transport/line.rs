//! Transport on an open line, where a convex cost makes the plan that keeps the order optimal.

use super::Solution;
use super::masses::Masses;
use crate::geometry::{CloudPair, Cost, Points};

/// The optimum, with the `pair` put in ascending order.
pub(super) fn solve_on_line(pair: &mut CloudPair, cost: Cost) -> Solution {
    pair.reorder_points(sort_ascending);
    let (xs, ys) = (&pair.a.coordinates, &pair.b.coordinates);
    let get_cost = |i: usize, j: usize| cost.evaluate_squared((xs[i] - ys[j]).powi(2));

    // The north-west corner rule. Its staircase of arcs is a basis, and u + v = c along it.
    let masses = Masses::new(&pair.a.weights, &pair.b.weights);
    let (mut flows, mut v) = (Vec::with_capacity(xs.len() + ys.len()), vec![0.0; ys.len()]);
    let (mut i, mut j, mut u) = (0, 0, get_cost(0, 0));
    let (mut supply, mut demand) = (masses.supplies[0], masses.demands[0]);
    loop {
        let flow = supply.min(demand);
        if masses.has_true_mass(flow) {
            flows.push((i as u32, j as u32, masses.to_fraction(flow)));
        }
        if supply < demand {
            i += 1;
            (supply, demand, u) = (masses.supplies[i], demand - flow, get_cost(i, j) - v[j]);
        } else if supply > demand {
            j += 1;
            (supply, demand, v[j]) = (supply - flow, masses.demands[j], get_cost(i, j) - u);
        } else {
            break;
        }
    }
    // Rounding error accumulates along the staircase, so u is recomputed as the c-transform of v.
    let mut u = vec![0.0; xs.len()];
    find_row_minima(&mut u, 0, (0, ys.len() - 1), &|i, j| get_cost(i, j) - v[j]);
    Solution::new(flows, |i, j| get_cost(i as usize, j as usize), [u, v])
}

fn sort_ascending(points: &Points) -> Points {
    let mut keyed: Vec<(f64, u32)> = points.coordinates.iter().copied().zip(0..).collect();
    keyed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    points.select_points(&Vec::from_iter(keyed.iter().map(|entry| entry.1)))
}

/// The minimum of each row from `first` on, in a monotone matrix: the column of the minimum is
/// non-decreasing in the row, and lies in `left..=right`.
fn find_row_minima(
    minima: &mut [f64],
    first: usize,
    (left, right): (usize, usize),
    entry: &impl Fn(usize, usize) -> f64,
) {
    let middle = minima.len() / 2;
    let (above, [minimum, below @ ..]) = minima.split_at_mut(middle) else { return };
    let mut best = (f64::INFINITY, left);
    for column in left..right + 1 {
        let value = entry(first + middle, column);
        best = if value < best.0 { (value, column) } else { best };
    }
    *minimum = best.0;
    find_row_minima(above, first, (left, best.1), entry);
    find_row_minima(below, first + middle + 1, (best.1, right), entry);
}
