//! A weighted mean of fitted models, taken in every step.

use ndarray::{Array1, Array2, Axis};

use super::{Examples, Forecaster, Motion, Recent};
use crate::{Error, Result, Saved, error::require};

const NAME: &str = "ensemble";
/// The frames on which the weights are fitted.
const FITTED_FRAMES: usize = 64;
/// Sweeps over all pairs of members, far more than a dozen members need.
const SWEEP_COUNT: usize = 1000;
/// A member of less weight is dropped, since it would cost time and change nothing.
const MIN_WEIGHT: f64 = 0.005;

/// Fitted models, blended by the weights of least one-step error that are positive and sum to 1.
///
/// [`fit`](Forecaster::fit) finds only the weights, on the tuning runs. It has no file of its own:
/// save the members.
pub struct Ensemble {
    members: Vec<Box<dyn Forecaster>>,
    weights: Vec<f64>,
}

/// The w ≥ 0 with Σw = 1 that minimises wᵀGw, by exact steps that move weight between two members.
fn minimise_on_simplex(gram: &Array2<f64>) -> Array1<f64> {
    let count = gram.nrows();
    let mut weights = Array1::from_elem(count, 1.0 / count as f64);
    for (i, j) in (0..SWEEP_COUNT).flat_map(|_| ndarray::indices((count, count))) {
        let slope = gram.row(i).dot(&weights) - gram.row(j).dot(&weights);
        let curvature = gram[[i, i]] - 2.0 * gram[[i, j]] + gram[[j, j]];
        if curvature > 0.0 && slope > 0.0 {
            let moved = (slope / curvature).min(weights[i]);
            weights[i] -= moved;
            weights[j] += moved;
        }
    }
    weights
}

impl Ensemble {
    /// An ensemble of fitted models, whose weights are yet to be found.
    pub fn new(members: Vec<Box<dyn Forecaster>>) -> Self {
        Self { members, weights: Vec::new() }
    }

    /// The weight of each member, once fitted.
    pub fn get_weights(&self) -> &[f64] {
        &self.weights
    }

    fn compute_weighted_mean(
        &self,
        of: impl Fn(&dyn Forecaster) -> Result<Array2<f64>>,
    ) -> Result<Array2<f64>> {
        let weighted = self.members.iter().zip(&self.weights).filter(|(_, weight)| **weight > 0.0);
        let parts = weighted.map(|(member, &weight)| Ok(of(&**member)? * weight));
        parts.reduce(|sum: Result<_>, part| Ok(sum? + part?)).ok_or(Error::NotFitted(NAME))?
    }
}

impl Forecaster for Ensemble {
    fn name(&self) -> &'static str {
        NAME
    }

    fn fit(&mut self, _: &[Motion], tuning: &[Motion]) -> Result<()> {
        let count = self.members.len();
        require(count > 0, "the number of members", 0, "at least 1")?;
        let mut gram = Array2::<f64>::zeros((count, count));
        for example in Examples::for_training(tuning, false)?.spread(FITTED_FRAMES) {
            let mut errors = Array2::zeros((count, example.scored.len() * example.next.ncols()));
            for (mut row, member) in errors.outer_iter_mut().zip(&self.members) {
                let error = member.advance(&example.recent)? - &example.next;
                row.assign(&Array1::from_iter(error.select(Axis(0), &example.scored)));
            }
            gram += &errors.dot(&errors.t());
        }
        let finite_members =
            Vec::from_iter((0..count).filter(|&member| gram[[member, member]].is_finite()));
        require(
            !finite_members.is_empty(),
            "the number of members with finite errors",
            0,
            "at least 1",
        )?;
        let found = minimise_on_simplex(
            &gram.select(Axis(0), &finite_members).select(Axis(1), &finite_members),
        );
        let found = found.mapv(|weight| if weight < MIN_WEIGHT { 0.0 } else { weight });
        self.weights = vec![0.0; count];
        finite_members
            .iter()
            .zip(&found)
            .for_each(|(&at, weight)| self.weights[at] = weight / found.sum());
        Ok(())
    }

    fn advance(&self, recent: &Recent) -> Result<Array2<f64>> {
        self.compute_weighted_mean(|member| member.advance(recent))
    }

    fn predict_backward_displacement(&self, reversed: &Recent) -> Result<Array2<f64>> {
        self.compute_weighted_mean(|member| member.predict_backward_displacement(reversed))
    }

    fn to_saved(&self) -> Result<Saved> {
        Err(create_storage_error())
    }

    fn from_saved(_: &Saved) -> Result<Self> {
        Err(create_storage_error())
    }
}

fn create_storage_error() -> Error {
    let expected = "a single one; save the members, and fit the weights again".into();
    Error::Parameter { name: "the model of a file", value: "an ensemble".into(), expected }
}
