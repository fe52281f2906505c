//! The options of an encoder.

use std::sync::Arc;

use gmls_core::{Functional, Gmls};

use crate::Backend;

/// How a field is turned into features at each target.
///
/// By default the features are the coefficients a(u) of the local polynomial in (x − target)/ε.
/// Like the taps of a convolution they all have about the field's magnitude, and their receptive
/// field is the neighbourhood.
#[derive(Clone, Debug)]
pub struct Encoding {
    pub(crate) gmls: Gmls,
    /// The maximum degree and the length scale.
    pub(crate) derivatives: Option<(usize, f64)>,
    pub(crate) sampling: Option<Arc<dyn Functional>>,
    pub(crate) backend: Backend,
}

impl Encoding {
    /// Fits polynomials of this degree, with the default kernel and support.
    pub fn order(order: usize) -> Self {
        Self::new(Gmls::order(order))
    }

    /// Fits with any order, kernel, support and space. In a space of vectors, each d successive
    /// channels are one field.
    pub fn new(gmls: Gmls) -> Self {
        Self { gmls, derivatives: None, sampling: None, backend: Backend::default() }
    }

    /// Makes the features ℓ^|α| ∂^α u / α! for |α| up to `degree`, with ℓ this `length`. They do
    /// not depend on ε, so a map of them is one operator on uneven clouds and on clouds of any
    /// density. Choose ℓ near the distance over which the field varies. Degree 0 interpolates.
    #[must_use]
    pub fn derivatives(self, degree: usize, length: f64) -> Self {
        Self { derivatives: Some((degree, length)), ..self }
    }

    /// Treats each sample as this functional of the field, such as a cell average or a face flux.
    #[must_use]
    pub fn sampled_by(self, functional: impl Functional + 'static) -> Self {
        Self { sampling: Some(Arc::new(functional)), ..self }
    }

    /// Sets the backend.
    #[must_use]
    pub fn with_backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }
}
