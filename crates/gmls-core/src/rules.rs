//! The rules of a fit as plain data, for solvers on other hardware such as `gmls-gpu`.

use crate::{
    Basis, Gmls, Kernel, Progress, Result, Space, Support, reference_pivots::ReferencePivots,
    space::SpaceBasis,
};
pub use crate::{
    coordinates::{CoordinateScale, MAX_COORDINATE, check_coordinates},
    fallback::GROWTH_FACTOR,
    local::{
        REFINEMENT_THRESHOLD,
        quality::{
            GOOD_QUALITY, MIN_ADAPTIVE_QUALITY, MIN_FIXED_RADIUS_QUALITY, SINGULARITY_THRESHOLD,
        },
    },
    neighbours::compute_squared_limit,
    operator::OperatorMatrix,
    stencils::list_damping_terms,
    sweep::VOID_DISTANCE_FRACTION,
};

/// A validated [`Gmls`] on point values of scalars.
#[derive(Clone, Debug)]
pub struct FitRules {
    /// The monomials.
    pub basis: Basis,
    /// The weight function.
    pub kernel: Kernel,
    /// Never [`Support::Adaptive`], which is resolved to [`Support::Nearest`].
    pub support: Support,
    /// Per monomial: the reciprocal of the minimum good Cholesky pivot at unit total weight.
    pub inverse_pivots: Vec<f64>,
    /// Total weight above this does not raise the pivots' thresholds.
    pub typical_weight: f64,
    /// Whether an unsolved target is never an error.
    pub allow_unsolved: bool,
    /// Receives the count of fitted targets.
    pub progress: Progress,
}

impl Gmls {
    /// The rules for `point_count` points; `None` unless the space is [`Space::Scalar`].
    ///
    /// # Errors
    /// If the order, the kernel or the neighbour count is invalid.
    pub fn resolve_rules(&self, dimension: usize, point_count: usize) -> Result<Option<FitRules>> {
        if self.space != Space::Scalar {
            return Ok(None);
        }
        let basis = Basis::new(dimension, self.order)?;
        let doubled = Basis::new_unchecked(dimension, 2 * self.order);
        self.kernel.validate_profile()?;
        let space = SpaceBasis::new(Space::Scalar, &basis, &doubled);
        let ReferencePivots { inverse_pivots, typical_weight } =
            ReferencePivots::new(&doubled, &space, &self.kernel);
        let nearest = self.support.resolve_nearest(basis.get_size(), dimension, point_count)?;
        Ok(Some(FitRules {
            support: match nearest {
                Some((count, factor)) => Support::Nearest { count, factor },
                None => self.support.clone(),
            },
            basis,
            kernel: self.kernel.clone(),
            inverse_pivots,
            typical_weight,
            allow_unsolved: self.allow_unsolved,
            progress: self.progress.clone(),
        }))
    }
}
