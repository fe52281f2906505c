//! Equations from snapshots by the weak form: −∫∫ φ_t u = Σ cₖ ∫∫ φ Tₖ[u] for compact test
//! functions φ, with as many derivatives as possible moved onto φ. The integrals average out noise,
//! and need no rate at any single time.

mod cross_validation;
mod discovery;
mod integrals;
mod integration_by_parts;
mod system;
mod test_functions;

pub(crate) use self::discovery::Snapshots;
