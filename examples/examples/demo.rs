//! Learns Burgers' operator from random fields on scattered points, and plots the fit.
//!
//! Usage: `demo [DIRECTORY]`. It leaves the data there too, to try `sciml learn` on.

use std::{io::Write, path::PathBuf};

use anyhow::Result;
use gmls_core::Cloud;
use gmls_pde::{Learner, Map};
use ndarray::s;
use sciml_data::{
    Dataset,
    fields::{RandomFields, uniform_cloud},
};
use sciml_report::{Figure, Format, Panel};

const BOX: [f64; 2] = [1.0, 1.0];
const VISCOSITY: f64 = 0.05;

fn main() -> Result<()> {
    let output_directory =
        PathBuf::from(std::env::args().nth(1).unwrap_or_else(|| "demo-output".into()));
    std::fs::create_dir_all(&output_directory)?;

    let points = uniform_cloud(4000, &BOX, 1)?;
    let fields = RandomFields::new(40, &BOX, 0.3, 2)?;
    let (inputs, outputs) =
        (fields.values(points.view())?, fields.burgers(points.view(), VISCOSITY)?);
    println!(
        "Made 40 random fields on 4,000 random points, with L[u] = {VISCOSITY} ∇²u − u (u_x + u_y)."
    );

    let cloud = Cloud::periodic(points.view(), &BOX)?;
    let fit = Learner::new(Map::Quadratic).operator(&cloud, inputs.view(), outputs.view(), None)?;
    println!("Learned {}", fit.model);
    println!("Error on held-out fields: {:.3}%", 100.0 * fit.test_relative_l2);

    let (expected, predicted) =
        (fit.expected.slice(s![0, .., 0]), fit.predicted.slice(s![0, .., 0]));
    let figure = Figure::new([
        Panel::field(points.view(), expected, "L[u]").title("Exact, on a held-out field"),
        Panel::field(points.view(), predicted, "L[u]").title("Learned"),
    ]);
    let plot_path = output_directory.join("demo.png");
    let bytes = figure.render(Format::of(&plot_path)?)?;
    sciml_data::write_atomically(&plot_path, |file| file.write_all(&bytes))?;

    let mut data = Dataset::new();
    data.insert("points", points.clone());
    data.insert("inputs", inputs);
    data.insert("outputs", outputs);
    sciml_data::write(output_directory.join("burgers.npz"), &data)?;
    println!(
        "Wrote {} and {}.",
        plot_path.display(),
        output_directory.join("burgers.npz").display()
    );
    Ok(())
}
