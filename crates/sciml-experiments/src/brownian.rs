//! §2.3 and Figure 4: a continuum model from the histograms of Brownian particles.

use gmls_pde::Discretisation;
use ndarray::{Array1, Array2, Ix2, Ix3, s};
use sciml_data::{Dataset, brownian::Brownian};
use sciml_report::{Figure, Panel, Series};

use crate::{
    error::Result,
    measurement::{ExperimentOutput, compute_relative_l2},
    options::ExperimentOptions,
};

/// The frames whose central increments are fitted. Earlier ones are too steep for a polynomial.
const FITTED_FRAMES: std::ops::Range<usize> = 11..20;

const ORDER: usize = 4;
const PLOTTED_FRAMES: [usize; 3] = [10, 40, 100];

fn extract_frames(density: &Dataset, name: &str) -> Result<Array2<f64>> {
    Ok(density.array(name)?.clone().into_dimensionality::<Ix2>()?)
}

pub fn run_experiment(options: &ExperimentOptions) -> Result<ExperimentOutput> {
    let particles = options.select_size(10_000_000, 2_000_000);
    let settings = Brownian {
        particles,
        seed: options.derive_seed(0),
        progress: options.progress.clone(),
        ..Brownian::default()
    };
    let (time_step, edges) =
        (settings.time_step, Array1::linspace(0.0, settings.size[0], settings.bins + 1));

    let training_density = extract_frames(
        &Brownian { steps: FITTED_FRAMES.end, ..settings.clone() }.simulate_particles()?.density,
        "snapshots",
    )?;
    let mesh = Discretisation::from_finite_volumes(edges.view(), true, ORDER)?;
    let scheme = mesh.learn_series(
        training_density.slice(s![FITTED_FRAMES.start - 1..=FITTED_FRAMES.end, ..]),
        time_step,
    )?;

    let test_run = Brownian { seed: options.derive_seed(1), ..settings }.simulate_particles()?;
    let (filtered, histograms) = (
        extract_frames(&test_run.density, "snapshots")?,
        extract_frames(&test_run.density, "histogram")?,
    );
    let mut predicted_density = filtered.clone();
    for frame in 1..predicted_density.nrows() {
        let next = scheme.advance_state(predicted_density.row(frame - 1), 1)?;
        predicted_density.row_mut(frame).assign(&next);
    }
    let errors = predicted_density
        .outer_iter()
        .zip(filtered.outer_iter())
        .map(|(predicted, observed)| compute_relative_l2(&predicted, &observed));

    let mut output = ExperimentOutput::default();
    output.add_measurement(
        "diffusivity",
        scheme.get_coefficients()[1],
        None,
        "The coefficient of ρ_x in the learned flux; the particles have 1",
    );
    output.add_measurement(
        "density_error",
        errors.fold(0.0, f64::max),
        None,
        "The worst relative L2 error of the density over the steps",
    );
    output.page.add_paragraph(&format!(
        "{particles} particles start in the left half of a periodic box. A conservative flux is fitted to their filtered histograms of {} bins in steps {} to {}, and then runs for {} steps against another run of the particles.",
        settings.bins, FITTED_FRAMES.start - 1, FITTED_FRAMES.end, settings.steps
    ));

    let paths = test_run.particles.array("points")?.view().into_dimensionality::<Ix3>()?;
    let clouds = [("start", paths.slice(s![0, .., ..])), ("end", paths.slice(s![-1, .., ..]))];
    let create_comparison_panel =
        |[(marker_label, marker_frames), (line_label, line_frames)]: [(&str, &Array2<f64>); 2]| {
            let create_series = |label: &str, frames: &Array2<f64>, frame: usize| {
                Series::new(
                    &format!("{label}, step {frame}"),
                    mesh.get_centres().clone(),
                    &frames.row(frame) / particles as f64,
                )
            };
            let series = PLOTTED_FRAMES.into_iter().flat_map(|frame| {
                [
                    create_series(marker_label, marker_frames, frame).with_markers(),
                    create_series(line_label, line_frames, frame),
                ]
            });
            Panel::lines(series.collect::<Vec<_>>()).axes(&["x", "density over its mean"])
        };
    let panels = [
        Panel::from_point_sets(clouds).title("Some of the particles"),
        create_comparison_panel([("histogram", &histograms), ("filtered", &filtered)])
            .title("Their density"),
        create_comparison_panel([("particles", &filtered), ("model", &predicted_density)])
            .title("The learned model"),
    ];
    output.page.add_figure(
        &Figure::new(panels),
        "Figure 4: particles, their histograms, and the continuum model.",
    )?;
    Ok(output)
}
