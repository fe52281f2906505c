#![doc = include_str!("../README.md")]

mod derivatives;
mod design_matrix;
mod equation;
mod error;
mod grid;
mod holdout;
mod implicit_euler;
mod learner;
mod model;
mod outflow_boundary;
mod regression;
mod selection;
mod stepping;
mod strong_form;
mod terms;
mod time_integration;
mod weak_form;

pub use gmls_core::{self, ndarray};
pub use sciml_base::Progress;

pub use crate::{
    equation::Equation,
    error::{Error, Result},
    holdout::HoldoutSplit,
    learner::{Fit, Learner, rates},
    model::{EquationKind, Model},
    stepping::{Discretisation, Stepper},
    terms::{Factor, MAX_TERMS, Map, Term},
};
