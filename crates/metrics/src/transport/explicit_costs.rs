//! Transport for an explicit cost matrix.

use ndarray::{ArrayView1, ArrayView2, AsArray, Ix1, Ix2};
use sciml_base::{Progress, Real, RealView};

use super::stored_costs::{MAX_COST, MAX_SMALL_ASSIGNMENT, is_assignment, solve_stored};
use super::{CostMatrix, Transport};
use crate::cloud::validate_masses;
use crate::error::{CloudSide, Error, Result};
use crate::geometry::Points;
use crate::statistics::normalise_weights;

/// Solves min Σ πᵢⱼ cᵢⱼ for any matrix of `costs` `[N, M]`, negative ones included.
///
/// The weights of the rows and of the columns are normalised; `None` makes them equal.
/// [`Transport::distance`] is the cost itself.
pub fn optimal_transport_with_costs<'a, T: Real>(
    costs: impl AsArray<'a, T, Ix2>,
    row_weights: Option<ArrayView1<'_, T>>,
    column_weights: Option<ArrayView1<'_, T>>,
) -> Result<Transport> {
    let weights = [row_weights.map(T::erase_precision), column_weights.map(T::erase_precision)];
    solve_with_costs(T::erase_precision(costs.into()), &weights)
}

fn solve_with_costs(
    costs: RealView<'_, Ix2>,
    weights: &[Option<RealView<'_, Ix1>>; 2],
) -> Result<Transport> {
    let lens = [costs.get_shape()[0], costs.get_shape()[1]];
    let partition = |axis: usize, side: CloudSide| {
        let mut masses = validate_masses(side, lens[axis], weights[axis].as_ref(), None)?;
        let (kept, zero_weight): (Vec<u32>, Vec<u32>) =
            (0..lens[axis] as u32).partition(|&k| masses[k as usize] > 0.0);
        if kept.is_empty() {
            return Err(Error::Empty { side });
        }
        masses.retain(|&mass| mass > 0.0);
        normalise_weights(&mut masses);
        Ok((Points { weights: masses, rows: kept, ..Points::default() }, zero_weight))
    };
    let (mut rows, zero_weight_rows) = partition(0, CloudSide::First)?;
    let (mut columns, zero_weight_columns) = partition(1, CloudSide::Second)?;
    let cost_input = CostInput::new(costs)?;
    let (n, m) = (rows.len(), columns.len());
    let is_matching = is_assignment(&rows.weights, &columns.weights);
    let is_small = is_matching && n <= MAX_SMALL_ASSIGNMENT;
    if !is_small {
        rows = sort_by_similarity(rows, &columns.rows, |i, j| cost_input.get_cost(i, j));
        columns = sort_by_similarity(columns, &rows.rows, |j, i| cost_input.get_cost(i, j));
    }
    let is_diffuse = is_small || (rows.is_diffuse() && columns.is_diffuse());
    let ((rows, a), (columns, b)) = ((rows.rows, rows.weights), (columns.rows, columns.weights));
    let progress = Progress::default();
    let stage = progress.start_stage("solving transport", None);
    let solve =
        |matrix, weights| solve_stored(&matrix, weights, is_diffuse, || vec![0.0; m], &stage);
    let entry = |i: usize, j: usize| cost_input.get_cost(rows[i], columns[j]);
    let solution = if n >= m {
        solve(CostMatrix::from_fn((n, m), entry), [&a[..], &b])?
    } else {
        solve(CostMatrix::from_fn((m, n), |j, i| entry(i, j)), [&b, &a])?.into_transposed()
    };
    let mut transport = solution.into_transport([&rows, &columns], [&a, &b], lens);
    let [u, v] = &mut transport.potentials;
    for i in zero_weight_rows {
        let slack = columns.iter().map(|&j| cost_input.get_cost(i, j) - v[j as usize]);
        u[i as usize] = slack.fold(f64::MAX, f64::min);
    }
    for j in zero_weight_columns {
        let slack = (0..).zip(&*u).map(|(i, u)| cost_input.get_cost(i, j) - u);
        v[j as usize] = slack.fold(f64::MAX, f64::min);
    }
    u.iter_mut().for_each(|u| *u += cost_input.offset);
    transport.cost += cost_input.offset;
    transport.distance = transport.cost;
    Ok(transport)
}

/// Orders the rows of a matrix by similarity of their costs, so that coarse levels approximate fine
/// ones. A row is embedded by its costs to a few landmark `others`, minus their mean.
fn sort_by_similarity(mut rows: Points, others: &[u32], cost: impl Fn(u32, u32) -> f64) -> Points {
    const LANDMARKS: usize = 8;
    rows.dimension = LANDMARKS;
    for &row in &rows.rows {
        let landmark = |k| cost(row, others[(2 * k + 1) * others.len() / (2 * LANDMARKS)]);
        let costs: [f64; LANDMARKS] = std::array::from_fn(landmark);
        let mean = costs.iter().sum::<f64>() / LANDMARKS as f64;
        rows.coordinates.extend(costs.map(|cost| cost - mean));
    }
    rows.to_sorted()
}

/// The caller's matrix, validated, and offset if necessary so that no cost is negative.
struct CostInput<'a> {
    values: RealView<'a, Ix2>,
    /// The minimum cost if that is negative, and otherwise zero.
    offset: f64,
}

impl<'a> CostInput<'a> {
    fn new(values: RealView<'a, Ix2>) -> Result<Self> {
        fn find_offset<T: Copy + Into<f64>>(view: &ArrayView2<'_, T>) -> Result<f64> {
            let mut offset = 0.0;
            for (row, costs) in view.rows().into_iter().enumerate() {
                for (column, value) in costs.iter().map(|&cost| cost.into()).enumerate() {
                    if !(-MAX_COST..=MAX_COST).contains(&value) {
                        return Err(Error::CostEntry { row, column, value });
                    }
                    offset = if value < offset { value } else { offset };
                }
            }
            Ok(offset)
        }
        let offset = match &values {
            RealView::Single(view) => find_offset(view)?,
            RealView::Double(view) => find_offset(view)?,
        };
        Ok(Self { values, offset })
    }

    /// The offset cost from `row` to `column`.
    fn get_cost(&self, row: u32, column: u32) -> f64 {
        let index = [row as usize, column as usize];
        match &self.values {
            RealView::Single(view) => f64::from(view[index]) - self.offset,
            RealView::Double(view) => view[index] - self.offset,
        }
    }
}
