//! Derivatives of a field on scattered points: `sciml derive`.

mod analysis;
mod cache;
mod composite;
mod derivatives;
mod domain;
mod estimation;
mod evaluation;
mod fit;
mod grid;
mod layout;
mod options;
mod series;
mod space;
mod time_derivatives;
mod window;

pub use self::{
    derivatives::{Derivatives, OperatorOutput},
    estimation::FitReport,
    fit::compute_derivatives,
    options::{DeriveOperator, DeriveOptions},
    series::{DeriveReport, write_derivatives},
};
