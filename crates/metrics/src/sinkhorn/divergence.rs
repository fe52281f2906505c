//! The settings, and the three entropic problems that make up the divergence.

use super::annealing;
use super::ascent::{DualProblem, Iterate};
use super::sweep::{Accuracy, GibbsKernel, SweepContext};
use crate::cloud::Cloud;
use crate::error::{Error, Result, require_parameter, require_positive};
use crate::geometry::{CloudPair, Points};
use crate::progress::begin_stage;

/// The value's error is about the square of the marginals', times ε and a condition number.
const DEFAULT_TOLERANCE: f64 = 1e-6;

/// The vector exponential is accurate to 1e-11, so a much smaller error could not be measured.
const MIN_TOLERANCE: f64 = 1e-10;

/// Tens of iterations are usual, and hundreds when ε is far below the squared spacing.
const DEFAULT_MAX_ITERATIONS: usize = 5_000;

/// The mass that truncation may drop, as a fraction of the tolerance.
const TRUNCATION_FRACTION: f64 = 1e-2;

/// Smaller weights are raised to this value, which affects no sum, so that 1/weight fits in `f32`.
const MIN_WEIGHT: f64 = 1e-20;

/// If the second cloud's symmetric potential gives a smaller error than this, the clouds are near
/// copies and that potential is a better initial guess than ε-scaling gives.
const NEAR_COPY_ERROR: f64 = 1e-2;

/// The ε suggested in an error is this factor above the estimated minimum that rounding allows.
const ROUNDING_MARGIN: f64 = 100.0;

/// A divergence below this multiple of ε × tolerance has fewer than four reliable digits, so it is
/// solved again with the finer tolerance.
const REFINEMENT_THRESHOLD: f64 = 10.0;
const FINE_TOLERANCE: f64 = 1e-9;

/// At this multiple of the clouds' squared size the divergence equals its limit for infinite ε to
/// seven digits. A larger ε would only amplify rounding errors.
const LIMIT_EPSILON: f64 = 1e7;

/// The settings of a Sinkhorn divergence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sinkhorn {
    epsilon: f64,
    tolerance: f64,
    max_iterations: usize,
}

impl Sinkhorn {
    /// Regularisation by `epsilon`, a squared length. [`default_epsilon`](crate::default_epsilon)
    /// picks one from the data.
    pub fn new(epsilon: f64) -> Self {
        Self { epsilon, tolerance: DEFAULT_TOLERANCE, max_iterations: DEFAULT_MAX_ITERATIONS }
    }

    /// Stops when the plan's marginals are within this L1 distance of the weights (default 1e-6).
    pub fn with_tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Returns an error after this many iterations at the final ε (default 5,000).
    pub fn with_max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }
}

/// A converged Sinkhorn divergence.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Divergence {
    /// OTε(A, B) − ½ OTε(A, A) − ½ OTε(B, B). It tends to W2² as ε tends to 0.
    pub value: f64,
    /// OTε(A, B) itself, which is not zero even for equal clouds.
    pub entropic_cost: f64,
    /// The largest L1 error of the marginals among the three plans.
    pub marginal_error: f64,
    /// Iterations at the final ε, over the three problems.
    pub iterations: usize,
}

/// The divergence built on OTε = min ⟨π, ‖x − y‖²⟩ + ε KL(π ‖ a⊗b).
///
/// The result has met its tolerance; otherwise it is [`Error::NotConverged`] or
/// [`Error::EpsilonTooSmall`].
pub fn sinkhorn_divergence<'a, 'b>(
    a: impl Into<Cloud<'a>>,
    b: impl Into<Cloud<'b>>,
    settings: Sinkhorn,
) -> Result<Divergence> {
    compute_divergence(&a.into(), &b.into(), settings)
}

fn compute_divergence(a: &Cloud<'_>, b: &Cloud<'_>, settings: Sinkhorn) -> Result<Divergence> {
    let tolerance = settings.tolerance;
    require_positive("epsilon", settings.epsilon)?;
    let is_valid = (MIN_TOLERANCE..1.0).contains(&tolerance);
    require_parameter(is_valid, "the tolerance", tolerance, "from 1e-10 to below 1")?;
    let mut pair = CloudPair::new(a, b)?;
    let epsilon = (settings.epsilon / pair.unit / pair.unit).min(LIMIT_EPSILON);
    let required = "at least 1e-30 times the clouds' squared size";
    require_parameter(epsilon >= 1e-30, "epsilon", settings.epsilon, required)?;
    let shift = align_centres(&mut pair);
    if pair.a.len().max(pair.b.len()) > annealing::MAX_COARSEST_POINTS {
        pair.sort_spatially();
    }
    for weight in pair.a.weights.iter_mut().chain(&mut pair.b.weights) {
        *weight = weight.max(MIN_WEIGHT);
    }
    let stage = begin_stage(&pair.progress, "updating Sinkhorn potentials", None)?;
    let solve = |settings: Sinkhorn| {
        let truncation = TRUNCATION_FRACTION * settings.tolerance;
        let solver = Solver {
            context: SweepContext {
                space: &pair.space,
                stage: &stage,
                backend: pair.backend.as_deref(),
            },
            settings,
            accuracy: Accuracy { epsilon, truncation },
            iterations: 0,
        };
        solver.compute_divergence(&pair.a, &pair.b)
    };
    let mut found = solve(settings)?;
    if (found.value + shift).abs() < REFINEMENT_THRESHOLD * epsilon * tolerance {
        if pair.is_copy() {
            found.value = 0.0;
        } else if tolerance > FINE_TOLERANCE {
            let iteration_limit = settings.max_iterations.min(2 * found.iterations);
            found =
                solve(settings.with_tolerance(FINE_TOLERANCE).with_max_iterations(iteration_limit))
                    .unwrap_or(found);
            stage.check_cancelled()?;
        }
    }
    // In a periodic box the kernel is not positive definite, and the divergence may be negative.
    if !pair.space.is_periodic {
        found.value = found.value.max(0.0);
    }
    for value in [&mut found.value, &mut found.entropic_cost] {
        *value = (*value + shift) * pair.unit * pair.unit;
    }
    Ok(found)
}

