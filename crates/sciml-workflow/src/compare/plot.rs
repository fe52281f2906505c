//! The plot of the optimal matching and of the errors.

use std::path::Path;

use metrics::Cost;
use ndarray::{Array1, Axis};
use sciml_report::{Panel, Series};

use super::{Comparison, ScoreDetail};
use crate::{Result, output::write_panels};

impl Comparison {
    /// Plots the optimal matching and the errors of the last frame with points, as `.png` or `.svg`.
    ///
    /// # Errors
    /// If the format is unknown or the file cannot be written.
    pub fn write_plot(&self, path: impl AsRef<Path>) -> Result<()> {
        let (aligned, is_present) = (&self.inputs.aligned, &self.inputs.is_present);
        let has_points = |&frame: &usize| {
            is_present.iter().all(|flags| flags.row(frame).iter().any(|&flag| flag))
        };
        let frame = (0..is_present[0].nrows()).rfind(has_points).unwrap_or(0);
        let suffix = if aligned.is_series { format!(" in frame {frame}") } else { String::new() };
        let [first, second] = self.inputs.to_clouds(frame);

        let computed = self.scores.iter().rev().find_map(|score| match &score.detail {
            ScoreDetail::Transport(plan) => {
                Some((score.metric.as_str().to_uppercase(), plan.clone()))
            }
            _ => None,
        });
        let (cost_name, transport) = match computed {
            Some(computed) => computed,
            None => {
                ("W2".into(), metrics::optimal_transport(&first, &second, Cost::SquaredEuclidean)?)
            }
        };
        let [starts, ends] = transport.compute_segments(&first, &second)?;
        let lengths = (&ends - &starts).map_axis(Axis(1), |offset| offset.dot(&offset).sqrt());

        let (reference, errors): (_, Array1<f64>) = if aligned.pairing_mismatch.is_none() {
            (
                "counterpart",
                metrics::compute_point_errors(first, second)?.into_iter().flatten().collect(),
            )
        } else {
            let nearest = metrics::nearest_distances(first, second)?;
            let distances = nearest.iter_first_to_second().chain(nearest.iter_second_to_first());
            ("nearest point of the other set", distances.map(|(_, distance)| distance).collect())
        };

        let point_sets = [0, 1].map(|index| {
            let (side, flags) = (&aligned.sides[index], is_present[index].row(frame));
            let rows = Vec::from_iter((0..flags.len()).filter(|&row| flags[row]));
            let file_name = Path::new(&side.name).file_name().unwrap_or_default().display();
            let points = side.coordinates.index_axis(Axis(0), frame).select(Axis(0), &rows);
            (format!("{}: {file_name}", ["A", "B"][index]), points)
        });
        let point_sets =
            point_sets.each_ref().map(|(label, points)| (label.as_str(), points.view()));
        let mut panels = vec![
            Panel::from_matching(point_sets, starts.view(), ends.view())
                .title(&format!("{cost_name} matching{suffix}")),
            Panel::from_histogram(lengths.view())
                .title(&format!("Lengths of the matches{suffix}"))
                .axes(&["distance", "matches"]),
            Panel::from_histogram(errors.view())
                .title(&format!("Distance to the {reference}{suffix}"))
                .axes(&["distance", "points"]),
        ];
        if aligned.is_series {
            let curves = self.scores.iter().filter_map(|score| {
                let ScoreDetail::PerFrame(values) = &score.detail else { return None };
                let frames = Array1::range(0.0, values.len() as f64, 1.0);
                let values =
                    Array1::from_iter(values.iter().map(|value| value.unwrap_or(f64::NAN)));
                Some(Series::new(score.metric.as_str(), frames, values))
            });
            let panel = Panel::lines(curves).with_log_y();
            panels.push(panel.title("Metrics by frame").axes(&["frame", "value"]));
        }
        write_panels(path.as_ref(), panels)
    }
}
