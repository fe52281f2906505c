//! The numbers, notes and report section that one experiment produces.

use ndarray::{ArrayRef, Axis, Dimension};
use sciml_benchmark::NoteCallback;
use sciml_report::Page;

/// One number that an experiment measured.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Measurement {
    /// Its name, unique among all experiments.
    pub name: String,
    /// Its value.
    pub value: f64,
    /// The value in the paper or in its authors' notebooks, which comes from their own setup.
    pub paper_value: Option<f64>,
    /// What it measures.
    pub description: String,
}

#[derive(Default)]
pub(crate) struct ExperimentOutput {
    pub measurements: Vec<Measurement>,
    pub notes: Vec<String>,
    /// The method and the figures.
    pub page: Page,
}

impl ExperimentOutput {
    pub fn add_measurement(
        &mut self,
        name: &str,
        value: f64,
        paper_value: Option<f64>,
        description: &str,
    ) {
        let (name, description) = (name.into(), description.into());
        self.measurements.push(Measurement { name, value, paper_value, description });
    }

    pub fn add_note(&mut self, note: String, callback: &NoteCallback) {
        callback.send_note(&note);
        self.notes.push(note);
    }
}

/// The error over whole arrays. A diverged model gets infinity, since `f64::max` would skip a NaN.
pub(crate) fn compute_relative_l2<D: Dimension>(
    predicted: &ArrayRef<f64, D>,
    exact: &ArrayRef<f64, D>,
) -> f64 {
    let [predicted, exact] = [predicted, exact].map(|array| array.flatten().insert_axis(Axis(1)));
    metrics::relative_l2(&predicted, &exact).unwrap_or(f64::INFINITY)
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::compute_relative_l2;

    #[test]
    fn diverged_frame_has_infinite_error() {
        let exact = array![3.0, 4.0];
        for diverged in [f64::INFINITY, f64::NAN] {
            let errors =
                [exact.clone(), array![3.0, diverged]].map(|u| compute_relative_l2(&u, &exact));
            assert_eq!(errors, [0.0, f64::INFINITY]);
        }
    }
}
