//! The plot of a fit.

use std::{collections::BTreeMap, path::Path};

use ndarray::{Array1, Array3, ArrayView1, Axis, s};
use sciml_report::{Panel, Series};

use super::{Domain, LearnReport, learned::HeldOutPredictions};
use crate::{Result, output::write_panels};

/// The plot of predicted against expected values shows about this many.
const PLOTTED_VALUE_COUNT: usize = 5000;

impl LearnReport {
    /// Plots the held-out fit, and a network's losses, as `.png` or `.svg`.
    ///
    /// # Errors
    /// If the format is unknown or the file cannot be written.
    pub fn write_plot(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut panels = match &self.held_out {
            Some(HeldOutPredictions::Values { expected, predicted, label }) => {
                plot_values(&self.domain, [expected, predicted], label)
            }
            Some(HeldOutPredictions::Classes(pairs)) => vec![plot_accuracy_by_class(pairs)],
            None => Vec::new(),
        };
        if let Some(report) = &self.network {
            let losses =
                [("training", &report.training_losses), ("validation", &report.validation_losses)];
            let curves = losses.into_iter().filter(|(_, losses)| !losses.is_empty()).map(
                |(name, losses)| {
                    let epochs = Array1::range(1.0, losses.len() as f64 + 0.5, 1.0);
                    Series::new(name, epochs, ArrayView1::from(losses))
                },
            );
            panels
                .push(Panel::lines(curves).with_log_y().title("Training").axes(&["epoch", "loss"]));
        }
        write_panels(path.as_ref(), panels)
    }
}

/// The first output of one held-out sample, and all predicted values against the expected ones.
fn plot_values<'a>(
    domain: &'a Domain,
    values: [&'a Array3<f64>; 2],
    label: &str,
) -> Vec<Panel<'a>> {
    let axis_names = domain.axes.list_varying_names();
    let points = domain.targets.as_ref().unwrap_or(&domain.points).view();
    let [expected, predicted] = values.map(|values| values.slice(s![0, .., 0]));
    let mut panels = if expected.len() != points.nrows() {
        vec![]
    } else if points.ncols() == 1 {
        let x = points.index_axis_move(Axis(1), 0);
        let curves = [
            Series::new("data", x, expected).with_markers(),
            Series::new("model", x, predicted).with_sorted_x(),
        ];
        vec![Panel::lines(curves).title("A held-out sample").axes(&[&axis_names[0], label])]
    } else {
        let plot_field =
            |(title, values)| Panel::field(points, values, label).title(title).axes(&axis_names);
        [("A held-out sample", expected), ("The model", predicted)].map(plot_field).into()
    };
    let stride = values[0].len().div_ceil(PLOTTED_VALUE_COUNT).max(1);
    let [expected, predicted] =
        values.map(|all| Array1::from_iter(all.iter().step_by(stride).copied()));
    let scatter = Panel::lines([Series::new("", expected, predicted).with_markers()]);
    panels.push(scatter.title("All held-out samples").axes(&["data", "model"]));
    panels
}

fn plot_accuracy_by_class<'a>(pairs: &[(i64, i64)]) -> Panel<'a> {
    let mut counts = BTreeMap::<i64, (f64, f64)>::new();
    for &(expected, predicted) in pairs {
        let (correct, total) = counts.entry(expected).or_default();
        (*correct, *total) = (*correct + f64::from(predicted == expected), *total + 1.0);
    }
    let classes: Array1<f64> = counts.keys().map(|&class| class as f64).collect();
    let accuracies: Array1<f64> = counts.values().map(|(correct, total)| correct / total).collect();
    let panel = Panel::lines([Series::new("", classes, accuracies).with_markers()]);
    panel.title("Held-out samples").axes(&["class", "accuracy"])
}
