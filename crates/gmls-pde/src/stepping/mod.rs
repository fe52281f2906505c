//! Implicit Euler schemes whose operator is learned (§2.2 of the GMLS-Nets paper).
//!
//! (uⁿ⁺¹ − uⁿ)/Δt = L[uⁿ⁺¹], where L = Σ ξₖ ∂ᵏ for finite differences, and the divergence of that
//! flux for finite volumes. Fitting ξ to a whole step compensates for the error of the step itself.

mod discretisation;
mod learning;
mod least_distance;
mod stability;
mod stepper;

pub use self::{discretisation::Discretisation, stepper::Stepper};