/// Aligns the clouds' centres of mass, and returns the cost that this subtracts from every plan.
fn align_centres(pair: &mut CloudPair) -> f64 {
    if pair.space.is_periodic {
        return 0.0;
    }
    let origin = pair.a.get_point(0).to_vec();
    let (from, to) = (pair.a.compute_mean_from(&origin), pair.b.compute_mean_from(&origin));
    let shift: Vec<f64> = to.iter().zip(from).map(|(to, from)| to - from).collect();
    let squared = shift.iter().map(|s| s * s).sum();
    // A shift this small is rounding error in the means, and would make identical clouds differ.
    if squared < pair.b.len() as f64 * (16.0 * f64::EPSILON).powi(2) {
        return 0.0;
    }
    pair.a.subtract_offset(&origin);
    pair.b.subtract_offset(&origin);
    pair.b.subtract_offset(&shift);
    squared
}

struct Solver<'a> {
    context: SweepContext<'a>,
    settings: Sinkhorn,
    accuracy: Accuracy,
    iterations: usize,
}

impl Solver<'_> {
    fn compute_divergence(mut self, a: &Points, b: &Points) -> Result<Divergence> {
        let own = [self.solve_symmetric(a)?, self.solve_symmetric(b)?];
        let cross = self.solve_cross(a, b, &own)?;
        Ok(Divergence {
            value: cross.value - own[0].value - own[1].value,
            entropic_cost: cross.value,
            marginal_error: cross.error.max(own[0].error).max(own[1].error),
            iterations: self.iterations,
        })
    }

    /// Half of OTε of a cloud against itself.
    fn solve_symmetric(&mut self, points: &Points) -> Result<Iterate> {
        let gibbs_kernel = GibbsKernel::new(points, points, self.context);
        // With g = 0 the row sums are at least the point's own weight, and at most 1.
        let guess = |weight: &f64| -self.accuracy.epsilon * weight.ln();
        let f = points.weights.iter().map(guess).collect();
        let mut dual = DualProblem::new(&gibbs_kernel, true, self.accuracy, f);
        dual.evaluate_at(vec![0.0; points.len()])?;
        let start = dual.evaluate_at(dual.f.iter().map(|f| 0.5 * f).collect())?;
        self.run_to_convergence(dual, start)
    }

    fn solve_cross(&mut self, a: &Points, b: &Points, own: &[Iterate; 2]) -> Result<Iterate> {
        let gibbs_kernel = GibbsKernel::new(a, b, self.context);
        let mut dual = DualProblem::new(&gibbs_kernel, false, self.accuracy, own[0].g.clone());
        let mut start = dual.evaluate_at(own[1].g.clone())?;
        if start.error > NEAR_COPY_ERROR && start.resolution <= self.settings.tolerance {
            let (f, g) = annealing::compute_warm_start(&gibbs_kernel, self.accuracy.epsilon)?;
            dual.f = f;
            start = dual.evaluate_at(g)?;
        }
        self.run_to_convergence(dual, start)
    }

    fn run_to_convergence(&mut self, mut dual: DualProblem<'_>, start: Iterate) -> Result<Iterate> {
        let settings = self.settings;
        let end = dual.run_ascent(start, settings.tolerance, settings.max_iterations)?;
        self.iterations += dual.sweeps;
        if end.error <= settings.tolerance {
            return Ok(end);
        }
        if end.resolution > settings.tolerance {
            return Err(Error::EpsilonTooSmall {
                epsilon: settings.epsilon,
                required: ROUNDING_MARGIN * settings.epsilon * end.resolution / settings.tolerance,
            });
        }
        Err(Error::NotConverged {
            epsilon: settings.epsilon,
            iterations: dual.sweeps,
            marginal_error: end.error,
            tolerance: settings.tolerance,
        })
    }
}
