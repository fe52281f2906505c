//! Tests of gmls-core against closed forms, brute force and finite differences.

mod accuracy;
mod bad_input;
mod damped;
mod duplicate_points;
mod fixtures;
mod functionals;
mod gradients;
mod hard_clouds;
mod progress;
mod search;
mod stencils;
mod surfaces;
