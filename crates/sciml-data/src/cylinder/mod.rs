//! Steady flow along x past a cylinder of radius 1 at the origin, in a fluid of density 1.
//!
//! ```
//! use sciml_data::cylinder::Solver;
//!
//! let flow = Solver::BuiltIn.solve_flow(20.0)?;
//! assert!((flow.drag_coefficient - 2.0).abs() < 0.06);
//! assert_eq!(flow.points.dim(), flow.velocity.dim());
//! # Ok::<(), sciml_data::Error>(())
//! ```
//!
//! [`Flows`] generates a data set of velocities, labelled with their drag.

mod banded;
mod flows;
mod laminar;
mod near_field;
mod openfoam;
mod polar;
mod solution;

pub use flows::{Flows, Solver, nondimensionalise_velocities};
pub use near_field::select_near_field;
pub use openfoam::OpenFoam;
pub use solution::CylinderFlow;
