//! Forecasts beside the truth: animations, trajectories, histograms and matchings.

use dd_baselines::{Boundary, Motion};
use metrics::{Cost, Estimate, optimal_transport};
use ndarray::{Array1, Array3, ArrayView3, Axis, Ix3, aview1, s};
use sciml_report::{Figure, Page, Panel, ParticleMarkers, Series, Table, animate};

use super::{
    format::{format_number, format_percentage, to_cell_or_dash},
    view::ReportView,
};
use crate::{
    error::Error,
    models::ModelFamily,
    plan::ENSEMBLE,
    results::ResultRow,
    scores::WholeRunScore,
    scoring::{MAX_ANIMATION_FRAMES, create_masked_cloud},
};

/// The number of models beside the truth in an animation, and in the trajectory plots.
const MAX_ANIMATED_MODELS: usize = 2;
const MAX_PLOTTED_MODELS: usize = 8;
/// More paths than these overlap.
const MAX_PLOTTED_PATHS: usize = 90;
/// Markers of this radius, in particle spacings, cover a liquid without gaps.
const MARKER_RADIUS: f64 = 0.55;

/// A model's name and its frames [T, N, d].
type NamedFrames<'a> = (&'a str, Array3<f64>);

struct PlottedRun<'a> {
    view: &'a ReportView<'a>,
    motion: &'a Motion,
    bounds: [[f64; 2]; 2],
    name: &'a str,
    frame_offset: usize,
}

/// An array that the scoring job stored. If its file is missing, only its plot is omitted.
fn load_stored_array(row: &ResultRow, name: &str) -> Option<ndarray::ArrayD<f64>> {
    Some(sciml_data::read(&row.as_finished()?.frames_file).ok()?.remove(name).ok()?.values)
}

fn load_forecasts<'a>(
    rows: impl Iterator<Item = &'a ResultRow<'a>>,
    name: &str,
    max_count: usize,
) -> Vec<NamedFrames<'a>> {
    let load_row = |row: &'a ResultRow| {
        Some((row.get_name(), load_stored_array(row, name)?.into_dimensionality::<Ix3>().ok()?))
    };
    let has_finite_values = |(_, frames): &NamedFrames| frames.iter().any(|x| x.is_finite());
    rows.filter(|row| row.get_name() != ENSEMBLE)
        .filter_map(load_row)
        .filter(has_finite_values)
        .take(max_count)
        .collect()
}

impl<'a> PlottedRun<'a> {
    fn new(view: &'a ReportView) -> Self {
        let data = view.results.data;
        let (motion, info) =
            (&data.motions[data.get_plotted_run()], &data.runs[data.get_plotted_run()]);
        let extent = motion.compute_bounds();
        let bounds = [0, 1].map(|axis| match motion.boundaries().get(axis) {
            Some(&(Boundary::Walls(low, high) | Boundary::Periodic(low, high))) => [low, high],
            Some(Boundary::Open) => extent[axis],
            None => [0.0, 0.0],
        });
        Self { view, motion, bounds, name: &info.name, frame_offset: info.frame_offset }
    }

