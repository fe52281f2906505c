//! Random points in the box `[0, L₁) × [0, L₂) × …`.

use crate::{
    Error,
    checks::{check_box, check_size, require_parameter},
};
use ndarray::{Array1, Array2};
use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use std::f64::consts::TAU;

/// `count` independent uniform points `[N, d]` in a box with sides `lengths`.
pub fn uniform_cloud(count: usize, lengths: &[f64], seed: u64) -> Result<Array2<f64>, Error> {
    check_box(lengths)?;
    check_size([count, lengths.len()])?;
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    Ok(Array2::from_shape_fn((count, lengths.len()), |(_, axis)| {
        lengths[axis] * rng.random::<f64>()
    }))
}

/// One point in each cell of a grid with `cells` cells along each axis, in random order.
///
/// With `jitter` 0 a point is its cell's centre, and with 1 it lies anywhere in the cell.
pub fn jittered_grid(
    cells: &[usize],
    lengths: &[f64],
    jitter: f64,
    seed: u64,
) -> Result<Array2<f64>, Error> {
    check_box(lengths)?;
    require_parameter(
        cells.len() == lengths.len(),
        "the grid's dimension",
        cells.len() as f64,
        "that of the box",
    )?;
    require_parameter((0.0..=1.0).contains(&jitter), "the jitter", jitter, "from 0 to 1")?;
    check_size(cells.iter().copied().chain([lengths.len()]))?;
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut order: Vec<usize> = (0..cells.iter().product()).collect();
    order.shuffle(&mut rng);
    let mut points = Array2::zeros((order.len(), lengths.len()));
    for (mut point, mut cell) in points.rows_mut().into_iter().zip(order) {
        for ((coordinate, &count), length) in point.iter_mut().zip(cells).zip(lengths) {
            let fraction = 0.5 + jitter * (rng.random::<f64>() - 0.5);
            *coordinate = ((cell % count) as f64 + fraction) * length / count as f64;
            cell /= count;
        }
    }
    Ok(points)
}

/// The cell edges of a periodic mesh of length 1, whose spacing varies threefold, with each edge
/// shifted by up to 0.4 cells.
pub fn generate_uneven_edges(cells: usize, seed: u64) -> Result<Array1<f64>, Error> {
    let shifts = uniform_cloud(cells, &[0.4 / cells as f64], seed)?;
    let mut edges = Array1::linspace(0.0, 1.0, cells + 1);
    edges.indexed_iter_mut().for_each(|(edge, x)| *x += shifts[[edge % cells, 0]]);
    Ok(edges.mapv(|x| x + 0.5 * (TAU * x).sin() / TAU))
}
