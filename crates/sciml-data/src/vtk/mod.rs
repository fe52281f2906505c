//! VTK's legacy and XML formats.
//!
//! These parsers replace `vtkio` so that every size in a header is checked against the file before
//! allocation, and so that the vertex cells of a particle file are not decoded.

mod binary_data;
pub(crate) mod composite;
mod image;
pub(crate) mod legacy;
pub(crate) mod pvd;
mod writer;
pub(crate) mod xml;

pub(crate) use writer::{VtiWriter, VtuWriter};
