//! Banded operators along one axis of a grid: differences, and integrals against test functions.

use ndarray::{ArrayD, ArrayRef, IxDyn, aview1};

use super::GridAxis;

/// Weights are exact for polynomials up to this degree, if they have enough nodes.
const EXACT_DEGREE: usize = 8;

/// Each row has consecutive weights, which wrap on a periodic axis.
pub(crate) struct Band {
    patterns: Vec<Vec<f64>>,
    /// The first node and the pattern of each row.
    rows: Vec<(usize, usize)>,
    len: usize,
}

/// Translates of the test function φ(s) = (1 − s²)^power, with s = 1 at `half_width` nodes.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    pub half_width: usize,
    pub power: usize,
    /// The first node in the support of each translate.
    pub first_nodes: Vec<usize>,
}

impl Band {
    /// Central differences on up to `radius` nodes on each side: fewer near an open end, and NaN
    /// where too few remain.
    pub fn from_central_differences(grid_axis: &GridAxis, degree: usize, radius: usize) -> Self {
        let radius = if degree == 0 { 0 } else { radius.min((grid_axis.len - 1) / 2) };
        let pattern = |radius: usize| {
            if 2 * radius < degree {
                return vec![f64::NAN; 2 * radius + 1];
            }
            let mut centre = vec![0.0; 2 * radius + 1];
            centre[radius] = 1.0;
            enforce_polynomial_exactness(vec![0.0; centre.len()], &centre, degree, grid_axis.step)
        };
        let row = |node: usize| {
            let radius = if grid_axis.is_periodic {
                radius
            } else {
                radius.min(node).min(grid_axis.len - 1 - node)
            };
            ((node + grid_axis.len - radius) % grid_axis.len, radius)
        };
        Self {
            patterns: (0..=radius).map(pattern).collect(),
            rows: (0..grid_axis.len).map(row).collect(),
            len: grid_axis.len,
        }
    }

    /// ∫ φ ∂ᵏu / ∫ φ = (−1)ᵏ ∫ ∂ᵏφ u / ∫ φ, for each translate of the window.
    pub fn from_test_function(grid_axis: &GridAxis, window: &Window, degree: usize) -> Self {
        let (half_width, power) = (window.half_width as f64, window.power);
        let derivative = |degree: usize| -> Vec<f64> {
            let evaluate = |s: f64| {
                let mut binomial = 1.0;
                let terms = (0..=power).map(|k| {
                    let term = binomial * differentiate_monomial(2 * k, degree, s);
                    binomial *= (k as f64 - power as f64) / (k + 1) as f64;
                    term
                });
                terms.sum::<f64>()
            };
            (1..2 * window.half_width)
                .map(|node| evaluate(node as f64 / half_width - 1.0))
                .collect()
        };
        let mass: f64 = derivative(0).iter().sum();
        let scaled = |degree: usize| -> Vec<f64> {
            let factor = (-half_width).powi(-(degree as i32)) / mass;
            derivative(degree).into_iter().map(|value| value * factor).collect()
        };
        Self {
            patterns: vec![enforce_polynomial_exactness(
                scaled(degree),
                &scaled(0),
                degree,
                grid_axis.step,
            )],
            rows: window.first_nodes.iter().map(|&first| (first, 0)).collect(),
            len: grid_axis.len,
        }
    }

    /// The nodes and weights of a row.
    pub fn iter_row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let (first, pattern) = self.rows[row];
        (first..self.len).chain(0..first).zip(self.patterns[pattern].iter().copied())
    }

    /// Applies the band along one axis of an array.
    pub fn apply_along_axis(&self, array: &ArrayRef<f64, IxDyn>, axis: usize) -> ArrayD<f64> {
        let mut shape = array.shape().to_vec();
        let inner: usize = shape[axis + 1..].iter().product();
        shape[axis] = self.rows.len();
        let (array, mut result) = (array.as_standard_layout(), ArrayD::zeros(shape));
        let lines = array.as_slice().unwrap_or_default().chunks(self.len * inner);
        let outputs = result.as_slice_mut().unwrap_or_default().chunks_mut(self.rows.len() * inner);
        for (line, output) in lines.zip(outputs) {
            for (row, sums) in output.chunks_mut(inner).enumerate() {
                let (first, weights) = (self.rows[row].0, &self.patterns[self.rows[row].1]);
                match (sums, line.get(first..first + weights.len())) {
                    ([sum], Some(values_in_row)) => {
                        *sum = aview1(weights).dot(&aview1(values_in_row))
                    }
                    (sums, _) => self.iter_row(row).for_each(|(node, weight)| {
                        let values = &line[node * inner..][..inner];
                        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
                    }),
                }
            }
        }
        result
    }
}

fn differentiate_monomial(power: usize, degree: usize, x: f64) -> f64 {
    let Some(exponent) = power.checked_sub(degree) else { return 0.0 };
    (exponent + 1..=power).product::<usize>() as f64 * x.powi(exponent as i32)
}

/// The weights b nearest to `weights`, which are for a unit step, with Σ bⱼ q(xⱼ) = Σ aⱼ q⁽ᵏ⁾(xⱼ)
/// for polynomials q; a is `average`, and k is `degree`.
fn enforce_polynomial_exactness(
    mut weights: Vec<f64>,
    average: &[f64],
    degree: usize,
    step: f64,
) -> Vec<f64> {
    let (middle, unit) = ((average.len() / 2) as f64, (average.len() / 2).max(1) as f64);
    let nodes = ndarray::Array1::from_shape_fn(average.len(), |node| (node as f64 - middle) / unit);
    let mut orthonormal: Vec<(ndarray::Array1<f64>, f64)> = Vec::new();
    for power in 0..average.len().min(EXACT_DEGREE + 1) {
        let mut values = nodes.powi(power as i32);
        let derivatives = nodes.mapv(|x| differentiate_monomial(power, degree, x));
        let mut target = derivatives.dot(&aview1(average)) / unit.powi(degree as i32);
        for (earlier, earlier_target) in &orthonormal {
            let projection = values.dot(earlier);
            values.scaled_add(-projection, earlier);
            target -= projection * earlier_target;
        }
        let norm = values.dot(&values).sqrt();
        let (values, target) = (values / norm, target / norm);
        let defect = target - values.dot(&aview1(&weights));
        weights.iter_mut().zip(&values).for_each(|(weight, value)| *weight += defect * value);
        orthonormal.push((values, target));
    }
    weights.into_iter().map(|weight| weight / step.powi(degree as i32)).collect()
}
