//! The element types of matrices.

use ndarray::LinalgScalar;
use num_complex::Complex64;

use super::backend::{Decompositions, LinalgBackend};

/// `f64` or `Complex64`.
pub trait Number:
    LinalgScalar + faer::traits::ComplexField<Real = f64> + bytemuck::Pod + From<f64> + Send + Sync
{
    /// Converts to a complex number.
    fn to_complex(self) -> Complex64;

    /// Converts from a complex number. A real type drops the imaginary part.
    fn from_complex(value: Complex64) -> Self;

    /// The routines of `backend` for this type.
    fn select_decompositions(backend: &dyn LinalgBackend) -> &dyn Decompositions<Self>;
}

impl Number for f64 {
    fn to_complex(self) -> Complex64 {
        self.into()
    }

    fn from_complex(value: Complex64) -> Self {
        value.re
    }

    fn select_decompositions(backend: &dyn LinalgBackend) -> &dyn Decompositions<Self> {
        backend
    }
}

impl Number for Complex64 {
    fn to_complex(self) -> Complex64 {
        self
    }

    fn from_complex(value: Complex64) -> Self {
        value
    }

    fn select_decompositions(backend: &dyn LinalgBackend) -> &dyn Decompositions<Self> {
        backend
    }
}
