//! Stored stencils: an operator as a sparse matrix.

mod apply;
mod build;
mod damped;
mod export;
mod matrix;
mod serialization;
mod storage;

pub use self::{
    damped::{DampedStencils, list_damping_terms},
    export::Csr,
    matrix::Stencils,
};
