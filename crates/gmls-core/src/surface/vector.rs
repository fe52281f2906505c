//! Vectors in 3D.

pub(super) use crate::principal_axes::{Vector, cross, normalise_vector};

pub(super) fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}