    fn load_truth(&self, frames: &[usize]) -> Result<NamedFrames<'a>, Error> {
        let shape =
            (frames.len(), self.motion.get_particle_count(), self.motion.boundaries().len());
        let mut positions = Array3::zeros(shape);
        for (mut row, &frame) in positions.outer_iter_mut().zip(frames) {
            row.assign(&self.motion.get_frame(frame)?);
        }
        Ok(("truth", positions))
    }

    /// The frames of the plotted rollout.
    fn list_rollout_frames(&self) -> Vec<usize> {
        let data = self.view.results.data;
        (1..=data.horizon).map(|step| data.get_plotted_start_frame() + step).collect()
    }

    fn render_animation(
        &self,
        frames: &[usize],
        models: Vec<NamedFrames>,
        seconds_per_frame: f64,
    ) -> Result<Vec<u8>, Error> {
        let sequences = Vec::from_iter([self.load_truth(frames)?].into_iter().chain(models));
        let radius = MARKER_RADIUS * self.view.spacing.unwrap_or(0.0);
        let create_figure = |index: usize| {
            let panels = sequences.iter().map(|(name, positions)| {
                let particles =
                    ParticleMarkers::new(positions.index_axis(Axis(0), index), self.bounds)
                        .with_radius(radius);
                Panel::particles(particles)
                    .title(&format!("{name}, frame {}", self.frame_offset + frames[index]))
            });
            Figure::new(panels).with_compact_layout()
        };
        Ok(animate(
            (0..frames.len())
                .step_by(frames.len().div_ceil(MAX_ANIMATION_FRAMES))
                .map(create_figure),
            seconds_per_frame,
        )?)
    }

    /// The paths of the particles `ids`, interrupted where they cross a periodic boundary.
    fn plot_paths(&self, name: &str, frames: ArrayView3<f64>, ids: &[usize]) -> Panel<'static> {
        let periods = self.motion.get_periods();
        let create_series = |&id: &usize| {
            let [mut x, y] = [0, 1].map(|axis| frames.slice(s![.., id, axis]).to_owned());
            for step in 1..x.len() {
                let compute_jump =
                    |axis: usize| (frames[[step, id, axis]] - frames[[step - 1, id, axis]]).abs();
                if (0..2)
                    .any(|axis| periods[axis] > 0.0 && compute_jump(axis) > periods[axis] / 2.0)
                {
                    x[step] = f64::NAN;
                }
            }
            Series::new("", x, y)
        };
        Panel::lines(ids.iter().map(create_series)).with_bounds(self.bounds).title(name)
    }
}

pub fn add_animations(view: &ReportView, page: &mut Page) -> Result<(), Error> {
    let (plotted_run, iter_ranked) = (PlottedRun::new(view), || view.ranked.iter().copied());
    let best = load_forecasts(iter_ranked(), "rollout", MAX_ANIMATED_MODELS);
    if best.is_empty() {
        return Ok(());
    }
    let caption = format!("The best models over the scored horizon, on {}.", plotted_run.name);
    page.add_heading("Truth and prediction").add_animation(
        &plotted_run.render_animation(&plotted_run.list_rollout_frames(), best, 0.15)?,
        &caption,
    );

    let (local, others): (Vec<_>, Vec<_>) =
        iter_ranked().partition(|row| row.get_family() == Some(ModelFamily::Local));
    let whole_runs =
        load_forecasts(local.into_iter().chain(others), "whole_run", MAX_ANIMATED_MODELS);
    let Some(frames) = iter_ranked()
        .find_map(|row| load_stored_array(row, "frames"))
        .filter(|_| !whole_runs.is_empty())
    else {
        return Ok(());
    };
    let frames = Vec::from_iter(frames.iter().map(|&frame| frame as usize));
    let caption =
        "The whole run from its first frames, with nothing given but new and driven particles.";
    page.add_animation(&plotted_run.render_animation(&frames, whole_runs, 0.15)?, caption);
    let rows = iter_ranked().filter_map(|row| Some((row, &row.get_scores()?.whole_runs)));
    let rows = Vec::from_iter(rows.filter(|(_, runs)| !runs.is_empty()));
    let heading = format!("Over {} steps", rows.first().map_or(0, |(_, runs)| runs[0].steps));
    let mut table =
        Table::new([&*heading].into_iter().chain(rows.iter().map(|(row, _)| row.get_name())));
    let outside = rows
        .iter()
        .map(|(row, _)| to_cell_or_dash(row.compute_fraction_outside().map(format_percentage)));
    table.add_row(["Particles outside the box".into()].into_iter().chain(outside));
    let estimate_final_w1 = |runs: &[WholeRunScore]| {
        Estimate::from_samples(runs.iter().map(|run| run.w1.unwrap_or(f64::INFINITY)))
    };
    let ends = rows.iter().map(|(_, runs)| {
        to_cell_or_dash(estimate_final_w1(runs).map(|estimate| format_number(estimate.mean)))
    });
    table.add_row(["OT in the last frame".into()].into_iter().chain(ends));
    page.add_table(&table);
    if rows.iter().any(|(row, _)| {
        row.get_family() == Some(ModelFamily::Local) && row.compute_fraction_outside().is_some()
    }) {
        page.add_paragraph("The local models' integrator stops particles at the walls, so judge those models by the OT and by eye.");
    }
    Ok(())
}

