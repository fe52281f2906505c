//! The least-squares fit under the constraint that no wave grows.
//!
//! A step divides a wave by z = 1 − Δt Σ ξₖ dₖ, where dₖ is the symbol of term k, so it needs
//! |z| ≥ 1. That is not convex, and a long step is only accurate with an operator that is not
//! dissipative. But Re(z e^(−iφ)) ≥ 1 is linear in ξ and implies it for any φ, so the fit is
//! repeated with φ the phase of the previous fit. Each iteration is stable and does not increase
//! the misfit.

use faer::{Col, Mat, c64, linalg::solvers::Llt};
use ndarray::{Array1, ArrayView1};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sciml_base::{Cancelled, ProgressStage};

use super::{Stepper, least_distance::find_nearest_feasible};

const MAX_ITERATIONS: usize = 200;

/// The iteration stops when the distance to the unconstrained fit decreases by less than this
/// fraction.
const MIN_RELATIVE_DECREASE: f64 = 1e-4;

/// At wave number 0, a symbol below this fraction of its term's largest is rounding error, and
/// counts as zero.
const SYMBOL_TOLERANCE: f64 = 1e-11;

/// The length of the run that checks a scheme on its own mesh, where symbols are only estimates.
const CHECK_STEPS: usize = 10_000;

/// On a non-uniform mesh the norm of slow waves fluctuates; a larger ratio than this is growth.
const MAX_GROWTH: f64 = 1.001;

/// In the variables y = Lᵀξ, where LLᵀ is the normal matrix, the misfit is |y − unconstrained|².
pub(super) struct Objective {
    unconstrained: Col<f64>,
    /// ξ = L⁻ᵀ y.
    to_coefficients: Mat<f64>,
    /// Per wave: its phase per cell, and c with z = 1 + c·y.
    waves: Vec<(f64, Vec<c64>)>,
}

impl Objective {
    pub fn new(
        factors: &Llt<f64>,
        right: ArrayView1<f64>,
        symbols: Vec<(f64, Vec<c64>)>,
        step: f64,
    ) -> Self {
        let count = factors.L().nrows();
        let mut to_coefficients = Mat::identity(count, count);
        factors.L().transpose().solve_upper_triangular_in_place(&mut to_coefficients);
        let unconstrained = to_coefficients.transpose() * Col::from_fn(count, |term| right[term]);
        let largest = |term: usize| {
            symbols.iter().map(|(_, symbol_values)| symbol_values[term].norm()).fold(0.0, f64::max)
        };
        let tolerances: Vec<f64> =
            (0..count).map(|term| SYMBOL_TOLERANCE * largest(term)).collect();
        let rescaled = |(phase, symbol): &(f64, Vec<c64>)| {
            let terms =
                (0..count).filter(|&term| *phase > 0.0 || symbol[term].norm() > tolerances[term]);
            let component = |axis| {
                terms.clone().map(|term| symbol[term] * -step * to_coefficients[(term, axis)]).sum()
            };
            (*phase, (0..count).map(component).collect())
        };
        Self { waves: symbols.iter().map(rescaled).collect(), unconstrained, to_coefficients }
    }

    /// The best coefficients that damp the shortest wave by 1 + `margin`, with little constraint on
    /// long waves.
    pub fn fit_stable_scheme(&self, margin: f64) -> Option<Vec<f64>> {
        // Starts from the unconstrained fit, and from zero, whose constraints admit the dissipative
        // schemes.
        let starts = [self.unconstrained.clone(), Col::zeros(self.unconstrained.nrows())];
        let fits = starts.into_iter().filter_map(|start| self.refine_fit(start, margin));
        let (_, best) = fits.min_by(|a, b| a.0.total_cmp(&b.0))?;
        Some((&self.to_coefficients * best).iter().copied().collect())
    }

    fn refine_fit(&self, mut fit: Col<f64>, margin: f64) -> Option<(f64, Col<f64>)> {
        let mut distance = f64::INFINITY;
        for _ in 0..MAX_ITERATIONS {
            let constraint = |(phase, slopes): &(f64, Vec<c64>)| {
                let z = slopes.iter().zip(fit.iter()).fold(c64::ONE, |z, (slope, y)| z + slope * y);
                let rotation = c64::from_polar(1.0, -z.arg());
                let normal = Col::from_fn(slopes.len(), |axis| (slopes[axis] * rotation).re);
                let bound =
                    margin * (phase / 2.0).sin().powi(6) + 2.0 * (z.arg() / 2.0).sin().powi(2);
                (normal, bound)
            };
            let constraints: Vec<_> = self.waves.iter().map(constraint).collect();
            let Some(next) = find_nearest_feasible(&self.unconstrained, &constraints) else {
                break;
            };
            let previous =
                std::mem::replace(&mut distance, (&next - &self.unconstrained).norm_l2());
            fit = next;
            if distance == 0.0 || distance > previous * (1.0 - MIN_RELATIVE_DECREASE) {
                break;
            }
        }
        distance.is_finite().then_some((distance, fit))
    }
}

/// Whether a long run from noise ends with a larger norm than it began with, or is still growing at
/// the end.
pub(super) fn detect_growth(stepper: &Stepper, stage: &ProgressStage) -> Result<bool, Cancelled> {
    let (mut rng, measures) = (ChaCha8Rng::seed_from_u64(0), stepper.discretisation.get_measures());
    let mut state = Array1::from_shape_simple_fn(measures.len(), || rng.random::<f64>() - 0.5);
    let norm = |state: &Array1<f64>| state.pow2().dot(measures).sqrt();
    let (first, mut halfway) = (norm(&state), 0.0);
    for step in 0..CHECK_STEPS {
        state = stepper.take_step(state);
        stage.advance_by(1)?;
        let size = norm(&state);
        if size.is_nan() || size > 2.0 * first {
            return Ok(true);
        }
        if size < f64::EPSILON * first {
            return Ok(false);
        }
        if step == CHECK_STEPS / 2 {
            halfway = size;
        }
    }
    Ok(norm(&state) > MAX_GROWTH * halfway.min(first))
}
