//! Clouds in two or three dimensions on which a ball is the wrong neighbourhood: stretched cells,
//! thin walls, surfaces, scan lines and densely sampled walls.
//!
//! [`CloudShape::detect`] recognises them. `docs/mathematics.md` describes the methods.

mod columns;
mod field;
mod layers;
mod mesh;
mod neighbourhoods;
mod shape;
mod stencil;
mod stretched;
mod surfaces;
mod thinning;

pub use self::{
    field::{FramedEstimates, FramedField},
    mesh::MeshGraph,
    neighbourhoods::LocalFrames,
    shape::CloudShape,
};
