//! Search, stencils, products, gradients and surfaces. Throughput counts points.

mod throughput;

use anyhow::{Ok, Result};
use gmls_core::{Cloud, Gmls, Integrals, Kernel, Operator, Space, Support, Surface};
use ndarray::{Array1, Array2, Axis, concatenate};
use sciml_data::fields::{jittered_grid, uniform_cloud};
use throughput::Benches;

const DERIVATIVES: [Operator; 2] = [Operator::Laplacian, Operator::Gradient];

fn create_grid(dimension: usize, side: usize) -> Result<Array2<f64>> {
    Ok(jittered_grid(&vec![side; dimension], &vec![1.0; dimension], 0.5, 0)?)
}

fn evaluate_wave(points: &Array2<f64>) -> Array1<f64> {
    (points * 3.0).sin().product_axis(Axis(1))
}

/// A disc whose spacing grows a thousandfold from the centre outwards.
fn create_graded_disc(polar: Array2<f64>) -> Array2<f64> {
    Array2::from_shape_fn(polar.dim(), |(row, axis)| {
        let angle = std::f64::consts::TAU * (polar[[row, 1]] - axis as f64 / 4.0);
        1000f64.powf(-polar[[row, 0]]) * angle.cos()
    })
}

fn add_fit_benches(benches: &mut Benches) -> Result<()> {
    let with_duplicates =
        concatenate![Axis(0), create_grid(2, 224)?, Array2::from_elem((50_000, 2), 0.5)];
    let cases = [
        ("1D order 4", create_grid(1, 100_000)?, 4),
        ("2D order 2, tiny", create_grid(2, 20)?, 2),
        ("2D order 2", create_grid(2, 316)?, 2),
        ("2D order 2, large", create_grid(2, 1000)?, 2),
        ("2D order 2, random", uniform_cloud(100_000, &[1.0, 1.0], 0)?, 2),
        ("2D order 2, graded", create_graded_disc(create_grid(2, 316)?), 2),
        ("2D order 2, half duplicates", with_duplicates, 2),
        ("2D order 4", create_grid(2, 316)?, 4),
        ("3D order 2", create_grid(3, 37)?, 2),
        ("3D order 4", create_grid(3, 22)?, 4),
        ("5D order 2", create_grid(5, 6)?, 2),
    ];
    for (name, points, order) in cases {
        let (field, gmls, count) = (evaluate_wave(&points), Gmls::order(order), points.nrows());
        let cloud = Cloud::new(points.view())?;
        let fit = gmls.on(&cloud);
        benches.add(&format!("index and stencils/{name}"), count, || {
            gmls.on(&Cloud::new(points.view())?).build_stencils_for(&DERIVATIVES)
        });
        benches.add(&format!("forward/{name}"), count, || {
            fit.evaluate(field.view(), Operator::Laplacian)
        });
        benches.add(&format!("backward/{name}"), count, || {
            fit.backward(field.view(), Operator::Laplacian, field.view())
        });
        benches.add(&format!("20 nearest/{name}"), count, || cloud.nearest(points.view(), 20));
    }
    Ok(())
}

fn add_search_and_product_benches(benches: &mut Benches, points: &Array2<f64>) -> Result<()> {
    let (cloud, field, count) = (Cloud::new(points.view())?, evaluate_wave(points), points.nrows());
    let torus = Cloud::periodic(points.view(), &[1.0; 2])?;
    benches.add("search/index", count, || Cloud::new(points.view()));
    benches.add("search/within", count, || cloud.within(points.view(), 0.008));
    benches.add("search/within, periodic", count, || torus.within(points.view(), 0.008));

    let stencils = Gmls::default().stencils(&cloud, Operator::Laplacian)?;
    let fields = Array2::from_shape_fn((count, 32), |(row, column)| field[row] + column as f64);
    let fields_f32 = fields.mapv(|value| value as f32);
    benches.add("apply/one field", count, || stencils.apply(field.view()));
    benches.add("apply/32 fields", count, || stencils.apply(fields.view()));
    benches.add("apply/32 fields, f32", count, || stencils.apply(fields_f32.view()));
    benches.add("apply/32 fields, transposed", count, || stencils.apply_transposed(fields.view()));

    let (csr, stored) = (stencils.to_csr::<f64>(), serde_json::to_vec(&stencils)?);
    benches.add("export/CSR", count, || Ok(stencils.to_csr::<f64>()));
    benches.add("export/Matrix Market", count, || csr.write_matrix_market(std::io::sink()));
    benches.add("export/to JSON", count, || serde_json::to_vec(&stencils));
    benches
        .add("export/from JSON", count, || serde_json::from_slice::<gmls_core::Stencils>(&stored));
    Ok(())
}

fn add_setting_benches(benches: &mut Benches, points: &Array2<f64>) -> Result<()> {
    let (cloud, field, count) = (Cloud::new(points.view())?, evaluate_wave(points), points.nrows());
    let (gmls, targets) = (Gmls::default(), uniform_cloud(count, &[1.0; 2], 1)?);
    let cells = Integrals::boxes((points - 0.001).view(), (points + 0.001).view())?.averages();
    let normals = Array2::from_elem(points.dim(), 0.5f64.sqrt());
    for (name, fit) in [
        ("other targets", gmls.on(&cloud).at(targets.view())?),
        ("cell averages", gmls.on(&cloud).sampled_by(&cells)),
        ("Neumann", gmls.on(&cloud).neumann(normals.view())?),
        ("Gaussian kernel", Gmls::default().kernel(Kernel::Gaussian(4.0)).on(&cloud)),
    ] {
        benches.add(&format!("settings/{name}"), count, || fit.stencils(Operator::Value));
    }
    for space in [Space::Vector, Space::DivergenceFree] {
        let fit = Gmls::default().with_space(space).on(&cloud);
        benches.add(&format!("settings/{space:?}"), count, || {
            fit.evaluate(points.view(), Operator::Curl)
        });
    }
    let (fit, mut incomplete) = (gmls.on(&cloud), field.clone());
    incomplete.iter_mut().step_by(20).for_each(|value| *value = f64::NAN);
    benches.add("settings/missing samples", count, || {
        fit.evaluate(incomplete.view(), Operator::Value)
    });
    let fixed = Gmls::default().support(Support::Radius(0.008));
    benches.add("settings/damped", count, || fixed.on(&cloud).damped::<f32>(0.1));
    benches.add("settings/diagnostics", count, || fit.compute_diagnostics());

    let sheet = concatenate![Axis(1), *points, (&field * 0.2).insert_axis(Axis(1))];
    let sheet = Cloud::new(sheet.view())?;
    let surface = Surface::new(&sheet, &gmls)?;
    benches.add("surface/normals and curvature", count, || Surface::new(&sheet, &gmls));
    benches.add("surface/gradient", count, || surface.build_gradient_stencils());
    benches.add("surface/Laplace-Beltrami", count, || surface.build_laplace_beltrami_stencils());
    Ok(())
}

fn main() -> Result<()> {
    Benches::run(|benches| {
        add_fit_benches(benches)?;
        add_search_and_product_benches(benches, &create_grid(2, 316)?)?;
        add_setting_benches(benches, &create_grid(2, 316)?)
    })
}
