//! Meshes with arrays on their points and cells, as VTK, XDMF and Tecplot describe them.

mod arrays;
mod pieces;

pub(crate) use arrays::{Mesh, create_axis_length_error, create_variable, unravel_index};
pub(crate) use pieces::{SharedPoints, join_pieces};
