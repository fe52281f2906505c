//! Seeded clouds, and random fields whose derivatives are exact.
//!
//! ```
//! use sciml_data::fields::{RandomFields, jittered_grid};
//!
//! let points = jittered_grid(&[20, 20], &[1.0, 1.0], 0.5, 1)?;
//! let fields = RandomFields::new(8, &[1.0, 1.0], 0.1, 2)?;
//! assert_eq!(fields.values(points.view())?.dim(), (8, 400));
//! assert_eq!(fields.compute_gradient(points.view())?.dim(), (8, 400, 2));
//! # Ok::<(), sciml_data::Error>(())
//! ```

mod clouds;
mod gaussian;
mod operators;

pub use clouds::{generate_uneven_edges, jittered_grid, uniform_cloud};
pub use gaussian::RandomFields;
pub use operators::{FieldOperator, OperatorSamples};
