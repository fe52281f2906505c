//! Moves cell averages from a mesh of squares to a mesh of triangles, at high order.

use anyhow::Result;
use gmls_core::{Cloud, Gmls, Integrals};
use ndarray::{Array1, Array2, Array3, ArrayView2};

/// The field is exp(x + 2y).
fn compute_exponent(point: [f64; 2]) -> f64 {
    point[0] + 2.0 * point[1]
}

/// An n × n mesh of squares, with the field's exact averages.
fn create_square_mesh(n: usize) -> Result<(Integrals, Array1<f64>)> {
    let h = 1.0 / n as f64;
    let lower =
        Array2::from_shape_fn((n * n, 2), |(cell, axis)| [cell % n, cell / n][axis] as f64 * h);
    let average_factor = h.exp_m1() / h * (2.0 * h).exp_m1() / (2.0 * h);
    let averages = lower
        .outer_iter()
        .map(|corner| compute_exponent([corner[0], corner[1]]).exp() * average_factor)
        .collect();
    Ok((Integrals::boxes(lower.view(), (&lower + h).view())?.averages(), averages))
}

/// An n × n mesh of squares cut in two, with the field's exact averages.
fn create_triangle_mesh(n: usize) -> Result<(Integrals, Array1<f64>)> {
    let corners = [[[0, 0], [1, 0], [1, 1]], [[0, 0], [1, 1], [0, 1]]];
    let vertices = Array3::from_shape_fn((2 * n * n, 3, 2), |(cell, vertex, axis)| {
        ([cell / 2 % n, cell / 2 / n][axis] + corners[cell % 2][vertex][axis]) as f64 / n as f64
    });
    // The mean of exp over a triangle is twice its second divided difference at the corners.
    let average = |triangle: ArrayView2<f64>| {
        let compute_vertex_exponent = |vertex: usize| {
            compute_exponent([triangle[[vertex % 3, 0]], triangle[[vertex % 3, 1]]])
        };
        (0..3)
            .map(|k| {
                2.0 * compute_vertex_exponent(k).exp()
                    / ((compute_vertex_exponent(k) - compute_vertex_exponent(k + 1))
                        * (compute_vertex_exponent(k) - compute_vertex_exponent(k + 2)))
            })
            .sum()
    };
    Ok((
        Integrals::simplices(vertices.view())?.averages(),
        vertices.outer_iter().map(average).collect(),
    ))
}

/// The largest error of the transferred averages.
fn compute_transfer_error(n: usize, order: usize) -> Result<f64> {
    let ((from, averages), (to, exact)) =
        (create_square_mesh(n)?, create_triangle_mesh(3 * n / 4)?);
    let cloud = Cloud::new(from.centres())?;
    let fit = Gmls::order(order).on(&cloud).sampled_by(&from).at(to.centres())?;
    let transferred = fit.evaluate(averages.view(), to.into())?;
    Ok((transferred - exact).iter().map(|error| error.abs()).max_by(f64::total_cmp).unwrap_or(0.0))
}

fn main() -> Result<()> {
    println!("order  16 × 16   32 × 32");
    for order in 1..=4 {
        println!(
            "{order:5}  {:.2e}  {:.2e}",
            compute_transfer_error(16, order)?,
            compute_transfer_error(32, order)?
        );
    }
    Ok(())
}

#[test]
fn the_transfer_converges_at_order_plus_one() -> Result<()> {
    for order in 1..=3 {
        let rate = (compute_transfer_error(32, order)? / compute_transfer_error(64, order)?).log2();
        assert!(rate > order as f64 + 0.7, "order {order} converges at {rate}");
    }
    Ok(())
}