pub fn add_error_histograms(view: &ReportView, page: &mut Page) -> Result<(), Error> {
    page.add_heading("Where the errors lie");
    let create_histogram = |(index, (title, x_label)): (usize, (&str, &str))| {
        let outlines =
            view.ranked.iter().filter(|row| row.get_name() != ENSEMBLE).filter_map(|row| {
                let label = if index == 0 { row.get_name() } else { "" };
                Some(view.assign_colour(
                    row.get_name(),
                    Series::from_log_histogram(
                        label,
                        aview1(&row.get_scores()?.error_distributions[index]),
                    ),
                ))
            });
        Panel::lines(outlines).with_log_x().title(title).axes(&[x_label, "fraction"])
    };
    let titles = [
        ("Uniform: each particle", "squared error"),
        ("Row-wise: each frame", "MSE"),
        ("Supremum: each frame's worst particle", "distance"),
    ];
    let histograms =
        Figure::new(titles.into_iter().enumerate().map(create_histogram)).with_compact_layout();
    page.add_figure(&histograms, "Histograms of the errors of one step.")?;
    Ok(())
}

/// The particles' paths over the plotted rollout, and the optimal matchings in its last frame.
pub fn add_paths_and_matchings(view: &ReportView, page: &mut Page) -> Result<(), Error> {
    let plotted_run = PlottedRun::new(view);
    let (frames, models) = (
        plotted_run.list_rollout_frames(),
        load_forecasts(view.ranked.iter().copied(), "rollout", MAX_PLOTTED_MODELS),
    );
    let last = frames[frames.len() - 1];
    let scored = plotted_run.motion.predicted(last);
    let ids = Vec::from_iter((0..scored.len()).filter(|&id| scored[id]));
    if models.is_empty() || ids.is_empty() || plotted_run.motion.boundaries().len() < 2 {
        return Ok(());
    }
    let truth = plotted_run.load_truth(&frames)?;
    let plotted_ids =
        Vec::from_iter(ids.iter().copied().step_by(ids.len().div_ceil(MAX_PLOTTED_PATHS)));
    let paths = [&truth]
        .into_iter()
        .chain(&models)
        .map(|(name, positions)| plotted_run.plot_paths(name, positions.view(), &plotted_ids));
    let (first, end) = (plotted_run.frame_offset + frames[0], plotted_run.frame_offset + last);
    let caption = format!(
        "The paths of {} particles of {} over frames {first} to {end}, in the same colours.",
        plotted_ids.len(),
        plotted_run.name
    );
    page.add_figure(&Figure::new(paths).with_compact_layout(), &caption)?;

    // The best model is compared with DMD, or without DMD with the worst plotted model.
    let other = models[1..].iter().find(|(name, _)| *name == "dmd").or(models[1..].last());
    let select_last_frame =
        |positions: &Array3<f64>| positions.slice(s![-1, .., ..]).select(Axis(0), &ids);
    let (truth, mask, mut matchings) =
        (select_last_frame(&truth.1), vec![true; ids.len()], Vec::new());
    for (name, positions) in [&models[0]].into_iter().chain(other) {
        let predicted = select_last_frame(positions);
        let [from, to] = [predicted.view(), truth.view()]
            .map(|points| create_masked_cloud(plotted_run.motion, points, &mask));
        let Ok(transport) = optimal_transport(&from, &to, Cost::Euclidean) else { continue };
        let ends = transport.compute_segments(from, to)?;
        let (from, to): (Vec<_>, Vec<_>) =
            transport.plan.iter().map(|entry| (entry.from, entry.to)).unzip();
        let matched_ids =
            [from, to].map(|rows| Array1::from_iter(rows.iter().map(|&row| ids[row] as f64)));
        matchings.push((
            format!("{name}: OT {}", format_number(transport.distance)),
            *name,
            ends,
            matched_ids,
        ));
    }
    let pairs = matchings.iter().map(|(title, name, [from, to], _)| {
        Panel::from_matching([("truth", to.view()), (*name, from.view())], from.view(), to.view())
            .title(title)
    });
    let matrices = matchings.iter().map(|(_, name, _, [from, to])| {
        let dots = Panel::lines([Series::new("", to.view(), from.view()).with_markers()]);
        dots.title(&format!("{name}: the assignment matrix"))
            .axes(&["true particle", "predicted particle"])
    });
    if !matchings.is_empty() {
        let caption = format!(
            "The optimal matchings in frame {end}. A dot off the diagonal is a particle matched to another true particle."
        );
        page.add_figure(&Figure::new(pairs.chain(matrices)), &caption)?;
    }
    Ok(())
}
