//! Weights as integers, perturbed so that no basis of the simplex is degenerate.
//!
//! With n sources, every mass is multiplied by K = 2n + 1; then each source gains 1 and one sink
//! gains n. No proper subset of the nodes is then balanced, so every arc of every basis carries
//! flow and every pivot decreases the cost, however many costs tie. A basis moves at most n of
//! these extra units along an arc, so dividing by K and rounding recovers the unperturbed flow.

/// An amount of mass in integer units. Flows add up exactly.
pub(super) type Mass = i128;

/// Unequal weights are counted in units of 2^−90 of the total, which leaves room for the factor K.
const TOTAL_UNITS: f64 = (1_u128 << 90) as f64;

pub(super) struct Masses {
    pub supplies: Vec<Mass>,
    pub demands: Vec<Mass>,
    factor: Mass,
    total: f64,
}

pub(super) fn are_equal(weights: &[f64]) -> bool {
    weights.iter().all(|&weight| weight == weights[0])
}

impl Masses {
    /// From positive weights that sum to 1 on each side.
    pub fn new(a: &[f64], b: &[f64]) -> Self {
        let (n, m) = (a.len() as Mass, b.len() as Mass);
        let units = |weights: &[f64]| -> Vec<Mass> {
            let units = |weight: &f64| ((weight * TOTAL_UNITS) as Mass).max(1);
            weights.iter().map(units).collect()
        };
        let (mut supplies, mut demands) = if are_equal(a) && are_equal(b) {
            (vec![m; a.len()], vec![n; b.len()])
        } else {
            (units(a), units(b))
        };
        // The totals differ by the rounding of the weights; the largest mass has the smallest
        // relative change.
        let total: Mass = supplies.iter().sum();
        let heaviest = (0..b.len()).max_by_key(|&j| demands[j]).unwrap_or(0);
        demands[heaviest] += total - demands.iter().sum::<Mass>();

        let factor = 2 * n + 1;
        supplies.iter_mut().for_each(|s| *s = *s * factor + 1);
        demands.iter_mut().for_each(|d| *d *= factor);
        demands[b.len() / 2] += n;
        Self { supplies, demands, factor, total: total as f64 }
    }

    /// Whether a perturbed `flow` carries any unperturbed mass.
    pub fn has_true_mass(&self, flow: Mass) -> bool {
        2 * flow > self.factor
    }

    /// The fraction of the total mass that a perturbed `flow` represents.
    pub fn to_fraction(&self, flow: Mass) -> f64 {
        ((flow + self.factor / 2) / self.factor) as f64 / self.total
    }
}
