//! The element types of the kernels.

use fearless_simd::SimdFloatElement;
use sciml_base::Real;
use sciml_train::tch::kind::Element;

/// `f32` or `f64`, with the traits that ndarray, tch and the SIMD library require.
pub(crate) trait KernelFloat: Real + Element + SimdFloatElement {}

impl KernelFloat for f32 {}
impl KernelFloat for f64 {}
