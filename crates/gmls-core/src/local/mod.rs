//! The weighted least-squares problem of eight targets, one per lane.
//!
//! With pⱼ the action of sample j on the basis and wⱼ its weight, M = Σⱼ wⱼ pⱼ pⱼᵀ and the
//! coefficients are a = M⁻¹ Σⱼ wⱼ pⱼ uⱼ (Trask, Patel, Gross and Atzberger 2019, eq. 1 to 3).

pub(crate) mod patch;
pub(crate) mod quality;
mod solver;

pub(crate) use self::solver::LocalSolver;
pub use self::solver::REFINEMENT_THRESHOLD;
