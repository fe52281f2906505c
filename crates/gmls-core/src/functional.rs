//! Linear functionals, defined by their action on monomials.

use std::fmt::Debug;

use ndarray::ArrayView2;
use sciml_base::periodic::compute_minimum_image;

use crate::{
    Basis, Cloud,
    error::{Error, Result, require_shape},
};

/// A linear functional at each of many sites. It can be the target functional
/// ([`Operator::Custom`]) or the sampling functional ([`Reconstruction::sampled_by`]).
///
/// ```
/// use gmls_core::{Basis, Functional};
///
/// /// The derivative along a fixed direction.
/// #[derive(Debug)]
/// struct Along(Vec<f64>);
///
/// impl Functional for Along {
///     fn apply_to_monomials(&self, _site: usize, basis: &Basis, action: &mut [f64]) {
///         for monomial in (0..basis.get_size()).filter(|&m| basis.get_degree(m) == 1) {
///             action[monomial] = self.0[monomial - 1];
///         }
///     }
/// }
/// ```
///
/// [`Operator::Custom`]: crate::Operator::Custom
/// [`Reconstruction::sampled_by`]: crate::Reconstruction::sampled_by
pub trait Functional: Debug + Send + Sync {
    /// Writes the functional's value on each monomial (x − x_site)^α, in the units of the
    /// coordinates. `action` is [output, component, monomial], and is zero on entry.
    fn apply_to_monomials(&self, site: usize, basis: &Basis, action: &mut [f64]);

    /// Whether it acts on vectors of d components, and not on scalars.
    fn takes_vectors(&self) -> bool {
        false
    }

    /// The number of outputs per site.
    fn get_output_count(&self) -> usize {
        1
    }

    /// The sites [N, d], if the functional depends on them. They are validated against the cloud.
    fn get_sites(&self) -> Option<ArrayView2<'_, f64>> {
        None
    }
}

/// Checks that the sites of a functional, if it has any, equal `positions`.
pub(crate) fn check_sites(
    functional: &dyn Functional,
    name: &'static str,
    cloud: &Cloud,
    positions: impl FnOnce() -> ndarray::Array2<f64>,
) -> Result<()> {
    let Some(sites) = functional.get_sites() else { return Ok(()) };
    let positions = positions();
    require_shape(name, positions.shape(), sites.shape())?;
    let mismatch = sites.indexed_iter().find(|&((row, axis), &site)| {
        let period = cloud.get_periods()[axis];
        let gap = compute_minimum_image(site - positions[[row, axis]], period).abs();
        gap > cloud.scale.compute_resolution(site.abs().max(period))
    });
    mismatch.map_or(Ok(()), |((row, _), _)| Err(Error::SiteMismatch { name, row }))
}
