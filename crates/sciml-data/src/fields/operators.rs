//! Data sets of random fields and an operator's exact results.

use super::{RandomFields, jittered_grid};
use crate::{
    Dataset, Error,
    checks::{check_size, require_non_negative, require_parameter},
};

/// The operator that is applied to the fields.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FieldOperator {
    /// ∇²u.
    Laplacian,
    /// ν ∇²u − u Σᵢ ∂u/∂xᵢ.
    Burgers {
        /// ν.
        viscosity: f64,
    },
}

/// The options of a data set for learning an operator on the periodic unit box.
#[derive(Clone, Debug, PartialEq)]
pub struct OperatorSamples {
    /// The operator.
    pub operator: FieldOperator,
    /// 1, 2 or 3.
    pub dimension: usize,
    /// The cells along each axis, each of which holds one point.
    pub resolution: usize,
    /// The random displacement of the points within their cells, from 0 to 1.
    pub jitter: f64,
    /// The number of fields.
    pub samples: usize,
    /// The decay α of the fields' spectrum.
    pub alpha: f64,
    /// The seed of the points and the fields.
    pub seed: u64,
}

impl OperatorSamples {
    /// 1,000 fields with α = 0.1, on 100 points in 1D and 20 per axis above 1D.
    pub fn new(operator: FieldOperator, dimension: usize) -> Self {
        let resolution = if dimension == 1 { 100 } else { 20 };
        Self { operator, dimension, resolution, jitter: 0.5, samples: 1000, alpha: 0.1, seed: 0 }
    }

    /// The arrays `points` `[N, d]`, and `inputs` and `outputs` `[S, N]`.
    pub fn generate_dataset(&self) -> Result<Dataset, Error> {
        let &Self { operator, dimension, resolution, jitter, samples, alpha, seed } = self;
        require_parameter(
            (1..=3).contains(&dimension),
            "the dimension",
            dimension as f64,
            "1, 2 or 3",
        )?;
        require_parameter(resolution > 0, "the resolution", 0.0, "at least 1")?;
        require_parameter(samples > 0, "the number of samples", 0.0, "at least 1")?;
        let cells = vec![resolution; dimension];
        check_size(cells.iter().copied().chain([samples, 2]))?;
        let sides = vec![1.0; dimension];
        let points = jittered_grid(&cells, &sides, jitter, !seed)?;
        let fields = RandomFields::new(samples, &sides, alpha, seed)?;
        let outputs = match operator {
            FieldOperator::Laplacian => fields.compute_laplacian(points.view())?,
            FieldOperator::Burgers { viscosity } => {
                require_non_negative("the viscosity", viscosity)?;
                fields.burgers(points.view(), viscosity)?
            }
        };
        let inputs = fields.values(points.view())?;
        let mut data = Dataset::with_version();
        data.insert("points", points);
        data.insert("inputs", inputs);
        data.insert("outputs", outputs);
        Ok(data)
    }
}
