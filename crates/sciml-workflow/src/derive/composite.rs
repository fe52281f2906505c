//! Operators that are functions of a field's value, gradient and Hessian at the same point.

use gmls_core::Operator;
use ndarray::{Array2, ArrayD, ArrayView1, Axis};
use sciml_data::EARTH_RADIUS;

use super::DeriveOperator;

/// The longitude's column, and the latitude of each target in degrees.
pub(super) struct Sphere<'a> {
    pub longitude_axis: usize,
    pub latitudes: ArrayView1<'a, f64>,
    /// One metre in the results' unit of length.
    pub metre: f64,
}

/// A function of one target's ingredients, concatenated.
type Formula<'a> = Box<dyn Fn(usize, &[f64]) -> Vec<f64> + 'a>;

/// How an operator is computed from linear ones.
pub(super) struct Recipe<'a> {
    pub ingredients: Vec<Operator>,
    /// The row shape and the formula; `None` if the result is the only ingredient.
    formula: Option<(Vec<usize>, Formula<'a>)>,
}

/// From a gradient [d, d]: the strain rate S, or Q = (‖Ω‖² − ‖S‖²)/2.
fn reduce_gradient(operator: DeriveOperator, gradient: &[f64], dimension: usize) -> Vec<f64> {
    let pairs = (0..dimension * dimension).map(|index| {
        (gradient[index], gradient[index % dimension * dimension + index / dimension])
    });
    match operator {
        DeriveOperator::StrainRate => pairs.map(|(a, b)| 0.5 * (a + b)).collect(),
        DeriveOperator::Divergence => vec![gradient.iter().step_by(dimension + 1).sum()],
        DeriveOperator::Curl => vec![gradient[2] - gradient[1]],
        _ => vec![-0.5 * pairs.map(|(a, b)| a * b).sum::<f64>()],
    }
}

impl<'a> Recipe<'a> {
    /// For a field of `component_count` components in `dimension` axes.
    pub fn new(
        operator: DeriveOperator,
        dimension: usize,
        component_count: usize,
        sphere: Option<&'a Sphere<'a>>,
    ) -> Self {
        let shape =
            if operator == DeriveOperator::StrainRate { vec![dimension; 2] } else { vec![] };
        match (operator.to_gmls_operator(), sphere) {
            (Some(Operator::Value), _) => {
                Self { ingredients: vec![Operator::Value], formula: None }
            }
            (_, Some(sphere)) => sphere.create_recipe(operator, component_count, shape),
            (Some(linear), None) => Self { ingredients: vec![linear], formula: None },
            (None, None) => Self {
                ingredients: vec![Operator::Gradient],
                formula: Some((
                    shape,
                    Box::new(move |_, gradient| reduce_gradient(operator, gradient, dimension)),
                )),
            },
        }
    }

    /// The result, and if `errors` is not empty its standard errors, propagated to first order as if
    /// those of the ingredients were independent.
    pub fn combine_ingredients(
        &self,
        mut values: Vec<ArrayD<f64>>,
        mut errors: Vec<ArrayD<f64>>,
    ) -> (ArrayD<f64>, Option<ArrayD<f64>>) {
        let Some((shape, formula)) = &self.formula else {
            return (values.swap_remove(0), errors.pop());
        };
        let (count, width) = (values[0].len_of(Axis(0)), shape.iter().product());
        let gather_row = |arrays: &[ArrayD<f64>], row| {
            Vec::from_iter(arrays.iter().flat_map(|array| array.index_axis(Axis(0), row)).copied())
        };
        let [mut results, mut variances] = [count, if errors.is_empty() { 0 } else { count }]
            .map(|rows| Array2::<f64>::zeros((rows, width)));
        for row in 0..count {
            let mut inputs = gather_row(&values, row);
            let centre = formula(row, &inputs);
            for (index, error) in gather_row(&errors, row).into_iter().enumerate() {
                inputs[index] += error;
                let changes = formula(row, &inputs).into_iter().zip(&centre).map(|(a, b)| a - b);
                variances
                    .row_mut(row)
                    .iter_mut()
                    .zip(changes)
                    .for_each(|(variance, change)| *variance += change * change);
                inputs[index] -= error;
            }
            results.row_mut(row).assign(&ndarray::aview1(&centre));
        }
        let reshape = |table: Array2<f64>| {
            table.into_shape_with_order([&[count], &shape[..]].concat()).expect("the lengths agree")
        };
        (reshape(results), (!errors.is_empty()).then(|| reshape(variances.sqrt())))
    }
}

impl<'a> Sphere<'a> {
    /// The fits are in degrees. Results are per metre, with the directions in the order of the
    /// coordinates; a vector's components are eastward and northward. They are NaN at the poles.
    fn create_recipe(
        &'a self,
        operator: DeriveOperator,
        component_count: usize,
        vector_shape: Vec<usize>,
    ) -> Recipe<'a> {
        let (east, north) = (self.longitude_axis, 1 - self.longitude_axis);
        // The derivative per metre over that per degree along each axis, and tan φ / R.
        let get_metric = move |row: usize| {
            let latitude = if self.latitudes[row].abs() < 90.0 {
                self.latitudes[row].to_radians()
            } else {
                f64::NAN
            };
            let mut scales = [1f64.to_degrees() / EARTH_RADIUS; 2];
            scales[east] /= latitude.cos();
            (scales, latitude.tan() / (EARTH_RADIUS * self.metre))
        };
        let (ingredients, shape, formula): (_, _, Formula) = match operator {
            _ if operator.takes_vectors() => (
                vec![Operator::Value, Operator::Gradient],
                vector_shape,
                Box::new(move |row, inputs| {
                    let ((scales, bend), [u, v]) = (get_metric(row), [inputs[0], inputs[1]]);
                    let slope = |component: usize, axis: usize| {
                        inputs[2 + 2 * component + axis] * scales[axis]
                    };
                    reduce_gradient(
                        operator,
                        &[
                            slope(0, east) - bend * v,
                            slope(0, north),
                            slope(1, east) + bend * u,
                            slope(1, north),
                        ],
                        2,
                    )
                }),
            ),
            DeriveOperator::Gradient => (
                vec![Operator::Gradient],
                vec![component_count, 2],
                Box::new(move |row, inputs| {
                    inputs
                        .iter()
                        .zip(get_metric(row).0.iter().cycle())
                        .map(|(slope, scale)| slope * scale)
                        .collect()
                }),
            ),
            _ => {
                let is_trace = operator == DeriveOperator::Laplacian;
                let shape =
                    if is_trace { vec![component_count] } else { vec![component_count, 2, 2] };
                (
                    vec![Operator::Gradient, Operator::Hessian],
                    shape,
                    Box::new(move |row, inputs| {
                        let ((scales, bend), (gradients, hessians)) =
                            (get_metric(row), inputs.split_at(2 * component_count));
                        let convert = |(gradient, hessian): (&[f64], &[f64])| {
                            let mut result = [0, 1, 2, 3].map(|index| {
                                hessian[index] * scales[index / 2] * scales[index % 2]
                            });
                            result[3 * east] -= bend * gradient[north] * scales[north];
                            result[1] += bend * gradient[east] * scales[east];
                            if is_trace {
                                vec![result[0] + result[3]]
                            } else {
                                vec![result[0], result[1], result[1], result[3]]
                            }
                        };
                        gradients.chunks(2).zip(hessians.chunks(4)).flat_map(convert).collect()
                    }),
                )
            }
        };
        Recipe { ingredients, formula: Some((shape, formula)) }
    }
}
