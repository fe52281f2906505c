//! `sciml simulate`.

mod arguments;
mod brownian;
mod cylinder;
mod fields;
mod liquid;
mod output;

pub use self::{arguments::SimulateArguments, cylinder::SolverChoice};
