//! Dense linear algebra on real and complex `ndarray` matrices, on the calling thread.
//!
//! Products use faer, which selects its instruction set at run time. Singular value and eigenvalue
//! decompositions use a [`LinalgBackend`].

mod backend;
mod decompositions;
mod elementwise;
mod number;
mod product;

pub use self::{
    backend::{Decompositions, Eigenpairs, Faer, LinalgBackend, Svd},
    decompositions::compute_symmetric_pseudoinverse,
    elementwise::{compute_squared_norm, scale_rows},
    number::Number,
    product::{compute_product, multiply_into},
};
pub(crate) use self::{
    decompositions::{RANK_TOLERANCE, compute_left_eigenpairs, compute_lq},
    elementwise::{compute_adjoint, compute_vector_norm, convert_to_complex},
    product::{add_product_with_adjoint, compute_adjoint_product},
};
