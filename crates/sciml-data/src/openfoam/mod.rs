//! OpenFOAM cases: the cell fields of each time directory, on the cells or on boundary patches.

mod case;
mod dictionary;
mod field;
mod mesh;

pub(crate) use case::{FoamCase, is_case};
