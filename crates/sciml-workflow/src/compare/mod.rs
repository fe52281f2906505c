//! Scores of a cloud or trajectory against a reference: `sciml compare`.

mod comparison;
mod metric_inputs;
mod options;
mod plot;
mod scoring;
mod triclinic;

pub use self::{
    comparison::{Comparison, MetricScore, ScoreDetail},
    options::{CompareOptions, MetricName},
    scoring::compare_series,
};
