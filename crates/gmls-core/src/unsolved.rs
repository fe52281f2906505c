//! Targets without a fit.

use serde::{Deserialize, Serialize};

/// Why a target has no fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum UnsolvedCause {
    /// It has fewer neighbours than there are unknowns.
    TooFewNeighbours,
    /// Its neighbours lie too close to a line, curve or surface, or in one distant cluster.
    Degenerate,
    /// It lies outside the samples or in a hole, and no nearby sample's support covers it.
    Outside,
}

/// A target without a fit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnsolvedTarget {
    /// The target's row.
    pub target: usize,
    /// The reason.
    pub cause: UnsolvedCause,
    /// The neighbours within the last radius tried; 0 for a target outside.
    pub neighbours: usize,
    /// The last radius tried.
    pub radius: f64,
}
