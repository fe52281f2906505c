//! Plots, animations and pages. Throughput counts the points or rows plotted.

mod throughput;

use anyhow::{Ok, Result};
use ndarray::Array1;
use sciml_data::fields::uniform_cloud;
use sciml_report::{Cell, Figure, Format, Page, Panel, ParticleMarkers, Series, Table, animate};
use throughput::Benches;

const POINTS: usize = 20_000;
const FRAMES: usize = 10;

fn main() -> Result<()> {
    let (points, x) = (uniform_cloud(POINTS, &[1.0; 2], 0)?, Array1::linspace(0.0, 9.0, POINTS));
    let (values, wave) = (points.column(0).sin(), x.sin());
    let particles = || Panel::particles(ParticleMarkers::new(points.view(), [[0.0, 1.0]; 2]));
    let figures = [
        ("lines", Panel::lines([Series::new("u", x.view(), wave.view())])),
        ("scatter", Panel::from_point_sets([("cloud", points.view())])),
        ("field", Panel::field(points.view(), values.view(), "u")),
        ("histogram", Panel::from_histogram(values.view())),
        ("particles", particles()),
    ]
    .map(|(name, panel)| (name, Figure::new([panel])));
    let mut table = Table::new(["x", "y"]);
    points.rows().into_iter().for_each(|row| table.add_row(row.iter().copied().map(Cell::from)));
    Benches::run(|benches| {
        for (name, figure) in &figures {
            for extension in ["png", "svg"] {
                let format = Format::of(format!("figure.{extension}"))?;
                benches.add(&format!("{extension}/{name}"), POINTS, || figure.render(format));
            }
        }
        benches.add("gif/particles", FRAMES * POINTS, || {
            animate((0..FRAMES).map(|_| Figure::new([particles()])), 0.1)
        });
        benches.add("table/csv", POINTS, || Ok(table.to_csv()));
        benches.add("page/table and figure", POINTS, || {
            Page::default()
                .add_table(&table)
                .add_figure(&figures[2].1, "A field")?
                .render_html("Report")
        });
        Ok(())
    })
}
