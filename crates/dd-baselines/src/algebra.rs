//! The linear algebra backend of this build, and DMD on it.

use sciml_dmd::GenericDmd;
#[cfg(not(feature = "lapack"))]
pub(crate) use sciml_dmd::linalg::Faer as SelectedBackend;
#[cfg(feature = "torch")]
pub(crate) use sciml_dmd::linalg::multiply_into as multiply;

#[cfg(feature = "lapack")]
pub(crate) use crate::lapack::Lapack as SelectedBackend;

/// The options of a dynamic mode decomposition. With the feature `lapack` its matrix decompositions
/// are LAPACK's; otherwise it is [`sciml_dmd::Dmd`].
pub type Dmd = GenericDmd<SelectedBackend>;
