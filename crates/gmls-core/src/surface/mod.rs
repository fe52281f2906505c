//! Surfaces in 3D, given by points alone.
//!
//! Near each point the surface X(s, t) and any field are fitted over a tangent plane. With
//! g_ab = X_a·X_b, the surface gradient is g^ab f_b X_a, and the Laplace–Beltrami operator is
//! g^ab (f_ab − X_ab·∇f).

mod fit;
mod normals;
mod vector;

pub use self::fit::Surface;
