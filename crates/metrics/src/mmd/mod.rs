//! Maximum mean discrepancy.

mod direct;
mod estimates;
mod kernel;
mod permutation;
mod quadrature;
mod torus;

pub use estimates::{Mmd, mmd};
pub use kernel::Kernel;
pub use permutation::{PermutationTest, mmd_test};
