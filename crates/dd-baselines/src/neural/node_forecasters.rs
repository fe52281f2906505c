//! Neural ODEs as forecasters: of a reduced model's coefficients, and of each particle
//! independently.

use ndarray::{Array2, Array3, ArrayView3, Axis, s};
use serde::{Deserialize, Serialize};

use super::{Node, NodeModel, Series, TrainingBudget};
use crate::{
    Error, Examples, Forecaster, Motion, Predictor, Recent, Result, Saved, Windows,
    forecast::motion::wrap_into_box,
};

/// Limits on the data from which the particle model learns.
const MAX_TRAINING_FRAMES: usize = 2000;
const MAX_PARTICLES_PER_FRAME: usize = 64;

/// A second-order neural ODE on a value and its last change. The same ODE is integrated backwards
/// for a backward step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodePredictor {
    /// The options of the ODE. Its training segments have one step.
    pub node: Node,
    model: Option<NodeModel>,
}

impl Default for NodePredictor {
    fn default() -> Self {
        let budget = TrainingBudget::new(3000, 256, 5e-3);
        Self { node: Node { second_order: true, budget, ..Node::default() }, model: None }
    }
}

/// Each window's state before and after its step, as [S, 2, 2c].
fn build_transitions(Windows { recent, next }: &Windows) -> Array3<f64> {
    let (samples, width) = next.dim();
    Array3::from_shape_fn((samples, 2, 2 * width), |(sample, step, column)| {
        let (part, channel) = (column / width, column % width);
        match (step, part) {
            (0, _) => recent[[sample, part, channel]],
            (_, 0) => recent[[sample, 0, channel]] + next[[sample, channel]],
            _ => next[[sample, channel]],
        }
    })
}

impl NodePredictor {
    fn fit_transitions(&mut self, training: &Windows, tuning: &Windows) -> Result<()> {
        let pairs = [training, tuning].map(build_transitions);
        let [training, tuning] = pairs.each_ref().map(|pairs| {
            Vec::from_iter(pairs.outer_iter().map(|states| Series { times: &[0.0, 1.0], states }))
        });
        self.model = Some(self.node.fit(&training, &tuning)?);
        Ok(())
    }
}

impl Predictor for NodePredictor {
    const NAME: &'static str = "node-dmd";

    fn fit(&mut self, training: &[Windows; 2], tuning: &[Windows; 2]) -> Result<()> {
        self.fit_transitions(&training[0], &tuning[0])
    }

    fn predict(&self, recent: ArrayView3<f64>, backwards: bool) -> Result<Array2<f64>> {
        let model = self.model.as_ref().ok_or(Error::NotFitted(Self::NAME))?;
        let (value, change) = (recent.index_axis(Axis(1), 0), recent.index_axis(Axis(1), 1));
        // The state that contains the change just reversed is that of one frame later.
        let (value, direction) =
            if backwards { (&value - &change, -1.0) } else { (value.to_owned(), 1.0) };
        let starts = ndarray::concatenate![Axis(1), value, &change * direction];
        Ok(&model.forecast(starts.view(), &[0.0, direction])?.slice(s![1, .., value.ncols()..])
            * direction)
    }
}

/// One neural ODE on a particle's position and velocity, shared by all particles.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ParticleNode {
    /// The ODE.
    pub predictor: NodePredictor,
}

const NAME: &str = "node";

/// Each particle as a window [n, 1 + `HISTORY`, d].
fn build_windows(recent: &Recent) -> Array3<f64> {
    let mut windows = ndarray::concatenate![
        Axis(0),
        recent.positions.view().insert_axis(Axis(0)),
        recent.velocities
    ];
    wrap_into_box(recent.boundaries, windows.index_axis_mut(Axis(0), 0));
    windows.permuted_axes([1, 0, 2])
}

fn sample_windows(examples: &Examples, dimension: usize) -> Result<Windows> {
    let mut values = Vec::new();
    for (index, example) in examples.spread(MAX_TRAINING_FRAMES).enumerate() {
        example.recent.require_dimension(dimension)?;
        let (windows, stride) = (
            build_windows(&example.recent),
            example.scored.len().div_ceil(MAX_PARTICLES_PER_FRAME),
        );
        for &row in example.scored.iter().skip(index % stride).step_by(stride) {
            values.extend(windows.index_axis(Axis(0), row).iter().chain(example.next.row(row)));
        }
    }
    Ok(Windows::from_values(&values, dimension))
}

impl Forecaster for ParticleNode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn fit(&mut self, training: &[Motion], tuning: &[Motion]) -> Result<()> {
        let examples = Examples::for_training(training, false)?;
        let dimension = training[0].boundaries().len();
        let tuning = sample_windows(&Examples::new(tuning, false)?, dimension)?;
        self.predictor.fit_transitions(&sample_windows(&examples, dimension)?, &tuning)
    }

    fn advance(&self, recent: &Recent) -> Result<Array2<f64>> {
        self.get_fitted_predictor()?.predict(build_windows(recent).view(), false)
    }

    fn predict_backward_displacement(&self, reversed: &Recent) -> Result<Array2<f64>> {
        self.get_fitted_predictor()?.predict(build_windows(reversed).view(), true)
    }

    fn to_saved(&self) -> Result<Saved> {
        Saved::new(NAME, self.get_fitted_predictor()?)
    }

    fn from_saved(saved: &Saved) -> Result<Self> {
        Ok(Self { predictor: saved.description(NAME)? })
    }
}

impl ParticleNode {
    fn get_fitted_predictor(&self) -> Result<&NodePredictor> {
        self.predictor.model.as_ref().map(|_| &self.predictor).ok_or(Error::NotFitted(NAME))
    }
}
