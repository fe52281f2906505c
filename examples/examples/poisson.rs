//! Solves ∇²u = f without a mesh on a five-petalled domain, and shows the order of convergence.

use std::f64::consts::TAU;

use anyhow::Result;
use faer::{
    Col,
    prelude::Solve,
    sparse::{SparseColMat, Triplet},
};
use gmls_core::{Cloud, Gmls, Operator};
use ndarray::{Array2, s};
use sciml_data::fields::jittered_grid;

fn compute_boundary_radius(angle: f64) -> f64 {
    0.8 + 0.15 * (5.0 * angle).cos()
}

/// The exact solution; its Laplacian is −13 times itself.
fn evaluate_exact([x, y]: [f64; 2]) -> f64 {
    (3.0 * x + 0.5).sin() * (2.0 * y).cos()
}

/// Scattered points inside the domain followed by points on its boundary, and the interior count.
fn create_domain(cells: usize) -> Result<(Vec<[f64; 2]>, usize)> {
    let spacing = 2.0 / cells as f64;
    let square = jittered_grid(&[cells, cells], &[2.0, 2.0], 0.4, 0)? - 1.0;
    let is_interior =
        |&[x, y]: &[f64; 2]| x.hypot(y) < compute_boundary_radius(y.atan2(x)) - 0.5 * spacing;
    let mut points: Vec<_> =
        square.outer_iter().map(|p| [p[0], p[1]]).filter(is_interior).collect();
    let (interior_count, boundary_count) = (points.len(), 3 * cells);
    let angles = (0..boundary_count).map(|step| TAU * step as f64 / boundary_count as f64);
    points.extend(angles.map(|angle| {
        [compute_boundary_radius(angle) * angle.cos(), compute_boundary_radius(angle) * angle.sin()]
    }));
    Ok((points, interior_count))
}

/// The root-mean-square error of the solution.
fn solve_poisson(cells: usize, order: usize) -> Result<f64> {
    let (points, interior_count) = create_domain(cells)?;
    let table = Array2::from(points.clone());
    let cloud = Cloud::new(table.view())?;
    let laplacian = Gmls::order(order)
        .on(&cloud)
        .at(table.slice(s![..interior_count, ..]))?
        .stencils(Operator::Laplacian)?;

    // Interior rows are the stencils; each boundary row fixes its own value (Dirichlet).
    let (matrix, count) = (laplacian.to_csr::<f64>(), points.len());
    let rows = matrix.entries().chain((interior_count..count).map(|row| (row, row, 1.0)));
    let rows: Vec<_> = rows.map(|(row, column, value)| Triplet::new(row, column, value)).collect();
    let system = SparseColMat::try_new_from_triplets(count, count, &rows)?;
    let right_hand_side = Col::from_fn(count, |row| {
        evaluate_exact(points[row]) * if row < interior_count { -13.0 } else { 1.0 }
    });
    let solution = system.sp_lu()?.solve(&right_hand_side);
    let squares = points
        .iter()
        .zip(solution.iter())
        .map(|(&point, computed)| (computed - evaluate_exact(point)).powi(2));
    Ok((squares.sum::<f64>() / count as f64).sqrt())
}

fn main() -> Result<()> {
    println!("order  cells  error     rate");
    for order in [2, 4, 6] {
        let mut previous_error = solve_poisson(20, order)?;
        for cells in [40, 80, 160] {
            let error = solve_poisson(cells, order)?;
            println!("{order:5}  {cells:5}  {error:.2e}  {:.1}", (previous_error / error).log2());
            previous_error = error;
        }
    }
    Ok(())
}

#[test]
fn the_solution_converges_at_the_order_of_the_fit() -> Result<()> {
    for order in [2, 4] {
        let rate = (solve_poisson(30, order)? / solve_poisson(120, order)?).log2() / 2.0;
        assert!(rate > order as f64 - 0.4, "order {order} converges at {rate}");
    }
    Ok(())
}

#[test]
fn faer_multiplies_as_the_stencils_do() -> Result<()> {
    let points = Array2::from(create_domain(12)?.0);
    let stencils = Gmls::order(2).stencils(&Cloud::new(points.view())?, Operator::Laplacian)?;
    let squares = Col::from_fn(points.nrows(), |row| points[[row, 0]].powi(2));
    assert!(
        (stencils.to_csr::<f64>().into_faer() * squares)
            .iter()
            .all(|value| (value - 2.0).abs() < 1e-9)
    );
    Ok(())
}
