//! The curvature of a scanned surface: `curvature [SCAN [OUT.vtu]]`. Without a scan, a torus.

use std::f64::consts::TAU;

use anyhow::Result;
use gmls_core::{Cloud, Gmls, Surface};
use ndarray::{Array1, Array2};
use sciml_data::{Dataset, fields::jittered_grid};

/// Scattered points on a torus of radii 2 and 1, and the exact Gaussian curvature at each.
fn create_torus() -> Result<(Array2<f64>, Array1<f64>)> {
    let angles = jittered_grid(&[160, 80], &[TAU, TAU], 0.8, 0)?;
    let points = Array2::from_shape_fn((angles.nrows(), 3), |(row, axis)| {
        let (major_angle, minor_angle) = (angles[[row, 0]], angles[[row, 1]]);
        let ring = 2.0 + minor_angle.cos();
        [ring * major_angle.cos(), ring * major_angle.sin(), minor_angle.sin()][axis]
    });
    Ok((points, angles.column(1).mapv(|minor_angle| minor_angle.cos() / (2.0 + minor_angle.cos()))))
}

fn compute_curvatures(points: Array2<f64>) -> Result<Dataset> {
    let cloud = Cloud::new(points.view())?;
    let surface = Surface::new(&cloud, &Gmls::order(4))?;
    println!("{} points, {} without a fit", cloud.len(), surface.unsolved().len());
    let mut data = Dataset::new();
    data.insert("points", points);
    data.insert("normal", surface.normals());
    data.insert("gaussian_curvature", surface.gaussian_curvature());
    data.insert("mean_curvature", surface.mean_curvature());
    Ok(data)
}

fn compute_torus_error() -> Result<f64> {
    let (points, exact) = create_torus()?;
    let errors = compute_curvatures(points)?.array("gaussian_curvature")? - exact;
    Ok((errors.pow2().sum() / errors.len() as f64).sqrt())
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let Some(scan) = arguments.next() else {
        println!(
            "root-mean-square error of the Gaussian curvature: {:.1e}",
            compute_torus_error()?
        );
        return Ok(());
    };
    let data = compute_curvatures(sciml_data::read(scan)?.points(&[])?)?;
    let solved: Array1<f64> =
        data.array("mean_curvature")?.iter().copied().filter(|value| value.is_finite()).collect();
    println!("mean curvature: {:.4} ± {:.4}", solved.sum() / solved.len() as f64, solved.std(0.0));
    Ok(arguments.next().map_or(Ok(()), |output_path| sciml_data::write(output_path, &data))?)
}

#[test]
fn the_curvature_of_a_torus_matches_the_closed_form() -> Result<()> {
    assert!(compute_torus_error()? < 1e-3);
    Ok(())
}
