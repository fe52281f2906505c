//! The models that learn nothing, and that every other must beat.

use ndarray::Array2;

use super::{Forecaster, Motion, Recent};
use crate::{Result, Saved};

/// A model that keeps a fixed fraction of the velocity, in both directions of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trivial {
    /// Every particle stays where it is.
    Persistence,
    /// Every particle repeats its last displacement.
    ConstantVelocity,
}

impl Forecaster for Trivial {
    fn name(&self) -> &'static str {
        match self {
            Self::Persistence => "persistence",
            Self::ConstantVelocity => "constant-velocity",
        }
    }

    fn fit(&mut self, _: &[Motion], _: &[Motion]) -> Result<()> {
        Ok(())
    }

    fn advance(&self, recent: &Recent) -> Result<Array2<f64>> {
        Ok(&recent.velocity() * f64::from(*self == Self::ConstantVelocity))
    }

    fn predict_backward_displacement(&self, reversed: &Recent) -> Result<Array2<f64>> {
        self.advance(reversed)
    }

    fn to_saved(&self) -> Result<Saved> {
        Saved::new(self.name(), &())
    }

    fn from_saved(saved: &Saved) -> Result<Self> {
        let is_persistence = saved.get_model_name() == Self::Persistence.name();
        let model = if is_persistence { Self::Persistence } else { Self::ConstantVelocity };
        saved.description(model.name()).map(|()| model)
    }
}
